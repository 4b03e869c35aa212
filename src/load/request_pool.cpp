#include "load/request_pool.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "kafka_wire/produce.hpp"
#include "record/builder.hpp"
#include "record/validation.hpp"

namespace weir::load {
namespace {

constexpr size_t pool_bytes = 8 * mib;
constexpr size_t max_request_bytes = 256 * mib;
/// Below this size, copying a request costs less than sending it from a file.
constexpr size_t least_file_frame_bytes = 16 * kib;

/// A conditional batch ends with its last record's offset, so aiming it redoes little of its CRC.
constexpr ByteView blank_offset = "000000000000";
constexpr std::array condition{record::Header{record::expected_offset_header, blank_offset}};

void locate_batches(const std::vector<Bytes>& batches, EncodedRequest& encoded) {
  size_t end = 0;
  for (size_t index = 0; index < batches.size(); ++index) {
    ByteView batch = batches[index];
    EncodedRequest::Part& part = encoded.parts[index];
    part.position = encoded.bytes.find(batch, end);
    part.end = end = part.position + batch.size();
    batch.remove_suffix(blank_offset.size());
    part.leading_crc = crc32c(batch.substr(record::layout::attributes));
  }
}

/// Deals records out to the partitions in turn, going on from record `first`.
EncodedRequest encode_one(const std::string& stream, const ProduceLoad& load, Workload& workload,
                          int64_t first) {
  const Timestamp timestamp = system_runtime().wall_time();
  const int32_t part_count = std::min(load.partitions, load.records_per_request);
  kafka_wire::ProduceRequest request{
      .acks = -1, .timeout_ms = 30'000, .topic_data = {{.name = stream}}};
  EncodedRequest encoded;
  std::vector<Bytes> batches(part_count);
  record::BatchBuilder builder;
  for (int32_t part = 0; part < part_count; ++part) {
    for (int32_t index = part; index < load.records_per_request; index += part_count) {
      const bool names_offset =
          load.is_conditional && index + part_count >= load.records_per_request;
      builder.add(timestamp, std::nullopt, workload.next(),
                  std::span(condition).first(names_offset ? 1 : 0));
    }
    const auto partition = static_cast<int32_t>((first + part) % load.partitions);
    encoded.parts.push_back({partition, builder.record_count()});
    batches[part] = builder.finish();
    encoded.batch_bytes += std::ssize(batches[part]);
    request.topic_data[0].partition_data.push_back({partition, {batches[part]}});
  }
  encoded.bytes = encode_request(request);
  if (load.is_conditional) locate_batches(batches, encoded);
  return encoded;
}

}  // namespace

Result<RequestPool> RequestPool::encode(const std::string& stream, const ProduceLoad& load) {
  if (load.workload.record_bytes > max_request_bytes / load.records_per_request) {
    return fail(ErrorCode::limit_exceeded,
                "a request would pass {} MiB; ask for fewer or smaller records in each",
                max_request_bytes / mib);
  }
  RequestPool pool{Descriptor(memfd_create("requests", MFD_CLOEXEC))};
  Workload workload(load.workload);
  const size_t least_requests = load.is_conditional ? load.in_flight : 1;
  size_t bytes = 0;
  for (int64_t records = 0;
       records < load.max_records &&
       (bytes < pool_bytes || records < load.partitions || pool.requests_.size() < least_requests);
       records += load.records_per_request) {
    EncodedRequest& request =
        pool.requests_.emplace_back(encode_one(stream, load, workload, records));
    request.file_position = static_cast<off_t>(bytes);
    bytes += request.bytes.size();
    WEIR_TRY(pool.store(request, 0, request.bytes.size()));
  }
  return pool;
}

Status RequestPool::store(const EncodedRequest& request, size_t position, size_t bytes) const {
  if (request.bytes.size() < least_file_frame_bytes ||
      std::cmp_equal(pwrite(file_.get(), request.bytes.data() + position, bytes,
                            request.file_position + static_cast<off_t>(position)),
                     bytes)) {
    return {};
  }
  return fail(ErrorCode::io, "cannot keep the requests in memory: {}", std::strerror(errno));
}

Status RequestPool::aim(int64_t turn, std::vector<int64_t>& next_offsets) {
  EncodedRequest& request = requests_[turn % requests_.size()];
  for (const EncodedRequest::Part& part : request.parts) {
    const int64_t last = (next_offsets[part.partition] += part.records) - 1;
    const size_t width = blank_offset.size();
    char* const digits = request.bytes.data() + part.end - width;
    fmt::format_to_n(digits, width, "{:0{}}", last, width);
    const size_t crc_position = part.position + record::layout::crc;
    store_big_endian(request.bytes.data() + crc_position,
                     crc32c({digits, width}, part.leading_crc));
    WEIR_TRY(store(request, part.end - width, width));
    WEIR_TRY(store(request, crc_position, sizeof(uint32_t)));
  }
  return {};
}

Frame RequestPool::frame_of(const EncodedRequest& request) const {
  if (request.bytes.size() < least_file_frame_bytes) return {request.bytes};
  return {request.bytes, file_.get(), request.file_position};
}

}  // namespace weir::load
