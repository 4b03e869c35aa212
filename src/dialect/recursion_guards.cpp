#include "dialect/recursion_guards.hpp"

#include <algorithm>
#include <atomic>
#include <duckdb/common/type_visitor.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/function/scalar/string_common.hpp>
#include <duckdb/main/client_context.hpp>

#include "dialect/bound_amendments.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/kernels.hpp"
#include "dialect/system_catalog.hpp"

namespace weir::sql {
namespace {

using duckdb::DataChunk;
using duckdb::ExpressionState;
using duckdb::ScalarFunction;
using duckdb::string_t;
using duckdb::Vector;

constexpr int max_json_depth = 256;
constexpr int max_glob_stars = 8;
/// DuckDB's time for LIKE can grow as the length of the text to the power of this.
constexpr int max_builtin_wildcards = 3;

void check_json_depth(std::string_view json) {
  int depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < json.size(); ++at) {
    const char character = json[at];
    if (character == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (character == '\\') ++at;
    } else if (character == ']' || character == '}') {
      --depth;
    } else if ((character == '[' || character == '{') && ++depth > max_json_depth) {
      raise(refuse(Condition::statement_too_complex,
                   "this function takes JSON nested {} deep at most", max_json_depth));
    }
  }
}

void check_json_path(std::string_view path) {
  if (std::ranges::count(path, '*') <= max_json_depth) return;
  raise(refuse(Condition::statement_too_complex, "a JSON path can have {} wildcards at most",
               max_json_depth));
}

void check_glob(std::string_view pattern) {
  if (std::ranges::count(pattern, '*') <= max_glob_stars) return;
  raise(refuse(Condition::statement_too_complex,
               "a GLOB pattern can have {} stars at most; use LIKE", max_glob_stars));
}

/// Has `check` see each string among the arguments from `first` on.
void check_strings(ScalarFunction& function, size_t first, void (*check)(std::string_view)) {
  function.SetFallible();
  function.SetFunctionCallback([=, builtin = function.GetFunctionCallback()](
                                   DataChunk& arguments, ExpressionState& state, Vector& result) {
    for (size_t index = first; index < arguments.ColumnCount(); ++index) {
      if (arguments.data[index].GetType().id() != duckdb::LogicalTypeId::VARCHAR) continue;
      const Operand<string_t> texts(arguments.data[index], arguments.size());
      for (size_t row = 0; row < arguments.size(); ++row) {
        if (texts.has(row)) check(view(texts[row]));
      }
    }
    builtin(arguments, state, result);
  });
}

/// DuckDB's binder of `from_json` and its kin. Binders are plain pointers and carry no state.
std::atomic<duckdb::bind_scalar_function_t> builtin_transform_binder;

duckdb::unique_ptr<duckdb::FunctionData> bind_transform(duckdb::ClientContext& context,
                                                        ScalarFunction& function,
                                                        duckdb::vector<BoundSlot>& arguments) {
  if (arguments[1]->IsFoldable() && !arguments[1]->HasParameter()) {
    check_json_depth(duckdb::ExpressionExecutor::EvaluateScalar(context, *arguments[1]).ToString());
  }
  return builtin_transform_binder.load()(context, function, arguments);
}

void check_target(duckdb::ClientContext&, BoundSlot& cast) {
  if (duckdb::TypeVisitor::Contains(cast->return_type, duckdb::LogicalTypeId::VARIANT))
    refuse_variant();
}

/// On a mismatch only the latest `%` has to take more, so nothing else is remembered.
bool matches_like(std::string_view text, std::string_view pattern, std::string_view escape,
                  const duckdb::ClientContext& context) {
  const auto after_character = [&](size_t at) {
    for (++at; at < text.size() && (text[at] & 0xc0) == 0x80;) ++at;
    return at;
  };
  std::optional<size_t> after_wildcard;
  size_t retry = 0;
  for (size_t at = 0, step = 0; at < text.size() || step < pattern.size();) {
    const bool has_step = step < pattern.size();
    const bool is_escaped = has_step && escape.contains(pattern[step]);
    if (is_escaped && ++step == pattern.size()) {
      raise(refuse(Condition::invalid_parameter_value,
                   "LIKE pattern must not end with escape character"));
    }
    if (has_step && !is_escaped && pattern[step] == '%') {
      after_wildcard = ++step;
      retry = at;
    } else if (at == text.size()) {
      return false;
    } else if (has_step && !is_escaped && pattern[step] == '_') {
      at = after_character(at);
      ++step;
    } else if (has_step && pattern[step] == text[at]) {
      ++at;
      ++step;
    } else {
      if (!after_wildcard) return false;
      if (context.IsInterrupted()) throw duckdb::InterruptException();
      at = retry = after_character(retry);
      step = *after_wildcard;
    }
  }
  return true;
}

std::string lowered(const string_t& text) {
  std::string result(duckdb::LowerLength(text.GetData(), text.GetSize()), '\0');
  duckdb::LowerCase(text.GetData(), text.GetSize(), result.data());
  return result;
}

bool has_many_wildcards(const Operand<string_t>& patterns, size_t count) {
  for (size_t row = 0; row < count; ++row) {
    if (patterns.has(row) && std::ranges::count(view(patterns[row]), '%') > max_builtin_wildcards)
      return true;
  }
  return false;
}

void guard_like(ScalarFunction& function) {
  const bool is_negated = function.name.starts_with('!') || function.name.starts_with("not");
  const bool ignores_case = function.name.ends_with('*') || function.name.contains("ilike");
  // This would swap DuckDB's own matcher back in.
  function.SetStatisticsCallback(nullptr);
  function.SetFunctionCallback([=, builtin = function.GetFunctionCallback()](
                                   DataChunk& arguments, ExpressionState& state, Vector& result) {
    const size_t count = arguments.size();
    const Operand<string_t> patterns(arguments.data[1], count);
    const bool is_constant =
        arguments.data[1].GetVectorType() == duckdb::VectorType::CONSTANT_VECTOR;
    if (!has_many_wildcards(patterns, is_constant ? 1 : count))
      return builtin(arguments, state, result);
    const auto match = [&](const string_t& text, const string_t& pattern, const string_t& escape) {
      if (escape.GetSize() > 1) {
        raise(refuse(Condition::invalid_parameter_value, "ESCAPE takes one byte at most"));
      }
      const duckdb::ClientContext& context = state.GetContext();
      return is_negated !=
             (ignores_case ? matches_like(lowered(text), lowered(pattern), view(escape), context)
                           : matches_like(view(text), view(pattern), view(escape), context));
    };
    Vector no_escape{duckdb::Value("")};
    fill(arguments, result, match, Operand<string_t>(arguments.data[0], count), patterns,
         Operand<string_t>(arguments.ColumnCount() > 2 ? arguments.data[2] : no_escape, count));
  });
}

}  // namespace

