#include <gmock/gmock.h>

#include <deque>
#include <iostream>
#include <ranges>

#include "shard/restore_point.hpp"
#include "sim/seeds.hpp"
#include "sim/shared_tier2.hpp"
#include "txn/writer.hpp"

namespace weir::txn {
namespace {

using checker::Ending;
using namespace std::chrono_literals;

/// What a server holds: each target's committed records, and each group's offset.
struct Contents {
  std::vector<std::vector<sim::Event>> events;
  std::map<std::string, Offset> offsets;
};

/// A server and its clients, who stay with it whatever happens to tier 2.
struct Owner {
  Owner(uint64_t seed, sim::SharedTier2& tier2, const std::vector<Target>& targets)
      : server(seed, 64 * mib), link(tier2.connect(machine)), targets(targets) {
    machine.options.shard_count = random.between(1, 4);
    machine.options.journal_file_bytes = random.between(4, 32) * sector_bytes;
    machine.options.journal_file_age = 2s;
    machine.options.rewrite_interval = 500ms;
    machine.options.regroup_delay = 500ms;
    machine.options.on_failure = [this](const Error& error) { failure = error; };
    for (const char* name : {"ann", "bob", "cy"})
      writers.emplace_back(server, history, targets, name);
  }
  ~Owner() { server.crash(); }

  void act(uint64_t actions) {
    for (; actions > 0; --actions) {
      random.pick(writers).act();
      if (random.one_in(3)) extend_chain();
      if (random.one_in(60)) vacuums.push_back(machine.streams->vacuum({}, nullptr, [](auto) {}));
      if (random.one_in(60)) tend_derived_files();
      for (uint64_t steps = random.below(12); steps > 0; --steps) machine.runtime.step();
      if (random.one_in(100)) machine.runtime.run_for(random.below(2000) * 1ms);
      for (size_t index = 0; index < history.transactions.size(); ++index) {
        if (history.transactions[index].ending == Ending::committed)
          committed_at.try_emplace(index, machine.runtime.wall_time());
      }
    }
  }

  /// Each of these plain writes is sent, to any partition, once the last has been acknowledged.
  void extend_chain() {
    if (!chain.empty() && history.writes[chain.back()].outcome != checker::Outcome::acknowledged)
      return;
    const Target& target = random.pick(targets);
    const size_t number = chain.emplace_back(history.writes.size());
    history.writes.emplace_back(fmt::format("chain-{}", number), target.name(), "chain");
    chain_batch = sim::batch_of({history.writes.back().id});
    const streams::StreamHandle stream = machine.streams->find({}, target.stream);
    machine.streams->append({}, {{{stream.get(), target.key.partition}, chain_batch}},
                            [this, number](const auto& outcomes) {
                              if (!outcomes.front()) return;
                              history.writes[number].outcome = checker::Outcome::acknowledged;
                              history.writes[number].offset = outcomes.front()->base_offset.value;
                            });
  }

  /// As a layer above storage does: stores a file, and takes all the others for orphans.
  void tend_derived_files() {
    tier2::ObjectStore& store = machine.streams->store();
    const std::string own = std::to_string(random.next());
    std::ignore = store.put("lake/" + own, "derived");
    for (const std::string& name : store.list("lake").value_or(std::vector<std::string>())) {
      if (name != own) std::ignore = store.remove("lake/" + name);
    }
  }

  Result<Contents> contents() {
    Contents found;
    const streams::Cut cut = machine.cut();
    for (const auto& [stream, key] : targets) {
      WEIR_LET(held, machine.held(stream, key.partition.value));
      if (held.stable != held.end) return fail(ErrorCode::unavailable, "a transaction is open");
      WEIR_LET(events,
               machine.read(stream, key.partition.value, {}, cut, streams::Isolation::committed));
      found.events.push_back(std::move(events));
    }
    for (const char* name : {"ann-0", "ann-1", "bob-0", "bob-1", "cy-0", "cy-1"})
      found.offsets[name] = server.offset_of({TenantId(), name});
    return found;
  }

