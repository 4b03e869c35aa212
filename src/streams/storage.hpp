#pragma once

#include <memory>
#include <vector>

#include "shard/cuts.hpp"
#include "shard/reader.hpp"
#include "shard/shard.hpp"
#include "streams/data_directory.hpp"
#include "streams/streams.hpp"

namespace weir::streams {

/// The shards of one data directory and what they share. Thread-safe once it is open.
class Storage {
 public:
  /// Recovers every shard that is wanted or that holds data, side by side. Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Storage>> open(Runtime& runtime, Disk& disk,
                                                             MemoryBudget& memory,
                                                             const Options& options);
  ~Storage();

  [[nodiscard]] const Identity& identity() const { return data_.identity; }
  [[nodiscard]] tier2::ObjectStore& store() const { return *data_.store; }
  [[nodiscard]] shard::Cuts& cuts() { return cuts_; }
  [[nodiscard]] shard::Reader& reader() { return reader_; }
  [[nodiscard]] shard::Shard& shard(ShardId id) { return *shards_.at(id.value); }
  [[nodiscard]] std::span<const std::unique_ptr<shard::Shard>> shards() const {
    return std::span(shards_).first(shard_count_);
  }
  /// The shards in use have the ids below this.
  [[nodiscard]] unsigned shard_count() const { return shard_count_; }

  [[nodiscard]] Result<DiskSpace> disk_space() const { return disk_.space(data_.journal_path); }
  /// Fails if the disk is too full for users' writes. Blocks.
  [[nodiscard]] Status check_space();
  /// Brings all that has been written to tier 2, and under a manifest.
  void checkpoint(Callback<Status> done);
  /// Closes the shards from `count` on, which must own nothing. Their objects stay. Blocks.
  [[nodiscard]] Status retire_shards(unsigned count);
  /// Ends all threads. Callbacks that are still due are never called.
  void stop();

 private:
  Storage(Runtime& runtime, Disk& disk, MemoryBudget& memory, const Options& options,
          DataDirectory data);

  [[nodiscard]] Status open_shards(unsigned count);

  Runtime& runtime_;
  Disk& disk_;
  DataDirectory data_;
  journal::Directory directory_;
  std::shared_ptr<journal::TailCache> tail_;
  journal::LogicalClock clock_;
  shard::Cuts cuts_{clock_};
  std::unique_ptr<Executor> archive_thread_;
  const shard::Shard::Services services_;
  shard::Reader reader_;
  std::vector<std::unique_ptr<shard::Shard>> shards_;
  unsigned shard_count_ = 0;
};

}  // namespace weir::streams
