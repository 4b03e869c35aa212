#include "ingest/gathered_batches.hpp"

#include "record/validation.hpp"
#include "streams/append_rules.hpp"

namespace weir::ingest {
namespace {

/// Adds the records of `bytes`, the first of them with `extra` as one more header.
void copy_records(ByteView bytes, record::BatchBuilder& to, const record::Header* extra = nullptr) {
  const record::Batch batch(bytes);
  std::vector<record::Header> headers;
  record::Record record;
  for (record::Cursor cursor(batch, batch.payload()); cursor.next(record);) {
    headers.clear();
    record::for_each_header(record,
                            [&](const record::Header& header) { headers.push_back(header); });
    if (extra != nullptr) headers.push_back(*std::exchange(extra, nullptr));
    to.add(record.timestamp, record.key, record.value, headers);
  }
}

/// The most that a batch adds to another, where its records' offsets and times take more digits.
size_t joined_bytes(ByteView bytes) {
  return bytes.size() + record::Batch(bytes).record_count() * (max_varint_bytes + 5);
}

}  // namespace

size_t max_batch_bytes(const streams::Streams& streams, const streams::Stream& stream) {
  return streams::limits_under(stream.config, streams.options().limits, streams.memory())
      .max_batch_bytes;
}

size_t full_batch_bytes(const streams::Streams& streams, const streams::Stream& stream) {
  return std::min(512 * kib, max_batch_bytes(streams, stream));
}

Result<std::vector<Outgoing>> GatheredBatches::next(size_t bytes) {
  std::vector<Outgoing> gathered;
  for (size_t taken = 0; taken < bytes && next_ < staging_.count(); ++next_) {
    const Staging::Entry entry = staging_.entry(next_);
    taken += entry.size_bytes;
    if (spare_.empty()) spare_.emplace_back();
    Bytes& batch = spare_.back();
    WEIR_TRY(staging_.read(next_, batch));

    const streams::PartitionKey key{entry.stream->id, entry.partition};
    const size_t full = full_batch_bytes(streams_, *entry.stream);
    const bool is_small = joined_bytes(batch) < full / 8;
    if (const auto open = open_.find(key);
        open != open_.end() && (!is_small || open->second.builder.size_bytes() > full - full / 8)) {
      close(open, gathered);
    }
    if (is_small) {
      copy_records(batch, open_.try_emplace(key, entry.stream).first->second.builder);
    } else {
      gathered.push_back({entry.stream, entry.partition, std::move(batch)});
      spare_.pop_back();
    }
  }
  for (auto open = open_.begin(); open != open_.end();) open = close(open, gathered);
  return gathered;
}

void GatheredBatches::recycle(std::vector<Outgoing> spent) {
  for (Outgoing& outgoing : spent) {
    if (outgoing.batch.size() >= 64 * kib) spare_.push_back(std::move(outgoing.batch));
  }
}

Result<std::optional<Outgoing>> GatheredBatches::as_one(std::optional<Offset> expected) {
  const Staging::Entry first = staging_.entry(0);
  Outgoing one{first.stream, first.partition};
  if (staging_.count() == 1 && !expected) {
    WEIR_TRY(staging_.read(0, one.batch));
    return one;
  }
  const size_t most = expected ? max_batch_bytes(streams_, *first.stream)
                               : full_batch_bytes(streams_, *first.stream);
  const std::string offset = expected ? std::to_string(expected->value) : "";
  const record::Header condition{record::expected_offset_header, offset};
  record::BatchBuilder builder;
  for (size_t index = 0; index < staging_.count(); ++index) {
    const Staging::Entry entry = staging_.entry(index);
    if (entry.stream->id != first.stream->id || entry.partition != first.partition ||
        entry.size_bytes > most) {
      return std::nullopt;
    }
    WEIR_TRY(staging_.read(index, one.batch));
    copy_records(one.batch, builder, index == 0 && expected ? &condition : nullptr);
    if (builder.size_bytes() > most) return std::nullopt;
  }
  one.batch = builder.finish();
  return one;
}

GatheredBatches::OpenBatches::iterator GatheredBatches::close(OpenBatches::iterator open,
                                                              std::vector<Outgoing>& to) {
  to.push_back({open->second.stream, open->first.partition, open->second.builder.finish()});
  return open_.erase(open);
}

}  // namespace weir::ingest
