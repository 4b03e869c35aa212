#include "sql_streams/overloads.hpp"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/catalog_search_path.hpp>
#include <duckdb/catalog/entry_lookup_info.hpp>
#include <duckdb/function/cast/cast_function_set.hpp>
#include <duckdb/main/client_data.hpp>
#include <duckdb/parser/query_node/select_node.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/pg_catalog.hpp"
#include "dialect/user_calls.hpp"

namespace weir::sql_streams {
namespace {

/// Between spaces. Those that start with `pg_` are not listed.
constexpr std::string_view postgres_functions =
    " abs acos acosh age array_agg array_append array_cat array_length array_lower array_position"
    " array_prepend array_remove array_to_json array_to_string array_upper ascii asin asinh atan"
    " atan2 atanh avg bit_and bit_count bit_length bit_or bit_xor bool_and bool_or cardinality cbrt"
    " ceil ceiling char_length character_length chr clock_timestamp concat concat_ws corr cos cosh"
    " cot count covar_pop covar_samp current_database current_schema current_schemas"
    " current_setting currval date_part date_trunc decode degrees encode exp floor format"
    " format_type gcd gen_random_uuid generate_series get_bit greatest isfinite json_array_length"
    " json_object lastval lcm least left length ln log log10 lower lpad ltrim make_date make_time"
    " make_timestamp make_timestamptz max md5 min mod nextval now nullif octet_length pi position"
    " pow power quote_ident quote_literal quote_nullable radians random regexp_matches"
    " regexp_replace regexp_split_to_array repeat replace reverse right round row_to_json rpad "
    "rtrim"
    " set_bit set_config setseed setval sha256 sign sin sinh split_part sqrt starts_with"
    " statement_timestamp stddev stddev_pop stddev_samp string_agg string_to_array strpos substr"
    " substring sum tan tanh timezone to_char to_hex to_json to_timestamp transaction_timestamp"
    " translate trim trunc upper var_pop var_samp variance version ";

thread_local unsigned default_depth = 0;

std::string type_name_of(const duckdb::LogicalType& type) {
  using enum duckdb::LogicalTypeId;
  if (type.id() == STRING_LITERAL || type.id() == UNKNOWN || type.id() == SQLNULL) return "unknown";
  const bool is_literal = type.id() == INTEGER_LITERAL;
  const std::string name =
      rows::Type::of(is_literal ? duckdb::IntegerLiteral::GetType(type) : type).name;
  return type.id() == DECIMAL ? "numeric" : name;
}

std::string call_text(std::string_view name, std::span<const CallArgument> arguments) {
  std::string text;
  for (const CallArgument& argument : arguments) {
    if (!text.empty()) text += ", ";
    if (!argument.name.empty()) text += argument.name + " => ";
    text += type_name_of(argument.type);
  }
  return fmt::format("{}({})", name, text);
}

/// Many of DuckDB's results are wider than PostgreSQL's: `length` gives a bigint, and `sqrt` of a
/// numeric a double. So these conversions are a last resort, and fail for a value that does not
/// fit.
bool narrows(const duckdb::LogicalType& from, const duckdb::LogicalType& to) {
  using enum duckdb::LogicalTypeId;
  return (from.IsIntegral() && to.IsIntegral()) || (from.id() == DOUBLE && to.id() == DECIMAL);
}
constexpr int64_t narrowing_cost = 100'000;

std::optional<Overload> try_overload(duckdb::ClientContext& context,
                                     const tables::RoutineHandle& routine,
                                     std::span<const CallArgument> arguments) {
  const auto& inputs = routine->inputs;
  Overload overload{routine, std::vector<std::optional<size_t>>(inputs.size())};
  for (size_t given = 0; given < arguments.size(); ++given) {
    const CallArgument& argument = arguments[given];
    const auto is_named = [&](const auto& input) {
      return sql::equal_ignoring_case(input.name, argument.name);
    };
    const size_t place =
        argument.name.empty() ? given : std::ranges::find_if(inputs, is_named) - inputs.begin();
    if (place >= inputs.size() || overload.sources[place]) return std::nullopt;
    const duckdb::LogicalType& wanted = inputs[place].type.logical;
    int64_t cost = conversion_cost(context, argument.type, wanted);
    if (cost < 0 && narrows(argument.type, wanted)) {
      cost = narrowing_cost - static_cast<int64_t>(duckdb::GetTypeIdSize(wanted.InternalType()));
    }
    if (cost < 0) return std::nullopt;
    overload.sources[place] = given;
    overload.cost += cost;
  }
  for (size_t place = 0; place < inputs.size(); ++place) {
    if (!overload.sources[place] && inputs[place].default_expression.empty()) return std::nullopt;
  }
  return overload;
}

void check_callable(const tables::Routine& routine, std::span<const CallArgument> arguments) {
  if (routine.is_procedure) {
    sql::raise(sql::Failure{sql::Condition::wrong_object_type,
                            call_text(routine.name, arguments) + " is a procedure",
                            "To call a procedure, use CALL."});
  }
  if (routine.returns == tables::Routine::Returns::trigger) {
    sql::raise(sql::refuse(sql::Condition::feature_not_supported,
                           "trigger functions can only be called as triggers"));
  }
}

}  // namespace

std::vector<std::string> search_path_of(duckdb::ClientContext& context) {
  std::vector<std::string> schemas;
  for (const auto& entry : context.client_data->catalog_search_path->GetSetPaths()) {
    schemas.push_back(entry.schema);
  }
  return schemas;
}

std::vector<tables::RoutineHandle> routines_named(const tables::Definitions& definitions,
                                                  std::span<const std::string> schemas,
                                                  std::string_view name) {
  std::vector<tables::RoutineHandle> found;
  for (const std::string& schema : schemas) {
    for (tables::RoutineHandle& routine : definitions.find_routines(schema, name)) {
      const auto hides = [&](const tables::RoutineHandle& earlier) {
        return std::ranges::equal(earlier->inputs, routine->inputs, {}, &rows::Field::type,
                                  &rows::Field::type);
      };
      if (std::ranges::none_of(found, hides)) found.push_back(std::move(routine));
    }
  }
  return found;
}

duckdb::CatalogEntry* find_builtin(duckdb::ClientContext& context, duckdb::CatalogType kind,
                                   const std::string& name) {
  return duckdb::Catalog::GetEntry(context, SYSTEM_CATALOG, INVALID_SCHEMA,
                                   duckdb::EntryLookupInfo(kind, name),
                                   duckdb::OnEntryNotFound::RETURN_NULL)
      .get();
}

bool is_postgres_function(std::string_view name) {
  return name.starts_with("pg_") || postgres_functions.contains(fmt::format(" {} ", name));
}

CallArgument::CallArgument(std::string_view alias, duckdb::LogicalType given)
    : type(std::move(given)) {
  if (alias.starts_with(sql::named_argument_mark)) {
    name = alias.substr(sql::named_argument_mark.size());
  }
}

int64_t conversion_cost(duckdb::ClientContext& context, const duckdb::LogicalType& from,
                        const duckdb::LogicalType& to) {
  using enum duckdb::LogicalTypeId;
  const bool is_text = to.id() == VARCHAR && !to.HasAlias();
  // As in PostgreSQL, what has no type yet would rather be text.
  if (from.id() == STRING_LITERAL || from.id() == UNKNOWN || from.id() == SQLNULL) {
    return is_text ? 0 : 20;
  }
  if (from == to || (from.id() == DECIMAL && to.id() == DECIMAL)) return 0;
  return duckdb::CastFunctionSet::ImplicitCastCost(context, from, to);
}

std::optional<Overload> choose_overload(duckdb::ClientContext& context,
                                        std::span<const tables::RoutineHandle> candidates,
                                        std::span<const CallArgument> arguments) {
  const auto is_by_place = [](const CallArgument& argument) { return argument.name.empty(); };
  if (!std::ranges::is_partitioned(arguments, is_by_place)) {
    sql::raise(sql::refuse(sql::Condition::syntax_error,
                           "positional argument cannot follow named argument"));
  }
  std::optional<Overload> best;
  bool is_tied = false;
  for (const tables::RoutineHandle& routine : candidates) {
    std::optional<Overload> overload = try_overload(context, routine, arguments);
    if (!overload || (best && overload->cost > best->cost)) continue;
    if (best && overload->cost == best->cost) {
      is_tied |= routine->schema == best->routine->schema;
    } else {
      best = std::move(overload);
      is_tied = false;
    }
  }
  if (is_tied) {
    sql::raise(sql::Failure{
        sql::Condition::ambiguous_function,
        fmt::format("function {} is not unique", call_text(best->routine->name, arguments)),
        "Cast the arguments to the types of the function that you mean."});
  }
  if (best) check_callable(*best->routine, arguments);
  return best;
}

void raise_no_overload(std::string_view name, std::span<const CallArgument> arguments) {
  sql::raise(sql::Failure{sql::Condition::undefined_function,
                          fmt::format("function {} does not exist", call_text(name, arguments)),
                          "Check its name and its schema, or cast the arguments."});
}

duckdb::unique_ptr<duckdb::ParsedExpression> parse_default(
    const tables::Routine::Parameter& input) {
  const auto query = sql::parse_catalog_query("SELECT (" + input.default_expression + "\n)");
  auto expression = std::move(query->node->Cast<duckdb::SelectNode>().select_list.front());
  expression->ClearAlias();
  return expression;
}

DefaultNesting::DefaultNesting() {
  constexpr unsigned most = 32;
  if (default_depth == most) {
    sql::raise(sql::refuse(sql::Condition::statement_too_complex,
                           "the defaults of functions call each other over {} deep", most));
  }
  ++default_depth;
}

DefaultNesting::~DefaultNesting() { --default_depth; }

}  // namespace weir::sql_streams
