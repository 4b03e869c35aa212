#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "schema/table.hpp"

namespace weir::schema {
namespace {

using duckdb::LogicalTypeId;
using duckdb::Value;
using Json = nlohmann::json;

constexpr unsigned seeds = 150;

/// Writes records in which a key's kind mostly follows from its path, as in real streams.
class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed), seed_(seed), strays_(seed % 3 == 0) {}

  Records records(size_t count) {
    Records made;
    while (made.size() < count) made.push_back(space() + object(seed_, 0) + space());
    return made;
  }

  std::string damaged(std::string text) {
    const size_t place = below(text.size());
    static constexpr ByteView bytes = "{}[]\",:\\0-.eEtfnu \x01\x80\xC3";
    const char byte = bytes[below(bytes.size())];
    switch (below(4)) {
      case 0:
        return text.substr(0, place);
      case 1:
        return text.erase(place, 1);
      case 2:
        return text.insert(place, 1, byte);
      default:
        return text.replace(place, 1, 1, byte);
    }
  }

  size_t below(size_t bound) { return random_() % bound; }

 private:
  std::string pick(std::initializer_list<const char*> choices) {
    return choices.begin()[below(choices.size())];
  }
  std::string space() { return seed_ % 2 == 0 ? "" : pick({"", "", "", " ", "\n\t "}); }

  std::string object(size_t path, int depth) {
    std::string text = "{" + space();
    for (size_t left = below(7); left > 0; --left) {
      const std::string key = pick({"a", "b", "ab", "id", "q\\\"", "\xC3\xA9",
                                    "a_key_that_is_longer_than_thirty_two_bytes"});
      text += '"' + key + '"' + space() + ":" + space();
      text += value(std::hash<std::string>()(key + std::to_string(path)), depth + 1) + space();
      if (left > 1) text += "," + space();
    }
    return text + "}";
  }

  std::string value(size_t path, int depth) {
    if (below(8) == 0) return "null";
    std::string text;
    switch ((strays_ && below(40) == 0 ? random_() : path) % (depth < 4 ? 7 : 4)) {
      case 0:
        return pick({"true", "false"});
      case 1:
        return std::to_string(static_cast<int64_t>(random_()) >> below(64));
      case 2:
        return below(2) == 0 ? pick({"0", "-7", "19.99", "1e-7", "2.5E+3"})
                             : Json(std::ldexp(static_cast<double>(random_()), -40)).dump();
      case 3:
        for (size_t left = below(9); left > 0; --left) {
          text += pick({"x", "some plain words ", "\\\\", "\\\"", "\\n", "\\u00e9",
                        "\\ud83d\\ude00", "\xE2\x82\xAC", "}", "]", ","});
        }
        return '"' + text + '"';
      case 4:
        for (size_t left = below(4); left > 0; --left) {
          text += space() + value(path / 7, depth + 1) + space() + (left > 1 ? "," : "");
        }
        return "[" + text + space() + "]";
      default:
        return object(path, depth);
    }
  }

  std::mt19937_64 random_;
  unsigned seed_;
  bool strays_;
};

bool same(const Value& value, const Json& expected);

/// Every key must have a field, and a field without a key must be NULL.
template <typename NameOf>
bool same_fields(const std::vector<Value>& fields, NameOf name_of, const Json& expected) {
  size_t found = 0;
  for (size_t index = 0; index < fields.size(); ++index) {
    const auto member = expected.find(name_of(index));
    if (member != expected.end()) ++found;
    if (!same(fields[index], member == expected.end() ? Json() : *member)) return false;
  }
  return found == expected.size();
}

bool same(const Value& value, const Json& expected) {
  if (value.IsNull() || expected.is_null()) return value.IsNull() && expected.is_null();
  if (value.type().IsJSONType()) return Json::parse(duckdb::StringValue::Get(value)) == expected;
  switch (value.type().id()) {
    case LogicalTypeId::STRUCT:
      return same_fields(
          duckdb::StructValue::GetChildren(value),
          [&](size_t index) { return duckdb::StructType::GetChildName(value.type(), index); },
          expected);
    case LogicalTypeId::LIST:
      return std::ranges::equal(duckdb::ListValue::GetChildren(value),
                                expected.get<Json::array_t>(), same);
    case LogicalTypeId::MAP:
      return duckdb::MapValue::GetChildren(value).empty() && expected == Json::object();
    case LogicalTypeId::VARCHAR:
      return expected == duckdb::StringValue::Get(value);
    default:
      return expected == Json::parse(value.ToString());
  }
}

void expect_same_as_nlohmann(const Records& records) {
  const Table table(records);
  const auto name_of = [&](size_t index) { return table.schema->column_name(index); };
  for (size_t row = 0; row < records.size(); ++row) {
    Json expected;
    try {
      expected = Json::parse(records[row]);
    } catch (const Json::out_of_range&) {
      continue;  // A number beyond a double is JSON all the same.
    } catch (const Json::parse_error&) {
      expected = "invalid";
    }
    ASSERT_EQ(table.faults[row].empty(), expected.is_object()) << records[row];
    ASSERT_TRUE(
        same_fields(table.rows[row], name_of, expected.is_object() ? expected : Json::object()))
        << records[row] << "\n"
        << table.columns;
  }
}

TEST(Property, ValuesMatchAnIndependentParser) {
  for (unsigned seed = 0; seed < seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    expect_same_as_nlohmann(Generator(seed).records(30));
  }
}

TEST(Property, DamagedRecordsAreJudgedAsAnIndependentParserJudgesThem) {
  for (unsigned seed = 0; seed < seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Generator generator(seed);
    // The intact records come first, so that the damaged ones meet the fast path.
    Records records = generator.records(4);
    for (size_t index = 0; index < 60; ++index) {
      const std::string text = generator.damaged(records[index % 4]);
      // Damage can make keys that differ only in case or are empty, which get other names.
      if (!text.contains('E') && !text.contains("\"\"")) records.push_back(text);
    }
    expect_same_as_nlohmann(records);
  }
}

TEST(Property, TheSchemaDoesNotDependOnHowRunsAreCutOrMerged) {
  for (unsigned seed = 0; seed < seeds && !HasFailure(); ++seed) {
    Generator generator(seed);
    const Records records = generator.records(24);
    const Limits limits;
    std::vector<Summary> runs;
    for (size_t first = 0, count = 0; first < records.size(); first += count) {
      count = 1 + generator.below(std::min<size_t>(8, records.size() - first));
      runs.push_back(
          summarize(std::span(records).subspan(first, count), limits, static_cast<int64_t>(first)));
    }
    std::ranges::shuffle(runs, std::mt19937(seed));
    Summary total;
    for (const Summary& run : runs) ASSERT_TRUE(total.merge(run, limits));
    EXPECT_EQ(describe(total), describe(summarize(records))) << "seed " << seed;
  }
}

}  // namespace
}  // namespace weir::schema
