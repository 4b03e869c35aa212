#include "typing/layout.hpp"

#include "record/compression.hpp"
#include "streams/streams.hpp"
#include "typing/record_decoder.hpp"

namespace weir::typing {
namespace {

/// How far from a stream's end a record is looked for that says which message it holds.
constexpr int32_t max_sampled_partitions = 1024;
constexpr int64_t max_sampled_offsets = 16;

/// Narrows a side whose schema has several messages to the one in a recent record.
Status select_message(streams::Streams& streams, const Layout& layout,
                      const catalog::Stream& stream, Part part, Side& side) {
  const Caller caller{stream.tenant};
  std::vector<streams::PartitionRef> partitions;
  for (int32_t index = 0; index < std::min(stream.partition_count(), max_sampled_partitions);
       ++index) {
    partitions.push_back({&stream, PartitionId(index)});
  }
  const auto held = streams.runtime().await<std::vector<Result<streams::Holding>>>(
      [&](auto done) { streams.offsets(caller, partitions, std::move(done)); });
  record::Decompressor decompressor;
  Bytes spliced;
  const schema::Definition* selected = nullptr;
  for (size_t index = 0; index < held.size() && selected == nullptr; ++index) {
    WEIR_LET(holding, held[index]);
    if (holding.first == holding.end) continue;
    const Offset from = std::max(holding.first, holding.end + -max_sampled_offsets);
    const auto fetched =
        streams.runtime().await<std::vector<Result<streams::Fetched>>>([&](auto done) {
          streams.read(caller, {{partitions[index], {{from, holding.end}}}}, {}, std::move(done));
        });
    if (!fetched[0] && fetched[0].error().code == ErrorCode::offset_out_of_range) continue;
    WEIR_TRY(Result<streams::Fetched>(fetched[0]));
    for (const streams::StoredBatch& stored : fetched[0]->batches) {
      const record::Batch batch(stored.bytes);
      if (batch.is_control()) continue;
      WEIR_LET(records, decompressor.records_of(batch));
      record::Record record;
      for (record::Cursor cursor(batch, records); cursor.next(record);) {
        if (!(part == Part::key ? record.key : record.value)) continue;
        const auto found = unframe(*layout.registry, layout.tenant, record, part, spliced);
        if (!found || found->writer == nullptr) continue;
        if (found->writer->format() != side.definition->format()) continue;
        if (const auto* named = side.definition->select(*found->writer, found->payload)) {
          selected = named;
        }
      }
    }
  }
  if (selected != nullptr) side.definition = selected;
  return {};
}

Result<Side> side_of(streams::Streams& streams, const Layout& layout, const catalog::Stream& stream,
                     Part part) {
  const catalog::Declaration* const declared = stream.declaration.get();
  Side side;
  if (declared != nullptr) {
    side.id = registry::SchemaId(part == Part::key ? declared->key_schema : declared->value_schema);
    side.is_plain = part == Part::value && declared->is_plain;
  } else if (const auto latest =
                 layout.registry->latest(layout.tenant, subject_of(stream.name, part));
             latest && !latest->is_declared) {
    // One that was declared has outlived its stream, and says nothing of this namesake.
    side.id = latest->id;
  }
  if (side.id == registry::SchemaId()) return side;
  WEIR_LET(definition, layout.registry->definition(layout.tenant, side.id));
  side.definition = definition;
  if (declared == nullptr && definition->has_selections()) {
    WEIR_TRY(select_message(streams, layout, stream, part, side));
  }
  return side;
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
