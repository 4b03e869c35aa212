#include "row_writes/index_entry.hpp"

#include "dialect/duckdb_errors.hpp"
#include "row_writes/scope_layer.hpp"
#include "tables/row_format.hpp"

namespace weir::row_writes {

IndexEntry::IndexEntry(row_plans::Machine& machine, const tables::Table& table,
                       const tables::Index& index)
    : machine_(&machine), table_(&table), index_(&index), formulas_(index.parts.size()) {
  const auto depend_on = [&](const RowFormula& formula) {
    columns_.insert(columns_.end(), formula.columns().begin(), formula.columns().end());
  };
  for (size_t place = 0; place < index.parts.size(); ++place) {
    if (const std::optional<size_t> column = index.parts[place].column) {
      columns_.push_back(*column);
      types_.push_back(table.columns[*column].type);
    } else {
      depend_on(formulas_[place].emplace(machine, table, index.parts[place].expression));
      types_.push_back(formulas_[place]->type());
    }
  }
  if (index.predicate.empty()) return;
  const rows::Type& condition = rows::boolean_type();
  depend_on(predicate_.emplace(machine, table, index.predicate, &condition));
}

const rows::Datum& IndexEntry::part_of(rows::RowView row, size_t place) {
  return formulas_[place] ? formulas_[place]->evaluate(row) : row[*index_->parts[place].column];
}

bool IndexEntry::compute(rows::RowView row, ByteView row_key) {
  if (!table_->is_view) return try_computing(row, row_key);
  // Nobody is there to refuse a view's row to, and no search of the index could ask for it.
  const sql::Outcome<bool> has_entry = sql::catching([&] { return try_computing(row, row_key); });
  if (!has_entry && sql::sqlstate(has_entry.error()).starts_with("22")) return false;
  return sql::or_raise(has_entry);
}

bool IndexEntry::try_computing(rows::RowView row, ByteView row_key) {
  if (predicate_ && !predicate_->evaluate(row).is_true()) return false;
  key_.clear();
  is_alone_ = index_->is_unique;
  for (size_t place = 0; place < types_.size(); ++place) {
    const rows::Datum& part = part_of(row, place);
    if (part.is_null() && index_->are_nulls_distinct) is_alone_ = false;
    rows::append_key(part, types_[place].logical, index_->parts[place].is_descending, key_);
  }
  tables::RowFormat::point_to(row_key, is_alone_, key_, value_);
  return true;
}

void IndexEntry::add_footprint(row_plans::Footprint& to) const {
  if (predicate_) to.add(predicate_->footprint());
  for (const std::optional<RowFormula>& formula : formulas_) {
    if (formula) to.add(formula->footprint());
  }
}

void IndexEntry::refuse_duplicate(rows::RowView row, Occasion occasion) {
  rows::Row values;
  for (size_t place = 0; place < types_.size(); ++place) values.push_back(part_of(row, place));
  raise_duplicate(*machine_, *table_, *index_, values, types_, occasion);
}

}  // namespace weir::row_writes
