#include <absl/strings/ascii.h>

#include <duckdb/function/scalar/struct_utils.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/value_memory.hpp"
#include "rows/nodes.hpp"
#include "rows/numbers.hpp"
#include "rows/vectors.hpp"

namespace weir::rows {
namespace {

/// A longer text is left to DuckDB, where it counts against the limit on memory.
constexpr size_t max_native_text_bytes = 16 << 10;

bool is_ascii(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isascii); }

bool replace_with(Datum& result, Datum value) {
  result = std::move(value);
  return true;
}

ExpressionPointer concatenation(Call& call) {
  return native<2>(
      call, [joined = std::string()](Datum& result, const Datum& left, const Datum& right) mutable {
        if (left.bytes().size() + right.bytes().size() > max_native_text_bytes) return false;
        return replace_with(result, Datum(joined.assign(left.bytes()).append(right.bytes())));
      });
}

ExpressionPointer case_change(Call& call, bool is_upper) {
  return native<1>(call, [=, changed = std::string()](Datum& result, const Datum& text) mutable {
    if (text.bytes().size() > max_native_text_bytes || !is_ascii(text.bytes())) return false;
    changed = text.bytes();
    is_upper ? absl::AsciiStrToUpper(&changed) : absl::AsciiStrToLower(&changed);
    return replace_with(result, Datum(changed));
  });
}

bool take_substring(Datum& result, std::string_view text, int64_t start, int64_t length) {
  if (start < 1 || start > INT32_MAX || length < 0 || length > INT32_MAX) return false;
  const std::string_view front = text.substr(0, start - 1 + length);
  return is_ascii(front) &&
         replace_with(result, Datum(front.substr(std::min<size_t>(start - 1, front.size()))));
}

ExpressionPointer text_function(Call& call, std::string_view name) {
  const size_t count = call.types.size();
  if (name == "||" && count == 2 && call.types[1] == call.types[0]) return concatenation(call);
  if (name == "lower" || name == "upper") return case_change(call, name == "upper");
  if (name == "length" || name == "char_length" || name == "character_length" || name == "len") {
    return native<1>(call, [](Datum& result, const Datum& text) {
      return put(result, static_cast<int64_t>(sql::count_characters(text.bytes())));
    });
  }
  if (name == "left") {
    return native<2>(call, [](Datum& result, const Datum& text, const Datum& length) {
      return take_substring(result, text.bytes(), 1, length.integer());
    });
  }
  if (name != "substring" && name != "substr") return nullptr;
  if (count == 2) {
    return native<2>(call, [](Datum& result, const Datum& text, const Datum& start) {
      return take_substring(result, text.bytes(), start.integer(), INT32_MAX);
    });
  }
  return native<3>(call,
                   [](Datum& result, const Datum& text, const Datum& start, const Datum& length) {
                     return take_substring(result, text.bytes(), start.integer(), length.integer());
                   });
}

/// `a || b`, which `a := a || b` does in place.
class ListConcatenation final : public Expression {
 public:
  explicit ListConcatenation(Call& call)
      : delegate_(call.context, call.bound, call.inputs), inputs_(std::move(call.inputs)) {}

  const Datum& evaluate() override {
    const Datum* const values[] = {&inputs_[0].get(), &inputs_[1].get()};
    return delegate_.call(values);
  }

  bool try_updating(Datum& cell) override {
    if (!inputs_[0].is_cell(cell) || cell.is_null()) return false;
    const Datum added = inputs_[1].get();
    if (added.is_null()) return true;
    // A failure must leave the variable as it was.
    sql::check_value_memory(heap_bytes(added));
    for (const duckdb::Value& element : added.elements())
      cell.set_element(cell.elements().size(), element);
    return true;
  }

 private:
  Delegate delegate_;
  Inputs inputs_;
};

/// These spare a loop over an array from copying all of it at each step.
ExpressionPointer list_function(Call& call, std::string_view name) {
  if (name == "list_concat" && call.types.size() == 2 && call.types[0] == call.types[1])
    return std::make_unique<ListConcatenation>(call);
  if (call.types.size() == 1 && (name == "len" || name == "length" || name == "array_length")) {
    return native<1>(call, [](Datum& result, const Datum& list) {
      return put(result, int64_t{std::ssize(list.elements())});
    });
  }
  if (name != "array_extract" && name != "list_extract") return nullptr;
  return native<2>(call, [](Datum& result, const Datum& list, const Datum& subscript) {
    const std::span<const duckdb::Value> elements = list.elements();
    const int64_t place = subscript.integer();
    return place >= 1 && place <= std::ssize(elements) &&
           replace_with(result, to_datum(elements[place - 1]));
  });
}

ExpressionPointer field_of(Call& call) {
  const auto& data = *call.bound.Cast<duckdb::BoundFunctionExpression>().bind_info;
  return native<2>(call, [place = data.Cast<duckdb::StructExtractBindData>().index](
                             Datum& result, const Datum& record, const Datum&) {
    return replace_with(result, to_datum(duckdb::StructValue::GetChildren(record.boxed())[place]));
  });
}

/// The first of the least or the greatest inputs that are not NULL.
class Extreme final : public Expression {
 public:
  Extreme(Inputs inputs, int sign) : inputs_(std::move(inputs)), sign_(sign) {}

  const Datum& evaluate() override {
    const Datum* best = &inputs_[0].get();
    for (Input& input : std::span(inputs_).subspan(1)) {
      const Datum& value = input.get();
      if (value.is_null()) continue;
      if (best->is_null() || (sign_ > 0 ? compare(value, *best) : compare(*best, value)) > 0) {
        best = &value;
      }
    }
    return *best;
  }

 private:
  Inputs inputs_;
  int sign_;
};

}  // namespace

ExpressionPointer compile_function(Call& call, std::string_view name) {
  if (call.types.empty()) return nullptr;
  if (name == "least" || name == "greatest") {
    return std::make_unique<Extreme>(std::move(call.inputs), name == "least" ? -1 : 1);
  }
  switch (call.types[0].id()) {
    using enum duckdb::LogicalTypeId;
    case VARCHAR:
      return text_function(call, name);
    case LIST:
      return list_function(call, name);
    case STRUCT:
      return name == "struct_extract" ? field_of(call) : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace weir::rows
