#include <random>
#include <set>

#include "sim/seeds.hpp"
#include "state/fixture.hpp"

namespace weir::state {
namespace {

using Map = std::map<Bytes, Bytes>;
constexpr std::array places{home, Place{SpaceId(7), LaneId(3)}, Place{SpaceId(8), LaneId(0)}};
using World = std::array<Map, places.size()>;

struct Look {
  size_t place = 0;
  Bytes least;
  std::optional<Bytes> end;
  Direction direction = Direction::forward;
  size_t most = SIZE_MAX;

  [[nodiscard]] Entries in(const World& world) const {
    Entries entries;
    const Map& map = world[place];
    for (auto at = map.lower_bound(least); at != map.end() && (!end || at->first < *end); ++at) {
      entries.emplace_back(*at);
    }
    if (direction == Direction::backward) std::ranges::reverse(entries);
    entries.resize(std::min(entries.size(), most));
    return entries;
  }
};

/// Does the same at random to a store and to plain maps.
class Trial {
 public:
  Trial(uint64_t seed, size_t resident_bytes) : random_(seed), site_(resident_bytes) {}

  void run(int steps) {
    for (int step = 0; step < steps && !testing::Test::HasFailure(); ++step) {
      const size_t choice = below(12);
      if (choice < 4) run_serial();
      if (choice == 4 || choice == 5) publish_some();
      if (choice == 6) site_.store.state().collect();
      if (choice > 6) step_optimistic(sessions_[below(sessions_.size())]);
      if (below(150) == 0) site_.store.scrub();
    }
    for (size_t place = 0; place < places.size(); ++place) {
      EXPECT_EQ(site_.store.size_of(places[place]).keys, history_.back()[place].size());
    }
  }

  size_t validated = 0;
  size_t conflicts = 0;

 private:
  struct Session {
    explicit Session(Store& store) : draft(store) {}

    Draft draft;
    World world;
    /// Each does one step to a world, and says whether it saw there what the draft saw.
    std::vector<std::function<bool(World&)>> steps;
  };

  size_t below(size_t limit) { return random_() % limit; }

  /// Few enough to meet again, with the empty key, prefixes, and bytes at both ends of the order.
  Bytes some_key() {
    Bytes key = below(3) == 0 ? "long prefix" : "";
    for (size_t left = below(4); left > 0; --left) key += ByteView("\0a\x80\xff", 4)[below(4)];
    return key;
  }

  Look some_look() {
    Look look{below(places.size())};
    if (below(2) == 0) look.least = some_key();
    if (below(2) == 0) look.end = some_key();
    if (below(2) == 0) look.direction = Direction::backward;
    if (below(2) == 0) look.most = 1 + below(8);
    return look;
  }

  static void record(Session& session, std::function<bool(World&)> step) {
    EXPECT_TRUE(step(session.world));
    session.steps.push_back(std::move(step));
  }

  static void erase(Session& session, size_t place, const Bytes& key) {
    session.draft.erase(places[place], key);
    record(session, [=](World& world) { return world[place].erase(key), true; });
  }

  void put(Session& session, size_t place, const Bytes& key) {
    const Bytes value = below(8) == 0 ? "" : fmt::format("{:{}}", random_(), 1 + below(90));
    session.draft.put(places[place], key, value);
    record(session, [=](World& world) { return world[place][key] = value, true; });
  }

  void get(Session& session, size_t place, const Bytes& key) {
    const std::optional<Bytes> seen(below(2) == 0
                                        ? session.draft.get(places[place], key)
                                        : cursor_.find(session.draft, places[place], key));
    record(session, [=](World& world) {
      return seen == (world[place].contains(key) ? std::optional(world[place][key]) : std::nullopt);
    });
  }

