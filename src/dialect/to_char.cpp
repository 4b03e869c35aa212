#include "dialect/to_char.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "dialect/lexer.hpp"

namespace weir::sql {
namespace {

namespace chrono = std::chrono;

constexpr std::string_view month_names[] = {"January",   "February", "March",    "April",
                                            "May",       "June",     "July",     "August",
                                            "September", "October",  "November", "December"};
constexpr std::string_view day_names[] = {"Sunday",   "Monday", "Tuesday", "Wednesday",
                                          "Thursday", "Friday", "Saturday"};
constexpr size_t longest_name = 9;

constexpr std::string_view unsupported_fields[] = {"a.m.", "p.m.", "a.d.", "b.c.", "y,yyy", "i",
                                                   "tz",   "cc",   "rm",   "tm",   "j",     "ff"};

std::string in_upper_case(std::string_view text) {
  std::string upper(text);
  for (char& letter : upper) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return upper;
}

bool take_field(std::string_view& pattern, std::string_view field) {
  const std::string_view start = pattern.substr(0, field.size());
  if (!equal_ignoring_case(start, field)) return false;
  // A field is in one case, but for the capital that a name can have.
  const bool is_name = field == "month" || field == "mon" || field == "day" || field == "dy";
  if (!is_name && start != field && start != in_upper_case(field)) return false;
  pattern.remove_prefix(field.size());
  return true;
}

std::unexpected<Failure> refuse_pattern(std::string_view rest) {
  return refuse(Condition::feature_not_supported, R"(to_char does not support "{:.10}")", rest);
}

struct NumericField {
  std::string_view name;
  int64_t value;
  int width;
};

struct NamedField {
  std::string_view name;
  std::string_view text;
  size_t width = 0;
};

class MomentFormatter {
 public:
  MomentFormatter(chrono::sys_time<chrono::microseconds> local, std::optional<int64_t> seconds_east)
      : day_(floor<chrono::days>(local)), time_(local - day_), seconds_east_(seconds_east) {}

  Outcome<std::string> format(std::string_view pattern) {
    while (!pattern.empty()) {
      is_unpadded_ = take_field(pattern, "fm");
      if (write_name(pattern) || write_number(pattern) || write_zone(pattern)) continue;
      for (const std::string_view field : unsupported_fields) {
        if (std::string_view rest = pattern; take_field(rest, field))
          return refuse_pattern(pattern);
      }
      write_literal(pattern);
    }
    return std::move(text_);
  }

 private:
  static int64_t days_into_year(chrono::sys_days day) {
    return (day - chrono::sys_days(chrono::year_month_day(day).year() / 1 / 1)).count();
  }

  /// The name takes the case in which the field is written.
  bool write_name(std::string_view& pattern) {
    const std::string_view month = month_names[unsigned{date_.month()} - 1];
    const std::string_view weekday = day_names[chrono::weekday(day_).c_encoding()];
    const std::string_view half = time_.hours().count() < 12 ? "AM" : "PM";
    const std::string_view era = int{date_.year()} > 0 ? "AD" : "BC";
    // clang-format off
    const NamedField fields[] = {
        {"month", month, longest_name}, {"mon", month.substr(0, 3)}, {"day", weekday, longest_name},
        {"dy", weekday.substr(0, 3)}, {"am", half}, {"pm", half}, {"ad", era}, {"bc", era}};
    // clang-format on
    const std::string_view written = pattern;
    for (const NamedField& field : fields) {
      if (!take_field(pattern, field.name)) continue;
      text_ += fmt::format("{:<{}}",
                           written[0] >= 'a'   ? to_lower(field.text)
                           : written[1] >= 'a' ? std::string(field.text)
                                               : in_upper_case(field.text),
                           is_unpadded_ ? 0 : field.width);
      return true;
    }
    return false;
  }

  bool write_number(std::string_view& pattern) {
    const int64_t year = int{date_.year()} > 0 ? int{date_.year()} : 1 - int{date_.year()};
    const int64_t month = unsigned{date_.month()};
    const int64_t day = unsigned{date_.day()};
    const int64_t hour = time_.hours().count();
    const int64_t second_of_day = floor<chrono::seconds>(time_.to_duration()).count();
    const int64_t millionths = time_.subseconds().count();
    const int64_t weekday = chrono::weekday(day_).iso_encoding();
    // A week belongs to the year that has its Thursday.
    const chrono::sys_days thursday = day_ + chrono::days(4 - weekday);
    // clang-format off
    const NumericField fields[] = {
        {"yyyy", year, 4}, {"yyy", year % 1000, 3}, {"yy", year % 100, 2}, {"mm", month, 2},
        {"ddd", days_into_year(day_) + 1, 3}, {"dd", day, 2}, {"d", weekday % 7 + 1, 1},
        {"hh24", hour, 2}, {"hh12", (hour + 11) % 12 + 1, 2}, {"hh", (hour + 11) % 12 + 1, 2},
        {"mi", time_.minutes().count(), 2}, {"sssss", second_of_day, 1}, {"ssss", second_of_day, 1},
        {"ss", second_of_day % 60, 2}, {"ms", millionths / 1000, 3}, {"us", millionths, 6},
        {"ff3", millionths / 1000, 3}, {"ff6", millionths, 6}, {"q", (month + 2) / 3, 1},
        {"iyyy", int{chrono::year_month_day(thursday).year()}, 4},
        {"iw", days_into_year(thursday) / 7 + 1, 2}, {"ww", days_into_year(day_) / 7 + 1, 2},
        {"w", (day + 6) / 7, 1}, {"id", weekday, 1}, {"y", year % 10, 1}};
    // clang-format on
    if (std::string_view rest = pattern; take_field(rest, "iddd") || take_field(rest, "y,yyy")) {
      return false;
    }
    for (const auto& [name, value, width] : fields) {
      if (!take_field(pattern, name)) continue;
      const bool is_fraction = name == "ms" || name == "us" || name.starts_with("ff");
      text_ += fmt::format("{:0{}}", value, is_unpadded_ && !is_fraction ? 1 : width);
      write_ordinal(pattern, value);
      return true;
    }
    return false;
  }

