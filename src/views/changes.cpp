#include "views/changes.hpp"

#include "tables/row_format.hpp"

namespace weir::views {
namespace {

/// What a change costs a step besides its bytes.
constexpr size_t change_overhead_bytes = 64;

/// Walks one lane of a table's stored rows.
class StoredRows {
 public:
  explicit StoredRows(Contents contents) : contents_(contents) {
    if (contents.table == nullptr) return;
    format_.emplace(*contents.table);
    row_.resize(contents.table->columns.size());
  }

  void open(state::LaneId lane) {
    if (contents_.table == nullptr) return;
    cursor.open(*contents_.draft, {contents_.table->indexes.front().space, lane});
    advance();
  }
  void advance() { has_row = cursor.next(); }
  [[nodiscard]] rows::RowView row() {
    format_.value().decode(cursor.value(), row_);
    return row_;
  }

  state::Cursor cursor;
  bool has_row = false;

 private:
  const Contents contents_;
  std::optional<tables::RowFormat> format_;
  rows::Row row_;
};

}  // namespace

circuits::Types types_of(std::span<const rows::Field> columns) {
  circuits::Types types;
  for (const rows::Field& column : columns) types.push_back(column.type.logical);
  return types;
}

ChangeForm::ChangeForm(const View& view, const tables::Table* table)
    : types_(types_of(view.columns)),
      codec_(types_),
      is_keyed_(view.form == View::Form::keyed || view.form == View::Form::single) {
  if (view.form != View::Form::keyed) return;
  for (const tables::Index::Part& part : table->indexes.front().parts)
    key_.push_back(part.column.value());
}

Change ChangeForm::encode(rows::RowView row, int64_t weight) {
  bytes_.clear();
  for (const size_t column : key_) rows::append_key(row[column], types_[column], false, bytes_);
  const auto key_size = static_cast<uint32_t>(bytes_.size());
  codec_.encode(row.first(types_.size()), bytes_);
  return {bytes_, key_size, key_size, weight};
}

void ChangeForm::for_each_row(Changes changes, const std::function<void(Changes)>& visit) const {
  if (is_keyed_) return void(std::ranges::for_each(circuits::by_key(changes), std::cref(visit)));
  for (const Change& change : changes) visit({&change, 1});
}

TakenChanges::TakenChanges(state::Draft& draft, state::Place place, const ChangeForm& form,
                           size_t usual_bytes) {
  circuits::Bag bag(draft, place);
  bag.open({}, std::nullopt);
  size_t size_bytes = 0;
  while (const Change* const next = bag.next()) {
    if (size_bytes >= usual_bytes && !(form.is_keyed() && next->key() == changes_.back().key())) {
      is_last_ = false;
      break;
    }
    changes_.emplace_back(*next).bytes = bytes_.emplace_back(next->bytes);
    size_bytes += next->bytes.size() + change_overhead_bytes;
  }
  for (const Change& change : changes_) bag.erase(change);
}

std::vector<state::LaneId> lanes_of(const tables::Table& table) {
  if (table.partition_key.empty()) return {table.lane};
  std::vector<state::LaneId> lanes;
  lanes.reserve(state::lane_count);
  for (uint8_t lane = 0; lane < state::lane_count; ++lane) lanes.emplace_back(lane);
  return lanes;
}

void for_each_difference(Contents before, Contents after,
                         const std::function<void(rows::RowView, int64_t)>& visit,
                         const std::function<void(size_t)>& pause) {
  StoredRows old_rows(before);
  StoredRows new_rows(after);
  for (const state::LaneId lane : lanes_of(after.table != nullptr ? *after.table : *before.table)) {
    old_rows.open(lane);
    new_rows.open(lane);
    while (old_rows.has_row || new_rows.has_row) {
      const int order = !new_rows.has_row   ? -1
                        : !old_rows.has_row ? 1
                                            : old_rows.cursor.key().compare(new_rows.cursor.key());
      const bool differs = order != 0 || old_rows.cursor.value() != new_rows.cursor.value();
      size_t bytes = 0;
      const auto take = [&](StoredRows& side, int64_t weight) {
        if (differs) {
          visit(side.row(), weight);
          bytes += side.cursor.value().size() + change_overhead_bytes;
        }
        side.advance();
      };
      if (order <= 0) take(old_rows, -1);
      if (order >= 0) take(new_rows, 1);
      pause(bytes);
    }
  }
}

}  // namespace weir::views
