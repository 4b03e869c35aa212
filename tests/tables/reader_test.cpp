#include "tables/reader.hpp"

#include <absl/strings/escaping.h>
#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "state/fixture.hpp"
#include "tables/row_format.hpp"

namespace weir::tables {
namespace {

using duckdb::LogicalType;
using rows::Datum;

Column column_of(const char* name, const LogicalType& type) {
  return {{name, rows::Type::of(type)}};
}

Datum number(int64_t value) { return Datum(value); }

int lane_of(const Datum& value, const LogicalType& type) {
  return lane_for({&value, 1}, {&type, 1}).value;
}

TEST(Lanes, AreAsDocumented) {
  std::vector<int> lanes;
  for (const int64_t key : {0L, 1L, 2L, 3L, -7L, 500L, 1'000'000'000'001L}) {
    lanes.push_back(lane_of(number(key), LogicalType::BIGINT));
  }
  EXPECT_THAT(lanes, testing::ElementsAre(3, 2, 1, 7, 1, 7, 6));
  EXPECT_EQ(lane_of(Datum(-1.25), LogicalType::DOUBLE), 3);
  const rows::Row key{Datum("alice"), number(2)};
  const LogicalType types[] = {LogicalType::VARCHAR, LogicalType::INTEGER};
  EXPECT_EQ(lane_of(key[0], types[0]), 11);
  EXPECT_EQ(lane_for(key, types).value, 14);
}

TEST(Lanes, OfEqualNumbersAreOneAndAllAreUsed) {
  std::array<int, state::lane_count> counts{};
  for (int64_t whole = -800; whole < 800; ++whole) {
    const int lane = lane_of(number(whole), LogicalType::SMALLINT);
    ++counts[lane];
    ASSERT_EQ(lane_of(number(whole * 100), LogicalType::DECIMAL(9, 2)), lane);
    ASSERT_EQ(lane_of(Datum(sql::Int128{whole} * 1000), LogicalType::DECIMAL(30, 3)), lane);
    ASSERT_EQ(lane_of(Datum(static_cast<double>(whole)), LogicalType::DOUBLE), lane);
    ASSERT_EQ(lane_of(Datum(static_cast<double>(whole) / 1000), LogicalType::DOUBLE),
              lane_of(number(whole), LogicalType::DECIMAL(9, 3)));
  }
  EXPECT_THAT(counts, testing::Each(testing::AllOf(testing::Gt(60), testing::Lt(140))));
}

TEST(RowFormat, WritesTheGoldenBytes) {
  std::map<std::string, std::string> golden;
  std::ifstream file("golden/entries.txt");
  for (std::string name; file >> name;) file >> golden[name];
  std::map<std::string, Bytes> written;

  Table table{
      .columns = {column_of("a", LogicalType::INTEGER), column_of("b", LogicalType::VARCHAR)},
      .indexes = {{.parts = {{0}, {1}}}}};
  rows::Row row{number(7), Datum("a")};
  RowFormat(table).encode_key(row, written["row_key"]);
  RowFormat(table).encode(row, written["row"]);
  for (const std::string kind : {"shared", "unique"}) {
    Bytes& key = written[kind + "_entry_key"] = "\x81\x01";
    Bytes& value = written[kind + "_entry_value"];
    RowFormat::point_to(written["row_key"], kind == "unique", key, value);
    EXPECT_EQ(RowFormat::row_key_in(key, value), written["row_key"]);
  }
  table.columns.push_back(column_of("_row", LogicalType::BIGINT));
  table.has_hidden_key = true;
  table.indexes = {{.parts = {{2}}}};
  row.push_back(number(300));
  RowFormat(table).encode_key(row, written["hidden_key"]);
  RowFormat(table).encode(row, written["row_with_hidden_key"]);

  for (auto& [name, bytes] : written) bytes = absl::BytesToHexString(bytes);
  EXPECT_EQ(written, golden);
}

/// A table of (id, a, b), with an index on (a, b).
class Searches : public testing::TestWithParam<std::tuple<bool, bool, bool>> {
 protected:
  Searches() {
    const auto [is_descending, is_unique, is_partitioned] = GetParam();
    Table table{
        .columns = {column_of("id", LogicalType::INTEGER), column_of("a", LogicalType::INTEGER),
                    column_of("b", LogicalType::INTEGER)},
        .indexes = {{.space = state::SpaceId(1), .parts = {{0}}, .is_unique = true},
                    {.space = state::SpaceId(2),
                     .parts = {{1}, {.column = 2, .is_descending = is_descending}},
                     .is_unique = is_unique}}};
    if (is_partitioned) table.partition_key = {1};
    table_ = std::make_shared<Table>(table);
    site_.writer.begin(state::all_lanes, {});
    for (int64_t id = 0; id < 60; ++id) {
      const rows::Row row{number(id), any_value(), any_value()};
      const auto collides = [&](const rows::Row& other) {
        return is_equal(other[1], row[1]) && is_equal(other[2], row[2]);
      };
      if (!is_unique || std::ranges::none_of(rows_, collides)) store(row);
    }
  }
  ~Searches() override { site_.writer.end(); }

