#include <gtest/gtest.h>

#include "sim/machine.hpp"
#include "sim/remote_store.hpp"
#include "streams/local_storage.hpp"

namespace weir::tier2 {
namespace {

using namespace std::chrono_literals;

/// A server whose tier 2 is down, and has been sent far more than its local storage takes.
struct Backlogged {
  static constexpr int batch_count = 600;

  Backlogged() {
    machine.options.remote_tier2 = remote;
    machine.options.local_storage_bytes = 2 * mib;
    machine.options.journal_file_bytes = 128 * mib;
    machine.options.shard_count = 2;
    WEIR_ASSERT(machine.start());
    stream = *machine.create("events", 4);
    remote->is_down = true;
    for (int index = 0; index < batch_count; ++index) {
      machine.streams->append({}, {{{stream.get(), PartitionId(index % 4)}, batch}},
                              [this](const auto& outcomes) {
                                EXPECT_TRUE(outcomes.front());
                                ++acknowledged;
                              });
    }
    machine.runtime.run_for(1min);
  }

  [[nodiscard]] uint64_t local_bytes() {
    uint64_t bytes = 0;
    for (const std::string& path : machine.disk.files("/data/")) {
      bytes += *(*machine.disk.open(path, OpenMode::read))->size();
    }
    return bytes;
  }

  const Bytes batch = sim::batch_of({std::string(8000, 'x')});
  int acknowledged = 0;
  sim::Machine machine{1, 64 * mib};
  std::shared_ptr<sim::RemoteStore> remote = std::make_shared<sim::RemoteStore>(machine.disk);
  streams::StreamHandle stream;
};

TEST(Backlog, UsersWaitForTier2WhileTheServerGoesOn) {
  Backlogged server;
  sim::Machine& machine = server.machine;
  const int before = server.acknowledged;
  EXPECT_GT(before, 30);
  EXPECT_LT(before, 130);
  EXPECT_TRUE(machine.create("another"));
  size_t read_count = 0;
  for (int partition = 0; partition < 4; ++partition) {
    read_count += machine.read("events", partition)->size();
  }
  EXPECT_EQ(read_count, before);

  server.remote->is_down = false;
  machine.runtime.run_for(1s);
  for (int turn = 0; turn < 20'000 && server.acknowledged < Backlogged::batch_count; ++turn) {
    machine.runtime.run_for(1ms);
    ASSERT_LE(server.local_bytes(), 2 * mib);
  }
  ASSERT_EQ(server.acknowledged, Backlogged::batch_count);
  EXPECT_EQ(machine.read("events", 3)->size(), Backlogged::batch_count / 4);
}

TEST(Backlog, StillCountsAfterACrash) {
  Backlogged server;
  server.machine.crash();
  ASSERT_TRUE(server.machine.start());
  bool is_acknowledged = false;
  server.machine.streams->append({}, {{{server.stream.get(), PartitionId(0)}, server.batch}},
                                 [&](const auto&) { is_acknowledged = true; });
  server.machine.runtime.run_for(1min);
  EXPECT_FALSE(is_acknowledged);
  server.remote->is_down = false;
  server.machine.runtime.run_for(5s);
  EXPECT_TRUE(is_acknowledged);
}

TEST(Backlog, DoesNotHoldUpAStop) {
  Backlogged server;
  streams::stop_waiting_for_tier2(*server.machine.streams);
  server.machine.runtime.run_for(1s);
  EXPECT_EQ(server.acknowledged, Backlogged::batch_count);
  EXPECT_EQ(server.machine.stop().error().code, ErrorCode::unavailable);
}

}  // namespace
}  // namespace weir::tier2
