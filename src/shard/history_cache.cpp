#include "shard/history_cache.hpp"

#include <algorithm>
#include <atomic>

#include "base/document.hpp"
#include "record/compression.hpp"

namespace weir::shard {
namespace {

constexpr size_t window_count = 16;

}  // namespace

struct HistoryCache::Window {
  struct Chunk {
    /// Held while it is loaded.
    std::mutex mutex;
    /// Zero until then.
    std::atomic<size_t> filled_bytes = 0;
  };

  std::shared_ptr<const Buffer> buffer;
  Reservation reservation;
  std::array<Chunk, max_window_chunks> chunks;
  std::atomic<size_t> served_bytes = 0;
};

HistoryCache::HistoryCache(Objects& objects, MemoryBudget& memory, BufferPool& buffers)
    : objects_(objects),
      memory_(memory),
      buffers_(buffers),
      capacity_bytes_(
          std::min(window_count * max_window_chunks * chunk_bytes, memory.capacity_bytes() / 32)),
      window_bytes_(std::bit_floor(std::max(capacity_bytes_ / window_count, chunk_bytes))) {}

Status HistoryCache::read(const journal::Location& location, char* into) {
  for (journal::Location rest = location; rest.length > 0;) {
    journal::Location part = rest;
    part.length = std::min<size_t>(rest.length, window_bytes_ - rest.position % window_bytes_);
    WEIR_LET(lent, lend(part));
    into += lent.bytes.copy(into, part.length);
    rest.position += part.length;
    rest.length -= part.length;
  }
  return {};
}

bool HistoryCache::can_lend(const journal::Location& location) const {
  return location.position % window_bytes_ + location.length + record::read_padding_bytes <=
         window_bytes_;
}

auto HistoryCache::lend(const journal::Location& location) -> Result<Lent> {
  const size_t begin = location.position % window_bytes_;
  const size_t end = begin + location.length;
  WEIR_ASSERT(end <= window_bytes_);
  std::shared_ptr<Window> window = find_or_add({location.file, location.position / window_bytes_});
  char* const data = window->buffer->data();
  for (size_t start = begin - begin % chunk_bytes; start < end; start += chunk_bytes) {
    Window::Chunk& chunk = window->chunks[start / chunk_bytes];
    const std::scoped_lock lock(chunk.mutex);
    if (chunk.filled_bytes == 0) {
      auto bytes = objects_.read_bulk(location.file, location.position - begin + start,
                                      {data + start, chunk_bytes});
      if (!bytes && bytes.error().code == ErrorCode::not_found) {
        return damaged(objects_.describe(location.file), "it is missing");
      }
      WEIR_TRY(bytes);
      chunk.filled_bytes = *bytes;
    }
    if (chunk.filled_bytes < std::min(chunk_bytes, end - start)) {
      return damaged(objects_.describe(location.file), "it is cut short");
    }
  }
  window->served_bytes += location.length;
  return Lent{{data + begin, location.length}, std::move(window)};
}

bool HistoryCache::holds(const journal::Location& location) {
  const std::scoped_lock lock(mutex_);
  const auto found = windows_.find({location.file, location.position / window_bytes_});
  return found != windows_.end() &&
         found->second->chunks[location.position % window_bytes_ / chunk_bytes].filled_bytes > 0;
}

void HistoryCache::read_ahead(const journal::Location& location) {
  const uint64_t end = location.position + std::min<uint64_t>(location.length, capacity_bytes_ / 4);
  for (uint64_t position = round_up(location.position, chunk_bytes); position < end;
       position += chunk_bytes) {
    // On a busy processor the readers may have got there first, and be done with it.
    if (was_just_evicted({location.file, position / window_bytes_})) continue;
    if (!lend({location.file, static_cast<uint32_t>(position), 1})) return;
  }
}

bool HistoryCache::was_just_evicted(const Key& key) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::contains(last_evicted_, key);
}

void HistoryCache::forget(journal::FileId file) {
  std::vector<std::shared_ptr<Window>> evicted;
  const std::scoped_lock lock(mutex_);
  std::erase_if(oldest_first_, [&](const Key& key) {
    if (key.first == file) evicted.push_back(std::move(windows_.extract(key).mapped()));
    return key.first == file;
  });
}

auto HistoryCache::find_or_add(const Key& key) -> std::shared_ptr<Window> {
  // Declared before the lock, because giving memory back may run other code.
  std::vector<std::shared_ptr<Window>> evicted;
  const std::scoped_lock lock(mutex_);
  if (const auto found = windows_.find(key); found != windows_.end()) return found->second;
  auto window =
      std::make_shared<Window>(buffers_.take(window_bytes_), memory_.overdraw(window_bytes_));
  windows_[key] = window;
  oldest_first_.push_back(key);
  // A window that has been served whole goes early, so that a single pass touches little memory.
  const auto is_spent = [this](const Key& old) {
    return windows_.at(old)->served_bytes >= window_bytes_ / 8 * 7;
  };
  while (!windows_.empty() &&
         (windows_.size() * window_bytes_ > capacity_bytes_ || is_spent(oldest_first_.front()))) {
    evicted.push_back(std::move(windows_.extract(oldest_first_.front()).mapped()));
    last_evicted_.push_back(oldest_first_.front());
    if (last_evicted_.size() > window_count / 4) last_evicted_.pop_front();
    oldest_first_.pop_front();
  }
  return window;
}

}  // namespace weir::shard
