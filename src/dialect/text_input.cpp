#include "dialect/text_input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "dialect/lexer.hpp"
#include "dialect/values.hpp"

namespace weir::sql {
namespace {

constexpr std::string_view input_blanks = " \t\n\r\v\f";
constexpr std::string_view input_digits = "0123456789";

/// Removes and returns the leading characters that are among `set`.
std::string_view take_run(std::string_view& text, std::string_view set) {
  const std::string_view run = text.substr(0, text.find_first_not_of(set));
  text.remove_prefix(run.size());
  return run;
}

bool take_character(std::string_view& text, char wanted) {
  if (!text.starts_with(wanted)) return false;
  text.remove_prefix(1);
  return true;
}

std::string_view without_blanks(std::string_view text) {
  take_run(text, input_blanks);
  return text.substr(0, text.find_last_not_of(input_blanks) + 1);
}

std::optional<ArrayElement> take_inner_array(std::string_view& rest) {
  bool in_quotes = false;
  for (size_t at = 0, depth = 0; at < rest.size(); ++at) {
    if (rest[at] == '\\') {
      ++at;
    } else if (rest[at] == '"') {
      in_quotes = !in_quotes;
    } else if (!in_quotes && rest[at] == '{') {
      ++depth;
    } else if (!in_quotes && rest[at] == '}' && --depth == 0) {
      ArrayElement inner{ArrayElement::Kind::array, std::string(rest.substr(0, at + 1))};
      rest.remove_prefix(at + 1);
      return inner;
    }
  }
  return std::nullopt;
}

std::optional<ArrayElement> take_element(std::string_view& rest) {
  if (rest.starts_with('{')) return take_inner_array(rest);
  const bool is_quoted = take_character(rest, '"');
  const std::string_view ends = is_quoted ? "\"" : "\"{},";
  ArrayElement element{ArrayElement::Kind::value};
  // Blanks at the end count only if they are quoted or escaped.
  size_t kept = 0;
  bool has_escape = false;
  while (!rest.empty() && !ends.contains(rest.front())) {
    const bool is_escaped = take_character(rest, '\\');
    if (rest.empty()) return std::nullopt;
    has_escape |= is_escaped;
    element.text += rest.front();
    if (is_quoted || is_escaped || !input_blanks.contains(rest.front())) kept = element.text.size();
    rest.remove_prefix(1);
  }
  if (is_quoted ? !take_character(rest, '"') : kept == 0) return std::nullopt;
  element.text.resize(kept);
  if (!is_quoted && !has_escape && equal_ignoring_case(element.text, "null")) {
    element.kind = ArrayElement::Kind::null;
  }
  return element;
}

/// Whether `text` ends at its seconds, or has an offset straight after them, as nearly all do.
bool is_plain_moment(std::string_view text) {
  if (text.size() == 10) return text[4] == '-' && text[7] == '-';
  return text.size() >= 19 && text[13] == ':' && text[16] == ':' && !text.substr(19).contains(' ');
}

/// What follows a time, with an offset straight after it and counted east.
std::string respell_zone(std::string_view zone) {
  std::string_view rest = without_blanks(zone);
  const std::string prefix = to_lower(rest.substr(0, 3));
  const bool counts_west = prefix == "utc" || prefix == "gmt";
  if (counts_west) rest.remove_prefix(3);
  const bool has_minus = take_character(rest, '-');
  if (!has_minus && !take_character(rest, '+')) return std::string(zone);
  const bool is_short = rest.size() == 1 || rest.find(':') == 1;
  return fmt::format("{}{}{}", has_minus == counts_west ? '+' : '-', is_short ? "0" : "", rest);
}

/// Moves the AM or PM at the start of `rest` into the hour of `time`. DuckDB would ignore it.
void take_half_day(std::string& time, std::string_view& rest) {
  const std::string_view after = without_blanks(rest);
  const std::string half = to_lower(after.substr(0, after.find_first_of(" +-")));
  if (half != "am" && half != "pm") return;
  unsigned hour = 0;
  const char* const hour_end = std::from_chars(time.data(), time.data() + time.size(), hour).ptr;
  // An hour past 12 becomes one that is out of range.
  hour = hour > 12 ? 99 : hour % 12 + (half == "pm" ? 12 : 0);
  time.replace(0, hour_end - time.data(), fmt::format("{:02}", hour));
  rest = after.substr(half.size());
}

constexpr int64_t second_length = 1'000'000;
constexpr int64_t day_length = 86'400 * second_length;

/// One of months, days and microseconds is not zero.
struct IntervalUnit {
  /// Each between spaces.
  std::string_view names;
  Interval length;
};

constexpr IntervalUnit interval_units[] = {
    {" us usec usecs microsecond microseconds ", {0, 0, 1}},
    {" ms msec msecs millisecond milliseconds ", {0, 0, 1000}},
    {" s sec secs second seconds ", {0, 0, second_length}},
    {" m min mins minute minutes ", {0, 0, 60 * second_length}},
    {" h hr hrs hour hours ", {0, 0, 3600 * second_length}},
    {" d day days ", {0, 1, 0}},
    {" w week weeks ", {0, 7, 0}},
    {" mon mons month months ", {1, 0, 0}},
    {" y yr yrs year years ", {12, 0, 0}},
    {" decade decades ", {120, 0, 0}},
    {" century centuries ", {1200, 0, 0}},
    {" millennium millennia ", {12'000, 0, 0}}};

class IntervalReader {
 public:
  explicit IntervalReader(std::string_view lowered) : rest_(without_blanks(lowered)) {}

  std::optional<std::string> read() {
    const bool is_iso = take_character(rest_, 'p');
    take_character(rest_, '@');
    const int sign = rest_.ends_with(" ago") ? -1 : 1;
    if (sign < 0) rest_.remove_suffix(4);
    do {
      if (!(is_iso ? read_iso_part() : read_part())) return std::nullopt;
      take_run(rest_, " ,");
    } while (!rest_.empty());
    return fmt::format("{} months {} days {} microseconds", sign * months_, sign * days_,
                       sign * microseconds_);
  }

 private:
  struct Amount {
    int sign = 1;
    int64_t whole = 0;
    double fraction = 0;
  };

  std::optional<Amount> take_amount(int sign) {
    Amount amount{sign};
    const std::string_view whole = take_run(rest_, input_digits);
    const std::string_view fraction = rest_.starts_with('.') ? take_run(rest_, ".0123456789") : "";
    const auto reads = [](std::string_view text, auto& number) {
      const auto read = std::from_chars(text.begin(), text.end(), number);
      return text.empty() || (read.ec == std::errc() && read.ptr == text.end());
    };
    if (whole.empty() && fraction.empty()) return std::nullopt;
    if (!reads(whole, amount.whole) || !reads(fraction, amount.fraction)) return std::nullopt;
    return amount;
  }

  std::optional<Amount> take_signed_amount() {
    take_run(rest_, " ");
    const bool is_negative = take_character(rest_, '-');
    if (!is_negative) take_character(rest_, '+');
    return take_amount(is_negative ? -1 : 1);
  }

  /// A fraction of a year is whole months, and any other passes down to days and time.
  bool add(const std::optional<Amount>& amount, std::string_view name) {
    const std::string spaced = fmt::format(" {} ", name);
    const auto* unit = std::ranges::find_if(
        interval_units, [&](const IntervalUnit& known) { return known.names.contains(spaced); });
    if (!amount || unit == std::end(interval_units)) return false;
    const auto [months, days, microseconds] = unit->length;
    const Int128 whole = Int128{amount->sign} * amount->whole;
    const double fraction = amount->sign * amount->fraction;
    const double extra_days = fraction * (months == 1 ? 30 : days);
    const double extra_time = fraction * static_cast<double>(microseconds) +
                              (extra_days - std::trunc(extra_days)) * day_length;
    months_ += whole * months + (months > 1 ? std::llrint(fraction * months) : 0);
    days_ += whole * days + static_cast<int64_t>(extra_days);
    microseconds_ += whole * microseconds + std::llrint(extra_time);
    return true;
  }

  bool add_below(int64_t limit, int sign, std::string_view name) {
    const std::optional<Amount> amount = take_amount(sign);
    return amount && amount->whole < limit && add(amount, name);
  }

  bool read_part() {
    const std::optional<Amount> amount = take_signed_amount();
    if (!amount) return false;
    if (take_character(rest_, '-')) return add(amount, "y") && add_below(12, amount->sign, "mon");
    if (take_character(rest_, ':')) {
      const std::string_view clock = rest_.substr(0, rest_.find(' '));
      if (clock.contains('.') && !clock.contains(':')) {
        return add(amount, "m") && add_below(61, amount->sign, "s");
      }
      return add(amount, "h") && add_below(60, amount->sign, "m") &&
             (!take_character(rest_, ':') || add_below(61, amount->sign, "s"));
    }
    take_run(rest_, " ");
    const std::string_view name = take_run(rest_, "abcdefghijklmnopqrstuvwxyz");
    if (!name.empty()) return add(amount, name);
    return rest_.empty() ? add(amount, "s") : rest_.contains(':') && add(amount, "d");
  }

  bool read_iso_part() {
    in_time_ |= take_character(rest_, 't');
    const std::optional<Amount> amount = take_signed_amount();
    const std::string_view name = take_run(rest_, in_time_ ? "hms" : "ymwd");
    return add(amount, name == "m" && !in_time_ ? "mon" : name);
  }

  std::string_view rest_;
  bool in_time_ = false;
  Int128 months_ = 0;
  Int128 days_ = 0;
  Int128 microseconds_ = 0;
};

}  // namespace

Outcome<void> check_array_length(size_t elements) {
  if (elements <= max_array_elements) return {};
  return refuse(Condition::program_limit_exceeded, "an array can have at most {} elements",
                max_array_elements);
}

std::unexpected<Failure> refuse_dimensions() {
  return refuse(Condition::feature_not_supported,
                "an array has one dimension; send lists of lists as JSON, with a cast such as "
                "$1::json::int[][]");
}

bool is_array_literal(std::string_view text) { return without_blanks(text).starts_with('{'); }

Outcome<std::vector<ArrayElement>> split_array(std::string_view text) {
  std::string_view rest = without_blanks(text);
  std::vector<ArrayElement> elements;
  if (take_character(rest, '{')) {
    if (without_blanks(rest) == "}") return elements;
    do {
      take_run(rest, input_blanks);
      std::optional<ArrayElement> element = take_element(rest);
      if (!element) break;
      elements.push_back(std::move(*element));
      WEIR_TRY(check_array_length(elements.size()));
      take_run(rest, input_blanks);
      if (rest == "}") return elements;
    } while (take_character(rest, ','));
  }
  return refuse(Condition::invalid_text_representation, R"(malformed array literal: "{:.200}")",
                text);
}

Outcome<bool> parse_boolean(std::string_view text) {
  const std::string word = to_lower(without_blanks(text));
  const auto begins = [&](std::string_view whole) { return whole.starts_with(word); };
  const bool is_true = std::ranges::any_of(std::array{"true", "yes", "on", "1"}, begins);
  const bool is_false = std::ranges::any_of(std::array{"false", "no", "off", "0"}, begins);
  if (is_true != is_false) return is_true;
  return refuse(Condition::invalid_text_representation,
                R"(invalid input syntax for type boolean: "{:.200}")", text);
}

Outcome<std::string> parse_bytea(std::string_view text) {
  std::string bytes;
  const auto take_byte = [&](size_t length, int base) {
    const std::string_view digits = text.substr(0, length);
    uint8_t byte = 0;
    const auto read = std::from_chars(digits.begin(), digits.end(), byte, base);
    bytes += static_cast<char>(byte);
    text.remove_prefix(digits.size());
    return digits.size() == length && read.ec == std::errc() && read.ptr == digits.end();
  };
  const bool is_hex = text.starts_with("\\x");
  if (is_hex) text.remove_prefix(2);
  bool is_valid = true;
  while (is_valid && !text.empty()) {
    if (is_hex) {
      is_valid = !take_run(text, input_blanks).empty() || take_byte(2, 16);
    } else if (!take_character(text, '\\') || text.starts_with('\\')) {
      bytes += text.front();
      text.remove_prefix(1);
    } else {
      is_valid = take_byte(3, 8);
    }
  }
  if (is_valid) return bytes;
  return refuse(
      is_hex ? Condition::invalid_parameter_value : Condition::invalid_text_representation,
      "invalid input syntax for type bytea; write it as '\\x01ab'");
}

Outcome<std::optional<std::string>> respell_moment(std::string_view text) {
  if (is_plain_moment(text) || text.contains("(BC)")) return std::nullopt;
  std::string moment(without_blanks(text));
  if (moment.find_first_of(input_digits) != 0) return std::nullopt;
  const size_t era = to_lower(moment).find(" bc");
  if (era != std::string::npos) moment.erase(era, 3);
  std::string_view rest = moment;
  const bool has_date = rest.find_first_not_of(input_digits) != rest.find(':');
  const std::string_view date = has_date ? take_run(rest, "0123456789-/") : "";
  if (date.find_first_of("-/") < 3) {
    return refuse(Condition::invalid_datetime_format,
                  R"(the date in "{:.100}" must begin with a year of four digits)", text);
  }
  std::string_view zone = rest;
  take_run(zone, " T");
  std::string time(take_run(zone, "0123456789:."));
  if (time.empty()) zone = rest;
  if (time.empty() && !zone.empty()) time = "00:00";
  if (std::ranges::count(time, ':') == 1 && !time.contains('.')) time += ":00";
  take_half_day(time, zone);
  return fmt::format("{}{}{}{}{}", date, era == std::string::npos ? "" : " (BC)",
                     has_date && !time.empty() ? " " : "", time, respell_zone(zone));
}

std::optional<std::string> respell_interval(std::string_view text) {
  return IntervalReader(to_lower(text)).read();
}

}  // namespace weir::sql
