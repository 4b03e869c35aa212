#include "protobuf/normalizer.hpp"

#include <algorithm>
#include <ranges>

#include "record/compression.hpp"

namespace weir::protobuf {
namespace {

bool may_have(const Field& field, Wire wire) {
  if (field.is_group) return wire == Wire::group_start || wire == Wire::sized;
  return wire == wire_of(field.type) || (wire == Wire::sized && field.is_repeated());
}

}  // namespace

std::optional<ByteView> Normalizer::normalize(const Message& message, ByteView payload,
                                              size_t max_nesting, Fault& fault) {
  payload_ = payload.data();
  fault_ = &fault;
  normal_.clear();
  const Occurrence whole{0, 0, static_cast<uint32_t>(payload.size())};
  if (!write_message(message, {&whole, 1}, max_nesting)) return std::nullopt;
  const size_t size = normal_.size();
  normal_.append(record::read_padding_bytes, '\0');
  return ByteView(normal_.data(), size);
}

bool Normalizer::find_fields(const Message& message, ByteView rest, size_t depth,
                             std::vector<Occurrence>& found) {
  while (!rest.empty()) {
    const char* const start = rest.data();
    Token token;
    Problem problem = take_token(rest, token, depth);
    const auto place = message.place_in_wire_order.find(token.number);
    if (place == message.place_in_wire_order.end()) {
      if (problem != nullptr) return fault_->set(problem);
      continue;
    }
    const Field& field = *message.wire_order[place->second];
    if (!may_have(field, token.wire)) problem = wrong_wire_type;
    if (problem != nullptr) return fault_->set(problem) || fault_->within(field.key());
    const ByteView bytes = field.type == Type::message ? token.bytes : ByteView(start, rest.data());
    found.push_back({static_cast<uint32_t>(place->second),
                     static_cast<uint32_t>(bytes.data() - payload_),
                     static_cast<uint32_t>(bytes.size())});
  }
  return true;
}

bool Normalizer::write_message(const Message& message, std::span<const Occurrence> parts,
                               size_t depth) {
  if (depth == 0) return fault_->set(too_deep);
  std::vector<Occurrence> found;
  for (const Occurrence part : parts) {
    if (!find_fields(message, bytes_of(part), depth - 1, found)) return false;
  }

  // Setting a member of a oneof clears the others, so only the last run of one member counts.
  constexpr uint32_t cleared = UINT32_MAX;
  absl::flat_hash_map<int, uint32_t> last_members;
  for (Occurrence& occurrence : found | std::views::reverse) {
    const int oneof = message.wire_order[occurrence.place]->oneof;
    if (oneof < 0) continue;
    uint32_t& last = last_members.try_emplace(oneof, occurrence.place).first->second;
    if (last != occurrence.place) last = occurrence.place = cleared;
  }
  std::ranges::sort(found, {}, [](Occurrence each) { return std::pair(each.place, each.offset); });

  const auto same_field = [](Occurrence left, Occurrence right) {
    return left.place == right.place;
  };
  for (const auto run : found | std::views::chunk_by(same_field)) {
    if (run.front().place == cleared) break;
    const Field& field = *message.wire_order[run.front().place];
    if (!write_field(field, run, depth - 1)) return fault_->within(field.key());
  }
  return true;
}

bool Normalizer::write_field(const Field& field, std::span<const Occurrence> occurrences,
                             size_t depth) {
  if (field.type != Type::message) {
    for (const Occurrence each : field.is_repeated() ? occurrences : occurrences.last(1)) {
      normal_ += bytes_of(each);
    }
    return true;
  }
  // The occurrences of a singular message merge, as if they were one.
  const size_t parts = field.is_repeated() ? 1 : occurrences.size();
  for (size_t first = 0; first < occurrences.size(); first += parts) {
    append_tag(normal_, field.number, Wire::sized);
    const size_t opened = open_sized(normal_);
    if (!write_message(*field.message, occurrences.subspan(first, parts), depth)) return false;
    close_sized(normal_, opened);
  }
  return true;
}

}  // namespace weir::protobuf
