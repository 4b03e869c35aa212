#include "cli/message_printer.hpp"

#include <fmt/format.h>

#include "cli/output.hpp"

namespace weir::cli {
namespace {

std::optional<ByteView> bytes_if_any(const void* data, size_t size) {
  if (data == nullptr) return std::nullopt;
  return ByteView(static_cast<const char*>(data), size);
}

}  // namespace

MessagePrinter::MessagePrinter(const std::string& server_url, const ConsumeOptions& options)
    : shows_metadata_(options.json),
      schemas_(server_url),
      json_(options.raw ? typing::RecordJson::Finder()
                        : [this](const typing::Frame& frame) { return schemas_.find(frame); }) {}

Result<ByteView> MessagePrinter::line_of(const rd_kafka_message_t& message) {
  line_.clear();
  read_headers(message);
  if (shows_metadata_) {
    const record::Record record{
        .offset = Offset(message.offset),
        .timestamp = Timestamp(rd_kafka_message_timestamp(&message, nullptr)),
        .key = bytes_if_any(message.key, message.key_len),
        .value = bytes_if_any(message.payload, message.len)};
    WEIR_TRY(json_.append_record(PartitionId(message.partition), record, headers_, line_));
  } else {
    WEIR_TRY(append_value(message));
  }
  return line_ += '\n';
}

void MessagePrinter::read_headers(const rd_kafka_message_t& message) {
  headers_.clear();
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return;
  for (size_t index = 0; index < rd_kafka_header_cnt(headers); ++index) {
    const char* name = nullptr;
    const void* value = nullptr;
    size_t size = 0;
    rd_kafka_header_get_all(headers, index, &name, &value, &size);
    headers_.push_back({name, bytes_if_any(value, size)});
  }
}

Status MessagePrinter::append_value(const rd_kafka_message_t& message) {
  const std::optional<ByteView> value = bytes_if_any(message.payload, message.len);
  if (!value) return {};
  const Result<bool> decoded = json_.append_decoded(typing::Part::value, *value, headers_, line_);
  if (!decoded) {
    if (decoded.error().code != ErrorCode::unfit_record) return std::unexpected(decoded.error());
    if (!std::exchange(has_warned_, true)) {
      print_message(fmt::format(
          "the value at offset {} of partition {} does not decode: {}; it and any more like it are "
          "printed as they are stored",
          message.offset, message.partition, decoded.error().message));
    }
  }
  if (!decoded.value_or(false)) line_ += *value;
  return {};
}

}  // namespace weir::cli
