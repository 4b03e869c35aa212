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

Result<Reservation> reserve(MemoryBudget& memory, size_t bytes) {
  if (auto reserved = memory.try_reserve(bytes)) return std::move(*reserved);
  return fail(ErrorCode::unavailable, "the server is short of memory; send the batch again");
}

std::unexpected<Error> too_large(size_t bytes, size_t most_bytes) {
  return fail(ErrorCode::batch_too_large,
              "the batch takes {} bytes on its way to the stream's compression.type, and "
              "max.message.bytes and --memory leave room for {}; send smaller batches",
              bytes, most_bytes);
}

/// Other connections wait for a conversion, and the high levels manage only megabytes a second.
std::optional<int> level_for(const StreamConfig& config, size_t records_bytes) {
  constexpr int fast_level = 1;
  const std::optional<int> chosen = catalog::compression_level(config);
  if (records_bytes <= 1 * mib) return chosen;
  return config.codec == record::Codec::zstd ? std::min(chosen.value_or(fast_level), fast_level)
                                             : fast_level;
}

Result<Conversion> recompress(const StreamConfig& config, const record::Batch& batch,
                              ByteView records, const Limits& limits, MemoryBudget& memory) {
  const record::Codec codec = config.codec.value_or(batch.codec());
  const size_t plain_bytes = record::layout::records + records.size();
  const size_t most_bytes =
      codec == record::Codec::none ? limits.max_batch_bytes : memory.largest_wait_bytes();
  if (plain_bytes > most_bytes) return too_large(plain_bytes, most_bytes);
  // Snappy may add a sixth, which is the most of any codec.
  WEIR_LET(room, reserve(memory, plain_bytes + plain_bytes / 6 + kib));
  WEIR_LET(bytes, record::repack(batch, records, batch.record_count(), codec,
                                 level_for(config, records.size())));
  if (bytes.size() > limits.max_batch_bytes) return too_large(bytes.size(), limits.max_batch_bytes);
  room.shrink_to(bytes.size());
  return Conversion{std::move(bytes), std::move(room)};
}

Result<Conversion> in_streams_codec(const StreamConfig& config, const record::Batch& batch,
                                    const Limits& limits, MemoryBudget& memory) {
  if (config.codec.value_or(batch.codec()) == batch.codec()) {
    WEIR_LET(room, reserve(memory, batch.bytes().size()));
    return Conversion{Bytes(batch.bytes()), std::move(room)};
  }
  thread_local record::Decompressor decompressor;
  auto conversion =
      recompress(config, batch, decompressor.records_of(batch).value(), limits, memory);
  decompressor.trim();
  return conversion;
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

Result<Conversion> convert(const StreamConfig& config, const record::Batch& batch, Timestamp now,
                           const Limits& limits, MemoryBudget& memory) {
  WEIR_LET(conversion, in_streams_codec(config, batch, limits, memory));
  Bytes& bytes = conversion.bytes;
  if (config.stamps_append_time) {
    store_big_endian<uint16_t>(
        bytes.data() + record::layout::attributes,
        record::Batch(bytes).attributes() | record::attribute::log_append_time);
    store_big_endian(bytes.data() + record::layout::max_timestamp, now.value);
    record::seal(bytes);
  }
  return std::move(conversion);
}

}  // namespace weir::streams
