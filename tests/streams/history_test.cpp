#include "streams/machine_test.hpp"

namespace weir::sim {
namespace {

/// Files and batches large enough for history to be read in windows.
class LargeHistory : public testing::TestWithParam<size_t> {
 protected:
  static constexpr int partition_count = 3;

  void SetUp() override {
    machine.options.journal_file_bytes = 5 * mib;
    ASSERT_OK(machine.start());
    ASSERT_OK(machine.create("s", partition_count));
    Random& random = machine.random;
    for (int index = 0; index < 400; ++index) {
      std::string value = "<" + std::to_string(index) + ">";
      value.resize(random.between(10, random.one_in(20) ? 900 * kib : 40 * kib),
                   static_cast<char>('a' + index % 26));
      const auto partition = static_cast<int32_t>(random.below(partition_count));
      written[partition].push_back(
          {machine.append("s", partition, batch_of({value})).value(), Timestamp(0), value});
    }
    ASSERT_OK(machine.stop());
  }

  Machine machine{1, GetParam()};
  std::array<std::vector<Event>, partition_count> written;
};

TEST_P(LargeHistory, ReadsBackWhileEarlierReadsStayPinned) {
  ASSERT_OK(machine.start());
  const streams::Fetched first = machine.fetch("s", 0).value();
  for (int pass = 0; pass < 3; ++pass) {
    for (int partition = 0; partition < partition_count; ++partition) {
      ASSERT_TRUE(machine.read("s", partition).value() == written[partition]);
    }
  }
  const std::vector<Event> pinned = events_in(first);
  ASSERT_FALSE(pinned.empty());
  EXPECT_TRUE(std::equal(pinned.begin(), pinned.end(), written[0].begin()));
}

TEST_P(LargeHistory, EveryPartitionHasAShareOfAFetch) {
  ASSERT_OK(machine.start());
  const streams::StreamHandle stream = machine.streams->find({}, "s");
  std::vector<streams::Read> reads;
  for (PartitionId partition; partition.value < partition_count; partition = partition + 1) {
    reads.push_back({{stream.get(), partition}, {}, 100 * mib});
  }
  const auto results = machine.runtime.await<std::vector<Result<streams::Fetched>>>([&](auto done) {
    machine.streams->read({}, reads, {.max_bytes = 3 * mib}, std::move(done));
  });
  size_t bytes = 0;
  for (int partition = 0; partition < partition_count; ++partition) {
    const std::vector<Event> events = events_in(results[partition].value());
    EXPECT_FALSE(events.empty());
    EXPECT_TRUE(std::equal(events.begin(), events.end(), written[partition].begin()));
    bytes += results[partition]->bytes;
  }
  EXPECT_LE(bytes, 3 * mib);
}

TEST_P(LargeHistory, DamageIsNeverServed) {
  const std::string path = machine.disk.files("/objects/").at(1);
  const std::array<std::function<void(Bytes&)>, 2> harms{
      [](Bytes& bytes) { bytes[bytes.find('>', 1 * mib)] ^= 1; },
      [](Bytes& bytes) { bytes.resize(700 * kib); }};
  for (const auto& harm : harms) {
    machine.disk.tamper(path, harm);
    ASSERT_OK(machine.start());
    int failures = 0;
    for (int partition = 0; partition < partition_count; ++partition) {
      const auto events = machine.read("s", partition);
      failures += !events;
      EXPECT_TRUE(events ? *events == written[partition] : events.error().message.contains(path));
    }
    EXPECT_GT(failures, 0);
    machine.crash();
  }
}

INSTANTIATE_TEST_SUITE_P(MemoryBytes, LargeHistory, testing::Values(64 * mib, 4 * gib));

}  // namespace
}  // namespace weir::sim
