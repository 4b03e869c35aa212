#include "sql/copy_rows.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <utility>

namespace weir::sql {
namespace {

/// Writes what `text` stands for at `out`, which may be its own start, and returns the end.
char* unescape(std::string_view text, char* out) {
  constexpr std::string_view letters = "bfnrtv";
  constexpr std::string_view meanings = "\b\f\n\r\t\v";
  for (const char* next = text.begin(); next != text.end();) {
    if (*next != '\\') {
      *out++ = *next++;
      continue;
    }
    if (++next == text.end()) break;
    const bool is_hex = *next == 'x';
    unsigned code = 0;
    const auto number =
        std::from_chars(next + (is_hex ? 1 : 0), next + std::min<ptrdiff_t>(3, text.end() - next),
                        code, is_hex ? 16 : 8);
    if (number.ec == std::errc()) {
      *out++ = static_cast<char>(code);
      next = number.ptr;
    } else {
      const size_t letter = letters.find(*next);
      *out++ = letter == std::string_view::npos ? *next : meanings[letter];
      ++next;
    }
  }
  return out;
}

/// The lowest set bit is in the first byte of `word` that equals `wanted`.
uint64_t mark_first(uint64_t word, char wanted) {
  constexpr uint64_t ones = 0x0101'0101'0101'0101;
  const uint64_t difference = word ^ (ones * static_cast<uint8_t>(wanted));
  return (difference - ones) & ~difference & (ones << 7);
}

}  // namespace

std::string unescape_copy_text(std::string_view text) {
  std::string plain(text);
  plain.resize(unescape(plain, plain.data()) - plain.data());
  return plain;
}

Outcome<void> CopyRowReader::read(std::span<CopyField> fields) {
  line_ = next_line_;
  field_count_ = 0;
  if (options_.format == CopyOptions::Format::binary) return read_binary(fields);
  for (bool has_more = true; has_more; ++field_count_) {
    if (field_count_ == fields.size()) {
      return refuse(Condition::bad_copy_file_format, "extra data after last expected column");
    }
    WEIR_LET(has_next, read_field(fields[field_count_], field_count_ + 1 == fields.size()));
    has_more = has_next;
  }
  if (field_count_ == fields.size()) return {};
  return refuse(Condition::bad_copy_file_format, "{}", missing_copy_data);
}

Outcome<void> CopyRowReader::skip() {
  line_ = next_line_;
  for (CopyField field;;) {
    WEIR_LET(has_next, read_field(field, false));
    if (!has_next) return {};
  }
}

void CopyRowReader::skip_blank_lines() {
  for (char* place = next_; place == end_ || ByteView(" \t\r\n").contains(*place); ++place) {
    if (place == end_) {
      next_ = end_;
      return;
    }
    if (*place != '\n') continue;
    next_ = place + 1;
    ++next_line_;
  }
}

inline Outcome<bool> CopyRowReader::read_field(CopyField& field, bool is_last) {
  if (options_.format == CopyOptions::Format::csv) return read_csv(field);
  if (options_.format == CopyOptions::Format::text || !is_last) return read_escaped(field);
  ByteView rest(next_, end_);
  rest = rest.substr(0, rest.find('\n'));
  if (rest.ends_with('\r')) rest.remove_suffix(1);
  field = {rest};
  next_ += rest.size();
  if (next_ != end_) next_ += *next_ == '\r' && next_ + 1 != end_ ? 2 : 1;
  ++next_line_;
  return false;
}

/// The next delimiter, line end or `special`, or the end of the block.
inline char* CopyRowReader::find_first_of(char special) const {
  static_assert(std::endian::native == std::endian::little);
  const char delimiter = options_.delimiter;
  char* place = next_;
  for (uint64_t word = 0; end_ - place >= 8; place += 8) {
    std::memcpy(&word, place, sizeof word);
    const uint64_t marks = mark_first(word, delimiter) | mark_first(word, special) |
                           mark_first(word, '\n') | mark_first(word, '\r');
    if (marks != 0) return place + std::countr_zero(marks) / 8;
  }
  return std::find_if(place, end_, [=](char byte) {
    return byte == delimiter || byte == special || byte == '\n' || byte == '\r';
  });
}

inline Outcome<bool> CopyRowReader::read_escaped(CopyField& field) {
  char* const start = next_;
  bool has_escapes = false;
  for (next_ = find_first_of('\\'); next_ != end_ && *next_ == '\\'; next_ = find_first_of('\\')) {
    has_escapes = true;
    if (++next_ == end_) break;
    // The splitter takes every line of the JSON format for a row.
    if (*next_ == '\n' && options_.format == CopyOptions::Format::json) break;
    if (*next_++ == '\n') ++next_line_;
  }
  field.text = {start, next_};
  field.is_null = field.text == options_.null;
  if (has_escapes && !field.is_null) field.text = {start, unescape(field.text, start)};
  return end_field();
}

inline Outcome<bool> CopyRowReader::read_csv(CopyField& field) {
  char* const start = next_;
  next_ = find_first_of(options_.quote);
  char* out = next_;
  field.is_quoted = false;
  while (next_ != end_ && *next_ == options_.quote) {
    field.is_quoted = true;
    WEIR_LET(unquoted_end, unquote(out));
    char* const stop = find_first_of(options_.quote);
    out = std::copy(std::exchange(next_, stop), stop, unquoted_end);
  }
  field.text = {start, out};
  field.is_null = !field.is_quoted && field.text == options_.null;
  return end_field();
}

/// Moves the content of the quotes that open at `next_` back to `out`, and returns its end.
Outcome<char*> CopyRowReader::unquote(char* out) {
  const char quote = options_.quote;
  const char escape = options_.escape;
  for (char* next = next_ + 1; next != end_; *out++ = *next++) {
    if (*next == escape && next + 1 != end_ && (next[1] == quote || next[1] == escape)) {
      ++next;
    } else if (*next == quote) {
      next_ = next + 1;
      return out;
    } else if (*next == '\n') {
      ++next_line_;
    }
  }
  return refuse(Condition::bad_copy_file_format, "unterminated CSV quoted field");
}

inline Outcome<bool> CopyRowReader::end_field() {
  if (next_ == end_) return false;
  const char ending = *next_++;
  if (ending == options_.delimiter) return true;
  const char last = ending == '\r' && next_ != end_ ? *next_++ : '\n';
  if (last != '\n') {
    return refuse(Condition::bad_copy_file_format,
                  "carriage return found in data; end lines with LF or CRLF, and {}",
                  options_.format == CopyOptions::Format::csv ? "quote a field that holds one"
                                                              : "write one in a field as \\r");
  }
  ++next_line_;
  return false;
}

/// The splitter has checked the lengths.
Outcome<void> CopyRowReader::read_binary(std::span<CopyField> fields) {
  const auto count = load_big_endian<int16_t>(next_);
  field_count_ = fields.size();
  if (std::cmp_not_equal(count, fields.size())) {
    return refuse(Condition::bad_copy_file_format, "row field count is {}, expected {}", count,
                  fields.size());
  }
  next_ += sizeof count;
  for (CopyField& field : fields) {
    const auto length = load_big_endian<int32_t>(next_);
    field = {ByteView(next_ + sizeof length, std::max(length, 0)), length < 0};
    next_ += sizeof length + field.text.size();
  }
  ++next_line_;
  return {};
}

}  // namespace weir::sql
