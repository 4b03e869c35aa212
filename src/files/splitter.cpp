#include "files/splitter.hpp"

#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "files/words.hpp"

namespace weir::files {

int64_t count_line_ends(ByteView text) {
  int64_t count = 0;
  char previous = 0;
  for (const char byte : text) {
    count += byte == '\r' || (byte == '\n' && previous != '\r') ? 1 : 0;
    previous = byte;
  }
  return count;
}

ByteView trim_slowly(ByteView text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const ByteView space : {" ", "\t", "\xc2\xa0"}) {
      text = absl::StripSuffix(absl::StripPrefix(text, space), space);
    }
  }
  return text;
}

Splitter::Splitter(ByteView text, char delimiter, int64_t first_line)
    : next_(text.data()),
      end_(text.data() + text.size()),
      delimiter_(delimiter),
      next_line_(first_line),
      row_start_(next_) {}

Splitter::Step Splitter::next() {
  for (follows_gap_ = false; next_ != end_; follows_gap_ = true) {
    const Step step = split_row();
    if (step != Step::row) return step;
    if (std::ranges::any_of(cells_, [](const Cell& cell) { return !cell.text.empty(); })) {
      return step;
    }
  }
  return Step::end;
}

Splitter::Step Splitter::split_row() {
  cells_.clear();
  if (!unescaped_.empty()) unescaped_.clear();
  row_start_ = next_;
  row_line_ = next_line_;
  while (true) {
    if (cells_.size() == max_cells) return Step::too_many_cells;
    next_ = skip_spaces(next_);
    if (next_ == end_ || *next_ != '"') {
      take_plain();
    } else if (!take_quoted()) {
      return Step::unclosed_quote;
    }
    if (next_ == end_) return Step::row;
    const char ending = *next_++;
    if (ending == delimiter_) continue;
    if (ending == '\r' && next_ != end_ && *next_ == '\n') ++next_;
    ++next_line_;
    return Step::row;
  }
}

[[gnu::always_inline]] inline void Splitter::take_plain() {
  const char* stop = next_;
  for (; end_ - stop >= 8; stop += 8) {
    const uint64_t word = words::load(stop);
    if (const uint64_t mask = words::equal(word, delimiter_) | words::below(word, '\r' + 1)) {
      stop += words::first_marked(mask);
      break;
    }
  }
  while (!ends_cell(stop)) ++stop;
  cells_.emplace_back().text = trim(ByteView(next_, stop));
  next_ = stop;
}

bool Splitter::take_quoted() {
  const ByteView inside(next_ + 1, end_);
  const size_t first_quote = inside.find('"');
  size_t closing = first_quote;
  while (closing != ByteView::npos && inside.substr(closing + 1).starts_with('"')) {
    closing = inside.find('"', closing + 2);
  }
  if (closing == ByteView::npos) return false;
  ByteView text = inside.substr(0, closing);
  const bool spans_lines = text.contains('\n') || text.contains('\r');
  const char* const after = skip_spaces(&inside[closing] + 1);
  if (!ends_cell(after)) {
    // On a later line, it is more likely the quote that opens another cell.
    if (spans_lines) return false;
    take_plain();
    return true;
  }
  if (spans_lines) next_line_ += count_line_ends(text);
  if (closing != first_quote) {
    text = unescaped_.emplace_back(absl::StrReplaceAll(text, {{"\"\"", "\""}}));
  }
  cells_.push_back({text, true});
  next_ = after;
  return true;
}

inline const char* Splitter::skip_spaces(const char* from) const {
  while (from != end_ && (*from == ' ' || *from == '\t') && *from != delimiter_) ++from;
  return from;
}

inline bool Splitter::ends_cell(const char* place) const {
  return place == end_ || *place == delimiter_ || *place == '\n' || *place == '\r';
}

}  // namespace weir::files