  Datum any_value() {
    return random_() % 8 == 0 ? Datum() : number(static_cast<int64_t>(random_() % 6) * 100 - 200);
  }

  static bool is_equal(const Datum& left, const Datum& right) {
    return !left.is_null() && rows::compare(left, right) == 0;
  }

  void store(const rows::Row& row) {
    const RowFormat format(*table_);
    const Index& index = table_->indexes[1];
    rows::Row scratch;
    const state::LaneId lane = format.lane_of(row, scratch);
    Bytes key;
    Bytes value;
    Bytes entry;
    format.encode_key(row, key);
    format.encode(row, value);
    site_.writer.put({table_->indexes[0].space, lane}, key, value);
    for (const Index::Part& part : index.parts) {
      rows::append_key(row[*part.column], LogicalType::INTEGER, part.is_descending, entry);
    }
    RowFormat::point_to(key, index.is_unique && !row[1].is_null() && !row[2].is_null(), entry,
                        value);
    site_.writer.put({index.space, lane}, entry, value);
    rows_.push_back(row);
  }

  static bool matches(const rows::Row& row, const Search& search) {
    const size_t fixed = search.equal.size();
    const auto is_within = [&](const Search::Bound& bound, int side) {
      if (bound.value == nullptr) return true;
      if (bound.value->is_null() || row[1 + fixed].is_null()) return false;
      const int order = rows::compare(row[1 + fixed], *bound.value) * side;
      return order > 0 || (order == 0 && bound.is_included);
    };
    return std::ranges::equal(search.equal, rows::RowView(row).subspan(1, fixed), is_equal) &&
           is_within(search.least, 1) && is_within(search.greatest, -1);
  }

  [[nodiscard]] std::vector<int64_t> expected(const Search& search) const {
    std::vector<rows::Row> found;
    std::ranges::copy_if(rows_, std::back_inserter(found),
                         [&](const rows::Row& row) { return matches(row, search); });
    std::ranges::stable_sort(found, [&](const rows::Row& left, const rows::Row& right) {
      const int first = rows::compare(left[1], right[1]);
      return (first != 0
                  ? first
                  : rows::compare(left[2], right[2]) * (std::get<0>(GetParam()) ? -1 : 1)) < 0;
    });
    std::vector<int64_t> ids(found.size());
    std::ranges::transform(found, ids.begin(),
                           [](const rows::Row& row) { return row[0].integer(); });
    if (search.is_backward) std::ranges::reverse(ids);
    return ids;
  }

  std::mt19937 random_{1};
  state::Site site_;
  TableHandle table_;
  std::vector<rows::Row> rows_;
};

TEST_P(Searches, FindWhatAFilterAndASortDo) {
  Reader reader(table_);
  size_t total = 0;
  for (int round = 0; round < 400; ++round) {
    const rows::Row values{any_value(), any_value(), any_value(), any_value()};
    Search search{.index = 1,
                  .equal = rows::RowView(values).first(random_() % 3),
                  .is_backward = random_() % 2 == 0};
    if (search.equal.size() < 2 && random_() % 2 == 0)
      search.least = {&values[2], random_() % 2 == 0};
    if (search.equal.size() < 2 && random_() % 2 == 0)
      search.greatest = {&values[3], random_() % 2 == 0};
    reader.open(site_.writer, search);
    std::vector<int64_t> found;
    for (rows::Row row(3); reader.next(row);) found.push_back(row[0].integer());
    std::vector<int64_t> wanted = expected(search);
    if (!table_->partition_key.empty() && search.equal.empty()) {
      std::ranges::sort(found);
      std::ranges::sort(wanted);
    }
    ASSERT_EQ(found, wanted) << "round " << round;
    total += found.size();
  }
  EXPECT_GT(total, 1000);
}

INSTANTIATE_TEST_SUITE_P(Reader, Searches,
                         testing::Combine(testing::Bool(), testing::Bool(), testing::Bool()));

}  // namespace
}  // namespace weir::tables
