#pragma once

#include <deque>
#include <map>
#include <set>

#include "ledger/keeper.hpp"
#include "ledger/log.hpp"
#include "sim/disk.hpp"
#include "sim/runtime.hpp"

namespace weir::ledger {

class World;

/// A node's disk, and the keeper on it while the node is up.
struct Host {
  Host(sim::Random& random, std::string place)
      : disk(std::make_unique<sim::SimulatedDisk>(random)), rack(std::move(place)) {}

  std::unique_ptr<sim::SimulatedDisk> disk;
  std::string rack;
  std::unique_ptr<Keeper> keeper;
  /// Its lease, which may outlast it.
  std::optional<MemberId> registered;
  bool must_retire = false;
  /// It takes messages and never answers.
  bool is_hung = false;
};

/// A shard's owner. It tells the world of each entry that it inherits or has acknowledged.
class Owner final : public Cluster, public std::enable_shared_from_this<Owner> {
 public:
  Owner(World& world, ShardId chain);
  ~Owner() override;
  void start();

  /// Gives the entry's bytes, which no other has.
  Bytes append();
  [[nodiscard]] bool is_ready() const { return log->state() == Log::State::ready; }
  /// It has read all that it has inherited.
  [[nodiscard]] bool has_replayed() const;
  [[nodiscard]] bool has_all_acknowledged() const { return unacknowledged_.empty(); }

  void call(Request request, Callback<Reply> done) override;
  void load(ShardId shard, Callback<StoredChain> done) override;
  void swap(ShardId shard, Revision expected, Chain chain, Callback<StoredChain> done) override;
  std::vector<Node> live_nodes() override;

  const ShardId shard;
  std::unique_ptr<Log> log;
  /// No message reaches it or leaves it before this.
  Instant paused_until;
  /// The hosts that it cannot reach.
  std::set<size_t> cut_off;

 private:
  template <typename T>
  Callback<T> way_back(Callback<T> done);
  void on_progress();
  void replay();

  World& world_;
  const std::unique_ptr<Executor> executor_;
  std::optional<EntryId> replayed_;
  std::map<EntryId, Bytes> unacknowledged_;
};

/// Nodes, owners and the store of chains, on a network that does what it is told to.
class World {
 public:
  World(uint64_t seed, size_t host_count, size_t rack_count = 1);
  ~World();

  void start(size_t host);
  /// Its lease stays.
  void crash(size_t host, bool loses_power);
  void wipe(size_t host);
  /// Flips a bit of some bytes, if the host has them.
  bool damage(size_t host, ByteView bytes);
  Owner& take_over(ShardId shard = {});

  /// False if it does not hold within `limit` of simulated time.
  bool run_until(const std::function<bool()>& holds, Duration limit = std::chrono::seconds(20));
  [[nodiscard]] const Chain& chain(ShardId shard = {}) { return chains[shard].chain; }
  /// Whether every ledger has a write quorum of members, all of them live.
  [[nodiscard]] bool is_repaired(ShardId shard = {});
  [[nodiscard]] std::string describe(ShardId shard);
  /// A new owner must inherit every entry that anybody has been promised.
  [[nodiscard]] Status check_nothing_is_lost(ShardId shard = {});

  /// Runs the job after a delay, or never.
  void carry(Job job, Instant earliest = {});
  void note_promise(ShardId shard, EntryId id, ByteView bytes);

  sim::Random random;
  sim::SimulatedRuntime runtime{random};
  Options options;
  std::deque<Host> hosts;
  std::map<MemberId, size_t> addresses;
  std::map<ShardId, StoredChain> chains;
  std::vector<std::shared_ptr<Owner>> owners;

  /// Messages are lost, doubled and delayed for long.
  bool is_stormy = false;
  bool is_store_down = false;
  /// Plants a bug: reads reach their members without their epoch.
  bool do_reads_fence = true;

  /// What was acknowledged or inherited, and how far owners have been told to trim.
  std::map<ShardId, std::map<EntryId, Bytes>> promised;
  std::map<ShardId, EntryId> trimmed;
  uint64_t entry_count = 0;
  Status verdict;

 private:
  const std::unique_ptr<Executor> wire_ = runtime.make_executor("wire", 1);
};

}  // namespace weir::ledger
