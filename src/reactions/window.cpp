#include "reactions/window.hpp"

#include <array>
#include <duckdb/common/types/timestamp.hpp>

#include "reactions/window_rows.hpp"

namespace weir::reactions {
namespace {

/// As for a watermark, a clock that is wrong by more than this must not move a window.
constexpr int64_t max_lead_microseconds = std::chrono::microseconds(std::chrono::hours(1)).count();

/// The first byte of the keys in a window's `waiting` space; see docs/table-format.md.
enum class List : char { progress = 'p', shown = 's', waiting = 'w' };

constexpr uint64_t sign_bit = uint64_t{1} << 63;

/// Sorts by list, by time and by arrival.
class ListKey {
 public:
  ListKey(List list, int64_t time, int64_t arrival) : bytes_{std::to_underlying(list)} {
    store_big_endian(&bytes_[1], static_cast<uint64_t>(time) ^ sign_bit);
    store_big_endian(&bytes_[9], arrival);
  }
  explicit ListKey(ByteView stored) { std::ranges::copy(stored, bytes_.begin()); }

  [[nodiscard]] ByteView view() const { return {bytes_.data(), bytes_.size()}; }
  [[nodiscard]] int64_t time() const {
    return static_cast<int64_t>(load_big_endian<uint64_t>(&bytes_[1]) ^ sign_bit);
  }
  [[nodiscard]] int64_t arrival() const { return load_big_endian<int64_t>(&bytes_[9]); }

 private:
  std::array<char, 17> bytes_{};
};

struct Progress {
  /// How many rows it has taken. Each is numbered by this count, with itself.
  int64_t arrivals = 0;
  /// For a window of time: it shows times before this one.
  int64_t end = 0;
};

class StoredWindow : public Window {
 public:
  StoredWindow(Processor& processor, const row_plans::Relation& stream,
               const tables::TableHandle& table)
      : transaction(processor.transaction()),
        shape(table->window.value()),
        place{shape.waiting, table->lane},
        contents(processor, stream, table) {}

 protected:
  static constexpr char progress_key = std::to_underlying(List::progress);

  Progress load() {
    const std::optional<ByteView> stored = draft.get(place, {&progress_key, 1});
    if (!stored) return {};
    return {load_big_endian<int64_t>(stored->data()), load_big_endian<int64_t>(&(*stored)[8])};
  }

  void store(const Progress& progress) {
    std::array<char, 16> stored{};
    store_big_endian(stored.data(), progress.arrivals);
    store_big_endian(&stored[8], progress.end);
    draft.put(place, {&progress_key, 1}, {stored.data(), stored.size()});
  }

  /// Takes a row off the waiting list.
  std::span<rows::Datum> take_waiting(const ListKey& key) {
    const std::span<rows::Datum> row = contents.decode(draft.get(place, key.view()).value());
    draft.erase(place, key.view());
    return row;
  }

  tables::Transaction& transaction;
  state::Draft& draft = transaction.draft();
  const tables::Window shape;
  const state::Place place;
  WindowRows contents;
};

/// Slides at every `slide`th row, and then shows the last `size`.
class CountWindow final : public StoredWindow {
 public:
  using StoredWindow::StoredWindow;

  void add(rows::RowView row) override {
    const int64_t arrival = load().arrivals + 1;
    store({arrival});
    if (arrival % shape.slide != 0) {
      draft.put(place, key_of(arrival).view(), contents.encode(contents.convert(row)));
      return;
    }
    contents.reset();
    const int64_t last_expired = arrival - shape.size;
    for (int64_t old = std::max<int64_t>(last_expired - shape.slide, 0) + 1; old <= last_expired;
         ++old) {
      contents.expire(old);
    }
    for (int64_t waiting = arrival - shape.slide + 1; waiting < arrival; ++waiting) {
      contents.show(take_waiting(key_of(waiting)), waiting);
    }
    contents.show(contents.convert(row), arrival);
    contents.announce();
  }

