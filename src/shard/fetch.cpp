#include "shard/fetch.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "record/compression.hpp"

namespace weir::shard {
namespace {

/// Reading across a gap this small, beside the batch's own size, beats another system call.
constexpr size_t free_gap_bytes = 256;
/// A reader may stall, so it may pin only a few times the bytes that it is given.
constexpr size_t max_pinned_ratio = 16;

}  // namespace

struct Fetch::Holdings {
  Reservation reservation;
  std::unique_ptr<char[]> copies;
  std::vector<std::shared_ptr<const journal::Block>> blocks;
};

Fetch::Fetch(const Sources& sources, std::vector<Read> reads, size_t max_bytes)
    : sources_(sources), reads_(std::move(reads)), max_bytes_(max_bytes) {}

bool Fetch::has_pages() const {
  return std::ranges::any_of(reads_, [](const Read& read) {
    return read.located && !read.located->extents.empty() &&
           read.located->extents.front().is_page();
  });
}

void Fetch::plan() {
  results_.reserve(reads_.size());
  size_t remaining_bytes = max_bytes_;
  for (uint32_t read = 0; read < reads_.size(); ++read) {
    results_.push_back(reads_[read].located.transform(
        [](const Located& located) { return Fetched{located.held}; }));
    if (results_.back() && !reads_[read].located->extents.empty()) choose(read, remaining_bytes);
  }
  find_blocks();
  plan_cold_runs();
}

void Fetch::do_without_cache() {
  blocks_.clear();
  cold_.clear();
  copy_bytes_ = 0;
  for (Wanted& wanted : wanted_) {
    wanted.block = nullptr;
    cold_.push_back(&wanted);
  }
  plan_cold_runs();
}

void Fetch::plan_cold_runs() {
  std::ranges::sort(cold_, {}, [](const Wanted* wanted) { return wanted->extent.location; });
  for_each_cold_run([this](auto, const journal::Location& run) { copy_bytes_ += run.length; });
}

void Fetch::choose(uint32_t read, size_t& remaining_bytes) {
  const Located& located = *reads_[read].located;
  const size_t limit = std::min(reads_[read].max_bytes, remaining_bytes);
  Fetched& fetched = *results_[read];
  const Result<bool> walked =
      sources_.walk(located.extents, located.filter, [&](const Extent& extent) {
        const size_t least_bytes = extent.is_page() ? record::layout::records : extent.bytes;
        if (fetched.bytes + least_bytes > limit && !wanted_.empty()) return Step::stop;
        if (extent.is_page()) return Step::descend;
        wanted_.push_back({extent, read, static_cast<uint32_t>(fetched.batches.size())});
        fetched.batches.push_back({{}, extent.first_time, extent.arrival});
        fetched.bytes += extent.bytes;
        return Step::next;
      });
  remaining_bytes -= std::min(remaining_bytes, fetched.bytes);
  if (!walked) cut_short(read, fetched.batches.size(), walked.error());
}

void Fetch::find_blocks() {
  size_t cached_bytes = 0;
  size_t block_bytes = 0;
  // The partitions of one call tend to pass through the same blocks in the same order.
  size_t hint = 0;
  for (Wanted& wanted : wanted_) {
    const journal::Location& location = wanted.extent.location;
    if (blocks_.empty() || !blocks_[hint]->holds(location)) {
      auto block = sources_.tail.find(location);
      if (!block) {
        cold_.push_back(&wanted);
        continue;
      }
      const auto place = std::ranges::lower_bound(blocks_, block);
      hint = place - blocks_.begin();
      if (place == blocks_.end() || *place != block) {
        block_bytes += block->buffer.size();
        blocks_.insert(place, std::move(block));
      }
    }
    wanted.block = blocks_[hint].get();
    cached_bytes += location.length;
  }
  pins_blocks_ = block_bytes <= cached_bytes * max_pinned_ratio;
  if (!pins_blocks_) copy_bytes_ = cached_bytes;
}

template <typename Visit>
void Fetch::for_each_cold_run(Visit visit) const {
  for (auto first = cold_.begin(); first != cold_.end();) {
    journal::Location run = (*first)->extent.location;
    auto last = first + 1;
    for (; last != cold_.end(); ++last) {
      const journal::Location& next = (*last)->extent.location;
      if (next.file != run.file || next.position > run.end() + free_gap_bytes + next.length / 4)
        break;
      run.length = static_cast<uint32_t>(std::max(run.end(), next.end()) - run.position);
    }
    visit(std::span(first, last), run);
    first = last;
  }
}

/// Other partitions lie between a reader's batches, which hides from the kernel that it is reading
/// in order. Where they are dense, ask for all that they span and as much again for the next call.
void Fetch::prefetch() const {
  constexpr size_t least_density = 64;
  for (auto first = cold_.begin(); first != cold_.end();) {
    const journal::Location& start = (*first)->extent.location;
    uint64_t wanted_bytes = 0;
    uint64_t span_bytes = 0;
    for (; first != cold_.end() && (*first)->extent.location.file == start.file; ++first) {
      wanted_bytes += (*first)->extent.bytes;
      span_bytes = (*first)->extent.location.end() - start.position;
    }
    if (wanted_bytes * least_density >= span_bytes) {
      sources_.prefetch(start.file, start.position, 2 * span_bytes);
    }
  }
}

std::vector<Result<Fetched>> Fetch::finish(Reservation reservation) {
  if (wanted_.empty()) return std::move(results_);
  auto holdings = std::make_shared<Holdings>(
      std::move(reservation),
      std::make_unique_for_overwrite<char[]>(copy_bytes_ + record::read_padding_bytes));
  char* next = holdings->copies.get();
  for (const Wanted& wanted : wanted_) {
    if (wanted.block == nullptr) continue;
    ByteView bytes = wanted.block->view(wanted.extent.location);
    if (!pins_blocks_) {
      bytes = {next, bytes.copy(next, bytes.size())};
      next += bytes.size();
    }
    deliver(wanted, bytes);
  }
  if (pins_blocks_) holdings->blocks = std::move(blocks_);

  prefetch();
  for_each_cold_run([&](std::span<Wanted* const> run, const journal::Location& location) {
    load(run, location, next);
    next += location.length;
  });
  std::memset(next, 0, record::read_padding_bytes);
  for (Result<Fetched>& result : results_) {
    if (result && !result->batches.empty()) result->pins.push_back(holdings);
  }
  return std::move(results_);
}

void Fetch::load(std::span<Wanted* const> run, const journal::Location& location, char* into) {
  const Status read = sources_.read(location, into);
  for (const Wanted* wanted : run) {
    const journal::Location& own = wanted->extent.location;
    const ByteView bytes(into + (own.position - location.position), own.length);
    const Status verified = read.and_then([&] { return sources_.verify(wanted->extent, bytes); });
    if (verified) {
      deliver(*wanted, bytes);
    } else {
      cut_short(wanted->read, wanted->batch, verified.error());
    }
  }
}

void Fetch::deliver(const Wanted& wanted, ByteView bytes) {
  Result<Fetched>& result = results_[wanted.read];
  if (result && wanted.batch < result->batches.size()) result->batches[wanted.batch].bytes = bytes;
}

void Fetch::cut_short(uint32_t read, size_t batch, const Error& error) {
  Result<Fetched>& result = results_[read];
  if (!result) return;
  if (batch == 0) {
    log::error("cannot read stored data", {{"error", error.message}});
    result = std::unexpected(error);
    return;
  }
  const auto first = std::ranges::lower_bound(wanted_, read, {}, &Wanted::read);
  for (; result->batches.size() > batch; result->batches.pop_back()) {
    result->bytes -= first[std::ssize(result->batches) - 1].extent.bytes;
  }
}

}  // namespace weir::shard
