#pragma once

#include <memory>

#include "txn/coordinator.hpp"

namespace weir::groups {
class Service;
struct GroupKey;
}  // namespace weir::groups

namespace weir::txn {

/// Hosts a coordinator for each partition of the transactions stream: gives them a clock, durable
/// storage, and a thread that carries out their effects. Thread-safe.
class Service {
 public:
  /// Runs under the coordinator's lock, as may the replies that it hands over, on any thread. So
  /// they should only post.
  using Call = std::move_only_function<void(Coordinator&, Timestamp now)>;

  /// Loads every transactional id, and begins to end the transactions that a crash left decided or
  /// ownerless. Cuts taken afterwards see those whole. Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Service>> open(streams::Streams& streams,
                                                             groups::Service& groups);
  /// Destroy the service only once `streams` and `groups` run no more callbacks.
  ~Service();
  /// Nothing runs afterwards, and replies that are still due never come.
  void stop();

  [[nodiscard]] int32_t partition_count() const { return stream_->partition_count(); }
  /// Makes the call on the caller's thread, so that admitting a write costs no wake-up.
  void call(PartitionId partition, Call call);
  void call(const Key& key, Call call) {
    this->call(partition_of(key, partition_count()), std::move(call));
  }

 private:
  struct Hosted;
  struct Attempt;

  Service(streams::Streams& streams, groups::Service& groups);
  [[nodiscard]] Status load();
  [[nodiscard]] Status recover();
  void set_alarm(PartitionId partition, Timestamp deadline);
  void count_memory();

  void perform(const std::shared_ptr<Attempt>& attempt);
  void perform(const std::shared_ptr<Attempt>& attempt, const effect::DrawProducerId& draw);
  void perform(const std::shared_ptr<Attempt>& attempt, const effect::Store& store);
  void perform(const std::shared_ptr<Attempt>& attempt, effect::Finish& finish);
  void finish_in_storage(const std::shared_ptr<Attempt>& attempt, const effect::Finish& finish);
  void finish_in_group(const std::shared_ptr<Attempt>& attempt, const groups::GroupKey& group,
                       shard::Marker marker);
  void finish_part(Attempt& attempt);
  void note_failure(Attempt& attempt, const Error& error);
  void try_again(const std::shared_ptr<Attempt>& attempt, const Error& error);

  streams::Streams& streams_;
  groups::Service& groups_;
  streams::StreamHandle stream_;
  /// The coordinators' share of the server's budget, and what they now hold of that budget.
  MemoryBudget memory_;
  Reservation held_;
  std::unique_ptr<Executor> thread_;
  std::vector<std::unique_ptr<Hosted>> partitions_;
  /// The ids whose last markers are not durable yet, each with the write that waits for that, if
  /// any.
  std::map<Key, std::shared_ptr<Attempt>> marking_;
};

}  // namespace weir::txn
