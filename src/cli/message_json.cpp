#include "cli/message_json.hpp"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "cli/json.hpp"

namespace weir::cli {
namespace {

std::string bytes_member(std::string_view name, const void* data, size_t size) {
  if (data == nullptr) return fmt::format(R"("{}":null)", name);
  const std::string_view bytes(static_cast<const char*>(data), size);
  if (is_utf8(bytes)) return fmt::format(R"("{}":{})", name, json_string(bytes));
  return fmt::format(R"("{}_base64":"{}")", name, absl::Base64Escape(bytes));
}

std::string headers_json(const rd_kafka_message_t& message) {
  std::string list;
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return list;
  for (size_t index = 0; index < rd_kafka_header_cnt(headers); ++index) {
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    rd_kafka_header_get_all(headers, index, &name, &value, &size);
    list += fmt::format(R"({}{{"key":{},{}}})", index > 0 ? "," : "", json_string(name),
                        bytes_member("value", value, size));
  }
  return list;
}

}  // namespace

std::string message_json(const rd_kafka_message_t& message) {
  const std::string_view value(static_cast<const char*>(message.payload), message.len);
  return fmt::format(
      R"({{"partition":{},"offset":{},"timestamp":{},{},"headers":[{}],{}}})", message.partition,
      message.offset, rd_kafka_message_timestamp(&message, nullptr),
      bytes_member("key", message.key, message.key_len), headers_json(message),
      !value.empty() && is_json(value) ? R"("value":)" + on_one_line(value)
                                       : bytes_member("value", message.payload, message.len));
}

}  // namespace weir::cli
