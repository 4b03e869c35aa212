#include "rows/codec.hpp"

#include <gtest/gtest.h>

#include <duckdb/common/value_operations/value_operations.hpp>

#include "dialect/duckdb_errors.hpp"
#include "rows/samples.hpp"
#include "sim/seeds.hpp"

namespace weir::rows {
namespace {

using duckdb::Value;

int sign_of(int order) { return static_cast<int>(order > 0) - static_cast<int>(order < 0); }

int order_in_duckdb(const Value& left, const Value& right) {
  if (duckdb::ValueOperations::NotDistinctFrom(left, right)) return 0;
  return duckdb::ValueOperations::DistinctGreaterThan(left, right) ? 1 : -1;
}

Bytes key_of(const Value& value, bool is_descending) {
  Bytes key;
  append_key(to_datum(value), value.type(), is_descending, key);
  return key;
}

std::string in_hex(ByteView bytes) {
  std::string digits;
  for (const char byte : bytes) digits += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  return digits;
}

void check_order(const Value& left, const Value& right) {
  SCOPED_TRACE(spelt(left) + " and " + spelt(right));
  const int order = sign_of(compare(to_datum(left), to_datum(right)));
  // DuckDB's queries order these by a collation, which its values lack.
  if (left.type().id() == duckdb::LogicalTypeId::TIME_TZ && !left.IsNull() && !right.IsNull()) {
    const auto first = left.GetValueUnsafe<duckdb::dtime_tz_t>();
    ASSERT_EQ(order > 0, first > right.GetValueUnsafe<duckdb::dtime_tz_t>());
  } else {
    ASSERT_EQ(order, order_in_duckdb(left, right));
  }
  ASSERT_TRUE(order != 0 || hash(to_datum(left)) == hash(to_datum(right)));
  for (const bool is_descending : {false, true}) {
    const Bytes first = key_of(left, is_descending);
    const Bytes second = key_of(right, is_descending);
    ASSERT_EQ(sign_of(first.compare(second)), is_descending ? -order : order);
    ASSERT_EQ(first.starts_with(second), order == 0);
    ASSERT_NE(first.front(), '\xff');
  }
}

TEST(Keys, SortAsValuesDo) {
  const auto [first, count] = sim::seeds(1);
  for (uint64_t seed = first; seed < first + count; ++seed) {
    Samples samples(seed);
    for (const char* name : storable_types) {
      SCOPED_TRACE(fmt::format("{} with seed {}", name, seed));
      const duckdb::LogicalType type = type_named(name).logical;
      for (int round = 0; round < 300; ++round) {
        ASSERT_NO_FATAL_FAILURE(check_order(samples.value(type), samples.value(type)));
      }
    }
  }
}

TEST(Keys, OfIntervalsGoByTheirWholeLength) {
  constexpr int64_t hour = 3'600'000'000;
  EXPECT_EQ(key_of(Value::INTERVAL(0, 1, -hour), false),
            key_of(Value::INTERVAL(0, 0, 23 * hour), false));
  EXPECT_LT(key_of(Value::INTERVAL(1, -2, 0), false), key_of(Value::INTERVAL(0, 29, 0), false));
}

TEST(Rows, ComeBackFromBytesAndFromVectors) {
  duckdb::vector<duckdb::LogicalType> types;
  for (const char* name : storable_types) types.push_back(type_named(name).logical);
  const RowCodec codec(types);
  const auto [first, count] = sim::seeds(100);
  Row decoded(types.size());
  Row reread(types.size());
  duckdb::DataChunk chunk;
  chunk.Initialize(test_context(), types);
  for (uint64_t seed = first; seed < first + count; ++seed) {
    Samples samples(seed);
    std::vector<Value> values;
    Row row;
    for (const auto& type : types)
      row.push_back(to_datum(values.emplace_back(samples.value(type))));
    Bytes stored;
    codec.encode(row, stored);
    codec.decode(stored, decoded);
    if (chunk.size() == 10) chunk.Reset();
    append_row(decoded, chunk);
    read_row(chunk, chunk.size() - 1, reread);
    for (size_t column = 0; column < types.size(); ++column) {
      ASSERT_EQ(spelt(to_value(reread[column], types[column])), spelt(values[column]))
          << storable_types[column] << " with seed " << seed;
    }
    stored.resize(samples.below(stored.size()));
    EXPECT_FALSE(sql::catching([&] { codec.decode(stored, decoded); })) << "seed " << seed;
  }
}

TEST(Rows, StoredWithFewerColumnsEndInNulls) {
  Bytes stored;
  RowCodec({duckdb::LogicalType::BIGINT}).encode(Row{Datum(int64_t{7})}, stored);
  Row row(10, Datum(int64_t{1}));
  RowCodec(std::vector(10, duckdb::LogicalType(duckdb::LogicalType::BIGINT))).decode(stored, row);
  EXPECT_EQ(row[0].integer(), 7);
  EXPECT_EQ(std::ranges::count_if(row, &Datum::is_null), 9);
}

TEST(Rows, OfTheWrongKindAreNotStored) {
  Bytes stored;
  const RowCodec codec({type_named("numeric").logical});
  EXPECT_FALSE(sql::catching([&] { codec.encode(Row{Datum(int64_t{7})}, stored); }));
}

/// These bytes are on users' disks. They follow from docs/table-format.md, and never change.
TEST(StoredForms, AreAsDocumented) {
  struct Form {
    const char* type;
    const char* text;
    const char* in_row;
    const char* in_key;
  };
  constexpr Form forms[] = {
      {"boolean", "true", "02", "8101"},
      {"integer", "0", "00", "80"},
      {"integer", "-1", "01", "7f"},
      {"bigint", "300", "d804", "82012c"},
      {"bigint", "-300", "d704", "7dfed4"},
      {"numeric(5,2)", "-0.02", "03", "7efe"},
      {"hugeint", "18446744073709551615", "0102", "88ffffffffffffffff"},
      {"uhugeint", "1", "02ffffffffffffffffff01", "6f80000000000000000000000000000001"},
      {"uuid", "80000000-0000-0001-0000-000000000002", "0402", "89010000000000000002"},
      {"real", "-2", "00000000000000c0", "023fffffffffffffff"},
      {"double precision", "1", "000000000000f03f", "02bff0000000000000"},
      {"date", "1970-01-03", "04", "8102"},
      {"timestamp", "1970-01-01 00:00:00.000003", "06", "8103"},
      {"time", "00:00:00.000003", "06", "8103"},
      {"timetz", "00:00:00.000001+15:59:59", "80808010", "8401000000"},
      {"interval", "1 month -30 days 5 microseconds", "023b0a", "8105"},
      {"text", "é", "02c3a9", "02c3a900"},
      {"bytea", R"(\x00\x01\x02)", "03000102", "02010101020200"},
      {"integer[]", "[1, NULL, 2]", "03050204", "028101fe810201"},
      {"struct(a text, b integer)", "{a: NULL, b: 1}", "020202", "02fe810101"},
      {"map(text, integer)", "{k=1}", "01010203016b02", "0202026b0081010101"}};
  for (const Form& form : forms) {
    const Value value = Value(form.text).DefaultCastAs(type_named(form.type).logical);
    Bytes stored;
    RowCodec({value.type()}).encode(Row{to_datum(value)}, stored);
    EXPECT_EQ(in_hex(stored), std::string("0101") + form.in_row) << form.type << " " << form.text;
    EXPECT_EQ(in_hex(key_of(value, false)), form.in_key) << form.type << " " << form.text;
  }
  EXPECT_EQ(in_hex(key_of(Value::INTEGER(1), true)), "7efe");
}

}  // namespace
}  // namespace weir::rows
