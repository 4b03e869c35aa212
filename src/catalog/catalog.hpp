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

/// Which streams exist and where they are: a state machine with no I/O. Its owner stores changes,
/// and applies them once they are durable. Not thread-safe.
class Catalog {
 public:
  [[nodiscard]] static Change put(const Stream& stream);
  [[nodiscard]] static Change put(const Counters& counters);
  [[nodiscard]] static Change erase(StreamId id);

  [[nodiscard]] Status apply(ByteView key, std::optional<ByteView> value);
  /// Changes that rebuild this catalog from nothing.
  [[nodiscard]] std::vector<Change> snapshot() const;

  [[nodiscard]] const Counters& counters() const { return counters_; }
  [[nodiscard]] StreamHandle find(StreamId id) const;
  [[nodiscard]] StreamHandle find(TenantId tenant, std::string_view name) const;
  /// Sorted by name.
  [[nodiscard]] std::vector<StreamHandle> list(TenantId tenant, std::string_view prefix) const;
  /// Of every tenant.
  [[nodiscard]] std::vector<StreamHandle> all() const;

 private:
  void remove(StreamId id);

  Counters counters_;
  absl::flat_hash_map<StreamId, StreamHandle> by_id_;
  /// Each name is a view of its own stream's.
  absl::btree_map<std::pair<TenantId, std::string_view>, StreamHandle> by_name_;
};

}  // namespace weir::catalog
