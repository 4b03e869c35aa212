#include <gmock/gmock.h>

#include <iostream>

#include <unistd.h>
#include <filesystem>
#include "commits/site.hpp"
#include "sim/seeds.hpp"

namespace weir::commits {
namespace {

struct Tally {
  uint64_t acknowledged = 0;
  uint64_t lost = 0;
  uint64_t refused = 0;
  uint64_t views = 0;
  uint64_t adoptions = 0;
  uint64_t starts_from_checkpoints = 0;
  uint64_t starts_with_images = 0;
};

/// Commits at random on a machine that fails at random. After each start, and in each view, the
/// keys and the events must be those of a prefix of the commits.
class FaultRun {
 public:
  FaultRun(uint64_t seed, Tally& tally) : site_(seed), tally_(tally) {
    options_.tier2_directory = "/tier2";
    options_.journal_file_bytes = random_.between(4, 32) * sector_bytes;
    options_.journal_file_age = std::chrono::seconds(2);
    options_.rewrite_interval = std::chrono::seconds(1);
    options_.disk_reserve_bytes = 16 * kib;
  }

  /// The directory is a real one. It outlasts even the loss of the others, after which it is ahead.
  FaultRun& spilling_to(const std::string& directory) {
    site_.store_options = {directory, 8 * kib, 64 * mib};
    return *this;
  }

  Status run(bool disk_ignores_syncs = false) {
    constexpr int lives = 4;
    WEIR_TRY(site_.start());
    WEIR_TRY(site_.machine.create("a", 4));
    WEIR_TRY(site_.machine.create("b", 1));
    WEIR_TRY(move_to_tier2());
    disk_.ignores_syncs = disk_ignores_syncs;
    for (int life = 0; life < lives; ++life) {
      WEIR_TRY(live());
      end_life();
      if (random_.one_in(6)) lose_data_directory();
      WEIR_TRY(start_through_faults());
      WEIR_TRY(find_prefix());
    }
    site_.crash();
    if (site_.machine.memory.used_bytes() == 0) return {};
    return fail(ErrorCode::io, "a reservation leaked");
  }

 private:
  static constexpr state::SpaceId counter_space{1};

  struct Made {
    Commit commit;
    state::Version version;
    int64_t counter = 0;
  };

  std::string next_value() {
    std::string value = std::to_string(++values_);
    value.resize(value.size() + random_.below(random_.one_in(25) ? 9000 : 60), '.');
    return value;
  }

  Commit draw_commit() {
    Commit commit;
    for (uint64_t count = random_.below(6); count > 0; --count) {
      const state::Place place{random_.pick(spaces_), state::LaneId(5 * random_.below(4))};
      commit.changes[{place, std::to_string(random_.below(12))}] =
          random_.one_in(4) ? std::nullopt : std::optional(next_value());
    }
    if (random_.one_in(30)) {
      commit.dropped.push_back(std::exchange(random_.pick(spaces_), next_space_));
      next_space_ = next_space_ + 1;
    }
    for (uint64_t count = random_.below(2) * random_.below(5); count > 0; --count) {
      const Where where = random_.one_in(3) ? Where("b", 0) : Where("a", random_.below(4));
      commit.events.push_back({where, {next_value(), next_value()}});
    }
    return commit;
  }

  void commit_one() {
    if (random_.one_in(3)) {
      counter_ = site_.store->update_counter(
          counter_space, [](std::optional<int64_t> last) { return last.value_or(0) + 1; });
    }
    Commit commit = draw_commit();
    if (const Result<state::Version> version = site_.commit(commit)) {
      made_.push_back({std::move(commit), *version, counter_});
    } else {
      ++tally_.refused;
    }
  }

