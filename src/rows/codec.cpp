#include "rows/codec.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/varint.hpp"
#include "dialect/conversion.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/intervals.hpp"
#include "rows/numbers.hpp"
#include "rows/vectors.hpp"

namespace weir::rows {
namespace {

using Kind = Datum::Kind;

/// The most that a value takes, besides its bytes and its children.
constexpr size_t max_fixed_bytes = 3 * max_varint_bytes;

Row children_as_row(const Datum& nested) {
  Row row;
  row.reserve(sql::children_of(nested.boxed()).size());
  for (const duckdb::Value& child : sql::children_of(nested.boxed())) {
    row.push_back(to_datum(child));
  }
  return row;
}

/// Makes few calls to append, as those cost more than the encoding.
class RowWriter {
 public:
  explicit RowWriter(Bytes& to) : to_(to) {}

  void write(RowView row) {
    make_room();
    out_ = put_varint(out_, row.size());
    for (size_t first = 0; first < row.size(); first += 8) {
      unsigned present = 0;
      for (size_t index = first; index < std::min(first + 8, row.size()); ++index) {
        present |= static_cast<unsigned>(!row[index].is_null()) << (index - first);
      }
      make_room();
      *out_++ = static_cast<char>(present);
    }
    for (const Datum& value : row) write(value);
  }

  void flush() { to_.append(buffer_, std::exchange(out_, buffer_) - buffer_); }

 private:
  void make_room() {
    if (room() < max_fixed_bytes) flush();
  }
  [[nodiscard]] size_t room() const { return std::end(buffer_) - out_; }
  void write_signed(int64_t value) { out_ = put_varint(out_, zigzag(value)); }

  void write(const Datum& value) {
    make_room();
    switch (value.kind()) {
      case Kind::null:
        return;
      case Kind::integer:
        return write_signed(value.integer());
      case Kind::wide: {
        const auto low = static_cast<int64_t>(value.wide());
        write_signed(low);
        return write_signed(static_cast<int64_t>((sql::Unsigned128(value.wide()) - low) >> 64));
      }
      case Kind::real:
        out_ = std::ranges::copy(std::bit_cast<std::array<char, 8>>(value.real()), out_).out;
        return;
      case Kind::interval:
        write_signed(value.interval().months);
        write_signed(value.interval().days);
        return write_signed(value.interval().microseconds);
      case Kind::short_bytes:
      case Kind::long_bytes:
        return write_bytes(value.bytes());
      case Kind::boxed:
        return write(children_as_row(value));
    }
  }

  void write_bytes(ByteView bytes) {
    out_ = put_varint(out_, bytes.size());
    if (bytes.size() <= room()) {
      out_ += bytes.copy(out_, bytes.size());
    } else {
      flush();
      to_.append(bytes);
    }
  }

  Bytes& to_;
  char buffer_[512];
  char* out_ = buffer_;
};

class RowReader {
 public:
  explicit RowReader(ByteView stored) : next_(stored.begin()), end_(stored.end()) {}

  /// Which of a row's values follow.
  struct Presence {
    [[nodiscard]] bool has(size_t index) const {
      return index < count && (bits[index / 8] >> index % 8 & 1) != 0;
    }

    size_t count;
    const char* bits;
  };

  Presence read_presence() {
    const uint64_t count = read_unsigned();
    return {count, take(count / 8 + (count % 8 != 0 ? 1 : 0)).data()};
  }

  ByteView read_bytes() { return take(read_unsigned()); }

  /// `value` must be NULL.
  void read(Kind kind, const duckdb::LogicalType& type, Datum& value) {
    if (kind == Kind::integer) {
      put(value, read_signed());
    } else if (kind == Kind::short_bytes) {
      value = Datum(read_bytes());
    } else if (kind == Kind::wide) {
      const int64_t low = read_signed();
      put(value, static_cast<sql::Int128>((sql::Unsigned128(read_signed()) << 64) + low));
    } else if (kind == Kind::real) {
      double real = 0;
      std::memcpy(&real, take(sizeof real).data(), sizeof real);
      put(value, real);
    } else if (kind == Kind::interval) {
      put(value, sql::Interval{static_cast<int32_t>(read_signed()),
                               static_cast<int32_t>(read_signed()), read_signed()});
    } else {
      value = Datum::box(read_nested(type));
    }
  }

 private:
  [[noreturn]] static void refuse_damage() {
    sql::raise(sql::refuse(sql::Condition::internal_error,
                           "a stored row does not match the types of its columns"));
  }

  ByteView take(size_t bytes) {
    if (bytes > static_cast<size_t>(end_ - next_)) refuse_damage();
    return {std::exchange(next_, next_ + bytes), bytes};
  }
  uint64_t read_unsigned() {
    uint64_t value = 0;
    if (!get_varint(next_, end_, value)) refuse_damage();
    return value;
  }
  int64_t read_signed() { return unzigzag(read_unsigned()); }