  /// May erase what it finds as it goes, as a queue does.
  void scan(Session& session, bool erases) {
    const Look look = some_look();
    const size_t step = session.steps.size();
    const Entries expected = look.in(session.world);
    Entries seen;
    cursor_.open(session.draft, places[look.place], {look.least, look.end}, look.direction);
    while (seen.size() < look.most && cursor_.next()) {
      if (erases) erase(session, look.place, Bytes(cursor_.key()));
      seen.emplace_back(cursor_.key(), cursor_.value());
    }
    EXPECT_EQ(seen, expected);
    session.steps.insert(session.steps.begin() + step,
                         [=](World& world) { return look.in(world) == seen; });
  }

  void work(Session& session, size_t count) {
    std::vector<std::tuple<Draft::Mark, World, size_t>> marks;
    for (; count > 0; --count) {
      const size_t choice = below(24);
      const size_t place = below(places.size());
      if (choice < 11) put(session, place, some_key());
      if (choice == 11 || choice == 12) erase(session, place, some_key());
      if (choice > 12 && choice < 16) get(session, place, some_key());
      if (choice >= 16 && choice < 20) scan(session, choice == 16);
      if (choice == 20 || choice == 21) {
        marks.emplace_back(session.draft.mark(), session.world, session.steps.size());
      }
      if (choice == 22 && !marks.empty()) {
        marks.resize(1 + below(marks.size()));
        const auto& [mark, world, steps] = marks.back();
        session.draft.undo(mark);
        session.world = world;
        session.steps.resize(steps);
      }
      if (choice == 23 && below(3) == 0) {
        session.draft.settle();
        marks.clear();
      }
    }
  }

  void commit(Session& session) {
    World logged = history_.back();
    session.draft.for_each_change([&](Place place, ByteView key, std::optional<ByteView> value) {
      Map& map = logged[std::ranges::find(places, place) - places.begin()];
      map.erase(Bytes(key));
      if (value) map.emplace(key, *value);
    });
    EXPECT_EQ(logged, session.world);
    site_.apply(session.draft);
    history_.push_back(session.world);
  }

  void run_serial() {
    serial_.draft.begin(below(2) == 0 ? Lanes() : all_lanes, {});
    serial_.world = history_.back();
    serial_.steps.clear();
    work(serial_, below(4) == 0 ? 150 : below(6));
    below(8) == 0 ? serial_.draft.end() : commit(serial_);
  }

  void publish_some() {
    const Version published = site_.store.snapshot().version;
    site_.store.publish(below(2) == 0 ? site_.latest
                                      : published + below(site_.latest - published + 1));
  }

  void step_optimistic(Session& session) {
    if (!session.draft.is_open()) {
      Snapshot snapshot = site_.store.snapshot();
      session.world = history_[snapshot.version.value];
      session.steps.clear();
      session.draft.begin(std::move(snapshot), true);
    }
    work(session, below(4));
    if (below(3) > 0) return;
    if (!session.draft.validate({}, {})) {
      ++conflicts;
      return session.draft.end();
    }
    ++validated;
    // It is serializable if it would have seen the same by running now.
    session.world = history_.back();
    for (const auto& step : session.steps) EXPECT_TRUE(step(session.world));
    work(session, below(4));
    commit(session);
  }

  std::mt19937_64 random_;
  Site site_;
  /// By version.
  std::vector<World> history_{{}};
  Session serial_{site_.store};
  std::array<Session, 3> sessions_{Session(site_.store), Session(site_.store),
                                   Session(site_.store)};
  Cursor cursor_;
};

void run_trials(size_t resident_bytes) {
  const sim::Seeds seeds = sim::seeds(2);
  for (uint64_t seed = seeds.first; seed < seeds.first + seeds.count; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Trial trial(seed, resident_bytes);
    trial.run(700);
    if (testing::Test::HasFailure()) return;
    EXPECT_GT(trial.validated, 5U);
    EXPECT_GT(trial.conflicts, 5U);
  }
}

TEST(Model, HoldsInMemory) { run_trials(gib); }
TEST(Model, HoldsWithSomeOnDisk) { run_trials(12 * kib); }
TEST(Model, HoldsWithAllOnDisk) { run_trials(0); }

}  // namespace
}  // namespace weir::state
