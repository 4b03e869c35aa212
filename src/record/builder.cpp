#include "record/builder.hpp"

#include <algorithm>
#include <utility>

#include "base/result.hpp"

namespace weir::record {
namespace {

void put_signed(Bytes& to, int64_t value) {
  char buffer[max_varint_bytes];
  to.append(buffer, put_varint(buffer, zigzag(value)));
}

void put_nullable(Bytes& to, std::optional<ByteView> bytes) {
  put_signed(to, bytes ? std::ssize(*bytes) : -1);
  if (bytes) to.append(*bytes);
}

}  // namespace

void BatchBuilder::add(Timestamp timestamp, std::optional<ByteView> key,
                       std::optional<ByteView> value, std::span<const Header> headers) {
  if (record_count_ == 0) base_timestamp_ = max_timestamp_ = timestamp;
  max_timestamp_ = std::max(max_timestamp_, timestamp);

  record_.assign(1, '\0');
  put_signed(record_, timestamp - base_timestamp_);
  put_signed(record_, record_count_++);
  put_nullable(record_, key);
  put_nullable(record_, value);
  put_signed(record_, std::ssize(headers));
  for (const Header& header : headers) {
    put_nullable(record_, header.key);
    put_nullable(record_, header.value);
  }
  put_nullable(bytes_, record_);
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
