#include "record/builder.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/result.hpp"

namespace weir::record {
namespace {

size_t signed_bytes(int64_t value) { return (std::bit_width(zigzag(value) | 1) + 6) / 7; }

size_t nullable_bytes(std::optional<ByteView> bytes) {
  return bytes ? signed_bytes(std::ssize(*bytes)) + bytes->size() : 1;
}

char* put_signed(char* to, int64_t value) { return put_varint(to, zigzag(value)); }

char* put_nullable(char* to, std::optional<ByteView> bytes) {
  if (!bytes) return put_signed(to, -1);
  return std::ranges::copy(*bytes, put_signed(to, std::ssize(*bytes))).out;
}

}  // namespace

void BatchBuilder::add(Timestamp timestamp, std::optional<ByteView> key,
                       std::optional<ByteView> value, std::span<const Header> headers) {
  if (record_count_ == 0) base_timestamp_ = max_timestamp_ = timestamp;
  max_timestamp_ = std::max(max_timestamp_, timestamp);

  const auto delay = static_cast<int64_t>(static_cast<uint64_t>(timestamp.value) -
                                          static_cast<uint64_t>(base_timestamp_.value));
  size_t length = 1 + signed_bytes(delay) + signed_bytes(record_count_) + nullable_bytes(key) +
                  nullable_bytes(value) + signed_bytes(std::ssize(headers));
  for (const Header& header : headers) {
    length += nullable_bytes(header.key) + nullable_bytes(header.value);
  }
  const size_t start = bytes_.size();
  bytes_.resize_and_overwrite(start + max_varint_bytes + length, [&](char* batch, size_t) {
    char* next = put_signed(batch + start, static_cast<int64_t>(length));
    *next++ = 0;
    next = put_signed(put_signed(next, delay), record_count_++);
    next = put_signed(put_nullable(put_nullable(next, key), value), std::ssize(headers));
    for (const Header& header : headers) {
      next = put_nullable(put_nullable(next, header.key), header.value);
    }
    return static_cast<size_t>(next - batch);
  });
}

Bytes BatchBuilder::finish(const Producer& producer) {
  WEIR_ASSERT(record_count_ > 0);
  char* const header = bytes_.data();
  store_big_endian<int32_t>(header + layout::leader_epoch, -1);
  store_big_endian(header + layout::magic, batch_magic);
  store_big_endian(header + layout::last_offset_delta, record_count_ - 1);
  store_big_endian(header + layout::base_timestamp, base_timestamp_.value);
  store_big_endian(header + layout::max_timestamp, max_timestamp_.value);
  store_big_endian(header + layout::producer_id, producer.id.value);
  store_big_endian(header + layout::producer_epoch, producer.epoch.value);
  store_big_endian(header + layout::base_sequence, producer.base_sequence);
  store_big_endian(header + layout::record_count, std::exchange(record_count_, 0));
  seal(bytes_);
  return std::exchange(bytes_, Bytes(layout::records, '\0'));
}

void seal(Bytes& batch) {
  store_big_endian(batch.data() + layout::length,
                   static_cast<int32_t>(batch.size() - layout::leader_epoch));
  store_big_endian(batch.data() + layout::crc, crc32c(ByteView(batch).substr(layout::attributes)));
}

}  // namespace weir::record
