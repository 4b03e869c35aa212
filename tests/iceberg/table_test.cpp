#include "iceberg/table.hpp"

#include <gmock/gmock.h>

#include "base/document.hpp"
#include "iceberg/directory.hpp"
#include "iceberg/snapshots.hpp"

namespace weir::iceberg {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

TEST(IcebergTable, KeepsItsStoredLayout) {
  const File file{"f", 1, 2, "t", 3, SnapshotId(4), Sequence(5)};
  const Turnover turnover{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
  const Table table{
      .location = "l",
      .metadata = "m",
      .updated = Timestamp(1),
      .last_sequence = Sequence(2),
      .last_column_id = 3,
      .schemas = {{4, "[]"}},
      .snapshots = {{SnapshotId(1),
                     SnapshotId(2),
                     Sequence(3),
                     Timestamp(4),
                     5,
                     Operation::remove,
                     "s",
                     turnover,
                     {}}},
      .manifests = {{"n", 1, Content::deletes, SnapshotId(2), Sequence(3), 4, {file}, 5, 6}},
      .basis = {{Offset(1)}, {Offset(2)}, "r", LogicalTime(3), 4},
      .retired = {{"o", Timestamp(1)}},
      .retired_metadata = {{"p", Timestamp(2)}}};
  const Bytes body =
      "\1l\1m\2\4\6"
      "\1\10\2[]"
      "\1\2\4\6\10\12\3\1s\2\4\6\10\12\14\16\20\22\0\0\0\0\0\0\0\0\0"
      "\1\1n\2\1\4\6\10\1\1f\2\4\1t\3\10\12\12\14"
      "\1\2\1\4\1r\3\4"
      "\1\1o\2\1\1p\4"s;
  const Bytes stored = frame_document({"WICE", 1}, body);
  EXPECT_EQ(encode_table(table), stored);
  EXPECT_EQ(encode_table(parse_table(stored, "table").value()), stored);
  EXPECT_EQ(encode(Pointer{1, TenantId(2), "t", Sequence(3), Timestamp(4)}), "\1\2\1t\6\10");
}

/// Snapshot N is made at time N, under schema N, and retires the object N - 1.
Table with_snapshots(int32_t count) {
  Table table;
  for (int32_t number = 1; number <= count; ++number) {
    table.schemas.push_back({number});
    table.snapshots.push_back({.time = Timestamp(number), .schema_id = number});
    if (number > 1) table.retired.push_back({std::to_string(number - 1), Timestamp(number)});
  }
  return table;
}

TEST(IcebergTable, ASnapshotExpiresWithItsObjectsByWhenItWasReplaced) {
  Table table = with_snapshots(4);
  expire(table, Timestamp(2));
  EXPECT_EQ(table.snapshots.front().time, Timestamp(2));
  EXPECT_EQ(table.schemas.front().id, 2);
  EXPECT_THAT(table.named_objects(), ElementsAre("", "2", "3"));
  EXPECT_EQ(oldest_retirement(table), Timestamp(3));

  expire(table, Timestamp::max());
  EXPECT_EQ(table.snapshots.size(), 1);
  EXPECT_EQ(oldest_retirement(table), Timestamp::max());
}

TEST(IcebergTable, TooManySnapshotsExpireEarlyButNoneLosesItsObjects) {
  Table table = with_snapshots(2100);
  expire(table, Timestamp(0));
  EXPECT_EQ(table.snapshots.size(), 2000);
  EXPECT_EQ(table.snapshots.front().time, Timestamp(101));
  EXPECT_EQ(table.retired.front().object, "101");
}

}  // namespace
}  // namespace weir::iceberg
