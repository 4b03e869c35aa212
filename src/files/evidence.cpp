#include "files/evidence.hpp"

#include <algorithm>

namespace weir::files {
namespace {

/// Beyond these places a number is a measurement rather than an amount.
constexpr size_t max_amount_scale = 9;
/// Spreadsheets write numbers this long with an exponent.
constexpr size_t shortest_rounded_digits = 12;
/// So much text is no accident, and needs no remark.
constexpr int64_t plenty_of_text = 1'000;

void keep_first(Example& example, ByteView text, int64_t line) {
  if (!example) example = {line, std::string(text)};
}

}  // namespace

Evidence::Evidence(const Options& options) {
  if (options.decimal_mark) numbers_[1 - std::to_underlying(*options.decimal_mark)] = {false};
  if (options.date_order) {
    possible_orders_ = {};
    possible_orders_[std::to_underlying(*options.date_order)] = true;
  }
}

void Evidence::observe(Reading& cell, int64_t line) {
  const Sort found = sort(cell, line);
  Tally& same = tallies_[std::to_underlying(found)];
  ++count_;
  if (same.count++ == 0) same.first = {line, std::string(cell.text())};
  is_closed_ = found == Sort::text && same.count > plenty_of_text && same.count * 10 > count_ * 9;
}

Evidence::Sort Evidence::sort(Reading& cell, int64_t line) {
  if (cell.boolean()) return Sort::boolean;
  const bool expects_date = tally(Sort::date).count > 0;
  if (!expects_date && observe_number(cell, line)) return Sort::number;
  if (const Moment* const moment = cell.moment()) {
    if (moment->has_date) return observe_date(*moment, cell.text(), line) ? Sort::date : Sort::text;
    has_terse_time_ |= moment->is_terse_time;
    return moment->needs_nanoseconds() ? Sort::text : Sort::time;
  }
  if (expects_date && observe_number(cell, line)) return Sort::number;
  if (!parse_non_finite(cell.text())) return Sort::text;
  has_non_finite_ = true;
  return Sort::number;
}

void Evidence::Numbers::add(const Number& number) {
  whole_digits = std::max(whole_digits, number.whole == "0" ? 0 : number.whole.size());
  scale = std::max(scale, number.fraction.size());
  if (number.whole.size() + number.fraction.size() > std::numeric_limits<double>::digits10) {
    fit_64_bits = fit_64_bits && number.fits_64_bits();
    fit_doubles = fit_doubles && number.survives_as_double();
  }
  are_all_grouped_labels &= number.doubt == Number::Doubt::grouped_label;
  have_signed_label |= number.doubt == Number::Doubt::signed_label;
  have_negative |= number.is_negative;
}

bool Evidence::observe_number(Reading& cell, int64_t line) {
  auto& [with_point, with_comma] = numbers_;
  const Number* const point = with_point.are_possible ? cell.number(DecimalMark::point) : nullptr;
  const Number* comma = nullptr;
  if (with_comma.are_possible) {
    comma = point != nullptr && !point->is_punctuated ? point : cell.number(DecimalMark::comma);
  }
  const Number* const either = point != nullptr ? point : comma;
  if (either == nullptr) return false;
  if (either->is_punctuated) keep_first(punctuated_number_, cell.text(), line);
  has_bare_integers_ |= !either->is_punctuated;
  if (either->has_exponent && either->whole.size() >= shortest_rounded_digits &&
      either->fraction.empty()) {
    keep_first(rounded_number_, cell.text(), line);
  }
  has_codes_ |= either->doubt == Number::Doubt::code;
  with_point.are_possible = point != nullptr;
  with_comma.are_possible = comma != nullptr;
  if (point != nullptr) with_point.add(*point);
  if (comma != nullptr) with_comma.add(*comma);
  return true;
}

bool Evidence::observe_date(const Moment& moment, ByteView text, int64_t line) {
  if (moment.is_order_open) {
    std::array<bool, 3> orders = possible_orders_;
    for (const DateOrder order : {DateOrder::dmy, DateOrder::mdy, DateOrder::ymd}) {
      orders[std::to_underlying(order)] &= moment.day(order).has_value();
    }
    if (!std::ranges::contains(orders, true)) return false;
    possible_orders_ = orders;
    if (moment.parts[0] != moment.parts[1] ||
        (moment.has_short_year && moment.parts[0] != moment.parts[2])) {
      keep_first(order_dependent_date_, text, line);
    }
    has_dotted_dates_ |= moment.is_dotted;
  } else if (!moment.day(DateOrder::ymd)) {
    return false;
  }
  if (moment.has_short_year) keep_first(short_year_, text, line);
  keep_first(moment.minutes_east ? first_zoned_ : first_unzoned_, text, line);
  has_time_ |= moment.has_time;
  needs_nanoseconds_ |= moment.needs_nanoseconds();
  return true;
}

ColumnType Evidence::type(DecimalMark mark) const {
  if (count_ == 0) return {};
  const auto is_all = [&](Sort sort) { return tally(sort).count == count_; };
  if (is_all(Sort::number)) return number_type(numbers_[std::to_underlying(mark)]);
  if (is_all(Sort::date)) return date_type();
  if (is_all(Sort::time) && !has_terse_time_) return ColumnType::named("TIME");
  return ColumnType::named(is_all(Sort::boolean) ? "BOOLEAN" : "VARCHAR");
}

ColumnType Evidence::number_type(const Numbers& numbers) const {
  const bool has_lone_plus =
      numbers.have_signed_label && !numbers.have_negative && numbers.scale == 0;
  if (has_codes_ || has_lone_plus || (numbers.are_all_grouped_labels && !has_non_finite_)) {
    return ColumnType::named("VARCHAR");
  }
  const bool fits_decimal = !has_non_finite_ && !rounded_number_ &&
                            numbers.whole_digits + numbers.scale <= max_decimal_digits;
  if ((!fits_decimal || numbers.scale > max_amount_scale) && numbers.fit_doubles) {
    return ColumnType::named("DOUBLE");
  }
  if (!fits_decimal) return ColumnType::named("VARCHAR");
  const auto whole_digits = static_cast<int>(numbers.whole_digits);
  if (numbers.scale > 0) return ColumnType::decimal(whole_digits, static_cast<int>(numbers.scale));
  return {Kind::integer, numbers.fit_64_bits ? "BIGINT" : "HUGEINT", whole_digits};
}

ColumnType Evidence::date_type() const {
  if (first_zoned_) {
    return ColumnType::named(first_unzoned_ || needs_nanoseconds_ ? "VARCHAR" : "TIMESTAMPTZ");
  }
  if (needs_nanoseconds_) return ColumnType::named("TIMESTAMP_NS");
  return ColumnType::named(has_time_ ? "TIMESTAMP" : "DATE");
}

std::optional<DecimalMark> Evidence::decimal_mark() const {
  if (numbers_[0].are_possible == numbers_[1].are_possible) return std::nullopt;
  return numbers_[0].are_possible ? DecimalMark::point : DecimalMark::comma;
}

std::optional<DateOrder> Evidence::date_order() const {
  if (std::ranges::count(possible_orders_, true) != 1) return std::nullopt;
  return static_cast<DateOrder>(std::ranges::find(possible_orders_, true) -
                                possible_orders_.begin());
}

Example Evidence::ambiguous_number() const {
  return decimal_mark() ? Example() : punctuated_number_;
}

Example Evidence::ambiguous_date() const {
  return date_order() ? Example() : order_dependent_date_;
}

Example Evidence::odd_cell() const {
  const auto* const most = std::ranges::max_element(tallies_, {}, &Tally::count);
  if (is_closed_ || most == &tally(Sort::text) || has_codes_) return {};
  Example first;
  for (const Tally& other : tallies_) {
    if (&other == most || other.count == 0) continue;
    if (!first || other.first.line < first.line) first = other.first;
  }
  if (first || !first_zoned_ || !first_unzoned_) return first;
  return first_zoned_.line > first_unzoned_.line ? first_zoned_ : first_unzoned_;
}

}  // namespace weir::files
