#include "files/moment.hpp"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <chrono>
#include <span>

namespace weir::files {
namespace {

constexpr auto month_names =
    std::to_array<ByteView>({"january", "february", "march", "april", "may", "june", "july",
                             "august", "september", "october", "november", "december"});
constexpr auto weekday_names = std::to_array<ByteView>(
    {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"});
/// CST, IST and BST are left out, as each names several zones.
constexpr auto zone_hours = std::to_array<std::pair<ByteView, int>>({{"Z", 0},
                                                                     {"UTC", 0},
                                                                     {"GMT", 0},
                                                                     {"UT", 0},
                                                                     {"WET", 0},
                                                                     {"WEST", 1},
                                                                     {"CET", 1},
                                                                     {"CEST", 2},
                                                                     {"EET", 2},
                                                                     {"EEST", 3},
                                                                     {"JST", 9},
                                                                     {"KST", 9},
                                                                     {"EST", -5},
                                                                     {"EDT", -4},
                                                                     {"CDT", -5},
                                                                     {"MST", -7},
                                                                     {"MDT", -6},
                                                                     {"PST", -8},
                                                                     {"PDT", -7}});

/// Counts from 1, and gives 0 for a word that is not three letters or more of a name.
int place_of(ByteView word, std::span<const ByteView> names) {
  if (word.size() < 3) return 0;
  const auto found = std::ranges::find_if(
      names, [&](ByteView name) { return absl::StartsWithIgnoreCase(name, word); });
  return found == names.end() ? 0 : static_cast<int>(found - names.begin()) + 1;
}

class MomentParser {
 public:
  MomentParser(ByteView text, Moment& moment) : rest_(text), moment_(moment) {}

  bool parse() {
    if (rest_.substr(0, 3).contains(':')) return time() && rest_.empty();
    if (!date()) return false;
    moment_.has_date = true;
    if (rest_.empty()) return true;
    if (!take('T')) {
      const bool has_comma = take(',');
      if (!spaces() && !has_comma) return false;
      if (absl::ConsumePrefix(&rest_, "at")) spaces();
    }
    return time() && zone() && rest_.empty();
  }

 private:
  struct Digits {
    int value = 0;
    size_t count = 0;
  };

  bool take(char expected) {
    if (!rest_.starts_with(expected)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool spaces() {
    const size_t before = rest_.size();
    while (take(' ') || absl::ConsumePrefix(&rest_, "\u202f") ||
           absl::ConsumePrefix(&rest_, "\u00a0")) {
    }
    return rest_.size() != before;
  }

  Digits digits(size_t most = 4) {
    Digits run;
    for (most = std::min(most, rest_.size()); run.count < most; ++run.count) {
      const auto digit = static_cast<uint8_t>(rest_[run.count] - '0');
      if (digit > 9) break;
      run.value = run.value * 10 + digit;
    }
    rest_.remove_prefix(run.count);
    return run;
  }

  bool two_digits(int& value, int most) {
    const Digits run = digits(2);
    value = run.value;
    return run.count == 2 && value <= most;
  }

  ByteView word() {
    const auto is_letter = [](char byte) { return static_cast<uint8_t>((byte | 0x20) - 'a') < 26; };
    const ByteView letters(rest_.begin(), std::ranges::find_if_not(rest_, is_letter));
    rest_.remove_prefix(letters.size());
    return letters;
  }

  /// What lies between the parts of a date that names its month.
  void punctuation() {
    if (take('-') || take('/')) return;
    take('.');
    take(',');
    spaces();
  }

  Digits day_of_month() {
    const Digits day = digits(2);
    for (const ByteView suffix : {"st", "nd", "rd", "th"}) {
      if (absl::ConsumePrefix(&rest_, suffix)) break;
    }
    return day;
  }

  bool date() {
    ByteView name = word();
    if (place_of(name, weekday_names) != 0) {
      punctuation();
      name = word();
    }
    if (!name.empty()) {
      punctuation();
      const Digits day = day_of_month();
      const size_t before = rest_.size();
      punctuation();
      return rest_.size() != before && named_date(digits(), name, day);
    }
    const ByteView start = rest_;
    if (numeric_date()) return true;
    rest_ = start;
    const bool starts_with_year = digits().count == 4;
    rest_ = start;
    const Digits first = starts_with_year ? digits() : day_of_month();
    const size_t before = rest_.size();
    punctuation();
    const bool is_spaced = rest_.size() != before;
    name = word();
    punctuation();
    const Digits last = digits();
    // `31DEC2024` is a date, but `12DEC34` may be any code.
    if (!is_spaced && last.count != 4) return false;
    return starts_with_year ? named_date(first, name, last) : named_date(last, name, first);
  }

  bool named_date(Digits year, ByteView month, Digits day) {
    moment_.parts = {year.value, place_of(month, month_names), day.value};
    moment_.has_short_year = year.count == 2;
    return (year.count == 2 || year.count == 4) && day.count <= 2 && moment_.parts[1] != 0;
  }

  bool numeric_date() {
    const Digits first = digits();
    if (first.count == 0 || rest_.empty()) return false;
    const char separator = rest_.front();
    if (!take('-') && !take('/') && !take('.')) return false;
    const Digits middle = digits(2);
    if (middle.count == 0 || !take(separator)) return false;
    const Digits last = digits();
    moment_.parts = {first.value, middle.value, last.value};
    const bool is_padded = first.count >= 2 && middle.count == 2 && last.count >= 2;
    // Versions look like `2024.1.2` and `1.2.24`.
    if (first.count == 4) return last.count <= 2 && (is_padded || separator != '.');
    moment_.is_order_open = true;
    moment_.is_dotted = separator == '.';
    moment_.has_short_year = last.count == 2;
    return first.count <= 2 &&
           (last.count == 4 || (last.count == 2 && (is_padded || separator == '/')));
  }

  bool time() {
    moment_.has_time = true;
    const Digits hour = digits(2);
    moment_.hour = hour.value;
    if (hour.count == 0 || hour.value > 23) return false;
    if (!take(':')) return half_of_day();
    if (!two_digits(moment_.minute, 59)) return false;
    const bool has_seconds = take(':');
    if (has_seconds && !two_digits(moment_.second, 59)) return false;
    if (has_seconds && (take('.') || take(','))) {
      const char* const start = rest_.data();
      moment_.fraction = ByteView(start, digits(9).count);
      if (moment_.fraction.empty()) return false;
    }
    const bool names_half = rest_.size() > 1 && half_of_day();
    moment_.is_terse_time = hour.count == 1 && !has_seconds && !names_half;
    return true;
  }

  /// Takes nothing unless it is AM or PM, and fits the hour.
  bool half_of_day() {
    const ByteView start = rest_;
    spaces();
    const bool is_afternoon = take('P') || take('p');
    if ((is_afternoon || take('A') || take('a')) && moment_.hour >= 1 && moment_.hour <= 12) {
      take('.');
      if (take('M') || take('m')) {
        take('.');
        moment_.hour = moment_.hour % 12 + (is_afternoon ? 12 : 0);
        return true;
      }
    }
    rest_ = start;
    return false;
  }

  bool zone() {
    if (rest_.empty()) return true;
    moment_.minutes_east = 0;
    if (take('Z')) return true;
    spaces();
    if (const ByteView name = word(); !name.empty()) {
      const auto* const known = std::ranges::find_if(
          zone_hours, [&](const auto& zone) { return absl::EqualsIgnoreCase(zone.first, name); });
      if (known == zone_hours.end()) return false;
      moment_.minutes_east = known->second * 60;
      if (rest_.empty() || known->second != 0) return true;
    }
    const bool is_west = take('-');
    if (!is_west && !take('+')) return false;
    const Digits hours = digits(2);
    int minutes = 0;
    if ((take(':') || !rest_.empty()) && !two_digits(minutes, 59)) return false;
    moment_.minutes_east = (hours.value * 60 + minutes) * (is_west ? -1 : 1);
    return hours.count > 0 && hours.value <= 15;
  }

  ByteView rest_;
  Moment& moment_;
};

}  // namespace

bool Moment::needs_nanoseconds() const {
  return fraction.find_first_not_of('0', 6) != ByteView::npos;
}

bool parse_moment(ByteView text, Moment& moment) {
  moment = {};
  return MomentParser(text, moment).parse();
}

std::optional<Bytes> expand_compact_date(ByteView text) {
  if (!text.starts_with("19") && !text.starts_with("20")) return std::nullopt;
  Bytes spelled(text);
  if (spelled.size() > 8 && spelled[8] == 'T') spelled.erase(8, 1);
  const size_t digits = std::min(spelled.find_first_not_of("0123456789"), spelled.size());
  if (digits != 8 && digits != 12 && digits != 14) return std::nullopt;
  for (const auto& [place, mark] :
       {std::pair{12U, ':'}, {10U, ':'}, {8U, 'T'}, {6U, '-'}, {4U, '-'}}) {
    if (place < digits) spelled.insert(place, 1, mark);
  }
  return parse_instant(spelled) ? std::optional(spelled) : std::nullopt;
}

std::optional<int> epoch_places(size_t whole_digits) {
  for (const int places : {0, 3, 6, 9}) {
    if (whole_digits == places + 9U || whole_digits == places + 10U) return places;
  }
  return std::nullopt;
}

std::optional<int64_t> parse_instant(ByteView text) {
  Moment moment;
  if (!parse_moment(text, moment) || !moment.has_date || moment.is_order_open) return std::nullopt;
  const std::optional<Day> day = moment.day(DateOrder::ymd);
  if (!day) return std::nullopt;
  const int64_t days = std::chrono::sys_days(std::chrono::year(day->year) / day->month / day->day)
                           .time_since_epoch()
                           .count();
  const int64_t minutes =
      (days * 24 + moment.hour) * 60 + moment.minute - moment.minutes_east.value_or(0);
  int64_t milliseconds = minutes * 60 + moment.second;
  for (size_t place = 0; place < 3; ++place) {
    const char digit = place < moment.fraction.size() ? moment.fraction[place] : '0';
    milliseconds = milliseconds * 10 + (digit - '0');
  }
  return milliseconds;
}

}  // namespace weir::files
