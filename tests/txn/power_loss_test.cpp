#include <gmock/gmock.h>

#include <cstdlib>
#include <deque>
#include <iostream>

#include "txn/writer.hpp"

namespace weir::txn {
namespace {

using checker::Ending;

struct Totals {
  size_t committed = 0;
  size_t aborted = 0;
  size_t unknown = 0;
  size_t resumed_commits = 0;
  size_t snapshots = 0;
};

/// Writers run transactions over two streams and some groups through a few of the server's lives,
/// each with its own shard count and faults.
class FaultRun {
 public:
  explicit FaultRun(uint64_t seed) : server_(seed) {
    machine_.options.journal_file_bytes = random_.between(2, 16) * 4 * kib;
    machine_.options.journal_file_age = std::chrono::seconds(2);
    for (const char* name : {"ann", "bob", "cy"}) {
      writers_.emplace_back(server_, history_, targets_, name);
    }
  }

  std::vector<std::string> violations(Totals& totals) {
    if (const Status status = run(); !status) return {status.error().message};
    for (const checker::Transaction& transaction : history_.transactions) {
      totals.committed += transaction.ending == Ending::committed;
      totals.aborted += transaction.ending == Ending::aborted;
      totals.unknown += transaction.ending == Ending::unknown;
    }
    for (const Writer& writer : writers_) totals.resumed_commits += writer.resumed_commits;
    totals.snapshots += history_.snapshot_readers.size();
    std::ranges::move(history_.violations(), std::back_inserter(violations_));
    return violations_;
  }

 private:
  Status run() {
    WEIR_TRY(start());
    for (const char* name : {"a", "b"}) {
      WEIR_LET(stream, machine_.create(name, 3));
      for (int32_t index = 0; index < 3; ++index) {
        targets_.push_back({name, {stream->id, PartitionId(index)}});
      }
    }
    WEIR_TRY(outlive_a_shortage());
    for (int life = 0; life < 4; ++life) {
      live();
      die();
      WEIR_TRY(start());
      std::ignore = take_snapshot();
    }
    WEIR_TRY(check_that_none_hangs());
    WEIR_TRY(take_snapshot());
    history_.complete_readers.push_back(history_.snapshot_readers.back());
    return check_offsets();
  }

  /// Recovery itself may be cut short.
  Status start() {
    while (true) {
      machine_.options.shard_count = random_.between(1, 4);
      if (!targets_.empty() && random_.one_in(3)) machine_.disk.halt_after(random_.below(120));
      Status started = server_.start();
      if (!machine_.disk.is_halted()) {
        machine_.disk.resume();
        return started;
      }
      die();
    }
  }

  /// Journals cannot grow for a while, which the server must get over without a restart.
  Status outlive_a_shortage() {
    act(50);
    machine_.disk.should_fail = [](std::string_view action, auto) { return action == "allocate"; };
    act(200);
    machine_.disk.should_fail = nullptr;
    return check_that_none_hangs();
  }

  void live() {
    sim::SimulatedDisk& disk = machine_.disk;
    if (random_.one_in(6)) disk.capacity_bytes = disk.used_bytes() + random_.below(60 * kib);
    if (random_.one_in(6)) disk.should_fail = [this](auto, auto) { return random_.one_in(60); };
    disk.halt_after(random_.below(400));
    act(400);
  }

  void act(int actions) {
    for (; actions > 0 && !machine_.disk.is_halted(); --actions) {
      random_.pick(writers_).act();
      for (uint64_t steps = random_.below(8); steps > 0; --steps) machine_.runtime.step();
      if (random_.one_in(30)) std::ignore = take_snapshot();
      if (random_.one_in(300)) machine_.runtime.run_for(random_.below(3) * Writer::timeout / 2);
    }
  }

  void die() {
    server_.crash();
    for (Writer& writer : writers_) writer.disconnect();
    machine_.disk.should_fail = nullptr;
    machine_.disk.capacity_bytes = std::numeric_limits<uint64_t>::max();
    machine_.disk.resume();
    if (!random_.one_in(4)) machine_.disk.lose_power();
  }

