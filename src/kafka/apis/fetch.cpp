#include <algorithm>

#include "base/log.hpp"
#include "kafka/error_codes.hpp"
#include "kafka/fetch_session.hpp"
#include "kafka/handlers.hpp"
#include "kafka/isolation.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using namespace std::chrono_literals;
using Outcomes = std::vector<Result<streams::Fetched>>;

constexpr int32_t no_session_epoch = -1;
constexpr int32_t new_session_epoch = 0;
constexpr int16_t first_version_with_zstd = 10;
constexpr int16_t first_version_with_topic_ids = 13;
constexpr size_t max_response_bytes = 4 * mib;
constexpr size_t max_response_bytes_when_short = 256 * kib;
constexpr std::chrono::milliseconds max_wait = 60s;

/// What one reading of a session's partitions found, in the session's order.
struct Reading {
  struct Partition {
    Code code = Code::none;
    streams::Fetched fetched;
  };
  streams::Isolation isolation;
  std::vector<Partition> partitions;
  size_t bytes = 0;
  /// A partition had only a gap to give, and has records after it.
  bool has_crossed_gap = false;
  /// Waiting would not help: a partition has failed, or holds more than the limits let through.
  bool is_final = false;

  [[nodiscard]] Offset readable_end(const streams::Fetched& fetched) const {
    return isolation == streams::Isolation::stable ? fetched.stable : fetched.held.end;
  }
};

/// The connection's session if the request continues it, else a new one.
std::expected<std::unique_ptr<FetchSession>, Code> take_session(Exchange& exchange,
                                                                const FetchRequest& request) {
  const bool uses_topic_ids = exchange.version() >= first_version_with_topic_ids;
  std::unique_ptr<FetchSession>& kept = exchange.connection().fetch_session();
  if (request.session_epoch == no_session_epoch || request.session_epoch == new_session_epoch) {
    if (kept && kept->id() == request.session_id) kept.reset();
    return std::make_unique<FetchSession>(uses_topic_ids);
  }
  const Code code = kept ? kept->accept(request, uses_topic_ids) : Code::fetch_session_id_not_found;
  if (code != Code::none) return std::unexpected(code);
  return std::move(kept);
}

std::vector<streams::Read> plan_reads(FetchSession& session, Reading& reading) {
  std::vector<streams::Read> reads;
  reads.reserve(session.size());
  reading.partitions.resize(session.size());
  for (size_t turn = 0; turn < session.size(); ++turn) {
    const FetchSession::Partition& wanted = session[turn];
    const Topic& topic = session.topics()[wanted.topic].topic;
    reading.partitions[turn].code = topic.check(wanted.index, wanted.leader_epoch);
    if (reading.partitions[turn].code != Code::none) continue;
    reads.push_back({topic.at(wanted.index), {.offsets = {wanted.offset}}, wanted.max_bytes});
  }
  return reads;
}

Code code_of_read(const Result<streams::Fetched>& outcome, int16_t version) {
  if (!outcome) {
    const Error& error = outcome.error();
    // A fetch response has no place for the message.
    if (error.code == ErrorCode::damaged || code_of(error) == Code::kafka_storage_error) {
      log::error("cannot serve a fetch", {{"error", error.message}});
    }
    return code_of(error);
  }
  const auto is_zstd = [](const streams::StoredBatch& batch) {
    return record::Batch(batch.bytes).codec() == record::Codec::zstd;
  };
  const bool unreadable =
      version < first_version_with_zstd && std::ranges::any_of(outcome->batches, is_zstd);
  return unreadable ? Code::unsupported_compression_type : Code::none;
}

void take_outcomes(FetchSession& session, Reading& reading, Outcomes outcomes, int16_t version) {
  auto outcome = outcomes.begin();
  for (size_t turn = 0; turn < session.size(); ++turn) {
    Reading::Partition& partition = reading.partitions[turn];
    if (partition.code == Code::none) {
      partition.code = code_of_read(*outcome, version);
      if (partition.code == Code::none) partition.fetched = std::move(**outcome);
      ++outcome;
    }
    const streams::Fetched& fetched = partition.fetched;
    reading.bytes += fetched.bytes;
    const bool has_more = fetched.next < reading.readable_end(fetched);
    reading.is_final |= partition.code != Code::none || has_more;
    // A response cannot tell the consumer to skip offsets that compaction has emptied.
    if (fetched.batches.empty() && partition.code == Code::none &&
        fetched.next > session[turn].offset) {
      session[turn].offset = fetched.next;
      reading.has_crossed_gap |= has_more;
    }
  }
}

Pin watch_ends(const Exchange& exchange, FetchSession& session, const Reading& reading) {
  std::vector<streams::Awaited> awaited;
  awaited.reserve(session.size());
  for (size_t turn = 0; turn < session.size(); ++turn) {
    const Topic& topic = session.topics()[session[turn].topic].topic;
    const Offset end = reading.readable_end(reading.partitions[turn].fetched);
    awaited.push_back({topic.at(session[turn].index), std::max(end, session[turn].offset)});
  }
  return exchange.streams().watch(exchange.caller(), awaited, exchange.waker(), reading.isolation);
}

FetchResponse::PartitionData describe(int32_t index, const Reading::Partition& found) {
  FetchResponse::PartitionData data{.partition_index = index, .error_code = found.code};
  data.high_watermark = -1;
  if (found.code == Code::none) {
    data.high_watermark = found.fetched.held.end.value;
    data.last_stable_offset = found.fetched.stable.value;
    data.log_start_offset = found.fetched.held.first.value;
    for (const auto& [producer, first_offset] : found.fetched.aborted) {
      data.aborted_transactions->emplace_back(producer.value, first_offset.value);
    }
  }
  return data;
}

