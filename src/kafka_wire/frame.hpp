#pragma once

#include "kafka_wire/reader.hpp"
#include "kafka_wire/writer.hpp"

/// Whole messages. On the wire each follows its length, a big-endian 32-bit number. Writing adds
/// that length; reading takes the frame that comes after it. Like Kafka, reading ignores bytes
/// after the last field, which some clients send.
namespace weir::kafka_wire {

constexpr size_t frame_length_bytes = 4;

struct RequestHeader {
  int16_t api_key = 0;
  int16_t version = 0;
  int32_t correlation_id = 0;
  ByteView client_id;
  /// The rest of the frame, which cannot be read until the API is known.
  ByteView rest;
};

[[nodiscard]] std::optional<RequestHeader> read_request_header(ByteView frame);

namespace detail {
void begin_request(Writer& writer, const Api& api, int16_t version, int32_t correlation_id,
                   ByteView client_id);
void begin_response(Writer& writer, const Api& api, int16_t version, int32_t correlation_id);
Reader request_body(const RequestHeader& header, const Api& api, size_t max_elements);
Reader response_body(ByteView frame, const Api& api, int16_t version, int32_t& correlation_id);
}  // namespace detail

template <typename Request>
void write_request(Writer& writer, const Request& request, int16_t version, int32_t correlation_id,
                   ByteView client_id) {
  detail::begin_request(writer, Request::api, version, correlation_id, client_id);
  request.write(writer);
  writer.end_frame();
}

template <typename Response>
void write_response(Writer& writer, const Response& response, int16_t version,
                    int32_t correlation_id) {
  detail::begin_response(writer, Response::api, version, correlation_id);
  response.write(writer);
  writer.end_frame();
}

/// Returns how many array elements the request has: nothing if it is malformed or has too many.
template <typename Request>
[[nodiscard]] std::optional<size_t> read_request(const RequestHeader& header, size_t max_elements,
                                                 Request& request) {
  Reader reader = detail::request_body(header, Request::api, max_elements);
  request.read(reader);
  if (!reader.ok()) return std::nullopt;
  return max_elements - reader.elements_left();
}

/// Returns the correlation id, or nothing if the response is malformed.
template <typename Response>
[[nodiscard]] std::optional<int32_t> read_response(ByteView frame, int16_t version,
                                                   Response& response) {
  int32_t correlation_id = 0;
  Reader reader = detail::response_body(frame, Response::api, version, correlation_id);
  response.read(reader);
  if (!reader.ok()) return std::nullopt;
  return correlation_id;
}

}  // namespace weir::kafka_wire
