#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/limits.hpp"

/// What Weir needs to know of a .proto file. Immutable once it is loaded.
namespace weir::protobuf {

/// Numbered as in descriptor.proto. A group is a `message`.
enum class Type : uint8_t {
  float64 = 1,
  float32,
  int64,
  uint64,
  int32,
  fixed64,
  fixed32,
  boolean,
  string,
  message = 11,
  bytes,
  uint32,
  enumeration,
  sfixed32,
  sfixed64,
  sint32,
  sint64,
};

/// What a field's message stands for.
enum class Meaning : uint8_t {
  /// The field is not a message.
  scalar,
  record,
  /// Its only field, as a wrapper does.
  box,
  /// Its only field, as JSON: a Struct or a ListValue.
  json_box,
  json_value,
  timestamp,
  duration,
  date,
  time_of_day,
  decimal,
  /// Months, days and microseconds.
  interval,
};

/// As the text spells it.
enum class Label : uint8_t { none, optional, required, repeated };

/// The `params` of a field's `confluent.field_meta` option that Weir reads.
namespace parameter {
constexpr char name[] = "weir.name";
constexpr char type[] = "weir.type";
constexpr char required[] = "weir.required";
constexpr char fallback[] = "weir.default";
/// Followed by a count from 0.
constexpr char former_name[] = "weir.former.";
/// The field is a map whose keys Protobuf's own maps cannot have: each element has a key and a
/// value.
constexpr char entries[] = "weir.entries";
/// `content` for the field of a box, or `nulls` for the field that marks what is NULL in its
/// message's lists and maps.
constexpr char role[] = "weir.role";
constexpr char precision[] = "precision";
constexpr char scale[] = "scale";
}  // namespace parameter

using Parameters = std::map<std::string, std::string, std::less<>>;

struct Enum {
  absl::flat_hash_map<int32_t, std::string> names;
  absl::flat_hash_map<std::string, int32_t> numbers;
};

struct Message;

struct Field {
  std::string name;
  uint32_t number = 0;
  Type type = Type::message;
  Meaning meaning = Meaning::scalar;
  Label label = Label::none;
  bool is_group = false;
  bool is_packed = false;
  bool is_map = false;
  /// If not, its absence stands for zero or for an empty text, list or message.
  bool has_presence = false;
  bool declares_default = false;
  /// Its place in `Message::oneofs`, or -1.
  int oneof = -1;
  const Message* message = nullptr;
  const Enum* enumeration = nullptr;
  /// Of a scalar: a number's digits, an enum's name, or the bytes.
  std::string default_text;
  Parameters parameters;

  [[nodiscard]] bool is_repeated() const { return label == Label::repeated; }
  /// Empty if it is not given.
  [[nodiscard]] ByteView parameter(ByteView key) const {
    const auto found = parameters.find(key);
    return found == parameters.end() ? ByteView() : found->second;
  }
  /// What SQL calls it.
  [[nodiscard]] ByteView key() const {
    return parameters.contains(parameter::name) ? parameter(parameter::name) : name;
  }
};

struct Message {
  /// With the messages around it, and without the package.
  std::string name;
  std::vector<Field> fields;
  /// By number, except that `nulls` is first.
  std::vector<const Field*> wire_order;
  absl::flat_hash_map<uint32_t, size_t> place_in_wire_order;
  /// See `parameter::role`. It is not a column.
  const Field* nulls = nullptr;
  std::vector<std::string> oneofs;
  /// First and last numbers.
  std::vector<std::pair<uint32_t, uint32_t>> reserved;
  bool is_map_entry = false;
  /// As message indexes count them.
  std::vector<const Message*> nested;

  [[nodiscard]] const Field* find(uint32_t number) const {
    const auto found = place_in_wire_order.find(number);
    return found == place_in_wire_order.end() ? nullptr : wire_order[found->second];
  }
};

struct File;
using Imports = std::map<std::string, std::shared_ptr<const File>, std::less<>>;

struct File {
  std::string package;
  std::string text;
  /// Its FileDescriptorProto.
  Bytes serialized;
  Imports imports;
  Limits limits;

  /// The messages at the top of the file.
  std::vector<const Message*> top;
  /// Its own messages at every depth, without the entries of maps.
  std::map<std::string, const Message*, std::less<>> by_name;
  /// Owns those, and what they use of other files.
  std::deque<Message> messages;
  std::deque<Enum> enums;
  /// With their packages.
  absl::flat_hash_map<const Message*, std::string> full_names;
};

}  // namespace weir::protobuf
