#pragma once

#include "rows/datum.hpp"
#include "state/draft.hpp"
#include "tables/definitions.hpp"

namespace weir::tables {

/// A window stores each row as it arrives, and this says which of them it shows. So a slide of any
/// size is one write. See docs/table-format.md.
struct WindowFrame {
  /// How many rows it has taken. Each is numbered by this count, with itself.
  int64_t arrivals = 0;
  /// For a window of time: it shows times before this one.
  int64_t end = 0;
  /// The count of arrivals at the last slide.
  int64_t slid = 0;
  /// For a window that counts rows: the last one that has expired and been deleted.
  int64_t collected = 0;
  /// For a window of time: whether a row that came after the last slide is before `end`, and
  /// whether any row that has expired may be left.
  bool has_late_rows = false;
  bool has_expired_rows = false;
  /// It was stored in the first form, whose table has only the rows that it shows.
  bool is_first_form = false;

  static constexpr ByteView key = "p";
  [[nodiscard]] static state::Place place_of(const Table& table) {
    return {table.window.value().frame_space, table.lane};
  }
  [[nodiscard]] static WindowFrame decode(std::optional<ByteView> stored);
  void store(state::Draft& draft, const Table& table) const;

  [[nodiscard]] bool shows(const Table& table, rows::RowView row) const;
};

/// In microseconds since 1970. Nothing if it is NULL, infinite or too far off.
[[nodiscard]] std::optional<int64_t> window_time_of(const Table& table, rows::RowView row);

}  // namespace weir::tables
