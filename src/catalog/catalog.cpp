#include "catalog/catalog.hpp"

#include <algorithm>
#include <ranges>

#include "base/encoding.hpp"
#include "catalog/broker_configs.hpp"
#include "catalog/name_order.hpp"

namespace weir::catalog {
namespace {

constexpr size_t max_remembered_edits = 65'536;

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
bool decode_after_segments(ByteView bytes, Kind kind, StreamConfig& last_config, Stream& stream) {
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
  if (settings.empty()) return true;
  if (settings != last_config.settings) {
    auto config = reconfigure(StreamConfig(), reset_to(std::move(settings)));
    if (!config) return false;
    last_config = std::move(*config);
  }
  stream.config = last_config;
  return true;
}

/// Empty if the name has none.
std::string_view namespace_of(std::string_view name) {
  const size_t dot = name.find('.');
  return dot == std::string_view::npos || dot + 1 == name.size() ? "" : name.substr(0, dot);
}

size_t least_stored_bytes(const Stream& stream) {
  constexpr size_t least_other_bytes = 20;
  return stream.name.size() + least_other_bytes;
}

std::vector<StreamHandle> handles_of(const Catalog::ById& by_id) {
  const auto handles = std::views::values(by_id);
  return {handles.begin(), handles.end()};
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
  ++version_;
  if (edits_.size() == max_remembered_edits) edits_.pop_front();
  edits_.push_back(catalog_stream_id);
  if (decode(key, kind) && kind == Kind::counters) {
    is_read = value && decode(*value, counters_);
  } else if (decode(key, kind, id) &&
             (kind == Kind::stream || kind == Kind::stream_without_config ||
              kind == Kind::declared_stream)) {
    edits_.back() = id;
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
  const bool is_newest = by_id_.empty() || by_id_.rbegin()->first < id;
  auto place = is_newest ? by_id_.end() : by_id_.lower_bound(id);
  if (place != by_id_.end() && place->first == id) {
    remove(*place->second);
    place = by_id_.erase(place);
  }
  if (!value) return true;
  auto stream = std::make_shared<Stream>();
  Decoder decoder(*value);
  decoder(stream->id, stream->tenant, stream->name, stream->segments);
  if (!decoder.ok() || !decode_after_segments(decoder.rest(), Kind{kind}, last_config_, *stream))
    return false;
  add(by_id_.emplace_hint(place, id, std::move(stream))->second);
  return true;
}

void Catalog::add(const StreamHandle& stream) {
  least_snapshot_bytes_ += least_stored_bytes(*stream);
  if (stream->dropped_at) {
    dropped_[{*stream->dropped_at, stream->id}] = stream;
    dropped_names_.emplace(stream->tenant, stream->name, stream->id);
    return;
  }
  if (has_cleanup(stream->config)) with_cleanup_[stream->id] = stream;
  if (!is_loading_) add_name(stream);
}

void Catalog::add_name(StreamHandle stream) {
  // Loading adds them in order, so the end is the place to try first.
  if (const std::string_view space = namespace_of(stream->name); !space.empty())
    namespaces_.insert(namespaces_.end(), {stream->tenant, std::string(space)});
  const std::pair<TenantId, std::string_view> key(stream->tenant, stream->name);
  by_name_.try_emplace(by_name_.end(), key, std::move(stream));
}

void Catalog::end_loading() {
  is_loading_ = false;
  std::vector<StreamHandle> live;
  live.reserve(by_id_.size());
  for (const auto& [id, stream] : by_id_) {
    if (!stream->dropped_at) live.push_back(stream);
  }
  sort_by_name(live);
  for (StreamHandle& stream : live) add_name(std::move(stream));
}

void Catalog::remove(const Stream& stream) {
  least_snapshot_bytes_ -= least_stored_bytes(stream);
  if (stream.dropped_at) {
    dropped_names_.erase({stream.tenant, stream.name, stream.id});
    dropped_.erase({*stream.dropped_at, stream.id});
    return;
  }
  by_name_.erase({stream.tenant, stream.name});
  with_cleanup_.erase(stream.id);
  const std::string space(namespace_of(stream.name));
  if (!space.empty() && list(stream.tenant, space + '.', space + '.', 1).empty())
    namespaces_.erase({stream.tenant, space});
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
  if (object.kind < Object::Kind::schema || object.kind > Object::Kind::table) return false;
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

std::optional<std::vector<StreamId>> Catalog::edited_after(uint64_t version) const {
  if (version_ - version > edits_.size()) return std::nullopt;
  std::vector<StreamId> edited(edits_.end() - static_cast<ptrdiff_t>(version_ - version),
                               edits_.end());
  std::erase(edited, catalog_stream_id);
  return edited;
}

std::vector<Change> Catalog::snapshot(Bookmark& bookmark, size_t max_streams) const {
  if (!std::exchange(bookmark.has_begun, true)) {
    bookmark.end = by_id_.empty() ? StreamId() : by_id_.rbegin()->first + 1;
    return snapshot_but_streams();
  }
  std::vector<Change> changes;
  for (auto entry = by_id_.lower_bound(bookmark.next);
       entry != by_id_.end() && entry->first < bookmark.end && changes.size() < max_streams;
       ++entry) {
    changes.push_back(put(*entry->second));
    bookmark.next = entry->first + 1;
  }
  return changes;
}

std::vector<Change> Catalog::snapshot_but_streams() const {
  std::vector<Change> changes{put(counters_)};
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

StreamHandle Catalog::find_by_short_id(uint32_t short_id) const {
  constexpr uint64_t low_bits = UINT32_MAX;
  for (auto range = by_id_.begin(); range != by_id_.end();
       range = by_id_.upper_bound(StreamId(range->first.value | low_bits))) {
    if (StreamHandle stream = find(StreamId((range->first.value & ~low_bits) | short_id)))
      return stream;
  }
  return nullptr;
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

std::vector<std::string> Catalog::namespaces(TenantId tenant, std::string_view after,
                                             size_t limit) const {
  std::vector<std::string> names;
  for (auto entry = namespaces_.upper_bound({tenant, std::string(after)});
       entry != namespaces_.end() && entry->first == tenant && names.size() < limit; ++entry) {
    names.push_back(entry->second);
  }
  return names;
}

std::vector<StreamHandle> Catalog::all() const { return handles_of(by_id_); }

std::vector<StreamHandle> Catalog::with_cleanup() const { return handles_of(with_cleanup_); }

StreamHandle Catalog::find_dropped(TenantId tenant, std::string_view name) const {
  // Namesakes are dropped in the order of their ids, which holds even if the clock is set back.
  const auto next = dropped_names_.upper_bound({tenant, name, StreamId::max()});
  if (next == dropped_names_.begin()) return nullptr;
  const auto& [its_tenant, its_name, id] = *std::prev(next);
  return its_tenant == tenant && its_name == name ? find(id) : nullptr;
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

}  // namespace weir::catalog
