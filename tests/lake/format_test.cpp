#include <gmock/gmock.h>

#include "base/document.hpp"
#include "base/log.hpp"
#include "lake/bounds.hpp"
#include "lake/listing.hpp"
#include "sim/disk.hpp"
#include "tier2/directory_store.hpp"

namespace weir::lake {
namespace {

using namespace std::string_literals;

/// As far as sealing looks, a Parquet file with this much data and a footer of three bytes.
Bytes parquet_of(size_t data_bytes) {
  Bytes bytes;
  for (size_t index = 0; index < data_bytes; ++index) bytes += static_cast<char>(index % 251);
  return bytes + "END\3\0\0\0PAR1"s;
}

TEST(LakeFormat, LogRecordsKeepTheirBytes) {
  const auto file = std::make_shared<File>();
  file->object = {"f", 9, 8, 7};
  file->cut = LogicalTime(6);
  file->visible_at = LogicalTime(5);
  file->schema_version = 4;
  file->column_ids = {1};
  file->runs = {{PartitionId(1), {Offset(2), Offset(3)}, {Timestamp(4), Timestamp(5)}, 6, 7, 8, 9}};
  file->is_regular = true;
  const Table table{StreamId(3), {TenantId(1), "s", 4, 50, {Offset(3)}, LogicalTime(2)}, {file}};
  std::vector<streams::StateChange> changes;
  add_changes(nullptr, &table, changes);

  ASSERT_EQ(changes.size(), 2);
  EXPECT_EQ(changes[0].key, "\1\3\0"s);
  EXPECT_EQ(changes[0].value, "\1\1s\4\x64\1\6\2"s);
  EXPECT_EQ(changes[1].key, "\1\3\1f"s);
  EXPECT_EQ(changes[1].value, "\1f\x09\x08\7\6\5\4\1\2\1\2\4\6\x08\x0a\6\7\x08\x09\1\1"s);

  Listing listing;
  for (const auto& [key, value] : changes) ASSERT_TRUE(listing.apply(key, value));
  const TableHandle loaded = listing.take().at(StreamId(3));
  EXPECT_EQ(encode(loaded->progress), changes[0].value);
  EXPECT_EQ(encode(*loaded->files.at(0)), changes[1].value);
  EXPECT_FALSE(listing.apply("\2\3\0"s, changes[0].value));
}

TEST(LakeFormat, SchemasKeepTheirBytes) {
  const Field column{1, "n", Kind::decimal, 4, 2, {}, "T", "k", "f", true, 3};
  const Schema schema{5, {column}, 6, {1, 2, 3, 4, 5, 6, true, false, true, {"r"}, {"o"}}, 1, 2, 3};
  EXPECT_EQ(encode(schema),
            "\5\1\2\1n\6\4\2\0\1T\1k\1f\1\3\x0c\2\4\6\x08\x0a\6\1\0\1\1\1r\1\1o\1\2\3"s);
}

TEST(LakeFormat, TheAnnexKeepsItsBytes) {
  Bytes contents = "123456789END\3\0\0\0PAR1"s;
  const Object object = seal(contents, {{1, Kind::string, 2, 3, true, "a", "z"}});
  // The check value of CRC-32C is that of these nine digits.
  const Bytes annex = frame_document({"WLAN", 1}, "\4\xe3\x06\x92\x83\1\2\x0a\2\3\1\1a\1z"s);
  EXPECT_EQ(contents, "123456789\0\0\0\x18"s + annex + "END\3\0\0\0PAR1"s);
  EXPECT_EQ(object.tail_position, 9);
  EXPECT_EQ(object.tail_checksum, crc32c(contents.substr(9)));
}

TEST(CheckedFile, GivesAnyRangeAndNoDamagedByte) {
  log::set_level(log::Level::error);
  sim::Random random(1);
  sim::SimulatedDisk disk(random);
  tier2::DirectoryStore store(disk, "/tier2");
  Bytes contents = parquet_of(40'000);
  const Object object = seal(contents, {});
  for (size_t flipped = 0; flipped < contents.size(); flipped += flipped < 39'000 ? 3'001 : 7) {
    const auto file = std::make_shared<File>();
    file->object = object;
    file->object.name = "lake/" + std::to_string(flipped);
    Bytes stored = contents;
    stored[flipped] ^= 1;
    ASSERT_TRUE(store.put(file->object.name, stored));
    const auto opened = CheckedFile::open(store, file);
    ASSERT_EQ(opened.has_value(), flipped < object.tail_position);
    for (size_t first = 1; opened && first < contents.size(); first += 4'999) {
      Bytes read(std::min<size_t>(6'000, contents.size() - first), '\0');
      if ((*opened)->read(first, read)) {
        EXPECT_EQ(read, contents.substr(first, read.size()));
      } else {
        EXPECT_LT(
            std::abs(std::ssize(contents.substr(first)) - std::ssize(contents.substr(flipped))),
            16 * kib + 6'000);
      }
    }
    EXPECT_TRUE(file->is_damaged);
    EXPECT_FALSE(check_file(store, *file));
  }
}

TEST(Bounds, DecimalsAreComparedWithTheirSignsAndStoredInTheFewestBytes) {
  const Field column{.kind = Kind::decimal, .precision = 9};
  Statistics statistics;
  widen_bounds(statistics, column, "\5\0\0\0"s, "\x80\0\0\0"s);
  widen_bounds(statistics, column, "\x7f\xff\xff\xff"s, "\x7f\0\0\0"s);
  EXPECT_EQ(statistics.least, "\xff\x7f"s);
  EXPECT_EQ(statistics.greatest, "\0\x80"s);
}

}  // namespace
}  // namespace weir::lake
