#include "routines/call.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "dialect/decimal.hpp"
#include "dialect/lexer.hpp"
#include "plpgsql/parser.hpp"
#include "routines/conversion.hpp"
#include "row_plans/compile.hpp"

namespace weir::routines {
namespace {

using duckdb::LogicalTypeId;
using sql::Condition;

/// The most that the protocol can carry.
constexpr size_t max_parameters = 65535;

/// What is known of an argument before the procedure is.
struct Given {
  enum class Kind { null, string, number, other };

  Kind kind = Kind::other;
  /// Of a string or a number.
  std::string literal;
  /// Invalid if it takes any type.
  LogicalTypeId id = LogicalTypeId::INVALID;
  /// Of a variable or another expression.
  std::optional<row_plans::Formula> formula;
};

/// A parameter, in the order of a call's arguments.
struct Formal {
  const rows::Field* field = nullptr;
  /// Null for an OUT parameter.
  const tables::Routine::Parameter* input = nullptr;
  bool is_output = false;
  /// The place of its argument, unless it takes its default.
  std::optional<size_t> argument;
};

struct Match {
  tables::RoutineHandle routine;
  std::vector<Formal> formals;
  int cost = 0;
};

std::optional<size_t> parameter_index(std::string_view text) {
  size_t number = 0;
  if (!text.starts_with('$')) return std::nullopt;
  const char* end = std::from_chars(text.begin() + 1, text.end(), number).ptr;
  if (end != text.end() || number == 0 || number > max_parameters) return std::nullopt;
  return number - 1;
}

/// Numbers rank from 1 to 6, and dates and timestamps from 11, in the order of their implicit
/// casts.
int rank_of(LogicalTypeId id) {
  // clang-format off
  switch (id) {
    using enum LogicalTypeId;
    case TINYINT: case UTINYINT: case SMALLINT: return 1;
    case USMALLINT: case INTEGER: return 2;
    case UINTEGER: case BIGINT: case UBIGINT: case HUGEINT: return 3;
    case DECIMAL: return 4;
    case FLOAT: return 5;
    case DOUBLE: return 6;
    case DATE: return 11;
    case TIMESTAMP: return 12;
    case TIMESTAMP_TZ: return 13;
    default: return 0;
  }
  // clang-format on
}

/// Absent if a call does not convert so. Some functions give a wider number here than in
/// PostgreSQL, so as a last resort integers narrow, and floats become numerics.
std::optional<int> conversion_cost(LogicalTypeId from, LogicalTypeId to) {
  constexpr int last_resort = 100;
  if (from == LogicalTypeId::INVALID) return to == LogicalTypeId::VARCHAR ? 0 : 1;
  if (from == to) return 0;
  const int lower = rank_of(from);
  const int upper = rank_of(to);
  if (lower == 0 || upper == 0 || (lower > 10) != (upper > 10)) return std::nullopt;
  if (lower <= upper) return 1 + upper - lower;
  if (lower < 10 && (lower < 4) == (upper < 4)) return last_resort;
  return std::nullopt;
}

std::optional<Given> read_literal(std::string_view text) {
  sql::Lexer lexer(text);
  sql::Token token = lexer.next();
  const bool is_negative = token.text == "-";
  if (is_negative) token = lexer.next();
  if (lexer.next().kind != sql::Token::Kind::end) return std::nullopt;
  if (token.kind == sql::Token::Kind::number && !token.text.contains('_')) {
    std::string literal = std::string(is_negative ? "-" : "").append(token.text);
    int64_t number = 0;
    const char* end = literal.data() + literal.size();
    const bool is_integer =
        std::from_chars(literal.data(), end, number) == std::from_chars_result{end, {}};
    return Given{Given::Kind::number, std::move(literal),
                 !is_integer                      ? LogicalTypeId::DECIMAL
                 : std::in_range<int32_t>(number) ? LogicalTypeId::INTEGER
                                                  : LogicalTypeId::BIGINT};
  }
  if (is_negative) return std::nullopt;
  if (token.is("null")) return Given{Given::Kind::null};
  if (token.text.starts_with('\'')) return Given{Given::Kind::string, token.value()};
  return std::nullopt;
}

Given read_argument(row_plans::Machine& machine, const std::string& text, row_plans::Scope& scope) {
  if (std::optional<Given> literal = read_literal(text)) return *std::move(literal);
  std::optional<row_plans::Variable> variable;
  if (const std::optional<size_t> index = parameter_index(text)) {
    variable = scope.parameter(*index);
  } else if (const plpgsql::Name name = plpgsql::as_name(text); !name.empty()) {
    variable = scope.variable(name);
  }
  Given given;
  if (variable) {
    given.formula = {rows::read_cell(variable->cell), std::move(variable->type), false,
                     variable->cell};
  } else if (const bool is_true = sql::equal_ignoring_case(text, "true");
             is_true || sql::equal_ignoring_case(text, "false")) {
    given.formula = {rows::constant(rows::Datum(int64_t{is_true})), rows::boolean_type()};
  } else {
    given.formula = row_plans::compile_formula(machine, text, scope);
  }
  if (!given.formula->is_literal) given.id = given.formula->type.logical.id();
  return given;
}

/// Absent unless the literal is plainly a value of the type, with nothing to round or refuse.
std::optional<rows::Datum> literal_value(const Given& given, const rows::Type& type) {
  if (given.kind == Given::Kind::null) return rows::Datum();
  if (given.kind == Given::Kind::other) return std::nullopt;
  if (given.kind == Given::Kind::string &&
      (type.name == "text" || type.name == "character varying")) {
    return rows::Datum(std::string_view(given.literal));
  }
  const LogicalTypeId id = type.logical.id();
  if (id == LogicalTypeId::INTEGER || id == LogicalTypeId::BIGINT) {
    int64_t number = 0;
    const char* end = given.literal.data() + given.literal.size();
    if (std::from_chars(given.literal.data(), end, number) != std::from_chars_result{end, {}} ||
        (id == LogicalTypeId::INTEGER && !std::in_range<int32_t>(number))) {
      return std::nullopt;
    }
    return rows::Datum(number);
  }
  if (id != LogicalTypeId::DECIMAL) return std::nullopt;
  const sql::Outcome<sql::Decimal> number = sql::parse_decimal(given.literal);
  const int scale = duckdb::DecimalType::GetScale(type.logical);
  const std::optional<sql::Int128> units = number ? number->units_at(scale) : std::nullopt;
  if (!units ||
      sql::Decimal{*units, scale}.digits() > duckdb::DecimalType::GetWidth(type.logical)) {
    return std::nullopt;
  }
  return type.logical.InternalType() == duckdb::PhysicalType::INT128
             ? rows::Datum(*units)
             : rows::Datum(static_cast<int64_t>(*units));
}

std::vector<Formal> formals_of(const tables::Routine& routine) {
  std::vector<Formal> formals;
  const std::vector<bool>& is_input = routine.argument_is_input;
  const size_t count = std::max(is_input.size(), routine.inputs.size());
  formals.reserve(count);
  size_t inputs = 0;
  size_t outputs = 0;
  for (size_t index = 0; index < count; ++index) {
    if (index < is_input.size() && !is_input[index]) {
      formals.push_back({&routine.outputs[outputs++], nullptr, true});
      continue;
    }
    const tables::Routine::Parameter& input = routine.inputs[inputs++];
    formals.push_back({&input, &input, input.mode == tables::Routine::Parameter::Mode::inout});
    if (formals.back().is_output) ++outputs;
  }
  return formals;
}

std::optional<Match> match(const tables::RoutineHandle& routine, const plpgsql::Call& call,
                           std::span<const Given> given) {
  Match result{routine, formals_of(*routine)};
  if (given.size() > result.formals.size()) return std::nullopt;
  for (size_t index = 0; index < given.size(); ++index) {
    const std::string& name = call.arguments[index].name;
    const auto formal = name.empty()
                            ? result.formals.begin() + index
                            : std::ranges::find(result.formals, name,
                                                [](const Formal& one) { return one.field->name; });
    if (formal == result.formals.end() || formal->argument) return std::nullopt;
    const std::optional<int> cost =
        conversion_cost(given[index].id, formal->field->type.logical.id());
    if (!cost) return std::nullopt;
    formal->argument = index;
    result.cost += *cost;
  }
  const bool is_complete = std::ranges::all_of(result.formals, [](const Formal& formal) {
    return formal.argument ||
           (formal.input != nullptr && !formal.input->default_expression.empty());
  });
  return is_complete ? std::optional(std::move(result)) : std::nullopt;
}

std::string signature_of(const plpgsql::Call& call, std::span<const Given> given) {
  const auto type_name = [](const Given& one) {
    return one.id == LogicalTypeId::INVALID   ? "unknown"
           : one.id == LogicalTypeId::DECIMAL ? "numeric"
           : one.formula                      ? one.formula->type.name
                                              : rows::Type::of(one.id).name;
  };
  return fmt::format("{}({})", dotted(call.procedure),
                     fmt::join(given | std::views::transform(type_name), ", "));
}

Match resolve(row_plans::Machine& machine, const plpgsql::Call& call, std::span<const Given> given,
              const row_plans::Scope& scope) {
  const plpgsql::Name& name = call.procedure;
  const std::span<const std::string> schemas =
      name.size() > 1 ? std::span(name).last(2).first(1) : machine.search_path(scope);
  std::optional<Match> best;
  bool is_ambiguous = false;
  for (const std::string& schema : schemas) {
    for (const auto& routine :
         machine.transaction().definitions()->find_routines(schema, name.back())) {
      std::optional<Match> next = match(routine, call, given);
      if (!next || (best && next->cost > best->cost)) continue;
      if (best && next->cost == best->cost) {
        is_ambiguous |= best->routine->schema == routine->schema;
      } else {
        best = std::move(next);
        is_ambiguous = false;
      }
    }
  }
  if (best && !is_ambiguous && best->routine->is_procedure) return *std::move(best);
  const std::string signature = signature_of(call, given);
  if (best && !is_ambiguous) {
    sql::raise(sql::Failure{Condition::wrong_object_type, signature + " is not a procedure",
                            "To call a function, use SELECT."});
  }
  sql::raise(sql::Failure{
      best ? Condition::ambiguous_function : Condition::undefined_function,
      fmt::format("procedure {} {}", signature, best ? "is not unique" : "does not exist"),
      "You might need to add explicit type casts."});
}

/// `argument` is null for a default.
row_plans::Formula input_formula(row_plans::Machine& machine, const tables::Routine& routine,
                                 const Formal& formal, const plpgsql::Argument* argument,
                                 Given& given) {
  const rows::Type& type = formal.field->type;
  if (!given.formula) {
    row_plans::Scope constants;
    constants.search_path = &routine.search_path;
    return row_plans::compile_formula(
        machine, argument != nullptr ? argument->value.text : formal.input->default_expression,
        constants, type, rows::Assignment::column);
  }
  row_plans::Formula formula = *std::move(given.formula);
  convert(machine, formula, type, rows::Assignment::column);
  return formula;
}

}  // namespace

CallStatement::CallStatement(Runtime& runtime, std::string_view text, row_plans::Scope& scope) {
  const plpgsql::Call call = plpgsql::parse_call(text);
  std::vector<Given> given;
  given.reserve(call.arguments.size());
  for (const plpgsql::Argument& argument : call.arguments) {
    given.push_back(read_argument(runtime.machine, argument.value.text, scope));
  }
  const Match found = resolve(runtime.machine, call, given, scope);
  const tables::Routine& routine = *found.routine;
  command = "CALL";
  columns = routine.outputs;
  is_literal.resize(columns.size());
  callee_ = &runtime.library.callee(found.routine);
  inputs_.resize(routine.inputs.size());
  values_.resize(routine.inputs.size());
  std::vector<const rows::Datum*> passed(routine.inputs.size());
  for (const Formal& formal : found.formals) {
    const plpgsql::Argument* argument =
        formal.argument ? &call.arguments[*formal.argument] : nullptr;
    if (formal.is_output)
      output_arguments.push_back(argument != nullptr ? argument->value.text : "");
    if (formal.input == nullptr) continue;
    const size_t index = formal.input - routine.inputs.data();
    Given preset;
    if (argument == nullptr)
      preset = read_literal(formal.input->default_expression).value_or(Given());
    Given& source = argument != nullptr ? given[*formal.argument] : preset;
    if (std::optional<rows::Datum> value = literal_value(source, formal.field->type)) {
      values_[index] = *std::move(value);
      continue;
    }
    row_plans::Formula formula = input_formula(runtime.machine, routine, formal, argument, source);
    inputs_[index] = std::move(formula.value);
    passed[index] = formula.cell;
    footprint.add(formula.footprint);
  }
  footprint.calls.push_back({found.routine, std::move(passed)});
}

uint64_t CallStatement::run(const row_plans::RowSink& sink) {
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (inputs_[index]) values_[index] = inputs_[index]->evaluate();
  }
  static const row_plans::RowSink ignore = [](rows::RowView) { return true; };
  callee_->call(values_, columns.empty() ? ignore : sink);
  return columns.empty() ? 0 : 1;
}

std::vector<std::optional<rows::Type>> call_parameter_types(
    row_plans::Machine& machine, std::string_view text,
    std::span<const std::optional<rows::Type>> declared) {
  const plpgsql::Call call = plpgsql::parse_call(text);
  std::vector<std::optional<rows::Type>> types(declared.begin(), declared.end());
  std::vector<Given> given;
  for (const plpgsql::Argument& argument : call.arguments) {
    Given& next = given.emplace_back(read_literal(argument.value.text).value_or(Given()));
    if (const std::optional<size_t> index = parameter_index(argument.value.text)) {
      if (*index >= types.size()) types.resize(*index + 1);
      if (!types[*index]) continue;
      next.id = types[*index]->logical.id();
      next.formula = {nullptr, *types[*index]};
    } else if (!argument.value.text.contains('$')) {
      row_plans::Scope constants;
      next = read_argument(machine, argument.value.text, constants);
    }
  }
  for (const Formal& formal : resolve(machine, call, given, {}).formals) {
    const std::optional<size_t> index = formal.argument.and_then(
        [&](size_t place) { return parameter_index(call.arguments[place].value.text); });
    if (index && !types[*index]) types[*index] = formal.field->type;
  }
  return types;
}

}  // namespace weir::routines
