#include <gtest/gtest.h>

#include <iostream>

#include <algorithm>
#include "ledger/world.hpp"
#include "sim/seeds.hpp"

namespace weir::ledger {
namespace {

struct StormTally {
  uint64_t promises = 0;
  uint64_t takeovers = 0;
  uint64_t ledgers = 0;
  uint64_t crashes = 0;
  uint64_t wipes = 0;
  uint64_t damages = 0;
};

/// Owners write, and take chains from each other, while messages and nodes fail at random.
class Storm {
 public:
  Storm(uint64_t seed, StormTally& tally) : world(seed, 3 + seed % 3, 1 + seed % 4), tally_(tally) {
    if (random_.one_in(8)) world.options.ack_quorum = 3;
    if (random_.one_in(4)) world.options.ledger_age = std::chrono::milliseconds(60);
  }

  Status run() {
    world.is_stormy = true;
    for (const ShardId shard : shards_) world.take_over(shard);
    for (int turn = 0; turn < 100; ++turn) {
      write();
      if (random_.one_in(4)) strike();
      world.runtime.run_for(std::chrono::microseconds(random_.below(8000)));
    }
    calm();
    WEIR_TRY(check_all());
    if (!random_.one_in(4)) return {};
    spoil_all_at_once();
    return check_all();
  }

  World world;

 private:
  void write() {
    for (const std::shared_ptr<Owner>& owner : world.owners) {
      if (!owner->is_ready() || random_.one_in(3)) continue;
      for (uint64_t count = random_.between(1, 2); count > 0; --count) owner->append();
      if (!random_.one_in(25)) continue;
      const EntryId before(random_.below(owner->log->acknowledged().value + 1));
      world.trimmed[owner->shard] = std::max(world.trimmed[owner->shard], before);
      owner->log->trim(before);
    }
  }

  void strike_owner() {
    const uint64_t choice = random_.below(6);
    if (choice < 3 || world.owners.empty()) {
      ++tally_.takeovers;
      return void(world.take_over(random_.pick(shards_)));
    }
    const std::shared_ptr<Owner> owner = random_.pick(world.owners);
    if (choice == 3)
      owner->paused_until = world.runtime.now() + std::chrono::milliseconds(random_.below(200));
    if (choice == 4) owner->cut_off = {random_.below(world.hosts.size())};
    if (choice == 5) std::erase(world.owners, owner);
  }

  void strike() {
    if (random_.one_in(3)) return strike_owner();
    const size_t place = random_.below(world.hosts.size());
    Host& host = world.hosts[place];
    const uint64_t choice = random_.below(16);
    if (choice < 2) {
      ++tally_.crashes;
      world.crash(place, random_.one_in(2));
    } else if (choice == 2 && !host.disk->is_halted()) {
      host.disk->halt_after(random_.below(10));
    } else if (choice == 3) {
      host.is_hung = true;
    } else if (choice == 4) {
      host.registered.reset();
    } else if (choice == 5) {
      world.is_store_down = !world.is_store_down && random_.one_in(2);
    } else if (choice == 6 && !std::exchange(has_wiped_, true)) {
      // An ack quorum of two outlasts one disk.
      ++tally_.wipes;
      world.wipe(place);
    } else if (choice == 7 && random_.one_in(4)) {
      for (size_t each = 0; each < world.hosts.size(); ++each) world.crash(each, true);
    } else {
      for (size_t each = 0; each < world.hosts.size(); ++each) {
        if (random_.one_in(2)) revive(each);
      }
    }
  }

  void revive(size_t place) {
    Host& host = world.hosts[place];
    if (host.disk->is_halted()) world.crash(place, random_.one_in(2));
    host.is_hung = false;
    world.start(place);
    if (host.keeper) host.registered = host.keeper->member();
  }

