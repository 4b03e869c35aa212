#include "avro/scalar.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <cmath>
#include <duckdb/common/types/time.hpp>
#include <duckdb/common/types/uuid.hpp>
#include <duckdb/common/types/vector.hpp>

#include "schema/decimal.hpp"
#include "schema/iso8601.hpp"

namespace weir::avro {
namespace {

using schema::Decimal;
using schema::load_signed;
using schema::store_signed;

/// The three little-endian counts of a duration.
struct Duration {
  uint32_t months;
  uint32_t days;
  uint32_t milliseconds;
};

template <typename T>
T from_bits(__int128 bits) {
  T value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

template <typename T>
__int128 to_bits(T value) {
  __int128 bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

bool refuse_range(const Type& type, Fault& fault) {
  return fault.set("the value is out of range for " + type.label());
}

bool refuse_rounding(const Type& type, Fault& fault) {
  return fault.set("the value would have to be rounded for " + type.label());
}

bool check_range(const Type& type, __int128 value, Fault& fault) {
  return (value >= type.least && value <= type.greatest) || refuse_range(type, fault);
}

bool change_unit(__int128& count, int64_t from_ns, int64_t to_ns) {
  if (from_ns == to_ns) return true;
  count *= from_ns;
  if (count % to_ns != 0) return false;
  count /= to_ns;
  return true;
}

/// Whether a fraction of a second in `text` has no digit but zero beyond that many places.
bool is_within_places(ByteView text, size_t places) {
  const size_t point = text.find('.');
  if (point == ByteView::npos) return true;
  const ByteView fraction = text.substr(point + 1);
  const ByteView digits = fraction.substr(0, fraction.find_first_not_of("0123456789"));
  return digits.find_first_not_of('0', places) == ByteView::npos;
}

/// Gives the number the type's scale.
bool fit_decimal(std::optional<Decimal>& number, const Type& type, Fault& fault) {
  if (!number) {
    return fault.set(
        fmt::format("the value is no decimal of up to {} digits", Decimal::max_digits));
  }
  if (type.meaning == Meaning::big_decimal) return true;
  if (!number->rescale(type.scale)) return refuse_rounding(type, fault);
  return number->precision() <= type.precision || refuse_range(type, fault);
}

std::optional<Decimal> read_big_decimal(ByteView bytes) {
  int64_t size = 0;
  int64_t scale = 0;
  const char* const end = bytes.data() + bytes.size();
  const char* const digits = read_long(bytes.data(), size);
  if (digits == nullptr || size < 0 || size >= end - digits) return {};
  if (read_long(digits + size, scale) != end) return {};
  return Decimal::from_bytes(ByteView(digits, size), scale);
}

bool convert_decimal(const Type& source, const Type& reader, Cell& cell, std::string& scratch,
                     Fault& fault) {
  const bool is_big = source.meaning == Meaning::big_decimal;
  if (is_big || source.scale != reader.scale || cell.text.size() > sizeof cell.bits ||
      holds_text(reader)) {
    auto number =
        is_big ? read_big_decimal(cell.text) : Decimal::from_bytes(cell.text, source.scale);
    if (!fit_decimal(number, reader, fault)) return false;
    cell.text = scratch = holds_text(reader) ? number->to_text() : number->to_bytes();
    if (holds_text(reader)) return true;
    if (cell.text.size() > sizeof cell.bits) return refuse_range(reader, fault);
  }
  cell.bits = load_signed(cell.text);
  return check_range(reader, cell.bits, fault);
}

bool convert_time(const Type& source, const Type& reader, Cell& cell, Fault& fault) {
  if (source.kind == Kind::string) {
    const schema::Moment moment = schema::read_iso8601(cell.text);
    if (moment.kind != schema::Kind::timestamp_with_zone) {
      return fault.set("the text is no ISO 8601 timestamp with a zone, in whole microseconds");
    }
    cell.bits = moment.since_epoch.count();
  }
  if (!change_unit(cell.bits, source.unit_ns, reader.column_unit_ns)) {
    return refuse_rounding(reader, fault);
  }
  return check_range(reader, cell.bits, fault);
}

bool convert_zoned_time(Cell& cell, Fault& fault) {
  std::string text(cell.text);
  if (text.ends_with('Z')) text.replace(text.size() - 1, 1, "+00");
  duckdb::idx_t position = 0;
  duckdb::dtime_tz_t time{};
  bool has_offset = false;
  if (!duckdb::Time::TryConvertTimeTZ(text.data(), text.size(), position, time, has_offset, true) ||
      !has_offset || !is_within_places(text, 6) ||
      time.time().micros > duckdb::Interval::MICROS_PER_DAY) {
    return fault.set("the text is no time of day with an offset, in whole microseconds");
  }
  cell.bits = time.bits;
  return true;
}

/// DuckDB flips a UUID's first bit, so that it sorts as its text does.
constexpr __int128 uuid_flip = std::numeric_limits<__int128>::min();

bool convert_uuid(const Type& writer, Cell& cell, Fault& fault) {
  if (writer.kind == Kind::fixed) {
    cell.bits = load_signed(cell.text) ^ uuid_flip;
    return true;
  }
  unsigned __int128 bits = 0;
  size_t digits = 0;
  bool is_hex = true;
  for (const char letter : cell.text) {
    if (letter == '-') continue;
    is_hex &= absl::ascii_isxdigit(letter);
    bits = bits << 4 | static_cast<unsigned>((letter & 15) + 9 * (letter >> 6 & 1));
    ++digits;
  }
  cell.bits = static_cast<__int128>(bits) ^ uuid_flip;
  return (is_hex && digits == 32) || fault.set("the text is not a UUID");
}

bool convert_duration(const Type& reader, Cell& cell, Fault& fault) {
  Duration duration{};
  std::memcpy(&duration, cell.text.data(), sizeof duration);
  if (duration.months > INT32_MAX || duration.days > INT32_MAX) return refuse_range(reader, fault);
  cell.bits = to_bits(duckdb::interval_t{static_cast<int32_t>(duration.months),
                                         static_cast<int32_t>(duration.days),
                                         duration.milliseconds * int64_t{1000}});
  return true;
}

bool convert_plain(const Type& writer, const Type& reader, Cell& cell, Fault& fault) {
  const auto whole = static_cast<int64_t>(cell.bits);
  if (reader.kind == Kind::string)
    return schema::is_utf8(cell.text) || fault.set("the text is not UTF-8");
  if (reader.is_integer()) return check_range(reader, whole, fault);
  if (reader.kind == writer.kind) return true;
  // These are the specification's promotions, which give the nearest number.
  if (reader.kind == Kind::float32) cell.bits = to_bits(static_cast<float>(whole));
  if (reader.kind == Kind::float64) {
    cell.bits = to_bits(writer.is_integer() ? static_cast<double>(whole)
                                            : static_cast<double>(from_bits<float>(cell.bits)));
  }
  return true;
}

bool write_binary(const Type& type, ByteView bytes, Bytes& to, Fault& fault) {
  if (type.kind != Kind::fixed) {
    write_sized(bytes, to);
  } else if (bytes.size() == type.fixed_bytes) {
    to += bytes;
  } else {
    return fault.set(fmt::format("{} bytes do not fit {}", bytes.size(), type.label()));
  }
  return true;
}

bool write_unscaled(const Type& type, Bytes bytes, Bytes& to, Fault& fault) {
  if (type.fixed_bytes > bytes.size()) {
    bytes.insert(0, type.fixed_bytes - bytes.size(), (bytes.front() & 0x80) != 0 ? '\xFF' : '\0');
  }
  return write_binary(type, bytes, to, fault);
}

bool write_decimal_text(const Type& type, ByteView text, Bytes& to, Fault& fault) {
  std::optional<Decimal> number = Decimal::parse(text);
  if (!fit_decimal(number, type, fault)) return false;
  Bytes bytes = number->to_bytes();
  if (type.meaning == Meaning::big_decimal) {
    write_sized(std::exchange(bytes, {}), bytes);
    write_long(number->scale(), bytes);
  } else if (!holds_text(type) &&
             (bytes.size() > sizeof(__int128) || !check_range(type, load_signed(bytes), fault))) {
    return refuse_range(type, fault);
  }
  return write_unscaled(type, std::move(bytes), to, fault);
}

/// As SQL casts it to text, but with ISO 8601's `T` and `Z`.
std::string spell(const Type& type, const Cell& cell) {
  __int128 bits = cell.bits;
  const duckdb::Vector vector(type.column, reinterpret_cast<duckdb::data_ptr_t>(&bits));
  std::string text = vector.GetValue(0).ToString();
  if (type.meaning != Meaning::timestamp && type.meaning != Meaning::local_timestamp) return text;
  if (const size_t space = text.find(' '); text[space + 1] != '(') text[space] = 'T';
  if (text.ends_with("+00")) text.resize(text.size() - 3);
  return type.meaning == Meaning::timestamp ? text + 'Z' : text;
}

bool write_count(const Type& type, const Cell& cell, Bytes& to, Fault& fault) {
  __int128 count = cell.bits;
  if (!check_range(type, count, fault)) return false;
  if (type.kind == Kind::string) {
    const std::string text = spell(type, cell);
    // ISO 8601 has four digits for a year, and no era.
    if (text.find('T') != 10) return refuse_range(type, fault);
    return write_binary(type, text, to, fault);
  }
  if (!change_unit(count, type.column_unit_ns, type.unit_ns)) return refuse_rounding(type, fault);
  write_long(static_cast<int64_t>(count), to);
  return true;
}

bool write_duration(duckdb::interval_t interval, Bytes& to, Fault& fault) {
  if (interval.months < 0 || interval.days < 0 || interval.micros < 0 ||
      interval.micros % 1000 != 0 || interval.micros / 1000 > UINT32_MAX) {
    return fault.set(
        "an Avro duration holds months, days and up to 1193 hours in whole milliseconds, and none "
        "of them negative");
  }
  const Duration duration{static_cast<uint32_t>(interval.months),
                          static_cast<uint32_t>(interval.days),
                          static_cast<uint32_t>(interval.micros / 1000)};
  to.append(reinterpret_cast<const char*>(&duration), sizeof duration);
  return true;
}

bool write_plain(const Type& type, const Cell& cell, Bytes& to, Fault& fault) {
  if (type.is_integer()) return write_count(type, cell, to, fault);
  if (type.kind == Kind::null) return fault.set("the schema allows only NULL");
  if (type.kind == Kind::enumeration) {
    const auto symbol = type.places.find(cell.text);
    if (symbol == type.places.end()) {
      return fault.set(fmt::format("\"{:.100}\" is not a symbol of {}", cell.text, type.label()));
    }
    write_long(static_cast<int64_t>(symbol->second), to);
    return true;
  }
  if (holds_text(type)) return write_binary(type, cell.text, to, fault);
  to.append(reinterpret_cast<const char*>(&cell.bits),
            duckdb::GetTypeIdSize(type.column.InternalType()));
  return true;
}

template <typename Real>
void render_real(Real value, std::string& to) {
  if (std::isfinite(value)) {
    fmt::format_to(std::back_inserter(to), "{}", value);
  } else {
    write_quoted(std::isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity", to);
  }
}

}  // namespace

bool convert(const Type& writer, const Type& reader, size_t max_nesting, Cell& cell,
             std::string& scratch, Fault& fault) {
  // A writer that does not say what its values mean leaves that to the reader.
  const Type& source = writer.meaning == Meaning::plain ? reader : writer;
  switch (reader.meaning) {
    case Meaning::decimal:
    case Meaning::big_decimal:
      return convert_decimal(source, reader, cell, scratch, fault);
    case Meaning::date:
    case Meaning::time:
    case Meaning::local_timestamp:
    case Meaning::timestamp:
      return convert_time(source, reader, cell, fault);
    case Meaning::zoned_time:
      return convert_zoned_time(cell, fault);
    case Meaning::duration:
      return convert_duration(reader, cell, fault);
    case Meaning::uuid:
      return convert_uuid(writer, cell, fault);
    case Meaning::json:
      return is_json(cell.text, max_nesting) ||
             fault.set("the text is not JSON, or is nested deeper than max_nesting");
    default:
      return convert_plain(writer, reader, cell, fault);
  }
}

Cell load_cell(const duckdb::Vector& vector, size_t row) {
  using Physical = duckdb::PhysicalType;
  const auto at = [&]<typename T>(T) -> const T& {
    return reinterpret_cast<const T*>(vector.GetData())[row];
  };
  switch (vector.GetType().InternalType()) {
    case Physical::VARCHAR: {
      const duckdb::string_t& text = at(duckdb::string_t{});
      return {.text = {text.GetData(), text.GetSize()}};
    }
    case Physical::INT8:
      return {at(int8_t{})};
    case Physical::INT16:
      return {at(int16_t{})};
    case Physical::INT32:
      return {at(int32_t{})};
    case Physical::INT64:
      return {at(int64_t{})};
    default:
      Cell cell;
      const size_t width = duckdb::GetTypeIdSize(vector.GetType().InternalType());
      std::memcpy(&cell.bits, vector.GetData() + row * width, width);
      return cell;
  }
}

bool write_cell(const Type& type, const Cell& cell, Bytes& to, Fault& fault) {
  switch (type.meaning) {
    case Meaning::decimal:
    case Meaning::big_decimal:
      return holds_text(type) ? write_decimal_text(type, cell.text, to, fault)
                              : write_unscaled(type, store_signed(cell.bits), to, fault);
    case Meaning::date:
    case Meaning::time:
    case Meaning::local_timestamp:
    case Meaning::timestamp:
      return write_count(type, cell, to, fault);
    case Meaning::zoned_time:
      return write_binary(type, spell(type, cell), to, fault);
    case Meaning::duration:
      return write_duration(from_bits<duckdb::interval_t>(cell.bits), to, fault);
    case Meaning::uuid:
      return type.kind == Kind::fixed
                 ? write_unscaled(type, store_signed(cell.bits ^ uuid_flip), to, fault)
                 : write_binary(type,
                                duckdb::UUID::ToString(from_bits<duckdb::hugeint_t>(cell.bits)), to,
                                fault);
    default:
      return write_plain(type, cell, to, fault);
  }
}

void render_cell(const Type& type, const Cell& cell, std::string& to) {
  if (type.kind == Kind::float32) return render_real(from_bits<float>(cell.bits), to);
  if (type.kind == Kind::float64) return render_real(from_bits<double>(cell.bits), to);
  if (type.column.id() == duckdb::LogicalTypeId::BLOB) {
    write_quoted(absl::Base64Escape(cell.text), to);
  } else if (type.kind == Kind::boolean) {
    to += cell.bits != 0 ? "true" : "false";
  } else if (type.meaning == Meaning::plain && type.is_integer()) {
    absl::StrAppend(&to, static_cast<int64_t>(cell.bits));
  } else if (type.meaning == Meaning::decimal || type.meaning == Meaning::big_decimal) {
    to += holds_text(type) ? std::string(cell.text)
                           : Decimal::from_bytes(store_signed(cell.bits), type.scale)->to_text();
  } else {
    write_quoted(holds_text(type) ? cell.text : spell(type, cell), to);
  }
}

bool write_spelled(const Type& type, const std::string& text, Bytes& to, Fault& fault) {
  if (type.meaning == Meaning::decimal) return write_decimal_text(type, text, to, fault);
  if (type.column.id() == duckdb::LogicalTypeId::BLOB) {
    Bytes bytes;
    if (!absl::Base64Unescape(text, &bytes)) return fault.set("the text is not base 64");
    return write_binary(type, bytes, to, fault);
  }
  if (holds_text(type)) return write_cell(type, {.text = text}, to, fault);
  if (type.meaning == Meaning::plain && type.is_integer()) {
    int64_t whole = 0;
    if (!absl::SimpleAtoi(text, &whole)) return fault.set("the value is no " + type.label());
    return write_cell(type, {whole}, to, fault);
  }
  // The cast would drop the digits that its type has no room for.
  const bool has_nanoseconds = type.column.id() == duckdb::LogicalTypeId::TIMESTAMP_NS ||
                               type.column.id() == duckdb::LogicalTypeId::TIME_NS;
  if (type.meaning != Meaning::plain && !is_within_places(text, has_nanoseconds ? 9 : 6)) {
    return refuse_rounding(type, fault);
  }
  duckdb::Value value;
  std::string complaint;
  if (!duckdb::Value(text).DefaultTryCastAs(type.column, value, &complaint, true) ||
      value.IsNull()) {
    return fault.set("the value is no " + type.label());
  }
  const duckdb::Vector vector(value);
  return write_cell(type, load_cell(vector, 0), to, fault);
}

}  // namespace weir::avro
