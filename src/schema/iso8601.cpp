#include "schema/iso8601.hpp"

#include <algorithm>
#include <array>

#include "schema/json_text.hpp"

namespace weir::schema {
namespace {

using json::Block;
using std::chrono::hours;
using std::chrono::microseconds;
using std::chrono::minutes;
using std::chrono::seconds;

/// Text in which `0` stands for any digit.
struct Pattern {
  consteval explicit(false) Pattern(const char* written) {
    for (; written[size] != '\0'; ++size) {
      text[size] = written[size];
      (written[size] == '0' ? digits : others) |= 1U << size;
    }
  }

  std::array<char, Block::size> text{};
  int size = 0;
  uint32_t digits = 0;
  uint32_t others = 0;
};

/// Consumes text from the front. A number out of range is remembered rather than branched on.
class Reader {
 public:
  explicit Reader(ByteView text) : next_(text.begin()), end_(text.end()) {}

  [[gnu::always_inline]] Moment moment() {
    static constexpr Pattern calendar_date("0000-00-00");
    if (!accept(calendar_date)) {
      // Without seconds, as in "10:15", it is as likely to be a score or a duration.
      return end_ - next_ < 8 ? Moment() : finish(Kind::time, time_of_day());
    }
    microseconds moment = date();
    if (!accept('T') && !accept(' ')) return finish(Kind::date, moment);
    moment += time_of_day();
    if (next_ == end_) return finish(Kind::timestamp, moment);
    return finish(Kind::timestamp_with_zone, moment - zone());
  }

 private:
  [[nodiscard]] Moment finish(Kind kind, microseconds value) const {
    return sound_ && next_ == end_ ? Moment{kind, value} : Moment{};
  }

  bool accept(char wanted) {
    if (next_ == end_ || *next_ != wanted) return false;
    ++next_;
    return true;
  }

  [[gnu::always_inline]] bool accept(const Pattern& pattern) {
    const Block block(next_);
    const uint32_t wrong = (block.not_digits() & pattern.digits) |
                           (~block.same_as(Block(pattern.text.data())) & pattern.others);
    if (end_ - next_ < pattern.size || wrong != 0) return false;
    next_ += pattern.size;
    return true;
  }

  /// The two digits that start this far back in what has been accepted.
  [[gnu::always_inline]] int pair(int back, int greatest) {
    const int value = (next_[-back] - '0') * 10 + (next_[1 - back] - '0');
    sound_ &= value <= greatest;
    return value;
  }

  [[gnu::always_inline]] microseconds date() {
    const int year = pair(10, 99) * 100 + pair(8, 99);
    const auto day = std::chrono::year(year) / pair(5, 12) / pair(2, 31);
    sound_ &= year > 0 && day.ok();
    return std::chrono::sys_days(day).time_since_epoch();
  }

  [[gnu::always_inline]] microseconds time_of_day() {
    static constexpr Pattern with_seconds("00:00:00");
    static constexpr Pattern without_seconds("00:00");
    if (accept(with_seconds)) {
      const seconds whole = hours(pair(8, 23)) + minutes(pair(5, 59)) + seconds(pair(2, 59));
      return accept('.') ? whole + fraction() : whole;
    }
    if (accept(without_seconds)) return hours(pair(5, 23)) + minutes(pair(2, 59));
    sound_ = false;
    return {};
  }

  [[gnu::always_inline]] microseconds fraction() {
    constexpr ptrdiff_t precision = 6;
    const ptrdiff_t count = std::min<ptrdiff_t>(
        end_ - next_, std::countr_zero(Block(next_).not_digits() | 1U << Block::size));
    int value = 0;
    for (ptrdiff_t place = 0; place < precision; ++place) {
      value = value * 10 + (place < count ? next_[place] - '0' : 0);
    }
    sound_ &= count > 0;
    for (ptrdiff_t place = precision; place < count; ++place) sound_ &= next_[place] == '0';
    next_ += count;
    return microseconds(value);
  }

  [[gnu::always_inline]] minutes zone() {
    static constexpr Pattern extended("00:00");
    static constexpr Pattern basic("0000");
    static constexpr Pattern whole_hours("00");
    if (accept('Z')) return {};
    const int sign = accept('-') ? -1 : 1;
    sound_ &= sign < 0 || accept('+');
    if (accept(extended)) return sign * (hours(pair(5, 23)) + minutes(pair(2, 59)));
    if (accept(basic)) return sign * (hours(pair(4, 23)) + minutes(pair(2, 59)));
    if (accept(whole_hours)) return sign * hours(pair(2, 23));
    sound_ = false;
    return {};
  }

  const char* next_;
  const char* end_;
  bool sound_ = true;
};

}  // namespace

Moment read_iso8601(ByteView text) { return Reader(text).moment(); }

Kind kind_of_string(ByteView text) { return Reader(text).moment().kind; }

}  // namespace weir::schema
