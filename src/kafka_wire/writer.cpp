#include "kafka_wire/writer.hpp"

#include <algorithm>
#include <limits>

#include "base/varint.hpp"

namespace weir::kafka_wire {

ByteView Writer::piece(size_t index) const {
  const size_t next = index / 2;
  if (index % 2 == 1) return references_[next].bytes;
  const size_t from = next == 0 ? 0 : references_[next - 1].position;
  const size_t to = next == references_.size() ? used_ : references_[next].position;
  return {buffer_ + from, to - from};
}

Bytes Writer::flatten() const {
  Bytes whole;
  whole.reserve(size());
  for (size_t index = 0; index < piece_count(); ++index) whole += piece(index);
  return whole;
}

void Writer::begin_frame() {
  frame_.first = used_;
  value(int32_t{0});
  frame_.second = size();
}

void Writer::end_frame() {
  store_big_endian(buffer_ + frame_.first, static_cast<int32_t>(size() - frame_.second));
}

void Writer::value(ByteView text) {
  text = text.substr(0, std::numeric_limits<int16_t>::max());
  length<int16_t>(std::ssize(text));
  copy(text);
}

void Writer::value(const std::optional<ByteView>& text, bool nullable) {
  if (text) return value(*text);
  length<int16_t>(nullable ? -1 : 0);
}

void Writer::value(const Records& records) {
  int64_t total = std::ssize(records.bytes);
  for (const ByteView part : records.more) total += std::ssize(part);
  length<int32_t>(total);
  copy_or_refer(records.bytes);
  for (const ByteView part : records.more) copy_or_refer(part);
}

void Writer::bytes(ByteView data) {
  length<int32_t>(std::ssize(data));
  copy(data);
}

void Writer::grow(size_t size) {
  constexpr size_t least_capacity = 128;
  capacity_ = std::max({least_capacity, 2 * capacity_, used_ + size});
  auto larger = std::make_shared_for_overwrite<char[]>(capacity_);
  std::copy_n(buffer_, used_, larger.get());
  buffer_ = larger.get();
  owner_ = std::move(larger);
}

void Writer::swap(Writer& other) noexcept {
  std::swap(buffer_, other.buffer_);
  std::swap(owner_, other.owner_);
  std::swap(used_, other.used_);
  std::swap(capacity_, other.capacity_);
  std::swap(references_, other.references_);
  std::swap(referenced_bytes_, other.referenced_bytes_);
  std::swap(pins_, other.pins_);
  std::swap(frame_, other.frame_);
  std::swap(version_, other.version_);
  std::swap(flexible_, other.flexible_);
}

void Writer::copy(ByteView data) {
  std::ranges::copy(data, room(data.size()));
  used_ += data.size();
}

void Writer::copy_or_refer(ByteView data) {
  if (data.size() < least_referenced_bytes) return copy(data);
  references_.push_back({used_, data});
  referenced_bytes_ += data.size();
}

void Writer::varint(uint64_t number) {
  char* const from = room(max_varint_bytes);
  used_ += put_varint(from, number) - from;
}

void Writer::tagged(uint64_t number, const Writer& field) {
  varint(number);
  varint(field.size());
  copy(field.flatten());
}

}  // namespace weir::kafka_wire
