#include "tier2/cached_store.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sim/machine.hpp"
#include "sim/remote_store.hpp"
#include "sim/seeds.hpp"

namespace weir::tier2 {
namespace {

using namespace std::chrono_literals;

/// A cache on a simulated disk, before a store in which object `n` is followed by `n + 1`.
struct CacheScene {
  explicit CacheScene(uint64_t disk_bytes, uint64_t seed = 1, size_t memory_bytes = 64 * mib)
      : machine(seed, memory_bytes) {
    WEIR_ASSERT(machine.disk.make_directory("/cache"));
    const auto successor = [](const std::string& name) {
      return std::optional(name_of(std::stoi(name.substr(name.find('/') + 1)) + 1));
    };
    store = std::make_unique<CachedStore>(machine.runtime, machine.disk, machine.memory, remote,
                                          CachedStore::Settings{"/cache", disk_bytes, successor});
  }

  static std::string name_of(uint64_t number) { return fmt::format("objects/{}", number); }

  Bytes noise(size_t bytes) {
    Bytes contents;
    // No range is a multiple of this, so a wrong position shows.
    while (contents.size() < 1001) contents += std::to_string(machine.random.next());
    contents.resize(1001);
    while (contents.size() < bytes) contents += contents;
    contents.resize(bytes);
    return contents;
  }

  Status put_file(const std::string& name, const Bytes& contents) {
    WEIR_TRY(machine.disk.replace_file("/cache/source", contents));
    WEIR_TRY(store->put_file(name, "/cache/source"));
    return machine.disk.remove("/cache/source");
  }

  Result<Bytes> read(const std::string& name, uint64_t position, size_t bytes) const {
    Bytes into(bytes, '?');
    return store->read(name, position, into).transform([&] { return into; });
  }

  void settle() { machine.runtime.run_for(1s); }

  [[nodiscard]] uint64_t cached_bytes() {
    uint64_t bytes = 0;
    for (const std::string& path : machine.disk.files(".cached")) {
      bytes += *(*machine.disk.open(path, OpenMode::read))->size();
    }
    return bytes;
  }