  SimulatedServer server;
  sim::Machine& machine = server.machine;
  sim::Random& random = machine.random;
  sim::SharedTier2::Link& link;
  const std::vector<Target>& targets;
  checker::History history;
  std::deque<Writer> writers;
  /// By place in the history, no earlier than the writer was told.
  std::map<size_t, Timestamp> committed_at;
  std::vector<size_t> chain;
  Bytes chain_batch;
  std::vector<Pin> vacuums;
  std::optional<Error> failure;
  /// What it found when it started, and when that was complete.
  Contents inherited;
  Timestamp point_time;
};

struct AdoptionTotals {
  size_t kept_commits = 0;
  size_t lost_commits = 0;
  size_t paused_in_calls = 0;
  size_t crashed_adoptions = 0;
};

/// Tier 2 passes through a few owners. Each is overtaken at a random moment, and goes on unaware.
class Succession {
 public:
  Succession(uint64_t seed, AdoptionTotals& totals)
      : random_(seed), tier2_(seed), totals_(totals) {}

  std::vector<std::string> violations() {
    if (const Status status = run(); !status) violations_.push_back(status.error().message);
    std::ranges::move(tier2_.violations, std::back_inserter(violations_));
    return violations_;
  }

 private:
  Status run() {
    auto owner = std::make_unique<Owner>(random_.next(), tier2_, targets_);
    WEIR_TRY(owner->server.start());
    for (const char* name : {"a", "b"}) {
      WEIR_LET(stream, owner->machine.create(name, 3));
      for (int32_t index = 0; index < 3; ++index)
        targets_.push_back({name, {stream->id, PartitionId(index)}});
    }
    WEIR_TRY(owner->machine.runtime.await<Status>(
        [&](auto done) { owner->machine.streams->checkpoint(std::move(done)); }));
    WEIR_LET(empty, owner->contents());
    owner->inherited = empty;
    for (int turn = 0; turn < 3; ++turn) {
      auto heir = std::make_unique<Owner>(random_.next(), tier2_, targets_);
      WEIR_TRY(overtake(*owner, *heir));
      WEIR_TRY(check_is_fenced(*owner));
      tier2_.land_late_puts();
      judge(*owner, *heir);
      owner = std::move(heir);
    }
    return {};
  }

  /// The owner is either paused within a call to tier 2, or runs between the heir's calls.
  Status overtake(Owner& owner, Owner& heir) {
    owner.link.is_flaky = random_.one_in(3);
    owner.act(random_.below(300));
    std::optional<Status> adopted;
    if (random_.one_in(3)) {
      heir.link.on_call = [&](auto, auto) { owner.act(random_.below(25)); };
      adopted = adopt(owner, heir);
    } else {
      // Removals are rare, and the most dangerous.
      owner.link.on_call = [&, awaited = random_.one_in(2) ? "remove" : ""](auto call, auto) {
        if (adopted || !call.starts_with(awaited) || !random_.one_in(6)) return;
        ++totals_.paused_in_calls;
        adopted = adopt(owner, heir);
      };
      for (int tries = 0; tries < 300 && !adopted; ++tries) owner.act(1);
      owner.link.on_call = nullptr;
      if (!adopted) adopted = adopt(owner, heir);
    }
    owner.act(60);
    return *adopted;
  }

  Status adopt(Owner& owner, Owner& heir) {
    sim::Machine& machine = heir.machine;
    machine.runtime.run_for(owner.machine.runtime.now() - machine.runtime.now());
    while (true) {
      if (random_.one_in(2)) machine.disk.halt_after(random_.below(100));
      Status started = machine.start();
      const bool has_crashed = machine.disk.is_halted();
      machine.disk.resume();
      if (started) break;
      if (!has_crashed) return started;
      ++totals_.crashed_adoptions;
      machine.disk.lose_power();
    }
    heir.link.on_call = nullptr;
    WEIR_LET(point, shard::load_restore_point(tier2_.store));
    heir.point_time = point.time;
    machine.crash();
    machine.disk.lose_power();
    WEIR_TRY(heir.server.start());
    // Far less than a transaction's time-out.
    machine.runtime.run_for(1s);
    WEIR_LET(found, heir.contents());
    heir.inherited = found;
    heir.act(random_.below(150));
    return {};
  }

  static Status check_is_fenced(Owner& owner) {
    owner.link.is_flaky = false;
    owner.machine.runtime.run_for(2s);
    if (!owner.failure || owner.failure->code != ErrorCode::not_owner)
      return fail(ErrorCode::not_owner, "the former owner has not noticed");
    if (owner.machine.append("a", 0, sim::batch_of({"late"})))
      return fail(ErrorCode::not_owner, "the former owner still acknowledges");
    owner.server.crash();
    if (owner.machine.start()) return fail(ErrorCode::not_owner, "the former owner starts again");
    return {};
  }

