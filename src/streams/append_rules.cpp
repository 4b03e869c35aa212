#include "streams/append_rules.hpp"

#include "catalog/config_table.hpp"
#include "record/builder.hpp"
#include "record/compression.hpp"
#include "record/repack.hpp"

namespace weir::streams {
namespace {

using catalog::StreamConfig;

/// What a producer sends for a record that has no timestamp.
constexpr Timestamp no_timestamp(-1);

bool is_timely(const StreamConfig& config, Timestamp timestamp, Timestamp now) {
  if (config.stamps_append_time) return true;
  const bool is_past = timestamp < now;
  const auto limit = is_past ? config.max_timestamp_before : config.max_timestamp_after;
  // Unsigned, because the distance between two timestamps may not fit in one.
  const uint64_t distance = static_cast<uint64_t>(std::max(timestamp, now).value) -
                            static_cast<uint64_t>(std::min(timestamp, now).value);
  return limit == catalog::Milliseconds::max() || std::cmp_less_equal(distance, limit.count());
}

Status check_record(const StreamConfig& config, const record::Record& record, int32_t index,
                    Timestamp now) {
  if (config.compacts && !record.key) {
    return fail(ErrorCode::invalid_batch,
                "record {} of the batch has no key, and the stream is compacted; give it one",
                index);
  }
  if (record.timestamp == no_timestamp || is_timely(config, record.timestamp, now)) return {};
  return fail(ErrorCode::invalid_timestamp,
              "record {} of the batch has timestamp {}, too far from the server's {}; correct it, "
              "or raise the stream's message.timestamp.{}.max.ms",
              index, record.timestamp, now, record.timestamp < now ? "before" : "after");
}

/// Calls `visit(record, index)` for the records of a valid batch, until it returns false.
template <typename Visit>
void visit_records(const record::Batch& batch, Visit visit) {
  record::Decompressor decompressor;
  record::Cursor cursor(batch, decompressor.records_of(batch).value());
  int32_t index = 0;
  for (record::Record record; cursor.next(record) && visit(record, index);) ++index;
}

}  // namespace

Status check_records(const StreamConfig& config, const record::Batch& batch,
                     const record::Findings& findings, Timestamp now) {
  if (!(config.compacts && findings.has_keyless_record) &&
      is_timely(config, findings.timestamps.least, now) &&
      is_timely(config, findings.timestamps.greatest, now)) {
    return {};
  }
  Status status;
  visit_records(batch, [&](const record::Record& record, int32_t index) {
    status = check_record(config, record, index, now);
    return status.has_value();
  });
  return status;
}

std::vector<int32_t> refused_records(const StreamConfig& config, ByteView batch,
                                     const Limits& limits, Timestamp now, size_t most) {
  std::vector<int32_t> indexes;
  if (most == 0 || !(config.compacts || needs_clock(config))) return indexes;
  if (!record::validate(batch, limits)) return indexes;
  visit_records(record::Batch(batch), [&](const record::Record& record, int32_t index) {
    if (!check_record(config, record, index, now)) indexes.push_back(index);
    return indexes.size() < most;
  });
  return indexes;
}

Result<Bytes> convert(const StreamConfig& config, const record::Batch& batch, Timestamp now) {
  Bytes bytes;
  if (config.codec && *config.codec != batch.codec()) {
    thread_local record::Decompressor decompressor;
    auto repacked =
        record::repack(batch, decompressor.records_of(batch).value(), batch.record_count(),
                       *config.codec, catalog::compression_level(config));
    decompressor.trim();
    WEIR_TRY(repacked);
    bytes = std::move(*repacked);
  } else {
    bytes = batch.bytes();
  }
  if (config.stamps_append_time) {
    store_big_endian<uint16_t>(
        bytes.data() + record::layout::attributes,
        record::Batch(bytes).attributes() | record::attribute::log_append_time);
    store_big_endian(bytes.data() + record::layout::max_timestamp, now.value);
    record::seal(bytes);
  }
  return bytes;
}

}  // namespace weir::streams
