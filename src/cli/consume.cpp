#include <algorithm>
#include <csignal>
#include <map>
#include <span>

#include "cli/commands.hpp"
#include "cli/interrupt.hpp"
#include "cli/kafka_client.hpp"
#include "cli/message_json.hpp"
#include "cli/output.hpp"

namespace weir::cli {
namespace {

using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
/// By partition.
using Offsets = std::map<int32_t, int64_t>;

constexpr int poll_timeout_ms = 100;
constexpr int probe_timeout_ms = 2'000;
constexpr int idle_polls_between_probes = 20;

KafkaClient::Properties consumer_properties(const ConsumeOptions& options,
                                            const ServerDescription& server) {
  // librdkafka wants a group's name even from a consumer that never joins or commits.
  return {{"group.id", options.group.value_or("weir-consume")},
          {"enable.auto.commit", options.group ? "true" : "false"},
          {"enable.auto.offset.store", "false"},
          {"auto.offset.reset", "earliest"},
          {"enable.partition.eof", options.follow ? "false" : "true"},
          {"fetch.wait.max.ms", options.follow ? "500" : "10"},
          {"fetch.queue.backoff.ms", "10"},
          {"check.crcs", "true"},
          {"session.timeout.ms", "10000"},
          {"heartbeat.interval.ms", "1000"},
          {"max.poll.interval.ms", "86400000"},
          {"receive.message.max.bytes", std::to_string(server.max_batch_bytes + 100 * mib)}};
}

Offsets offsets_in(const rd_kafka_topic_partition_list_t& list) {
  Offsets offsets;
  for (const auto& entry : std::span(list.elems, list.cnt)) offsets[entry.partition] = entry.offset;
  return offsets;
}

class Consumer {
 public:
  explicit Consumer(const ConsumeOptions& options) : options_(options) {}

  Status run(const ServerDescription& server) {
    WEIR_LET(client, KafkaClient::open(RD_KAFKA_CONSUMER, server, options_.stream,
                                       consumer_properties(options_, server),
                                       [this](rd_kafka_conf_t* configuration) {
                                         rd_kafka_conf_set_opaque(configuration, this);
                                         rd_kafka_conf_set_rebalance_cb(configuration,
                                                                        on_rebalance);
                                         rd_kafka_conf_set_error_cb(configuration, on_error);
                                       }));
    client_ = std::move(client);
    rd_kafka_poll_set_consumer(handle());
    WEIR_TRY(find_range());
    if (options_.group) {
      const PartitionList stream = list_of({{RD_KAFKA_PARTITION_UA, RD_KAFKA_OFFSET_INVALID}});
      WEIR_TRY(check(rd_kafka_subscribe(handle(), stream.get())));
    } else {
      WEIR_TRY(assign(starts_));
    }
    catch_interrupts({SIGINT, SIGTERM});
    while (status_ && !is_done()) poll();
    keep(deliver());
    if (options_.group && status_) keep(commit());
    Status outcome = status_;
    rd_kafka_consumer_close(handle());
    return outcome;
  }

 private:
  [[nodiscard]] rd_kafka_t* handle() const { return client_->handle(); }

  void keep(Status outcome) {
    if (status_) status_ = std::move(outcome);
  }

  [[nodiscard]] Status check(rd_kafka_resp_err_t code) const {
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return {};
    return fail(ErrorCode::io, "cannot read '{}': {}; see the server's log", options_.stream,
                rd_kafka_err2str(code));
  }

  [[nodiscard]] PartitionList list_of(const Offsets& offsets) const {
    PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
    for (const auto& [partition, offset] : offsets) {
      rd_kafka_topic_partition_list_add(list.get(), options_.stream.c_str(), partition)->offset =
          offset;
    }
    return list;
  }

  [[nodiscard]] Result<Offsets> offsets_at(const std::vector<int32_t>& partitions,
                                           int64_t time) const {
    Offsets times;
    for (const int32_t partition : partitions) times[partition] = time;
    const PartitionList list = list_of(times);
    WEIR_TRY(
        check(rd_kafka_offsets_for_times(handle(), list.get(), KafkaClient::request_timeout_ms)));
    for (const auto& entry : std::span(list->elems, list->cnt)) WEIR_TRY(check(entry.err));
    return offsets_in(*list);
  }

  Status find_range() {
    using Kind = StartPosition::Kind;
    const auto [kind, value] = options_.from;
    WEIR_LET(partitions, client_->partitions(options_.partition));
    WEIR_LET(ends, offsets_at(partitions, RD_KAFKA_OFFSET_END));
    WEIR_LET(firsts,
             offsets_at(partitions, kind == Kind::time ? value : RD_KAFKA_OFFSET_BEGINNING));
    for (const auto& [partition, end] : ends) {
      int64_t start = firsts[partition];
      if (kind == Kind::end || start < 0) start = end;
      if (kind == Kind::offset) start = std::max(start, value);
      if (kind == Kind::before_end) start = std::max(start, end - value);
      starts_[partition] = std::min(start, end);
    }
    ends_ = std::move(ends);
    return {};
  }

