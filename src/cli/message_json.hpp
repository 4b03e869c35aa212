#pragma once

#include <librdkafka/rdkafka.h>

#include <string>

namespace weir::cli {

/// A record and its metadata as one line of JSON. A value that is JSON is embedded as it is. Bytes
/// that are not UTF-8 go under a name that ends in `_base64`.
[[nodiscard]] std::string message_json(const rd_kafka_message_t& message);

}  // namespace weir::cli
