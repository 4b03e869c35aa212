#include "files/heading.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <ranges>

#include "files/reading.hpp"
#include "files/splitter.hpp"

namespace weir::files {
namespace {

constexpr size_t max_head_rows = 200;
constexpr size_t max_head_bytes = 256 * kib;
constexpr size_t max_title_rows = 40;
/// How many rows below a name show what its column holds.
constexpr size_t telling_rows = 8;

enum class Look { empty, text, number, moment, boolean };

Look look_of(ByteView text) {
  if (text.empty()) return Look::empty;
  Reading cell;
  cell.reset(text);
  if (cell.boolean()) return Look::boolean;
  if (cell.number(DecimalMark::point) || cell.number(DecimalMark::comma)) return Look::number;
  return cell.moment() != nullptr ? Look::moment : Look::text;
}

bool is_year(ByteView text) {
  int year = 0;
  return text.size() == 4 && absl::SimpleAtoi(text, &year) && year >= 1900 && year <= 2100;
}

struct HeadRow {
  std::vector<std::string> texts;
  std::vector<Look> looks;
  /// From the row's start to the end of the file.
  ByteView from_here;
  int64_t line = 0;
  bool follows_gap = false;
  bool is_all_quoted = true;
  /// The cells that are not empty, those that are not text either, and those up to the last filled.
  size_t filled = 0;
  size_t typed = 0;
  size_t extent = 0;

  [[nodiscard]] size_t width() const { return texts.size(); }
};

/// The first rows of a file, as one delimiter cuts them.
class Head {
 public:
  Head(ByteView text, char delimiter, int64_t first_line) : delimiter_(delimiter) {
    Splitter splitter(text, delimiter, first_line);
    while (rows_.size() < max_head_rows &&
           (rows_.size() < 3 || text.size() - splitter.rest().size() < max_head_bytes)) {
      const Splitter::Step step = splitter.next();
      if (step == Splitter::Step::end) break;
      if (step != Splitter::Step::row) {
        unread_ = {splitter.row_text().begin(), text.end()};
        unread_line_ = splitter.line();
        break;
      }
      add(splitter, text);
    }
    usual_width_ = most_common(&HeadRow::width);
    usual_extent_ = most_common(&HeadRow::extent);
  }

  /// Greater for the delimiter that makes the better table.
  [[nodiscard]] std::pair<size_t, size_t> merit() const {
    if (usual_width_ < 2) return {};
    std::pair<size_t, size_t> rows_and_values;
    for (const HeadRow& row : rows_) {
      // A row with more cells or fewer, if the delimiter is in it, is a mistake to be named later.
      rows_and_values.first += row.width() == usual_width_ ? 2 : row.width() > 1 ? 1 : 0;
      rows_and_values.second += row.typed;
    }
    return rows_and_values;
  }

  /// As a column of numbers with decimal commas is, when cut at commas.
  [[nodiscard]] bool is_one_column_cut_up() const {
    const auto is_number = [](const HeadRow& row) {
      std::string joined = row.texts[0];
      for (const std::string& text : row.texts | std::views::drop(1)) joined += ',' + text;
      return look_of(joined) == Look::number;
    };
    return delimiter_ == ',' && !rows_.empty() && rows_[0].width() == 1 &&
           std::ranges::all_of(rows_ | std::views::drop(1), is_number);
  }

  [[nodiscard]] Heading heading(const Options& options) const {
    Heading heading{.delimiter = delimiter_, .body = unread_, .body_line = unread_line_};
    if (rows_.empty()) return heading;
    const bool is_told = options.skipped_lines || options.lacks_header;
    const size_t first = is_told ? 0 : spare_header(find_first_row());
    const HeadRow& row = rows_[first];
    heading.has_header = is_told ? !options.lacks_header : is_header(first);
    heading.names = heading.has_header ? row.texts : std::vector<std::string>(row.width());
    if (const size_t start = first + (heading.has_header ? 1 : 0); start < rows_.size()) {
      heading.body = rows_[start].from_here;
      heading.body_line = rows_[start].line;
      heading.quotes_every_cell =
          std::ranges::all_of(rows_ | std::views::drop(start), &HeadRow::is_all_quoted);
    }
    if (first > 0) {
      heading.first_title_line = rows_[0].line;
      heading.last_title_line = rows_[first - 1].line;
    }
    heading.is_evident = is_evident(first, heading.has_header);
    return heading;
  }

