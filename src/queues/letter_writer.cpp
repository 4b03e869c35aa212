#include "queues/letter_writer.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "record/builder.hpp"
#include "record/repack.hpp"
#include "record/validation.hpp"

namespace weir::queues {

namespace {

constexpr size_t max_order_bytes = 4 * mib;
constexpr size_t header_room_bytes = 64 * kib;

/// Under its own name, a record's condition would bind the copy too, and never hold.
constexpr ByteView copied_condition_header = "__dlq.weir-expected-offset";

/// The headers and their texts are those that Apache Kafka writes.
Bytes letter_of(const record::Record& original, const DeadLetters& letters, const QueueKey& from,
                ByteView stream_name, Timestamp now) {
  std::vector<record::Header> headers;
  record::for_each_header(original, [&](record::Header header) {
    if (header.key == record::expected_offset_header) header.key = copied_condition_header;
    headers.push_back(header);
  });
  const std::string partition = std::to_string(from.partition.partition.value);
  const std::string offset = std::to_string(original.offset.value);
  const std::string count = std::to_string(letters.delivery_count);
  const ByteView reason = letters.cause == State::rejected
                              ? "Offset rejected by client."
                              : "Offset delivery count exceeded the threshold.";
  headers.insert(headers.end(), {{"__dlq.errors.topic", stream_name},
                                 {"__dlq.errors.partition", partition},
                                 {"__dlq.errors.offset", offset},
                                 {"__dlq.errors.group", from.group.name},
                                 {"__dlq.errors.delivery.count", count},
                                 {"__dlq.errors.message", reason}});
  record::BatchBuilder builder;
  builder.add(now, original.key, original.value, headers);
  return builder.finish();
}

}  // namespace

/// Each is a batch of its own, so that one which the stream refuses holds back no other.
struct LetterWriter::Letter {
  Offset origin;
  Bytes batch;
};

LetterWriter::LetterWriter(streams::Streams& streams)
    : streams_(streams), thread_(streams.runtime().make_executor("weir-letters", 1)) {}

void LetterWriter::write(Order order, Callback<Outcome> done) {
  thread_->post([this, order = std::move(order), done = std::move(done)]() mutable {
    Outcome outcome{.reached = order.letters.back().offsets.end};
    if (const Status status = copy(order, outcome); !status) {
      log::warning("cannot write a dead letter; its record is kept, to be tried again",
                   {{"group", order.from.group.name}, {"error", status.error().message}});
    }
    decompressor_.trim();
    done(std::move(outcome));
  });
}

Status LetterWriter::copy(const Order& order, Outcome& outcome) {
  const Caller caller{order.from.group.tenant};
  const auto config = streams_.group_config(caller, order.from.group.name);
  const streams::StreamHandle source = streams_.find(caller, order.from.partition.stream);
  // It may yet be restored, and if not, the queue goes with it.
  if (!source) return {};
  std::vector<Offset> refused;
  Status status;
  // A record of the dead-letter stream itself is already there, and would go round for ever.
  if (!config->dead_letter_stream.empty() && config->dead_letter_stream != source->name) {
    WEIR_LET(target, find_or_create(*source, config->dead_letter_stream));
    WEIR_LET(letters, compose(order, *source, config->dead_letter_copies_record, outcome.reached));
    const PartitionId partition(order.from.partition.partition.value % target->partition_count());
    status = append(caller, {target.get(), partition}, std::move(letters), refused);
  }
  auto next_refused = refused.begin();
  for (const DeadLetters& letters : order.letters) {
    OffsetRange rest{letters.offsets.first, std::min(letters.offsets.end, outcome.reached)};
    for (; next_refused != refused.end() && *next_refused < rest.end; ++next_refused) {
      outcome.settled.push_back({std::exchange(rest.first, *next_refused + 1), *next_refused});
    }
    outcome.settled.push_back(rest);
  }
  return status;
}

size_t LetterWriter::batch_limit(const streams::Stream& stream) const {
  return stream.config.max_batch_bytes.value_or(streams_.options().limits.max_batch_bytes);
}

Result<streams::StreamHandle> LetterWriter::find_or_create(const streams::Stream& source,
                                                           const std::string& name) {
  const Caller caller{source.tenant};
  if (auto stream = streams_.find(caller, name)) return stream;
  const size_t limit = std::min<size_t>(batch_limit(source) + header_room_bytes, INT32_MAX);
  const streams::Settings settings{{"max.message.bytes", std::to_string(limit)}};
  auto created = streams_.runtime().await<Result<streams::StreamHandle>>([&](auto done) {
    streams_.create(caller, name, streams_.options().default_partitions, settings, std::move(done));
  });
  if (auto stream = streams_.find(caller, name)) return stream;
  return created;
}

/// Lowers `reached` to the first offset that it has not looked at.
Result<std::vector<LetterWriter::Letter>> LetterWriter::compose(const Order& order,
                                                                const streams::Stream& source,
                                                                bool copies_record,
                                                                Offset& reached) {
  const Caller caller{source.tenant};
  const streams::PartitionRef partition{&source, order.from.partition.partition};
  Runtime& runtime = streams_.runtime();
  auto holdings = runtime.await<std::vector<Result<streams::Holding>>>(
      [&](auto done) { streams_.offsets(caller, {partition}, std::move(done)); });
  WEIR_LET(held, std::move(holdings.front()));
  const OffsetRange offsets{std::max(order.letters.front().offsets.first, held.first), reached};
  std::vector<Letter> letters;
  if (offsets.first >= offsets.end) return letters;
  auto results = runtime.await<std::vector<Result<streams::Fetched>>>(
      [&](auto done) { streams_.read(caller, {{partition, {offsets}}}, {}, std::move(done)); });
  WEIR_LET(fetched, std::move(results.front()));

  size_t bytes = 0;
  auto wanted = order.letters.begin();
  for (const streams::StoredBatch& stored : fetched.batches) {
    const record::Batch batch(stored.bytes);
    WEIR_LET(records, decompressor_.records_of(batch));
    record::Cursor cursor(batch, records);
    for (record::Record record; cursor.next(record) && record.offset < offsets.end;) {
      while (wanted->offsets.end <= record.offset) ++wanted;
      if (record.offset < std::max(wanted->offsets.first, offsets.first)) continue;
      if (bytes >= max_order_bytes) {
        reached = record.offset;
        return letters;
      }
      const record::Record copied = copies_record ? record : record::Record{record.offset};
      letters.push_back({record.offset,
                         letter_of(copied, *wanted, order.from, source.name, runtime.wall_time())});
      bytes += letters.back().batch.size();
    }
  }
  reached = std::min(reached, fetched.next);
  return letters;
}

Status LetterWriter::append(const Caller& caller, streams::PartitionRef target,
                            std::vector<Letter> letters, std::vector<Offset>& refused) {
  std::vector<streams::Append> appends;
  size_t bytes = 0;
  for (Letter& letter : letters) {
    // The source may have taken the record only because it was compressed.
    if (letter.batch.size() > batch_limit(*target.stream)) {
      const record::Batch plain(letter.batch);
      if (auto packed = record::repack(plain, plain.payload(), 1, record::Codec::zstd)) {
        letter.batch = std::move(*packed);
      }
    }
    appends.push_back({target, letter.batch});
    bytes += letter.batch.size();
  }
  const Reservation reservation = streams_.memory().overdraw(bytes);
  const auto outcomes = streams_.runtime().await<std::vector<Result<streams::Appended>>>(
      [&](auto done) { streams_.append(caller, appends, std::move(done)); });
  Status status;
  for (size_t index = 0; index < letters.size(); ++index) {
    if (outcomes[index]) continue;
    refused.push_back(letters[index].origin);
    const Error& error = outcomes[index].error();
    if (!status) continue;
    status = fail(error.code, "stream {} refuses the copy of offset {}: {}", target.stream->name,
                  letters[index].origin, error.message);
  }
  return status;
}

}  // namespace weir::queues
