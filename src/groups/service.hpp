#pragma once

#include <atomic>
#include <memory>

#include "groups/coordinator.hpp"

namespace weir::groups {

/// Hosts a coordinator for each partition of the groups stream: gives them a thread, a clock and
/// durable storage. Thread-safe.
class Service {
 public:
  /// Runs on the service's thread, as do the reply callbacks that it hands to the coordinator.
  using Call = std::move_only_function<void(Coordinator&, Instant now)>;

  /// Loads every group. Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Service>> open(streams::Streams& streams);
  /// Destroy the service only once `streams` runs no more callbacks.
  ~Service();
  /// Nothing runs afterwards, and replies that are still due never come.
  void stop();

  [[nodiscard]] int32_t partition_count() const { return stream_->partition_count(); }
  void submit(PartitionId partition, Call call);
  void submit(const GroupKey& group, Call call) {
    submit(partition_of(group, partition_count()), std::move(call));
  }
  /// Soon frees the offsets of streams that no longer exist.
  void forget_deleted_streams();

 private:
  struct Hosted;

  explicit Service(streams::Streams& streams);
  void run(Hosted& hosted, Call call);

  streams::Streams& streams_;
  streams::StreamHandle stream_;
  /// The groups' share of the server's budget, and what they now hold of that budget.
  MemoryBudget memory_;
  Reservation held_;
  std::atomic<bool> will_forget_ = false;
  std::unique_ptr<Executor> thread_;
  std::vector<std::unique_ptr<Hosted>> partitions_;
};

}  // namespace weir::groups
