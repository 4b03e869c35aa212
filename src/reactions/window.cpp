#include "reactions/window.hpp"

#include <array>

#include "base/wall_clock.hpp"
#include "reactions/window_rows.hpp"
#include "rows/codec.hpp"
#include "tables/window_frame.hpp"

namespace weir::reactions {
namespace {

/// An event deletes this many expired rows, and more while its transaction is small.
constexpr size_t least_collected = 2;
constexpr size_t most_collected = 4096;
constexpr size_t small_draft_bytes = mib;

using tables::WindowFrame;

/// The first byte of the keys beside a window's frame; see docs/table-format.md.
enum class List : char { by_time = 's', first_form_waiting = 'w' };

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

class StoredWindow : public Window {
 public:
  StoredWindow(Processor& processor, const row_plans::Relation& stream, tables::TableHandle handle)
      : transaction(processor.transaction()),
        table(std::move(handle)),
        contents(processor, stream, table) {}

 protected:
  WindowFrame load() {
    const WindowFrame frame = WindowFrame::decode(draft.get(place, WindowFrame::key));
    return frame.is_first_form ? migrate(frame) : frame;
  }

  /// The first entry of a list whose time is at least this.
  std::optional<ListKey> first_in(List list, int64_t time = INT64_MIN) {
    open(list, time, INT64_MAX);
    return cursor.next() ? std::optional(ListKey(cursor.key())) : std::nullopt;
  }

  void open(List list, int64_t least_time, int64_t end_time) {
    cursor.open(draft, place,
                {ListKey(list, least_time, 0).view(), ListKey(list, end_time, 0).view()});
  }

  [[nodiscard]] bool may_collect(size_t count) const {
    return count < least_collected ||
           (count < most_collected && draft.size_bytes() < small_draft_bytes);
  }

  tables::Transaction& transaction;
  state::Draft& draft = transaction.draft();
  const tables::TableHandle table;
  const tables::Window shape = table->window.value();
  const state::Place place = WindowFrame::place_of(*table);
  WindowRows contents;
  state::Cursor cursor;

 private:
  /// Moves the rows that wait into the table.
  WindowFrame migrate(WindowFrame frame) {
    frame.is_first_form = false;
    frame.slid = frame.arrivals;
    if (!shape.time_column) {
      frame.slid -= frame.arrivals % shape.slide;
      frame.collected = std::max<int64_t>(frame.slid - shape.size, 0);
    }
    std::vector<duckdb::LogicalType> types(table->visible_count());
    for (size_t column = 0; column < types.size(); ++column)
      types[column] = table->columns[column].type.logical;
    const rows::RowCodec codec(std::move(types));
    rows::Row row(table->columns.size());
    while (const std::optional<ListKey> key = first_in(List::first_form_waiting)) {
      codec.decode(draft.get(place, key->view()).value(), std::span(row).first(row.size() - 1));
      draft.erase(place, key->view());
      contents.insert(row, key->arrival());
      if (!shape.time_column) continue;
      draft.put(place, ListKey(List::by_time, key->time(), key->arrival()).view(), {});
      if (key->time() >= frame.end) continue;
      frame.has_late_rows = true;
      frame.slid = std::min(frame.slid, key->arrival() - 1);
    }
    frame.store(draft, *table);
    return frame;
  }
};

/// Slides at every `slide`th row, and then shows the last `size`.
class CountWindow final : public StoredWindow {
 public:
  using StoredWindow::StoredWindow;

  void add(rows::RowView row) override {
    WindowFrame frame = load();
    contents.insert(contents.convert(row), ++frame.arrivals);
    const bool slides = frame.arrivals % shape.slide == 0;
    if (slides) {
      frame.slid = frame.arrivals;
      note_slide(frame.slid);
    }
    for (size_t count = 0; frame.collected < frame.slid - shape.size && may_collect(count); ++count)
      contents.erase(++frame.collected);
    frame.store(draft, *table);
    if (slides) contents.announce();
  }

 private:
  void note_slide(int64_t slid) {
    contents.reset();
    for (int64_t row = slid - shape.slide + 1; contents.keeps_shown() && row <= slid; ++row)
      contents.note_shown(row);
    const int64_t last_expired = slid - shape.size;
    for (int64_t row = std::max<int64_t>(last_expired - shape.slide, 0) + 1;
         contents.keeps_expired() && row <= last_expired; ++row) {
      contents.note_expired(row);
    }
  }
};

/// Its end is a multiple of `slide`, and moves to the last one that a row's time has reached. It
/// shows the rows of the `size` before that.
class TimeWindow final : public StoredWindow {
 public:
  using StoredWindow::StoredWindow;

