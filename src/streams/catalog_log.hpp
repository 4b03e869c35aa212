#pragma once

#include <atomic>
#include <map>
#include <shared_mutex>
#include <vector>

#include "catalog/catalog.hpp"
#include "streams/paged_state_log.hpp"

namespace weir::streams {

/// The catalog, kept durable in its internal stream. Thread-safe: look-ups take a shared lock, and
/// changes run in turn on `owner`, which has one thread and calls every callback.
class CatalogLog {
 public:
  CatalogLog(Streams& streams, Executor& owner);

  /// Blocks. Call it once, before anything else.
  [[nodiscard]] Status load();

  /// Calls `look` with the durable catalog.
  template <typename Look>
  auto view(Look&& look) const {
    const std::shared_lock lock(mutex_);
    return std::forward<Look>(look)(catalog_);
  }

  /// Dropped or not, and of any tenant.
  [[nodiscard]] StreamHandle find(StreamId id) const {
    return view([id](const catalog::Catalog& catalog) { return catalog.find(id); });
  }
  /// The catalog's, with no lock.
  [[nodiscard]] uint64_t version() const { return version_; }

  void create(TenantId tenant, std::string name, int32_t partition_count,
              catalog::StreamConfig config, DeclarationHandle declaration,
              Callback<Result<StreamHandle>> done);

  /// What to store, if anything.
  using Decision = Result<std::optional<catalog::Change>>;
  using Decide = std::move_only_function<Decision(const catalog::Catalog&)>;
  /// Calls `decide` once no other change to a stream or group of that name is under way. None
  /// begins until `done` has returned.
  void change(TenantId tenant, std::string name, Decide decide, Callback<Status> done);
  /// Stores streams that exist with new segments.
  void update(std::vector<Stream> streams, Callback<Status> done);
  void new_producer_id(Callback<Result<ProducerId>> done);
  /// Passes over `ranges` times 2^32 stream ids and producer ids. Yields the next producer id.
  void skip_ids(uint32_t ranges, Callback<Result<ProducerId>> done);

 private:
  using Name = std::pair<TenantId, std::string>;

  void write(std::vector<catalog::Change> changes, Callback<Status> done);
  /// Runs `change` once no other change to the name is under way.
  void with_name(Name name, Job change);
  void release_name(const Name& name);
  void hand_out_producer_ids();
  [[nodiscard]] PagedStateLog::NextPage begin_snapshot() const;

  Streams& streams_;
  Executor& owner_;
  mutable std::shared_mutex mutex_;
  catalog::Catalog catalog_;
  std::atomic<uint64_t> version_ = 0;
  PagedStateLog log_;

  /// Ahead of the catalog's while changes are under way. An id is never tried twice.
  catalog::Counters counters_;
  std::map<Name, std::vector<Job>> busy_names_;
  /// From here up to the catalog's counter, producer ids are reserved and unused.
  ProducerId next_producer_;
  std::vector<Callback<Result<ProducerId>>> awaiting_producer_ids_;
  bool is_reserving_ = false;
};

[[nodiscard]] std::unexpected<Error> stream_exists(std::string_view name);
/// Fails if a stream or a view has the name, or a table, unless it is for the stream that
/// `publishes` that.
[[nodiscard]] Status check_name_is_free(const catalog::Catalog& catalog, TenantId tenant,
                                        std::string_view name, bool publishes = false);
[[nodiscard]] std::unexpected<Error> no_such_stream(StreamId id);

}  // namespace weir::streams
