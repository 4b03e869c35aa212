#pragma once

#include <deque>

#include "ledger/holdings.hpp"

namespace weir::ledger {

/// One member: it keeps the entries of all chains in one journal, so they share each sync.
///
/// One whose journal is damaged is *retired*. It takes no more entries, which fences every writer,
/// and gives those that it still can until they have been copied elsewhere.
class Replica {
 public:
  /// All of it outlasts the replica, and the executors must be stopped before that is destroyed.
  struct Setting {
    journal::Surroundings journal;
    /// Runs every call and callback.
    Executor& owner;
    Executor& disk_thread;
    Executor& reading_thread;
    /// It has found damage, or cannot write. It must be opened again, as retired.
    std::function<void(const Error&)> on_failure;
  };

  /// Its files have `number` for a shard. These block. The first fails as `damaged` if they are.
  [[nodiscard]] static Result<std::unique_ptr<Replica>> open(const Setting& setting,
                                                             ShardId number);
  [[nodiscard]] static Result<std::unique_ptr<Replica>> open_retired(const Setting& setting,
                                                                     ShardId number);

  /// It answers once all that the answer rests on is durable.
  void handle(Request request, Callback<Reply> done);

 private:
  struct Call {
    Request request;
    Callback<Reply> done;
    Reply reply;
    std::vector<Holdings::Place> places;
    /// The record that must be durable first.
    journal::Sequence awaited;
  };

  explicit Replica(const Setting& setting) : setting_(setting) {}

  void go_on();
  /// False if it has to wait for room.
  bool try_taking(Call& call);
  void store_entries(const Request& request);
  void add(Holdings::EntryType type, ByteView body);
  void answer(Call call);
  void take_census_later();
  void remove_unneeded_files();

  const Setting setting_;
  Holdings holdings_;
  /// Absent once it is retired.
  std::optional<journal::Writer> writer_;
  std::deque<Call> waiting_;
  std::deque<Call> syncing_;
  journal::FileId first_file_;
  /// The latest file whose census is durable, and the one whose census is being written.
  journal::FileId counted_file_;
  std::optional<std::pair<journal::FileId, journal::Sequence>> counting_;
  bool is_census_due_ = false;
  bool has_failed_ = false;
  /// Belongs to the reading thread.
  bool has_failed_removing_ = false;
};

}  // namespace weir::ledger
