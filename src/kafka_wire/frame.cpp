#include "kafka_wire/frame.hpp"

#include "kafka_wire/api_versions.hpp"

namespace weir::kafka_wire {

namespace {

constexpr size_t max_response_elements = 10'000'000;

bool is_flexible(const Api& api, int16_t version) { return version >= api.first_flexible_version; }

/// A client reads the ApiVersions header before it knows what the server speaks, so it has no tags.
bool response_header_has_tags(const Api& api) { return api.key != ApiVersionsRequest::api.key; }

void skip_tags(Reader& reader) {
  reader.tags([](uint64_t) {});
}

}  // namespace

std::optional<RequestHeader> read_request_header(ByteView frame) {
  Reader reader(frame, 0, false, 0);
  RequestHeader header;
  std::optional<ByteView> client_id;
  reader.value(header.api_key);
  reader.value(header.version);
  reader.value(header.correlation_id);
  reader.value(client_id, true);
  if (!reader.ok()) return std::nullopt;
  header.client_id = client_id.value_or("");
  header.rest = reader.rest();
  return header;
}

void detail::begin_request(Writer& writer, const Api& api, int16_t version, int32_t correlation_id,
                           ByteView client_id) {
  writer.begin_frame();
  writer.value(api.key);
  writer.value(version);
  writer.value(correlation_id);
  // The client id keeps its fixed-size length in every version.
  writer.set_version(version, false);
  writer.value(client_id);
  writer.set_version(version, is_flexible(api, version));
  writer.tag_count(0);
}

void detail::begin_response(Writer& writer, const Api& api, int16_t version,
                            int32_t correlation_id) {
  writer.begin_frame();
  writer.value(correlation_id);
  writer.set_version(version, is_flexible(api, version));
  if (response_header_has_tags(api)) writer.tag_count(0);
}

Reader detail::request_body(const RequestHeader& header, const Api& api, size_t max_elements) {
  Reader reader(header.rest, header.version, is_flexible(api, header.version), max_elements);
  skip_tags(reader);
  return reader;
}

Reader detail::response_body(ByteView frame, const Api& api, int16_t version,
                             int32_t& correlation_id) {
  Reader reader(frame, version, is_flexible(api, version), max_response_elements);
  reader.value(correlation_id);
  if (response_header_has_tags(api)) skip_tags(reader);
  return reader;
}

}  // namespace weir::kafka_wire