  /// Reads every partition at one cut, as a query does.
  Status take_snapshot() {
    std::set<std::string> missing;
    for (const auto& [ending, writes] : history_.transactions) {
      if (ending == Ending::committed) missing.insert(writes.begin(), writes.end());
    }
    WEIR_LET(cut, machine_.runtime.await<Result<streams::Cut>>(
                      [&](auto done) { machine_.streams->cut(std::move(done)); }));
    const streams::ReadOptions options{.cut = cut, .isolation = streams::Isolation::committed};
    const std::string reader = fmt::format("query-{}", history_.snapshot_readers.size());
    std::vector<checker::Read> reads;
    for (const Target& target : targets_) {
      for (Offset next;;) {
        WEIR_LET(fetched,
                 machine_.fetch(target.stream, target.key.partition.value, {{next}}, options));
        for (const sim::Event& event : sim::events_in(fetched)) {
          const std::string id = event.value.substr(0, event.value.find(' '));
          reads.emplace_back(reader, target.name(), event.offset.value, id);
          missing.erase(id);
        }
        if (std::exchange(next, fetched.next) >= fetched.next) break;
      }
    }
    for (const std::string& id : missing) {
      violations_.push_back(fmt::format("late: {} lacks {}, which had committed", reader, id));
    }
    std::ranges::move(reads, std::back_inserter(history_.reads));
    history_.snapshot_readers.push_back(reader);
    return {};
  }

  Status check_that_none_hangs() {
    // A request that was held up may begin a transaction once it is let through.
    machine_.runtime.run_for(Writer::timeout + std::chrono::seconds(5));
    for (const Target& target : targets_) {
      WEIR_LET(fetched, machine_.fetch(target.stream, target.key.partition.value));
      if (fetched.stable == fetched.held.end) continue;
      return fail(ErrorCode::unavailable, "{} hangs at offset {}", target.name(), fetched.stable);
    }
    const auto open = machine_.runtime.await<std::vector<groups::OpenTransaction>>(
        [&](auto done) { server_.groups->open_transactions(std::move(done)); });
    if (open.empty()) return {};
    return fail(ErrorCode::unavailable, "group {} hangs", open.front().group.name);
  }

  /// Each group's offset is that of its last transaction whose records are there.
  Status check_offsets() {
    std::set<std::string> visible;
    for (const checker::Read& read : history_.reads) visible.insert(read.id);
    for (const Writer& writer : writers_) {
      for (const auto& [name, numbers] : writer.offsets) {
        Offset expected(-1);
        for (const size_t number : numbers) {
          if (!visible.contains(history_.transactions[number].writes.front())) continue;
          expected = Offset(static_cast<int64_t>(number));
        }
        if (const Offset found = server_.offset_of({TenantId(), name}); found != expected) {
          return fail(ErrorCode::damaged, "group {} is at {} and not {}", name, found, expected);
        }
      }
    }
    return {};
  }

  SimulatedServer server_;
  sim::Machine& machine_ = server_.machine;
  sim::Random& random_ = machine_.random;
  checker::History history_;
  std::vector<Target> targets_;
  std::deque<Writer> writers_;
  std::vector<std::string> violations_;
};

uint64_t setting(const char* name, uint64_t otherwise) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

// Replay one failure with WEIR_TEST_FIRST_SEED=N WEIR_TEST_SEEDS=1.
TEST(PowerLoss, TransactionsAreWholeAndNoneHangs) {
  const uint64_t first = setting("WEIR_TEST_FIRST_SEED", 1);
  const uint64_t count = setting("WEIR_TEST_SEEDS", 200);
  Totals totals;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    ASSERT_THAT(FaultRun(seed).violations(totals), testing::IsEmpty()) << "seed " << seed;
  }
  std::cout << count << " seeds: " << totals.committed << " committed (" << totals.resumed_commits
            << " asked again after a crash), " << totals.aborted << " aborted, " << totals.unknown
            << " unknown, " << totals.snapshots << " snapshots\n";
  EXPECT_GE(totals.committed, count * 5);
  EXPECT_GE(totals.resumed_commits, count / 4);
}

}  // namespace
}  // namespace weir::txn
