#include "json_schema/scalar_reader.hpp"

#include <charconv>
#include <duckdb/common/types/uuid.hpp>

#include "json_schema/temporal.hpp"
#include "schema/iso8601.hpp"

namespace weir::json_schema {
namespace {

using duckdb::LogicalTypeId;

template <typename T>
bool give(const T& value, Int128& bytes) {
  std::memcpy(&bytes, &value, sizeof value);
  return true;
}

template <typename Real>
bool round_to(const json::Number& number, Int128& bytes) {
  Real value = 0;
  if (std::from_chars(number.text.begin(), number.text.end(), value).ec != std::errc()) {
    // What is too small for the type rounds to zero, but nothing rounds to infinity.
    if (json::range_of(number).whole_digits > 0) return false;
    if (number.is_negative()) value = -value;
  }
  return give(value, bytes);
}

template <typename Real>
bool read_not_finite(ByteView text, Int128& bytes) {
  using Limits = std::numeric_limits<Real>;
  if (text == "NaN") return give(Limits::quiet_NaN(), bytes);
  if (text == "Infinity") return give(Limits::infinity(), bytes);
  return text == "-Infinity" && give(-Limits::infinity(), bytes);
}

bool read_time_with_zone(ByteView text, Int128& bytes) {
  const std::optional<ClockReading> time = read_time(text);
  if (!time || time->nanoseconds % 1'000 != 0 ||
      std::abs(time->offset_seconds) > duckdb::dtime_tz_t::MAX_OFFSET) {
    return false;
  }
  const duckdb::dtime_t local(static_cast<int64_t>(time->nanoseconds / 1'000));
  return give(duckdb::dtime_tz_t(local, time->offset_seconds), bytes);
}

}  // namespace

std::pair<Int128, Int128> range_of_integer(const duckdb::LogicalType& type) {
  const size_t bits = 8 * duckdb::GetTypeIdSize(type.InternalType());
  const Int128 greatest = ((Int128{1} << (bits - 2)) - 1) * 2 + 1;
  if (type.IsSigned() || bits == 128) return {-greatest - 1, greatest};
  return {0, greatest * 2 + 1};
}

ScalarReader::ScalarReader(const Field& field, int64_t timestamp_unit_ns) : type_(field.type.id()) {
  switch (type_) {
    case LogicalTypeId::DECIMAL:
      scale_ = duckdb::DecimalType::GetScale(field.type);
      greatest_ = power_of_ten(duckdb::DecimalType::GetWidth(field.type)) - 1;
      least_ = -greatest_;
      break;
    case LogicalTypeId::DATE:
      takes_numbers_ = field.is_counted;
      unit_ns_ = day_ns;
      greatest_ = INT32_MAX - 1;
      least_ = -greatest_;
      break;
    case LogicalTypeId::TIME:
      takes_numbers_ = field.is_counted;
      scale_ = 6;
      unit_ns_ = 1'000;
      greatest_ = day_ns / unit_ns_;
      break;
    case LogicalTypeId::TIMESTAMP:
    case LogicalTypeId::TIMESTAMP_TZ:
    case LogicalTypeId::TIMESTAMP_NS:
      while (power_of_ten(scale_) < (field.is_counted ? 1'000'000 : timestamp_unit_ns)) ++scale_;
      unit_ns_ = type_ == LogicalTypeId::TIMESTAMP_NS ? 1 : 1'000;
      greatest_ = INT64_MAX - 1;
      // DuckDB takes a timestamp apart from its midnight, which must be in range too.
      least_ = -(INT64_MAX - INT64_MAX % (day_ns / unit_ns_));
      break;
    default:
      takes_numbers_ = is_integer_ = field.type.IsIntegral() && type_ != LogicalTypeId::UHUGEINT;
      if (is_integer_) std::tie(least_, greatest_) = range_of_integer(field.type);
  }
}

bool ScalarReader::from_any_number(const json::Number& number, Int128& bytes) const {
  if (type_ == LogicalTypeId::DOUBLE) return round_to<double>(number, bytes);
  if (type_ == LogicalTypeId::FLOAT) return round_to<float>(number, bytes);
  const std::optional<Int128> scaled = scale_exactly(number, scale_);
  if (!takes_numbers_ || !scaled) return false;
  if (unit_ns_ != 0 && type_ != LogicalTypeId::DATE) return from_nanoseconds(*scaled, bytes);
  bytes = *scaled;
  return bytes >= least_ && bytes <= greatest_;
}

bool ScalarReader::from_nanoseconds(Int128 nanoseconds, Int128& bytes) const {
  const auto narrow = static_cast<int64_t>(nanoseconds);
  bytes = narrow == nanoseconds ? narrow / unit_ns_ : nanoseconds / unit_ns_;
  // The clocks of Go and Java write nanoseconds, for which PostgreSQL's types have no room.
  const bool cuts = unit_ns_ == 1'000;
  if (cuts && bytes * unit_ns_ > nanoseconds) --bytes;
  return (cuts || bytes * unit_ns_ == nanoseconds) && bytes >= least_ && bytes <= greatest_;
}

bool ScalarReader::from_iso8601(ByteView text, Int128& bytes) const {
  const bool is_time = type_ == LogicalTypeId::TIME;
  const schema::Moment moment = schema::read_iso8601(text);
  if (moment.kind != schema::Kind::text) [[likely]] {
    if ((moment.kind == schema::Kind::time) != is_time) return false;
    bytes = moment.since_epoch.count();
    return unit_ns_ == 1'000 || from_nanoseconds(bytes * 1'000, bytes);
  }
  if (!is_time && (text == "infinity" || text == "-infinity")) {
    bytes = text[0] == '-' ? -greatest_ - 1 : greatest_ + 1;
    return true;
  }
  const std::optional<ClockReading> reading = is_time ? read_time(text) : read_timestamp(text);
  if (!reading || (is_time && reading->offset_seconds != 0)) return false;
  return from_nanoseconds(reading->nanoseconds - Int128{reading->offset_seconds} * second_ns,
                          bytes);
}

bool ScalarReader::from_string(ByteView text, Int128& bytes) {
  if (unit_ns_ != 0) return from_iso8601(text, bytes);
  switch (type_) {
    case LogicalTypeId::DECIMAL:
      return from_quoted_number(text, bytes);
    case LogicalTypeId::DOUBLE:
      return read_not_finite<double>(text, bytes);
    case LogicalTypeId::FLOAT:
      return read_not_finite<float>(text, bytes);
    case LogicalTypeId::TIME_TZ:
      return read_time_with_zone(text, bytes);
    case LogicalTypeId::INTERVAL: {
      const std::optional<duckdb::interval_t> interval = read_interval(text);
      return interval && give(*interval, bytes);
    }
    case LogicalTypeId::UUID: {
      duckdb::hugeint_t value{};
      return duckdb::BaseUUID::FromString(scratch_.assign(text), value, true) && give(value, bytes);
    }
    default:
      return false;
  }
}

bool ScalarReader::from_key(ByteView text, Int128& bytes) {
  if (type_ != LogicalTypeId::BOOLEAN) {
    return from_string(text, bytes) || from_quoted_number(text, bytes);
  }
  bytes = int{text == "true"};
  return text == "true" || text == "false";
}

bool ScalarReader::from_quoted_number(ByteView text, Int128& bytes) {
  const ByteView padded = pad(text, scratch_);
  json::Number number;
  return json::read_number(padded.begin(), padded.end(), number) == padded.end() - 1 &&
         from_number(number, bytes);
}

}  // namespace weir::json_schema
