#include "json_schema/source.hpp"

#include <charconv>
#include <cmath>
#include <duckdb/common/types/uuid.hpp>

#include "json_schema/temporal.hpp"

namespace weir::json_schema {
namespace {

using duckdb::LogicalTypeId;
using duckdb::PhysicalType;

char* write_word(char* to, ByteView word) { return std::ranges::copy(word, to).out; }

Int128 integer_at(const Source& source, size_t row) {
  switch (source.storage) {
    case PhysicalType::INT8:
      return source.at<int8_t>(row);
    case PhysicalType::INT16:
      return source.at<int16_t>(row);
    case PhysicalType::INT32:
      return source.at<int32_t>(row);
    case PhysicalType::INT64:
      return source.at<int64_t>(row);
    case PhysicalType::UINT8:
      return source.at<uint8_t>(row);
    case PhysicalType::UINT16:
      return source.at<uint16_t>(row);
    case PhysicalType::UINT32:
      return source.at<uint32_t>(row);
    case PhysicalType::UINT64:
      return source.at<uint64_t>(row);
    default:
      return std::bit_cast<Int128>(source.at<duckdb::hugeint_t>(row));
  }
}

template <typename Real>
char* write_any_real(char* to, Real value) {
  if (std::isfinite(value)) return write_real(to, value);
  if (std::isnan(value)) return write_word(to, "\"NaN\"");
  return write_word(to, value < 0 ? "\"-Infinity\"" : "\"Infinity\"");
}

char* write_infinity(char* to, bool is_negative) {
  return write_word(to, is_negative ? "-infinity" : "infinity");
}

template <int64_t UnitNanoseconds>
char* write_timestamp(char* to, int64_t count, bool has_zone = false) {
  if (count == INT64_MAX || count == -INT64_MAX) return write_infinity(to, count < 0);
  constexpr int64_t day = day_ns / UnitNanoseconds;
  const int64_t rest = count % day;
  to = write_date(to, static_cast<int32_t>(count / day - int{rest < 0}));
  *to++ = 'T';
  to = write_time(to, (rest < 0 ? rest + day : rest) * UnitNanoseconds);
  *to = 'Z';
  return to + int{has_zone};
}

char* write_string_scalar(char* to, const Source& source, size_t row) {
  switch (source.type) {
    case LogicalTypeId::DATE: {
      const auto days = source.at<int32_t>(row);
      return days == INT32_MAX || days == -INT32_MAX ? write_infinity(to, days < 0)
                                                     : write_date(to, days);
    }
    case LogicalTypeId::TIMESTAMP:
    case LogicalTypeId::TIMESTAMP_TZ:
      return write_timestamp<1'000>(to, source.at<int64_t>(row),
                                    source.type == LogicalTypeId::TIMESTAMP_TZ);
    case LogicalTypeId::TIMESTAMP_NS:
      return write_timestamp<1>(to, source.at<int64_t>(row));
    case LogicalTypeId::TIMESTAMP_MS:
      return write_timestamp<1'000'000>(to, source.at<int64_t>(row));
    case LogicalTypeId::TIMESTAMP_SEC:
      return write_timestamp<second_ns>(to, source.at<int64_t>(row));
    case LogicalTypeId::TIME:
      return write_time(to, source.at<int64_t>(row) * 1'000);
    case LogicalTypeId::TIME_NS:
      return write_time(to, source.at<int64_t>(row));
    case LogicalTypeId::TIME_TZ: {
      const auto time = source.at<duckdb::dtime_tz_t>(row);
      return write_utc_offset(write_time(to, time.time().micros * 1'000), time.offset());
    }
    case LogicalTypeId::INTERVAL:
      return write_interval(to, source.at<duckdb::interval_t>(row));
    case LogicalTypeId::UUID:
      duckdb::BaseUUID::ToString(source.at<duckdb::hugeint_t>(row), to);
      return to + duckdb::BaseUUID::STRING_SIZE;
    default:
      return nullptr;
  }
}

char* write_count(char* to, const Source& source, size_t row) {
  const Int128 count = integer_at(source, row);
  if (source.type != LogicalTypeId::DATE) {
    return count % 1'000 == 0 ? write_decimal(to, count / 1'000, 0) : nullptr;
  }
  return count == INT32_MAX || count == -INT32_MAX ? nullptr : write_decimal(to, count, 0);
}

}  // namespace

Source::Source(const Field& field)
    : type(field.type.id()),
      storage(field.type.InternalType()),
      is_json(field.type.IsJSONType()),
      is_required(field.is_required),
      omits_null(field.omits_null),
      lists_entries(field.lists_entries),
      is_counted(field.is_counted),
      key(field.key),
      label(quote(key) + ":" + std::string(label_padding_bytes, ' ')),
      parts(field.parts.begin(), field.parts.end()) {
  if (type == LogicalTypeId::DECIMAL) scale = duckdb::DecimalType::GetScale(field.type);
}

void Source::attach(duckdb::Vector& from) {
  vector = &from;
  data = from.GetData();
  validity = duckdb::FlatVector::Validity(from).GetData();
  if (type == LogicalTypeId::MAP) {
    parts[0].attach(duckdb::MapVector::GetKeys(from));
    parts[1].attach(duckdb::MapVector::GetValues(from));
  } else if (type == LogicalTypeId::LIST) {
    parts[0].attach(duckdb::ListVector::GetEntry(from));
  } else if (type == LogicalTypeId::ARRAY) {
    parts[0].attach(duckdb::ArrayVector::GetEntry(from));
  } else {
    for (size_t index = 0; index < parts.size(); ++index) {
      parts[index].attach(*duckdb::StructVector::GetEntries(from)[index]);
    }
  }
}

char* write_scalar(char* to, const Source& source, size_t row) {
  switch (source.type) {
    case LogicalTypeId::BOOLEAN: {
      const int is_true = int{source.at<bool>(row)};
      std::memcpy(to, &"falsetrue "[5 * is_true], 5);
      return to + 5 - is_true;
    }
    case LogicalTypeId::INTEGER:
      return std::to_chars(to, to + max_scalar_bytes, source.at<int32_t>(row)).ptr;
    case LogicalTypeId::BIGINT:
      return std::to_chars(to, to + max_scalar_bytes, source.at<int64_t>(row)).ptr;
    case LogicalTypeId::TINYINT:
    case LogicalTypeId::SMALLINT:
    case LogicalTypeId::HUGEINT:
    case LogicalTypeId::UTINYINT:
    case LogicalTypeId::USMALLINT:
    case LogicalTypeId::UINTEGER:
    case LogicalTypeId::UBIGINT:
    case LogicalTypeId::DECIMAL:
      return write_decimal(to, integer_at(source, row), source.scale);
    case LogicalTypeId::FLOAT:
      return write_any_real(to, source.at<float>(row));
    case LogicalTypeId::DOUBLE:
      return write_any_real(to, source.at<double>(row));
    default:
      if (source.is_counted) return write_count(to, source, row);
      *to = '"';
      to = write_string_scalar(to + 1, source, row);
      if (to != nullptr) *to++ = '"';
      return to;
  }
}

}  // namespace weir::json_schema
