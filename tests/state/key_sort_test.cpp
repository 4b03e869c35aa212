#include "state/key_sort.hpp"

#include <gtest/gtest.h>

#include <random>

namespace weir::state {
namespace {

TEST(KeySort, AgreesWithComparingWholeKeys) {
  for (unsigned seed = 1; seed <= 200; ++seed) {
    std::mt19937 random(seed);
    const Bytes stem(random() % 150, static_cast<char>(random() % 2));
    std::vector<Bytes> keys(random() % 300);
    for (Bytes& key : keys) {
      key = stem.substr(0, random() % 4 == 0 ? random() % 150 : stem.size());
      for (size_t more = random() % 20; more > 0; --more) key += random() % 8 == 0 ? '\xff' : '\0';
    }
    std::vector<Headed<Bytes>> sorted;
    sorted.reserve(keys.size());
    for (const Bytes& key : keys) sorted.emplace_back(head_of(key), key);
    sort_by_key(std::span(sorted), [](const Bytes& key) -> ByteView { return key; });
    std::ranges::sort(keys);
    ASSERT_TRUE(std::ranges::equal(keys, sorted, {}, {}, &Headed<Bytes>::second))
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace weir::state
