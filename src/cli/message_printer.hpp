#pragma once

#include <librdkafka/rdkafka.h>

#include "cli/commands.hpp"
#include "cli/schema_cache.hpp"
#include "typing/record_json.hpp"

namespace weir::cli {

/// Makes the lines of `weir consume`.
class MessagePrinter {
 public:
  MessagePrinter(const std::string& server_url, const ConsumeOptions& options);

  /// With its line feed. It lasts until the next call. Fails if a schema cannot be fetched.
  [[nodiscard]] Result<ByteView> line_of(const rd_kafka_message_t& message);

 private:
  void read_headers(const rd_kafka_message_t& message);
  Status append_value(const rd_kafka_message_t& message);

  bool shows_metadata_;
  SchemaCache schemas_;
  typing::RecordJson json_;
  std::vector<record::Header> headers_;
  Bytes line_;
  bool has_warned_ = false;
};

}  // namespace weir::cli
