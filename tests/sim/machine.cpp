#include "sim/machine.hpp"

#include "base/log.hpp"

namespace weir::sim {

using streams::Fetched;
using streams::StreamHandle;

std::vector<Event> events_in(const Fetched& fetched) {
  std::vector<Event> events;
  for (const streams::StoredBatch& stored : fetched.batches) {
    const record::Batch batch(stored.bytes);
    WEIR_ASSERT(batch.checksum_holds());
    record::Cursor cursor(batch, batch.payload());
    for (record::Record record; cursor.next(record);) {
      events.push_back({record.offset, record.timestamp, std::string(record.value.value_or(""))});
    }
  }
  return events;
}

Bytes batch_of(const std::vector<std::string>& values, Timestamp timestamp,
               const record::Producer& producer) {
  record::BatchBuilder builder;
  for (const std::string& value : values) builder.add(timestamp, std::nullopt, value);
  return builder.finish(producer);
}

Machine::Machine(uint64_t seed, size_t memory_bytes) : random(seed), memory(memory_bytes) {
  log::set_level(log::Level::off);
}

Status Machine::start() {
  WEIR_LET(opened, streams::Streams::open(runtime, disk, memory, options));
  streams = std::move(opened);
  return {};
}

Status Machine::stop() {
  Status status = streams->close();
  streams.reset();
  return status;
}

void Machine::crash() { streams.reset(); }

Result<StreamHandle> Machine::create(const std::string& name, int32_t partitions) {
  return runtime.await<Result<StreamHandle>>(
      [&](auto done) { streams->create({}, name, partitions, {}, std::move(done)); });
}

Status Machine::remove(const std::string& name) {
  WEIR_LET(stream, find(name));
  return runtime.await<Status>([&](auto done) {
    streams->remove({}, stream->id, streams::Removal::purge, std::move(done));
  });
}

Result<Offset> Machine::append(const std::string& name, int32_t partition, const Bytes& batch) {
  WEIR_LET(stream, find(name));
  const auto results = runtime.await<std::vector<Result<streams::Appended>>>([&](auto done) {
    streams->append({}, {{{stream.get(), PartitionId(partition)}, batch}}, std::move(done));
  });
  return results.front().transform([](const auto& appended) { return appended.base_offset; });
}

Result<Fetched> Machine::fetch(const std::string& name, int32_t partition,
                               streams::Selection selection, streams::ReadOptions read_options) {
  WEIR_LET(stream, find(name));
  auto results = runtime.await<std::vector<Result<Fetched>>>([&](auto done) {
    streams->read({}, {{{stream.get(), PartitionId(partition)}, selection}}, read_options,
                  std::move(done));
  });
  return std::move(results.front());
}

Result<std::vector<Event>> Machine::read(const std::string& name, int32_t partition,
                                         streams::Selection selection, streams::Cut cut) {
  std::vector<Event> events;
  while (true) {
    WEIR_LET(fetched, fetch(name, partition, selection, {cut}));
    if (fetched.batches.empty()) return events;
    for (Event& event : events_in(fetched)) events.push_back(std::move(event));
    selection.offsets.first = events.back().offset + 1;
  }
}

streams::Cut Machine::cut() {
  return runtime.await<Result<streams::Cut>>([&](auto done) { streams->cut(std::move(done)); })
      .value();
}

Result<StreamHandle> Machine::find(const std::string& name) const {
  if (StreamHandle stream = streams->find({}, name)) return stream;
  return fail(ErrorCode::unknown_stream, "there is no stream {}", name);
}

}  // namespace weir::sim
