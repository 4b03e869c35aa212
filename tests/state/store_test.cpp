#include <fstream>
#include <random>
#include <sstream>

#include "state/fixture.hpp"

namespace weir::state {
namespace {

bool files_hold(const std::string& folder, ByteView bytes) {
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
    if (!file.is_regular_file()) continue;
    std::ostringstream contents;
    contents << std::ifstream(file.path()).rdbuf();
    if (contents.view().contains(bytes)) return true;
  }
  return false;
}

/// It does not compress, so it can be found in a file.
Bytes noise(uint64_t seed, size_t size) {
  std::mt19937_64 random(seed);
  Bytes bytes(size, 0);
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

TEST(Store, WindowHoldsItsMemoryFlatEvenUnderAnOldSnapshot) {
  constexpr size_t length = 500;
  Site site;
  size_t count = 0;
  const auto slide = [&](size_t commits) {
    for (; commits > 0; --commits) {
      site.commit([&](Draft& draft) {
        for (const size_t end = count + 100; count < end; ++count) {
          draft.put(home, key_of(count), "row");
          if (count >= length) draft.erase(home, key_of(count - length));
        }
      });
    }
  };
  slide(10);
  Draft reader(site.store);
  reader.begin(site.store.snapshot(), false);
  slide(20);
  const size_t early_bytes = site.resident_bytes();
  slide(500);
  EXPECT_LE(site.resident_bytes(), early_bytes * 5 / 4);
  EXPECT_EQ(read_all(reader, home).front().first, key_of(1000 - length));
  reader.end();
  site.store.state().collect();
  EXPECT_LT(site.resident_bytes(), early_bytes / 2);
}

TEST(Store, SpillKeepsToItsShareWhileASnapshotNeedsOldValues) {
  constexpr size_t share = 512 * kib;
  Site site(share);
  const auto fill = [&](char letter) {
    for (size_t first = 0; first < 20'000; first += 500) {
      site.commit([&](Draft& draft) {
        for (size_t row = first; row < first + 500; ++row)
          draft.put(home, key_of(row), Bytes(100, letter));
      });
      ASSERT_LE(site.memory.used_bytes(), share);
    }
  };
  site.commit([](Draft& draft) { draft.put({SpaceId(9), {}}, "small", "table"); });
  EXPECT_FALSE(std::filesystem::exists(site.folder.path));
  fill('a');
  Draft reader(site.store);
  reader.begin(site.store.snapshot(), false);
  fill('b');
  const Entries old = read_all(reader, home);
  EXPECT_EQ(std::ranges::count(old, Bytes(100, 'a'), &Entries::value_type::second), 20'000);
  EXPECT_EQ(site.store.size_of(home).bytes, 20'000U * 108);
  EXPECT_GT(site.store.size_of({SpaceId(9), {}}).resident_bytes, 0U);
}

TEST(Store, ScrubLeavesNoErasedByteOnDisk) {
  Site site(64 * kib);
  const Place other{SpaceId(9), {}};
  const std::array secrets{noise(1, 40), noise(2, 40), noise(3, 40), noise(4, 40)};
  const Bytes kept = noise(5, 40);
  site.commit([&](Draft& draft) {
    draft.put(home, "erased", secrets[0]);
    draft.put(home, "replaced", secrets[1]);
    draft.put(home, "\xff" + secrets[2], "");
    draft.put(other, "dropped", secrets[3] + noise(6, 100 * kib));
    draft.put(home, "kept", kept);
  });
  const auto push_into_files = [&] {
    site.commit([](Draft& draft) {
      for (size_t row = 0; row < 4000; ++row)
        draft.put(home, "z" + key_of(row), noise(row + 9, kib));
    });
  };
  push_into_files();
  for (const Bytes& secret : secrets) {
    while (!files_hold(site.folder.path, secret)) push_into_files();
  }
  site.commit([&](Draft& draft) {
    draft.erase(home, "erased");
    draft.put(home, "replaced", "new");
    draft.erase(home, "\xff" + secrets[2]);
    draft.drop(other.space);
  });
  site.store.scrub();
  for (const Bytes& secret : secrets) EXPECT_FALSE(files_hold(site.folder.path, secret));
  site.commit([&](Draft& draft) {
    EXPECT_EQ(read_all(draft, home, {"", "z"}), (Entries{{"kept", kept}, {"replaced", "new"}}));
  });
}

TEST(Store, FailureToSpillRefusesPutsAndLosesNothing) {
  Site site(16 * kib);
  std::ofstream(site.folder.path) << "a file where the folder should be";
  site.commit([](Draft& draft) { draft.put(home, "large", Bytes(32 * kib, 'x')); });
  site.writer.begin(home_lane, {});
  EXPECT_THROW(site.writer.put(home, "more", ""), std::runtime_error);
  std::filesystem::remove(site.folder.path);
  site.writer.put(home, "more", "");
  EXPECT_EQ(read_all(site.writer, home), (Entries{{"large", Bytes(32 * kib, 'x')}, {"more", ""}}));
}

TEST(Store, DroppedSpaceStaysForSnapshotsAndThenIsFreed) {
  Site site;
  site.store.restore(home, "a", "1");
  site.store.restore(home, "b", "2");
  site.store.restore(home, "b", std::nullopt);
  site.store.restore({SpaceId(9), {}}, "c", "3");
  site.store.restore_drop(SpaceId(9));
  site.store.update_counter(home.space, [](auto) { return 5; });
  Draft reader(site.store);
  reader.begin(site.store.snapshot(), false);
  site.commit([](Draft& draft) { draft.drop(home.space); });
  site.store.state().collect();
  EXPECT_EQ(read_all(reader, home), (Entries{{"a", "1"}}));
  EXPECT_EQ(site.store.spaces_in(home.lane), std::vector{home.space});
  EXPECT_FALSE(site.store.counter(home.space));
  reader.end();
  site.store.state().collect();
  EXPECT_TRUE(site.store.spaces_in(home.lane).empty());
  EXPECT_EQ(site.resident_bytes(), 0U);
}

TEST(Store, CountersAreTakenOncePerChange) {
  using Taken = std::vector<std::pair<SpaceId, int64_t>>;
  Site site;
  const auto next = [](std::optional<int64_t> last) { return last.value_or(0) + 1; };
  site.store.update_counter(SpaceId(1), next);
  site.store.update_counter(SpaceId(2), next);
  EXPECT_EQ(site.store.take_counters().size(), 2U);
  EXPECT_THROW(site.store.update_counter(
                   SpaceId(3), [](auto) -> int64_t { throw std::runtime_error("at its end"); }),
               std::runtime_error);
  EXPECT_FALSE(site.store.has_changed_counters());
  EXPECT_EQ(site.store.update_counter(SpaceId(2), next), 2);
  EXPECT_EQ(site.store.take_counters(true), (Taken{{SpaceId(1), 1}, {SpaceId(2), 2}}));
  EXPECT_EQ(site.store.take_counters(), (Taken{{SpaceId(2), 2}}));
}

}  // namespace
}  // namespace weir::state
