#include "row_plans/operators.hpp"

#include "dialect/duckdb_errors.hpp"

namespace weir::row_plans {
namespace {

std::optional<int64_t> row_count(rows::Expression* expression, const char* clause,
                                 const char* code) {
  if (expression == nullptr) return std::nullopt;
  const rows::Datum& count = expression->evaluate();
  if (count.is_null()) return std::nullopt;
  if (count.integer() >= 0) return count.integer();
  sql::raise(sql::Failure{.condition = sql::Condition::invalid_row_count_in_limit_clause,
                          .message = std::string(clause) + " must not be negative",
                          .code = code});
}

void assign_all(std::span<const rows::ExpressionPointer> values, std::span<rows::Datum> cells) {
  for (size_t place = 0; place < cells.size(); ++place) cells[place] = values[place]->evaluate();
}

}  // namespace

std::string describe(std::string_view label, std::initializer_list<const Operator*> inputs) {
  std::string text = std::string(label) + '\n';
  for (const Operator* input : inputs) {
    if (input == nullptr) continue;
    for (const char character : input->text) {
      if (text.back() == '\n') text += "  ";
      text += character;
    }
  }
  return text;
}

OperatorPointer one_row() {
  return make_operator(describe("Result"), [](Emit emit) { return emit(); });
}

OperatorPointer filter(OperatorPointer input, Expressions conditions) {
  if (conditions.empty()) return input;
  std::string text = describe("Filter", {input.get()});
  if (!input) {
    return make_operator(std::move(text), [conditions = std::move(conditions)](Emit emit) {
      return !all_hold(conditions) || emit();
    });
  }
  return make_operator(std::move(text),
                       [input = std::move(input), conditions = std::move(conditions)](Emit emit) {
                         return input->produce([&] { return !all_hold(conditions) || emit(); });
                       });
}

OperatorPointer project(OperatorPointer input, Expressions values, std::span<rows::Datum> cells) {
  if (values.empty()) return input ? std::move(input) : one_row();
  std::string text = input ? input->text : describe("Result");
  return make_operator(std::move(text),
                       [input = std::move(input), values = std::move(values), cells](Emit emit) {
                         const auto compute = [&] {
                           assign_all(values, cells);
                           return emit();
                         };
                         return input ? input->produce(compute) : compute();
                       });
}

OperatorPointer append(std::vector<OperatorPointer> inputs) {
  std::string text = describe("Append");
  for (const OperatorPointer& input : inputs) text += describe("", {input.get()}).substr(1);
  return make_operator(std::move(text), [inputs = std::move(inputs)](Emit emit) {
    return std::ranges::all_of(inputs, [&](const auto& input) { return input->produce(emit); });
  });
}

OperatorPointer values_list(Runtime& runtime, Expressions values, std::span<rows::Datum> cells) {
  return make_operator(describe("Values"),
                       [&runtime, values = std::move(values), cells](Emit emit) {
                         for (size_t first = 0; first < values.size(); first += cells.size()) {
                           runtime.transaction.poll();
                           assign_all(std::span(values).subspan(first), cells);
                           if (!emit()) return false;
                         }
                         return true;
                       });
}

OperatorPointer scan_rows(Runtime& runtime, const RowTable& table, std::vector<size_t> columns,
                          std::span<rows::Datum> cells) {
  return make_operator(describe("Transition Scan"),
                       [&runtime, source = table.rows, width = table.columns.size(),
                        columns = std::move(columns), cells](Emit emit) {
                         const rows::RowView all = *source;
                         for (size_t first = 0; first < all.size(); first += width) {
                           runtime.transaction.poll();
                           for (size_t place = 0; place < cells.size(); ++place)
                             cells[place] = all[first + columns[place]];
                           if (!emit()) return false;
                         }
                         return true;
                       });
}

OperatorPointer nested_loop(OperatorPointer outer, OperatorPointer inner) {
  if (!outer) return inner;
  std::string text = describe("Nested Loop", {outer.get(), inner.get()});
  return make_operator(std::move(text),
                       [outer = std::move(outer), inner = std::move(inner)](Emit emit) {
                         return outer->produce([&] { return inner->produce(emit); });
                       });
}

OperatorPointer or_nulls(OperatorPointer input, Carried columns) {
  std::string text = describe("Or Nulls", {input.get()});
  return make_operator(std::move(text),
                       [input = std::move(input), columns = std::move(columns)](Emit emit) {
                         bool is_matched = false;
                         const bool wants_more = input->produce([&] {
                           is_matched = true;
                           columns.copy();
                           return emit();
                         });
                         if (is_matched) return wants_more;
                         columns.set_null();
                         return emit();
                       });
}

OperatorPointer if_exists(OperatorPointer input, bool is_wanted) {
  std::string text = describe(is_wanted ? "If Any" : "If None", {input.get()});
  return make_operator(std::move(text), [input = std::move(input), is_wanted](Emit emit) {
    return input->has_row() != is_wanted || emit();
  });
}

OperatorPointer limit(OperatorPointer input, rows::ExpressionPointer count,
                      rows::ExpressionPointer offset, rows::Datum& needed) {
  std::string text = describe("Limit", {input.get()});
  return make_operator(std::move(text), [input = std::move(input), count = std::move(count),
                                         offset = std::move(offset), &needed](Emit emit) {
    int64_t skipped = row_count(offset.get(), "OFFSET", "2201X").value_or(0);
    int64_t left = row_count(count.get(), "LIMIT", "2201W").value_or(INT64_MAX);
    if (left == 0) return true;
    needed = left >= INT64_MAX - skipped ? rows::Datum() : rows::Datum(left + skipped);
    bool wants_more = true;
    input->produce([&] {
      if (skipped > 0) {
        --skipped;
        return true;
      }
      wants_more = emit();
      return wants_more && --left > 0;
    });
    return wants_more;
  });
}

}  // namespace weir::row_plans
