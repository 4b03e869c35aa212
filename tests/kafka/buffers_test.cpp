#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <random>
#include <set>

#include "kafka/inbox.hpp"
#include "kafka/outbox.hpp"

namespace weir::kafka {
namespace {

Bytes framed(ByteView contents) {
  Bytes frame(sizeof(int32_t), '\0');
  store_big_endian(frame.data(), static_cast<int32_t>(contents.size()));
  return frame.append(contents);
}

Bytes numbered_bytes(size_t size, size_t number) {
  Bytes bytes = std::to_string(number) + ",";
  while (bytes.size() < size) bytes += bytes;
  return bytes.substr(0, size);
}

struct InboxTest : testing::Test {
  MemoryBudget budget{64 * mib};
  ConnectionMemory memory{budget};
  BlockPool pool{memory};

  /// Stops at a whole frame, or when memory is refused. Returns what is left.
  static ByteView feed(Inbox& inbox, ByteView bytes) {
    while (!bytes.empty() && !inbox.frame()) {
      const std::span<char> room = inbox.room();
      if (room.empty()) break;
      const size_t size = bytes.copy(room.data(), room.size());
      inbox.received(size);
      bytes.remove_prefix(size);
    }
    return bytes;
  }
};

TEST_F(InboxTest, KeepsEveryPinnedFrameWholeHoweverTheBytesArrive) {
  std::mt19937 random(1);
  std::vector<Bytes> sent;
  Bytes wire;
  for (size_t number = 0; number < 2000; ++number) {
    wire += framed(sent.emplace_back(numbered_bytes(random() % (1 << random() % 19), number)));
  }
  Inbox inbox(pool);
  std::deque<std::tuple<size_t, ByteView, Pin>> held;
  size_t count = 0;
  for (ByteView rest = wire; !rest.empty();) {
    const ByteView arriving = rest.substr(0, 1 + random() % (1 << random() % 19));
    rest.remove_prefix(arriving.size() - feed(inbox, arriving).size());
    while (const auto frame = inbox.frame()) held.emplace_back(count++, *frame, inbox.pop());
    for (const size_t keep = random() % 5; held.size() > keep; held.pop_front()) {
      ASSERT_EQ(std::get<ByteView>(held.front()), sent[std::get<size_t>(held.front())]);
    }
  }
  EXPECT_EQ(count, sent.size());
}

TEST_F(InboxTest, ReservesInStepWithTheBytesThatArriveAndNotWithTheClaim) {
  const Bytes frame = framed(Bytes(6 * mib, 'x'));
  Inbox inbox(pool);
  feed(inbox, ByteView(frame).substr(0, 100));
  EXPECT_EQ(budget.used_bytes(), BlockPool::small_bytes);
  feed(inbox, ByteView(frame).substr(100, 100 * kib));
  EXPECT_LE(budget.used_bytes(), 400 * kib);
}

TEST_F(InboxTest, ReceivesASteadyProducersFramesInPlaceIntoOneRecycledBlock) {
  const Bytes frame = framed(Bytes(260'000, 'x'));
  Inbox inbox(pool);
  std::set<const char*> places;
  for (int round = 0; round < 5; ++round) {
    feed(inbox, ByteView(frame).substr(0, BlockPool::small_bytes));
    const char* const rest_goes_to = inbox.room().data();
    feed(inbox, ByteView(frame).substr(BlockPool::small_bytes));
    if (round > 0) {
      EXPECT_EQ(inbox.frame()->data() - sizeof(int32_t) + BlockPool::small_bytes, rest_goes_to);
      places.insert(rest_goes_to);
    }
    std::ignore = inbox.pop();
  }
  EXPECT_EQ(places.size(), 1);
}

TEST_F(InboxTest, LetsFramesLargerThanTheShareThroughOneAtATime) {
  const Bytes frame = framed(Bytes(20 * mib, 'x'));
  std::deque<std::pair<Inbox, ByteView>> senders;
  for (int count = 0; count < 4; ++count) senders.emplace_back(Inbox(pool), frame);
  size_t finished = 0;
  for (int round = 0; round < 200; ++round) {
    for (auto& [inbox, rest] : senders) {
      const ByteView arriving = rest.substr(0, 1 * mib);
      rest.remove_prefix(arriving.size() - feed(inbox, arriving).size());
      const MemoryBudget& bulk = memory.budget(ConnectionMemory::Share::bulk);
      ASSERT_LE(bulk.used_bytes(), bulk.capacity_bytes() + 21 * mib);
      if (!inbox.frame()) continue;
      ++finished;
      std::ignore = inbox.pop();
      std::ignore = inbox.room();
    }
  }
  EXPECT_EQ(finished, senders.size());
}

TEST_F(InboxTest, TakesOrdinaryFramesWhileBulkFramesWait) {
  const Bytes bulk = framed(Bytes(20 * mib, 'x'));
  Inbox stalled(pool);
  Inbox waiting(pool);
  Inbox ordinary(pool);
  feed(stalled, ByteView(bulk).substr(0, 10 * mib));
  EXPECT_FALSE(feed(waiting, bulk).empty());
  EXPECT_TRUE(feed(ordinary, framed(Bytes(1 * mib, 'x'))).empty());
}

TEST_F(InboxTest, TakesSmallFramesWhileOthersHoldAllTheMemory) {
  const Reservation everything = budget.overdraw(2 * budget.capacity_bytes());
  const ConnectionMemory::Charge share = memory.charge(memory.free_bytes());
  Inbox inbox(pool);
  feed(inbox, framed("small"));
  EXPECT_EQ(inbox.frame(), "small");
  std::ignore = inbox.pop();
  EXPECT_FALSE(feed(inbox, framed(Bytes(1 * mib, 'x'))).empty());
}

TEST(Outbox, SendsInTheOrderOfTheRequestsThroughAFullSocket) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  std::mt19937 random(1);
  Outbox outbox;
  std::deque<Bytes> batches;
  std::vector<std::pair<uint64_t, kafka_wire::Writer>> responses;
  Bytes expected;
  for (size_t number = 0; number < 1500; ++number) {
    kafka_wire::Writer writer;
    for (size_t count = random() % 4; count > 0; --count) {
      writer.value(
          kafka_wire::Records{batches.emplace_back(numbered_bytes(random() % 6000, number))});
    }
    expected += writer.flatten();
    responses.emplace_back(outbox.expect(1), std::move(writer));
  }
  std::ranges::shuffle(responses, random);

  Bytes received;
  size_t times_full = 0;
  while (outbox.size() > 0) {
    if (!responses.empty()) {
      outbox.answer(responses.back().first, std::move(responses.back().second));
      responses.pop_back();
    }
    times_full += outbox.send(ends[0]) == Outbox::Socket::full ? 1 : 0;
    std::array<char, 64 * kib> buffer;
    for (ssize_t size; (size = read(ends[1], buffer.data(), buffer.size())) > 0;) {
      received.append(buffer.data(), size);
    }
  }
  EXPECT_TRUE(received == expected);
  EXPECT_GT(times_full, 0);
  EXPECT_EQ(outbox.unsent_bytes() + outbox.unanswered_bytes(), 0);
  for (const int end : ends) close(end);
}

}  // namespace
}  // namespace weir::kafka
