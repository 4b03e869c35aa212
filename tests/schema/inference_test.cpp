#include <gtest/gtest.h>

#include <duckdb/common/exception.hpp>

#include "schema/table.hpp"

namespace weir::schema {
namespace {

using Texts = std::vector<std::string>;

/// Checks the type of a field that takes these JSON values, and how each reads back.
void expect_column(const Texts& values, const std::string& type, const Texts& shown = {}) {
  Records records;
  for (const std::string& value : values) records.push_back(R"({"v":)" + value + "}");
  SCOPED_TRACE(records.back());
  const Table table(records);
  EXPECT_EQ(table.columns, "v " + type);
  EXPECT_EQ(table.texts(), shown.empty() ? values : shown);
}

std::string object_of(int first_key, int count, const std::string& value = "1") {
  std::string text = "{";
  for (int key = first_key; key < first_key + count; ++key) {
    text += (key == first_key ? "\"k" : ",\"k") + std::to_string(key) + "\":" + value;
  }
  return text + "}";
}

std::string nested(size_t depth) {
  return R"({"v":)" + std::string(depth - 1, '[') + std::string(depth - 1, ']') + "}";
}

TEST(Inference, IntegersWidenWithoutLoss) {
  expect_column({"0", "9223372036854775807", "-9223372036854775808"}, "BIGINT");
  expect_column({"1", "9223372036854775808"}, "HUGEINT");
  expect_column({"-9223372036854775809", std::string(38, '9')}, "HUGEINT");
  expect_column({"1", std::string(39, '9')}, "JSON");
}

TEST(Inference, FractionsAreDoublesIfTheyReadBackTheSame) {
  expect_column({"19.99", "0.1", "0.30000000000000004", "1.7976931348623157e+308", "5e-324"},
                "DOUBLE");
  expect_column({"9007199254740992", "1E2", "-0.0", "0e999", "1.50000000000000000000"}, "DOUBLE",
                {"9007199254740992.0", "100.0", "-0.0", "0.0", "1.5"});
}

TEST(Inference, NumbersThatADoubleWouldRoundStayExact) {
  expect_column({"9007199254740993", "0.5"}, "DECIMAL(38,1)", {"9007199254740993.0", "0.5"});
  expect_column({"0.10000000000000001"}, "DECIMAL(38,17)");
  expect_column({"1234567890123456789.01", "-25e-3", "1e3"}, "DECIMAL(38,3)",
                {"1234567890123456789.010", "-0.025", "1000.000"});
  expect_column({"1", "1e999"}, "JSON");
  expect_column({"1e-999", "1e99999999999999999999"}, "JSON");
  expect_column({"9007199254740993", "1e-30"}, "JSON");
}

TEST(Inference, RecognisesDatesAndTimes) {
  expect_column({R"("2024-02-29")", R"("1969-12-31")"}, "DATE", {"2024-02-29", "1969-12-31"});
  expect_column({R"("23:59:59.25")"}, "TIME", {"23:59:59.25"});
  expect_column({R"("2024-01-02")", R"("2024-01-02T03:04")", R"("2024-01-02 03:04:05.123456000")"},
                "TIMESTAMP",
                {"2024-01-02 00:00:00", "2024-01-02 03:04:00", "2024-01-02 03:04:05.123456"});
  expect_column({R"("2024-01-02T03:04:05Z")", R"("2024-01-02T03:04:05\u002B05:30")",
                 R"("2024-01-02T23:00:00-0800")"},
                "TIMESTAMP WITH TIME ZONE",
                {"2024-01-02 03:04:05+00", "2024-01-01 21:34:05+00", "2024-01-03 07:00:00+00"});
}

TEST(Inference, KeepsAsTextWhatATimeTypeWouldAlter) {
  for (const std::string text :
       {"2023-02-29", "0000-01-01", "2024-1-2", "10:15", "24:00:00", "2016-12-31T23:59:60Z",
        "2024-01-02T03:04:05.123456789Z", "2024-01-02T03:04:05.", "2024-01-02T", "2024-01-02 x"}) {
    expect_column({'"' + text + '"'}, "VARCHAR", {text});
  }
  expect_column({R"("2024-01-02T03:04:05Z")", R"("2024-01-02T03:04:05")"}, "VARCHAR",
                {"2024-01-02T03:04:05Z", "2024-01-02T03:04:05"});
}

TEST(Inference, UnescapesText) {
  expect_column({R"("a\u0000b")", R"("\ud83d\ude00\u00e9\n\/")", "\"caf\xC3\xA9\""}, "VARCHAR",
                {std::string("a\0b", 3), "\xF0\x9F\x98\x80\xC3\xA9\n/", "caf\xC3\xA9"});
}

TEST(Inference, MixedKindsAreJsonWhereTheyMix) {
  expect_column({"1", R"("1")", "true", R"({"a": [1, "}"]})", "[]"}, "JSON");
  EXPECT_EQ(Table({R"({"v":{"a":1,"b":[1]}})", R"({"v":{"a":2,"b":["x"]}})"}).columns,
            "v STRUCT(a BIGINT, b JSON[])");
}

TEST(Inference, EmptyValuesGetTypesThatWiden) {
  expect_column({"null"}, "\"NULL\"", {"NULL"});
  expect_column({"[]"}, "VARCHAR[]");
  expect_column({"{}"}, "MAP(VARCHAR, VARCHAR)");
  expect_column({"null", "[]", "[null,1]"}, "BIGINT[]", {"NULL", "[]", "[NULL, 1]"});
  expect_column({"{}", R"({"a":1})", "null"}, "STRUCT(a BIGINT)",
                {"{'a': NULL}", "{'a': 1}", "NULL"});
}

TEST(Inference, AnObjectWithOverTwoHundredKeysIsAMap) {
  Records records{R"({"v":)" + object_of(0, 200) + "}"};
  EXPECT_TRUE(Table(records).columns.starts_with("v STRUCT(k0 BIGINT, k1 BIGINT"));
  records.emplace_back(R"({"v":{"x":1,"y":null,"x":null,"y":2.5}})");
  const Table table(records);
  EXPECT_EQ(table.columns, "v MAP(VARCHAR, DOUBLE)");
  EXPECT_EQ(table.texts()[1], "{x=NULL, y=2.5}");
}

TEST(Inference, ClashingKeysGetSuffixesInOrderOfAppearance) {
  EXPECT_EQ(
      Table({R"({"a":1,"_offset":1,"":1})", R"({"A":1,"a_1":1,"s":{"X":1,"x":1},"\u0000":1})"})
          .columns,
      "a BIGINT, _offset_1 BIGINT, _empty BIGINT, A_1 BIGINT, a_1_1 BIGINT, "
      "s STRUCT(X BIGINT, x_1 BIGINT), \\u0000 BIGINT");
}

TEST(Inference, TheLastOfARepeatedKeyWins) {
  const Records records{R"({"a":1,"s":{"x":1,"y":1}})",
                        R"({"a":null,"s":null,"\u0061":3,"s":{"y":4}})"};
  EXPECT_EQ(Table(records, {}, {{0}}).texts(), (Texts{"1", "3"}));
  EXPECT_EQ(Table(records).texts(1)[1], "{'x': NULL, 'y': 4}");
}

TEST(Inference, AFaultyRecordAddsNoColumn) {
  const Records faulty{"",
                       " ",
                       "text",
                       "[1]",
                       "7",
                       R"({"b":1)",
                       R"({"b":1}x)",
                       R"({"b":1}{})",
                       R"({"b":01})",
                       R"({"b":NaN})",
                       R"({"b":1,})",
                       R"({"b":"\ud800"})",
                       "{\"b\":\"\xFF\"}",
                       "{\"b\":\"\n\"}",
                       nested(129),
                       nested(100'000)};
  for (const std::string& record : faulty) {
    const Table table({R"({"a":1})", record, "null", "\xEF\xBB\xBF{ \"a\" : 2 }\r\n"});
    EXPECT_EQ(table.columns, "a BIGINT") << record;
    EXPECT_EQ(table.texts(), (Texts{"1", "NULL", "NULL", "2"})) << record;
    EXPECT_NE(table.faults[1], "") << record;
    EXPECT_EQ(table.faults[0] + table.faults[2] + table.faults[3], "");
  }
}

TEST(Inference, NestingIsLimitedInsideJsonColumnsToo) {
  const Table table({R"({"v":1})", nested(128), nested(129)});
  EXPECT_EQ(table.faults, (Texts{"", "", "JSON is nested deeper than max_nesting (128)"}));
}

TEST(Inference, KeepsTheFirstColumnsAndAllTheirValues) {
  const Table table({object_of(0, 2), R"({"a":1,"b":1,"c":1,"d":1,"k1":0.5})"},
                    {.max_inferred_columns = 3});
  EXPECT_EQ(table.columns, "k0 BIGINT, k1 DOUBLE, a BIGINT");
  EXPECT_EQ(table.texts(1), (Texts{"1.0", "0.5"}));
}

TEST(Inference, ALongKeyIsNotAName) {
  const std::string member = '"' + std::string(max_key_bytes + 1, 'k') + "\":1";
  const Records records{"{" + member + R"(,"v":{"a":2,)" + member + "}}"};
  EXPECT_EQ(Table(records).columns, "v MAP(VARCHAR, BIGINT)");
  EXPECT_TRUE(summarize(records).has_long_keys);
}

TEST(Inference, AMergeSaysWhenARunLeftOutAColumn) {
  const Limits limits{.max_inferred_columns = 2};
  const Records later{R"({"x":1,"y":1})", R"({"a":0.5})"};
  Summary total = summarize(Records{R"({"a":1})"}, limits);
  EXPECT_FALSE(total.merge(summarize(later, limits, 1), limits));
  EXPECT_TRUE(total.merge(summarize(later, limits, 1, total.outline()), limits));
  EXPECT_EQ(describe(total, limits), "a DOUBLE, x BIGINT");
}

TEST(Inference, BoundsNestedFieldsWithoutLosingValues) {
  EXPECT_TRUE(Table({R"({"v":)" + object_of(0, 150, object_of(0, 50)) + "}"})
                  .columns.starts_with("v MAP(VARCHAR, STRUCT(k0 BIGINT"));
  const std::string wide = object_of(0, 60, object_of(0, 60, object_of(0, 60)));
  const Records records{R"({"small":{"a":1},"wide":)" + wide + "}"};
  EXPECT_LE(summarize(records).root.weight(), max_weight({}));
  const Table table(records);
  EXPECT_EQ(table.texts(0)[0], "{'a': 1}");
  EXPECT_EQ(std::ranges::count(table.texts(1)[0], 'k'), std::ranges::count(wide, 'k'));
}

TEST(Decoding, ReadsOnlyTheWantedFieldsOfAStruct) {
  const Table table({R"({"a":"\"","s":{"x":[{}],"y":2,"z":3}})", "{}"}, {}, {{1, {{1}}}});
  EXPECT_EQ(table.texts(), (Texts{"{'x': NULL, 'y': 2, 'z': NULL}", "NULL"}));
}

TEST(Decoding, ListsOutgrowTheirFirstVectors) {
  std::string text = R"({"v":[)";
  for (int index = 0; index < 5000; ++index) {
    text += index % 7 == 0 ? "null," : R"({"n":[)" + std::to_string(index) + ",0]},";
  }
  const Table table({text + "{}]}"});
  const auto& elements = duckdb::ListValue::GetChildren(table.rows[0][0]);
  ASSERT_EQ(elements.size(), 5001U);
  for (int index = 0; index < 5000; ++index) {
    ASSERT_EQ(elements[index].ToString(),
              index % 7 == 0 ? "NULL" : "{'n': [" + std::to_string(index) + ", 0]}");
  }
}

TEST(Decoding, RefusesListsThatWouldTakeFarMoreMemoryThanTheirText) {
  std::string text = R"({"v":[)";
  for (int index = 0; index < 10'000; ++index) text += "{},";
  EXPECT_THROW(Table({text + object_of(0, 200) + "]}"}), duckdb::OutOfMemoryException);
}

}  // namespace
}  // namespace weir::schema
