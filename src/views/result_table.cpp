#include "views/result_table.hpp"

#include "dialect/duckdb_errors.hpp"

namespace weir::views {
namespace {

/// Its changes are published once they are net, and its counter goes with its rows.
tables::TableHandle as_stored(tables::Table table) {
  table.published_as.reset();
  table.id = table.indexes.front().space;
  return std::make_shared<const tables::Table>(std::move(table));
}

[[noreturn]] void refuse_change() {
  sql::raise(sql::refuse(sql::Condition::internal_error, "a change does not fit the view's rows"));
}

}  // namespace

tables::Table table_for(const View& view, const tables::Named& name, std::span<const size_t> key) {
  tables::Table table{name};
  table.is_view = true;
  table.lane = view.lane;
  for (const rows::Field& column : view.columns) table.columns.push_back({column});
  tables::Index& primary = table.indexes.emplace_back();
  primary.space = view.place(View::rows_space).space;
  primary.id = view.build;
  primary.is_unique = true;
  table.has_hidden_key = view.form != View::Form::keyed;
  if (view.form == View::Form::keyed) {
    primary.name = name.name + "_pkey";
    for (const size_t column : key) primary.parts.push_back({column});
    return table;
  }
  table.columns.push_back({{"_row", rows::Type::of(duckdb::LogicalType::BIGINT)}});
  for (size_t column = view.form == View::Form::bag ? 0 : view.columns.size();
       column < table.columns.size(); ++column)
    primary.parts.push_back({column});
  return table;
}

ResultTable::ResultTable(row_plans::Machine& machine, const View& view, const tables::Table& table)
    : form_(view.form),
      table_(as_stored(table)),
      draft_(machine.transaction().draft()),
      changes_(view, &table),
      storage_(machine, table_),
      old_row_(table.columns.size()),
      new_row_(table.columns.size()) {
  if (form_ == View::Form::single) old_row_.back() = new_row_.back() = rows::Datum(int64_t{0});
}

void ResultTable::apply(Changes changes) {
  if (changes_.is_keyed()) {
    for (const Changes run : circuits::by_key(changes)) apply_to_key(run);
    return;
  }
  for (const Change& change : changes) {
    if (form_ == View::Form::bag) {
      apply_to_bag(change);
      continue;
    }
    if (change.weight < 0) refuse_change();
    changes_.decode(change, new_row_);
    for (int64_t copy = 0; copy < change.weight; ++copy) {
      new_row_.back() = {};
      storage_.insert(new_row_);
    }
  }
}

void ResultTable::apply_to_key(Changes changes) {
  bool has_old = false;
  bool has_new = false;
  for (const Change& change : changes) {
    if (std::abs(change.weight) != 1 || std::exchange(change.weight < 0 ? has_old : has_new, true))
      refuse_change();
    changes_.decode(change, change.weight < 0 ? old_row_ : new_row_);
  }
  if (has_old && has_new) return storage_.update(old_row_, new_row_);
  has_old ? storage_.erase(old_row_) : storage_.insert(new_row_);
}

void ResultTable::open_copies(rows::RowView row) {
  prefix_.clear();
  for (size_t column = 0; column < table_->visible_count(); ++column)
    rows::append_key(row[column], table_->columns[column].type.logical, false, prefix_);
  cursor_.open(draft_, {table_->indexes.front().space, table_->lane},
               {prefix_, circuits::past(prefix_)}, state::Direction::backward);
}

int64_t ResultTable::count_copies(rows::RowView row) {
  open_copies(row);
  if (!cursor_.next()) return 0;
  format_.decode(cursor_.value(), old_row_);
  return old_row_.back().integer() + 1;
}

void ResultTable::apply_to_bag(const Change& change) {
  changes_.decode(change, new_row_);
  if (change.weight > 0) {
    const int64_t first = count_copies(new_row_);
    for (int64_t copy = first; copy < first + change.weight; ++copy) {
      new_row_.back() = rows::Datum(copy);
      storage_.insert(new_row_);
    }
  }
  for (int64_t copy = change.weight; copy < 0; ++copy) {
    if (count_copies(new_row_) == 0) refuse_change();
    storage_.erase(old_row_);
    if (cursor_.value().ends_with(change.row())) continue;
    // Equal values may differ, as 0 and -0 do. The last row then takes the place of the one that
    // goes.
    rows::Row going(old_row_.size());
    do {
      if (!cursor_.next()) refuse_change();
    } while (!cursor_.value().ends_with(change.row()));
    format_.decode(cursor_.value(), going);
    old_row_.back() = going.back();
    storage_.erase(going);
    storage_.insert(old_row_);
  }
}

}  // namespace weir::views
