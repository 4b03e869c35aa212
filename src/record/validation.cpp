#include "record/validation.hpp"

#include <algorithm>
#include <charconv>

#include "record/compression.hpp"
#include "record/cursor.hpp"

namespace weir::record {
namespace {

Status check_frame(ByteView bytes, const Limits& limits) {
  if (bytes.size() > limits.max_batch_bytes) {
    return fail(ErrorCode::batch_too_large,
                "the batch has {} bytes and the limit is {} (max-batch-bytes, or the stream's "
                "max.message.bytes); send smaller batches",
                bytes.size(), limits.max_batch_bytes);
  }
  if (bytes.size() > layout::magic && bytes[layout::magic] != batch_magic) {
    return fail(ErrorCode::invalid_batch,
                "the batch has format {} and only format 2 is stored; use a client for Kafka 0.11 "
                "or later",
                static_cast<int>(bytes[layout::magic]));
  }
  if (bytes.size() < layout::records) {
    return fail(ErrorCode::corrupt_batch, "{} bytes are too few for a record batch", bytes.size());
  }
  const Batch batch(bytes);
  if (batch.stated_bytes() != std::ssize(bytes)) {
    const bool more_follows = batch.stated_bytes() >= static_cast<int64_t>(layout::records) &&
                              batch.stated_bytes() < std::ssize(bytes);
    return fail(more_follows ? ErrorCode::invalid_batch : ErrorCode::corrupt_batch,
                "the batch claims {} bytes but {} were sent; send exactly one batch per partition",
                batch.stated_bytes(), bytes.size());
  }
  if (!batch.checksum_holds()) return fail(ErrorCode::corrupt_batch, "the batch's CRC is wrong");
  return {};
}

Status check_header(const Batch& batch) {
  if (batch.record_count() < 1 || batch.last_offset_delta() != batch.record_count() - 1) {
    return fail(ErrorCode::invalid_batch, "the batch claims {} records and a last offset of {}",
                batch.record_count(), batch.last_offset_delta());
  }
  if (batch.is_control() || batch.has_log_append_time()) {
    return fail(ErrorCode::invalid_batch,
                "only a server may mark a batch as control data or with a log append time");
  }
  if (batch.is_transactional() && !batch.is_idempotent()) {
    return fail(ErrorCode::invalid_batch, "the batch is transactional but has no producer id");
  }
  if (batch.is_idempotent() && (batch.base_sequence() < 0 || batch.producer_epoch().value < 0)) {
    return fail(ErrorCode::invalid_batch, "the batch has a producer id but no epoch or sequence");
  }
  return {};
}

std::unexpected<Error> malformed_record(int32_t index) {
  return fail(ErrorCode::invalid_batch, "record {} of the batch is malformed or missing", index);
}

/// `expected` is what the batch's headers so far ask of its first record.
Status note_expected_offset(ByteView text, int32_t index, std::optional<Offset>& expected) {
  int64_t offset = -1;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), offset);
  if (problem != std::errc() || end != text.end() || text.starts_with('-')) {
    return fail(ErrorCode::invalid_batch,
                "record {} of the batch has the {} {:?}; give an offset as decimal text", index,
                expected_offset_header, text.substr(0, 40));
  }
  const Offset first(offset - index);
  if (first.value < 0 || first != expected.value_or(first)) {
    return fail(ErrorCode::invalid_batch,
                "record {} of the batch has the {} {}, which its place in the batch or an earlier "
                "header rules out; a batch's records get consecutive offsets",
                index, expected_offset_header, offset);
  }
  expected = first;
  return {};
}

/// Stays out of line, so that the loop over plain records keeps its registers.
[[gnu::noinline]] Status check_headers(ByteView headers, int32_t index,
                                       std::optional<Offset>& expected) {
  Status status;
  const bool is_whole = for_each_header(Record{.headers = headers}, [&](const Header& header) {
    if (header.key == expected_offset_header && status) {
      status = note_expected_offset(header.value.value_or(""), index, expected);
    }
  });
  return is_whole ? status : malformed_record(index);
}

Result<Findings> check_records(const Batch& batch, ByteView records) {
  Timestamp least = Timestamp::max();
  Timestamp greatest = Timestamp::min();
  bool has_keyless_record = false;
  std::optional<Offset> expected_offset;
  Cursor cursor(batch, records);
  const int32_t count = batch.record_count();
  const int64_t base_offset = batch.base_offset().value;
  for (int32_t index = 0; index < count; ++index) {
    Record record;
    if (!cursor.next(record) || record.offset.value != detail::wrapping_sum(base_offset, index))
        [[unlikely]] {
      return malformed_record(index);
    }
    if (record.headers.size() != 1 || record.headers[0] != 0) [[unlikely]] {
      WEIR_TRY(check_headers(record.headers, index, expected_offset));
    }
    has_keyless_record |= !record.key;
    least.value = std::min(least.value, record.timestamp.value);
    greatest.value = std::max(greatest.value, record.timestamp.value);
  }
  if (!cursor.at_end()) {
    return fail(ErrorCode::invalid_batch, "the batch holds more than the {} records that it claims",
                count);
  }
  return Findings{{least, greatest}, has_keyless_record, expected_offset};
}

}  // namespace

Result<Findings> validate(ByteView bytes, const Limits& limits) {
  WEIR_TRY(check_frame(bytes, limits));
  const Batch batch(bytes);
  WEIR_TRY(check_header(batch));
  if (batch.codec() == Codec::none) return check_records(batch, batch.payload());

  thread_local Decompressor decompressor;
  auto findings =
      decompressor.records_of(batch, limits.max_decompressed_bytes).and_then([&](ByteView records) {
        return check_records(batch, records);
      });
  decompressor.trim();
  return findings;
}

}  // namespace weir::record