  /// What the heir found must be a state through which the owner passed.
  void judge(Owner& owner, const Owner& heir) {
    checker::History& history = owner.history;
    std::set<std::string> found;
    for (size_t index = 0; index < targets_.size(); ++index) {
      const std::string partition = targets_[index].name();
      const std::vector<sim::Event>& older = owner.inherited.events[index];
      const std::vector<sim::Event>& events = heir.inherited.events[index];
      if (!std::ranges::equal(older, events | std::views::take(older.size())))
        violations_.push_back("inherited records have changed in " + partition);
      for (const sim::Event& event : events | std::views::drop(older.size())) {
        const std::string& id = *found.insert(event.value.substr(0, event.value.find(' '))).first;
        history.reads.emplace_back("heir", partition, event.offset.value, id);
      }
      // Markers leave gaps, also where this owner's transactions wrote nothing.
      history.writes.emplace_back("none-" + partition, partition, "none");
      history.transactions.push_back({Ending::aborted, {history.writes.back().id}});
    }
    forgive_the_lost_interval(owner, heir.point_time, found);
    history.complete_readers = history.snapshot_readers = {"heir"};
    std::ranges::move(history.violations(), std::back_inserter(violations_));
    judge_offsets(owner, heir, found);
  }

  /// The chain may lose its end, and a transaction may be lost whole if it committed too late.
  void forgive_the_lost_interval(Owner& owner, Timestamp point_time,
                                 const std::set<std::string>& found) {
    checker::History& history = owner.history;
    std::set<std::string> forgiven;
    for (const size_t number : owner.chain | std::views::reverse) {
      if (found.contains(history.writes[number].id)) break;
      forgiven.insert(history.writes[number].id);
    }
    for (size_t index = 0; index < history.transactions.size(); ++index) {
      auto& [ending, writes] = history.transactions[index];
      const auto committed = owner.committed_at.find(index);
      if (std::ranges::any_of(writes, [&](const auto& id) { return found.contains(id); }) ||
          (committed != owner.committed_at.end() && committed->second < point_time)) {
        ++totals_.kept_commits;
        continue;
      }
      totals_.lost_commits += ending == Ending::committed;
      ending = Ending::aborted;
      forgiven.insert(writes.begin(), writes.end());
    }
    for (checker::Write& write : history.writes) {
      if (forgiven.contains(write.id)) write.outcome = checker::Outcome::refused;
    }
  }

  /// Each group's offset is that of its last transaction whose records are there.
  void judge_offsets(const Owner& owner, const Owner& heir, const std::set<std::string>& found) {
    std::map<std::string, Offset> expected = owner.inherited.offsets;
    for (const Writer& writer : owner.writers) {
      for (const auto& [group, numbers] : writer.offsets) {
        for (const size_t number : numbers) {
          if (found.contains(owner.history.transactions[number].writes.front()))
            expected[group] = Offset(static_cast<int64_t>(number));
        }
      }
    }
    if (heir.inherited.offsets != expected) violations_.emplace_back("groups' offsets disagree");
  }

  sim::Random random_;
  sim::SharedTier2 tier2_;
  AdoptionTotals& totals_;
  std::vector<Target> targets_;
  std::vector<std::string> violations_;
};

TEST(Adoption, FindsAConsistentPrefixWhateverTheFormerOwnerDoes) {
  // Each seed runs several servers, so it counts as ten.
  const auto [first, asked_count] = sim::seeds(400);
  const uint64_t count = (asked_count + 9) / 10;
  AdoptionTotals totals;
  for (uint64_t seed = first; seed < first + count; ++seed)
    ASSERT_THAT(Succession(seed, totals).violations(), testing::IsEmpty()) << "seed " << seed;
  std::cout << count << " seeds: " << totals.kept_commits << " commits kept, "
            << totals.lost_commits << " lost, " << totals.paused_in_calls
            << " owners paused within a call, " << totals.crashed_adoptions
            << " adoptions cut short\n";
  EXPECT_GE(totals.kept_commits, count * 5);
  EXPECT_GE(totals.lost_commits, count / 2);
}

}  // namespace
}  // namespace weir::txn
