#include "tables/reader.hpp"

#include <algorithm>
#include <bit>

#include "tables/row_format.hpp"
#include "tables/window_frame.hpp"

namespace weir::tables {
namespace {

/// It follows the first byte of every value's key.
constexpr char past_all_keys = '\xff';

}  // namespace

struct Reader::State {
  explicit State(TableHandle handle) : table(std::move(handle)) {}

  void append_part(const rows::Datum& value, size_t place, Bytes& to) const {
    const Index::Part& part = index->parts[place];
    rows::append_key(value, table->columns[*part.column].type.logical, part.is_descending, to);
  }

  /// `least` holds the values that are fixed. False if nothing can match.
  bool set_range(const Search& search) {
    end = least;
    if (search.least.value == nullptr && search.greatest.value == nullptr) {
      end += past_all_keys;
      return true;
    }
    for (const rows::Datum* value : {search.least.value, search.greatest.value}) {
      if (value != nullptr && value->is_null()) return false;
    }
    const size_t place = search.equal.size();
    const rows::Datum null;
    Search::Bound first = search.least;
    // NULL sorts above every value.
    Search::Bound last =
        search.greatest.value != nullptr ? search.greatest : Search::Bound{&null, false};
    if (index->parts[place].is_descending) std::swap(first, last);
    if (first.value != nullptr) append_part(*first.value, place, least);
    if (first.value != nullptr && !first.is_included) least += past_all_keys;
    if (last.value != nullptr) append_part(*last.value, place, end);
    if (last.value == nullptr || last.is_included) end += past_all_keys;
    return least < end;
  }

  [[nodiscard]] uint64_t lanes_of(rows::RowView equal) {
    if (table->partition_key.empty()) return uint64_t{1} << table->lane.value;
    const auto fixed = std::span(index->parts).first(equal.size());
    partition_key.clear();
    for (const size_t column : table->partition_key) {
      const auto part = std::ranges::find(fixed, column, &Index::Part::column);
      if (part == fixed.end()) return state::all_lanes.to_ullong();
      partition_key.push_back(equal[part - fixed.begin()]);
    }
    return uint64_t{1} << lane_for(partition_key, format.partition_types()).value;
  }

  bool read(ByteView key, ByteView value, std::span<rows::Datum> row) {
    return decode(key, value, row) && (!frame || frame->shows(*table, row));
  }

  /// False if the entry's row has gone since the cursor was opened.
  bool decode(ByteView key, ByteView value, std::span<rows::Datum> row) {
    if (index == table->indexes.data()) {
      format.decode(value, row);
      return true;
    }
    row_key = RowFormat::row_key_in(key, value);
    const std::optional<ByteView> stored =
        cursor.find(*draft, {table->indexes.front().space, lane}, row_key);
    if (stored) format.decode(*stored, row);
    return stored.has_value();
  }

  const TableHandle table;
  const RowFormat format{*table};
  /// A window that slides at every row stores only what it shows.
  const bool may_hide_rows =
      table->window && (table->window->time_column || table->window->slide > 1);
  std::optional<WindowFrame> frame;

  state::Draft* draft = nullptr;
  const Index* index = nullptr;
  Bytes least;
  Bytes end;
  /// `least` is the whole key of the only entry that can match.
  bool is_single = false;
  state::Direction direction = state::Direction::forward;

  /// Those that have not been started, as bits.
  uint64_t lanes = 0;
  state::LaneId lane;
  state::Cursor cursor;
  bool is_walking = false;

  Bytes row_key;
  rows::Row partition_key;
};

Reader::Reader(TableHandle table) : state_(std::make_unique<State>(std::move(table))) {}

Reader::~Reader() = default;

void Reader::open(state::Draft& draft, const Search& search) {
  State& state = *state_;
  state.draft = &draft;
  state.index = &state.table->indexes[search.index];
  state.is_walking = false;
  state.lanes = 0;
  state.least.clear();
  for (size_t place = 0; place < search.equal.size(); ++place) {
    if (search.equal[place].is_null()) return;
    state.append_part(search.equal[place], place, state.least);
  }
  state.is_single = state.index->is_unique && search.equal.size() == state.index->parts.size();
  if (!state.is_single && !state.set_range(search)) return;
  state.direction = search.is_backward ? state::Direction::backward : state::Direction::forward;
  state.lanes = state.lanes_of(search.equal) & search.lanes.to_ullong();
  state.frame.reset();
  if (state.may_hide_rows && !search.wants_unseen && state.lanes != 0) {
    state.frame = WindowFrame::decode(
        state.cursor.find(draft, WindowFrame::place_of(*state.table), WindowFrame::key));
  }
}

bool Reader::next(std::span<rows::Datum> row) {
  State& state = *state_;
  while (true) {
    while (state.is_walking && state.cursor.next()) {
      if (state.read(state.cursor.key(), state.cursor.value(), row)) return true;
    }
    state.is_walking = false;
    if (state.lanes == 0) return false;
    state.lane = state::LaneId(static_cast<uint8_t>(std::countr_zero(state.lanes)));
    state.lanes &= state.lanes - 1;
    const state::Place place{state.index->space, state.lane};
    if (state.is_single) {
      const std::optional<ByteView> value = state.cursor.find(*state.draft, place, state.least);
      if (value && state.read(state.least, *value, row)) return true;
    } else {
      state.cursor.open(*state.draft, place, {state.least, state.end}, state.direction);
      state.is_walking = true;
    }
  }
}

}  // namespace weir::tables
