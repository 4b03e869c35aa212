#include "catalog/catalog.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "catalog/broker_configs.hpp"

namespace weir::catalog {
namespace {

/// Starts each key. A new layout of a value gets a new kind.
enum class Kind : uint8_t {
  counters = 1,
  /// Only read. A record of any kind of stream replaces one of another.
  stream_without_config = 2,
  stream = 3,
  group = 4,
  declared_stream = 5,
  object = 6,
};

/// Reads the config, the time of the drop as a list of one or none, and any declaration.
bool decode_after_segments(ByteView bytes, Kind kind, Stream& stream) {
  if (kind == Kind::stream_without_config) return bytes.empty();
  Settings settings;
  std::vector<Timestamp> dropped_at;
  Decoder decoder(bytes);
  decoder(settings, dropped_at);
  if (kind == Kind::declared_stream) {
    Declaration declaration;
    decoder(declaration);
    stream.declaration = std::make_shared<Declaration>(std::move(declaration));
  }
  if (!decoder.ok() || !decoder.at_end() || dropped_at.size() > 1) return false;
  if (!dropped_at.empty()) stream.dropped_at = dropped_at.front();
  auto config = reconfigure(stream.config, reset_to(std::move(settings)));
  if (config) stream.config = std::move(*config);
  return config.has_value();
}

bool has_cleanup(const StreamConfig& config) {
  return config.compacts || config.retention || config.retention_bytes || config.drops_consumed;
}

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
  std::vector<Timestamp> dropped_at;
  if (stream.dropped_at) dropped_at.push_back(*stream.dropped_at);
  const Bytes value = encode(stream.id, stream.tenant, stream.name, stream.segments,
                             stream.config.settings, dropped_at);
  if (!stream.declaration) return {encode(Kind::stream, stream.id), value};
  return {encode(Kind::declared_stream, stream.id), value + encode(*stream.declaration)};
}

Change Catalog::put(TenantId tenant, const Object& object) {
  return {erase(tenant, object.kind, object.name).key, encode(object.text)};
}

Change Catalog::erase(TenantId tenant, Object::Kind kind, std::string_view name) {
  return {encode(Kind::object, tenant, kind, name), std::nullopt};
}

Change Catalog::put(const Counters& counters) { return {encode(Kind::counters), encode(counters)}; }

Change Catalog::put(TenantId tenant, std::string_view group, const GroupConfig& config) {
  Change change{encode(Kind::group, tenant, group)};
  if (!config.settings.empty()) change.value = encode(config.settings);
  return change;
}

Change Catalog::erase(StreamId id) { return {encode(Kind::stream, id), std::nullopt}; }

Status Catalog::apply(ByteView key, std::optional<ByteView> value) {
  Kind kind{};
  StreamId id;
  TenantId tenant;
  ByteView group;
  Object object;
  bool is_read = false;
  if (decode(key, kind) && kind == Kind::counters) {
    is_read = value && decode(*value, counters_);
  } else if (decode(key, kind, id) &&
             (kind == Kind::stream || kind == Kind::stream_without_config ||
              kind == Kind::declared_stream)) {
    is_read = apply_stream(id, value, std::to_underlying(kind));
  } else if (decode(key, kind, tenant, object.kind, object.name) && kind == Kind::object) {
    is_read = apply_object(tenant, std::move(object), value);
  } else if (decode(key, kind, tenant, group) && kind == Kind::group) {
    is_read = apply_group(tenant, group, value);
  }
  if (is_read) return {};
  return fail(ErrorCode::unsupported,
              "the catalog has a record that this Weir cannot read; run a newer Weir");
}

bool Catalog::apply_stream(StreamId id, std::optional<ByteView> value, uint8_t kind) {
  remove(id);
  if (!value) return true;
  auto stream = std::make_shared<Stream>();
  Decoder decoder(*value);
  decoder(stream->id, stream->tenant, stream->name, stream->segments);
  if (!decoder.ok() || !decode_after_segments(decoder.rest(), Kind{kind}, *stream)) return false;
  if (stream->dropped_at) {
    dropped_[{*stream->dropped_at, id}] = stream;
  } else {
    by_name_[{stream->tenant, stream->name}] = stream;
    if (has_cleanup(stream->config)) with_cleanup_[id] = stream;
  }
  by_id_[id] = std::move(stream);
  return true;
}

bool Catalog::apply_group(TenantId tenant, std::string_view group, std::optional<ByteView> value) {
  groups_[tenant].erase(group);
  if (!value) return true;
  Settings settings;
  if (!decode(*value, settings)) return false;
  auto config = reconfigure_for(tenant, GroupConfig(), reset_to(std::move(settings)));
  if (config) groups_[tenant].emplace(group, std::make_shared<GroupConfig>(std::move(*config)));
  return config.has_value();
}

bool Catalog::apply_object(TenantId tenant, Object object, std::optional<ByteView> value) {
  if (object.kind != Object::Kind::schema && object.kind != Object::Kind::view) return false;
  auto& objects = objects_[{tenant, object.kind}];
  objects.erase(object.name);
  if (!value) return true;
  if (!decode(*value, object.text)) return false;
  objects.emplace(object.name, std::make_shared<Object>(object));
  return true;
}

ObjectHandle Catalog::find(TenantId tenant, Object::Kind kind, std::string_view name) const {
  const auto objects = objects_.find({tenant, kind});
  if (objects == objects_.end()) return nullptr;
  const auto found = objects->second.find(name);
  return found == objects->second.end() ? nullptr : found->second;
}

std::vector<ObjectHandle> Catalog::list(TenantId tenant, Object::Kind kind) const {
  std::vector<ObjectHandle> listed;
  if (const auto objects = objects_.find({tenant, kind}); objects != objects_.end()) {
    for (const auto& [name, object] : objects->second) listed.push_back(object);
  }
  return listed;
}

std::vector<Change> Catalog::snapshot() const {
  std::vector<Change> changes{put(counters_)};
  for (const StreamHandle& stream : all()) changes.push_back(put(*stream));
  for (const auto& [tenant, groups] : groups_) {
    for (const auto& [group, config] : groups) changes.push_back(put(tenant, group, *config));
  }
  for (const auto& [owner, objects] : objects_) {
    for (const auto& [name, object] : objects) changes.push_back(put(owner.first, *object));
  }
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

std::vector<StreamHandle> Catalog::list(TenantId tenant, std::string_view prefix,
                                        std::string_view after, size_t limit) const {
  std::vector<StreamHandle> streams;
  auto entry = after < prefix ? by_name_.lower_bound({tenant, prefix})
                              : by_name_.upper_bound({tenant, after});
  for (; entry != by_name_.end() && streams.size() < limit; ++entry) {
    const StreamHandle& stream = entry->second;
    if (stream->tenant != tenant || !stream->name.starts_with(prefix)) break;
    streams.push_back(stream);
  }
  return streams;
}

std::vector<StreamHandle> Catalog::all() const {
  std::vector<StreamHandle> streams;
  streams.reserve(by_id_.size());
  for (const auto& [name, stream] : by_name_) streams.push_back(stream);
  for (const auto& [time, stream] : dropped_) streams.push_back(stream);
  return streams;
}

std::vector<StreamHandle> Catalog::with_cleanup() const {
  std::vector<StreamHandle> streams;
  streams.reserve(with_cleanup_.size());
  for (const auto& [id, stream] : with_cleanup_) streams.push_back(stream);
  return streams;
}

StreamHandle Catalog::find_dropped(TenantId tenant, std::string_view name) const {
  // Namesakes are dropped in the order of their ids, which holds even if the clock is set back.
  StreamHandle latest;
  for (const auto& [time, stream] : dropped_) {
    if (stream->tenant != tenant || stream->name != name) continue;
    if (!latest || stream->id > latest->id) latest = stream;
  }
  return latest;
}

GroupConfigHandle Catalog::group_config(TenantId tenant, std::string_view group) const {
  static const GroupConfigHandle defaults = std::make_shared<GroupConfig>();
  const auto groups = groups_.find(tenant);
  if (groups == groups_.end()) return defaults;
  const auto found = groups->second.find(group);
  return found == groups->second.end() ? defaults : found->second;
}

std::vector<std::string> Catalog::configured_groups(TenantId tenant) const {
  std::vector<std::string> names;
  if (const auto groups = groups_.find(tenant); groups != groups_.end()) {
    for (const auto& [name, config] : groups->second) names.push_back(name);
  }
  return names;
}

void Catalog::remove(StreamId id) {
  const auto node = by_id_.extract(id);
  if (!node) return;
  const Stream& stream = *node.mapped();
  if (stream.dropped_at) {
    dropped_.erase({*stream.dropped_at, id});
  } else {
    by_name_.erase({stream.tenant, stream.name});
    with_cleanup_.erase(id);
  }
}

}  // namespace weir::catalog
