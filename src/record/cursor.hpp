#pragma once

#include <optional>

#include "base/varint.hpp"
#include "record/batch.hpp"

namespace weir::record {

struct Header {
  ByteView key;
  std::optional<ByteView> value;
};

/// One event. Its views point into the bytes that the cursor was given.
struct Record {
  Offset offset;
  Timestamp timestamp;
  std::optional<ByteView> key;
  std::optional<ByteView> value;
  /// Encoded; see `for_each_header`.
  ByteView headers;
};

namespace detail {

/// All of a record's numbers but its timestamp are 32-bit, and Java refuses longer encodings.
template <size_t max_bytes = 5>
[[nodiscard, gnu::always_inline]] inline bool get_signed(const char*& from, const char* end,
                                                         int64_t& value) {
  uint64_t raw = 0;
  const bool whole = get_varint<max_bytes>(from, end, raw);
  value = unzigzag(raw);
  return whole;
}

[[nodiscard, gnu::always_inline]] inline bool get_nullable(const char*& from, const char* end,
                                                           std::optional<ByteView>& bytes) {
  int64_t length = 0;
  if (!get_signed(from, end, length) || length < -1 || length > end - from) return false;
  if (length == -1) {
    bytes.reset();
  } else {
    bytes.emplace(from, static_cast<size_t>(length));
    from += length;
  }
  return true;
}

/// Deltas are a writer's claim, so their sums wrap as they do in clients.
inline int64_t wrapping_sum(int64_t base, int64_t delta) {
  return static_cast<int64_t>(static_cast<uint64_t>(base) + static_cast<uint64_t>(delta));
}

}  // namespace detail

/// Calls `visit(Header)` for each of a record's headers. False if they are malformed.
template <typename Visit>
bool for_each_header(const Record& record, Visit&& visit) {
  const char* next = record.headers.data();
  const char* const end = next + record.headers.size();
  int64_t count = 0;
  if (!detail::get_signed(next, end, count) || count < 0) return false;
  for (; count > 0; --count) {
    std::optional<ByteView> key;
    std::optional<ByteView> value;
    if (!detail::get_nullable(next, end, key) || !key) return false;
    if (!detail::get_nullable(next, end, value)) return false;
    visit(Header{*key, value});
  }
  return next == end;
}

/// Walks the records of a batch without allocating.
class Cursor {
 public:
  /// `records` is the batch's payload once decompressed; see `Decompressor`.
  Cursor(const Batch& batch, ByteView records)
      : base_offset_(batch.base_offset()),
        base_timestamp_(batch.has_log_append_time() ? batch.max_timestamp()
                                                    : batch.base_timestamp()),
        timestamp_delta_mask_(batch.has_log_append_time() ? 0 : -1),
        next_(records.data()),
        end_(records.data() + records.size()) {}

  /// False at the end, and at a malformed record, which a stored batch cannot hold.
  [[nodiscard, gnu::always_inline]] bool next(Record& record) {
    const char* from = next_;
    int64_t length = 0;
    if (!detail::get_signed(from, end_, length) || length < 1 || length > end_ - from) return false;
    const char* const end = from + length;
    ++from;  // The attributes byte has no defined bits.
    int64_t timestamp_delta = 0;
    int64_t offset_delta = 0;
    if (!detail::get_signed<max_varint_bytes>(from, end, timestamp_delta) ||
        !detail::get_signed(from, end, offset_delta) ||
        !detail::get_nullable(from, end, record.key) ||
        !detail::get_nullable(from, end, record.value)) {
      return false;
    }
    record.offset = Offset(detail::wrapping_sum(base_offset_.value, offset_delta));
    record.timestamp = Timestamp(
        detail::wrapping_sum(base_timestamp_.value, timestamp_delta & timestamp_delta_mask_));
    record.headers = ByteView(from, end);
    next_ = end;
    return true;
  }

  [[nodiscard]] bool at_end() const { return next_ == end_; }

 private:
  Offset base_offset_;
  Timestamp base_timestamp_;
  int64_t timestamp_delta_mask_;
  const char* next_;
  const char* end_;
};

}  // namespace weir::record
