// An input is a request, or after a first byte with its high bit set, a record batch.
#include "fuzz/harness.hpp"
#include "fuzz/kafka_requests.hpp"
#include "kafka_wire/frame.hpp"
#include "record/builder.hpp"
#include "record/compression.hpp"
#include "record/repack.hpp"
#include "record/validation.hpp"

namespace weir::fuzz {
namespace {

constexpr size_t max_elements = 10'000;
constexpr uint8_t batch_flag = 0x80;
/// Few mutations keep a checksum right, so the harness can make it so.
constexpr uint8_t seal_flag = 0x40;

template <typename Request>
Bytes encode_request(const Request& request, int16_t version) {
  kafka_wire::Writer writer;
  kafka_wire::write_request(writer, request, version, 7, "client");
  return writer.flatten().substr(kafka_wire::frame_length_bytes);
}

/// The request as Weir would write it, if it is well formed.
template <typename Request>
std::optional<Bytes> recode(const kafka_wire::RequestHeader& header) {
  Request request;
  if (!kafka_wire::read_request(header, max_elements, request)) return std::nullopt;
  return encode_request(request, header.version);
}

struct Codec {
  kafka_wire::Api api;
  std::optional<Bytes> (*recode)(const kafka_wire::RequestHeader&);
  Bytes (*empty)(int16_t version);
};

template <typename... Request>
std::vector<Codec> codecs_of(const std::tuple<Request...>*) {
  return {Codec{Request::api, &recode<Request>,
                [](int16_t version) { return encode_request(Request{}, version); }}...};
}

const std::vector<Codec>& codecs() {
  static const auto all = codecs_of(static_cast<kafka_wire::Requests*>(nullptr));
  return all;
}

void try_request(ByteView frame) {
  const auto header = kafka_wire::read_request_header(frame);
  if (!header) return;
  for (const auto& [api, recode, empty] : codecs()) {
    if (api.key != header->api_key) continue;
    if (header->version < api.min_version || header->version > api.max_version) return;
    const std::optional<Bytes> once = recode(*header);
    WEIR_ASSERT(!once || recode(*kafka_wire::read_request_header(*once)) == once);
  }
}

/// Readers trust a batch that has been validated.
void try_batch(Bytes bytes, bool seals) {
  if (seals && bytes.size() >= record::layout::records) record::seal(bytes);
  const Padded padded(bytes);
  if (!record::validate(padded.view(), {.max_decompressed_bytes = mib})) return;
  const record::Batch batch(padded.view());
  static record::Decompressor decompressor;
  record::Cursor cursor(batch, decompressor.records_of(batch).value());
  int32_t count = 0;
  for (record::Record each; cursor.next(each); ++count) {
    WEIR_ASSERT(record::for_each_header(each, [](const record::Header&) {}));
  }
  WEIR_ASSERT(cursor.at_end() && count == batch.record_count());
}

}  // namespace

std::vector<Bytes> make_seeds() {
  std::vector<Bytes> seeds;
  for (const auto& [api, recode, empty] : codecs()) {
    for (int16_t version = api.min_version; version <= api.max_version; ++version) {
      // What follows the last field is ignored, until a mutation gives an array some elements.
      seeds.push_back(empty(version) + Bytes(64, version < api.first_flexible_version ? 0 : 1));
    }
  }
  record::BatchBuilder builder;
  const record::Header headers[] = {{record::expected_offset_header, "12"}, {"none", {}}};
  builder.add(Timestamp(1000), "key", "a value, a value, a value", headers);
  builder.add(Timestamp(999), std::nullopt, std::nullopt);
  const Bytes plain = builder.finish();
  const record::Batch batch(plain);
  using enum record::Codec;
  for (const record::Codec codec : {none, gzip, snappy, lz4, zstd}) {
    seeds.push_back(static_cast<char>(batch_flag | seal_flag) +
                    record::repack(batch, batch.payload(), batch.record_count(), codec).value());
  }
  return seeds;
}

void try_input(ByteView input) {
  ByteView rest = input;
  const uint8_t flags = take_byte(rest);
  if ((flags & batch_flag) == 0) return try_request(input);
  try_batch(Bytes(rest), (flags & seal_flag) != 0);
}

}  // namespace weir::fuzz
