#include "cli/table_printer.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <utf8proc_wrapper.hpp>

#include "cli/wire_types.hpp"

namespace weir::cli {
namespace {

/// Stands for the column names where a row's number is expected.
constexpr int names_row = -1;
/// One long value should not pad every other row to its length.
constexpr size_t widest_column = 120;
constexpr size_t narrowest_wrapped_column = 20;
constexpr size_t gutter_width = 3;

/// One line of a value on the screen.
struct Piece {
  std::string text;
  size_t width = 0;
  char marker = ' ';
};

size_t grapheme_width(std::string_view grapheme) {
  constexpr std::string_view emoji_selector = "\ufe0f";
  constexpr std::string_view flag_letter = "\xf0\x9f\x87";
  if (grapheme.contains(emoji_selector) || grapheme.starts_with(flag_letter)) return 2;
  return duckdb::Utf8Proc::RenderWidth(grapheme.data(), grapheme.size(), 0);
}

void wrap_line(std::string line, size_t most, std::vector<Piece>& pieces) {
  if (line.size() <= most && std::ranges::all_of(line, absl::ascii_isascii)) {
    const size_t width = line.size();
    pieces.push_back({std::move(line), width});
    return;
  }
  pieces.emplace_back();
  for (const auto [start, end] : duckdb::Utf8Proc::GraphemeClusters(line.data(), line.size())) {
    const std::string_view grapheme = std::string_view(line).substr(start, end - start);
    const size_t width = grapheme_width(grapheme);
    if (pieces.back().width + width > most) {
      pieces.back().marker = '.';
      pieces.emplace_back();
    }
    pieces.back().text += grapheme;
    pieces.back().width += width;
  }
}

void cut_into_pieces(const PGresult* rows, int row, int column, size_t most,
                     std::vector<Piece>& pieces) {
  pieces.clear();
  if (row == names_row) {
    wrap_line(escape_controls(PQfname(rows, column), Layout::escaped), most, pieces);
    return;
  }
  const std::string_view text(PQgetvalue(rows, row, column), PQgetlength(rows, row, column));
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    if (!pieces.empty()) pieces.back().marker = '+';
    wrap_line(escape_controls(line, Layout::escaped), most, pieces);
  }
}

void append_padded(std::string& line, const Piece& piece, size_t width, bool is_to_right) {
  const size_t padding = width - std::min(width, piece.width);
  if (is_to_right) line.append(padding, ' ');
  line += piece.text;
  if (!is_to_right) line.append(padding, ' ');
  line += piece.marker;
}

void end_line(std::string& line) {
  absl::StripTrailingAsciiWhitespace(&line);
  line += '\n';
}

}  // namespace

void TablePrinter::print(const PGresult* rows) {
  measure(rows);
  const bool fits = fit();
  if (!std::exchange(has_started_, true)) {
    if (expansion_ == Expansion::if_too_wide && !fits && PQntuples(rows) > 0) {
      expansion_ = Expansion::on;
    }
    if (expansion_ != Expansion::on) {
      print_row(rows, names_row);
      print_rule();
    }
  }
  for (int row = 0; row < PQntuples(rows); ++row) {
    expansion_ == Expansion::on ? print_expanded(rows, row) : print_row(rows, row);
  }
}

void TablePrinter::measure(const PGresult* rows) {
  columns_.resize(PQnfields(rows));
  std::vector<Piece> pieces;
  for (int place = 0; place < PQnfields(rows); ++place) {
    Column& column = columns_[place];
    column.is_number = files::is_numeric(kind_of(PQftype(rows, place)));
    for (int row = names_row; row < PQntuples(rows); ++row) {
      cut_into_pieces(rows, row, place, SIZE_MAX, pieces);
      for (const Piece& piece : pieces) column.needed = std::max(column.needed, piece.width);
    }
  }
}

bool TablePrinter::fit() {
  const auto limit_to = [&](size_t most) {
    size_t total = 0;
    for (Column& column : columns_) {
      column.width = std::min(column.needed, column.is_number ? widest_column : most);
      total += column.width + gutter_width;
    }
    return total - 1;
  };
  for (size_t most = terminal_width_.value_or(0); most >= narrowest_wrapped_column; --most) {
    wraps_ = limit_to(most) <= *terminal_width_;
    if (wraps_) return true;
  }
  limit_to(widest_column);
  return !terminal_width_;
}

void TablePrinter::print_row(const PGresult* rows, int row) {
  thread_local std::vector<std::vector<Piece>> cells;
  cells.resize(columns_.size());
  size_t height = 1;
  for (int place = 0; place < std::ssize(columns_); ++place) {
    cut_into_pieces(rows, row, place, wraps_ ? columns_[place].width : SIZE_MAX, cells[place]);
    height = std::max(height, cells[place].size());
  }
  const Piece blank;
  std::string line;
  for (size_t level = 0; level < height; ++level) {
    line.clear();
    for (size_t place = 0; place < columns_.size(); ++place) {
      line += place > 0 ? "| " : " ";
      append_padded(line, level < cells[place].size() ? cells[place][level] : blank,
                    columns_[place].width, columns_[place].is_number);
    }
    end_line(line);
    output_.write(line);
  }
}

void TablePrinter::print_rule() {
  std::string rule;
  for (const Column& column : columns_) {
    rule += (rule.empty() ? "" : "+") + std::string(column.width + 2, '-');
  }
  output_.write(rule + '\n');
}

void TablePrinter::print_expanded(const PGresult* rows, int row) {
  std::vector<Piece> names;
  std::vector<Piece> pieces;
  size_t name_width = 0;
  size_t value_width = 0;
  for (int place = 0; place < std::ssize(columns_); ++place) {
    cut_into_pieces(rows, names_row, place, SIZE_MAX, pieces);
    name_width = std::max(name_width, names.emplace_back(pieces.front()).width);
    value_width = std::max(value_width, columns_[place].needed);
  }
  const size_t taken = name_width + gutter_width + 1;
  const bool wraps = terminal_width_ >= taken + narrowest_wrapped_column;
  value_width = std::min(value_width, wraps ? *terminal_width_ - taken : widest_column);
  output_.write(fmt::format("{:-<{}}\n", fmt::format("-[ row {} ]", ++expanded_count_),
                            name_width + gutter_width + value_width));
  for (int place = 0; place < std::ssize(columns_); ++place) {
    cut_into_pieces(rows, row, place, wraps ? value_width : SIZE_MAX, pieces);
    for (const Piece& piece : pieces) {
      std::string line;
      append_padded(line, std::exchange(names[place], {}), name_width, false);
      line += "| ";
      append_padded(line, piece, value_width, false);
      end_line(line);
      output_.write(line);
    }
  }
}

}  // namespace weir::cli
