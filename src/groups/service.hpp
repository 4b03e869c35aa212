#pragma once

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

  // These gather what each coordinator's function of the same name gives, and call back on the
  // service's thread.

  /// Sorted by name.
  void overview(const Caller& caller, Callback<std::vector<Overview>> done);
  void list(const Caller& caller, Callback<std::vector<Listing>> done);
  void positions(Callback<std::vector<streams::Position>> done);
  void open_transactions(Callback<std::vector<OpenTransaction>> done);

 private:
  struct Hosted;

  explicit Service(streams::Streams& streams);
  void run(Hosted& hosted, Call call);
  template <typename Element, typename Ask>
  void gather(Ask ask, Callback<std::vector<Element>> done);
  void forget_purged_streams(std::optional<uint64_t> seen_version);

  streams::Streams& streams_;
  std::unique_ptr<Directory> directory_;
  streams::StreamHandle stream_;
  /// The groups' share of the server's budget, and what they now hold of that budget.
  MemoryBudget memory_;
  Reservation held_;
  std::unique_ptr<Executor> thread_;
  std::vector<std::unique_ptr<Hosted>> partitions_;
};

}  // namespace weir::groups