  /// On a thread of their own, so that they go on while a checkpoint or a view is waited for.
  void commit_in_turns(Executor& clients, int count) {
    commits_left_ = count;
    if (count == 0 || disk_.is_halted()) return;
    clients.post_after(std::chrono::microseconds(random_.below(random_.one_in(20) ? 400'000 : 900)),
                       [this, &clients, count] {
                         commit_one();
                         commit_in_turns(clients, count - 1);
                       });
  }

  [[nodiscard]] size_t count_through(state::Version version) const {
    return std::ranges::upper_bound(made_, version, {}, &Made::version) - made_.begin();
  }

  void note_published() { acknowledged_ = count_through(site_.store->snapshot().version); }

  Status move_to_tier2() {
    note_published();
    const size_t before = acknowledged_;
    WEIR_TRY(runtime_.await<Status>(
        [&](auto done) { site_.machine.streams->checkpoint(std::move(done)); }));
    tiered_ = before;
    return {};
  }

  Status check_view() {
    const Result<View> view = site_.log->view({});
    const Result<Contents> seen = view.and_then([&](const View& at) { return site_.read(at); });
    if (!seen)
      return disk_.is_halted() || disk_.should_fail ? Status() : std::unexpected(seen.error());
    ++tally_.views;
    Contents expected;
    for (const Made& made : std::span(made_).first(count_through(view->snapshot.version)))
      expected.apply(made.commit);
    if (*seen == expected) return {};
    return fail(ErrorCode::io, "the view at version {} splits a commit", view->snapshot.version);
  }

  void spoil_disk() {
    const uint64_t choice = random_.below(6);
    if (choice <= 1) disk_.capacity_bytes = disk_.used_bytes() + random_.below(200 * kib);
    if (choice == 2) disk_.should_fail = [this](auto, auto) { return random_.one_in(60); };
    disk_.halt_after(random_.below(400));
  }

  Status live() {
    spoil_disk();
    const auto clients = runtime_.make_executor("clients", 1);
    commit_in_turns(*clients, 60);
    while (commits_left_ > 0 && !disk_.is_halted()) {
      runtime_.run_for(std::chrono::microseconds(random_.below(20'000)));
      const uint64_t choice = random_.below(40);
      if (choice < 3) WEIR_TRY(check_view());
      if (choice == 3) std::ignore = site_.log->checkpoint({});
      if (choice == 4 && random_.one_in(3)) std::ignore = site_.log->scrub({});
      if (choice == 5) std::ignore = move_to_tier2();
      if (choice == 6 && random_.one_in(3)) disk_.capacity_bytes = UINT64_MAX;
    }
    if (random_.one_in(4)) site_.log->stop();
    note_published();
    return {};
  }

  void end_life() {
    site_.crash();
    disk_.should_fail = nullptr;
    disk_.capacity_bytes = UINT64_MAX;
    disk_.resume();
    if (!random_.one_in(3)) disk_.lose_power();
  }

  void lose_data_directory() {
    options_.data_directory += "-next";
    acknowledged_ = tiered_;
    ++tally_.adoptions;
  }

  Status start_through_faults() {
    while (true) {
      options_.shard_count = random_.between(1, 4);
      if (random_.one_in(3)) disk_.halt_after(random_.below(150));
      tally_.starts_with_images += site_.has_image();
      Status started = site_.start();
      if (!disk_.is_halted()) {
        disk_.resume();
        return started;
      }
      end_life();
    }
  }

  /// Forgets the commits that were lost.
  Status find_prefix() {
    WEIR_LET(view, site_.log->view({}));
    WEIR_LET(found, site_.read(view));
    const size_t kept = count_through(view.snapshot.version);
    if (kept < acknowledged_)
      return fail(ErrorCode::io, "{} commits are left of {} acknowledged", kept, acknowledged_);
    tally_.lost += made_.size() - kept;
    tally_.acknowledged += kept - std::min(kept, std::exchange(counted_, kept));
    tally_.starts_from_checkpoints += site_.bytes_in(streams::InternalStream::checkpoints) > 0;
    made_.resize(kept);
    Contents expected;
    for (const Made& made : made_) expected.apply(made.commit);
    if (found.keys != expected.keys) return fail(ErrorCode::io, "the keys are of no prefix");
    std::map<state::Place, uint64_t> counts;
    for (const auto& [where, value] : found.keys) ++counts[where.first];
    for (const auto& [place, count] : counts) {
      if (site_.store->size_of(place).keys != count)
        return fail(ErrorCode::io, "keys are miscounted");
    }
    if (found.events != expected.events) return fail(ErrorCode::io, "the events are of no prefix");
    counter_ = site_.store->counter(counter_space).value_or(0);
    if (kept > 0 && counter_ < made_.back().counter)
      return fail(ErrorCode::io, "the counter has gone back");
    return {};
  }

  Site site_;
  Tally& tally_;
  sim::Random& random_ = site_.machine.random;
  sim::SimulatedRuntime& runtime_ = site_.machine.runtime;
  sim::SimulatedDisk& disk_ = site_.machine.disk;
  streams::Options& options_ = site_.machine.options;

  std::vector<Made> made_;
  /// How many of them.
  size_t acknowledged_ = 0;
  size_t tiered_ = 0;
  size_t counted_ = 0;
  int commits_left_ = 0;
  uint64_t values_ = 0;
  int64_t counter_ = 0;
  std::array<state::SpaceId, 2> spaces_{state::SpaceId(2), state::SpaceId(3)};
  state::SpaceId next_space_{4};
};

TEST(PowerLoss, KeysAndEventsAreThoseOfAPrefixWithAllThatWasAcknowledged) {
  const auto [first, count] = sim::seeds(60);
  Tally tally;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const Status status = FaultRun(seed, tally).run();
    ASSERT_TRUE(status) << "seed " << seed << ": " << status.error().message;
  }
  std::cout << count << " seeds: " << tally.acknowledged << " commits kept, " << tally.lost
            << " lost unacknowledged or by adoption, " << tally.refused << " refused, "
            << tally.views << " views, " << tally.adoptions << " adoptions, "
            << tally.starts_from_checkpoints << " starts from checkpoints\n";
  EXPECT_GE(tally.acknowledged, count * 10);
  EXPECT_GE(tally.lost, count / 2);
  EXPECT_GE(tally.starts_from_checkpoints, count / 2);
}

TEST(PowerLoss, AStartFromAnImageOfTheCacheFindsTheSame) {
  const auto [first, count] = sim::seeds(8);
  Tally tally;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const std::string directory = testing::TempDir() + "weir-image-" + std::to_string(::getpid());
    const Status status = FaultRun(seed, tally).spilling_to(directory).run();
    std::filesystem::remove_all(directory);
    ASSERT_TRUE(status) << "seed " << seed << ": " << status.error().message;
  }
  EXPECT_GE(tally.starts_with_images, count);
}

TEST(PowerLoss, ADiskThatIgnoresSyncsIsCaught) {
  Tally tally;
  int caught = 0;
  for (uint64_t seed = 1; seed <= 10; ++seed) caught += !FaultRun(seed, tally).run(true);
  EXPECT_GE(caught, 7);
}

}  // namespace
}  // namespace weir::commits