 private:
  static ListKey key_of(int64_t arrival) { return {List::waiting, 0, arrival}; }
};

/// Its end is a multiple of `slide`, and moves to the last one that a row's time has reached. It
/// shows the rows of the `size` before that.
class TimeWindow final : public StoredWindow {
 public:
  TimeWindow(Processor& processor, const row_plans::Relation& stream,
             const tables::TableHandle& table)
      : StoredWindow(processor, stream, table) {
    const rows::Type& type = table->columns[shape.time_column.value()].type;
    const bool is_instant = type.logical == duckdb::LogicalType::TIMESTAMP_TZ;
    time_ = rows::assign(processor.machine().context(), rows::read_cell(&time_cell_), type,
                         is_instant ? type : rows::Type::of(duckdb::LogicalType::TIMESTAMP),
                         rows::Assignment::variable);
  }

  void add(rows::RowView row) override {
    const std::span<rows::Datum> converted = contents.convert(row);
    time_cell_ = converted[*shape.time_column];
    const rows::Datum& value = time_->evaluate();
    if (value.is_null() || !duckdb::Timestamp::IsFinite(duckdb::timestamp_t(value.integer())))
      return;
    const int64_t time = value.integer();
    const bool is_plausible = time <= transaction.start_time + max_lead_microseconds;

    Progress progress = load();
    if (progress.arrivals == 0) progress.end = round_down(INT64_MIN + sql::Int128(shape.slide));
    // Otherwise it is too old for the next slide to show it.
    if (time >= sql::Int128(progress.end) + shape.slide - shape.size) {
      ++progress.arrivals;
      draft.put(place, ListKey(List::waiting, time, progress.arrivals).view(),
                contents.encode(converted));
      store(progress);
    }
    if (is_plausible && round_down(time) > progress.end) slide_up_to(round_down(time));
  }

 private:
  [[nodiscard]] int64_t round_down(sql::Int128 time) const {
    const sql::Int128 rounded = time - (((time % shape.slide) + shape.slide) % shape.slide);
    return static_cast<int64_t>(std::clamp<sql::Int128>(rounded, INT64_MIN, INT64_MAX));
  }

  std::optional<ListKey> first_in(List list) {
    const std::array<char, 2> bounds = {std::to_underlying(list),
                                        static_cast<char>(std::to_underlying(list) + 1)};
    cursor_.open(draft, place, {{bounds.data(), 1}, ByteView(&bounds[1], 1)});
    return cursor_.next() ? std::optional(ListKey(cursor_.key())) : std::nullopt;
  }

  /// Passes over the slides that would change nothing, of which there may be any number.
  void slide_up_to(int64_t last_end) {
    // A trigger may have added rows, and so have slid further.
    for (Progress progress = load(); progress.end < last_end; progress = load()) {
      sql::Int128 end = last_end;
      if (const auto waiting = first_in(List::waiting)) {
        end = std::min(end, sql::Int128(round_down(waiting->time())) + shape.slide);
      }
      if (const auto shown = first_in(List::shown)) {
        end = std::min(
            end, sql::Int128(round_down(sql::Int128(shown->time()) + shape.size)) + shape.slide);
      }
      progress.end = static_cast<int64_t>(std::max(end, sql::Int128(progress.end) + shape.slide));
      store(progress);
      if (slide_to(progress.end)) contents.announce();
    }
  }

  /// Whether that has changed what it shows.
  bool slide_to(int64_t end) {
    const sql::Int128 start = sql::Int128(end) - shape.size;
    bool has_changed = false;
    contents.reset();
    for (auto key = first_in(List::shown); key && key->time() < start;
         key = first_in(List::shown)) {
      contents.expire(key->arrival());
      draft.erase(place, key->view());
      has_changed = true;
    }
    for (auto key = first_in(List::waiting); key && key->time() < end;
         key = first_in(List::waiting)) {
      const std::span<rows::Datum> row = take_waiting(*key);
      if (key->time() < start) continue;
      contents.show(row, key->arrival());
      draft.put(place, ListKey(List::shown, key->time(), key->arrival()).view(), {});
      has_changed = true;
    }
    return has_changed;
  }

  rows::Datum time_cell_;
  rows::ExpressionPointer time_;
  state::Cursor cursor_;
};

}  // namespace

std::unique_ptr<Window> make_window(Processor& processor, const row_plans::Relation& stream,
                                    const tables::TableHandle& table) {
  if (table->window->time_column) return std::make_unique<TimeWindow>(processor, stream, table);
  return std::make_unique<CountWindow>(processor, stream, table);
}

}  // namespace weir::reactions