 private:
  void add(const Splitter& splitter, ByteView text) {
    HeadRow& row = rows_.emplace_back();
    row.from_here = {splitter.row_text().begin(), text.end()};
    row.line = splitter.line();
    row.follows_gap = splitter.follows_gap();
    for (const Cell& cell : splitter.cells()) {
      const Look look = row.looks.emplace_back(look_of(row.texts.emplace_back(trim(cell.text))));
      row.is_all_quoted &= cell.is_quoted;
      if (look == Look::empty) continue;
      ++row.filled;
      row.typed += look == Look::text ? 0 : 1;
      row.extent = row.width();
    }
  }

  /// The larger of two that are as common. Rows of one cell do not count if wider ones come
  /// last, as they may be a long title.
  [[nodiscard]] size_t most_common(auto measure) const {
    std::map<size_t, size_t> counts;
    for (const HeadRow& row : rows_) ++counts[std::invoke(measure, row)];
    const auto is_several = [&](const HeadRow& row) { return std::invoke(measure, row) > 1; };
    if (counts.size() > 1 && counts[1] <= max_title_rows &&
        std::ranges::all_of(rows_ | std::views::reverse | std::views::take(2), is_several)) {
      counts.erase(1);
    }
    std::pair<size_t, size_t> best;
    for (const auto& [value, count] : counts) best = std::max(best, {count, value});
    return best.second;
  }

  /// What the rows just below `above` have in a column, if they agree.
  [[nodiscard]] Look look_below(size_t above, size_t column) const {
    Look found = Look::empty;
    for (const HeadRow& row :
         rows_ | std::views::drop(above + 1) | std::views::take(telling_rows)) {
      if (column >= row.width() || row.looks[column] == Look::empty) continue;
      if (found != Look::empty && found != row.looks[column]) return Look::text;
      found = row.looks[column];
    }
    return found;
  }

  /// The columns whose values differ in kind from this row's cell, and those that do not.
  [[nodiscard]] std::pair<size_t, size_t> unlike_and_like(size_t index) const {
    const HeadRow& row = rows_[index];
    const bool has_years = std::ranges::count_if(row.texts, is_year) >= 2;
    std::pair<size_t, size_t> votes;
    for (size_t column = 0; column < row.width(); ++column) {
      const Look look = row.looks[column];
      const Look below = look_below(index, column);
      if (look == Look::empty || below == Look::empty) continue;
      const bool names_year = has_years && is_year(row.texts[column]) &&
                              column < rows_[index + 1].width() &&
                              !is_year(rows_[index + 1].texts[column]);
      if (below != Look::text && (look != below || names_year)) {
        ++votes.first;
      } else if (look != Look::text) {
        ++votes.second;
      }
    }
    return votes;
  }

  [[nodiscard]] bool is_header(size_t index) const {
    const auto [unlike, like] = unlike_and_like(index);
    // pandas numbers the columns that have no names, after an empty cell over its index.
    const std::vector<std::string>& texts = rows_[index].texts;
    if (texts.size() > 1 && texts[0].empty() && texts[1] == "0" &&
        texts.back() == std::to_string(texts.size() - 2))
      return true;
    return rows_[index].typed == 0 || (unlike > 0 && unlike >= like);
  }

  [[nodiscard]] bool heads_values(size_t index) const {
    const auto [unlike, like] = unlike_and_like(index);
    return unlike > 0 && like == 0;
  }

  /// The header, or without one the first row of data.
  [[nodiscard]] size_t find_first_row() const {
    const auto places = std::views::iota(size_t{0}, std::min(rows_.size(), max_title_rows));
    const auto all_above = [&](size_t index, auto test) {
      return std::ranges::all_of(rows_ | std::views::take(index), test);
    };
    const auto is_wide = [&](size_t index) {
      return rows_[index].extent >= usual_extent_ &&
             rows_[index].filled >= std::min<size_t>(2, usual_extent_);
    };
    const auto sure = std::ranges::find_if(
        places, [&](size_t index) { return is_wide(index) && heads_values(index); });
    if (sure != places.end() &&
        all_above(*sure,
                  [&](const HeadRow& row) {
                    const HeadRow& header = rows_[*sure];
                    return row.filled < header.filled || (header.follows_gap && row.filled <= 2) ||
                           (row.width() != header.width() && header.width() == usual_width_);
                  }) &&
        (*sure == 0 || !heads_values(0) || rows_[0].filled <= 2)) {
      return *sure;
    }
    const auto wide = std::ranges::find_if(places, is_wide);
    if (wide == places.end() || *wide == 0) return 0;
    if (!is_header(*wide) && rows_[*wide - 1].filled > 1) return *wide - 1;
    const bool are_titles = all_above(*wide, [&](const HeadRow& row) {
      const HeadRow& first = rows_[*wide];
      return row.width() != first.width() || (row.filled == 1 && row.typed == 0) ||
             (first.follows_gap && row.filled <= 2);
    });
    return are_titles ? *wide : 0;
  }

