#pragma once

#include <chrono>
#include <memory>

#include <atomic>
#include "commits/log.hpp"
#include "tables/definitions.hpp"

namespace weir::registry {
class Service;
}

namespace weir::tables {

/// Each is a server setting.
struct Limits {
  /// Of triggers that set each other off.
  unsigned max_cascade_depth = 64;
  /// For an event's transaction, and for one call of a routine or a trigger by a client.
  std::chrono::milliseconds max_transaction_time = std::chrono::seconds(5);
};

/// The keyed state of one server, its log, and the definitions in it. Thread-safe.
class Database {
 public:
  /// Recovers. Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Database>> open(streams::Streams& streams,
                                                              registry::Service& registry,
                                                              Limits limits);
  ~Database();

  [[nodiscard]] streams::Streams& streams() const;
  [[nodiscard]] registry::Service& registry() const;
  [[nodiscard]] state::Store& store() const;
  [[nodiscard]] commits::Log& log() const;
  [[nodiscard]] const Limits& limits() const;

  /// The latest, which may not be durable yet. Never null.
  [[nodiscard]] DefinitionsHandle definitions(TenantId tenant) const;
  [[nodiscard]] DefinitionsHandle definitions(TenantId tenant, const state::Snapshot& at) const;
  /// Rises when any tenant's change. Cheap.
  [[nodiscard]] uint64_t definitions_version() const;
  /// Those that have any.
  [[nodiscard]] std::vector<TenantId> tenants() const;

  /// Counts the commits that views must hear of: those that capture changes, or define anything.
  struct News {
    /// It rises before such a commit can be seen.
    std::atomic<uint64_t> begun = 0;
    /// It rises once the commit has its version or has failed, and `on_end` is then called.
    std::atomic<uint64_t> ended = 0;
    /// Set before the first commit.
    std::function<void()> on_end = [] {};
  };
  [[nodiscard]] News& news() const;

  /// Also for a space.
  [[nodiscard]] ObjectId new_id();
  /// Where a schema's tables live.
  [[nodiscard]] static state::LaneId lane_of(std::string_view schema);

 private:
  friend class Transaction;
  struct State;
  explicit Database(std::unique_ptr<State> state);
  /// Makes them the latest, from the version that `commit` gives.
  Result<state::Version> redefine(TenantId tenant, DefinitionsHandle definitions,
                                  const std::function<Result<state::Version>()>& commit);

  std::unique_ptr<State> state_;
};

}  // namespace weir::tables
