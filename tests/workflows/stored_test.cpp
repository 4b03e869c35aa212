#include "workflows/stored.hpp"

#include <absl/strings/escaping.h>
#include <gtest/gtest.h>

#include <fstream>

#include "reactions/refit.hpp"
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

template <typename Column>
std::vector<Column> columns_of(const std::vector<std::pair<std::string, std::string>>& names) {
  std::vector<Column> columns(names.size());
  for (size_t place = 0; place < names.size(); ++place) {
    columns[place].name = names[place].first;
    columns[place].type = rows::Type::parse(names[place].second).value();
  }
  return columns;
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
  const tables::Followup followup{
      tables::ObjectId(1024),
      tables::Operation::insert,
      {},
      {rows::Datum(int64_t{7}), rows::Datum("x")},
      reactions::heading_of(columns_of<tables::Column>({{"n", "integer"}, {"t", "text"}}))};
  EXPECT_EQ(absl::BytesToHexString(pack_followup(followup)),
            absl::BytesToHexString(golden("followup")));

  const tables::Followup read = unpack_followup(golden("followup"));
  const auto refitted = [&](const std::vector<std::pair<std::string, std::string>>& names) {
    return reactions::Refit(*read.heading, columns_of<tables::Column>(names)).apply(read.new_rows);
  };
  EXPECT_TRUE(refitted({{"n", "integer"}, {"u", "text"}}).at(1).is_null());
  const rows::Row changed = refitted({{"n", "text"}, {"more", "date"}});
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
