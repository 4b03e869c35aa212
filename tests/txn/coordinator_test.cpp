#include "txn/coordinator.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <deque>

#include "sim/random.hpp"

namespace weir::txn {
namespace {

using namespace std::chrono_literals;
using enum Protocol;
using testing::ElementsAre;
using testing::IsEmpty;

const PartitionKey first{StreamId(7), PartitionId(0)};
const PartitionKey second{StreamId(8), PartitionId(3)};

Producer producer(int64_t id, int16_t epoch) { return {ProducerId(id), ProducerEpoch(epoch)}; }

/// An outcome that may be yet to come.
template <typename T>
struct Later {
  std::shared_ptr<std::optional<T>> slot = std::make_shared<std::optional<T>>();

  [[nodiscard]] Callback<T> callback() const {
    return [slot = slot](T outcome) { *slot = std::move(outcome); };
  }
  [[nodiscard]] bool has_come() const { return slot->has_value(); }
  [[nodiscard]] const T& get() const {
    WEIR_ASSERT(slot->has_value());
    return **slot;
  }
};

/// A coordinator whose effects are carried out when the test says so.
class CoordinatorTest : public testing::Test {
 protected:
  /// Carries out the oldest effect. False if there is none.
  bool step() {
    std::ranges::move(coordinator->take_effects(), std::back_inserter(effects));
    if (effects.empty()) return false;
    auto [id, action] = std::move(effects.front());
    effects.pop_front();
    if (const auto* store = std::get_if<effect::Store>(&action)) {
      log.push_back(store->change);
      coordinator->stored(now, id);
    } else if (auto* finish = std::get_if<effect::Finish>(&action)) {
      const auto [writer, epoch, commits] = finish->marker;
      markers.push_back(fmt::format("{} {}:{} in {}+{}", commits ? "commit" : "abort", writer,
                                    epoch, finish->participants.partitions.size(),
                                    finish->participants.groups.size()));
      if (finish->announce) finish->announce();
      coordinator->finished(now, id);
    } else {
      coordinator->drawn(id, ProducerId(next_id++));
    }
    return true;
  }

  void settle() {
    while (step()) {
    }
  }

  template <typename T>
  T settled(const Later<T>& later) {
    settle();
    return later.get();
  }

  /// Returns the remnants that the coordinator does not own.
  Remnants restart(Remnants remnants = {}) {
    effects.clear();
    coordinator = std::make_unique<Coordinator>(memory);
    for (const auto& change : log) EXPECT_TRUE(coordinator->load(change.key, change.value));
    coordinator->start(now, remnants);
    return remnants;
  }

  void pass(Milliseconds time) {
    now = now + time.count();
    while (coordinator->deadline() <= now) {
      coordinator->expire(now);
      settle();
    }
  }

  Later<Granted> initialize(Producer claimed = {}, Milliseconds timeout = 60s) {
    const Later<Granted> later;
    coordinator->initialize(now, {key, claimed}, timeout, later.callback());
    return later;
  }
  Producer take_id() { return settled(initialize()).producer; }

  Code add(Producer from, Participants added = {{first}}) {
    const Later<Code> later;
    coordinator->add(now, {key, from}, std::move(added), later.callback());
    return settled(later);
  }

  Later<Admission> admit(Producer from, Protocol protocol, Participants written = {{first}}) {
    const Later<Admission> later;
    coordinator->admit(now, {key, from}, protocol, std::move(written), later.callback());
    return later;
  }

  Code write(Producer from, Protocol protocol, Participants written = {{first}}) {
    const Code code = settled(admit(from, protocol, std::move(written))).code;
    if (code == Code::none) coordinator->leave(key);
    return code;
  }

  Later<Granted> end(Producer from, Protocol protocol, bool commits) {
    const Later<Granted> later;
    coordinator->end(now, {key, from}, protocol, commits, later.callback());
    return later;
  }
  Granted commit(Producer from, Protocol protocol = v2) {
    return settled(end(from, protocol, true));
  }
  Granted abort(Producer from, Protocol protocol = v2) {
    return settled(end(from, protocol, false));
  }

  [[nodiscard]] std::optional<Phase> phase() const {
    return coordinator->describe(key).transform([](const auto& it) { return it.listing.phase; });
  }

