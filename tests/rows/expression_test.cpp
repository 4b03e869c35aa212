#include "rows/expression.hpp"

#include <gtest/gtest.h>

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/parser/sql_statement.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/planner.hpp>

#include "dialect/dialect.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/query.hpp"
#include "rows/samples.hpp"
#include "sim/seeds.hpp"

namespace weir::rows {
namespace {

using Texts = std::vector<std::string>;

/// An expression over the columns `a`, `b` and `c`, both compiled and in DuckDB's executor.
class Twin final : Linker {
 public:
  Twin(const std::string& text, const Texts& type_names) {
    std::string columns;
    for (const std::string& name : type_names) {
      types_.push_back(type_named(name).logical);
      columns += fmt::format("NULL::{} AS {:c}, ", name, 'a' + types_.size() - 1);
    }
    cells_.resize(types_.size());
    const sql::Query query =
        sql::or_raise(sql::Query::parse(fmt::format("SELECT {} FROM (SELECT {})", text, columns)));
    auto tree = query.tree->Copy();
    sql::adapt(*tree, query.text);
    duckdb::Planner planner(test_context());
    planner.CreatePlan(std::move(tree));
    bound_ = std::move(planner.plan->expressions.front());
    compiled_ = compile(test_context(), *bound_, *this);
    duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundColumnRefExpression>(
        bound_, [](auto& column, auto& slot) {
          slot = duckdb::make_uniq<duckdb::BoundReferenceExpression>(column.return_type,
                                                                     column.binding.column_index);
        });
  }

  void compare_on(Samples& samples, int rounds) {
    duckdb::ExpressionExecutor executor(test_context(), *bound_);
    duckdb::DataChunk input;
    input.Initialize(test_context(), types_, 1);
    for (int round = 0; round < rounds; ++round) {
      std::string shown;
      input.Reset();
      input.SetCardinality(1);
      for (size_t column = 0; column < types_.size(); ++column) {
        const duckdb::Value value = samples.value(types_[column]);
        input.SetValue(column, 0, value);
        cells_[column] = to_datum(value);
        shown += spelt(value) + " ";
      }
      const std::string expected = outcome_of([&] {
        duckdb::Vector result(bound_->return_type);
        executor.ExecuteExpression(input, result);
        return result.GetValue(0);
      });
      ASSERT_EQ(outcome_of([&] { return evaluate(); }), expected) << "of " << shown;
    }
  }

  duckdb::Value evaluate() {
    const Datum& value = compiled_->evaluate();
    const auto kind =
        value.kind() == Datum::Kind::long_bytes ? Datum::Kind::short_bytes : value.kind();
    EXPECT_TRUE(value.is_null() || kind == kind_of(bound_->return_type));
    return to_value(value, bound_->return_type);
  }

  Datum& cell(size_t column) { return cells_[column]; }

 private:
  static std::string outcome_of(const std::function<duckdb::Value()>& compute) {
    const sql::Outcome<duckdb::Value> value = sql::catching(compute);
    return value ? spelt(*value)
                 : fmt::format("{} {}", sqlstate(value.error()), value.error().message);
  }

  ExpressionPointer link(const duckdb::Expression& bound) override {
    const auto* column = dynamic_cast<const duckdb::BoundColumnRefExpression*>(&bound);
    return column != nullptr ? read_cell(&cells_[column->binding.column_index]) : nullptr;
  }

