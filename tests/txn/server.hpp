#pragma once

#include "groups/service.hpp"
#include "sim/machine.hpp"
#include "txn/service.hpp"

namespace weir::txn {

/// Storage, groups and transactions on a simulated machine.
struct SimulatedServer {
  explicit SimulatedServer(uint64_t seed, size_t memory_bytes = 1 * mib)
      : machine(seed, memory_bytes) {}
  ~SimulatedServer() { crash(); }

  [[nodiscard]] Status start() {
    WEIR_TRY(machine.start());
    WEIR_LET(opened_groups, groups::Service::open(*machine.streams));
    groups = std::move(opened_groups);
    WEIR_LET(opened, Service::open(*machine.streams, *groups));
    transactions = std::move(opened);
    return {};
  }

  void crash() {
    transactions.reset();
    groups.reset();
    machine.crash();
  }

  /// -1 if the group has none.
  [[nodiscard]] Offset offset_of(const groups::GroupKey& group) {
    return machine.runtime.await<Offset>([&](Callback<Offset> done) {
      groups->submit(
          group, [&, done = std::move(done)](groups::Coordinator& coordinator, Instant) mutable {
            const groups::Offsets offsets = coordinator.offsets(group, std::nullopt);
            done(offsets.empty() ? Offset(-1) : offsets.front().second.offset);
          });
    });
  }

  sim::Machine machine;
  std::unique_ptr<groups::Service> groups;
  std::unique_ptr<Service> transactions;
};

[[nodiscard]] inline Bytes transactional_batch(const std::string& value, Producer producer,
                                               int32_t sequence) {
  Bytes batch = sim::batch_of({value}, Timestamp(0), {producer.id, producer.epoch, sequence});
  batch[record::layout::attributes + 1] |= 0x10;
  record::seal(batch);
  return batch;
}

}  // namespace weir::txn
