#include "reactions/window_rows.hpp"

#include <ranges>

namespace weir::reactions {
namespace {

std::vector<duckdb::LogicalType> visible_types(const tables::Table& table) {
  return table.columns | std::views::take(table.visible_count()) |
         std::views::transform([](const tables::Column& column) { return column.type.logical; }) |
         std::ranges::to<std::vector>();
}

}  // namespace

WindowRows::WindowRows(Processor& processor, const row_plans::Relation& stream,
                       tables::TableHandle table)
    : processor_(processor),
      table_(std::move(table)),
      origins_(table_->visible_count()),
      codec_(visible_types(*table_)),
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

ByteView WindowRows::encode(rows::RowView row) {
  encoded_.clear();
  codec_.encode(row.first(origins_.size()), encoded_);
  return encoded_;
}

std::span<rows::Datum> WindowRows::decode(ByteView stored) {
  codec_.decode(stored, std::span(row_).first(origins_.size()));
  return row_;
}

void WindowRows::show(std::span<rows::Datum> row, int64_t arrival) {
  processor_.transaction().poll();
  row.back() = rows::Datum(arrival);
  storage_.insert(row);
  if (keeps_shown_) shown_.insert(shown_.end(), row.begin(), row.end());
}

void WindowRows::expire(int64_t arrival) {
  processor_.transaction().poll();
  const rows::Datum key(arrival);
  reader_.open(processor_.transaction().draft(), {.equal = {&key, 1}});
  if (!reader_.next(old_row_)) return;
  storage_.erase(old_row_);
  if (keeps_expired_) expired_.insert(expired_.end(), old_row_.begin(), old_row_.end());
}

void WindowRows::announce() {
  for (const tables::TriggerHandle& trigger : triggers_) {
    Firing& firing = processor_.firing(trigger);
    if (firing.applies({}, {})) firing.fire({.old_table = expired_, .new_table = shown_});
  }
  reset();
}

void WindowRows::reset() {
  shown_.clear();
  expired_.clear();
}

}  // namespace weir::reactions