  duckdb::Value read_nested(const duckdb::LogicalType& type) {
    using enum duckdb::LogicalTypeId;
    const Presence presence = read_presence();
    const bool is_struct = type.InternalType() == duckdb::PhysicalType::STRUCT;
    if (is_struct && presence.count != duckdb::StructType::GetChildCount(type)) refuse_damage();
    const auto child_type = [&](size_t index) -> const duckdb::LogicalType& {
      if (is_struct) return duckdb::StructType::GetChildType(type, index);
      return type.id() == ARRAY ? duckdb::ArrayType::GetChildType(type)
                                : duckdb::ListType::GetChildType(type);
    };
    duckdb::vector<duckdb::Value> children;
    children.reserve(presence.count);
    for (size_t index = 0; index < presence.count; ++index) {
      Datum child;
      if (presence.has(index)) read(kind_of(child_type(index)), child_type(index), child);
      children.push_back(to_value(child, child_type(index)));
    }
    if (is_struct) return duckdb::Value::STRUCT(type, std::move(children));
    if (type.id() == MAP) return duckdb::Value::MAP(child_type(0), std::move(children));
    if (type.id() == ARRAY) return duckdb::Value::ARRAY(child_type(0), std::move(children));
    return duckdb::Value::LIST(child_type(0), std::move(children));
  }

  const char* next_;
  const char* end_;
};

/// The first bytes of keys. None is 0x00 or 0xff, and so neither is its complement.
constexpr char children_end_tag = '\x01';
constexpr char value_tag = '\x02';
constexpr int zero_tag = 0x80;
constexpr char null_tag = '\xfe';

/// The tag holds the sign and the count of the bytes that follow.
template <typename Integer>
void append_integer_key(Integer value, Bytes& to) {
  char bytes[1 + sizeof value];
  char* first = std::end(bytes);
  for (; value != 0 && value != -1; value >>= 8) *--first = static_cast<char>(value);
  const auto count = static_cast<int>(std::end(bytes) - first);
  *--first = static_cast<char>(value == 0 ? zero_tag + count : zero_tag - 1 - count);
  to.append(first, count + 1);
}

void append_real_key(double value, Bytes& to) {
  constexpr uint64_t sign = uint64_t{1} << 63;
  const uint64_t bits = value == 0 ? 0 : std::bit_cast<uint64_t>(value);
  char bytes[1 + sizeof bits] = {value_tag};
  store_big_endian(bytes + 1, std::isnan(value) ? UINT64_MAX : bits < sign ? bits | sign : ~bits);
  to.append(bytes, sizeof bytes);
}

void append_ascending_key(const Datum& value, Bytes& to) {
  switch (value.kind()) {
    case Kind::null:
      return to.push_back(null_tag);
    case Kind::integer:
      return append_integer_key(value.integer(), to);
    case Kind::wide:
      return append_integer_key(value.wide(), to);
    case Kind::real:
      return append_real_key(value.real(), to);
    case Kind::interval:
      return append_integer_key(sql::span_of(value.interval()), to);
    case Kind::short_bytes:
    case Kind::long_bytes:
      return append_bytes_key(value.bytes(), to);
    case Kind::boxed:
      to += value_tag;
      for (const Datum& child : children_as_row(value)) append_ascending_key(child, to);
      return to.push_back(children_end_tag);
  }
}

}  // namespace

RowCodec::RowCodec(std::vector<duckdb::LogicalType> types) : types_(std::move(types)) {
  for (const duckdb::LogicalType& type : types_) kinds_.push_back(kind_of(type));
}

void RowCodec::encode(RowView row, Bytes& to) const {
  // A value of another kind could never be read again.
  bool is_sound = row.size() <= kinds_.size();
  for (size_t index = 0; is_sound && index < row.size(); ++index) {
    const Kind kind = row[index].kind() == Kind::long_bytes ? Kind::short_bytes : row[index].kind();
    is_sound = kind == kinds_[index] || kind == Kind::null;
  }
  if (!is_sound) {
    sql::raise(sql::refuse(sql::Condition::internal_error,
                           "a row does not match the types of its columns"));
  }
  RowWriter writer(to);
  writer.write(row);
  writer.flush();
}

void RowCodec::decode(ByteView stored, std::span<Datum> row) const {
  RowReader reader(stored);
  const RowReader::Presence presence = reader.read_presence();
  for (size_t index = 0; index < kinds_.size(); ++index) {
    Datum& value = row[index];
    if (kinds_[index] == Kind::short_bytes && presence.has(index)) {
      value.assign(reader.read_bytes());
      continue;
    }
    std::destroy_at(&value);
    std::construct_at(&value);
    if (presence.has(index)) reader.read(kinds_[index], types_[index], value);
  }
}

void append_key(const Datum& value, const duckdb::LogicalType& /*type*/, bool is_descending,
                Bytes& to) {
  const size_t start = to.size();
  append_ascending_key(value, to);
  if (!is_descending) return;
  for (char& byte : std::span(to).subspan(start)) byte = static_cast<char>(~byte);
}

void append_bytes_key(ByteView bytes, Bytes& to) {
  to += value_tag;
  const auto needs_escape = [](char byte) { return static_cast<uint8_t>(byte) <= 1; };
  for (const char* next = bytes.begin();;) {
    const char* const escaped = std::find_if(next, bytes.end(), needs_escape);
    to.append(next, escaped - next);
    if (escaped == bytes.end()) break;
    to += {'\x01', static_cast<char>(*escaped + 1)};
    next = escaped + 1;
  }
  to += '\0';
}

}  // namespace weir::rows
