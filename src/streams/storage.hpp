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
  /// Recovers every shard that is wanted or that holds data, side by side. It lowers the sizes
  /// in `options` that do not fit the local storage. Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Storage>> open(Runtime& runtime, Disk& disk,
                                                             MemoryBudget& memory,
                                                             Options& options);
  ~Storage();

  [[nodiscard]] const Identity& identity() const { return data_.identity; }
  [[nodiscard]] const DataDirectory& data() const { return data_; }
  [[nodiscard]] Disk& disk() const { return disk_; }
  /// It refuses changes once another server has adopted tier 2.
  [[nodiscard]] tier2::ObjectStore& store() { return store_; }
  [[nodiscard]] shard::Archiver& archiver() { return archiver_; }
  [[nodiscard]] shard::Cuts& cuts() { return cuts_; }
  [[nodiscard]] shard::Reader& reader() { return reader_; }
  [[nodiscard]] shard::Shard& shard(ShardId id) { return *shards_.at(id.value); }
  [[nodiscard]] std::span<const std::unique_ptr<shard::Shard>> shards() const {
    return std::span(shards_).first(shard_count_);
  }
  /// The shards in use have the ids below this.
  [[nodiscard]] unsigned shard_count() const { return shard_count_; }

  /// Of the restore point that it started from.
  [[nodiscard]] Timestamp point_time() const { return started_from_.time; }
  /// No earlier run has given an object this number or a higher one.
  [[nodiscard]] uint32_t first_unused_number() const { return started_from_.number_limit; }
  /// See `DataDirectory`. Blocks.
  [[nodiscard]] Status end_adoption(ProducerId first_producer);

  [[nodiscard]] Result<DiskSpace> disk_space() const { return disk_.space(data_.journal_path); }
  /// Fails if the disk is too full for users' writes. Blocks.
  [[nodiscard]] Status check_space();
  /// Brings all that has been written into tier 2's restore point.
  void checkpoint(Callback<Status> done);
  /// Closes the shards from `count` on, which must own nothing. Their objects stay. Blocks.
  [[nodiscard]] Status retire_shards(unsigned count);
  /// Ends all threads. Callbacks that are still due are never called.
  void stop();

 private:
  Storage(Runtime& runtime, Disk& disk, MemoryBudget& memory, const Options& options,
          DataDirectory data);

  /// Where each shard's recovery starts.
  [[nodiscard]] Result<std::vector<shard::ShardPoint>> find_shards(unsigned wanted_count);
  /// Fails if tier 2 has a journal file from `first` on, which no manifest covers.
  [[nodiscard]] Status check_nothing_is_uncovered(journal::FileId first);
  [[nodiscard]] Status open_shards(const std::vector<shard::ShardPoint>& points);
  void watch_ownership(std::function<void(const Error&)> on_failure);
  void check_ownership_later();

  Runtime& runtime_;
  Disk& disk_;
  DataDirectory data_;
  const shard::RestorePoint started_from_;
  shard::OwnedStore store_;
  journal::Directory directory_;
  std::shared_ptr<journal::TailCache> tail_;
  journal::LogicalClock clock_;
  shard::Cuts cuts_{clock_};
  shard::Archiver archiver_;
  /// Apart from the archiver's, which an upload can hold up for long.
  std::unique_ptr<Executor> ownership_thread_;
  const shard::Shard::Services services_;
  shard::Reader reader_;
  std::vector<std::unique_ptr<shard::Shard>> shards_;
  unsigned shard_count_ = 0;
};

}  // namespace weir::streams
