#pragma once

#include <array>

#include "base/varint.hpp"
#include "protobuf/model.hpp"
#include "schema/binary.hpp"

/// The wire format. `record::read_padding_bytes` after what is read must be readable.
namespace weir::protobuf {

using schema::load;
using schema::read_varint;
using schema::Varint;

enum class Wire : uint8_t { varint, fixed64, sized, group_start, group_end, fixed32 };

/// Why bytes do not decode, as the end of a sentence about a field. Null if they do.
using Problem = const char*;
constexpr Problem cut_short = "is cut short or malformed";
constexpr Problem wrong_wire_type = "has a wire type that its schema does not give it";
constexpr Problem too_deep = "is nested more deeply than --max-nesting allows";
constexpr Problem not_utf8 = "is not valid UTF-8";
constexpr Problem missing = "is required, and is missing";

/// A problem and where it is. The path grows as the calls that met the problem return.
class Fault {
 public:
  /// These return false.
  bool set(ByteView problem);
  bool within(ByteView field);

  [[nodiscard]] const std::string& sentence();

 private:
  std::string problem_;
  std::vector<ByteView> path_;
  std::string sentence_;
};

/// Of one value. A group counts as `sized`, which is what `Normalizer` makes of it.
constexpr Wire wire_of(Type type) {
  switch (type) {
    case Type::float64:
    case Type::fixed64:
    case Type::sfixed64:
      return Wire::fixed64;
    case Type::float32:
    case Type::fixed32:
    case Type::sfixed32:
      return Wire::fixed32;
    case Type::string:
    case Type::bytes:
    case Type::message:
      return Wire::sized;
    default:
      return Wire::varint;
  }
}

/// The bytes after a length. Their `data()` is null if they do not end by `end`.
[[gnu::always_inline]] inline ByteView read_sized(const char* next, const char* end) {
  Varint size{static_cast<uint8_t>(*next), next + 1};
  if (size.value >= 0x80) [[unlikely]] {
    size = read_varint(next);
    if (size.after == nullptr || size.value > INT32_MAX) return {};
  }
  if (static_cast<int64_t>(size.value) > end - size.after) [[unlikely]] {
    return {};
  }
  return {size.after, size.value};
}

/// One field as the wire has it.
struct Token {
  uint32_t number = 0;
  Wire wire = Wire::varint;
  /// Of a number.
  uint64_t bits = 0;
  /// What is inside a length or a group.
  ByteView bytes;
};

/// Reads a value of `token.wire`, which is not a group's. Returns the place after it, or null.
const char* read_value(const char* next, const char* end, Token& token);
/// Takes the first field off `rest`. `depth` is how many groups may nest.
Problem take_token(ByteView& rest, Token& token, size_t depth);

/// The last occurrences of the fields 1 to 4 of a message, at places 0 to 3. The `number` of those
/// that are absent is 0.
using SmallMessage = std::array<Token, 4>;
Problem read_small(ByteView message, SmallMessage& fields);

/// Gives `visit` the start and the bound of each value of `field` that is at `next`, packed or not,
/// and goes on from the place that it returns. Returns the place after them, or null if `visit`
/// does.
template <typename Visit>
const char* each_value(const Field& field, const char* next, const char* end, Visit visit) {
  const uint64_t tag = uint64_t{field.number} << 3;
  while (next != nullptr && next < end) {
    const auto [found, value] = read_varint(next);
    if (found == (tag | static_cast<uint8_t>(wire_of(field.type)))) {
      next = visit(value, end);
      if (!field.is_repeated()) break;
    } else if (found == (tag | static_cast<uint8_t>(Wire::sized)) && field.is_repeated()) {
      const ByteView packed = read_sized(value, end);
      for (next = packed.data(); next != nullptr && next < packed.end();) {
        next = visit(next, packed.end());
      }
      if (next != packed.end()) return nullptr;
    } else {
      break;
    }
  }
  return next;
}

struct MapEntry {
  Token key;
  /// Its length comes first.
  const char* start = nullptr;
};
/// The entries of a map, of which the last with each key counts. Returns as `each_value` does.
const char* read_entries(const Field& field, const char* next, const char* end,
                         std::vector<MapEntry>& entries);

void append_varint(Bytes& to, uint64_t value);
void append_tag(Bytes& to, uint32_t number, Wire wire);
void append_sized(Bytes& to, ByteView bytes);
/// Leaves room for the length of what follows, which `close_sized` writes.
[[nodiscard]] size_t open_sized(Bytes& to);
void close_sized(Bytes& to, size_t opened);

/// A null mark is a message that says that a list or map is NULL, or one of its values if it has an
/// index or a key. The key is a varint's bytes or a string's.
namespace null_mark {
constexpr uint32_t field = 1;
constexpr uint32_t index = 2;
constexpr uint32_t key = 3;
}  // namespace null_mark

}  // namespace weir::protobuf
