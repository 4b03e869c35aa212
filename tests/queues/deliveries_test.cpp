#include "queues/deliveries.hpp"

#include <gmock/gmock.h>

#include "queues/records.hpp"

namespace weir::queues {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr Holder ann(1);
constexpr Holder bob(2);

OffsetRange range(int64_t first, int64_t end) { return {Offset(first), Offset(end)}; }

/// A partition of batches with ten records each.
class QueueState : public testing::Test {
 protected:
  std::vector<Acquired> claim(Holder holder, int64_t max_records, bool is_strict = true) {
    const auto wanted = deliveries.wanted(max_records, rules);
    if (!wanted) return {};
    Found found{{wanted->first, wanted->first}};
    for (int64_t base = wanted->first.value / 10 * 10; base < wanted->end.value; base += 10) {
      found.covered.end = found.batches.emplace_back(range(base, base + 10)).end;
    }
    return deliveries.acquire(found, {holder, max_records, is_strict}, rules, now);
  }
  Code acknowledge(Holder holder, const std::vector<Acknowledgement>& verdicts) {
    return deliveries.acknowledge(holder, verdicts, rules, now).code;
  }

  Deliveries deliveries{{}};
  Rules rules;
  Instant now;
};

TEST_F(QueueState, AClaimEndsWithABatchUnlessItIsStrict) {
  EXPECT_THAT(claim(ann, 13), ElementsAre(Acquired{range(0, 13), 1}));
  EXPECT_THAT(claim(bob, 13, false), ElementsAre(Acquired{range(13, 30), 1}));
}

TEST_F(QueueState, AHugeBatchIsDeliveredInParts) {
  const Found found{range(0, 1'000'000), {range(0, 1'000'000)}};
  EXPECT_THAT(deliveries.acquire(found, {ann, 500}, rules, now),
              ElementsAre(Acquired{range(0, 500 + Deliveries::max_overshoot), 1}));
}

TEST_F(QueueState, OneSlowRecordHoldsTheStartButNotTheQueue) {
  rules.max_unfinished = 10;
  EXPECT_THAT(claim(ann, 1), ElementsAre(Acquired{range(0, 1), 1}));
  for (int64_t first = 1; first < 9000; first += 9) {
    ASSERT_THAT(claim(bob, 500), ElementsAre(Acquired{range(first, first + 9), 1}));
    ASSERT_THAT(claim(bob, 500), IsEmpty());
    ASSERT_EQ(acknowledge(bob, {{range(first, first + 9)}}), Code::none);
  }
  EXPECT_EQ(deliveries.start(), Offset(0));
  EXPECT_THAT(deliveries.stored().stretches,
              ElementsAre(Stretch{1, State::available, 0}, Stretch{9000, State::done, 0}));
  EXPECT_EQ(acknowledge(ann, {{range(0, 1)}}), Code::none);
  EXPECT_EQ(deliveries.start(), Offset(9001));
}

TEST_F(QueueState, ARecordFarBehindIsReadAlone) {
  ASSERT_THAT(claim(ann, 1000), ElementsAre(Acquired{range(0, 1000), 1}));
  ASSERT_EQ(acknowledge(ann, {{range(0, 1), Verdict::release}, {range(1, 1000)}}), Code::none);
  EXPECT_EQ(deliveries.wanted(100, rules), range(0, 1));
}

TEST_F(QueueState, ARenewedLockOutlastsItsNeighbours) {
  ASSERT_THAT(claim(ann, 3), ElementsAre(Acquired{range(0, 3), 1}));
  now += 20s;
  EXPECT_EQ(acknowledge(ann, {{range(1, 2), Verdict::renew}}), Code::none);
  EXPECT_FALSE(deliveries.take_change());
  deliveries.expire(now += 10s, rules);
  EXPECT_EQ(deliveries.next_expiry(), now + 20s);
  EXPECT_THAT(claim(bob, 2), ElementsAre(Acquired{range(0, 1), 2}, Acquired{range(2, 3), 2}));
  EXPECT_EQ(acknowledge(ann, {{range(0, 2)}}), Code::invalid_record_state);
  EXPECT_EQ(acknowledge(ann, {{range(1, 2)}}), Code::none);
}

TEST_F(QueueState, ARecordThatKillsItsConsumersTakesNoOtherWithIt) {
  rules.keeps_dead_letters = true;
  const Offset poison(37);
  while (deliveries.start() < poison || deliveries.count_pending(range(0, 100)) > 1) {
    std::vector<Acknowledgement> verdicts;
    bool dies = false;
    for (const auto& [offsets, count] : claim(ann, 100)) {
      dies |= offsets.first <= poison && poison < offsets.end;
      verdicts.push_back({offsets});
    }
    if (dies) {
      deliveries.release_all(ann, rules);
    } else {
      ASSERT_EQ(acknowledge(ann, verdicts), Code::none);
    }
    ASSERT_LT(deliveries.stored().stretches.size(), 10U);
    ASSERT_LT(deliveries.wanted(1, rules)->first, Offset(1000));
  }
  const auto letters = deliveries.dead_letters({});
  ASSERT_EQ(letters.size(), 1U);
  EXPECT_EQ(letters[0].offsets, range(37, 38));
  EXPECT_EQ(letters[0].cause, State::exhausted);
  EXPECT_EQ(letters[0].delivery_count, 5);
}

TEST_F(QueueState, NothingIsWantedAtTheLastOffset) {
  deliveries = Deliveries({Offset::max() + -1});
  EXPECT_EQ(deliveries.wanted(500, rules), (OffsetRange{Offset::max() + -1, Offset::max()}));
  deliveries = Deliveries({Offset::max()});
  EXPECT_EQ(deliveries.wanted(500, rules), std::nullopt);
}

TEST(QueueRecords, KeepTheirBytes) {
  const Record record{{{TenantId(0), "jobs"}, {StreamId(7), PartitionId(2)}},
                      StoredDeliveries{Offset(100),
                                       {{1, State::available, 2},
                                        {64, State::done, 0},
                                        {2, State::rejected, 1},
                                        {3, State::exhausted, 5}}},
                      PartitionId(3)};
  const ByteView key = "\1\0\4jobs\7\4"sv;
  const ByteView value = "\1\xc8\1\4\2\0\4\x80\1\1\0\4\2\2\6\3\x0a\6"sv;
  EXPECT_EQ(encode_record(record).key, key);
  EXPECT_EQ(encode_record(record).value, value);
  EXPECT_EQ(decode_record(key, value)->key, record.key);
  EXPECT_EQ(decode_record(key, value)->value, record.value);
  EXPECT_EQ(decode_record(key, value)->first_added, PartitionId(3));
  EXPECT_EQ(decode_record(key, std::nullopt)->value, std::nullopt);
  EXPECT_EQ(decode_record(key, "\3\0\0\0"sv).error().code, ErrorCode::unsupported);
  EXPECT_EQ(decode_record("\2\0\4jobs\7\4"sv, value).error().code, ErrorCode::unsupported);
}

}  // namespace
}  // namespace weir::queues
