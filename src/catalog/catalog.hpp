#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <deque>
#include <optional>
#include <string_view>
#include <tuple>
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
  /// Around the first changes to an empty catalog, these make a long series of them much quicker.
  /// In between, nothing can be found by name.
  void begin_loading() { is_loading_ = true; }
  void end_loading();
  /// Rises with each `apply`.
  [[nodiscard]] uint64_t version() const { return version_; }
  /// The streams that have been stored or erased since that version, if it is recent enough.
  [[nodiscard]] std::optional<std::vector<StreamId>> edited_after(uint64_t version) const;

  /// How far a snapshot has come.
  struct Bookmark {
    bool has_begun = false;
    StreamId next;
    StreamId end;
  };
  /// Some more of the changes that rebuild this catalog from nothing, or none at the end. What is
  /// changed between calls may be left out.
  [[nodiscard]] std::vector<Change> snapshot(Bookmark& bookmark, size_t max_streams) const;
  /// A snapshot takes this much or more.
  [[nodiscard]] size_t least_snapshot_bytes() const { return least_snapshot_bytes_; }

  [[nodiscard]] const Counters& counters() const { return counters_; }
  /// Also finds a dropped stream, which has no claim to its name.
  [[nodiscard]] StreamHandle find(StreamId id) const;
  /// By the low 32 bits of its id. Ids skip ahead only by multiples of 2^32, so those are enough.
  [[nodiscard]] StreamHandle find_by_short_id(uint32_t short_id) const;
  [[nodiscard]] StreamHandle find(TenantId tenant, std::string_view name) const;
  /// The first `limit` whose names follow `after`, sorted by name.
  [[nodiscard]] std::vector<StreamHandle> list(TenantId tenant, std::string_view prefix,
                                               std::string_view after = {},
                                               size_t limit = SIZE_MAX) const;
  /// What comes before the first dot, in the names that have something on each side of it: the
  /// first `limit` that follow `after`, sorted.
  [[nodiscard]] std::vector<std::string> namespaces(TenantId tenant, std::string_view after,
                                                    size_t limit) const;
  /// Of every tenant, and the dropped ones too, in order of their ids.
  [[nodiscard]] std::vector<StreamHandle> all() const;
  /// The same, with no copy.
  using ById = absl::btree_map<StreamId, StreamHandle>;
  [[nodiscard]] const ById& by_id() const { return by_id_; }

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
  void add(const StreamHandle& stream);
  void add_name(StreamHandle stream);
  void remove(const Stream& stream);
  [[nodiscard]] std::vector<Change> snapshot_but_streams() const;

  Counters counters_;
  bool is_loading_ = false;
  uint64_t version_ = 0;
  size_t least_snapshot_bytes_ = 0;
  /// For each of the latest versions, its stream, or else `catalog_stream_id`.
  std::deque<StreamId> edits_;
  /// Many streams have the same settings, which then need not be parsed again.
  StreamConfig last_config_;

  // These are trees, since a hash table would stop every look-up while it grew.
  ById by_id_;
  /// Each name is a view of its own stream's.
  absl::btree_map<std::pair<TenantId, std::string_view>, StreamHandle> by_name_;
  absl::btree_set<std::pair<TenantId, std::string>> namespaces_;
  ById with_cleanup_;
  Dropped dropped_;
  absl::btree_set<std::tuple<TenantId, std::string_view, StreamId>> dropped_names_;
  absl::btree_map<TenantId, absl::btree_map<std::string, GroupConfigHandle>> groups_;
  absl::btree_map<std::pair<TenantId, Object::Kind>, absl::btree_map<std::string, ObjectHandle>>
      objects_;
};

}  // namespace weir::catalog
