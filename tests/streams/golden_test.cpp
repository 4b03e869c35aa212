#include <filesystem>

#include "streams/machine_test.hpp"

namespace weir::sim {
namespace {

// golden/v1 was left by a crash. It has checkpoints, objects and journal files, every type of
// entry, and segments that have moved. It must never be regenerated: a new format adds a folder.
TEST(Golden, Version1OpensWhole) {
  Machine machine;
  ASSERT_OK(machine.disk.make_directory("/data"));
  const std::string root = "golden/v1";
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    const std::string path = "/data" + entry.path().string().substr(root.size());
    ASSERT_OK(entry.is_directory()
                  ? machine.disk.make_directory(path)
                  : machine.disk.replace_file(path, system_disk().read_file(entry.path()).value()));
  }
  ASSERT_OK(machine.start());

  ASSERT_EQ(machine.streams->list({}).size(), 1);
  for (int partition = 0; partition < 2; ++partition) {
    std::vector<Event> expected;
    for (int offset = 3 * partition; offset < 70; ++offset) {
      expected.push_back({Offset(offset), Timestamp(1000 - offset),
                          std::to_string(partition) + "-" + std::to_string(offset)});
    }
    EXPECT_TRUE(machine.read("shop.orders", partition, {{expected.front().offset}}).value() ==
                expected);
  }
  EXPECT_THAT(machine.fetch("shop.orders", 1),
              FailsWith(ErrorCode::offset_out_of_range, "3 to 70"));
  const Bytes resent = batch_of({"0-68"}, Timestamp(932), {ProducerId(0), ProducerEpoch(0), 68});
  EXPECT_EQ(machine.append("shop.orders", 0, resent).value(), Offset(68));
  // The internal streams that have been added since took the ids before it.
  EXPECT_EQ(machine.create("new").value()->id, StreamId(11));
}

}  // namespace
}  // namespace weir::sim
