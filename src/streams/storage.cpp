#include "streams/storage.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/document.hpp"
#include "shard/join.hpp"
#include "shard/object_names.hpp"
#include "streams/local_storage.hpp"

namespace weir::streams {
namespace {

constexpr unsigned max_shards = 1024;
/// Positions within a file have 32 bits, and a file ends after the record that passes its size.
constexpr size_t max_file_bytes = 1 * gib;
constexpr unsigned max_recovery_threads = 8;
constexpr auto ownership_check_interval = std::chrono::seconds(1);

Status check(const Options& options) {
  if (options.shard_count < 1 || options.shard_count > max_shards) {
    return fail(ErrorCode::invalid_argument, "--shards must be from 1 to {}", max_shards);
  }
  if (options.journal_file_bytes < sector_bytes || options.journal_file_bytes > max_file_bytes ||
      options.limits.max_batch_bytes > max_file_bytes) {
    return fail(ErrorCode::invalid_argument,
                "a journal file must be from 4 KiB to 1 GiB, and a batch 1 GiB at most");
  }
  if (options.default_partitions < 1 ||
      options.default_partitions > options.limits.max_partitions) {
    return fail(ErrorCode::invalid_argument, "--default-partitions must be from 1 to {}",
                options.limits.max_partitions);
  }
  return {};
}

/// The cache spans each shard's open file at least, which would otherwise be read by the sector.
std::shared_ptr<journal::TailCache> make_tail_cache(Runtime& runtime, MemoryBudget& memory,
                                                    const Options& options) {
  const size_t shard_bytes =
      std::min(options.journal_file_bytes, memory.cache_bytes() / options.shard_count);
  // Large blocks mean few, large writes, but the open ones must be a small part of the cache.
  const size_t block_bytes = std::bit_floor(std::clamp(shard_bytes / 4, 4 * sector_bytes, 4 * mib));
  return std::make_shared<journal::TailCache>(runtime, memory, shard_bytes * options.shard_count,
                                              block_bytes);
}

}  // namespace

Result<std::unique_ptr<Storage>> Storage::open(Runtime& runtime, Disk& disk, MemoryBudget& memory,
                                               Options& options) {
  WEIR_TRY(check(options));
  WEIR_LET(data, DataDirectory::open(runtime, disk, options));
  WEIR_TRY(set_up_local_storage(runtime, disk, memory, options, data.store));
  std::unique_ptr<Storage> storage(new Storage(runtime, disk, memory, options, std::move(data)));
  storage->directory_.backlog().set_limit(backlog_limit_bytes(options));
  WEIR_LET(points, storage->find_shards(options.shard_count));
  WEIR_TRY(storage->open_shards(points));
  // A new shard is in a manifest before it takes a write, so that its loss cannot go unnoticed.
  if (const shard::RestorePoint& last = storage->started_from_;
      points.size() > last.shards.size()) {
    WEIR_TRY(storage->data_.ownership->publish(
        last.shards.empty() ? runtime.wall_time() : last.time, std::move(points)));
  }
  storage->watch_ownership(options.on_failure);
  storage->archiver_.hold_time(storage->data_.is_adopting);
  storage->archiver_.start(storage->shards_);
  return storage;
}

Storage::Storage(Runtime& runtime, Disk& disk, MemoryBudget& memory, const Options& options,
                 DataDirectory data)
    : runtime_(runtime),
      disk_(disk),
      data_(std::move(data)),
      started_from_(data_.ownership->latest()),
      store_(*data_.store, *data_.ownership),
      directory_(disk, data_.journal_path, data_.identity.journal_salt, options.disk_reserve_bytes),
      tail_(make_tail_cache(runtime, memory, options)),
      archiver_(runtime, directory_, *data_.store, *data_.ownership),
      ownership_thread_(runtime.make_executor("weir-owner", 1)),
      services_{{runtime, directory_, *tail_, clock_, options.journal_file_bytes},
                archiver_,
                {options.journal_file_age, options.on_failure}},
      reader_(services_.journal, store_, memory) {}

Storage::~Storage() {
  stop();
  tail_->clear();
}

Result<std::vector<shard::ShardPoint>> Storage::find_shards(unsigned wanted_count) {
  std::vector<shard::ShardPoint> points = started_from_.shards;
  WEIR_LET(files, directory_.list());
  for (const shard::ShardPoint& point : points) {
    const journal::FileId next = point.position.next_file;
    if (std::ranges::contains(files, next)) continue;
    WEIR_TRY(data_.is_adopting ? directory_.create(next) : check_nothing_is_uncovered(next));
  }
  if (!files.empty())
    wanted_count = std::max(wanted_count, std::min(files.back().shard.value + 1, max_shards));
  for (ShardId id(points.size()); id.value < wanted_count; id = id + 1) {
    // An earlier Weir began each shard with file 0.
    journal::FileId first{id};
    if (!std::ranges::contains(files, first)) first.number = started_from_.number_limit;
    if (!std::ranges::contains(files, first)) {
      WEIR_TRY(check_nothing_is_uncovered({id}));
      // Otherwise recovery would take the files that it has for leftovers.
      if (std::ranges::contains(files, id, &journal::FileId::shard)) {
        return damaged(store_.describe(shard::manifests_folder),
                       fmt::format("no manifest has shard {}, which has journal files", id));
      }
      WEIR_TRY(directory_.create(first));
    }
    points.push_back({{first}});
  }
  return points;
}

Status Storage::check_nothing_is_uncovered(journal::FileId first) {
  // A file leaves the journal only after a manifest covers it, so going on would overwrite history.
  WEIR_LET(names, store_.list(shard::objects_folder));
  for (const std::string& name : names) {
    const auto file = shard::parse_object_name(name);
    if (!file) continue;
    if (!started_from_.shards.empty() && (file->shard != first.shard || *file < first)) continue;
    return damaged(store_.describe(shard::manifests_folder),
                   fmt::format("the latest manifest is missing, for none covers {}",
                               store_.describe(shard::object_name(*file))));
  }
  return {};
}

Status Storage::open_shards(const std::vector<shard::ShardPoint>& points) {
  for (const shard::ShardPoint& point : points) archiver_.add_shard(point);
  const unsigned count = shard_count_ = points.size();
  shards_.resize(count);
  const auto threads =
      runtime_.make_executor("weir-recover", std::min(count, max_recovery_threads));
  return shard::await_all(runtime_, count, [&](unsigned index, Callback<Status> done) {
    threads->post([this, id = ShardId(index), done = std::move(done)]() mutable {
      done(shard::Shard::open(services_, id).transform([&](auto&& shard) {
        shards_[id.value] = std::forward<decltype(shard)>(shard);
      }));
    });
  });
}

void Storage::watch_ownership(std::function<void(const Error&)> on_failure) {
  data_.ownership->when_lost([this, on_failure = std::move(on_failure)](const Error& loss) {
    for (const auto& shard : shards_) shard->refuse_more();
    if (on_failure) on_failure(loss);
  });
  check_ownership_later();
}

void Storage::check_ownership_later() {
  ownership_thread_->post_after(ownership_check_interval, [this] {
    // If tier 2 is down, the archiver says so.
    std::ignore = data_.ownership->check();
    if (data_.ownership->status()) check_ownership_later();
  });
}

Status Storage::end_adoption(ProducerId first_producer) {
  archiver_.hold_time(false);
  return data_.end_adoption(disk_, first_producer);
}

Status Storage::check_space() {
  return directory_.hold_reserve().transform_error(journal::explain_shortage);
}

void Storage::checkpoint(Callback<Status> done) { archiver_.checkpoint(std::move(done)); }

Status Storage::retire_shards(unsigned count) {
  if (count >= shard_count_) return {};
  for (unsigned id = count; id < shard_count_; ++id) shards_[id]->refuse_more();
  Status status =
      runtime_.await<Status>([&](auto done) { archiver_.retire(count, std::move(done)); });
  for (unsigned id = count; id < shard_count_; ++id) shards_[id]->stop();
  if (count > 0) shard_count_ = count;
  return status;
}

void Storage::stop() {
  for (const auto& shard : shards_) {
    if (shard) shard->stop();
  }
  archiver_.stop();
  ownership_thread_->stop();
  reader_.stop();
}

}  // namespace weir::streams