  void calm() {
    // What is on its way still arrives, and may find new owners at work.
    world.is_stormy = world.is_store_down = false;
    std::erase_if(world.owners, [](const auto& owner) { return !owner->is_ready(); });
    for (size_t place = 0; place < world.hosts.size(); ++place) {
      if (world.hosts[place].disk->is_halted()) world.crash(place, true);
      world.hosts[place].disk->resume();
      revive(place);
    }
  }

  Status check_all() {
    for (const ShardId shard : shards_) {
      // An owner that has died may have left a takeover on its way.
      Status status = world.check_nothing_is_lost(shard);
      if (world.owners.back()->log->state() == Log::State::deposed)
        status = world.check_nothing_is_lost(shard);
      WEIR_TRY(status);
      Owner& heir = *world.owners.back();
      heir.append();
      if (!world.run_until([&] {
            return !heir.is_ready() || (heir.has_all_acknowledged() && world.is_repaired(shard));
          }))
        return fail(ErrorCode::unavailable, "the chain is not repaired: {}", world.describe(shard));
      tally_.promises += world.promised[shard].size();
      tally_.ledgers += world.chain(shard).next_ledger.value;
    }
    return world.verdict;
  }

  /// All lose power, and two have some entry damaged.
  void spoil_all_at_once() {
    world.runtime.run_for(std::chrono::milliseconds(400));
    world.owners.clear();
    for (size_t place = 0; place < world.hosts.size(); ++place) world.crash(place, true);
    const bool is_safe =
        std::ranges::all_of(shards_, [this](ShardId shard) { return is_whole(shard); });
    for (size_t place = 0; is_safe && place < 2; ++place)
      tally_.damages +=
          world.damage(place, fmt::format("<entry {}>", random_.between(1, world.entry_count)));
    for (size_t place = 0; place < world.hosts.size(); ++place) world.start(place);
  }

  [[nodiscard]] bool is_whole(ShardId shard) {
    return std::ranges::all_of(world.chain(shard).ledgers, [this](const Ledger& ledger) {
      return std::ranges::count_if(ledger.members, [this](MemberId member) {
               return world.hosts[world.addresses.at(member)].registered == member;
             }) == 3;
    });
  }

  StormTally& tally_;
  sim::Random& random_ = world.random;
  const std::array<ShardId, 2> shards_{ShardId(0), ShardId(1)};
  bool has_wiped_ = false;
};

TEST(Storm, NoAcknowledgedEntryIsLostOrChanged) {
  const auto [first, count] = sim::seeds(200);
  StormTally tally;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const Status status = Storm(seed, tally).run();
    ASSERT_TRUE(status) << "seed " << seed << ": " << status.error().message;
  }
  std::cout << count << " seeds: " << tally.promises << " entries checked, " << tally.takeovers
            << " takeovers, " << tally.ledgers << " ledgers, " << tally.crashes << " crashes, "
            << tally.wipes << " wiped disks, " << tally.damages << " damaged ones\n";
  EXPECT_GE(tally.promises, count * 20);
  EXPECT_GE(tally.wipes, count / 4);
}

int count_caught(const std::function<void(World&)>& plant, ErrorCode symptom) {
  StormTally tally;
  int caught = 0;
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    Storm storm(seed, tally);
    plant(storm.world);
    const Status status = storm.run();
    caught += !status && status.error().code == symptom;
  }
  std::cout << "caught in " << caught << " of 100 seeds\n";
  return caught;
}

TEST(Storm, RecoveryReadsThatDoNotFenceAreCaught) {
  EXPECT_GE(count_caught([](World& world) { world.do_reads_fence = false; }, ErrorCode::io), 1);
}

TEST(Storm, DisksThatIgnoreSyncsAreCaught) {
  const auto lie = [](World& world) {
    for (Host& host : world.hosts) host.disk->ignores_syncs = true;
  };
  EXPECT_GE(count_caught(lie, ErrorCode::unavailable), 10);
}

}  // namespace
}  // namespace weir::ledger
