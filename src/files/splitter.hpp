#pragma once

#include <deque>
#include <span>
#include <vector>

#include "base/bytes.hpp"

namespace weir::files {

struct Cell {
  /// Without its quotes, or else without the spaces around it.
  ByteView text;
  bool is_quoted = false;
};

/// Cuts delimited text into rows of cells. Lines end in LF, CRLF or CR. Quotes are RFC 4180's, but
/// may have spaces around them, and are plain text in a cell that they do not enclose.
class Splitter {
 public:
  enum class Step { row, end, unclosed_quote, too_many_cells };

  /// Twice what a spreadsheet can have.
  static constexpr size_t max_cells = 32'768;

  Splitter(ByteView text, char delimiter, int64_t first_line);

  /// Moves to the next row that has something in a cell.
  [[nodiscard]] Step next();

  /// Valid until the next step.
  [[nodiscard]] std::span<const Cell> cells() const { return cells_; }
  /// Where the row starts.
  [[nodiscard]] int64_t line() const { return row_line_; }
  /// The row as it is in the text, and what follows it.
  [[nodiscard]] ByteView row_text() const { return {row_start_, next_}; }
  [[nodiscard]] ByteView rest() const { return {next_, end_}; }
  /// Whether empty rows were passed on the way.
  [[nodiscard]] bool follows_gap() const { return follows_gap_; }

 private:
  Step split_row();
  bool take_quoted();
  void take_plain();
  [[nodiscard]] const char* skip_spaces(const char* from) const;
  [[nodiscard]] bool ends_cell(const char* place) const;

  const char* next_;
  const char* end_;
  char delimiter_;
  int64_t next_line_;
  const char* row_start_;
  int64_t row_line_ = 0;
  bool follows_gap_ = false;
  std::vector<Cell> cells_;
  std::deque<Bytes> unescaped_;
};

/// The line ends in `text`, of all three kinds.
[[nodiscard]] int64_t count_line_ends(ByteView text);

/// Without spaces, tabs and no-break spaces at either end.
[[nodiscard]] ByteView trim_slowly(ByteView text);
[[nodiscard]] inline ByteView trim(ByteView text) {
  const auto is_visible = [](char byte) { return static_cast<signed char>(byte) > ' '; };
  if (text.empty() || (is_visible(text.front()) && is_visible(text.back()))) return text;
  return trim_slowly(text);
}

}  // namespace weir::files
