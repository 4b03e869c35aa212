#include "sql_streams/stored_summary.hpp"

#include <absl/strings/str_cat.h>

#include <charconv>

#include "base/document.hpp"
#include "sql_streams/change_event.hpp"
#include "tier2/object_store.hpp"

namespace weir::sql_streams {
namespace {

constexpr const char* findings_folder = "inference";
/// The version must also rise when inference comes to another result for the same records.
constexpr DocumentKind findings_kind{"WINF", 1};

struct StoredField;

struct StoredShape {
  uint16_t kinds = 0;
  bool opaque = false;
  schema::json::NumberRange numbers;
  std::vector<StoredField> members;
  std::vector<StoredShape> element;

  void fields(this auto& self, auto& visit) {
    visit(self.kinds, self.opaque, self.numbers.whole_digits, self.numbers.scale,
          self.numbers.fractional, self.numbers.beyond_bigint, self.numbers.beyond_double,
          self.members, self.element);
  }
};

struct StoredField {
  Bytes key;
  schema::Appearance seen;
  StoredShape shape;

  void fields(this auto& self, auto& visit) {
    visit(self.key, self.seen.time, self.seen.partition, self.seen.offset, self.seen.ordinal,
          self.shape);
  }
};

struct StoredRange : streams::OffsetRange {
  void fields(this auto& self, auto& visit) { visit(self.first, self.end); }
};

struct StoredPartition {
  PartitionId partition;
  std::vector<StoredRange> covered;
  std::vector<Offset> passed_over;
  std::vector<StoredRange> suspect;

  void fields(this auto& self, auto& visit) {
    visit(self.partition, self.covered, self.passed_over, self.suspect);
  }
};

struct StoredFindings {
  Witness witness;
  bool overflowed = false;
  bool has_long_keys = false;
  bool repeats_keys = false;
  StoredShape root;
  std::vector<StoredPartition> partitions;

  void fields(this auto& self, auto& visit) {
    visit(self.witness, self.overflowed, self.has_long_keys, self.repeats_keys, self.root,
          self.partitions);
  }
};

StoredShape to_stored(const schema::Shape& shape) {
  StoredShape stored{shape.kinds, shape.opaque, shape.numbers};
  for (const schema::Field& field : shape.fields) {
    stored.members.push_back({field.key, field.first_seen, to_stored(field.shape)});
  }
  for (const schema::Shape& inner : shape.element) stored.element.push_back(to_stored(inner));
  return stored;
}

schema::Shape from_stored(const StoredShape& stored) {
  schema::Shape shape{stored.kinds, stored.opaque, stored.numbers};
  for (const StoredField& field : stored.members) {
    shape.field(field.key, field.seen).shape = from_stored(field.shape);
  }
  for (const StoredShape& inner : stored.element) shape.element.push_back(from_stored(inner));
  return shape;
}

std::vector<StoredRange> to_stored(const OffsetSet& offsets) {
  std::vector<StoredRange> stored;
  for (const streams::OffsetRange& range : offsets.ranges()) stored.push_back({range});
  return stored;
}

OffsetSet from_stored(const std::vector<StoredRange>& stored) {
  OffsetSet offsets;
  for (const StoredRange& range : stored) offsets.add(range);
  return offsets;
}

std::string findings_name(const streams::Stream& stream) {
  return absl::StrCat(findings_folder, "/", stream.tenant.value, "-", stream.id.value);
}

/// What findings depend on besides the records.
Bytes findings_header(const Source& source) {
  const Limits& limits = source.streams->options().limits;
  return encode(findings_kind.version, source.stream->id, is_change_feed(*source.stream),
                limits.max_inferred_columns, limits.max_nesting);
}

/// The durable batch or marker that holds the offset, whatever the source's cut.
std::optional<Witness> witness_at(Source source, PartitionId partition, Offset offset) {
  source.cut = {};
  const auto fetched =
      source.read(partition, {{offset, offset + 1}}, streams::Isolation::uncommitted);
  if (!fetched || fetched->batches.empty()) return std::nullopt;
  const streams::StoredBatch& batch = fetched->batches.front();
  return Witness{partition, offset, batch.time, batch.arrival};
}

}  // namespace

Result<std::optional<Witness>> store_findings(const Source& source, Findings findings) {
  WEIR_LET(held, source.held());
  // A partition's last batch also follows the markers of the transactions that were covered.
  for (const PartitionId partition : findings.extended) {
    const auto last =
        witness_at(source, partition, held[static_cast<size_t>(partition.value)].end + -1);
    if (!last) {
      findings.coverage.partitions().erase(partition);
    } else if (!findings.witness || findings.witness->time < last->time) {
      findings.witness = last;
    }
  }
  if (!findings.witness) return std::nullopt;
  const schema::Summary& summary = findings.summary;
  StoredFindings stored{*findings.witness, summary.overflowed, summary.has_long_keys,
                        summary.repeats_keys, to_stored(summary.root)};
  for (const auto& [partition, state] : findings.coverage.partitions()) {
    stored.partitions.push_back({partition,
                                 to_stored(state.covered),
                                 {state.passed_over.begin(), state.passed_over.end()},
                                 to_stored(findings.suspect[partition])});
  }
  WEIR_TRY(source.streams->store().put(
      findings_name(*source.stream),
      frame_document(findings_kind, findings_header(source) + encode(stored))));
  return findings.witness;
}

std::optional<Findings> load_findings(const Source& source) {
  const std::string name = findings_name(*source.stream);
  const Result<Bytes> object = source.streams->store().get(name);
  if (!object) return std::nullopt;
  const Result<ByteView> body = unframe_document(findings_kind, *object, name);
  const Bytes header = findings_header(source);
  StoredFindings stored;
  if (!body || !body->starts_with(header) || !decode(body->substr(header.size()), stored) ||
      witness_at(source, stored.witness.partition, stored.witness.offset) != stored.witness) {
    return std::nullopt;
  }
  Findings findings{.summary = {from_stored(stored.root), stored.overflowed, stored.has_long_keys,
                                stored.repeats_keys},
                    .coverage = Coverage(source.stream->id),
                    .witness = stored.witness};
  for (const StoredPartition& one : stored.partitions) {
    findings.coverage.partitions()[one.partition] = {
        from_stored(one.covered), {one.passed_over.begin(), one.passed_over.end()}};
    if (!one.suspect.empty()) findings.suspect[one.partition] = from_stored(one.suspect);
  }
  return findings;
}

Status remove_findings(streams::Streams& streams,
                       const std::function<bool(TenantId, StreamId)>& is_unwanted) {
  WEIR_LET(names, streams.store().list(findings_folder));
  for (const std::string& name : names) {
    // Whatever follows the numbers is ignored, so that what a crash left of a put goes too.
    TenantId tenant;
    StreamId stream;
    const char* const end = name.data() + name.size();
    const char* const dash = std::from_chars(name.data(), end, tenant.value).ptr;
    if (dash == end) continue;
    std::from_chars(dash + 1, end, stream.value);
    if (is_unwanted(tenant, stream)) {
      WEIR_TRY(streams.store().remove(absl::StrCat(findings_folder, "/", name)));
    }
  }
  return {};
}

}  // namespace weir::sql_streams
