#include "shard/fetch.hpp"

#include <algorithm>
#include <ranges>

#include "base/log.hpp"
#include "record/compression.hpp"

namespace weir::shard {
namespace {

/// Reading across a gap this small, beside the batch's own size, beats another system call.
constexpr size_t free_gap_bytes = 256;
/// A reader may stall, so it may pin only a few times the bytes that it is given.
constexpr size_t max_pinned_ratio = 16;
constexpr size_t least_lent_bytes = 512 * kib;
/// Less than this of a partition is not worth the search of its index.
constexpr size_t least_share_bytes = 1 * kib;

/// The most bytes that a fetch may span for each that it wants and still count as sequential, and
/// still be worth having the kernel read the whole span.
constexpr size_t max_sequential_ratio = 4;
constexpr size_t max_prefetch_ratio = 64;

}  // namespace

struct Fetch::Holdings {
  Reservation reservation;
  std::shared_ptr<const Buffer> copies;
  std::vector<Pin> pins;
};

Fetch::Fetch(const Sources& sources, std::vector<Read> reads, size_t max_bytes, Isolation isolation)
    : sources_(sources), reads_(std::move(reads)), max_bytes_(max_bytes), isolation_(isolation) {}

bool Fetch::plans_slowly() const {
  return std::ranges::any_of(reads_, [](const Read& read) {
    return read.located && (!read.located->aborts.empty() ||
                            std::ranges::any_of(read.located->extents, &Extent::is_page));
  });
}

bool Fetch::plan_locally() {
  Vicinity vicinity(sources_);
  return plan(&vicinity);
}

void Fetch::plan_with_tier2(size_t max_bytes) {
  max_bytes_ = std::min(max_bytes_, max_bytes);
  results_.clear();
  aborts_.clear();
  wanted_.clear();
  WEIR_ASSERT(plan(nullptr));
}

bool Fetch::plan(Vicinity* vicinity) {
  results_.reserve(reads_.size());
  if (isolation_ != Isolation::uncommitted) aborts_.resize(reads_.size());
  double backlog_bytes = 0;
  size_t backlog_count = 0;
  for (const Read& read : reads_) {
    if (!read.located || read.located->extents.empty()) continue;
    backlog_bytes += static_cast<double>(read.located->backlog_bytes);
    ++backlog_count;
  }
  // One long backlog must not hold back the partitions that are nearly up to date.
  const size_t floor_bytes = std::max(max_bytes_ / (2 * backlog_count + 1), least_share_bytes);
  // Partitions that each advance by the same part of their backlog stay at about the same place in
  // the journal, however unequal their traffic, and so want bytes that lie together.
  const double part = static_cast<double>(max_bytes_) / std::max(backlog_bytes, 1.0);
  size_t remaining_bytes = max_bytes_;
  for (uint32_t read = 0; read < reads_.size(); ++read) {
    const Result<Located>& located = reads_[read].located;
    results_.push_back(located.transform([](const Located& found) {
      const auto [first, end] = found.filter.selection.offsets;
      return Fetched{found.held, found.held.stable, std::max(first, end)};
    }));
    if (!located || located->extents.empty()) continue;
    const size_t share_bytes =
        part >= 1 ? max_bytes_
                  : static_cast<size_t>(part * static_cast<double>(located->backlog_bytes));
    if (!choose(read, std::max(share_bytes, floor_bytes), remaining_bytes, vicinity)) return false;
    if (results_.back()) remaining_bytes -= std::min(remaining_bytes, results_.back()->bytes);
  }
  find_blocks();
  plan_cold_runs();
  return true;
}

void Fetch::do_without_cache() {
  may_pin_ = false;
  blocks_.clear();
  cold_.clear();
  runs_.clear();
  scattered_spans_.clear();
  upcoming_.clear();
  copy_bytes_ = 0;
  for (Wanted& wanted : wanted_) {
    wanted.block = nullptr;
    cold_.push_back(&wanted);
  }
  plan_cold_runs();
}

void Fetch::plan_cold_runs() {
  std::ranges::sort(cold_, {}, [](const Wanted* wanted) { return wanted->extent.location; });
  const auto in_one_file = [](const Wanted* one, const Wanted* other) {
    return one->extent.location.file == other->extent.location.file;
  };
  for (const auto batches : cold_ | std::views::chunk_by(in_one_file)) plan_runs_in_file(batches);
  for (const Run& run : runs_) copy_bytes_ += run.is_lent ? 0 : run.location.length;
}

void Fetch::plan_runs_in_file(std::span<Wanted* const> batches) {
  journal::Location span = batches.front()->extent.location;
  span.length = static_cast<uint32_t>(batches.back()->extent.location.end() - span.position);
  uint64_t wanted_bytes = 0;
  for (const Wanted* wanted : batches) wanted_bytes += wanted->extent.bytes;

  Access access = Access::scattered;
  if (span.length >= HistoryCache::chunk_bytes &&
      wanted_bytes * max_sequential_ratio >= span.length) {
    access = Access::sequential;
    upcoming_.push_back({span.file, static_cast<uint32_t>(span.end()), 2 * span.length});
  } else if (wanted_bytes * max_prefetch_ratio >= span.length) {
    // Other partitions lie between these batches, which hides from the kernel that they are read in
    // order. The second half is for the next call.
    scattered_spans_.push_back({span.file, span.position, 2 * span.length});
  }
  const bool may_lend = may_pin_ && access == Access::sequential &&
                        wanted_bytes >= least_lent_bytes && !sources_.directory.holds(span.file);
  for (auto first = batches.begin(); first != batches.end();) {
    journal::Location run = (*first)->extent.location;
    auto last = first + 1;
    for (; last != batches.end(); ++last) {
      const journal::Location& next = (*last)->extent.location;
      // A short run is still in the processor's cache when it is verified.
      if (next.position > run.end() + free_gap_bytes + next.length / 4 ||
          run.length >= HistoryCache::chunk_bytes)
        break;
      run.length = static_cast<uint32_t>(next.end() - run.position);
    }
    runs_.push_back({run, {first, last}, access, may_lend && sources_.history.can_lend(run)});
    first = last;
  }
}

bool Fetch::choose(uint32_t read, size_t share_bytes, size_t remaining_bytes, Vicinity* vicinity) {
  const Located& located = *reads_[read].located;
  const size_t limit = std::min(reads_[read].max_bytes, remaining_bytes);
  Fetched& fetched = *results_[read];
  bool is_in_reach = true;
  const Result<bool> walked =
      sources_.walk(located.extents, located.filter, [&](const Extent& extent) {
        const size_t least_bytes = extent.is_page() ? record::layout::records : extent.bytes;
        const bool is_past_share = fetched.bytes > 0 && fetched.bytes + least_bytes > share_bytes;
        if (is_past_share || (fetched.bytes + least_bytes > limit && !wanted_.empty()))
          return Step::stop;
        is_in_reach = vicinity == nullptr || vicinity->holds(extent);
        if (!is_in_reach) return Step::stop;
        if (extent.is_page()) return Step::descend;
        wanted_.push_back({extent, read, static_cast<uint32_t>(fetched.batches.size())});
        fetched.batches.push_back({{}, extent.first_time, extent.arrival});
        fetched.bytes += extent.bytes;
        return Step::next;
      });
  if (!is_in_reach) return false;
  if (!walked.value_or(false)) fetched.next = located.filter.selection.offsets.first;
  if (!walked) cut_short(read, fetched.batches.size(), walked.error());
  if (!located.aborts.empty() && results_[read] && !fetched.batches.empty()) {
    find_aborts(read, wanted_.back().extent.offsets.end);
  }
  return true;
}

void Fetch::find_aborts(uint32_t read, Offset end) {
  const Located& located = *reads_[read].located;
  auto found = Aborts::find(sources_, located.aborts, {located.filter.selection.offsets.first, end},
                            located.held.end);
  if (found) {
    aborts_[read] = std::move(*found);
  } else {
    cut_short(read, 0, found.error());
  }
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
        block_bytes += block->buffer->size();
        blocks_.insert(place, std::move(block));
      }
    }
    wanted.block = blocks_[hint].get();
    cached_bytes += location.length;
  }
  pins_blocks_ = block_bytes <= cached_bytes * max_pinned_ratio;
  if (!pins_blocks_) copy_bytes_ = cached_bytes;
}

