#include <algorithm>
#include <numeric>

#include "kafka_wire/fetch.hpp"
#include "load/load.hpp"
#include "load/topic.hpp"
#include "record/batch.hpp"

namespace weir::load {
namespace {

// The Java consumer's defaults.
constexpr int32_t partition_fetch_bytes = mib;
constexpr int32_t fetch_bytes = 50 * mib;
constexpr int32_t fetch_wait_ms = 500;

/// Reads ranges of offsets, with the partitions dealt out to the connections.
class Consumer {
 public:
  Consumer(const std::string& stream, std::vector<Connection> connections)
      : stream_(stream), connections_(std::move(connections)), requests_(connections_.size()) {}

  /// Returns at the ends of the ranges, or at the deadline, after which it must not be called.
  Status read(std::vector<int64_t> from, std::vector<int64_t> to, std::optional<Instant> deadline) {
    positions_ = std::move(from);
    ends_ = std::move(to);
    for (size_t lane = 0; lane < connections_.size(); ++lane) WEIR_TRY(fetch(lane));
    while (fetching_ > 0 && (!deadline || now() < *deadline)) {
      WEIR_TRY(Connection::exchange(connections_, deadline));
      for (size_t lane = 0; lane < connections_.size(); ++lane) {
        if (const auto response = connections_[lane].take_response()) {
          WEIR_TRY(count(*response));
          WEIR_TRY(fetch(lane));
        }
      }
    }
    return {};
  }

  [[nodiscard]] const Measurement& measured() const { return measured_; }

 private:
  Status fetch(size_t lane) {
    kafka_wire::FetchRequest request{.max_wait_ms = fetch_wait_ms,
                                     .min_bytes = 1,
                                     .max_bytes = fetch_bytes,
                                     .topics = {{.topic = stream_}}};
    auto& wanted = request.topics[0].partitions;
    for (size_t partition = lane; partition < ends_.size(); partition += connections_.size()) {
      if (positions_[partition] >= ends_[partition]) continue;
      wanted.push_back({.partition = static_cast<int32_t>(partition),
                        .fetch_offset = positions_[partition],
                        .partition_max_bytes = partition_fetch_bytes});
    }
    if (wanted.empty()) return {};
    // A broker fills a response in the order asked, which would starve the last partitions.
    std::ranges::rotate(wanted, wanted.begin() + measured_.requests % std::ssize(wanted));
    requests_[lane] = encode_request(request);
    ++fetching_;
    return connections_[lane].send({requests_[lane]});
  }

  Status count(ByteView frame) {
    --fetching_;
    ++measured_.requests;
    WEIR_LET(response, decode_response<kafka_wire::FetchResponse>(frame));
    WEIR_TRY(check(response.error_code, "fetch"));
    for (const auto& topic : response.responses) {
      for (const auto& partition : topic.partitions) {
        WEIR_TRY(check(partition.error_code, "fetch from a partition"));
        WEIR_TRY(count_batches(partition.partition_index, partition.records.bytes));
      }
    }
    return {};
  }

  Status count_batches(size_t partition, ByteView bytes) {
    if (partition >= positions_.size()) {
      return fail(ErrorCode::io, "the broker sent a partition that was not asked for");
    }
    int64_t& position = positions_[partition];
    while (bytes.size() >= record::layout::records && position < ends_[partition]) {
      const int64_t size = record::Batch(bytes).stated_bytes();
      // A broker may cut the last batch short.
      if (size > std::ssize(bytes)) break;
      const record::Batch batch(bytes.substr(0, size));
      if (size < static_cast<int64_t>(record::layout::records) || !batch.checksum_holds() ||
          batch.base_offset().value > position || batch.end_offset().value <= position) {
        return fail(ErrorCode::damaged, "partition {} has a gap or a damaged batch at offset {}",
                    partition, position);
      }
      measured_.records += batch.end_offset().value - position;
      measured_.bytes += size;
      position = batch.end_offset().value;
      bytes.remove_prefix(size);
    }
    return {};
  }

  const std::string& stream_;
  std::vector<Connection> connections_;
  /// By connection, the request under way.
  std::vector<Bytes> requests_;
  size_t fetching_ = 0;
  std::vector<int64_t> positions_;
  std::vector<int64_t> ends_;
  Measurement measured_;
};

}  // namespace

Result<Measurement> consume(const Target& target, const ConsumeLoad& load) {
  WEIR_ASSERT(load.duration || !load.at_tail);
  WEIR_LET(topic, Topic::open(target.broker, target.stream, std::nullopt));
  WEIR_LET(connections, open_connections(target.broker, target.connections));
  WEIR_LET(starts, topic.start_offsets());
  WEIR_LET(ends, topic.end_offsets());
  Consumer consumer(target.stream, std::move(connections));

  const Instant start = now();
  const auto deadline = load.duration.transform([&](Duration length) { return start + length; });
  if (load.at_tail) {
    WEIR_TRY(consumer.read(ends, std::vector(ends.size(), INT64_MAX), deadline));
  } else {
    do {
      WEIR_TRY(consumer.read(starts, ends, deadline));
    } while (deadline && now() < *deadline && starts != ends);
  }
  Measurement measured = consumer.measured();
  measured.elapsed = now() - start;
  WEIR_LET(final_ends, topic.end_offsets());
  measured.end_offsets = std::reduce(final_ends.begin(), final_ends.end());
  return measured;
}

}  // namespace weir::load
