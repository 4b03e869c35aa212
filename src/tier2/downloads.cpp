#include "tier2/downloads.hpp"

#include <algorithm>

namespace weir::tier2 {
namespace {

/// One connection to S3 carries less than 100 MB/s.
constexpr unsigned max_fetchers = 16;
constexpr size_t max_urgent_wishes = 256;
constexpr size_t max_wishes = 8 * kib;
/// A reader of many ranges waits for a store that is down once, and not for each.
constexpr auto outage_memory = std::chrono::milliseconds(100);
/// A reader that has not come for a range by then is slow enough to have it from the disk.
constexpr auto reader_patience = std::chrono::seconds(1);

}  // namespace

struct Downloads::Download {
  const Range range;
  /// Until then it stays in memory for its reader, and further wishes wait.
  const Instant awaited_until;
  /// Held while it is fetched.
  std::mutex mutex;
  /// Set once the three below are final.
  std::atomic<bool> is_loaded = false;
  std::shared_ptr<const Buffer> buffer;
  Reservation reservation;
  size_t bytes = 0;

  std::atomic<size_t> served_bytes = 0;
  /// Whether or not there was room on the disk.
  std::atomic<bool> is_saved = false;
  std::atomic<bool> is_outdated = false;

  [[nodiscard]] bool is_spent() const { return is_loaded && served_bytes >= bytes - bytes / 16; }
};

Downloads::Downloads(Runtime& runtime, MemoryBudget& memory, ObjectStore& remote, CacheFiles& files,
                     ReadPattern pattern, size_t capacity_bytes)
    : runtime_(runtime),
      memory_(memory),
      remote_(remote),
      files_(files),
      capacity_bytes_(capacity_bytes),
      buffers_(std::make_shared<BufferPool>(capacity_bytes / 4)),
      pattern_(std::move(pattern)),
      fetchers_(runtime.make_executor("weir-download", max_fetchers, Urgency::background)),
      saver_(runtime.make_executor("weir-cache", 1, Urgency::background)) {}

Downloads::~Downloads() {
  fetchers_->stop();
  saver_->stop();
}

Result<size_t> Downloads::read_some(const std::string& name, uint64_t position,
                                    std::span<char> into) {
  into = into.first(std::min(into.size(), Range::large_bytes - position % Range::large_bytes));
  const Range first_byte{position, 1, name};
  Handles evicted;
  std::unique_lock lock(mutex_);
  Handle download = find(first_byte);
  std::vector<Range> ahead = pattern_.note_read(name, position, into.size());
  for (Range& range : ahead) add_wish(std::move(range), Need::now);
  lock.unlock();
  if (!ahead.empty()) grant_wishes();

  if (!download || !download->is_loaded) {
    if (const std::optional<size_t> bytes = files_.read(name, position, into)) return *bytes;
  }
  if (!download) {
    lock.lock();
    download = find(first_byte);
    if (!download) {
      Range range = pattern_.note_miss(name, position, into.size());
      std::ignore = make_room(range.bytes, true, evicted);
      download = add(std::move(range), Need::now);
    }
    lock.unlock();
  }
  WEIR_TRY(load(download));
  const ByteView fetched(download->buffer->data(), download->bytes);
  const size_t bytes = fetched.copy(into.data(), into.size(),
                                    std::min(fetched.size(), position - download->range.position));
  download->served_bytes += bytes;
  return bytes;
}

Status Downloads::load(const Handle& download) {
  if (download->is_loaded) return {};
  const std::scoped_lock loading(download->mutex);
  if (download->is_loaded) return {};
  Status fetched = fetch(download);
  if (fetched) {
    download->is_loaded = true;
    saver_->post([this, loaded = std::weak_ptr(download)] { save(loaded); });
    return {};
  }
  Handles evicted;
  const std::scoped_lock lock(mutex_);
  if (const auto found = std::ranges::find(downloads_, download); found != downloads_.end()) {
    evict(found, evicted);
  }
  return fetched;
}

Status Downloads::fetch(const Handle& download) {
  const Range& range = download->range;
  if (const std::scoped_lock lock(mutex_);
      outage_ && runtime_.now() < outage_time_ + outage_memory) {
    return std::unexpected(*outage_);
  }
  download->reservation = memory_.overdraw(range.bytes);
  download->buffer = buffers_->take(range.bytes);
  char* const data = download->buffer->data();
  Result<size_t> bytes = remote_.read_bulk(range.name, range.position, {data, range.bytes});

  const std::scoped_lock lock(mutex_);
  if (bytes) {
    download->bytes = *bytes;
    // The buffer has been used before, perhaps for bytes that have been erased since.
    std::fill(data + *bytes, data + round_up(*bytes, sector_bytes), '\0');
    if (*bytes < range.bytes && !download->is_outdated) {
      pattern_.note_end(range.name, range.position + *bytes);
    }
  } else if (bytes.error().code == ErrorCode::not_found) {
    if (!download->is_outdated) pattern_.note_end(range.name, 0);
  } else if (bytes.error().code == ErrorCode::unavailable) {
    outage_ = bytes.error();
    outage_time_ = runtime_.now();
    needed_now_.clear();
    needed_soon_.clear();
  }
  return bytes.transform([](size_t) {});
}

void Downloads::save(const std::weak_ptr<Download>& loaded) {
  if (const Handle download = loaded.lock()) {
    const Range& range = download->range;
    files_.add(range.name, range.position, *download->buffer, download->bytes,
               download->bytes < range.bytes, download->is_outdated);
    download->is_saved = true;
  }
  grant_wishes();
}

void Downloads::wish(const std::string& name, uint64_t position, uint64_t bytes, Need need) {
  const size_t step = bytes <= Range::small_bytes ? Range::small_bytes : Range::large_bytes;
  const uint64_t end = position + std::min<uint64_t>(bytes, max_wishes * step);
  {
    const std::scoped_lock lock(mutex_);
    for (Range range = Range::around(name, position, step); range.position < end;
         range.position += step) {
      add_wish(range, need);
    }
  }
  grant_wishes();
}

void Downloads::add_wish(Range range, Need need) {
  if (!is_lacking(range)) return;
  if (need == Need::soon) {
    if (needed_soon_.size() < max_wishes) needed_soon_.push_back(std::move(range));
  } else if (needed_now_.size() < max_urgent_wishes &&
             std::ranges::none_of(needed_now_, std::bind_back(&Range::covers, std::cref(range)))) {
    needed_now_.push_back(std::move(range));
  }
}

void Downloads::grant_wishes() {
  Handles evicted;
  const std::scoped_lock lock(mutex_);
  for (const Need need : {Need::now, Need::soon}) {
    std::deque<Range>* const wishes = need == Need::now ? &needed_now_ : &needed_soon_;
    while (!wishes->empty() && granted_count_ < max_fetchers) {
      Range range = wishes->front();
      const bool is_wanted = is_lacking(range);
      if (is_wanted && !make_room(range.bytes, false, evicted)) return;
      wishes->pop_front();
      if (!is_wanted) continue;
      ++granted_count_;
      fetchers_->post([this, download = add(std::move(range), need)] {
        // A reader that needs the range tries again, and reports what fails.
        if (!download->is_outdated) std::ignore = load(download);
        --granted_count_;
        grant_wishes();
      });
    }
  }
}

void Downloads::forget(const std::string& name) {
  Handles evicted;
  const std::scoped_lock lock(mutex_);
  pattern_.forget(name);
  for (auto next = downloads_.begin(); next != downloads_.end();) {
    const auto download = next++;
    if ((*download)->range.name == name) evict(download, evicted);
  }
}

bool Downloads::is_lacking(const Range& range) {
  return !find(range) && !pattern_.is_past_end(range) &&
         !files_.holds(range.name, range.position, range.bytes);
}

auto Downloads::find(const Range& range) const -> Handle {
  const auto found = std::ranges::find_if(
      downloads_, [&](const Handle& download) { return download->range.covers(range); });
  return found == downloads_.end() ? nullptr : *found;
}

auto Downloads::add(Range range, Need need) -> Handle {
  // Otherwise the range might be fetched again after it has been read.
  const auto is_met = std::bind_front(&Range::covers, &range);
  std::erase_if(needed_now_, is_met);
  std::erase_if(needed_soon_, is_met);
  held_bytes_ += range.bytes;
  const Instant awaited_until = need == Need::now ? runtime_.now() + reader_patience : Instant();
  return downloads_.emplace_back(std::make_shared<Download>(std::move(range), awaited_until));
}

bool Downloads::make_room(size_t bytes, bool is_forced, Handles& evicted) {
  const auto evict_those = [&](auto is_dispensable) {
    for (auto next = downloads_.begin();
         next != downloads_.end() && held_bytes_ + bytes > capacity_bytes_;) {
      const auto download = next++;
      if (is_dispensable(**download)) evict(download, evicted);
    }
  };
  evict_those([](const Download& download) { return download.is_spent(); });
  evict_those([now = runtime_.now()](const Download& download) {
    return download.is_saved && (download.served_bytes > 0 || now >= download.awaited_until);
  });
  if (is_forced) {
    evict_those([](const Download& download) { return download.is_saved.load(); });
    evict_those([](const Download& download) { return download.is_loaded.load(); });
  }
  return held_bytes_ + bytes <= capacity_bytes_;
}

void Downloads::evict(Handles::iterator download, Handles& evicted) {
  // The saver may be about to add it, when `forget` could no longer stop that.
  (*download)->is_outdated = true;
  held_bytes_ -= (*download)->range.bytes;
  evicted.splice(evicted.end(), downloads_, download);
}

}  // namespace weir::tier2
