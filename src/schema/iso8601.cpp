#include "schema/iso8601.hpp"

namespace weir::schema {
namespace {

using std::chrono::hours;
using std::chrono::microseconds;
using std::chrono::minutes;
using std::chrono::seconds;

/// Consumes text from the front. A failure is remembered rather than branched on.
class Reader {
 public:
  explicit Reader(ByteView text) : next_(text.begin()), end_(text.end()) {}

  [[nodiscard]] bool at_end() const { return next_ == end_; }
  [[nodiscard]] Moment finish(Kind kind, microseconds value) const {
    return sound_ && at_end() ? Moment{kind, value} : Moment{};
  }

  bool accept(char wanted) {
    if (at_end() || *next_ != wanted) return false;
    ++next_;
    return true;
  }

  [[gnu::always_inline]] microseconds date() {
    const unsigned century = two_digits(99);
    const unsigned year = century * 100 + two_digits(99);
    sound_ &= accept('-');
    const std::chrono::month month(two_digits(12));
    sound_ &= accept('-');
    const auto day =
        std::chrono::year(static_cast<int>(year)) / month / std::chrono::day(two_digits(31));
    sound_ &= year > 0 && day.ok();
    return sound_ ? std::chrono::sys_days(day).time_since_epoch() : microseconds();
  }

  [[gnu::always_inline]] microseconds time_of_day() {
    microseconds time = hours(two_digits(23));
    sound_ &= accept(':');
    time += minutes(two_digits(59));
    if (!accept(':')) return time;
    time += seconds(two_digits(59));
    return accept('.') ? time + fraction() : time;
  }

  [[gnu::always_inline]] minutes zone() {
    if (accept('Z')) return {};
    const bool west = accept('-');
    sound_ &= west || accept('+');
    minutes offset = hours(two_digits(23));
    if (accept(':') || !at_end()) offset += minutes(two_digits(59));
    return west ? -offset : offset;
  }

 private:
  static unsigned digit(char byte) { return static_cast<unsigned>(byte - '0'); }

  [[gnu::always_inline]] unsigned two_digits(unsigned greatest) {
    if (end_ - next_ < 2) {
      sound_ = false;
      return 0;
    }
    const unsigned tens = digit(next_[0]);
    const unsigned units = digit(next_[1]);
    next_ += 2;
    const unsigned value = tens * 10 + units;
    sound_ &= std::max(tens, units) <= 9 && value <= greatest;
    return value;
  }

  [[gnu::always_inline]] microseconds fraction() {
    const char* const first = next_;
    unsigned value = 0;
    for (unsigned weight = 100'000; !at_end() && digit(*next_) <= 9; ++next_, weight /= 10) {
      sound_ &= weight > 0 || *next_ == '0';
      value += weight * digit(*next_);
    }
    sound_ &= next_ != first;
    return microseconds(value);
  }

  const char* next_;
  const char* end_;
  bool sound_ = true;
};

}  // namespace

Moment read_iso8601(ByteView text) {
  // Anything shorter, such as "10:15", is as likely to be a score or a duration.
  if (text.size() < ByteView("hh:mm:ss").size()) return {};
  Reader reader(text);
  if (text[2] == ':') return reader.finish(Kind::time, reader.time_of_day());
  microseconds moment = reader.date();
  if (!reader.accept('T') && !reader.accept(' ')) return reader.finish(Kind::date, moment);
  moment += reader.time_of_day();
  if (reader.at_end()) return reader.finish(Kind::timestamp, moment);
  return reader.finish(Kind::timestamp_with_zone, moment - reader.zone());
}

}  // namespace weir::schema
