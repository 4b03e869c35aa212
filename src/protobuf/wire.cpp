#include "protobuf/wire.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <ranges>

namespace weir::protobuf {
namespace {

constexpr uint64_t max_field_number = (1 << 29) - 1;

Problem take_group(ByteView& rest, Token& group, size_t depth) {
  if (depth == 0) return too_deep;
  const char* const first = rest.data();
  const uint64_t closing = uint64_t{group.number} << 3 | static_cast<uint8_t>(Wire::group_end);
  while (!rest.empty()) {
    if (const auto [tag, after] = read_varint(rest.data()); tag == closing && after <= rest.end()) {
      group.bytes = {first, rest.data()};
      rest = {after, rest.end()};
      return nullptr;
    }
    Token inner;
    if (const Problem problem = take_token(rest, inner, depth - 1)) return problem;
  }
  return cut_short;
}

std::pair<uint64_t, ByteView> identity(const MapEntry& entry) {
  return {entry.key.bits, entry.key.bytes};
}

bool may_repeat_a_key(const std::vector<MapEntry>& entries) {
  constexpr size_t few = 12;
  if (entries.size() > few) return true;
  for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
    if (std::ranges::find(entries.begin(), entry, identity(*entry), identity) != entry) return true;
  }
  return false;
}

}  // namespace

bool Fault::set(ByteView problem) {
  problem_ = problem;
  path_.clear();
  return false;
}

bool Fault::within(ByteView field) {
  // A box has the name of the field that holds it.
  if (path_.empty() || path_.back().data() != field.data()) path_.push_back(field);
  return false;
}

const std::string& Fault::sentence() {
  constexpr size_t max_names = 16;
  sentence_ = path_.empty() ? "the message" : "field \"";
  for (const ByteView name : path_ | std::views::reverse | std::views::take(max_names)) {
    sentence_.append(name) += '.';
  }
  if (path_.size() > max_names) sentence_ += "...";
  if (!path_.empty()) sentence_.back() = '"';
  return sentence_.append(" ").append(problem_);
}

const char* read_value(const char* next, const char* end, Token& token) {
  switch (token.wire) {
    case Wire::varint: {
      const auto [value, after] = read_varint(next);
      token.bits = value;
      next = after;
      break;
    }
    case Wire::fixed64:
      token.bits = load<uint64_t>(next);
      next += sizeof(uint64_t);
      break;
    case Wire::fixed32:
      token.bits = load<uint32_t>(next);
      next += sizeof(uint32_t);
      break;
    case Wire::sized:
      token.bytes = read_sized(next, end);
      return token.bytes.end();
    default:
      return nullptr;
  }
  return next != nullptr && next <= end ? next : nullptr;
}

Problem take_token(ByteView& rest, Token& token, size_t depth) {
  const auto [tag, value] = read_varint(rest.data());
  if (tag >> 3 == 0 || tag >> 3 > max_field_number || value > rest.end()) return cut_short;
  token = {.number = static_cast<uint32_t>(tag >> 3), .wire = static_cast<Wire>(tag & 7)};
  rest = {value, rest.end()};
  if (token.wire == Wire::group_start) return take_group(rest, token, depth);
  const char* const after = read_value(value, rest.end(), token);
  if (after == nullptr) return cut_short;
  rest = {after, rest.end()};
  return nullptr;
}

Problem read_small(ByteView message, SmallMessage& fields) {
  fields = {};
  for (Token token; !message.empty();) {
    if (const Problem problem = take_token(message, token, 0)) return problem;
    if (token.number <= fields.size()) fields[token.number - 1] = token;
  }
  return nullptr;
}

const char* read_entries(const Field& field, const char* next, const char* end,
                         std::vector<MapEntry>& entries) {
  const Field* const key = field.message->find(1);
  const bool is_boolean = key != nullptr && key->type == Type::boolean;
  next = each_value(field, next, end, [&](const char* start, const char* bound) -> const char* {
    const ByteView entry = read_sized(start, bound);
    SmallMessage parts;
    if (read_small(entry, parts) != nullptr) return nullptr;
    if (is_boolean) parts[0].bits = parts[0].bits != 0;
    entries.push_back({parts[0], start});
    return entry.end();
  });
  if (may_repeat_a_key(entries)) {
    absl::flat_hash_set<std::pair<uint64_t, ByteView>> seen;
    for (MapEntry& entry : entries | std::views::reverse) {
      if (!seen.insert(identity(entry)).second) entry.start = nullptr;
    }
    std::erase_if(entries, [](const MapEntry& entry) { return entry.start == nullptr; });
  }
  return next;
}

void append_varint(Bytes& to, uint64_t value) {
  for (; value >= 0x80; value >>= 7) to += static_cast<char>(value | 0x80);
  to += static_cast<char>(value);
}

void append_tag(Bytes& to, uint32_t number, Wire wire) {
  append_varint(to, uint64_t{number} << 3 | static_cast<uint8_t>(wire));
}

void append_sized(Bytes& to, ByteView bytes) {
  append_varint(to, bytes.size());
  to += bytes;
}

size_t open_sized(Bytes& to) {
  to += '\0';
  return to.size();
}

void close_sized(Bytes& to, size_t opened) {
  char length[max_varint_bytes];
  const char* const end = put_varint(length, to.size() - opened);
  to[opened - 1] = length[0];
  if (end > length + 1) to.insert(opened, length + 1, end - length - 1);
}

}  // namespace weir::protobuf
