#pragma once

#include <optional>
#include <span>

#include "record/batch.hpp"
#include "record/cursor.hpp"

namespace weir::record {

/// Who wrote a batch, for idempotence. The default is nobody in particular.
struct Producer {
  ProducerId id{-1};
  ProducerEpoch epoch{-1};
  int32_t base_sequence = -1;
};

/// Builds one uncompressed batch at a time.
class BatchBuilder {
 public:
  void add(Timestamp timestamp, std::optional<ByteView> key, std::optional<ByteView> value,
           std::span<const Header> headers = {});

  void reserve(size_t bytes) { bytes_.reserve(bytes); }
  [[nodiscard]] int32_t record_count() const { return record_count_; }
  [[nodiscard]] size_t size_bytes() const { return bytes_.size(); }

  /// Returns the batch, which must hold a record, and starts another.
  [[nodiscard]] Bytes finish(const Producer& producer = {});

 private:
  Bytes bytes_ = Bytes(layout::records, '\0');
  int32_t record_count_ = 0;
  Timestamp base_timestamp_;
  Timestamp max_timestamp_;
};

/// Makes the length and checksum in the header of `batch` agree with the rest of it.
void seal(Bytes& batch);

}  // namespace weir::record
