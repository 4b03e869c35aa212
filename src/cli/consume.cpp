#include <algorithm>
#include <csignal>

#include "cli/commands.hpp"
#include "cli/interrupt.hpp"
#include "cli/message_printer.hpp"
#include "cli/output.hpp"
#include "cli/range.hpp"

namespace weir::cli {
namespace {

constexpr int poll_timeout_ms = 100;
constexpr int probe_timeout_ms = 2'000;
constexpr int idle_polls_between_probes = 20;

KafkaProperties consumer_properties(const ConsumeOptions& options,
                                    const ServerDescription& server) {
  KafkaProperties properties = reader_properties(server);
  if (options.group) {
    properties.insert(properties.end(), {{"group.id", *options.group},
                                         {"enable.auto.commit", "true"},
                                         {"session.timeout.ms", "10000"},
                                         {"heartbeat.interval.ms", "1000"},
                                         {"max.poll.interval.ms", "86400000"}});
  }
  // Looking up where to stop waits behind the fetch that is under way.
  if (options.follow) properties.emplace_back("fetch.wait.max.ms", options.to ? "100" : "500");
  if (options.uncommitted) properties.emplace_back("isolation.level", "read_uncommitted");
  return properties;
}

/// A `--to` that the stream has reached already leaves nothing to wait for.
bool waits_for_records(const ConsumeOptions& options) {
  using Kind = StartPosition::Kind;
  if (!options.follow || !options.to) return options.follow;
  return options.to->kind == Kind::offset ||
         (options.to->kind == Kind::time && options.to->value > system_runtime().wall_time().value);
}

class Consumer {
 public:
  Consumer(const std::string& server_url, const ConsumeOptions& options)
      : options_(options),
        is_following_(waits_for_records(options)),
        printer_(server_url, options) {}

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
    WEIR_LET(range, find_range(*client_, options_.partition, options_.from,
                               is_following_ ? std::nullopt : options_.to));
    range_ = std::move(range);
    if (options_.group) {
      const PartitionList stream =
          list_of(options_.stream, {{RD_KAFKA_PARTITION_UA, RD_KAFKA_OFFSET_INVALID}});
      WEIR_TRY(check(rd_kafka_subscribe(handle(), stream.get())));
    } else {
      WEIR_TRY(assign(range_.starts));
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

  [[nodiscard]] Status check(rd_kafka_resp_err_t code) const { return client_->check_read(code); }

  [[nodiscard]] bool stops_at(StartPosition::Kind kind) const {
    return options_.to && options_.to->kind == kind;
  }

  Status assign(const Offsets& starts) {
    unfinished_.emplace();
    positions_ = starts;
    for (const auto& [partition, start] : starts) {
      const int64_t end = !is_following_                          ? range_.ends[partition]
                          : stops_at(StartPosition::Kind::offset) ? options_.to->value
                                                                  : INT64_MAX;
      if (start < end) (*unfinished_)[partition] = end;
    }
    return check(rd_kafka_assign(handle(), list_of(options_.stream, starts).get()));
  }

  /// Starts where the group left off, or else where `--from` says.
  Status resume(rd_kafka_topic_partition_list_t& assigned) {
    if (assigned.cnt > 0) {
      WEIR_TRY(check(rd_kafka_committed(handle(), &assigned, KafkaClient::request_timeout_ms)));
    }
    Offsets starts = offsets_in(assigned);
    for (auto& [partition, start] : starts) {
      // Committing the start lets the next run go on from here even if this one prints nothing.
      if (start < 0) undelivered_[partition] = start = range_.starts[partition];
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
    if (self.is_following_) return print_message("the server cannot be reached; waiting for it");
    self.keep(self.check(RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN));
  }

  [[nodiscard]] bool is_done() const {
    return printed_ == options_.max_records || is_interrupted() || output_.is_closed() ||
           ((!is_following_ || options_.to) && unfinished_ && unfinished_->empty());
  }

  void poll() {
    const Message message(
        rd_kafka_consumer_poll(handle(), undelivered_.empty() ? poll_timeout_ms : 0));
    if (message) keep(take(*message));
    if (!message || output_.is_full()) keep(deliver());
    if (!message && is_following_ && !waits_for_records(options_)) keep(stop_following());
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

  [[nodiscard]] bool is_past_time(const rd_kafka_message_t& message) const {
    return is_following_ && stops_at(StartPosition::Kind::time) &&
           message.err == RD_KAFKA_RESP_ERR_NO_ERROR &&
           rd_kafka_message_timestamp(&message, nullptr) >= options_.to->value;
  }

  /// Once the time to stop has come, what the stream holds is all that there is to read.
  Status stop_following() {
    is_following_ = false;
    WEIR_LET(rest, find_range(*client_, options_.partition, *options_.to));
    range_.ends = std::move(rest.starts);
    if (!unfinished_) return {};
    for (auto& [partition, end] : *unfinished_) end = range_.ends[partition];
    std::erase_if(*unfinished_,
                  [&](const auto& entry) { return positions_[entry.first] >= entry.second; });
    return {};
  }

  Status take(const rd_kafka_message_t& message) {
    const bool is_at_end = message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (!is_at_end) WEIR_TRY(check(message.err));
    is_cut_off_ = false;
    if (!unfinished_ || !unfinished_->contains(message.partition)) return {};
    // The last offsets may hold no record, so the end can also show as a record that lies past it.
    const int64_t end = is_past_time(message) ? message.offset : unfinished_->at(message.partition);
    const int64_t next = std::min(is_at_end ? message.offset : message.offset + 1, end);
    if (!is_at_end && message.offset < end) {
      WEIR_LET(line, printer_.line_of(message));
      output_.write(line);
      ++printed_;
    }
    undelivered_[message.partition] = positions_[message.partition] = next;
    if (next == end || (is_at_end && !options_.follow)) unfinished_->erase(message.partition);
    return {};
  }

  /// Lets the group move past records only once they have left this process.
  Status deliver() {
    const Offsets delivered = std::exchange(undelivered_, {});
    WEIR_TRY(output_.flush());
    if (options_.group && !delivered.empty() && !output_.is_closed()) {
      // It fails for a partition that was taken away, whose next reader then repeats the records.
      rd_kafka_offsets_store(handle(), list_of(options_.stream, delivered).get());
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
  bool is_following_;
  MessagePrinter printer_;
  Output output_;
  /// The first failure.
  Status status_;
  Range range_;
  /// Where each assigned partition that has more to print ends. Unset while nothing is assigned.
  std::optional<Offsets> unfinished_;
  Offsets positions_;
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
  return Consumer(server_url, options).run(server);
}

}  // namespace weir::cli
