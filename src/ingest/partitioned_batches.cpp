#include "ingest/partitioned_batches.hpp"

#include <fmt/format.h>

#include "ingest/gathered_batches.hpp"

namespace weir::ingest {
namespace {

/// The most that a record takes in a batch.
size_t framed_bytes(const NewRecord& record) {
  size_t bytes = 40 + record.key.value_or("").size() + record.value.value_or("").size();
  for (const auto& [key, value] : record.headers)
    bytes += 10 + key.size() + value.value_or("").size();
  return bytes;
}

}  // namespace

uint32_t murmur2(ByteView key) {
  constexpr uint32_t multiplier = 0x5bd1e995;
  uint32_t hash = 0x9747b28c ^ static_cast<uint32_t>(key.size());
  for (; key.size() >= 4; key.remove_prefix(4)) {
    uint32_t word = 0;
    std::memcpy(&word, key.data(), 4);
    word *= multiplier;
    hash = hash * multiplier ^ (word ^ word >> 24) * multiplier;
  }
  if (!key.empty()) {
    uint32_t rest = 0;
    std::memcpy(&rest, key.data(), key.size());
    hash = (hash ^ rest) * multiplier;
  }
  hash = (hash ^ hash >> 13) * multiplier;
  return hash ^ hash >> 15;
}

PartitionedBatches::PartitionedBatches(streams::Streams& streams, streams::StreamHandle stream)
    : stream_(std::move(stream)),
      max_bytes_(max_batch_bytes(streams, *stream_)),
      full_bytes_(full_batch_bytes(streams, *stream_)),
      max_open_bytes_(std::min(8 * mib, streams.memory().capacity_bytes() / 128)),
      sticky_(static_cast<int32_t>(streams.runtime().random() % stream_->partition_count())) {}

std::expected<void, Refusal> PartitionedBatches::check(const NewRecord& record) const {
  using Cause = Refusal::Cause;
  const auto refuse = [](Cause cause, std::string message) {
    return std::unexpected(Refusal{.cause = cause, .message = std::move(message)});
  };
  const int32_t count = stream_->partition_count();
  const size_t bytes = framed_bytes(record);
  if (record::layout::records + bytes > max_bytes_) {
    return refuse(Cause::too_large,
                  fmt::format("the record has {} bytes, and a batch of stream {} can have {} "
                              "(max-batch-bytes)",
                              bytes, stream_->name, max_bytes_));
  }
  if (!record.key && stream_->config.compacts) {
    return refuse(Cause::missing_key,
                  fmt::format("stream {} is compacted, so each record needs a key", stream_->name));
  }
  const PartitionId partition = record.partition.value_or(sticky_);
  if (partition.value < 0 || partition.value >= count) {
    return refuse(Cause::bad_partition, fmt::format("stream {} has no partition {}; it has 0 to {}",
                                                    stream_->name, partition, count - 1));
  }
  return {};
}

std::expected<void, Refusal> PartitionedBatches::add(const NewRecord& record) {
  WEIR_TRY(check(record));
  const int32_t count = stream_->partition_count();
  const size_t bytes = framed_bytes(record);
  PartitionId partition = record.partition.value_or(sticky_);
  if (!record.partition && record.key && count > 1) {
    partition = PartitionId(static_cast<int32_t>(murmur2(*record.key) & INT32_MAX) % count);
  }

  record::BatchBuilder& builder = open_[partition];
  if (builder.record_count() > 0 && builder.size_bytes() + bytes > full_bytes_) {
    finish(partition, builder);
    if (partition == sticky_) sticky_ = PartitionId((sticky_.value + 1) % count);
    // Growing from nothing again would copy each byte twice more.
    if (count == 1) builder.reserve(full_bytes_);
  }
  open_bytes_ -= builder.size_bytes() - record::layout::records;
  builder.add(record.timestamp, record.key, record.value, record.headers);
  open_bytes_ += builder.size_bytes() - record::layout::records;
  if (open_bytes_ > max_open_bytes_) finish_all();
  return {};
}

std::vector<Encoded> PartitionedBatches::take(bool is_last) {
  if (is_last) finish_all();
  return std::exchange(full_, {});
}

void PartitionedBatches::finish(PartitionId partition, record::BatchBuilder& builder) {
  open_bytes_ -= builder.size_bytes() - record::layout::records;
  full_.push_back({partition, builder.finish()});
}

void PartitionedBatches::finish_all() {
  for (auto& [partition, builder] : open_) finish(partition, builder);
  open_.clear();
}

}  // namespace weir::ingest
