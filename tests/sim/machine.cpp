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
      events.push_back({record.offset, record.timestamp, std::string(record.value.value_or("")),
                        std::optional<std::string>(record.key), !record.value});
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

Bytes keyed_batch(const std::vector<Keyed>& records,
                  const std::optional<record::Producer>& producer) {
  record::BatchBuilder builder;
  for (const auto& [key, value] : records) builder.add(Timestamp(0), key, value);
  Bytes batch = builder.finish(producer.value_or(record::Producer()));
  if (producer)
    store_big_endian(batch.data() + record::layout::attributes, record::attribute::transactional);
  record::seal(batch);
  return batch;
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

Result<StreamHandle> Machine::create(const std::string& name, int32_t partitions,
                                     streams::Settings settings) {
  return runtime.await<Result<StreamHandle>>([&](auto done) {
    streams->create({}, name, partitions, std::move(settings), std::move(done));
  });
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
                                         streams::Selection selection, const streams::Cut& cut,
                                         streams::Isolation isolation) {
  std::vector<Event> events;
  while (true) {
    WEIR_LET(fetched, fetch(name, partition, selection, {.cut = cut, .isolation = isolation}));
    for (Event& event : events_in(fetched)) events.push_back(std::move(event));
    if (std::exchange(selection.offsets.first, fetched.next) == fetched.next) return events;
  }
}

streams::Cut Machine::cut() {
  return runtime.await<Result<streams::Cut>>([&](auto done) { streams->cut(std::move(done)); })
      .value();
}

Result<streams::Holding> Machine::held(const std::string& name, int32_t partition) {
  WEIR_LET(stream, find(name));
  return runtime
      .await<std::vector<Result<streams::Holding>>>([&](auto done) {
        streams->offsets({}, {{stream.get(), PartitionId(partition)}}, std::move(done));
      })
      .front();
}

Status Machine::trim(const std::string& name, int32_t partition, Offset start) {
  WEIR_LET(stream, find(name));
  return runtime.await<Status>([&](auto done) {
    streams->trim({}, {stream.get(), PartitionId(partition)}, start, std::move(done));
  });
}

Status Machine::end_transaction(const streams::Marker& marker,
                                const std::vector<streams::PartitionKey>& partitions) {
  return runtime.await<Status>(
      [&](auto done) { streams->end_transaction(marker, partitions, std::move(done)); });
}

Status Machine::vacuum() {
  Pin interest;
  return runtime.await<Status>(
      [&](auto done) { interest = streams->vacuum({}, nullptr, std::move(done)); });
}

Result<StreamHandle> Machine::find(const std::string& name) const {
  if (StreamHandle stream = streams->find({}, name)) return stream;
  return fail(ErrorCode::unknown_stream, "there is no stream {}", name);
}

}  // namespace weir::sim
