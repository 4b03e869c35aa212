#include "shard/image_table.hpp"

#include <gtest/gtest.h>

#include <map>

#include "sim/random.hpp"

namespace weir::shard {
namespace {

using ImageModel = std::map<PartitionKey, std::pair<Bytes, LogicalTime>>;

ImageModel contents_of(const ImageTable& table, LogicalTime least = {}) {
  ImageModel found;
  table.for_each(
      [&found](const Image& image) {
        EXPECT_TRUE(found.empty() || found.rbegin()->first < image.key);
        found[image.key] = {Bytes(image.state), image.changed};
      },
      least);
  return found;
}

PartitionKey any_key(sim::Random& random) {
  return {StreamId(random.below(1000)), PartitionId(static_cast<int32_t>(random.below(3)))};
}

/// Stores and erases from one to thousands of images, a few of them larger than a page.
void change_at_random(ImageTable& table, ImageModel& model, sim::Random& random, LogicalTime now) {
  std::map<PartitionKey, Bytes> changes;
  for (uint64_t left = random.one_in(20) ? 3000 : random.between(1, 4); left > 0; --left) {
    const size_t bytes = random.one_in(3) ? 0 : random.between(1, random.one_in(50) ? 9000 : 200);
    changes[any_key(random)] = Bytes(bytes, static_cast<char>(random.next()));
  }
  std::vector<Image> images;
  for (const auto& [key, state] : changes) {
    images.push_back({key, state, now});
    model[key] = {state, now};
    if (state.empty()) model.erase(key);
  }
  table.update(images);
}

TEST(ImageTable, HoldsWhatAMapWouldAndLeavesItsCopiesAlone) {
  sim::Random random(1);
  ImageTable table;
  ImageModel model;
  LogicalTime now;
  for (int round = 0; round < 20; ++round) {
    const ImageTable copy = table;
    const ImageModel before = model;
    const LogicalTime began = now + 1;
    for (int step = 0; step < 15; ++step) {
      change_at_random(table, model, random, now = now + 1);
      const PartitionKey key = any_key(random);
      ASSERT_EQ(table.find(key).state, model.contains(key) ? model[key].first : "");
    }
    ASSERT_TRUE(contents_of(table) == model);
    ASSERT_TRUE(contents_of(copy) == before);
    ImageModel recent = model;
    std::erase_if(recent, [&](const auto& entry) { return entry.second.second < began; });
    ASSERT_TRUE(contents_of(table, began) == recent);
  }
}

}  // namespace
}  // namespace weir::shard