  Status assign(const Offsets& starts) {
    unfinished_.emplace();
    for (const auto& [partition, start] : starts) {
      if (options_.follow)
        (*unfinished_)[partition] = INT64_MAX;
      else if (start < ends_[partition])
        (*unfinished_)[partition] = ends_[partition];
    }
    return check(rd_kafka_assign(handle(), list_of(starts).get()));
  }

  /// Starts where the group left off, or else where `--from` says.
  Status resume(rd_kafka_topic_partition_list_t& assigned) {
    if (assigned.cnt > 0) {
      WEIR_TRY(check(rd_kafka_committed(handle(), &assigned, KafkaClient::request_timeout_ms)));
    }
    Offsets starts = offsets_in(assigned);
    for (auto& [partition, start] : starts) {
      // Committing the start lets the next run go on from here even if this one prints nothing.
      if (start < 0) undelivered_[partition] = start = starts_[partition];
    }
    return assign(starts);
  }

  static void on_rebalance(rd_kafka_t* handle, rd_kafka_resp_err_t event,
                           rd_kafka_topic_partition_list_t* partitions, void* opaque) {
    Consumer& self = *static_cast<Consumer*>(opaque);
    if (event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) return self.keep(self.resume(*partitions));
    if (self.status_) self.keep(self.deliver());
    self.unfinished_.reset();
    rd_kafka_assign(handle, nullptr);
  }

  static void on_error(rd_kafka_t* /*handle*/, int code, const char* /*reason*/, void* opaque) {
    Consumer& self = *static_cast<Consumer*>(opaque);
    if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || self.is_cut_off_) return;
    // The same event comes when only the first of a host's addresses refuses.
    if (self.client_->partitions({}, probe_timeout_ms)) return;
    self.is_cut_off_ = true;
    if (self.options_.follow) return print_message("the server cannot be reached; waiting for it");
    self.keep(self.check(RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN));
  }

  [[nodiscard]] bool is_done() const {
    return printed_ == options_.max_records || is_interrupted() || output_.is_closed() ||
           (!options_.follow && unfinished_ && unfinished_->empty());
  }

  void poll() {
    const Owned<rd_kafka_message_t, rd_kafka_message_destroy> message(
        rd_kafka_consumer_poll(handle(), undelivered_.empty() ? poll_timeout_ms : 0));
    if (message) keep(take(*message));
    if (!message || output_.is_full()) keep(deliver());
    idle_polls_ = message ? 0 : idle_polls_ + 1;
    if (idle_polls_ == idle_polls_between_probes) keep(check_stream_exists());
  }

  /// librdkafka waits in silence for a deleted stream to come back.
  Status check_stream_exists() {
    idle_polls_ = 0;
    const auto found = client_->partitions({}, probe_timeout_ms);
    if (found || found.error().code != ErrorCode::unknown_stream) return {};
    return fail(ErrorCode::unknown_stream, "cannot read '{}': it was deleted", options_.stream);
  }

  Status take(const rd_kafka_message_t& message) {
    const bool is_at_end = message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (!is_at_end) WEIR_TRY(check(message.err));
    is_cut_off_ = false;
    if (!unfinished_ || !unfinished_->contains(message.partition)) return {};
    if (is_at_end || message.offset + 1 >= unfinished_->at(message.partition)) {
      unfinished_->erase(message.partition);
    }
    if (is_at_end) return {};
    if (options_.json) {
      output_.write(message_json(message));
    } else {
      output_.write({static_cast<const char*>(message.payload), message.len});
    }
    output_.write("\n");
    undelivered_[message.partition] = message.offset + 1;
    ++printed_;
    return {};
  }

  /// Lets the group move past records only once they have left this process.
  Status deliver() {
    const Offsets delivered = std::exchange(undelivered_, {});
    WEIR_TRY(output_.flush());
    if (options_.group && !delivered.empty() && !output_.is_closed()) {
      // It fails for a partition that was taken away, whose next reader then repeats the records.
      rd_kafka_offsets_store(handle(), list_of(delivered).get());
    }
    return {};
  }

  Status commit() {
    const rd_kafka_resp_err_t code = rd_kafka_commit(handle(), nullptr, 0);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR || code == RD_KAFKA_RESP_ERR__NO_OFFSET) return {};
    return fail(ErrorCode::io,
                "cannot save the position of group '{}': {}; its next reader may repeat records",
                *options_.group, rd_kafka_err2str(code));
  }

  const ConsumeOptions& options_;
  Output output_;
  /// The first failure.
  Status status_;
  Offsets starts_;
  Offsets ends_;
  /// Where each assigned partition that has more to print ends. Unset while nothing is assigned.
  std::optional<Offsets> unfinished_;
  /// The positions after the records that are still in the output's buffer.
  Offsets undelivered_;
  int64_t printed_ = 0;
  int idle_polls_ = 0;
  bool is_cut_off_ = false;
  std::optional<KafkaClient> client_;
};

}  // namespace

Status consume(const std::string& server_url, const ConsumeOptions& options) {
  // A consumer whose pipe closes must still leave its group.
  std::signal(SIGPIPE, SIG_IGN);
  WEIR_LET(server, discover(server_url));
  return Consumer(options).run(server);
}

}  // namespace weir::cli
