#include "backup/windowed_store.hpp"

#include <algorithm>

namespace weir::backup {

Status WindowedStore::read(const std::string& name, uint64_t position, std::span<char> into) {
  while (!into.empty()) {
    const Window& window = window_at(name, position);
    // It is the object's last, partial sector, or a bad sector is near and may spare these bytes.
    if (position >= window.filled_end) return inner().read(name, position, into);
    const size_t count = std::min<uint64_t>(into.size(), window.filled_end - position);
    std::memcpy(into.data(), window.buffer.data() + (position - window.position), count);
    position += count;
    into = into.subspan(count);
  }
  return {};
}

auto WindowedStore::window_at(const std::string& name, uint64_t position) -> const Window& {
  auto found = std::ranges::find_if(windows_, [&](const Window& window) {
    return window.position <= position && position < window.end && window.name == name;
  });
  if (found == windows_.end()) {
    Window& window = *--found;
    if (window.buffer.size() < window_bytes_) window.buffer = Buffer(window_bytes_);
    window.name = name;
    window.position = position - position % window_bytes_;
    window.end = window.position + window_bytes_;
    window.filled_end =
        window.position +
        inner().read_bulk(name, window.position, {window.buffer.data(), window_bytes_}).value_or(0);
  }
  windows_.splice(windows_.begin(), windows_, found);
  return *found;
}

}  // namespace weir::backup
