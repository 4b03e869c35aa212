#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "iceberg/site.hpp"
#include "iceberg/table.hpp"
#include "streams/state_log.hpp"

namespace weir::iceberg {

/// Asked now and then, on any thread, whether to give up, as `unavailable`.
using Cancelled = std::function<bool()>;

/// What the log says of a table. Names and bounds come from records, so they stay out of it.
struct Pointer {
  uint8_t version = 1;
  TenantId tenant;
  /// Holds the `Table`.
  std::string object;
  /// So that sequence numbers go on rising if that is lost.
  Sequence last_sequence;
  /// Of its oldest retired object.
  Timestamp retired_since = Timestamp::max();

  void fields(this auto& self, auto& visit) {
    visit(self.version, self.tenant, self.object, self.last_sequence, self.retired_since);
  }
};

struct Stored {
  /// Empty if there is no table yet, or it is lost. The table is then empty too.
  std::string object;
  Table table;
};

/// Which streams have tables, and the objects of the folder `iceberg`. Thread-safe. Calls block.
///
/// A table is derived, so an object goes as soon as the log stops naming it. A server that starts
/// from an earlier state of the log and misses one publishes the table afresh.
class Directory {
 public:
  explicit Directory(streams::Streams& streams);

  /// Call once, before anything else.
  [[nodiscard]] Status load();
  /// Call once no other call is under way.
  void stop();

  [[nodiscard]] Site site(StreamId stream) const;
  /// Empty unless the stream has a table.
  [[nodiscard]] std::optional<TenantId> tenant_of(StreamId stream) const;
  [[nodiscard]] bool is_empty() const;
  [[nodiscard]] std::vector<std::pair<TenantId, StreamId>> list() const;
  /// Those, and the streams whose turn it is, which may be about to get a table.
  [[nodiscard]] std::set<StreamId> list_with_busy() const;
  /// The tables that retired something at `horizon` or earlier.
  [[nodiscard]] std::vector<std::pair<TenantId, StreamId>> list_expiring(Timestamp horizon) const;
  /// The lake's objects that the stream's table needs.
  [[nodiscard]] Result<std::set<std::string>> data_files(StreamId stream);

  /// Gives `known` back if it is still current.
  [[nodiscard]] Result<Stored> read(StreamId stream, Stored known = {}) const;

  /// Waits until no other pin for the stream lives.
  [[nodiscard]] Result<Pin> take_turn(StreamId stream, const Cancelled& is_cancelled);
  /// In the stream's turn: durably replaces its table, and deletes the objects that only
  /// `previous` names.
  [[nodiscard]] Status commit(TenantId tenant, StreamId stream, const Stored& previous,
                              const Table& next);
  /// The same, for a stream that is to have none.
  [[nodiscard]] Status remove(StreamId stream, const Stored& previous);

  /// Deletes what the tables that `is_chosen` picks do not name. It takes their turns.
  [[nodiscard]] Status remove_orphans(const std::function<bool(StreamId)>& is_chosen,
                                      const Cancelled& is_cancelled);

 private:
  using Names = std::shared_ptr<const std::set<std::string>>;
  struct Entry {
    Pointer pointer;
    /// Null until needed.
    Names data_files;
  };

  [[nodiscard]] static Names data_files_of(const Table& table);
  [[nodiscard]] std::vector<streams::StateChange> snapshot() const;
  [[nodiscard]] Status write(StreamId stream, const std::optional<Entry>& entry);
  [[nodiscard]] Status remove_objects(const std::set<std::string>& objects,
                                      const std::set<std::string>& kept);
  void set(StreamId stream, const std::optional<Entry>& entry);

  streams::Streams& streams_;
  const std::string root_;
  mutable std::mutex mutex_;
  std::map<StreamId, Entry> entries_;
  std::set<std::pair<Timestamp, StreamId>> by_retirement_;
  std::set<StreamId> busy_;
  std::condition_variable turn_ended_;
  std::unique_ptr<Executor> log_thread_;
  streams::StateLog log_;
};

}  // namespace weir::iceberg
