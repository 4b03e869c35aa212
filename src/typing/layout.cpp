#include "typing/layout.hpp"

#include <algorithm>

#include "record/compression.hpp"
#include "streams/streams.hpp"
#include "typing/record_decoder.hpp"

namespace weir::typing {
namespace {

constexpr int32_t max_sampled_partitions = 1024;
constexpr size_t max_sampled_bytes = 4 * mib;

/// The first batches of the stream's partitions, oldest first, and what keeps them in memory.
struct Sample {
  std::vector<Result<streams::Fetched>> fetched;
  std::vector<streams::StoredBatch> batches;
};

Result<Sample> sample_of(streams::Streams& streams, const catalog::Stream& stream) {
  const Caller caller{stream.tenant};
  WEIR_LET(cut, streams.runtime().await<Result<streams::Cut>>(
                    [&](auto done) { streams.cut(std::move(done)); }));
  std::vector<streams::Read> reads;
  for (int32_t index = 0; index < std::min(stream.partition_count(), max_sampled_partitions);
       ++index) {
    reads.push_back({.from = {&stream, PartitionId(index)}, .max_bytes = 64 * kib});
  }
  Sample sample{streams.runtime().await<std::vector<Result<streams::Fetched>>>([&](auto done) {
    streams.read(caller, reads, {cut, max_sampled_bytes, streams::Isolation::committed},
                 std::move(done));
  })};
  for (const Result<streams::Fetched>& one : sample.fetched) {
    if (!one) return std::unexpected(one.error());
    sample.batches.insert(sample.batches.end(), one->batches.begin(), one->batches.end());
  }
  std::ranges::stable_sort(sample.batches, {}, &streams::StoredBatch::time);
  return sample;
}

/// The definition as the stream's oldest record in its format has it, which for Protobuf may be any
/// of its messages. Null if there is no such record. Later records cannot change the answer.
Result<const schema::Definition*> as_first_written(streams::Streams& streams, const Layout& layout,
                                                   const catalog::Stream& stream, Part part,
                                                   const schema::Definition& definition) {
  WEIR_LET(sample, sample_of(streams, stream));
  record::Decompressor decompressor;
  Bytes spliced;
  for (const streams::StoredBatch& stored : sample.batches) {
    const record::Batch batch(stored.bytes);
    WEIR_LET(records, decompressor.records_of(batch));
    record::Record record;
    for (record::Cursor cursor(batch, records); cursor.next(record);) {
      if (!(part == Part::key ? record.key : record.value)) continue;
      const auto found = unframe(*layout.registry, layout.tenant, record, part, spliced);
      if (!found || found->writer == nullptr || found->writer->format() != definition.format())
        continue;
      if (const auto* named = definition.select(*found->writer, found->payload)) return named;
    }
  }
  return nullptr;
}

Result<Side> declared_side(const Layout& layout, const catalog::Declaration& declaration,
                           Part part) {
  const registry::SchemaId id(part == Part::key ? declaration.key_schema
                                                : declaration.value_schema);
  if (id == registry::SchemaId()) return {};
  WEIR_LET(definition, layout.registry->definition(layout.tenant, id));
  return Side{definition, id, part == Part::value && declaration.is_plain};
}

Result<Side> side_of(streams::Streams& streams, const Layout& layout, const catalog::Stream& stream,
                     Part part) {
  if (stream.declaration) return declared_side(layout, *stream.declaration, part);
  const std::string subject = subject_of(stream.name, part);
  std::optional<registry::Version> version = layout.registry->latest(layout.tenant, subject);
  if (!version) {
    const std::vector<registry::Version> deleted =
        layout.registry->versions(layout.tenant, subject);
    if (!deleted.empty()) version = deleted.back();
  }
  // One that was declared has outlived its stream, and says nothing of this namesake.
  if (!version || version->is_declared) return {};
  WEIR_LET(definition, layout.registry->definition(layout.tenant, version->id));
  if (!version->is_deleted && !definition->has_selections()) return Side{definition, version->id};
  WEIR_LET(written, as_first_written(streams, layout, stream, part, *definition));
  // A soft-deleted subject still describes the records that were written under it.
  if (written == nullptr && version->is_deleted) return {};
  return Side{written != nullptr ? written : definition, version->id};
}

}  // namespace

std::string subject_of(std::string_view stream, Part part) {
  return std::string(stream) + (part == Part::key ? "-key" : "-value");
}

Result<Layout> layout_of(streams::Streams& streams, const registry::Service& registry,
                         const catalog::Stream& stream) {
  Layout layout{.registry = &registry, .tenant = stream.tenant};
  WEIR_LET(key, side_of(streams, layout, stream, Part::key));
  WEIR_LET(value, side_of(streams, layout, stream, Part::value));
  layout.key = key;
  layout.value = value;
  if (stream.declaration) {
    layout.options.timestamp_unit_ns = nanoseconds_in(stream.declaration->timestamp_unit)
                                           .value_or(layout.options.timestamp_unit_ns);
  }
  return layout;
}

std::optional<int64_t> nanoseconds_in(std::string_view unit) {
  int64_t nanoseconds = 1;
  for (const std::string_view name : {"ns", "us", "ms", "s"}) {
    if (unit == name) return nanoseconds;
    nanoseconds *= 1000;
  }
  return std::nullopt;
}

}  // namespace weir::typing
