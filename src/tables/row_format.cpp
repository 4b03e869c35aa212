#include "tables/row_format.hpp"

#include <charconv>
#include <cmath>

#include "base/varint.hpp"
#include "tables/reader.hpp"

namespace weir::tables {
namespace {

std::vector<duckdb::LogicalType> visible_types(const Table& table) {
  std::vector<duckdb::LogicalType> types;
  types.reserve(table.visible_count());
  for (size_t index = 0; index < table.visible_count(); ++index) {
    types.push_back(table.columns[index].type.logical);
  }
  return types;
}

void append_count(uint64_t count, Bytes& to) {
  char digits[max_varint_bytes];
  to.append(digits, put_varint(digits, count) - digits);
}

uint64_t take_count(ByteView& from) {
  const char* next = from.data();
  uint64_t count = 0;
  WEIR_ASSERT(get_varint(next, from.data() + from.size(), count));
  from.remove_prefix(next - from.data());
  return count;
}

/// Of `digits` times ten to the power of `exponent`.
template <typename Integer>
uint32_t hash_number(Integer digits, int exponent, uint32_t previous) {
  for (; digits != 0 && digits % 10 == 0; digits /= 10) ++exponent;
  const sql::Int128 wide = digits;
  const auto power = static_cast<int16_t>(digits == 0 ? 0 : exponent);
  char bytes[sizeof wide + sizeof power];
  std::memcpy(bytes, &wide, sizeof wide);
  std::memcpy(bytes + sizeof wide, &power, sizeof power);
  return crc32c({bytes, sizeof bytes}, previous);
}

uint32_t hash_real(double value, uint32_t previous) {
  if (!std::isfinite(value)) return previous;
  if (value == std::trunc(value) && std::abs(value) < 1e38) {
    return hash_number(static_cast<sql::Int128>(value), 0, previous);
  }
  char text[32];
  char* const end = std::to_chars(text, std::end(text), value, std::chars_format::scientific).ptr;
  int64_t digits = 0;
  int count = 0;
  const char* next = text;
  for (; *next != 'e'; ++next) {
    if (*next < '0') continue;
    digits = digits * 10 + (*next - '0');
    ++count;
  }
  int exponent = 0;
  std::from_chars(next + (next[1] == '+' ? 2 : 1), end, exponent);
  return hash_number(value < 0 ? -digits : digits, exponent - count + 1, previous);
}

uint32_t hash_part(const rows::Datum& value, const duckdb::LogicalType& type, uint32_t previous) {
  using enum rows::Datum::Kind;
  const rows::Datum::Kind kind = value.kind();
  if (kind == null) return previous;
  if (kind == short_bytes || kind == long_bytes) return crc32c(value.bytes(), previous);
  if (kind == real) return hash_real(value.real(), previous);
  if (type.IsNumeric() && kind != boxed) {
    const bool is_decimal = type.id() == duckdb::LogicalTypeId::DECIMAL;
    const int exponent = is_decimal ? -duckdb::DecimalType::GetScale(type) : 0;
    return kind == integer ? hash_number(value.integer(), exponent, previous)
                           : hash_number(value.wide(), exponent, previous);
  }
  Bytes key;
  rows::append_key(value, type, false, key);
  return crc32c(key, previous);
}

}  // namespace

state::LaneId lane_for(rows::RowView key, std::span<const duckdb::LogicalType> types) {
  static_assert(state::lane_count == 16);
  uint32_t hash = 0;
  for (size_t index = 0; index < key.size(); ++index)
    hash = hash_part(key[index], types[index], hash);
  // A checksum is linear, so keys in a pattern could share its low bits.
  return state::LaneId(static_cast<uint8_t>(hash * 0x9e3779b1U >> 28));
}

RowFormat::RowFormat(const Table& table) : table_(table), codec_(visible_types(table)) {
  for (const size_t column : table.partition_key) {
    partition_types_.push_back(table.columns[column].type.logical);
  }
}

void RowFormat::encode(rows::RowView row, Bytes& to) const {
  to.clear();
  // It goes first, so that a column can be added with no change to the rows.
  if (table_.has_hidden_key) {
    append_count(static_cast<uint64_t>(row.back().integer()), to);
    row = row.first(row.size() - 1);
  }
  codec_.encode(row, to);
}

void RowFormat::encode_key(rows::RowView row, Bytes& to) const {
  to.clear();
  for (const Index::Part& part : table_.indexes.front().parts) {
    rows::append_key(row[*part.column], table_.columns[*part.column].type.logical,
                     part.is_descending, to);
  }
}

void RowFormat::decode(ByteView stored, std::span<rows::Datum> row) const {
  if (table_.has_hidden_key) {
    row.back() = rows::Datum(static_cast<int64_t>(take_count(stored)));
    row = row.first(row.size() - 1);
  }
  codec_.decode(stored, row);
}

state::LaneId RowFormat::lane_of(rows::RowView row, rows::Row& partition_key) const {
  const std::vector<size_t>& columns = table_.partition_key;
  if (columns.empty()) return table_.lane;
  if (columns.size() == 1) return lane_for(row.subspan(columns.front(), 1), partition_types_);
  partition_key.clear();
  for (const size_t column : columns) partition_key.push_back(row[column]);
  return lane_for(partition_key, partition_types_);
}

void RowFormat::point_to(ByteView row_key, bool is_alone, Bytes& key, Bytes& value) {
  value.clear();
  append_count(is_alone ? 0 : row_key.size(), value);
  (is_alone ? value : key).append(row_key);
}

ByteView RowFormat::row_key_in(ByteView key, ByteView value) {
  const size_t length = take_count(value);
  return length == 0 ? value : key.substr(key.size() - length);
}

}  // namespace weir::tables
