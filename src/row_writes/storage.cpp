#include "row_writes/storage.hpp"

#include <algorithm>

#include "row_writes/index_entry.hpp"
#include "row_writes/key_search.hpp"
#include "row_writes/publisher.hpp"
#include "row_writes/scope_layer.hpp"
#include "tables/capture.hpp"
#include "tables/reader.hpp"
#include "tables/row_format.hpp"

namespace weir::row_writes {

using rows::RowView;

struct Storage::State {
  struct Check {
    const std::string* name;
    RowFormula condition;
  };

  State(row_plans::Machine& owner, tables::TableHandle handle)
      : machine(owner), table(std::move(handle)) {
    for (size_t column = 0; column < table->visible_count(); ++column) {
      if (table->columns[column].is_not_null) required.push_back(column);
    }
    const rows::Type& condition = rows::boolean_type();
    for (const tables::Check& check : table->checks) {
      checks.push_back({&check.name, RowFormula(machine, *table, check.expression, &condition)});
      footprint.add(checks.back().condition.footprint());
    }
    std::ranges::sort(checks, {}, [](const Check& check) { return *check.name; });
    for (const tables::Index& index : table->indexes) {
      entries.emplace_back(machine, *table, index).add_footprint(footprint);
    }
    has_entry.resize(entries.size());
    if (table->published_as) publisher.emplace(machine.transaction(), *table);
    if (table->capture) queue.emplace(*table);
    distrusts = !footprint.calls.empty();
  }

  void check(RowView row, Occasion occasion) {
    for (const size_t column : required) {
      if (row[column].is_null()) raise_null(machine, *table, column, row, occasion);
    }
    for (Check& check : checks) {
      const rows::Datum& verdict = check.condition.evaluate(row);
      if (!verdict.is_null() && !verdict.is_true())
        raise_check(machine, *table, *check.name, row, occasion);
    }
  }

  /// Leaves the row's key in `to`.
  state::LaneId locate(RowView row, Bytes& to) {
    format.encode_key(row, to);
    return format.lane_of(row, partition_key);
  }

  /// The key of the row that has the new row's place in an index. `key` and the entries are the new
  /// row's.
  std::optional<ByteView> occupant(size_t index, state::LaneId lane) {
    if (index == 0)
      return draft.get({space, lane}, key) ? std::optional<ByteView>(key) : std::nullopt;
    const IndexEntry& entry = entries[index];
    if (has_entry[index] == 0 || !entry.is_alone()) return std::nullopt;
    const std::optional<ByteView> found = draft.get({entry.space(), lane}, entry.key());
    if (!found) return std::nullopt;
    return old_key = tables::RowFormat::row_key_in(entry.key(), *found);
  }

  void capture(state::LaneId lane, RowView old_row, RowView new_row) {
    if (queue) queue->add(machine.transaction(), lane, old_row, new_row);
  }

  void put_row(RowView row, state::LaneId lane, RowView old_row = {}) {
    capture(lane, old_row, row);
    format.encode(row, stored);
    draft.put({space, lane}, key, stored);
    if (publisher) publisher->put(row);
  }

  void put_entry(IndexEntry& entry, RowView row, state::LaneId lane, Occasion occasion) {
    if (!entry.compute(row, key)) return;
    if (entry.is_alone() && draft.get({entry.space(), lane}, entry.key())) {
      entry.refuse_duplicate(row, occasion);
    }
    draft.put({entry.space(), lane}, entry.key(), entry.value());
  }

  void erase_entry(IndexEntry& entry, RowView row, ByteView row_key, state::LaneId lane) {
    if (entry.compute(row, row_key)) draft.erase({entry.space(), lane}, entry.key());
  }

  void erase(RowView row) {
    const state::LaneId lane = locate(row, key);
    for (IndexEntry& entry : secondary()) erase_entry(entry, row, key, lane);
    draft.erase({space, lane}, key);
    capture(lane, row, {});
    if (publisher) publisher->erase(row);
  }

  /// For an update that changes the primary key or the partition key.
  void move(RowView old_row, RowView new_row) {
    const state::LaneId old_lane = locate(old_row, old_key);
    const state::LaneId lane = locate(new_row, key);
    for (IndexEntry& entry : secondary()) erase_entry(entry, old_row, old_key, old_lane);
    draft.erase({space, old_lane}, old_key);
    capture(old_lane, old_row, {});
    if (draft.get({space, lane}, key)) entries.front().refuse_duplicate(new_row, Occasion::write);
    for (IndexEntry& entry : secondary()) put_entry(entry, new_row, lane, Occasion::write);
    if (publisher && (key != old_key || !are_same(old_row, new_row, entries.front().columns()))) {
      publisher->erase(old_row);
    }
    put_row(new_row, lane);
  }

  void for_each_row(const std::function<void(RowView)>& visit) {
    tables::Reader reader(table);
    rows::Row row(table->columns.size());
    reader.open(draft, {.wants_unseen = true});
    for (; reader.next(row); machine.transaction().poll()) visit(row);
  }

  std::span<IndexEntry> secondary() { return std::span(entries).subspan(1); }

  row_plans::Machine& machine;
  const tables::TableHandle table;
  state::Draft& draft = machine.transaction().draft();
  const tables::RowFormat format{*table};
  const state::SpaceId space = table->indexes.front().space;

