#include "row_writes/key_search.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dialect/lexer.hpp"
#include "row_plans/compile.hpp"

namespace weir::row_writes {
namespace {

struct KeyScope final : row_plans::Scope {
  std::optional<row_plans::Variable> parameter(size_t index) override {
    return parameters.at(index);
  }

  std::vector<row_plans::Variable> parameters;
};

}  // namespace

KeySearch::KeySearch(row_plans::Machine& machine, const tables::Table& searched,
                     std::span<const size_t> searched_columns, const tables::Table& given,
                     std::span<const size_t> given_columns)
    : machine_(machine),
      searched_(searched),
      searched_columns_(searched_columns),
      given_(given),
      given_columns_(given_columns),
      cells_(given_columns.size()) {}

void KeySearch::run(row_plans::StatementPointer& query, std::string_view list,
                    rows::RowView given_row, const row_plans::RowSink& sink) {
  if (!query) {
    KeyScope scope;
    std::string text = fmt::format("SELECT {} FROM {}.{}", list, sql::quoted(searched_.schema, '"'),
                                   sql::quoted(searched_.name, '"'));
    for (size_t place = 0; place < cells_.size(); ++place) {
      scope.parameters.push_back(
          {{"", given_.columns[given_columns_[place]].type}, &cells_[place]});
      text += fmt::format(" {} {} = ${}", place == 0 ? "WHERE" : "AND",
                          sql::quoted(searched_.columns[searched_columns_[place]].name, '"'),
                          place + 1);
    }
    query = row_plans::compile_query(machine_, text, scope);
  }
  for (size_t place = 0; place < cells_.size(); ++place)
    cells_[place] = given_row[given_columns_[place]];
  query->run(sink);
}

bool KeySearch::finds_any(rows::RowView given_row) {
  bool is_found = false;
  run(any_, "1", given_row, [&](rows::RowView) { return !(is_found = true); });
  return is_found;
}

void KeySearch::find(rows::RowView given_row, const row_plans::RowSink& sink) {
  run(all_, searched_.has_hidden_key ? "*, _row" : "*", given_row, sink);
}

bool has_null(rows::RowView row, std::span<const size_t> columns) {
  return std::ranges::any_of(columns, [&](size_t column) { return row[column].is_null(); });
}

}  // namespace weir::row_writes