std::vector<Result<Fetched>> Fetch::finish(Reservation reservation) {
  if (wanted_.empty()) return std::move(results_);
  auto holdings = std::make_shared<Holdings>(
      std::move(reservation),
      sources_.tail.buffers().take(copy_bytes_ + record::read_padding_bytes));
  char* next = holdings->copies->data();
  for (const journal::Location& span : scattered_spans_)
    sources_.read_ahead(span, Access::scattered);
  for (const Run& run : runs_) load(run, next, *holdings);
  for (const Wanted& wanted : wanted_) {
    if (wanted.block == nullptr) continue;
    ByteView bytes = wanted.block->view(wanted.extent.location);
    if (!pins_blocks_) {
      bytes = {next, bytes.copy(next, bytes.size())};
      next += bytes.size();
    }
    deliver(wanted, bytes);
  }
  if (pins_blocks_) holdings->pins.insert(holdings->pins.end(), blocks_.begin(), blocks_.end());
  std::memset(next, 0, record::read_padding_bytes);
  for (uint32_t read = 0; read < results_.size(); ++read) {
    if (!results_[read] || results_[read]->batches.empty()) continue;
    results_[read]->pins.push_back(holdings);
    conclude(read);
  }
  return std::move(results_);
}

void Fetch::conclude(uint32_t read) {
  Fetched& fetched = *results_[read];
  fetched.next = record::Batch(fetched.batches.back().bytes).end_offset();
  if (isolation_ == Isolation::stable) fetched.aborted = aborts_[read].list();
  if (isolation_ != Isolation::committed) return;
  aborts_[read].add_undecided(reads_[read].located->filter.cut, reads_[read].key);
  std::erase_if(fetched.batches, [&](const StoredBatch& stored) {
    const record::Batch batch(stored.bytes);
    const bool is_hidden = batch.is_control() || aborts_[read].holds(batch);
    if (is_hidden) fetched.bytes -= stored.bytes.size();
    return is_hidden;
  });
}

void Fetch::load(const Run& run, char*& next, Holdings& holdings) {
  const journal::Location& location = run.location;
  const char* data = next;
  Status read;
  if (run.is_lent) {
    read = sources_.history.lend(location).transform([&](HistoryCache::Lent lent) {
      data = lent.bytes.data();
      if (holdings.pins.empty() || holdings.pins.back() != lent.pin)
        holdings.pins.push_back(std::move(lent.pin));
    });
  } else {
    read = sources_.read(location, std::exchange(next, next + location.length), run.access);
  }
  bool is_damaged = false;
  for (const Wanted* wanted : run.batches) {
    const journal::Location& own = wanted->extent.location;
    const ByteView bytes(read ? data + (own.position - location.position) : data,
                         read ? own.length : 0);
    const Status verified = read.and_then([&] { return sources_.verify(wanted->extent, bytes); });
    if (verified) {
      deliver(*wanted, bytes);
    } else {
      cut_short(wanted->read, wanted->batch, verified.error());
      is_damaged |= verified.error().code == ErrorCode::damaged;
    }
  }
  if (is_damaged) sources_.forget(location.file);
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
