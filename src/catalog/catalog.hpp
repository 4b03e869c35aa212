#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"
#include "catalog/stream.hpp"

namespace weir::catalog {

/// Owns the streams that hold the server's own state.
constexpr TenantId system_tenant = TenantId::max();
/// The stream that holds the catalog, and so cannot be in it.
constexpr StreamId catalog_stream_id(0);

/// Fails unless Kafka allows the name for a topic.
[[nodiscard]] Status check_stream_name(std::string_view name);

/// Sets or erases one key of the catalog's stored form.
struct Change {
  Bytes key;
  std::optional<Bytes> value;
};

/// The least ids that have never been given out.
struct Counters {
  StreamId next_stream = catalog_stream_id + 1;
  ProducerId next_producer;

  void fields(this auto& self, auto& visit) { visit(self.next_stream, self.next_producer); }
};

using GroupConfigHandle = std::shared_ptr<const GroupConfig>;

/// Which streams exist, where they are, and how they and groups are configured: a state machine
/// with no I/O. Its owner stores changes, and applies them once they are durable. Not thread-safe.
class Catalog {
 public:
  [[nodiscard]] static Change put(const Stream& stream);
  [[nodiscard]] static Change put(const Counters& counters);
  [[nodiscard]] static Change put(TenantId tenant, std::string_view group,
                                  const GroupConfig& config);
  [[nodiscard]] static Change put(TenantId tenant, const Object& object);
  [[nodiscard]] static Change erase(StreamId id);
  [[nodiscard]] static Change erase(TenantId tenant, Object::Kind kind, std::string_view name);

  [[nodiscard]] Status apply(ByteView key, std::optional<ByteView> value);
  /// Changes that rebuild this catalog from nothing.
  [[nodiscard]] std::vector<Change> snapshot() const;

  [[nodiscard]] const Counters& counters() const { return counters_; }
  /// Also finds a dropped stream, which has no claim to its name.
  [[nodiscard]] StreamHandle find(StreamId id) const;
  [[nodiscard]] StreamHandle find(TenantId tenant, std::string_view name) const;
  /// The first `limit` whose names follow `after`, sorted by name.
  [[nodiscard]] std::vector<StreamHandle> list(TenantId tenant, std::string_view prefix,
                                               std::string_view after = {},
                                               size_t limit = SIZE_MAX) const;
  /// Of every tenant, and the dropped ones too.
  [[nodiscard]] std::vector<StreamHandle> all() const;

  /// Those of every tenant, but no dropped ones, that are compacted or have a limit on retention.
  [[nodiscard]] std::vector<StreamHandle> with_cleanup() const;

  /// Of every tenant, in the order in which they were dropped.
  using Dropped = absl::btree_map<std::pair<Timestamp, StreamId>, StreamHandle>;
  [[nodiscard]] const Dropped& dropped() const { return dropped_; }
  /// The stream of that name that was dropped last, or null.
  [[nodiscard]] StreamHandle find_dropped(TenantId tenant, std::string_view name) const;

  /// Never null.
  [[nodiscard]] GroupConfigHandle group_config(TenantId tenant, std::string_view group) const;
  /// Sorted.
  [[nodiscard]] std::vector<std::string> configured_groups(TenantId tenant) const;

  /// Null if there is none.
  [[nodiscard]] ObjectHandle find(TenantId tenant, Object::Kind kind, std::string_view name) const;
  /// Sorted by name.
  [[nodiscard]] std::vector<ObjectHandle> list(TenantId tenant, Object::Kind kind) const;

 private:
  /// These are false if the value is malformed.
  bool apply_stream(StreamId id, std::optional<ByteView> value, uint8_t kind);
  bool apply_object(TenantId tenant, Object object, std::optional<ByteView> value);
  bool apply_group(TenantId tenant, std::string_view group, std::optional<ByteView> value);
  void remove(StreamId id);

  Counters counters_;
  absl::flat_hash_map<StreamId, StreamHandle> by_id_;
  /// Each name is a view of its own stream's.
  absl::btree_map<std::pair<TenantId, std::string_view>, StreamHandle> by_name_;
  absl::btree_map<StreamId, StreamHandle> with_cleanup_;
  Dropped dropped_;
  absl::btree_map<TenantId, absl::btree_map<std::string, GroupConfigHandle>> groups_;
  absl::btree_map<std::pair<TenantId, Object::Kind>, absl::btree_map<std::string, ObjectHandle>>
      objects_;
};

}  // namespace weir::catalog
