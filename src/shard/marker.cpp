#include "shard/marker.hpp"

#include "record/builder.hpp"

namespace weir::shard {
namespace {

using namespace std::string_view_literals;

// A key is a version and a type. The value is a version and the coordinator's epoch, which
// only Kafka's brokers read.
constexpr ByteView abort_key = "\0\0\0\0"sv;
constexpr ByteView commit_key = "\0\0\0\1"sv;
constexpr ByteView marker_value = "\0\0\0\0\0\0"sv;

}  // namespace

Bytes marker_batch(const Marker& marker, Timestamp now) {
  record::BatchBuilder builder;
  builder.add(now, marker.commits ? commit_key : abort_key, marker_value);
  Bytes batch = builder.finish({marker.producer, marker.epoch});
  store_big_endian<uint16_t>(batch.data() + record::layout::attributes,
                             record::attribute::transactional | record::attribute::control);
  record::seal(batch);
  return batch;
}

bool is_abort_marker(const record::Batch& batch) {
  record::Record record;
  return record::Cursor(batch, batch.payload()).next(record) && record.key == abort_key;
}

}  // namespace weir::shard