  sim::Machine machine;
  std::shared_ptr<sim::RemoteStore> remote = std::make_shared<sim::RemoteStore>(machine.disk);
  std::unique_ptr<CachedStore> store;
};

void change_at_random(CacheScene& scene, std::map<std::string, Bytes>& model,
                      const std::string& name) {
  sim::Random& random = scene.machine.random;
  if (random.one_in(4)) {
    model.erase(name);
    ASSERT_TRUE(scene.store->remove(name));
    return;
  }
  const size_t bytes = random.one_in(4) ? Range::large_bytes : random.below(5 * mib);
  const Bytes& contents = model[name] = scene.noise(bytes);
  ASSERT_TRUE(random.one_in(2) ? scene.store->put(name, contents) : scene.put_file(name, contents));
}

void spoil_a_cached_file(sim::Machine& machine) {
  const std::vector<std::string> paths = machine.disk.files(".cached");
  if (paths.empty()) return;
  const std::string& path = machine.random.pick(paths);
  // By way of a new file, since on this disk the store's object is a link to the same one.
  Bytes bytes = *machine.disk.read_file(path);
  if (machine.random.one_in(3)) {
    bytes.resize(bytes.size() / 2);
  } else {
    for (size_t place = 0; place < bytes.size(); place += 50'000) bytes[place] ^= 1;
  }
  ASSERT_TRUE(machine.random.one_in(4) ? machine.disk.remove(path)
                                       : machine.disk.replace_file(path, bytes));
}

TEST(CachedStore, ServesTheCurrentBytesWhateverIsReplacedOrDamaged) {
  // Each seed moves many megabytes.
  const auto [first_seed, asked_count] = sim::seeds(6);
  const uint64_t seed_count = std::max<uint64_t>(asked_count / 50, 6);
  for (uint64_t seed = first_seed; seed < first_seed + seed_count; ++seed) {
    SCOPED_TRACE(seed);
    constexpr uint64_t disk_bytes = 6 * mib;
    CacheScene scene(disk_bytes, seed);
    sim::Random& random = scene.machine.random;
    std::map<std::string, Bytes> model;
    for (int action = 0; action < 250; ++action) {
      const std::string name = CacheScene::name_of(random.below(3));
      if (random.one_in(15)) change_at_random(scene, model, name);
      if (random.one_in(15)) spoil_a_cached_file(scene.machine);
      if (random.one_in(8)) scene.store->prefetch(name, random.below(4 * mib), random.below(mib));
      for (uint64_t steps = random.below(4); steps > 0; --steps) scene.machine.runtime.step();

      const uint64_t position = random.below(3 * mib);
      const size_t bytes = random.between(1, random.one_in(4) ? 3 * mib : 40 * kib);
      const Result<Bytes> read = scene.read(name, position, bytes);
      if (!model.contains(name)) {
        ASSERT_EQ(read.error().code, ErrorCode::not_found);
      } else if (position + bytes > model[name].size()) {
        ASSERT_EQ(read.error().code, ErrorCode::damaged);
      } else {
        ASSERT_TRUE(read == model[name].substr(position, bytes));
      }
      ASSERT_LE(scene.cached_bytes(), disk_bytes);
    }
    for (const auto& [name, contents] : model) {
      scene.store->prefetch(name, 0, contents.size());
      scene.machine.runtime.step();
      ASSERT_TRUE(scene.store->remove(name));
    }
    scene.settle();
    EXPECT_THAT(scene.machine.disk.files(".cached"), testing::IsEmpty());
    EXPECT_EQ(scene.machine.memory.used_bytes(), 0);
  }
}

TEST(CachedStore, ASequentialReaderIsReadAheadOfAcrossObjects) {
  CacheScene scene(gib, 1, gib);
  const Bytes contents = scene.noise(7 * mib);
  for (int number = 0; number < 4; ++number) {
    ASSERT_TRUE(scene.store->put(CacheScene::name_of(number), contents));
  }
  uint64_t waits = 0;
  for (int number = 0; number < 4; ++number) {
    for (size_t position = 0; position < contents.size(); position += 32 * kib) {
      const uint64_t reads_before = scene.remote->read_count;
      ASSERT_TRUE(scene.read(CacheScene::name_of(number), position, 32 * kib) ==
                  contents.substr(position, 32 * kib));
      waits += scene.remote->read_count - reads_before;
      scene.settle();
    }
  }
  EXPECT_LE(waits, 3);
  EXPECT_LE(scene.remote->read_bytes, 4 * contents.size() + 2 * Range::small_bytes);
}

TEST(CachedStore, SmallReadsShareRequestsIfCloseAndFetchLittleIfNot) {
  CacheScene scene(gib);
  ASSERT_TRUE(scene.store->put("objects/0", scene.noise(12 * mib)));
  for (size_t position = 0; position < 2 * mib; position += 16 * kib) {
    ASSERT_TRUE(scene.read("objects/0", position, 500));
  }
  EXPECT_EQ(scene.remote->read_count, 3);

  scene.remote->read_bytes = 0;
  for (size_t position = 2 * mib; position < 12 * mib; position += 2 * mib) {
    ASSERT_TRUE(scene.read("objects/0", position, 500));
    scene.settle();
  }
  EXPECT_EQ(scene.remote->read_bytes, 5 * Range::small_bytes);
}

TEST(CachedStore, WhatWasUploadedOrHintedAtIsServedWhileTheStoreIsDown) {
  CacheScene scene(gib);
  // More than the cache keeps in memory.
  const Bytes contents = scene.noise(9 * mib + 5);
  ASSERT_TRUE(scene.put_file("objects/0", contents));
  ASSERT_TRUE(scene.store->put("objects/1", contents));
  ASSERT_TRUE(scene.store->put("objects/2", contents));
  scene.store->prefetch("objects/1", 0, contents.size());
  scene.settle();
  scene.remote->is_down = true;
  EXPECT_TRUE(scene.store->is_cached("objects/0"));
  EXPECT_TRUE(scene.read("objects/0", 0, contents.size()) == contents);
  EXPECT_TRUE(scene.read("objects/1", 0, contents.size()) == contents);
  EXPECT_EQ(scene.read("objects/2", 0, 10).error().code, ErrorCode::unavailable);
  scene.remote->is_down = false;
  scene.settle();
  EXPECT_EQ(scene.read("objects/2", 0, 10), contents.substr(0, 10));
}

TEST(CachedStore, GivesWayWhenSomethingElseFillsTheDisk) {
  CacheScene scene(8 * mib);
  ASSERT_TRUE(scene.put_file("objects/0", scene.noise(mib)));
  ASSERT_EQ(scene.cached_bytes(), mib);
  scene.machine.disk.capacity_bytes = scene.machine.disk.used_bytes() + 6 * mib;
  ASSERT_TRUE(scene.put_file("objects/1", scene.noise(mib)));
  EXPECT_EQ(scene.cached_bytes(), 0);
}

TEST(CachedStore, ARemovalFailsUntilTheCachedCopyIsGone) {
  CacheScene scene(gib);
  ASSERT_TRUE(scene.put_file("objects/0", scene.noise(1000)));
  scene.machine.disk.should_fail = [](auto, const std::string& path) {
    return path.ends_with(".cached");
  };
  EXPECT_FALSE(scene.store->remove("objects/0"));
  EXPECT_FALSE(scene.store->sweep("objects"));
  scene.machine.disk.should_fail = nullptr;
  EXPECT_TRUE(scene.store->sweep("objects"));
  EXPECT_EQ(scene.cached_bytes(), 0);
}

}  // namespace
}  // namespace weir::tier2
