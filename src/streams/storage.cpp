#include "streams/storage.hpp"

#include <algorithm>

#include "shard/join.hpp"

namespace weir::streams {
namespace {

constexpr unsigned max_shards = 1024;
/// Positions within a file have 32 bits, and a file ends after the record that passes its size.
constexpr size_t max_file_bytes = 1 * gib;
constexpr unsigned max_recovery_threads = 8;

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
                                               const Options& options) {
  WEIR_TRY(check(options));
  WEIR_LET(data, DataDirectory::open(runtime, disk, options.data_directory, options.tier2_directory,
                                     options.remote_tier2));
  std::unique_ptr<Storage> storage(new Storage(runtime, disk, memory, options, std::move(data)));

  WEIR_LET(stored, shard::Checkpoints::list_shards(*storage->data_.store));
  WEIR_LET(files, storage->directory_.list());
  for (const journal::FileId file : files) stored.push_back(file.shard);
  unsigned count = options.shard_count;
  for (const ShardId shard : stored) count = std::max(count, std::min(shard.value + 1, max_shards));
  WEIR_TRY(storage->open_shards(count));
  return storage;
}

Storage::Storage(Runtime& runtime, Disk& disk, MemoryBudget& memory, const Options& options,
                 DataDirectory data)
    : runtime_(runtime),
      disk_(disk),
      data_(std::move(data)),
      directory_(disk, data_.journal_path, data_.identity.journal_salt, options.disk_reserve_bytes),
      tail_(make_tail_cache(runtime, memory, options)),
      archive_thread_(runtime.make_executor("weir-tier2", 1)),
      services_{{runtime, directory_, *tail_, clock_, options.journal_file_bytes},
                *data_.store,
                *archive_thread_,
                {options.journal_file_age, options.on_failure}},
      reader_(services_.journal, *data_.store, memory) {}

Storage::~Storage() {
  stop();
  tail_->clear();
}

Status Storage::open_shards(unsigned count) {
  shard_count_ = count;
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

Status Storage::check_space() {
  return directory_.hold_reserve().transform_error(journal::explain_shortage);
}

void Storage::checkpoint(Callback<Status> done) {
  shard::join_all(
      shard_count_,
      [this](unsigned index, auto one) { shards_[index]->checkpoint(std::move(one)); },
      std::move(done));
}

Status Storage::retire_shards(unsigned count) {
  Status status =
      shard::await_all(runtime_, shard_count_ - count, [&](unsigned index, Callback<Status> done) {
        shards_[count + index]->close(std::move(done));
      });
  // They are kept until the end, because the archive thread may still have a retry of theirs.
  for (unsigned id = count; id < shard_count_; ++id) shards_[id]->stop();
  if (count > 0) shard_count_ = count;
  return status;
}

void Storage::stop() {
  for (const auto& shard : shards_) {
    if (shard) shard->stop();
  }
  archive_thread_->stop();
  reader_.stop();
}

}  // namespace weir::streams
