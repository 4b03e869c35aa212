#pragma once

#include <cstdint>

#include "base/bytes.hpp"
#include "base/ids.hpp"

/// Kafka's record batch (magic 2), which is also the form in which Weir stores events.
namespace weir::record {

enum class Codec : uint8_t { none, gzip, snappy, lz4, zstd };

/// Where the fields of a batch's header lie. All are big-endian.
namespace layout {
constexpr size_t base_offset = 0;
constexpr size_t length = 8;
/// The length field counts from here.
constexpr size_t leader_epoch = 12;
constexpr size_t magic = 16;
constexpr size_t crc = 17;
/// The CRC covers everything from here, so offsets can be assigned without redoing it.
constexpr size_t attributes = 21;
constexpr size_t last_offset_delta = 23;
constexpr size_t base_timestamp = 27;
constexpr size_t max_timestamp = 35;
constexpr size_t producer_id = 43;
constexpr size_t producer_epoch = 51;
constexpr size_t base_sequence = 53;
constexpr size_t record_count = 57;
constexpr size_t records = 61;
}  // namespace layout

constexpr int8_t batch_magic = 2;

/// The bits of a batch's attributes.
namespace attribute {
constexpr uint16_t codec = 0x07;
constexpr uint16_t log_append_time = 0x08;
constexpr uint16_t transactional = 0x10;
constexpr uint16_t control = 0x20;
}  // namespace attribute

/// A view of one batch. `bytes` holds a whole header at least.
class Batch {
 public:
  explicit Batch(ByteView bytes) : bytes_(bytes) {}

  [[nodiscard]] ByteView bytes() const { return bytes_; }
  /// The records, compressed if the batch has a codec.
  [[nodiscard]] ByteView payload() const { return bytes_.substr(layout::records); }
  /// The size that the header claims for the whole batch.
  [[nodiscard]] int64_t stated_bytes() const {
    return static_cast<int64_t>(layout::leader_epoch) + field<int32_t>(layout::length);
  }

  [[nodiscard]] Offset base_offset() const { return Offset(field<int64_t>(layout::base_offset)); }
  [[nodiscard]] int32_t last_offset_delta() const {
    return field<int32_t>(layout::last_offset_delta);
  }
  /// The offset after the last record's.
  [[nodiscard]] Offset end_offset() const { return base_offset() + last_offset_delta() + 1; }
  [[nodiscard]] int32_t record_count() const { return field<int32_t>(layout::record_count); }
  [[nodiscard]] LeaderEpoch leader_epoch() const {
    return LeaderEpoch(field<int32_t>(layout::leader_epoch));
  }

  [[nodiscard]] uint16_t attributes() const { return field<uint16_t>(layout::attributes); }
  [[nodiscard]] Codec codec() const { return static_cast<Codec>(attributes() & attribute::codec); }
  [[nodiscard]] bool has_log_append_time() const {
    return (attributes() & attribute::log_append_time) != 0;
  }
  [[nodiscard]] bool is_transactional() const {
    return (attributes() & attribute::transactional) != 0;
  }
  [[nodiscard]] bool is_control() const { return (attributes() & attribute::control) != 0; }

  [[nodiscard]] Timestamp base_timestamp() const {
    return Timestamp(field<int64_t>(layout::base_timestamp));
  }
  /// With `has_log_append_time`, this is the timestamp of every record.
  [[nodiscard]] Timestamp max_timestamp() const {
    return Timestamp(field<int64_t>(layout::max_timestamp));
  }

  [[nodiscard]] bool is_idempotent() const { return producer_id().value >= 0; }
  [[nodiscard]] ProducerId producer_id() const {
    return ProducerId(field<int64_t>(layout::producer_id));
  }
  [[nodiscard]] ProducerEpoch producer_epoch() const {
    return ProducerEpoch(field<int16_t>(layout::producer_epoch));
  }
  [[nodiscard]] int32_t base_sequence() const { return field<int32_t>(layout::base_sequence); }

  [[nodiscard]] bool checksum_holds() const {
    return field<uint32_t>(layout::crc) == crc32c(bytes_.substr(layout::attributes));
  }

 private:
  template <typename Integer>
  [[nodiscard]] Integer field(size_t position) const {
    return load_big_endian<Integer>(bytes_.data() + position);
  }

  ByteView bytes_;
};

/// Timestamps from `least` to `greatest`, both included. The default holds every timestamp.
struct TimestampRange {
  Timestamp least = Timestamp::min();
  Timestamp greatest = Timestamp::max();

  [[nodiscard]] bool overlaps(const TimestampRange& other) const {
    return least <= other.greatest && other.least <= greatest;
  }
  friend bool operator==(const TimestampRange&, const TimestampRange&) = default;
};

}  // namespace weir::record
