#include "sql/row_plan.hpp"

#include <duckdb/parser/statement/select_statement.hpp>
#include <ranges>
#include <set>

#include "dialect/duckdb_errors.hpp"
#include "dialect/embedded_query.hpp"
#include "row_plans/compile.hpp"
#include "row_writes/compile.hpp"
#include "rows/vectors.hpp"
#include "sql/mentions.hpp"
#include "workflows/service.hpp"

namespace weir::sql {
namespace {

constexpr size_t max_plan_variants = 16;

/// `CALL weir_retry(id)` and `CALL weir_discard(id)`, which also take an array of ids.
class ErrorCall final : public row_plans::Statement {
 public:
  ErrorCall(reactions::Processor& processor, workflows::Service& workflows, const Change& change,
            row_plans::Scope& scope)
      : processor_(processor), workflows_(workflows), retries_(change.kind == Change::Kind::retry) {
    TokenReader tokens(change.text);
    tokens.advance();
    tokens.advance();
    if (!tokens.accept("(")) raise(tokens.unexpected_token());
    const std::string argument(skip_balanced(tokens));
    if (argument.empty() || !tokens.accept(")") || tokens.token().kind != Token::Kind::end) {
      raise(tokens.unexpected_token());
    }
    id_ = row_plans::compile_formula(processor.machine(), argument, scope);
    const duckdb::LogicalType id_type = duckdb::LogicalType::BIGINT;
    const bool is_list = id_.type.logical.id() == duckdb::LogicalTypeId::LIST;
    id_.value = rows::assign(processor.machine().context(), std::move(id_.value), id_.type,
                             rows::Type::of(is_list ? duckdb::LogicalType::LIST(id_type) : id_type),
                             rows::Assignment::variable);
    command = "CALL";
  }

  uint64_t run(const row_plans::RowSink& /*sink*/) override {
    const rows::Datum given = id_.value->evaluate();
    processor_.transaction().check_writable("CALL");
    if (given.kind() != rows::Datum::Kind::boxed) {
      deal_with(given);
    } else {
      for (const duckdb::Value& id : given.elements()) deal_with(rows::to_datum(id));
    }
    return 0;
  }

 private:
  void deal_with(const rows::Datum& id) {
    if (id.is_null()) {
      raise(refuse(Condition::null_value_not_allowed, "the id from weir_errors cannot be NULL"));
    }
    processor_.transaction().poll();
    retries_ ? workflows_.retry(processor_, id.integer())
             : workflows_.discard(processor_, id.integer());
  }

  reactions::Processor& processor_;
  workflows::Service& workflows_;
  const bool retries_;
  row_plans::Formula id_;
};

/// Functions are volatile unless they say otherwise, so this looks at what they do.
bool may_write(routines::Library& library, const row_plans::Footprint& footprint,
               std::set<tables::ObjectId>& seen) {
  return footprint.is_open_ended ||
         std::ranges::any_of(footprint.accesses, [](const auto& one) { return one.writes != 0; }) ||
         std::ranges::any_of(footprint.calls, [&](const row_plans::Footprint::Call& call) {
           return seen.insert(call.routine->id).second &&
                  may_write(library, library.reach(call.routine).footprint, seen);
         });
}

TableTransaction::Manner manner_of(reactions::Processor& processor,
                                   const row_plans::Footprint& footprint, const Query* query) {
  using enum TableTransaction::Manner;
  const bool reads_streams = std::ranges::any_of(footprint.accesses, [](const auto& access) {
    return access.relation.is_stream && access.writes == 0;
  });
  if (std::set<tables::ObjectId> seen;
      query == nullptr || may_write(processor.routines(), footprint, seen)) {
    return reads_streams ? writes_from_streams : writes;
  }
  const Mentions mentions(query->text);
  const bool counts = mentions.has("nextval") || mentions.has("setval");
  return reads_streams || counts || !footprint.calls.empty() ? reads : reads_by_key;
}

}  // namespace

RowPlan::Compiled& RowPlan::prepare(reactions::Processor& processor,
                                    std::span<const Argument> arguments) {
  const uint64_t generation = processor.refresh();
  if (std::exchange(generation_, generation) != generation) variants_.clear();
  parameters_.assign(processor.machine().context(), arguments);
  const auto found = std::ranges::find(variants_, parameters_.types(), &Compiled::parameter_types);
  if (found != variants_.end()) return *found;
  if (variants_.size() == max_plan_variants) variants_.clear();
  return variants_.emplace_back(compile(processor));
}

RowPlan::Compiled RowPlan::compile(reactions::Processor& processor) {
  Compiled compiled{parameters_.types()};
  const auto* query = std::get_if<Query>(&statement_.body);
  if (query != nullptr) {
    compiled.statement = row_plans::compile_query(
        processor.machine(),
        duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::SelectStatement>(query->tree->Copy()),
        query->text, parameters_);
  } else if (const Change& change = statement_.change.value(); change.kind == Change::Kind::write) {
    compiled.statement = row_writes::compile(processor.machine(), change.text, parameters_);
  } else if (change.kind == Change::Kind::routine) {
    compiled.statement = processor.routines().compile(change.text, parameters_);
  } else {
    compiled.statement = std::make_unique<ErrorCall>(processor, workflows_, change, parameters_);
  }
  std::vector<std::string> names;
  std::vector<duckdb::LogicalType> types;
  for (const rows::Field& field : compiled.statement->columns) {
    names.push_back(field.name);
    types.push_back(field.type.logical);
  }
  compiled.columns = result_columns(query != nullptr ? *query : Query(), names, types);
  compiled.manner = manner_of(processor, compiled.statement->footprint, query);
  return compiled;
}

}  // namespace weir::sql