  duckdb::vector<duckdb::LogicalType> types_;
  Row cells_;
  duckdb::unique_ptr<duckdb::Expression> bound_;
  ExpressionPointer compiled_;
};

void expect_as_in_duckdb(const Texts& expressions, const Texts& types, int rounds = 40) {
  const auto [first, count] = sim::seeds(1);
  for (const std::string& text : expressions) {
    Twin twin(text, types);
    for (uint64_t seed = first; seed < first + count; ++seed) {
      SCOPED_TRACE(
          fmt::format("{} over {} with seed {}", text, testing::PrintToString(types), seed));
      Samples samples(seed);
      twin.compare_on(samples, rounds);
    }
  }
}

const Texts number_types = {"smallint",      "integer",        "bigint",         "numeric(4,1)",
                            "numeric(18,2)", "numeric(38,16)", "numeric(38,18)", "float8"};

TEST(Expressions, OfArithmeticGiveDuckdbsValuesAndErrors) {
  for (const std::string& left : number_types) {
    expect_as_in_duckdb(
        {"-a", "abs(a)", "a::text", "a::numeric", "a * 1.05", "round(a * a, 1)", "a / 3 * a"},
        {left});
    for (const std::string& right : number_types) {
      expect_as_in_duckdb({"a + b", "a - b", "a * b", "a / b", "a % b", "a::" + right},
                          {left, right}, 25);
    }
  }
  for (const char* type :
       {"tinyint", "utinyint", "uinteger", "ubigint", "hugeint", "uhugeint", "real"}) {
    expect_as_in_duckdb(
        {"a + b", "a - b", "a * b", "a / b", "a % b", "-a", "abs(a)", "a::int", "a::float8",
         "a::numeric(20,1)", "TRY_CAST(a AS smallint)", "TRY(a * b) IS NULL"},
        {type, type});
  }
}

TEST(Expressions, OfComparisonsGiveDuckdbsValues) {
  for (const char* type : {"boolean", "integer", "numeric(38,18)", "float8", "text", "uuid",
                           "timetz", "interval", "integer[]"}) {
    expect_as_in_duckdb(
        {"a = b", "a <> b", "a < b", "a <= b", "a > b", "a >= b", "a IS NULL", "a IS NOT NULL",
         "a IS DISTINCT FROM b", "a IS NOT DISTINCT FROM b", "a IN (b, c)", "a NOT IN (b, c)",
         "a BETWEEN b AND c", "coalesce(a, b, c)", "nullif(a, b)"},
        {type, type, type});
  }
  for (const char* type : {"integer", "numeric(38,18)", "float8", "text", "integer[]"}) {
    expect_as_in_duckdb({"least(a, b, c) = a", "greatest(a, b, c) = b"}, {type, type, type});
  }
}

TEST(Expressions, OfLogicGiveDuckdbsValues) {
  expect_as_in_duckdb(
      {"a AND b AND c", "a OR b OR c", "NOT a", "a AND NOT b OR c", "a IS TRUE",
       "CASE WHEN a THEN 1 WHEN b THEN 2 END", "CASE a WHEN b THEN c ELSE NOT c END"},
      {"boolean", "boolean", "boolean"}, 400);
}

TEST(Expressions, OfTextGiveDuckdbsValues) {
  expect_as_in_duckdb(
      {"a || b", "a || c", "length(a)", "upper(a)", "lower(a)", "substr(a, c % 5)",
       "substr(a, c % 5, c % 7)", "substr(a, 2, c)", "left(a, c % 5)", "a::varchar(2)",
       "a LIKE 'a%'", "a ~ b", "concat(a, c)", "a::int", "format('%s %L', a, c)",
       "jsonb_build_object('k', a) ->> 'k'", "a COLLATE nocase = b"},
      {"text", "text", "bigint"}, 150);
}

TEST(Expressions, OfTimeGiveDuckdbsValues) {
  for (const std::string zone : {"UTC", "Europe/Paris"}) {
    ASSERT_FALSE(test_context().Query("SET TimeZone = '" + zone + "'", false)->HasError());
    for (const char* type : {"timestamp", "timestamptz", "date"}) {
      expect_as_in_duckdb({"a + c", "a - c", "a - b", "a + interval '90 minutes'", "a::timestamp",
                           "a::timestamptz", "date_trunc('day', a)"},
                          {type, type, "interval"}, 150);
    }
  }
}

TEST(Expressions, OfNestedValuesGiveDuckdbsValues) {
  expect_as_in_duckdb({"a[c % 4]", "len(a)", "cardinality(a)", "array_length(a, 1)", "b.y",
                       "b.y[1]", "a || c", "list_transform(a, lambda n: n + c)", "{k: a, l: b}"},
                      {"integer[]", "struct(x text, y bigint[])", "integer"}, 100);
}

TEST(Expressions, DoNotFailInABranchThatIsNotTaken) {
  for (const char* text : {"CASE WHEN a = 0 THEN true ELSE 1 / 0 = 1 END", "a = 0 OR 1 / a = 1",
                           "NOT (a <> 0 AND 1 / a = 1)", "coalesce(a = 0, 'x'::text::boolean)"}) {
    Twin twin(text, {"integer"});
    twin.cell(0) = Datum(int64_t{0});
    EXPECT_EQ(spelt(twin.evaluate()), "<true>") << text;
  }
}

TEST(Expressions, ThatAreVolatileAreNotFolded) {
  for (const char* text : {"random() + 1", "list_transform([1], lambda n: random())"}) {
    Twin twin(text, {"integer"});
    EXPECT_NE(spelt(twin.evaluate()), spelt(twin.evaluate())) << text;
  }
}

}  // namespace
}  // namespace weir::rows
