#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "state/draft.hpp"
#include "state/store_state.hpp"

namespace weir::state {

using Entries = std::vector<std::pair<Bytes, Bytes>>;

constexpr Place home{SpaceId(7), LaneId(0)};
constexpr Lanes home_lane(1);

inline Bytes key_of(size_t number) { return fmt::format("{:08}", number); }

inline Entries read_all(Draft& draft, Place place, KeyRange range = {},
                        Direction direction = Direction::forward, size_t most = SIZE_MAX) {
  Entries entries;
  Cursor cursor;
  cursor.open(draft, place, range, direction);
  while (entries.size() < most && cursor.next()) entries.emplace_back(cursor.key(), cursor.value());
  return entries;
}

/// A store, and the log's part in committing to it.
struct Site {
  explicit Site(size_t resident_bytes = gib, size_t draft_bytes = 64 * mib)
      : store(memory, {folder.path, resident_bytes, draft_bytes}) {}

  Version apply(Draft& draft) {
    latest = latest + 1;
    store.apply(draft, latest);
    draft.end();
    return latest;
  }

  void commit(const std::function<void(Draft&)>& work) {
    writer.begin(all_lanes, {});
    work(writer);
    store.publish(apply(writer));
  }

  [[nodiscard]] size_t resident_bytes() const { return store.state().commons.resident_bytes(); }

  struct Folder {
    ~Folder() { std::filesystem::remove_all(path); }
    std::string path = fmt::format("{}weir-state-{}", testing::TempDir(), ::getpid());
  } folder;
  MemoryBudget memory{gib};
  Store store;
  Draft writer{store};
  Version latest;
};

}  // namespace weir::state