/// Small batches are copied into the response, which then needs megabytes that are best recycled.
Writer writer_for(const Exchange& exchange, std::span<const ByteView> batches, size_t partitions) {
  constexpr size_t partition_header_bytes = 64;
  size_t bytes = partitions * partition_header_bytes;
  for (const ByteView batch : batches) {
    if (batch.size() < Writer::least_referenced_bytes) bytes += batch.size();
  }
  if (bytes <= BlockPool::small_bytes) return {};
  const std::shared_ptr<Block> block = exchange.worker().blocks().take(bytes);
  return block ? Writer({block->bytes.get(), block->size}, block) : Writer();
}

/// Lists each partition that has records or an error, or of which the consumer has old news.
Writer encode_response(const Exchange& exchange, FetchSession& session, Reading& reading) {
  size_t batch_count = 0;
  for (const auto& found : reading.partitions) batch_count += found.fetched.batches.size();
  std::vector<ByteView> batches;
  batches.reserve(batch_count);

  FetchResponse response{.session_id = session.id()};
  std::optional<size_t> open_topic;
  for (size_t turn = 0; turn < session.size(); ++turn) {
    FetchSession::Partition& wanted = session[turn];
    const Reading::Partition& found = reading.partitions[turn];
    const bool failed = found.code != Code::none;
    const bool is_known =
        wanted.reported == found.fetched.held && wanted.reported_stable == found.fetched.stable;
    if (!failed && found.fetched.batches.empty() && is_known) continue;
    wanted.reported_stable = found.fetched.stable;
    wanted.reported = failed ? std::nullopt : std::optional(found.fetched.held);
    if (std::exchange(open_topic, wanted.topic) != wanted.topic) {
      const FetchSession::Named& named = session.topics()[wanted.topic];
      response.responses.emplace_back(named.name, named.id);
    }
    auto& data = response.responses.back().partitions.emplace_back(describe(wanted.index, found));
    for (const streams::StoredBatch& batch : found.fetched.batches) batches.push_back(batch.bytes);
    data.records.more = std::span(batches).last(found.fetched.batches.size());
  }
  Writer writer =
      exchange.encode(response, exchange.version(), writer_for(exchange, batches, session.size()));
  if (writer.has_references()) {
    for (Reading::Partition& found : reading.partitions) {
      for (Pin& pin : found.fetched.pins) writer.keep(std::move(pin));
    }
  }
  return writer;
}

/// How many partitions came before the first that has records but was given none.
size_t count_served(FetchSession& session, const Reading& reading) {
  for (size_t turn = 0; turn < session.size(); ++turn) {
    const auto& [code, fetched] = reading.partitions[turn];
    const bool has_records =
        code == Code::none && session[turn].offset < reading.readable_end(fetched);
    if (has_records && fetched.batches.empty()) return turn;
  }
  return 0;
}

streams::ReadOptions read_options(const Exchange& exchange, int32_t max_bytes,
                                  streams::Isolation isolation) {
  const size_t affordable = std::clamp(exchange.broker().memory.free_bytes() / 4,
                                       max_response_bytes_when_short, max_response_bytes);
  return {.max_bytes = std::min<size_t>(std::max(max_bytes, 0), affordable),
          .isolation = isolation};
}

Handling fetch(Exchange exchange, FetchRequest request) {
  const auto isolation = isolation_of(exchange, request.isolation_level);
  if (!isolation) co_return;
  auto taken = take_session(exchange, request);
  if (!taken) co_return exchange.respond(FetchResponse{.error_code = taken.error()});
  FetchSession& session = **taken;
  session.update(request);
  const bool is_kept = request.session_epoch != no_session_epoch && session.keep(exchange.broker());
  if (!is_kept && session.id() != 0) {
    co_return exchange.respond(FetchResponse{.error_code = Code::fetch_session_id_not_found});
  }
  const ConnectionMemory::Charge charge = exchange.release_request();
  const bool is_large = charge.of_share.bytes() > 0;

  Runtime& runtime = exchange.streams().runtime();
  Instant deadline =
      runtime.now() + std::min(std::chrono::milliseconds(request.max_wait_ms), max_wait);
  while (exchange.connection().is_open()) {
    session.find_topics(exchange.streams(), exchange.caller());
    Reading reading{*isolation};
    Outcomes outcomes = co_await exchange.ask<Outcomes>([&](auto done) {
      exchange.streams().read(exchange.caller(), plan_reads(session, reading),
                              read_options(exchange, request.max_bytes, *isolation),
                              std::move(done));
    });
    take_outcomes(session, reading, std::move(outcomes), exchange.version());
    if (reading.has_crossed_gap && reading.bytes == 0) continue;
    if (reading.is_final || std::cmp_greater_equal(reading.bytes, request.min_bytes) ||
        runtime.now() >= deadline || !exchange.connection().is_open()) {
      exchange.respond(encode_response(exchange, session, reading));
      session.rotate(count_served(session, reading));
      if (is_kept) exchange.connection().fetch_session() = std::move(*taken);
      co_return;
    }
    const Pin watch = watch_ends(exchange, session, std::exchange(reading, {}));
    // A fetch of many partitions holds memory, so it looks up now and then to see if that is short.
    co_await exchange.sleep_until(is_large ? std::min(deadline, runtime.now() + 1s) : deadline);
    if (is_large && exchange.broker().memory.is_short()) deadline = runtime.now();
  }
}

}  // namespace

Handlers fetch_handlers() { return {serves<fetch>(4, 18)}; }

}  // namespace weir::kafka