  /// The row above `found` that is more likely a header than a title, or else `found`. If it does
  /// not fit the rows below, that is then an error rather than a loss.
  [[nodiscard]] size_t spare_header(size_t found) const {
    const HeadRow& first = rows_[found];
    const bool is_sure = heads_values(found);
    const bool is_prose =
        first.from_here.substr(0, first.from_here.find_first_of("\r\n")).contains(", ");
    size_t chosen = found;
    for (size_t below = found; below > 0 && !rows_[below].follows_gap; --below) {
      const HeadRow& row = rows_[below - 1];
      if (row.texts[0].starts_with('#')) break;
      const bool lacks_one_name =
          row.width() == first.width() && row.filled + 1 == row.width() &&
          (row.texts.front().empty() || (row.texts.back().empty() && !is_sure));
      const bool is_narrower =
          !is_sure && row.width() < first.width() && (row.filled > 1 || is_prose);
      if (!lacks_one_name && !is_narrower) break;
      chosen = below - 1;
    }
    return chosen;
  }

  [[nodiscard]] bool is_evident(size_t first, bool has_header) const {
    const HeadRow& row = rows_[first];
    if (row.width() < 2) return false;
    const auto any_text = [&](auto test) { return std::ranges::any_of(row.texts, test); };
    if (first + 1 == rows_.size()) {
      return first == 0 && has_header && !row.from_here.contains(' ') &&
             !any_text([](ByteView text) { return text.contains(':'); });
    }
    const size_t like_first = std::ranges::count(rows_, row.width(), &HeadRow::width);
    if (rows_[first + 1].width() < row.width() && like_first * 2 <= rows_.size()) return false;
    if (first > 0) return has_header && like_first * 10 >= (rows_.size() - first) * 9;
    // The lines of a log have clock times amid other text, or with a comma before the milliseconds.
    if (!has_header && delimiter_ == ',' && row.texts[0].contains(':') &&
        row.looks[1] == Look::text && absl::ascii_isdigit(row.texts[1].front())) {
      return false;
    }
    return (has_header && heads_values(first)) || !any_text([](ByteView text) {
             return text.contains(':') && look_of(text) == Look::text;
           });
  }

  char delimiter_;
  std::vector<HeadRow> rows_;
  /// From a row that cannot be cut on.
  ByteView unread_;
  int64_t unread_line_ = 1;
  size_t usual_width_ = 0;
  size_t usual_extent_ = 0;
};

ByteView take_line(ByteView& text) {
  const ByteView line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  absl::ConsumePrefix(&text, "\r");
  absl::ConsumePrefix(&text, "\n");
  return line;
}

/// Excel's way for a file to name its delimiter.
std::optional<char> declared_delimiter(ByteView text) {
  absl::ConsumePrefix(&text, "\"");
  if (!absl::StartsWithIgnoreCase(text, "sep=")) return std::nullopt;
  const ByteView line = take_line(text).substr(4);
  if (line.empty() || line.find_first_not_of(std::string{line[0], '"'}) != ByteView::npos)
    return {};
  return line[0];
}

}  // namespace

Heading find_heading(ByteView text, const Options& options) {
  absl::ConsumePrefix(&text, "\xef\xbb\xbf");
  const std::optional<char> declared = declared_delimiter(text);
  int64_t line = 1;
  const int64_t skipped = std::max<int64_t>(options.skipped_lines.value_or(0), declared ? 1 : 0);
  for (; line <= skipped && !text.empty(); ++line) take_line(text);

  for (int64_t left = options.footer_lines; left > 0 && !text.empty(); --left) {
    text = text.substr(0, text.find_last_of("\r\n", text.find_last_not_of("\r\n\t ,;|")) + 1);
  }

  std::optional<char> delimiter = options.delimiter ? options.delimiter : declared;
  if (!delimiter && options.format == Format::tsv) delimiter = '\t';
  if (delimiter) {
    Heading heading = Head(text, *delimiter, line).heading(options);
    heading.is_evident = true;
    return heading;
  }
  Head best(text, ',', line);
  for (const char other : {'\t', ';', '|'}) {
    Head rival(text, other, line);
    // Commas are the likelier to be part of a value, so they lose a tie.
    const bool is_better =
        other == '|' ? rival.merit() > best.merit() : rival.merit() >= best.merit();
    if (is_better && rival.merit().first > 0) best = std::move(rival);
  }
  if (best.is_one_column_cut_up()) best = Head(text, ';', line);
  return best.heading(options);
}

}  // namespace weir::files
