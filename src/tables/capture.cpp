#include "tables/capture.hpp"

#include <algorithm>
#include <ranges>

#include <set>
#include "base/encoding.hpp"

namespace weir::tables {
namespace {

std::vector<duckdb::LogicalType> captured_types(const Table& table) {
  return table.capture.value().columns |
         std::views::transform([](const rows::Field& field) { return field.type.logical; }) |
         std::ranges::to<std::vector>();
}

bool is_field(const rows::Field& one, const rows::Field& other) {
  return one.name == other.name && one.type.logical == other.type.logical;
}

bool has_field(const Capture& capture, const rows::Field& field) {
  return std::ranges::any_of(capture.columns, std::bind_front(is_field, std::cref(field)));
}

}  // namespace

ChangeQueue::ChangeQueue(const Table& table)
    : space_(table.capture.value().space), codec_(captured_types(table)) {
  for (const rows::Field& field : table.capture.value().columns) {
    const auto found =
        std::ranges::find_if(table.columns, std::bind_front(is_field, std::cref(field)));
    places_.push_back(found == table.columns.end()
                          ? std::nullopt
                          : std::optional<size_t>(found - table.columns.begin()));
  }
  cells_.resize(places_.size());
}

void ChangeQueue::encode_row(rows::RowView row, Bytes& to) {
  to.clear();
  if (row.empty()) return;
  for (size_t place = 0; place < cells_.size(); ++place) {
    const std::optional<size_t> column = places_[place];
    cells_[place] = column ? row[*column] : rows::Datum();
  }
  codec_.encode(cells_, to);
}

void ChangeQueue::add(Transaction& transaction, state::LaneId lane, rows::RowView old_row,
                      rows::RowView new_row) {
  encode_row(old_row, old_bytes_);
  encode_row(new_row, new_bytes_);
  if (old_bytes_ == new_bytes_) return;
  std::array<char, sizeof(int64_t)> key{};
  store_big_endian(key.data(),
                   transaction.database().store().update_counter(
                       space_, [](std::optional<int64_t> last) { return last.value_or(0) + 1; }));
  transaction.draft().put({space_, lane}, {key.data(), key.size()},
                          encode(ByteView(old_bytes_), ByteView(new_bytes_)));
  transaction.has_captured = true;
}

void ChangeQueue::read(ByteView entry, const std::function<void(rows::RowView, int64_t)>& take) {
  ByteView old_row;
  ByteView new_row;
  WEIR_ASSERT(decode(entry, old_row, new_row));
  for (const auto& [stored, weight] : {std::pair(old_row, -1), std::pair(new_row, 1)}) {
    if (stored.empty()) continue;
    codec_.decode(stored, cells_);
    take(cells_, weight);
  }
}

bool capture_for(const View& view, Definitions& definitions, Database& database) {
  bool has_changed = false;
  for (const View::Input& input : view.inputs) {
    if (input.relation.is_stream || view.is_scheduled()) continue;
    TableHandle& handle = definitions.tables.at(ObjectId(input.relation.value));
    if (handle->is_view) continue;
    Capture capture = handle->capture ? *handle->capture : Capture{database.new_id()};
    bool is_new = !handle->capture;
    for (const View::Input::Column& column : input.columns) {
      if (!column.is_used || has_field(capture, column)) continue;
      const auto spare = std::ranges::find_if(
          capture.columns, std::bind_front(is_field, rows::Field{"", column.type}));
      (spare != capture.columns.end() ? *spare : capture.columns.emplace_back()) = {column.name,
                                                                                    column.type};
      is_new = true;
    }
    if (!is_new) continue;
    auto table = std::make_shared<Table>(*handle);
    table->capture = std::move(capture);
    handle = std::move(table);
    has_changed = true;
  }
  return has_changed;
}

bool prune_captures(Definitions& definitions) {
  std::map<RelationId, std::set<std::string>> used;
  for (const auto& [id, view] : definitions.views) {
    if (view->is_scheduled()) continue;
    for (const View::Input& input : view->inputs) {
      std::set<std::string>& names = used[input.relation];
      for (const View::Input::Column& column : input.columns) {
        if (column.is_used) names.insert(column.name);
      }
    }
  }
  bool has_changed = false;
  for (auto& [id, handle] : definitions.tables) {
    if (!handle->capture) continue;
    std::optional<Capture> capture = handle->capture;
    const auto names = used.find(handle->relation());
    if (names == used.end()) {
      capture.reset();
    } else {
      for (rows::Field& field : capture->columns) {
        if (!names->second.contains(field.name)) field.name.clear();
      }
      if (std::ranges::equal(capture->columns, handle->capture->columns, is_field)) continue;
    }
    auto table = std::make_shared<Table>(*handle);
    table->capture = std::move(capture);
    handle = std::move(table);
    has_changed = true;
  }
  return has_changed;
}

}  // namespace weir::tables
