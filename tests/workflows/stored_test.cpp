#include "workflows/stored.hpp"

#include <absl/strings/escaping.h>
#include <gtest/gtest.h>

#include <fstream>

#include "workflows/kept_errors.hpp"
#include "workflows/payloads.hpp"
#include "workflows/progress.hpp"

namespace weir::workflows {
namespace {

/// The file has a name and a value in hex on each line.
Bytes golden(std::string_view wanted) {
  std::ifstream file("golden/values.txt");
  Bytes bytes;
  for (std::string name, hex; file >> name >> hex;) {
    if (name == wanted && absl::HexStringToBytes(hex, &bytes)) break;
  }
  return bytes;
}

row_plans::Relation relation_of(std::vector<std::pair<std::string, std::string>> columns) {
  row_plans::Relation relation;
  for (const auto& [name, type] : columns)
    relation.columns.push_back({{name, rows::Type::parse(type).value()}});
  return relation;
}

TEST(Stored, APositionKeepsItsForm) {
  const Position position{{Offset(7), Offset(5)}, Offset(3), Offset(2), "id", {Offset(9), {}}};
  EXPECT_EQ(to_stored(position), golden("position"));
}

TEST(Stored, AnErrorKeepsItsFormAndItsRecords) {
  const std::vector<record::Record> records{
      {Offset(4), Timestamp(10), std::nullopt, "{}", ByteView("\0", 1)}};
  const KeptError error{1,
                        "t",
                        "s",
                        {StreamId(2), PartitionId(3), Offset(4)},
                        "P0001",
                        "m",
                        "c",
                        "{}",
                        KeptError::Input::records,
                        {tables::ObjectId(1024)},
                        pack_records(records)};
  EXPECT_EQ(to_stored(error), golden("error"));
  Bytes payload = from_stored<KeptError>(golden("error")).payload;
  const std::vector<record::Record> read = unpack_records(payload);
  ASSERT_EQ(read.size(), 1);
  EXPECT_EQ(read[0].key, std::nullopt);
  EXPECT_EQ(read[0].value, "{}");
}

TEST(Stored, AFollowupTakesTheColumnsThatItsSourceHasNow) {
  const tables::Followup followup{tables::ObjectId(1024),
                                  tables::Operation::insert,
                                  {},
                                  {rows::Datum(int64_t{7}), rows::Datum("x")}};
  const Bytes packed = pack_followup(followup, relation_of({{"n", "integer"}, {"t", "text"}}));
  EXPECT_EQ(absl::BytesToHexString(packed), absl::BytesToHexString(golden("followup")));

  const rows::Row renamed =
      unpack_followup(packed, relation_of({{"n", "integer"}, {"u", "text"}})).new_rows;
  EXPECT_EQ(renamed.at(1).bytes(), "x");
  const rows::Row changed =
      unpack_followup(packed, relation_of({{"n", "text"}, {"more", "date"}})).new_rows;
  EXPECT_EQ(changed.at(0).bytes(), "7");
  EXPECT_TRUE(changed.at(1).is_null());
}

TEST(Stored, ALaterVersionIsRefused) {
  Bytes later = golden("position");
  ++later.at(0);
  EXPECT_FALSE(sql::catching([&] { return from_stored<Position>(later); }));
}

}  // namespace
}  // namespace weir::workflows