  std::vector<size_t> required;
  /// In order of their names.
  std::vector<Check> checks;
  /// For each index. That of the primary key only describes it.
  std::vector<IndexEntry> entries;
  std::optional<Publisher> publisher;
  std::optional<tables::ChangeQueue> queue;
  row_plans::Footprint footprint;
  bool distrusts = false;

  std::vector<uint8_t> has_entry;
  Bytes key;
  Bytes old_key;
  Bytes stored;
  rows::Row partition_key;
  rows::Row current;
};

Storage::Storage(row_plans::Machine& machine, tables::TableHandle table)
    : state_(std::make_unique<State>(machine, std::move(table))) {}

Storage::~Storage() = default;

void Storage::insert(std::span<rows::Datum> row) { WEIR_ASSERT(try_insert(row, {}, {})); }

bool Storage::try_insert(std::span<rows::Datum> row, std::span<const size_t> arbiters,
                         std::span<rows::Datum> in_the_way) {
  State& state = *state_;
  state.check(row, Occasion::write);
  const bool has_new_key = state.table->has_hidden_key && row.back().is_null();
  if (has_new_key) {
    row.back() = rows::Datum(state.machine.transaction().database().store().update_counter(
        state.table->id, [](std::optional<int64_t> last) { return last.value_or(0) + 1; }));
  }
  const state::LaneId lane = state.locate(row, state.key);
  const size_t count = state.entries.size();
  for (size_t index = 1; index < count; ++index) {
    state.has_entry[index] = uint8_t{state.entries[index].compute(row, state.key)};
  }
  for (const size_t index : arbiters) {
    const std::optional<ByteView> other = state.occupant(index, lane);
    if (!other) continue;
    state.format.decode(state.draft.get({state.space, lane}, *other).value(), in_the_way);
    return false;
  }
  for (size_t index = has_new_key ? 1 : 0; index < count; ++index) {
    if (std::ranges::contains(arbiters, index) || !state.occupant(index, lane)) continue;
    state.entries[index].refuse_duplicate(row, Occasion::write);
  }
  for (size_t index = 1; index < count; ++index) {
    const IndexEntry& entry = state.entries[index];
    if (state.has_entry[index] != 0)
      state.draft.put({entry.space(), lane}, entry.key(), entry.value());
  }
  state.put_row(row, lane);
  return true;
}

void Storage::update(RowView old_row, RowView new_row) {
  State& state = *state_;
  state.check(new_row, Occasion::write);
  if (state.distrusts) check_unchanged(old_row, "updated");
  if (!are_same(old_row, new_row, state.entries.front().columns()) ||
      !are_same(old_row, new_row, state.table->partition_key)) {
    return state.move(old_row, new_row);
  }
  const state::LaneId lane = state.locate(new_row, state.key);
  for (IndexEntry& entry : state.secondary()) {
    if (are_same(old_row, new_row, entry.columns())) continue;
    state.erase_entry(entry, old_row, state.key, lane);
    state.put_entry(entry, new_row, lane, Occasion::write);
  }
  state.put_row(new_row, lane, old_row);
}

void Storage::erase(RowView old_row) {
  if (state_->distrusts) check_unchanged(old_row, "deleted");
  state_->erase(old_row);
}

void Storage::erase_all() {
  state_->for_each_row([&](RowView row) { state_->erase(row); });
}

ByteView Storage::identity_of(RowView row) {
  state_->format.encode_key(row, state_->key);
  return state_->key;
}

void Storage::hide_from_views() { state_->queue.reset(); }

void Storage::distrust_old_rows() { state_->distrusts = true; }

void Storage::check_unchanged(RowView old_row, std::string_view action) {
  State& state = *state_;
  const state::LaneId lane = state.locate(old_row, state.key);
  const std::optional<ByteView> found = state.draft.get({state.space, lane}, state.key);
  if (!found) raise_already_modified(action);
  state.format.encode(old_row, state.stored);
  if (*found == state.stored) return;
  // It may have been stored before the table had its last columns.
  state.current.resize(old_row.size());
  state.format.decode(*found, state.current);
  state.format.encode(state.current, state.old_key);
  if (state.old_key != state.stored) raise_already_modified(action);
}

const row_plans::Footprint& Storage::footprint() const { return state_->footprint; }

void Storage::build_index(size_t index) {
  State& state = *state_;
  WEIR_ASSERT(index > 0);
  state.for_each_row([&](RowView row) {
    const state::LaneId lane = state.locate(row, state.key);
    state.put_entry(state.entries[index], row, lane, Occasion::definition);
  });
}

void Storage::check_rows() {
  state_->for_each_row([&](RowView row) { state_->check(row, Occasion::definition); });
}

void Storage::check_foreign_key(size_t foreign_key) {
  const tables::Table& child = *state_->table;
  const tables::ForeignKey& key = child.foreign_keys[foreign_key];
  const tables::TableHandle parent =
      state_->machine.transaction().definitions()->tables.at(key.parent);
  KeySearch parents(state_->machine, *parent, key.parent_columns, child, key.columns);
  state_->for_each_row([&](RowView row) {
    if (has_null(row, key.columns) || parents.finds_any(row)) return;
    raise_no_parent(state_->machine, child, key, *parent, row);
  });
}

void Storage::publish_rows() {
  if (state_->publisher) state_->for_each_row([&](RowView row) { state_->publisher->put(row); });
}

}  // namespace weir::row_writes