void refuse_variant() {
  raise(refuse(Condition::feature_not_supported, "VARIANT is not supported; use JSON"));
}

void install_recursion_guards(duckdb::DatabaseInstance& database) {
  const SystemCatalog catalog(database);
  for (const char* name :
       {"json_contains", "json_deserialize_sql", "json_merge_patch", "json_structure"}) {
    for (auto& overload : catalog.overloads(name)) check_strings(overload, 0, check_json_depth);
  }
  for (const char* name :
       {"from_json", "from_json_strict", "json_transform", "json_transform_strict"}) {
    for (auto& overload : catalog.overloads(name)) {
      builtin_transform_binder = overload.GetBindCallback();
      overload.SetBindCallback(bind_transform);
    }
  }
  for (const char* name :
       {"->>", "json_array_length", "json_exists", "json_extract", "json_extract_path",
        "json_extract_path_text", "json_extract_string", "json_keys", "json_type", "json_value"}) {
    for (auto& overload : catalog.overloads(name)) check_strings(overload, 1, check_json_path);
  }
  amend_bound<duckdb::ExpressionClass::BOUND_CAST, check_target>(database);
  for (const char* name : {"~~", "!~~", "~~*", "!~~*", "like_escape", "not_like_escape",
                           "ilike_escape", "not_ilike_escape"}) {
    for (auto& overload : catalog.overloads(name)) guard_like(overload);
  }
  for (auto& overload : catalog.overloads("~~~")) check_strings(overload, 1, check_glob);
}

}  // namespace weir::sql
