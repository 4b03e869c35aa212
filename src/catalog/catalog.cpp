#include "catalog/catalog.hpp"

#include <algorithm>

#include "base/encoding.hpp"

namespace weir::catalog {
namespace {

/// Starts each key. A new layout of a value gets a new kind.
enum class Kind : uint8_t { counters = 1, stream = 2 };

}  // namespace

Status check_stream_name(std::string_view name) {
  constexpr size_t max_name_bytes = 249;
  const auto is_legal = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || letter == '.' || letter == '_' || letter == '-';
  };
  if (!name.empty() && name.size() <= max_name_bytes && name != "." && name != ".." &&
      std::ranges::all_of(name, is_legal)) {
    return {};
  }
  return fail(ErrorCode::invalid_stream_name,
              "{:?} is not a legal stream name; use 1 to {} letters, digits, '.', '_' or '-'",
              name.substr(0, max_name_bytes + 1), max_name_bytes);
}

Change Catalog::put(const Stream& stream) {
  return {encode(Kind::stream, stream.id),
          encode(stream.id, stream.tenant, stream.name, stream.segments)};
}

Change Catalog::put(const Counters& counters) { return {encode(Kind::counters), encode(counters)}; }

Change Catalog::erase(StreamId id) { return {encode(Kind::stream, id), std::nullopt}; }

Status Catalog::apply(ByteView key, std::optional<ByteView> value) {
  Kind kind{};
  StreamId id;
  if (decode(key, kind) && kind == Kind::counters && value && decode(*value, counters_)) return {};
  if (decode(key, kind, id) && kind == Kind::stream) {
    remove(id);
    if (!value) return {};
    if (auto stream = std::make_shared<Stream>();
        decode(*value, stream->id, stream->tenant, stream->name, stream->segments)) {
      by_name_[{stream->tenant, stream->name}] = stream;
      by_id_[id] = std::move(stream);
      return {};
    }
  }
  return fail(ErrorCode::unsupported,
              "the catalog has a record that this Weir cannot read; run a newer Weir");
}

std::vector<Change> Catalog::snapshot() const {
  std::vector<Change> changes{put(counters_)};
  for (const auto& [name, stream] : by_name_) changes.push_back(put(*stream));
  return changes;
}

StreamHandle Catalog::find(StreamId id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

StreamHandle Catalog::find(TenantId tenant, std::string_view name) const {
  const auto found = by_name_.find({tenant, name});
  return found == by_name_.end() ? nullptr : found->second;
}

std::vector<StreamHandle> Catalog::list(TenantId tenant, std::string_view prefix) const {
  std::vector<StreamHandle> streams;
  for (auto entry = by_name_.lower_bound({tenant, prefix}); entry != by_name_.end(); ++entry) {
    const StreamHandle& stream = entry->second;
    if (stream->tenant != tenant || !stream->name.starts_with(prefix)) break;
    streams.push_back(stream);
  }
  return streams;
}

std::vector<StreamHandle> Catalog::all() const {
  std::vector<StreamHandle> streams;
  streams.reserve(by_name_.size());
  for (const auto& [name, stream] : by_name_) streams.push_back(stream);
  return streams;
}

void Catalog::remove(StreamId id) {
  if (const auto node = by_id_.extract(id)) {
    by_name_.erase({node.mapped()->tenant, node.mapped()->name});
  }
}

}  // namespace weir::catalog
