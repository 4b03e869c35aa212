#include "shard/reader.hpp"

#include <algorithm>

#include "shard/time_search.hpp"

namespace weir::shard {
namespace {

/// They mostly wait for a disk, so there are more than there need be cores.
constexpr unsigned reader_threads = 4;
constexpr unsigned remote_reader_threads = 8;
/// With more waiting, the readers would get there first.
constexpr int max_queued_read_aheads = 8;
/// Each partition has a place of its own in the packs. With more, what is decompressed ahead would
/// leave the history cache unread.
constexpr ptrdiff_t max_places_unpacked_ahead = 2;
/// The most that a shard's thread copies for a reader.
constexpr size_t max_inline_copy_bytes = 256 * kib;

void add_to_slices(std::vector<Slice>& slices, PartitionId partition, const Extent& extent,
                   size_t slice_bytes, bool spans_gaps) {
  if (slices.empty() || slices.back().partition != partition ||
      slices.back().bytes >= slice_bytes ||
      (slices.back().offsets.end != extent.offsets.first && !spans_gaps)) {
    slices.push_back({partition, extent.offsets, extent.timestamps, extent.bytes});
    return;
  }
  Slice& slice = slices.back();
  slice.offsets.end = extent.offsets.end;
  slice.timestamps = spanning(slice.timestamps, extent.timestamps);
  slice.bytes += extent.bytes;
}

/// Nothing if it needs an index page from beyond the vicinity, if there is one.
std::optional<Result<std::vector<Slice>>> make_slices(
    const Sources& sources, const std::vector<Result<Located>>& partitions, size_t slice_bytes,
    Vicinity* vicinity) {
  std::vector<Slice> slices;
  PartitionId partition;
  for (const Result<Located>& located : partitions) {
    if (!located) return std::unexpected(located.error());
    // Unless batches are skipped by time, a gap is compaction's and hides nothing.
    const bool spans_gaps = located->filter.selection.timestamps == record::TimestampRange();
    const auto visit = [&](const Extent& extent) {
      if (extent.is_page() && (extent.bytes > slice_bytes || !located->filter.covers(extent))) {
        return vicinity == nullptr || vicinity->holds(extent) ? Step::descend : Step::stop;
      }
      add_to_slices(slices, partition, extent, slice_bytes, spans_gaps);
      // A trim may fall inside a batch, and a read may not start below it.
      slices.back().offsets.first = std::max(slices.back().offsets.first, located->held.first);
      return Step::next;
    };
    WEIR_LET(is_whole, sources.walk(located->extents, located->filter, visit));
    if (!is_whole) return std::nullopt;
    partition = partition + 1;
  }
  return slices;
}

}  // namespace

Reader::Reader(const journal::Surroundings& journal, tier2::ObjectStore& store,
               MemoryBudget& memory)
    : objects_(store, memory),
      history_(objects_, memory, journal.tail.buffers()),
      pages_(memory),
      sources_{journal.tail, journal.directory, history_, pages_, objects_, store},
      memory_(memory),
      threads_(journal.runtime.make_executor("weir-read", reader_threads, Urgency::background)),
      tier2_threads_(journal.runtime.make_executor(
          "weir-history", store.is_remote() ? remote_reader_threads : reader_threads,
          Urgency::background)),
      read_ahead_thread_(journal.runtime.make_executor("weir-read-ahead", 1)) {}

Reader::~Reader() { stop(); }

void Reader::stop() {
  threads_->stop();
  tier2_threads_->stop();
  read_ahead_thread_->stop();
}

Pin Reader::begin_read() {
  const std::scoped_lock lock(generation_mutex_);
  return generation_;
}

void Reader::after_reads(Job done) {
  std::shared_ptr<Generation> ending = std::make_shared<Generation>();
  const std::scoped_lock lock(generation_mutex_);
  std::swap(ending, generation_);
  ending->ended = std::move(done);
}

void Reader::read(std::vector<Read> reads, size_t max_bytes, Isolation isolation,
                  Fetch::Done done) {
  auto fetch = std::make_unique<Fetch>(
      sources_, std::move(reads), std::min(max_bytes, memory_.largest_wait_bytes() / 3), isolation);
  if (!fetch->plans_slowly()) return plan(std::move(fetch), Place::shard, std::move(done));
  threads_->post([this, fetch = std::move(fetch), done = std::move(done)]() mutable {
    plan(std::move(fetch), Place::local_thread, std::move(done));
  });
}

void Reader::plan(std::unique_ptr<Fetch> fetch, Place place, Fetch::Done done) {
  if (fetch->plan_locally()) return run(std::move(fetch), place, std::move(done));
  tier2_threads_->post([this, fetch = std::move(fetch), done = std::move(done)]() mutable {
    // Reads that wait for a network hold an eighth of the memory at most, and queued ones none.
    fetch->plan_with_tier2(sources_.store.is_remote()
                               ? memory_.capacity_bytes() / 8 / remote_reader_threads
                               : SIZE_MAX);
    run(std::move(fetch), Place::tier2_thread, std::move(done));
  });
}

void Reader::run(std::unique_ptr<Fetch> fetch, Place place, Fetch::Done done) {
  const auto needed_bytes = [&] {
    return std::min(fetch->copy_bytes(), memory_.largest_wait_bytes());
  };
  auto reservation = needed_bytes() == 0 ? Reservation() : memory_.try_reserve(needed_bytes());
  if (reservation &&
      (place != Place::shard || (!fetch->is_cold() && needed_bytes() <= max_inline_copy_bytes))) {
    return finish(*fetch, std::move(*reservation), std::move(done));
  }
  if (!reservation) fetch->do_without_cache();
  const size_t bytes = needed_bytes();
  auto finish_on_own_thread =
      [this, threads = std::weak_ptr(place == Place::tier2_thread ? tier2_threads_ : threads_),
       fetch = std::move(fetch), done = std::move(done)](Reservation granted) mutable {
        const auto alive = threads.lock();
        if (!alive) return;
        alive->post([this, fetch = std::move(fetch), done = std::move(done),
                     granted = std::move(granted)]() mutable {
          finish(*fetch, std::move(granted), std::move(done));
        });
      };
  if (reservation) return finish_on_own_thread(std::move(*reservation));
  memory_.reserve(bytes, std::move(finish_on_own_thread));
}

void Reader::finish(Fetch& fetch, Reservation reservation, Fetch::Done done) {
  // The disk works on the next call while this one is copied, verified and sent.
  const bool is_spread =
      std::ranges::count_if(fetch.upcoming(), is_compressed, &journal::Location::file) >
      max_places_unpacked_ahead;
  const Access access = is_spread ? Access::scattered : Access::sequential;
  for (const journal::Location& next : fetch.upcoming()) {
    if (queued_read_aheads_ >= max_queued_read_aheads) break;
    ++queued_read_aheads_;
    read_ahead_thread_->post([this, next, access] {
      sources_.read_ahead(next, access);
      --queued_read_aheads_;
    });
  }
  done(fetch.finish(std::move(reservation)));
}

void Reader::slice(std::vector<Result<Located>> partitions, size_t slice_bytes,
                   Callback<Result<std::vector<Slice>>> done) {
  threads_->post(
      [this, partitions = std::move(partitions), slice_bytes, done = std::move(done)]() mutable {
        Vicinity vicinity(sources_);
        if (auto slices = make_slices(sources_, partitions, slice_bytes, &vicinity))
          return done(std::move(*slices));
        tier2_threads_->post([this, partitions = std::move(partitions), slice_bytes,
                              done = std::move(done)]() mutable {
          done(*make_slices(sources_, partitions, slice_bytes, nullptr));
        });
      });
}

void Reader::find_timestamp(Located located, std::optional<Timestamp> least,
                            Callback<Result<std::optional<TimedOffset>>> done) {
  tier2_threads_->post([this, located = std::move(located), least,
                        done = std::move(done)]() mutable {
    done(least ? first_at_or_after(sources_, located, *least) : first_greatest(sources_, located));
  });
}

}  // namespace weir::shard
