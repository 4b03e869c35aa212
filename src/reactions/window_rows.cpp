#include "reactions/window_rows.hpp"

#include "dialect/duckdb_errors.hpp"

namespace weir::reactions {

WindowRows::WindowRows(Processor& processor, const row_plans::Relation& stream,
                       tables::TableHandle table)
    : processor_(processor),
      table_(std::move(table)),
      origins_(table_->visible_count()),
      storage_(processor.machine(), table_),
      reader_(table_),
      triggers_(processor.transaction().definitions()->triggers_on(table_->relation())),
      row_(table_->columns.size()),
      old_row_(table_->columns.size()) {
  for (size_t place = 0; place < origins_.size(); ++place) {
    const tables::Column& column = table_->columns[place];
    const auto found = std::ranges::find(stream.columns, column.name, &tables::Column::name);
    if (found == stream.columns.end()) continue;
    Origin& origin = origins_[place];
    origin.column = found - stream.columns.begin();
    if (found->type.logical == column.type.logical) continue;
    origin.converted = rows::assign(processor.machine().context(), rows::read_cell(&origin.cell),
                                    found->type, column.type, rows::Assignment::variable);
  }
  std::erase_if(triggers_, [](const tables::TriggerHandle& trigger) {
    return trigger->timing != tables::Trigger::Timing::after_slide ||
           trigger->state != tables::Trigger::State::live;
  });
  for (const tables::TriggerHandle& trigger : triggers_) {
    keeps_shown_ |= !trigger->new_table.empty();
    keeps_expired_ |= !trigger->old_table.empty();
  }
}

std::span<rows::Datum> WindowRows::convert(rows::RowView row) {
  for (size_t place = 0; place < origins_.size(); ++place) {
    Origin& origin = origins_[place];
    if (origin.converted) {
      origin.cell = row[*origin.column];
      row_[place] = origin.converted->evaluate();
    } else {
      row_[place] = origin.column ? row[*origin.column] : rows::Datum();
    }
  }
  return row_;
}

void WindowRows::insert(std::span<rows::Datum> row, int64_t arrival) {
  row.back() = rows::Datum(arrival);
  storage_.insert(row);
}

void WindowRows::erase(int64_t arrival) { storage_.erase(find(arrival)); }

rows::RowView WindowRows::find(int64_t arrival) {
  processor_.transaction().poll();
  const rows::Datum key(arrival);
  reader_.open(processor_.transaction().draft(), {.equal = {&key, 1}, .wants_unseen = true});
  WEIR_ASSERT(reader_.next(old_row_));
  return old_row_;
}

void WindowRows::note(int64_t arrival, rows::Row& list) {
  for (const rows::Datum& cell : find(arrival)) {
    noted_bytes_ += sizeof cell + rows::heap_bytes(cell);
    list.push_back(cell);
  }
  if (noted_bytes_ <= processor_.transaction().database().streams().memory().capacity_bytes() / 8)
    return;
  sql::raise(sql::Failure{
      sql::Condition::out_of_memory,
      "the rows of one slide of window \"" + table_->name + "\" take over an eighth of the memory",
      "Replace the trigger with one that has no REFERENCING, or raise --memory."});
}

void WindowRows::announce() {
  for (const tables::TriggerHandle& trigger : triggers_) {
    Firing& firing = processor_.firing(trigger);
    if (firing.applies({}, {})) firing.fire({.old_table = expired_, .new_table = shown_});
  }
  reset();
}

void WindowRows::reset() {
  const bool was_large = std::exchange(noted_bytes_, 0) > mib;
  for (rows::Row* list : {&shown_, &expired_}) {
    list->clear();
    if (was_large) list->shrink_to_fit();
  }
}

}  // namespace weir::reactions