  void add(rows::RowView row) override {
    WindowFrame frame = load();
    const std::span<rows::Datum> converted = contents.convert(row);
    const std::optional<int64_t> time = tables::window_time_of(*table, converted);
    if (!time) return;
    if (frame.arrivals == 0) frame.end = round_down(INT64_MIN + sql::Int128(shape.slide));
    // It is too old for the next slide to show it.
    if (*time < sql::Int128(frame.end) + shape.slide - shape.size) return;

    contents.insert(converted, ++frame.arrivals);
    draft.put(place, ListKey(List::by_time, *time, frame.arrivals).view(), {});
    frame.has_late_rows |= *time < frame.end;
    if (*time <= transaction.start_time + max_event_lead) {
      while (frame.end < round_down(*time)) slide_towards(round_down(*time), frame);
    }
    collect(frame);
    frame.store(draft, *table);
  }

 private:
  static int64_t narrowed(sql::Int128 time) {
    return static_cast<int64_t>(std::clamp<sql::Int128>(time, INT64_MIN, INT64_MAX));
  }
  [[nodiscard]] int64_t round_down(sql::Int128 time) const {
    return narrowed(time - (((time % shape.slide) + shape.slide) % shape.slide));
  }
  [[nodiscard]] int64_t start_for(int64_t end) const {
    return narrowed(sql::Int128(end) - shape.size);
  }

  /// The end of the first slide that will change what it shows. It has the row that moves it.
  sql::Int128 next_change(const WindowFrame& frame) {
    if (frame.has_late_rows) return sql::Int128(frame.end) + shape.slide;
    const int64_t coming = first_in(List::by_time, frame.end).value().time();
    const int64_t oldest = first_in(List::by_time, start_for(frame.end)).value().time();
    return sql::Int128(
               round_down(std::min<sql::Int128>(coming, sql::Int128(oldest) + shape.size))) +
           shape.slide;
  }

  /// Passes over the slides that no trigger would hear of, of which there may be any number.
  void slide_towards(int64_t last_end, WindowFrame& frame) {
    const sql::Int128 change = contents.is_heard() ? next_change(frame) : sql::Int128(last_end) + 1;
    const bool is_announced = change <= last_end;
    const int64_t end = is_announced ? static_cast<int64_t>(change) : last_end;
    if (is_announced) note_slide(frame, end);
    frame.end = end;
    frame.slid = frame.arrivals;
    frame.has_late_rows = false;
    frame.has_expired_rows = true;
    if (!is_announced) return;
    frame.store(draft, *table);
    contents.announce();
    // A trigger may have added rows, and so have slid further.
    frame = load();
  }

  /// Each list is in order of time, and then of arrival.
  void note_slide(const WindowFrame& frame, int64_t end) {
    contents.reset();
    if (contents.keeps_expired()) {
      open(List::by_time, start_for(frame.end), std::min(start_for(end), frame.end));
      while (cursor.next()) contents.note_expired(ListKey(cursor.key()).arrival());
    }
    if (!contents.keeps_shown()) return;
    std::vector<std::pair<int64_t, int64_t>> late;
    for (int64_t row = frame.slid + 1; frame.has_late_rows && row <= frame.arrivals; ++row) {
      const int64_t time = tables::window_time_of(*table, contents.find(row)).value();
      if (time < frame.end) late.emplace_back(time, row);
    }
    std::ranges::sort(late);
    for (const auto& [time, row] : late) contents.note_shown(row);
    for (open(List::by_time, frame.end, end); cursor.next();)
      contents.note_shown(ListKey(cursor.key()).arrival());
  }

  void collect(WindowFrame& frame) {
    for (size_t count = 0; frame.has_expired_rows && may_collect(count); ++count) {
      const std::optional<ListKey> key = first_in(List::by_time);
      frame.has_expired_rows = key && key->time() < start_for(frame.end);
      if (!frame.has_expired_rows) return;
      contents.erase(key.value().arrival());
      draft.erase(place, key.value().view());
    }
  }
};

}  // namespace

std::unique_ptr<Window> make_window(Processor& processor, const row_plans::Relation& stream,
                                    const tables::TableHandle& table) {
  if (table->window->time_column) return std::make_unique<TimeWindow>(processor, stream, table);
  return std::make_unique<CountWindow>(processor, stream, table);
}

}  // namespace weir::reactions
