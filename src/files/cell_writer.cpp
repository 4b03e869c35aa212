#include "files/cell_writer.hpp"

#include <absl/strings/escaping.h>
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "files/json.hpp"
#include "files/words.hpp"

namespace weir::files {
namespace {

using words::put;

char* put_pair(char* out, char before, int value) {
  out[0] = before;
  out[1] = static_cast<char>('0' + value / 10);
  out[2] = static_cast<char>('0' + value % 10);
  return out + 3;
}

char* write_boolean(char* out, const Reading& cell) {
  if (const std::optional<bool> value = cell.boolean()) return put(out, *value ? "true" : "false");
  const auto spells = [&](ByteView word) { return cell.spells(word); };
  if (cell.text() == "1" || std::ranges::any_of(std::array{"t", "y", "yes", "on"}, spells)) {
    return put(out, "true");
  }
  if (cell.text() == "0" || std::ranges::any_of(std::array{"f", "n", "no", "off"}, spells)) {
    return put(out, "false");
  }
  return nullptr;
}

char* write_number(char* out, Reading& cell, Kind kind, DecimalMark mark) {
  const Number* const number = cell.number(mark);
  if (number == nullptr) {
    const std::optional<ByteView> word = parse_non_finite(cell.text());
    return word && kind == Kind::floating ? write_string(out, *word) : nullptr;
  }
  if (kind == Kind::floating && number->has_exponent) {
    const std::optional<double> value = number->to_double();
    return value ? std::to_chars(out, out + max_exponent, *value).ptr : nullptr;
  }
  if (kind == Kind::floating && number->fraction.empty() && !number->survives_as_double()) {
    return nullptr;
  }
  if (number->is_negative) *out++ = '-';
  out = put(out, number->whole);
  if (number->fraction.empty()) return out;
  if (kind == Kind::integer) {
    return number->fraction.find_first_not_of('0') == ByteView::npos ? out : nullptr;
  }
  *out++ = '.';
  return put(out, number->fraction);
}

char* write_clock(char* out, char before, const Moment& moment) {
  out = put_pair(put_pair(put_pair(out, before, moment.hour), ':', moment.minute), ':',
                 moment.second);
  if (moment.fraction.empty()) return out;
  *out++ = '.';
  return put(out, moment.needs_nanoseconds() ? moment.fraction : moment.fraction.substr(0, 6));
}

char* write_dated(char* out, const Moment& moment, const Binding& binding) {
  const Kind kind = binding.target.type.kind;
  const std::optional<Day> day = moment.has_date ? moment.day(binding.order) : std::nullopt;
  const int east = moment.minutes_east.value_or(0);
  if (!day || (kind != Kind::timestamptz && east != 0)) return nullptr;
  put_pair(out + 2, '0', day->year % 100);
  put_pair(out, '"', day->year / 100);
  out = put_pair(put_pair(out + 5, '-', day->month), '-', day->day);
  if (kind != Kind::date) {
    out = write_clock(out, 'T', moment);
  } else if (moment.hour + moment.minute + moment.second != 0 ||
             moment.fraction.find_first_not_of('0') != ByteView::npos) {
    return nullptr;
  }
  if (east != 0) {
    out = put_pair(out, east < 0 ? '-' : '+', std::abs(east) / 60);
    out = put_pair(out, ':', std::abs(east) % 60);
  } else if (kind == Kind::timestamptz) {
    *out++ = 'Z';
  }
  return put(out, "\"");
}

/// A smaller number is more likely a spreadsheet's count of days.
std::optional<Bytes> expand_epoch(const Number* number) {
  if (number == nullptr || number->is_negative) return std::nullopt;
  const std::optional<int> places = epoch_places(number->whole.size());
  if (!places) return std::nullopt;
  const ByteView seconds = number->whole.substr(0, number->whole.size() - *places);
  std::time_t instant = 0;
  std::from_chars(seconds.begin(), seconds.end(), instant);
  const Bytes fraction = Bytes(number->whole.substr(seconds.size())).append(number->fraction);
  return fmt::format("{:%FT%T}{}{}Z", fmt::gmtime(instant), fraction.empty() ? "" : ".", fraction);
}

char* write_moment(char* out, Reading& cell, const Binding& binding) {
  const Kind kind = binding.target.type.kind;
  if (const Moment* const moment = cell.moment()) {
    if (kind != Kind::time) return write_dated(out, *moment, binding);
    return moment->has_date ? nullptr : put(write_clock(out, '"', *moment), "\"");
  }
  if (kind == Kind::time) return nullptr;
  if (cell.text() == "infinity" || cell.text() == "-infinity")
    return write_string(out, cell.text());
  std::optional<Bytes> spelled = expand_compact_date(cell.text());
  if (!spelled) spelled = expand_epoch(cell.number(binding.mark));
  Moment moment;
  return spelled && parse_moment(*spelled, moment) ? write_dated(out, moment, binding) : nullptr;
}

char* write_blob(char* out, ByteView text) {
  Bytes bytes(text);
  if (text.starts_with("\\x") && !absl::HexStringToBytes(text.substr(2), &bytes)) return nullptr;
  return write_string(out, absl::Base64Escape(bytes));
}

char* write_escape(char* out, char byte) {
  constexpr ByteView named = "\"\\\n\r\t";
  constexpr ByteView letters = "\"\\nrt";
  const size_t place = named.find(byte);
  if (place == ByteView::npos) return fmt::format_to(out, "\\u{:04x}", static_cast<int>(byte));
  *out++ = '\\';
  *out++ = letters[place];
  return out;
}

}  // namespace

char* write_string(char* out, ByteView text) {
  *out++ = '"';
  while (text.size() >= sizeof(uint64_t)) {
    const uint64_t word = words::load(text.data());
    if ((words::below(word, ' ') | words::equal(word, '"') | words::equal(word, '\\')) != 0) break;
    std::memcpy(out, &word, sizeof word);
    out += sizeof word;
    text.remove_prefix(sizeof word);
  }
  for (const char byte : text) {
    if (static_cast<uint8_t>(byte) >= ' ' && byte != '"' && byte != '\\') [[likely]] {
      *out++ = byte;
    } else {
      out = write_escape(out, byte);
    }
  }
  *out++ = '"';
  return out;
}

char* write_value(char* out, Reading& cell, const Binding& binding) {
  const Kind kind = binding.target.type.kind;
  if (is_numeric(kind)) return write_number(out, cell, kind, binding.mark);
  if (is_dated(kind) || kind == Kind::time) return write_moment(out, cell, binding);
  if (kind == Kind::boolean) return write_boolean(out, cell);
  if (kind == Kind::blob) return write_blob(out, cell.text());
  if (kind == Kind::json && is_json(cell.text())) return put(out, on_one_line(cell.text()));
  return write_string(out, cell.text());
}

std::string_view describe(Kind kind) {
  switch (kind) {
    case Kind::boolean:
      return "true or false";
    case Kind::integer:
      return "a whole number";
    case Kind::floating:
      return "a number that fits a double";
    case Kind::date:
      return "a date";
    case Kind::time:
      return "a time of day";
    case Kind::timestamp:
      return "a date and time without a zone";
    case Kind::timestamptz:
      return "a date and time";
    case Kind::blob:
      return "hexadecimal";
    default:
      return "a number";
  }
}

}  // namespace weir::files