  MemoryBudget memory{64 * kib};
  std::unique_ptr<Coordinator> coordinator = std::make_unique<Coordinator>(memory);
  Key key{TenantId(0), "t"};
  Timestamp now{1000};
  int64_t next_id = 1;
  std::deque<Effect> effects;
  std::vector<streams::StateChange> log;
  std::vector<std::string> markers;
};

TEST_F(CoordinatorTest, ATransactionOfTheSecondProtocolStoresOnlyItsDecision) {
  const Producer writer = take_id();
  EXPECT_EQ(writer, producer(1, 0));
  EXPECT_TRUE(admit(writer, v2, {{first, second}, {"g"}}).has_come());
  coordinator->leave(key);
  EXPECT_EQ(commit(writer).producer, producer(1, 1));
  EXPECT_EQ(log.size(), 2);
  EXPECT_THAT(markers, ElementsAre("commit 1:1 in 2+1"));
}

TEST_F(CoordinatorTest, TheFirstProtocolWritesOnlyWhereItHasAdded) {
  const Producer writer = take_id();
  EXPECT_EQ(write(writer, v1), Code::transaction_abortable);
  EXPECT_EQ(add(writer), Code::none);
  restart();
  EXPECT_THAT(admit(writer, v1, {{first, second}}).get().strays.partitions, ElementsAre(second));
  coordinator->leave(key);
  EXPECT_EQ(commit(writer, v1).producer, writer);
  EXPECT_THAT(markers, ElementsAre("commit 1:0 in 1+0"));
  EXPECT_EQ(write(writer, v1), Code::transaction_abortable);
}

TEST_F(CoordinatorTest, ADecisionWaitsForWritesUnderWayAndAdmitsNoMore) {
  const Producer writer = take_id();
  admit(writer, v2);
  const auto ending = end(writer, v2, true);
  const auto late = admit(writer, v2, {{second}});
  EXPECT_FALSE(step());
  coordinator->leave(key);
  EXPECT_EQ(settled(ending).code, Code::none);
  EXPECT_EQ(late.get().code, Code::producer_fenced);
  EXPECT_THAT(markers, ElementsAre("commit 1:1 in 1+0"));
}

TEST_F(CoordinatorTest, TheNextTransactionWaitsForTheLastOnesMarkers) {
  write(take_id(), v2);
  end(producer(1, 0), v2, true);
  ASSERT_TRUE(step());
  EXPECT_EQ(phase(), Phase::committing);
  const auto next = admit(producer(1, 1), v2);
  EXPECT_FALSE(next.has_come());
  EXPECT_EQ(settled(next).code, Code::none);
}

TEST_F(CoordinatorTest, OnlySoManyRequestsWait) {
  initialize();
  for (size_t count = 0; count < Coordinator::max_waiting_requests; ++count) {
    EXPECT_FALSE(initialize().has_come());
  }
  EXPECT_EQ(initialize().get().code, Code::concurrent_transactions);
}

TEST_F(CoordinatorTest, ACommitWhoseWriteFailedIsNeverTurnedIntoAnAbort) {
  const Producer writer = take_id();
  write(writer, v2);
  const auto ending = end(writer, v2, true);
  const auto waiting = initialize();
  coordinator->delayed(now, key);
  EXPECT_EQ(ending.get().code, Code::coordinator_not_available);
  EXPECT_EQ(waiting.get().code, Code::concurrent_transactions);
  EXPECT_EQ(end(writer, v2, false).get().code, Code::concurrent_transactions);
  now = now + 3'600'000;
  coordinator->expire(now);
  EXPECT_EQ(settled(ending).code, Code::coordinator_not_available);
  EXPECT_THAT(markers, ElementsAre("commit 1:1 in 1+0"));
  EXPECT_EQ(commit(writer).code, Code::none);
}

TEST_F(CoordinatorTest, ARepeatedInitializationGetsTheSameEpochUntilAnotherProducerComes) {
  const Producer writer = take_id();
  write(writer, v2);
  EXPECT_EQ(settled(initialize(writer)).producer, producer(1, 1));
  restart();
  EXPECT_EQ(settled(initialize(writer)).producer, producer(1, 1));
  write(take_id(), v2);
  EXPECT_EQ(settled(initialize(writer)).code, Code::producer_fenced);
  EXPECT_EQ(settled(initialize(producer(1, 1))).code, Code::producer_fenced);
  EXPECT_EQ(phase(), Phase::ongoing);
}

TEST_F(CoordinatorTest, SpentEpochsLeadToANewProducerIdHoweverTheyAreSpent) {
  const Producer last = producer(9, 32'766);
  const auto prepare = [&] {
    log.push_back(encode_record(key, Record{.holder = last, .timeout_ms = 5, .updated = now}));
    restart();
  };
  prepare();
  write(last, v2);
  EXPECT_EQ(commit(last).producer, producer(1, 0));
  restart();
  EXPECT_EQ(commit(last).producer, producer(1, 0));
  EXPECT_EQ(write(last, v2), Code::invalid_producer_id_mapping);

  prepare();
  EXPECT_EQ(settled(initialize(last)).producer, producer(2, 0));
  EXPECT_EQ(settled(initialize(last)).producer, producer(2, 0));

  prepare();
  add(last);
  pass(5ms);
  EXPECT_EQ(take_id(), producer(3, 1));
  EXPECT_THAT(markers, ElementsAre("commit 9:32767 in 1+0", "abort 9:32767 in 1+0"));
}

TEST_F(CoordinatorTest, ATimeOutCountsFromTheFirstBatchAcrossARestart) {
  const Producer writer = take_id();
  const Timestamp began = now;
  write(writer, v2);
  pass(59s);
  restart({{writer, {{{first}, {"g"}}, began}}});
  pass(999ms);
  EXPECT_EQ(phase(), Phase::ongoing);
  pass(1ms);
  EXPECT_THAT(markers, ElementsAre("abort 1:1 in 1+1"));
  EXPECT_EQ(commit(writer).code, Code::invalid_txn_state);
  EXPECT_EQ(commit(writer, v1).code, Code::producer_fenced);
}

TEST_F(CoordinatorTest, RecoveryFinishesADecisionAndDisownsStrangers) {
  const Producer writer = take_id();
  write(writer, v2, {{first, second}});
  end(writer, v2, true);
  ASSERT_TRUE(step());
  const Remnants left = restart({{writer, {{{second}}}}, {producer(5, 0), {{{first}}}}});
  EXPECT_THAT(left, ElementsAre(testing::Key(producer(5, 0))));
  settle();
  EXPECT_THAT(markers, ElementsAre("commit 1:1 in 1+0"));
  EXPECT_EQ(phase(), Phase::committed);
}

TEST_F(CoordinatorTest, RecoveryDoesNotCommitATransactionThatSharesItsEpochWithTheLast) {
  const Producer writer = take_id();
  add(writer);
  commit(writer, v1);
  markers.clear();
  EXPECT_EQ(write(writer, v2), Code::none);
  restart({{writer, {{{first}}}}});
  settle();
  EXPECT_THAT(markers, IsEmpty());
  EXPECT_EQ(phase(), Phase::ongoing);
}

TEST_F(CoordinatorTest, AnIdleIdExpiresAndItsProducerStaysOut) {
  const Producer writer = take_id();
  pass(Coordinator::idle_lifetime - 1ms);
  EXPECT_EQ(phase(), Phase::empty);
  pass(1ms);
  EXPECT_EQ(memory.used_bytes(), 0);
  restart();
  EXPECT_EQ(phase(), std::nullopt);
  EXPECT_EQ(take_id(), producer(2, 0));
  EXPECT_EQ(write(writer, v2), Code::invalid_producer_id_mapping);
  EXPECT_EQ(settled(initialize(writer)).code, Code::producer_fenced);
}

TEST_F(CoordinatorTest, FullMemoryRefusesNewIdsUntilOldOnesHaveExpired) {
  const Producer writer = take_id();
  Code code = Code::none;
  for (int count = 0; count < 1000 && code == Code::none; ++count) {
    key.name = std::to_string(count);
    code = settled(initialize()).code;
  }
  EXPECT_EQ(code, Code::policy_violation);
  const Key refused = std::exchange(key, {TenantId(0), "t"});
  int32_t added = 0;
  while (added < 1000 && write(writer, v2, {{{StreamId(1), PartitionId(added)}}}) == Code::none) {
    ++added;
  }
  EXPECT_THAT(added, testing::AllOf(testing::Gt(100), testing::Lt(1000)));
  EXPECT_EQ(write(writer, v2, {{{StreamId(1), PartitionId(0)}}}), Code::none);
  EXPECT_EQ(commit(writer).code, Code::none);
  pass(Coordinator::idle_lifetime_when_short);
  key = refused;
  EXPECT_EQ(settled(initialize()).code, Code::none);
}

TEST_F(CoordinatorTest, TenantsDoNotSeeEachOthersIds) {
  const Producer writer = take_id();
  write(writer, v2);
  key.tenant = TenantId(1);
  EXPECT_EQ(take_id(), producer(2, 0));
  EXPECT_EQ(coordinator->list(TenantId(1)).size(), 1);
  EXPECT_FALSE(coordinator->find_ongoing(TenantId(1), writer.id, {first}));
  EXPECT_TRUE(coordinator->find_ongoing(TenantId(0), writer.id, {first}));
}

TEST_F(CoordinatorTest, StoredBytesNeverChange) {
  using namespace std::string_literals;
  const Producer writer = take_id();
  add(writer, {{second}, {"g"}});
  commit(writer);
  ASSERT_EQ(log.size(), 3);
  EXPECT_EQ(log[0].key, "\1\0\1t"s);
  EXPECT_EQ(log[0].value, "\1\2\0\1\1\xc0\xa9\7\0\1\xd0\x0f\1\1\0\0"s);
  EXPECT_EQ(log[1].value, "\1\2\0\1\1\xc0\xa9\7\1\xd0\x0f\xd0\x0f\1\1\1\x08\6\1\1g"s);
  EXPECT_EQ(log[2].value, "\1\2\2\2\0\xc0\xa9\7\2\xd0\x0f\xd0\x0f\2\0\0\0"s);
  EXPECT_EQ(partition_of(key, 1000).value, crc32c("\0\1t"s) % 1000);
  EXPECT_EQ(coordinator->load(log[0].key, "\2").error().code, ErrorCode::unsupported);
}

/// Requests of every kind come from current and past holders while effects lag behind.
TEST_F(CoordinatorTest, UnderAnyOrderEveryRequestIsAnsweredAndNothingStaysOpen) {
  for (uint64_t seed = 1; seed <= 300; ++seed) {
    SCOPED_TRACE(seed);
    sim::Random random(seed);
    key.name = std::to_string(seed % 20);
    std::vector<Producer> holders{take_id()};
    int unanswered = 0;
    int writing = 0;
    const auto note = [&](const Granted& granted) {
      --unanswered;
      if (granted.code == Code::none) holders.push_back(granted.producer);
    };
    const auto act = [&] {
      const Sender sender{key, random.one_in(4) ? random.pick(holders) : holders.back()};
      const Protocol protocol = random.one_in(2) ? v1 : v2;
      const uint64_t choice = random.below(10);
      ++unanswered;
      if (choice == 0) return coordinator->initialize(now, {key}, 60s, note);
      if (choice == 1) return coordinator->initialize(now, sender, 60s, note);
      if (choice == 2) return coordinator->abort(now, sender, [&](Code) { --unanswered; });
      if (choice == 3) return coordinator->add(now, sender, {{first}}, [&](Code) { --unanswered; });
      if (choice <= 5) return coordinator->end(now, sender, protocol, random.one_in(2), note);
      coordinator->admit(now, sender, protocol, {{second}}, [&](const Admission& admission) {
        --unanswered;
        writing += admission.code == Code::none;
      });
    };
    const auto leave = [&] {
      --writing;
      coordinator->leave(key);
    };
    for (int turn = 0; turn < 60; ++turn) {
      act();
      while (writing > 0 && random.one_in(2)) leave();
      const size_t marker_count = markers.size();
      const int were_writing = writing;
      if (!random.one_in(3)) step();
      ASSERT_TRUE(were_writing == 0 || markers.size() == marker_count);
    }
    do {
      while (writing > 0) leave();
    } while (step());
    ASSERT_EQ(unanswered, 0);
    pass(60s);
    ASSERT_THAT(phase(), testing::AnyOf(Phase::empty, Phase::committed, Phase::aborted));
  }
  EXPECT_GT(markers.size(), 1000);
}

}  // namespace
}  // namespace weir::txn
