#include "load/request_pool.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "kafka_wire/produce.hpp"
#include "record/builder.hpp"

namespace weir::load {
namespace {

constexpr size_t pool_bytes = 8 * mib;
constexpr size_t max_request_bytes = 256 * mib;
/// Below this size, copying a request costs less than sending it from a file.
constexpr size_t least_file_frame_bytes = 16 * kib;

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
      builder.add(timestamp, std::nullopt, workload.next());
    }
    const auto partition = static_cast<int32_t>((first + part) % load.partitions);
    encoded.parts.push_back({partition, builder.record_count()});
    batches[part] = builder.finish();
    encoded.batch_bytes += std::ssize(batches[part]);
    request.topic_data[0].partition_data.push_back({partition, {batches[part]}});
  }
  encoded.bytes = encode_request(request);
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
  size_t bytes = 0;
  for (int64_t records = 0;
       records < load.max_records && (bytes < pool_bytes || records < load.partitions);
       records += load.records_per_request) {
    EncodedRequest& request =
        pool.requests_.emplace_back(encode_one(stream, load, workload, records));
    request.file_position = static_cast<off_t>(bytes);
    bytes += request.bytes.size();
    if (request.bytes.size() >= least_file_frame_bytes &&
        pwrite(pool.file_.get(), request.bytes.data(), request.bytes.size(),
               request.file_position) != std::ssize(request.bytes)) {
      return fail(ErrorCode::io, "cannot keep the requests in memory: {}", std::strerror(errno));
    }
  }
  return pool;
}

Frame RequestPool::frame_of(const EncodedRequest& request) const {
  if (request.bytes.size() < least_file_frame_bytes) return {request.bytes};
  return {request.bytes, file_.get(), request.file_position};
}

}  // namespace weir::load
