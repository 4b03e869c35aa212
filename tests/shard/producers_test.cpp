#include "shard/producers.hpp"

#include <gtest/gtest.h>

#include "record/builder.hpp"

namespace weir::shard {
namespace {

class Idempotence : public testing::Test {
 protected:
  /// Offers a batch of two records, stores it if it is new, and says what happened.
  std::string offer(int16_t epoch, int32_t sequence, bool unchecked = false) {
    record::BatchBuilder builder;
    builder.add({}, {}, "a");
    builder.add({}, {}, "b");
    Bytes bytes = builder.finish({id, ProducerEpoch(epoch), sequence});
    store_big_endian(bytes.data(), end_);
    const auto original = unchecked ? std::nullopt : producers.check(record::Batch(bytes));
    if (!original) return original.error().message;
    if (*original) return "duplicate of " + std::to_string((*original)->value);
    producers.remember(record::Batch(bytes), Timestamp(100));
    end_ += 2;
    return "stored";
  }

  Producers producers;
  ProducerId id{9};

 private:
  int64_t end_ = 0;
};

TEST_F(Idempotence, RemembersFiveBatchesAlsoThroughACheckpoint) {
  for (int32_t sequence = 0; sequence < 12; sequence += 2) ASSERT_EQ(offer(0, sequence), "stored");
  const Bytes stored = encode(producers);
  producers = {};
  ASSERT_TRUE(decode(stored, producers));
  EXPECT_EQ(offer(0, 2), "duplicate of 2");
  EXPECT_EQ(offer(0, 10), "duplicate of 10");
  EXPECT_EQ(offer(0, 0), "producer 9 sent sequence 0 where 12 was due");
}

TEST_F(Idempotence, RefusesGapsAndOldEpochs) {
  EXPECT_EQ(offer(0, 2), "producer 9 is not known here; it must start again at sequence 0");
  EXPECT_EQ(offer(0, 0), "stored");
  EXPECT_EQ(offer(0, 4), "producer 9 sent sequence 4 where 2 was due");
  EXPECT_EQ(offer(1, 2), "producer 9 sent sequence 2 where 0 was due");
  EXPECT_EQ(offer(1, 0), "stored");
  EXPECT_EQ(offer(0, 2), "producer 9 sent epoch 0 but is at epoch 1");
}

TEST_F(Idempotence, SequencesWrap) {
  offer(0, std::numeric_limits<int32_t>::max(), true);
  EXPECT_EQ(offer(0, 1), "stored");
}

TEST_F(Idempotence, AForgottenProducerIsToldToStartAgain) {
  offer(0, 0);
  producers.forget_idle_since(Timestamp(100));
  EXPECT_EQ(offer(0, 2), "stored");
  producers.forget_idle_since(Timestamp(101));
  EXPECT_EQ(offer(0, 4), "producer 9 is not known here; it must start again at sequence 0");
  EXPECT_EQ(offer(1, 0), "stored");
}

TEST_F(Idempotence, RemembersOnlyTheLatestOfVeryManyProducers) {
  for (id = ProducerId(0); id.value < 50'000; id = id + 1) offer(0, 0);
  EXPECT_LT(encode(producers).size(), 30 * Producers::max_producers);
  id = ProducerId(40'000);
  EXPECT_EQ(offer(0, 0), "duplicate of 80000");
}

}  // namespace
}  // namespace weir::shard
