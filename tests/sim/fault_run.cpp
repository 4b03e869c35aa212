#include "sim/fault_run.hpp"

#include <limits>

#include "sim/remote_store.hpp"
#include "sim/workload.hpp"

namespace weir::sim {
namespace {

constexpr int lives = 3;
constexpr int max_actions = 150;

/// Makes the disk full, or flaky, or neither.
void spoil_disk(Machine& machine) {
  const uint64_t choice = machine.random.below(8);
  if (choice == 0) {
    machine.disk.capacity_bytes = machine.disk.used_bytes() + machine.random.below(100 * kib);
  } else if (choice <= 2) {
    machine.disk.should_fail = [&machine, only_tier2 = choice == 1](auto, const std::string& path) {
      return only_tier2 ? path.contains("/tier2") && machine.random.one_in(4)
                        : machine.random.one_in(40);
    };
  }
}

void live(Machine& machine, Workload& workload) {
  Random& random = machine.random;
  workload.reconnect();
  spoil_disk(machine);
  machine.disk.halt_after(random.below(150));
  for (int action = 0; action < max_actions && !machine.disk.is_halted(); ++action) {
    workload.act();
    for (uint64_t steps = random.below(5); steps > 0; --steps) machine.runtime.step();
    if (random.one_in(40)) machine.runtime.run_for(std::chrono::milliseconds(random.below(3000)));
  }
  if (random.one_in(4)) std::ignore = machine.stop();
}

void end_life(Machine& machine, FaultReport& report, bool must_lose_power) {
  machine.crash();
  if (machine.options.remote_tier2)
    machine.options.remote_tier2 = std::make_shared<RemoteStore>(machine.disk);
  machine.disk.should_fail = nullptr;
  machine.disk.capacity_bytes = std::numeric_limits<uint64_t>::max();
  machine.disk.resume();
  if (must_lose_power || !machine.random.one_in(3)) {
    machine.disk.lose_power();
    ++report.power_losses;
  }
}

/// Recovery itself may be cut short any number of times, but must work when it is left alone.
Status start_through_faults(Machine& machine, FaultReport& report) {
  while (true) {
    machine.options.shard_count = machine.random.between(1, 4);
    if (machine.random.one_in(3)) machine.disk.halt_after(machine.random.below(120));
    Status started = machine.start();
    if (!machine.disk.is_halted()) {
      machine.disk.resume();
      return started;
    }
    ++report.faults_during_recovery;
    end_life(machine, report, false);
  }
}

}  // namespace

FaultReport run_with_faults(uint64_t seed, bool disk_ignores_syncs) {
  FaultReport report;
  const bool is_remote = seed % 4 == 0;
  Machine machine(seed, is_remote ? 64 * mib : 256 * kib);
  if (is_remote) {
    machine.options.remote_tier2 = std::make_shared<RemoteStore>(machine.disk);
    machine.options.local_storage_bytes = 512 * kib;
  }
  machine.options.journal_file_bytes = machine.random.between(2, 16) * sector_bytes;
  machine.options.journal_file_age = std::chrono::seconds(2);
  machine.options.rewrite_interval = std::chrono::seconds(1);
  machine.options.disk_reserve_bytes = 16 * kib;
  machine.disk.can_link = !machine.random.one_in(4);
  Workload workload(machine, report);

  for (int life = 0; life <= lives; ++life) {
    if (const Status started = start_through_faults(machine, report); !started) {
      report.violations.push_back("start: " + started.error().message);
      return report;
    }
    machine.disk.ignores_syncs = disk_ignores_syncs;
    if (life == lives) break;
    live(machine, workload);
    end_life(machine, report, life == 0);
  }
  workload.reconnect();
  workload.verify();
  report.torn_tails = machine.disk.files(".torn-").size();
  machine.crash();
  if (machine.memory.used_bytes() != 0)
    report.violations.emplace_back("memory: a reservation leaked");
  return report;
}

}  // namespace weir::sim
