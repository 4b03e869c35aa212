#include "shard/changes.hpp"

#include <algorithm>

namespace weir::shard {

void Changes::add(Changes later) {
  if (later.keys.empty()) return;
  keys.insert(keys.end(), later.keys.begin(), later.keys.end());
  std::ranges::sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());

  std::vector<Image> listed;
  listed.reserve(later.newer.size());
  for (const auto& [key, state] : later.newer) listed.push_back({key, state});
  std::ranges::sort(listed, {}, &Image::key);
  images = std::move(later.images);
  images.update(listed);
}

}  // namespace weir::shard
