#include <random>
#include <thread>

#include "state/fixture.hpp"

namespace weir::state {
namespace {

Lanes lanes_of(std::initializer_list<unsigned> numbers) {
  Lanes lanes;
  for (const unsigned number : numbers) lanes.set(number);
  return lanes;
}

/// Whether a draft that has done `read` survives a commit of `write`, on the keys 10, 20, ... 90.
bool survives(const std::function<void(Draft&)>& read, const std::function<void(Draft&)>& write) {
  Site site;
  site.commit([](Draft& draft) {
    for (size_t number = 10; number < 100; number += 10) draft.put(home, key_of(number), "old");
  });
  Draft reader(site.store);
  reader.begin(site.store.snapshot(), true);
  read(reader);
  site.commit(write);
  site.store.state().collect();
  return reader.validate({}, {});
}

auto putting(size_t number) {
  return [=](Draft& draft) { draft.put(home, key_of(number), "new"); };
}

TEST(Validation, FailsJustForWhatWasRead) {
  const auto get_missing = [](Draft& draft) { EXPECT_FALSE(draft.get(home, key_of(15))); };
  EXPECT_FALSE(survives(get_missing, putting(15)));
  EXPECT_TRUE(survives(get_missing, putting(16)));

  const auto read_range = [](Draft& draft) {
    EXPECT_EQ(read_all(draft, home, {key_of(15), key_of(45)}).size(), 3U);
  };
  EXPECT_FALSE(survives(read_range, putting(44)));
  EXPECT_FALSE(survives(read_range, [](Draft& draft) { draft.erase(home, key_of(30)); }));
  EXPECT_FALSE(survives(read_range, [](Draft& draft) { draft.drop(home.space); }));
  EXPECT_TRUE(survives(read_range, putting(45)));
  EXPECT_TRUE(survives(read_range, putting(14)));

  const auto read_last = [](Draft& draft) { read_all(draft, home, {}, Direction::backward, 1); };
  EXPECT_FALSE(survives(read_last, putting(500)));
  EXPECT_TRUE(survives(read_last, putting(80)));
  EXPECT_TRUE(survives(putting(10), putting(10)));
}

TEST(Validation, TooManyReadsStandForTheWholeMap) {
  const auto read_many = [](Draft& draft) {
    for (size_t number = 1000; number < 70'000; ++number)
      std::ignore = draft.get(home, key_of(number));
  };
  EXPECT_FALSE(survives(read_many, putting(69'999)));
  EXPECT_FALSE(survives(read_many, putting(1)));
  EXPECT_TRUE(survives(read_many, [](Draft& draft) { draft.put({SpaceId(9), {}}, "a", "b"); }));
}

TEST(Draft, KeyThatOnlyItHasPutLeavesNoChange) {
  Site site(gib, 4 * kib);
  site.writer.begin(home_lane, {});
  for (size_t number = 0; number < 1000; ++number) {
    site.writer.put(home, key_of(number), "value");
    site.writer.erase(home, key_of(number));
  }
  EXPECT_FALSE(site.writer.has_changes());
}

TEST(Draft, RefusesToPassItsLimitAndCanStillUndo) {
  Site site(gib, mib);
  Draft& draft = site.writer;
  draft.begin(home_lane, {});
  draft.put(home, "kept", "1");
  const Draft::Mark mark = draft.mark();
  draft.drop(SpaceId(9));
  EXPECT_THROW(for (size_t number = 0; number < 2000; ++number)
                   draft.put(home, key_of(number), Bytes(kib, 'x')),
               DraftTooLarge);
  EXPECT_GT(site.memory.used_bytes(), mib / 2);
  draft.undo(mark);
  EXPECT_EQ(read_all(draft, home), (Entries{{"kept", "1"}}));
  EXPECT_TRUE(draft.dropped().empty());
  draft.end();
  EXPECT_EQ(site.memory.used_bytes(), 0U);
}

TEST(Draft, LargeOnesShareALimitThatSparesSmallOnes) {
  Site site(gib, 8 * mib);
  std::array drafts{Draft(site.store), Draft(site.store), Draft(site.store)};
  for (Draft& draft : drafts) draft.begin(site.store.snapshot(), true);
  const Bytes large(7 * mib, 'x');
  drafts[0].put(home, "a", large);
  drafts[1].put(home, "a", large);
  EXPECT_THROW(drafts[2].put(home, "a", large), DraftTooLarge);
  drafts[2].put(home, "b", Bytes(100 * kib, 'x'));
  drafts[0].end();
  drafts[2].put(home, "a", large);
  EXPECT_EQ(drafts[2].get(home, "a"), large);
}

/// Passing every erased key at each turn would take minutes.
void expect_quick_queue(size_t resident_bytes, size_t turns_per_commit, Direction direction) {
  constexpr size_t length = 20'000;
  const auto key_at = [&](size_t turn) {
    return key_of(direction == Direction::forward ? turn : 10 * length - turn);
  };
  Site site(resident_bytes);
  site.commit([&](Draft& draft) {
    for (size_t turn = 0; turn < length; ++turn) draft.put(home, key_at(turn), "");
  });
  const Snapshot keeps_erased_keys = site.store.snapshot();
  const std::clock_t start = std::clock();
  Cursor cursor;
  for (size_t turn = 0; turn < 2 * length;) {
    site.commit([&](Draft& draft) {
      for (const size_t end = turn + turns_per_commit; turn < end; ++turn) {
        draft.put(home, key_at(turn + length), "");
        cursor.open(draft, home, {}, direction);
        EXPECT_TRUE(cursor.next() && cursor.key() == key_at(turn));
        draft.erase(home, cursor.key());
      }
    });
  }
  EXPECT_LT(std::clock() - start, 10 * CLOCKS_PER_SEC);
}

TEST(Draft, QueueStaysQuickInOneDraft) {
  expect_quick_queue(gib, 40'000, Direction::forward);
  expect_quick_queue(gib, 40'000, Direction::backward);
}

TEST(Draft, QueueStaysQuickOverManyCommits) {
  expect_quick_queue(gib, 1, Direction::forward);
  expect_quick_queue(gib, 1, Direction::backward);
  expect_quick_queue(256 * kib, 5, Direction::forward);
}

TEST(Lanes, DraftWaitsOnlyForHigherOnes) {
  Site site;
  Draft low(site.store);
  Draft high(site.store);
  low.begin(lanes_of({2}), {});
  high.begin(lanes_of({5}), {});
  high.hold(lanes_of({1}));
  try {
    high.put({SpaceId(1), LaneId(2)}, "a", "b");
    ADD_FAILURE();
  } catch (const LanesWanted& wanted) {
    EXPECT_EQ(wanted.lanes, lanes_of({1, 2, 5}));
  }
  std::jthread waiter([&] { low.hold(lanes_of({5})); });
  while (!high.is_awaited()) std::this_thread::yield();
  high.end();
  waiter.join();
  EXPECT_EQ(low.held(), lanes_of({2, 5}));
  low.confine();
  EXPECT_THROW(low.hold(lanes_of({9})), LanesWanted);
}

TEST(Lanes, GoToWaitersInTurnAndPassOverThoseWhoGiveUp) {
  Site site;
  site.writer.begin(lanes_of({4}), {});
  Draft impatient(site.store);
  EXPECT_THROW(impatient.begin(lanes_of({1, 4}), [] { throw std::runtime_error("cancelled"); }),
               std::runtime_error);
  EXPECT_FALSE(impatient.is_open() || site.writer.is_awaited());

  std::vector<int> order;
  std::atomic<int> last_waiting = -1;
  std::vector<std::jthread> waiters;
  for (int number = 0; number < 4; ++number) {
    waiters.emplace_back([&, number] {
      Draft draft(site.store);
      draft.begin(lanes_of({4}), [&] {
        int before = number - 1;
        last_waiting.compare_exchange_strong(before, number);
      });
      order.push_back(number);
    });
    while (last_waiting != number) std::this_thread::yield();
  }
  site.writer.end();
  waiters.clear();
  EXPECT_EQ(order, (std::vector{0, 1, 2, 3}));
}

/// Accounts are spread over lanes, and an empty one is erased.
class Bank {
 public:
  static constexpr size_t accounts = 200;
  static constexpr unsigned lanes = 4;

  explicit Bank(size_t resident_bytes) : site_(resident_bytes) {
    site_.commit([](Draft& draft) {
      for (size_t account = 0; account < accounts; ++account) add(draft, account, 1);
    });
  }

  void transfer(uint64_t seed, bool is_serial) {
    std::mt19937_64 random(seed);
    Draft draft(site_.store);
    for (int left = 1500; left > 0; --left) {
      try {
        is_serial ? draft.begin(Lanes(), {}) : draft.begin(site_.store.snapshot(), true);
        add(draft, random() % accounts, -1);
        add(draft, random() % accounts, 1);
        if (is_serial || draft.validate({}, {})) commit(draft);
      } catch (const LanesWanted&) {
        ++left;
      }
      draft.end();
    }
  }

  int total() {
    Draft draft(site_.store);
    draft.begin(site_.store.snapshot(), false);
    int sum = 0;
    for (uint8_t lane = 0; lane < lanes; ++lane) {
      for (const auto& entry : read_all(draft, {home.space, LaneId(lane)}))
        sum += std::stoi(entry.second);
    }
    return sum;
  }

  void scrub() { site_.store.scrub(); }

 private:
  static void add(Draft& draft, size_t account, int amount) {
    const Place place{home.space, LaneId(account % lanes)};
    const int balance = std::stoi(Bytes(draft.get(place, key_of(account)).value_or("0"))) + amount;
    if (balance == 0) return draft.erase(place, key_of(account));
    draft.put(place, key_of(account), std::to_string(balance));
  }

  void commit(Draft& draft) {
    const std::scoped_lock lock(mutex_);
    site_.latest = site_.latest + 1;
    site_.store.apply(draft, site_.latest);
    site_.store.publish(site_.latest);
  }

  Site site_;
  std::mutex mutex_;
};

TEST(Threads, TransfersNeverChangeTheTotal) {
  for (const size_t resident_bytes : {gib, 12 * kib}) {
    Bank bank(resident_bytes);
    std::atomic<int> running = 4;
    std::vector<std::jthread> clients;
    clients.reserve(4);
    for (uint64_t seed = 0; seed < 4; ++seed) {
      clients.emplace_back([&, seed] {
        bank.transfer(seed, seed % 2 == 0);
        --running;
      });
    }
    std::jthread scrubber([&] { bank.scrub(); });
    while (running > 0) ASSERT_EQ(bank.total(), Bank::accounts);
    EXPECT_EQ(bank.total(), Bank::accounts);
  }
}

}  // namespace
}  // namespace weir::state
