#include "commits/storage.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "record/builder.hpp"
#include "streams/outbox.hpp"

namespace weir::commits {

Storage::Storage(streams::Streams& opened)
    : streams(opened),
      logs(opened.find(streams::InternalStream::commits)),
      checkpoints(opened.find(streams::InternalStream::checkpoints)),
      piece_bytes(std::min({512 * kib, opened.options().journal_file_bytes / 8,
                            opened.memory().capacity_bytes() / 256})) {}

Bytes Storage::batch_of(ByteView key, ByteView value) const {
  record::BatchBuilder builder;
  builder.add(streams.runtime().wall_time(), encode(format_version).append(key), value);
  return builder.finish();
}

Outcomes Storage::append(const std::vector<streams::Append>& appends) const {
  return streams.runtime().await<Outcomes>([&](auto done) {
    streams::append_as_server(streams, appends, streams::DiskReserve::spared, std::move(done));
  });
}

Result<std::vector<streams::Holding>> Storage::holdings(const streams::Stream& stream) const {
  std::vector<streams::PartitionRef> partitions(stream.partition_count());
  for (unsigned index = 0; index < partitions.size(); ++index)
    partitions[index] = {&stream, partition_of(index)};
  std::vector<streams::Holding> held;
  for (auto& found : streams.runtime().await<std::vector<Result<streams::Holding>>>(
           [&](auto done) { streams.offsets({}, partitions, std::move(done)); })) {
    WEIR_LET(one, std::move(found));
    held.push_back(one);
  }
  return held;
}

auto RecordReader::next() -> Result<std::optional<Record>> {
  if (fetched_.empty()) {
    if (unread_.first >= unread_.end) return std::nullopt;
    WEIR_TRY(fetch());
  }
  Record record = std::move(fetched_.front());
  fetched_.pop_front();
  return record;
}

Status RecordReader::fetch() {
  const auto missing = [this] {
    return damaged_state(fmt::format("partition {} of the stream {} lacks offset {}",
                                     partition_.partition, partition_.stream->name, unread_.first));
  };
  const streams::Read read{partition_, {unread_}, 2 * storage_.piece_bytes};
  auto results = storage_.streams.runtime().await<std::vector<Result<streams::Fetched>>>(
      [&](auto done) { storage_.streams.read({}, {read}, {}, std::move(done)); });
  if (!results.front() && results.front().error().code == ErrorCode::offset_out_of_range)
    return missing();
  WEIR_LET(fetched, std::move(results.front()));
  if (fetched.batches.empty()) return missing();
  for (const streams::StoredBatch& stored : fetched.batches) {
    const record::Batch batch(stored.bytes);
    record::Cursor cursor(batch, batch.payload());
    record::Record record;
    if (!cursor.next(record) || record.offset != unread_.first) return missing();
    WEIR_LET(key, after_format_version(record.key.value_or(ByteView())));
    fetched_.push_back({Bytes(key), Bytes(record.value.value_or(ByteView()))});
    unread_.first = unread_.first + 1;
  }
  return {};
}

Result<std::optional<Part>> PartReader::next() {
  std::optional<Part> part;
  // A piece that was refused is sent again, after those that were not.
  std::map<uint32_t, Bytes> pieces;
  while (true) {
    if (!ahead_) {
      WEIR_LET(record, records_.next());
      if (!record) break;
      ahead_ = std::move(record);
    }
    PieceHeader header;
    if (!decode(ahead_->key, header) || header.index >= header.count)
      return damaged_state("the key of a piece of the log does not parse");
    if (part && part->header.version != header.version) break;
    part = Part{header};
    pieces[header.index] = std::move(ahead_->value);
    ahead_.reset();
  }
  if (part && pieces.size() == part->header.count) {
    part->entries = std::move(pieces.extract(pieces.begin()).mapped());
    while (!pieces.empty()) part->entries->append(pieces.extract(pieces.begin()).mapped());
  }
  return part;
}

}  // namespace weir::commits
