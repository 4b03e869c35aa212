#include "sim/workload.hpp"

#include <fmt/format.h>

namespace weir::sim {
namespace {

using checker::Outcome;
using streams::StreamHandle;

constexpr size_t max_in_flight = 5;

std::string name_of(StreamId stream, PartitionId partition) {
  return fmt::format("{}/{}", stream, partition);
}

}  // namespace

void Workload::reconnect() {
  for (auto& [id, known] : streams_) {
    const StreamHandle stream = machine_.streams->find({}, id);
    if (stream ? known.is_deleted || stream->name != known.name : !known.may_be_deleted) {
      report_.violations.push_back(fmt::format("catalog: stream {} came or went", id));
    }
    known.is_deleted = !stream;
  }
  for (const StreamHandle& stream : machine_.streams->list({})) {
    streams_.try_emplace(stream->id, stream->name, stream->partition_count());
  }
  for (Writer& writer : writers_) {
    for (Batch* batch : std::deque(writer.unsettled)) {
      ++report_.resent_batches;
      send(writer, *batch);
    }
  }
}

void Workload::act() {
  const uint64_t choice = machine_.random.below(100);
  if (choice < 2 || !pick_stream()) return create_stream();
  if (choice < 3) return delete_stream();
  if (choice < 7 || writers_.empty()) return add_writer();
  if (choice < 20) return read();
  write();
}

StreamHandle Workload::pick_stream() {
  const auto streams = machine_.streams->list({});
  return streams.empty() ? nullptr : machine_.random.pick(streams);
}

void Workload::create_stream() {
  const auto partitions = static_cast<int32_t>(machine_.random.between(1, 4));
  const std::string name = fmt::format("s{}", machine_.random.below(3));
  machine_.streams->create({}, name, partitions, {}, [this](const Result<StreamHandle>& created) {
    if (!created) return;
    const auto& stream = **created;
    if (!streams_.try_emplace(stream.id, stream.name, stream.partition_count()).second) {
      report_.violations.push_back(fmt::format("catalog: stream id {} was reused", stream.id));
    }
  });
}

void Workload::delete_stream() {
  const StreamHandle stream = pick_stream();
  streams_.at(stream->id).may_be_deleted = true;
  machine_.streams->remove({}, stream->id, streams::Removal::purge,
                           [this, id = stream->id](const Status& removed) {
                             if (removed) streams_.at(id).is_deleted = true;
                           });
}

void Workload::add_writer() {
  const StreamHandle stream = pick_stream();
  Writer writer{stream->id, PartitionId(machine_.random.below(stream->partition_count()))};
  if (machine_.random.one_in(3)) return writers_.push_back(writer);
  machine_.streams->new_producer_id({}, [this, writer](const Result<ProducerId>& id) mutable {
    if (!id) return;
    if (!producer_ids_.insert(*id).second) {
      report_.violations.push_back(fmt::format("catalog: producer id {} was reused", *id));
    }
    writer.producer = {*id, ProducerEpoch(0), 0};
    writers_.push_back(writer);
  });
}

void Workload::write() {
  Random& random = machine_.random;
  const size_t writer_index = random.below(writers_.size());
  Writer& writer = writers_[writer_index];
  if (writer.unsettled.size() == max_in_flight) return;

  std::vector<std::string> values(random.between(1, 3));
  Batch& batch = batches_.emplace_back(Bytes(), history_.writes.size(), values.size());
  for (std::string& value : values) {
    const std::string id = std::to_string(history_.writes.size());
    history_.writes.push_back({id, name_of(writer.stream, writer.partition),
                               std::to_string(writer_index), Outcome::refused});
    value = id + std::string(random.below(random.one_in(40) ? 20'000 : 200), ' ');
  }
  batch.bytes = batch_of(values, Timestamp(random.below(1000)), writer.producer);
  if (writer.producer.id.value >= 0) {
    writer.producer.base_sequence += static_cast<int32_t>(values.size());
    writer.unsettled.push_back(&batch);
  }
  send(writer, batch);
}

void Workload::send(Writer& writer, Batch& batch) {
  const StreamHandle stream = machine_.streams->find({}, writer.stream);
  if (!stream) return;
  for (size_t index = 0; index < batch.record_count; ++index) {
    history_.writes[batch.first_write + index].outcome = Outcome::unknown;
  }
  machine_.streams->append(
      {}, {{{stream.get(), writer.partition}, batch.bytes}},
      [this, &writer, &batch, was_unsure = std::exchange(batch.may_be_stored, true)](
          const auto& results) { settle(writer, batch, results.front(), was_unsure); });
}

void Workload::settle(Writer& writer, Batch& batch, const Result<streams::Appended>& result,
                      bool was_unsure) {
  if (result) {
    std::erase(writer.unsettled, &batch);
    report_.acknowledged_records += batch.record_count;
  } else if (was_unsure || result.error().code == ErrorCode::outcome_unknown) {
    return;
  } else {
    batch.may_be_stored = false;
    report_.refused_records += batch.record_count;
  }
  for (size_t index = 0; index < batch.record_count; ++index) {
    checker::Write& write = history_.writes[batch.first_write + index];
    write.outcome = result ? Outcome::acknowledged : Outcome::refused;
    if (result) write.offset = result->base_offset.value + static_cast<int64_t>(index);
  }
}

void Workload::read() {
  const StreamHandle stream = pick_stream();
  std::vector<streams::Read> reads;
  for (PartitionId partition; partition.value < stream->partition_count();
       partition = partition + 1) {
    const Offset from(machine_.random.one_in(2) ? 0 : machine_.random.below(100));
    reads.push_back({{stream.get(), partition}, {{from}}, machine_.random.below(16 * kib)});
  }
  machine_.streams->read({}, reads, {}, [this, id = stream->id](const auto& results) {
    const std::string reader = fmt::format("fetch-{}", ++read_count_);
    PartitionId partition;
    for (const Result<streams::Fetched>& fetched : results) {
      if (fetched) {
        note_read(reader, id, partition, events_in(*fetched));
      } else if (fetched.error().code == ErrorCode::damaged) {
        report_.violations.push_back("read: " + fetched.error().message);
      }
      partition = partition + 1;
    }
  });
}

void Workload::note_read(const std::string& reader, StreamId stream, PartitionId partition,
                         const std::vector<Event>& events) {
  for (const Event& event : events) {
    history_.reads.push_back({reader, name_of(stream, partition), event.offset.value,
                              event.value.substr(0, event.value.find(' '))});
  }
}

void Workload::verify() {
  machine_.runtime.run_for(std::chrono::seconds(1));
  for (const Writer& writer : writers_) {
    if (!writer.unsettled.empty() && !streams_.at(writer.stream).is_deleted) {
      report_.violations.push_back(fmt::format("stuck: producer {}", writer.producer.id));
    }
  }
  for (const auto& [id, known] : streams_) {
    for (PartitionId partition; partition.value < known.partition_count;
         partition = partition + 1) {
      if (known.is_deleted) {
        history_.deleted_partitions.push_back(name_of(id, partition));
      } else if (const auto events = machine_.read(known.name, partition.value)) {
        note_read("final", id, partition, *events);
      } else {
        report_.violations.push_back("read: " + events.error().message);
      }
    }
  }
  history_.complete_readers.emplace_back("final");
  for (std::string& violation : history_.violations())
    report_.violations.push_back(std::move(violation));
}

}  // namespace weir::sim
