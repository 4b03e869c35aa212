#include <fmt/format.h>

#include <algorithm>

#include "cli/json.hpp"
#include "cli/kafka_client.hpp"
#include "cli/loads.hpp"
#include "cli/output.hpp"
#include "cli/records.hpp"

namespace weir::cli {
namespace {

KafkaClient::Properties producer_properties(const ProduceOptions& options, size_t max_batch_bytes) {
  // To librdkafka, 0 means for ever.
  const int64_t timeout_ms =
      std::clamp<int64_t>(options.timeout / std::chrono::milliseconds(1), 10, INT32_MAX);
  return {{"enable.idempotence", "true"},
          // Else librdkafka waits 50 ms before it connects to the broker that it has learned of.
          {"enable.sparse.connections", "false"},
          {"partitioner", "murmur2_random"},
          {"compression.codec", options.compression},
          {"message.timeout.ms", std::to_string(timeout_ms)},
          {"message.max.bytes", std::to_string(max_batch_bytes + kib)},
          {"batch.size", std::to_string(std::min(max_batch_bytes, mib))},
          {"queue.buffering.max.kbytes", std::to_string(max_batch_bytes / kib + 64 * kib)}};
}

class Producer {
 public:
  Producer(const ServerDescription& server, const ProduceOptions& options)
      : server_(server), options_(options) {}

  Status run(std::span<const files::Source> sources) {
    WEIR_LET(client, KafkaClient::open(RD_KAFKA_PRODUCER, server_, options_.stream,
                                       producer_properties(options_, server_.max_batch_bytes),
                                       [this](rd_kafka_conf_t* configuration) {
                                         rd_kafka_conf_set_opaque(configuration, this);
                                         rd_kafka_conf_set_dr_msg_cb(configuration, on_delivery);
                                       }));
    client_ = std::move(client);
    ProgressBar bar;
    const Status outcome =
        for_each_record(sources, options_, server_.max_batch_bytes,
                        {.visit = std::bind_front(&Producer::send, this), .bar = &bar});
    rd_kafka_flush(client_->handle(), -1);
    bar.clear();
    return conclude(delivery_ ? outcome : delivery_);
  }

 private:
  Status send(const Input& input, const InputRecord& record, const Stamp& stamp) {
    // Asking creates the stream, which input that is refused or empty should not do.
    if (sent_ == 0) {
      WEIR_TRY(client_->partitions(options_.partition));
      // librdkafka asks for its producer id at an answer that is not from the bootstrap connection,
      // or else after 500 ms.
      WEIR_TRY(client_->partitions(options_.partition));
    }
    rd_kafka_resp_err_t code{};
    while ((code = enqueue(record.value, stamp.key)) == RD_KAFKA_RESP_ERR__QUEUE_FULL &&
           delivery_) {
      rd_kafka_poll(client_->handle(), 100);
    }
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
      return fail(ErrorCode::io, "cannot send {} line {}: {}", input.name(), record.line,
                  rd_kafka_err2str(code));
    }
    if (record.is_doubtful && doubtful_++ == 0) {
      first_doubtful_ = fmt::format("{} line {}{}", input.name(), record.line,
                                    is_utf8(record.value) ? "" : ", which is not UTF-8 text");
    }
    // A poll costs more than a record, but a slow source should still hear of failures soon.
    if (++sent_ % 256 == 0 || input.buffered().empty()) rd_kafka_poll(client_->handle(), 0);
    return delivery_;
  }

  rd_kafka_resp_err_t enqueue(ByteView value, const std::optional<std::string>& key) {
    const ByteView key_bytes = key ? *key : ByteView();
    Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers;
    if (!options_.headers.empty()) headers.reset(rd_kafka_headers_new(options_.headers.size()));
    for (const std::string& header : options_.headers) {
      const auto name_bytes = static_cast<ssize_t>(header.find('='));
      rd_kafka_header_add(headers.get(), header.data(), name_bytes, &header[name_bytes + 1], -1);
    }
    const rd_kafka_resp_err_t code =
        rd_kafka_producev(client_->handle(), RD_KAFKA_V_RKT(client_->topic()),
                          RD_KAFKA_V_PARTITION(options_.partition.value_or(RD_KAFKA_PARTITION_UA)),
                          RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
                          RD_KAFKA_V_VALUE(const_cast<char*>(value.data()), value.size()),
                          RD_KAFKA_V_KEY(key_bytes.data(), key_bytes.size()),
                          RD_KAFKA_V_HEADERS(headers.get()), RD_KAFKA_V_END);
    // On success the message owns them.
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) std::ignore = headers.release();
    return code;
  }

  static void on_delivery(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* opaque) {
    Producer& self = *static_cast<Producer*>(opaque);
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      ++self.acknowledged_;
    } else if (self.delivery_) {
      self.delivery_ = fail(ErrorCode::io, "cannot write to '{}': {}; {}", self.options_.stream,
                            rd_kafka_err2str(message->err), advice_for(message->err));
    }
  }

  static std::string_view advice_for(rd_kafka_resp_err_t code) {
    if (code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) return "raise the server's --max-batch-bytes";
    if (code == RD_KAFKA_RESP_ERR_INVALID_REQUEST)
      return "if it publishes a table, change the table with SQL";
    return "check that the server runs and that its disk has room";
  }

  [[nodiscard]] Status conclude(const Status& outcome) const {
    if (doubtful_ > 0) {
      print_message(fmt::format(
          "{} of {} records are not JSON, first at {}; SQL will show them with an _error",
          doubtful_, sent_, first_doubtful_));
    }
    if (outcome && sent_ == 0) print_message(no_records);
    if (outcome) return {};
    if (sent_ == 0) return nothing_stored(outcome.error());
    return fail(outcome.error().code,
                "{}\n{} records were acknowledged; {} more were sent and not acknowledged",
                outcome.error().message, acknowledged_, sent_ - acknowledged_);
  }

  const ServerDescription& server_;
  const ProduceOptions& options_;
  int64_t sent_ = 0;
  int64_t acknowledged_ = 0;
  int64_t doubtful_ = 0;
  std::string first_doubtful_;
  /// The first failure that the server or the client reported for a record.
  Status delivery_;
  std::optional<KafkaClient> client_;
};

}  // namespace

Status load_through_kafka(const Load& load) {
  return Producer(load.server, load.options).run(load.sources);
}

}  // namespace weir::cli