  void write_ordinal(std::string_view& pattern, int64_t value) {
    const bool is_upper = pattern.starts_with('T');
    if (!take_field(pattern, "th")) return;
    constexpr std::string_view endings[] = {"th", "st", "nd", "rd"};
    const std::string_view ending =
        endings[value % 10 < 4 && value / 10 % 10 != 1 ? value % 10 : 0];
    text_ += is_upper ? in_upper_case(ending) : std::string(ending);
  }

  bool write_zone(std::string_view& pattern) {
    const int64_t minutes = std::abs(seconds_east_.value_or(0)) / 60;
    const char sign = seconds_east_.value_or(0) < 0 ? '-' : '+';
    if (take_field(pattern, "tzm")) {
      text_ += fmt::format("{:02}", minutes % 60);
    } else if (const bool is_whole = take_field(pattern, "of");
               is_whole || take_field(pattern, "tzh")) {
      text_ += fmt::format("{}{:02}", sign, minutes / 60);
      if (is_whole && minutes % 60 != 0) text_ += fmt::format(":{:02}", minutes % 60);
    } else {
      // Only a timestamp without a zone has a known abbreviation, which is empty.
      return !seconds_east_ && take_field(pattern, "tz");
    }
    return true;
  }

  void write_literal(std::string_view& pattern) {
    const bool is_quoted = take_field(pattern, "\"");
    while (!pattern.empty() && !(is_quoted && take_field(pattern, "\""))) {
      if (pattern.starts_with("\\\"")) pattern.remove_prefix(1);
      text_ += pattern.front();
      pattern.remove_prefix(1);
      if (!is_quoted) break;
    }
  }

  chrono::sys_days day_;
  chrono::year_month_day date_{day_};
  chrono::hh_mm_ss<chrono::microseconds> time_;
  std::optional<int64_t> seconds_east_;
  bool is_unpadded_ = false;
  std::string text_;
};

/// Fills the places before the point, from the right.
std::string format_whole(std::string_view digits, std::string_view places, bool has_overflowed) {
  std::string text(places);
  const size_t first_zero = places.find('0');
  for (size_t at = text.size(); at-- > 0;) {
    const bool is_forced = first_zero != std::string_view::npos && at >= first_zero;
    if (text[at] == ',') {
      if (digits.empty() && !is_forced && !has_overflowed) text[at] = ' ';
    } else if (has_overflowed) {
      text[at] = '#';
    } else if (digits.empty()) {
      text[at] = is_forced ? '0' : ' ';
    } else {
      text[at] = digits.back();
      digits.remove_suffix(1);
    }
  }
  return text;
}

}  // namespace

Outcome<std::string> format_moment(int64_t local, std::optional<int64_t> seconds_east,
                                   std::string_view pattern) {
  const chrono::sys_time<chrono::microseconds> time{chrono::microseconds(local)};
  if (time < chrono::sys_days(chrono::year(-30'000) / 1 / 1) ||
      time >= chrono::sys_days(chrono::year(30'000) / 1 / 1)) {
    return refuse(Condition::datetime_field_overflow, "to_char takes years below 30000");
  }
  return MomentFormatter(time, seconds_east).format(pattern);
}

Outcome<std::string> format_number(Decimal number, std::string_view pattern) {
  const bool is_unpadded = take_field(pattern, "fm");
  std::string places = in_upper_case(pattern);
  std::ranges::replace(places, 'G', ',');
  std::ranges::replace(places, 'D', '.');
  const size_t point = std::min(places.find('.'), places.size());
  const std::string_view whole_places = std::string_view(places).substr(0, point);
  const std::string_view fraction_places =
      std::string_view(places).substr(std::min(point + 1, places.size()));
  const auto scale = static_cast<int>(fraction_places.size());
  if (whole_places.find_first_not_of("09,") != std::string_view::npos ||
      fraction_places.find_first_not_of("09") != std::string_view::npos) {
    return refuse_pattern(pattern);
  }
  const int kept = std::min(scale, number.scale);
  Unsigned128 rounded = magnitude(number.units);
  for (int place = number.scale; place > kept; --place) {
    rounded = (rounded + (place == kept + 1 ? 5 : 0)) / 10;
  }
  const std::string digits =
      fmt::format("{:0{}}", rounded, kept + 1) + std::string(scale - kept, '0');
  std::string whole = digits.substr(0, digits.size() - scale);
  std::string fraction = digits.substr(whole.size());
  if (is_unpadded) {
    // Zeros at the end stay as far as the pattern's last 0.
    fraction.resize(std::max(fraction.find_last_not_of('0') + 1, fraction_places.rfind('0') + 1));
  }
  if (whole == "0" && !fraction.empty()) whole.clear();
  const bool has_overflowed =
      std::ssize(whole) > std::ssize(whole_places) - std::ranges::count(whole_places, ',');
  std::string text = format_whole(whole, whole_places, has_overflowed);
  if (point < places.size()) text += "." + (has_overflowed ? std::string(scale, '#') : fraction);
  const size_t start = std::min(text.find_first_not_of(' '), text.size());
  text.insert(start, 1, number.units < 0 && rounded != 0 ? '-' : ' ');
  return is_unpadded ? text.substr(std::min(text.find_first_not_of(' '), text.size())) : text;
}

}  // namespace weir::sql
