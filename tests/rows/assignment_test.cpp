#include <gtest/gtest.h>

#include "dialect/duckdb_errors.hpp"
#include "rows/expression.hpp"
#include "rows/samples.hpp"

namespace weir::rows {
namespace {

/// The value as text, or the SQLSTATE. `text` is read as a literal of the type `from`.
std::string assigned(const char* text, const char* from, const char* to, Assignment kind) {
  const auto result = sql::catching([&] {
    const Type source = type_named(from);
    const Datum cell = assign(test_context(), constant(Datum(text)), type_named("text"), source,
                              Assignment::column, true)
                           ->evaluate();
    const auto converted = assign(test_context(), read_cell(&cell), source, type_named(to), kind);
    return to_text(test_context(), converted->evaluate(), type_named(to));
  });
  return result ? *result : std::string(sqlstate(result.error()));
}

struct Case {
  const char* text;
  const char* from;
  const char* to;
  const char* outcome;
};

TEST(Assignment, ConvertsAsPostgresDoes) {
  constexpr Case cases[] = {
      {"32768", "integer", "smallint", "22003"},
      {"-2.5", "numeric", "integer", "-3"},
      {"2.5", "float8", "integer", "2"},
      {"NaN", "float8", "bigint", "22003"},
      {"1.005", "numeric", "numeric(4,2)", "1.01"},
      {"99.995", "numeric", "numeric(4,2)", "22003"},
      {"1.005", "float8", "numeric(4,2)", "1.01"},
      {"1e-300", "float8", "numeric(4,2)", "0.00"},
      {"0.1", "real", "numeric", "0.1"},
      {"1e300", "float8", "real", "22003"},
      {"7", "bigint", "float8", "7"},
      {"1.25", "numeric", "float8", "1.25"},
      {"abc", "text", "varchar(2)", "22001"},
      {"éé  ", "text", "varchar(3)", "éé "},
      {"123", "integer", "varchar(2)", "22001"},
      {"t", "boolean", "text", "true"},
      {"1 month", "interval", "text", "1 mon"},
      {R"({a,"b c",NULL})", "text[]", "text", R"({a,"b c",NULL})"},
      {"{abc}", "text[]", "varchar(2)[]", "22001"},
      {"{1.25,NULL}", "numeric[]", "numeric(3,1)[]", "{1.3,NULL}"},
      {"{{1},{2}}", "integer[][]", "bigint[][]", "{{1},{2}}"},
      {R"({"b":1,"a":2})", "json", "jsonb", R"({"a": 2, "b": 1})"},
      {"{", "jsonb", "jsonb", "22P02"},
      {"2024-01-02 03:04:05.678", "timestamp", "timestamptz(1)", "2024-01-02 03:04:05.7+01"},
      {"2024-01-01 23:30+00", "timestamptz", "date", "2024-01-02"},
      {"2024-01-01 23:30+00", "timestamptz", "time", "00:30:00"},
      {"infinity", "timestamp", "timestamp(0)", "infinity"},
  };
  for (const auto& [text, from, to, outcome] : cases) {
    EXPECT_EQ(assigned(text, from, to, Assignment::column), outcome) << from << " to " << to;
    EXPECT_EQ(assigned(text, from, to, Assignment::variable), outcome) << from << " to " << to;
  }
}

TEST(Assignment, GoesByTextOnlyForVariables) {
  constexpr Case cases[] = {
      {"12", "text", "integer", "12"},      {"x", "text", "integer", "22P02"},
      {"1", "integer", "boolean", "t"},     {"t", "boolean", "integer", "22P02"},
      {"[1,2]", "text", "jsonb", "[1, 2]"}, {"1.50", "jsonb", "numeric(3,2)", "1.50"},
      {"{1}", "text[]", "integer[]", "{1}"}};
  for (const auto& [text, from, to, outcome] : cases) {
    EXPECT_EQ(assigned(text, from, to, Assignment::column), "42804") << from << " to " << to;
    EXPECT_EQ(assigned(text, from, to, Assignment::variable), outcome) << from << " to " << to;
  }
}

TEST(Assignment, NeverRoundsToFitABareNumeric) {
  const char* const tiny = "0.1234567890123456789";
  EXPECT_EQ(assigned(tiny, "numeric(20,19)", "numeric", Assignment::column), "22003");
  EXPECT_EQ(assigned(tiny, "text", "numeric", Assignment::variable), "22003");
  EXPECT_EQ(assigned(tiny, "numeric(20,19)", "numeric(38,18)", Assignment::column),
            "0.123456789012345679");
  EXPECT_EQ(assigned("0.5", "numeric(20,19)", "numeric", Assignment::column), "0.5");
}

TEST(Assignment, DropsThePaddingOfCharacters) {
  EXPECT_EQ(assigned("ab    ", "text", "char(3)", Assignment::column), "ab");
  EXPECT_EQ(assigned("ab", "text", "char", Assignment::column), "22001");
}

TEST(Types, HavePostgresNamesThatReadBack) {
  constexpr std::pair<const char*, const char*> names[] = {
      {"INT8", "bigint"},
      {"float", "double precision"},
      {"float(24)", "real"},
      {"decimal(5)", "numeric(5,0)"},
      {"pg_catalog.varchar(7) ARRAY[3]", "character varying(7)[]"},
      {"char", "character(1)"},
      {"timestamptz(3)", "timestamp(3) with time zone"},
      {"time(6) without time zone", "time without time zone"},
      {"JSONB[]", "jsonb[]"},
      {R"(STRUCT("a ""b" JSON, Cd MAP(VARCHAR, DOUBLE)))",
       R"(struct("a ""b" json, "Cd" map(text, double precision)))"}};
  for (const auto& [written, name] : names) {
    EXPECT_EQ(type_named(written).name, name);
    EXPECT_EQ(type_named(name), type_named(written));
  }
  for (const char* name : storable_types) {
    EXPECT_EQ(Type::of(type_named(name).logical), type_named(name));
  }
}

TEST(Types, ThatCannotBeStoredAreRefused) {
  std::string deep = "int";
  for (int level = 0; level < 100; ++level) deep += "[]";
  const std::pair<std::string, std::string> refusals[] = {
      {"serial", "42704"},    {"numeric(39,2)", "0A000"},        {"varchar(0)", "22023"},
      {"enum('a')", "0A000"}, {"struct(a varchar(2))", "0A000"}, {"int int", "42601"},
      {"map(int)", "42601"},  {"struct(a int, A int)", "42701"}, {"", "42601"},
      {deep, "54001"}};
  for (const auto& [written, state] : refusals) {
    const auto type = Type::parse(written);
    EXPECT_EQ(type ? "none" : sqlstate(type.error()), state) << written;
  }
}

}  // namespace
}  // namespace weir::rows
