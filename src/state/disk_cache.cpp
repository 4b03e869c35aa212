#include "state/disk_cache.hpp"

#include <fmt/format.h>
#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/perf_context.h>
#include <rocksdb/table.h>

#include <absl/cleanup/cleanup.h>
#include <rocksdb/utilities/checkpoint.h>
#include <filesystem>
#include <thread>

namespace weir::state {
namespace {

constexpr size_t place_bytes = sizeof(uint64_t) + 1;
constexpr const char* image_name = "image";
constexpr const char* next_image_name = "next-image";
/// No chain has so short a key. Another form of chains or notes needs another.
constexpr const char* note_key = "note 1";

void remove_quietly(const std::filesystem::path& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

/// A crash must not leave half of it.
void remove_image(const std::filesystem::path& directory) {
  std::error_code failure;
  std::filesystem::rename(directory / image_name, directory / "old-image", failure);
  if (!failure) remove_quietly(directory / "old-image");
}

Bytes disk_key(Place place, ByteView key) {
  Bytes whole(place_bytes, static_cast<char>(place.lane.value));
  store_big_endian(whole.data(), place.space.value);
  return whole.append(key);
}

rocksdb::Options disk_options(size_t memory_bytes) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(std::max(memory_bytes / 2, mib), 2);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // Indexes and filters grow with the data, so they are cached in pieces like the rest.
  table.cache_index_and_filter_blocks = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  table.pin_l0_filter_and_index_blocks_in_cache = true;

  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.create_if_missing = true;
  options.write_buffer_size = std::clamp(memory_bytes / 4, mib, 64 * mib);
  // Levels would rewrite each byte several times as often.
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.level0_file_num_compaction_trigger = 6;
  options.compaction_options_universal.max_size_amplification_percent = 100;
  // Only the last level is large, and the others are soon written again.
  options.compression = rocksdb::kNoCompression;
  options.bottommost_compression = rocksdb::kLZ4Compression;
  options.avoid_flush_during_shutdown = true;
  options.max_open_files = 256;
  options.info_log_level = rocksdb::ERROR_LEVEL;
  options.max_log_file_size = mib;
  options.keep_log_file_num = 1;
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

rocksdb::WriteOptions unlogged() {
  rocksdb::WriteOptions options;
  options.disableWAL = true;
  return options;
}

}  // namespace

struct DiskCache::Files {
  ~Files() {
    database.reset();
    remove_quietly(directory);
  }

  void check(const rocksdb::Status& status) const {
    if (status.ok()) return;
    // It shares their files, and so any damage.
    remove_image(directory.parent_path());
    throw std::runtime_error(
        fmt::format("the cache of tables in {} failed: {}", directory.string(), status.ToString()));
  }

  void write(rocksdb::WriteBatch& batch) const {
    rocksdb::Status status = database->Write(unlogged(), &batch);
    // It refuses all writes after one failure, such as that of a disk that was full.
    if (!status.ok() && database->Resume().ok()) status = database->Write(unlogged(), &batch);
    check(status);
    batch.Clear();
  }

  void copy_to(const std::filesystem::path& image) const {
    remove_quietly(image);
    rocksdb::Checkpoint* made = nullptr;
    check(rocksdb::Checkpoint::Create(database.get(), &made));
    check(std::unique_ptr<rocksdb::Checkpoint>(made)->CreateCheckpoint(image));
  }

  std::filesystem::path directory;
  std::unique_ptr<rocksdb::DB> database;
};

DiskCache::DiskCache(std::string directory, MemoryBudget& memory, size_t memory_bytes)
    : directory_(std::move(directory)), memory_(memory), memory_bytes_(memory_bytes) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(directory_, ignored)) {
    if (entry.path().filename() != image_name) remove_quietly(entry.path());
  }
}

DiskCache::~DiskCache() = default;

auto DiskCache::files() const -> std::shared_ptr<Files> {
  const std::scoped_lock lock(mutex_);
  return files_;
}

auto DiskCache::create(bool is_from_image) -> std::shared_ptr<Files> {
  auto made = std::make_shared<Files>();
  made->directory = directory_ / std::to_string(++generation_);
  if (is_from_image) std::filesystem::rename(directory_ / image_name, made->directory);
  std::filesystem::create_directories(made->directory);
  made->check(rocksdb::DB::Open(disk_options(memory_bytes_), made->directory, &made->database));
  return made;
}

Chain DiskCache::get(Place place, ByteView key) const {
  const auto open = files();
  if (!open) return {};
  Bytes encoded;
  const rocksdb::Status status = open->database->Get({}, disk_key(place, key), &encoded);
  if (status.IsNotFound()) return {};
  open->check(status);
  return Chain::decode(encoded);
}

size_t DiskCache::walk(Place place, const Stretch& stretch,
                       absl::FunctionRef<bool(ByteView, const Chain&)> visit) const {
  const auto open = files();
  if (!open) return 0;
  const Bytes least = disk_key(place, stretch.least);
  const Bytes end = disk_key(place, stretch.end);
  const rocksdb::Slice lower(least);
  const rocksdb::Slice upper(end);
  rocksdb::ReadOptions options;
  options.iterate_lower_bound = &lower;
  options.iterate_upper_bound = &upper;
  const std::unique_ptr<rocksdb::Iterator> at(open->database->NewIterator(options));

  const bool is_forward = stretch.direction == Direction::forward;
  rocksdb::SetPerfLevel(rocksdb::PerfLevel::kEnableCount);
  const uint64_t& erasures_passed = rocksdb::get_perf_context()->internal_delete_skipped_count;
  const uint64_t passed_before = erasures_passed;
  is_forward ? at->SeekToFirst() : at->SeekToLast();
  const size_t leading = erasures_passed - passed_before;
  while (at->Valid() && visit(at->key().ToStringView().substr(place_bytes),
                              Chain::decode(at->value().ToStringView()))) {
    is_forward ? at->Next() : at->Prev();
  }
  open->check(at->status());
  return leading;
}

void DiskCache::adopt(std::shared_ptr<Files> opened) {
  reservation_ = memory_.overdraw(memory_bytes_);
  const std::scoped_lock lock(mutex_);
  files_ = std::move(opened);
  is_open_ = true;
}

void DiskCache::write(Place place, const std::vector<Entry>& entries) {
  if (!is_open_) adopt(create());
  rocksdb::WriteBatch batch;
  for (const Entry& entry : entries) {
    if (!entry.chain) continue;
    const Bytes key = disk_key(place, entry.key);
    files_->check(entry.chain->empty() ? batch.Delete(key) : batch.Put(key, *entry.chain));
  }
  files_->write(batch);
}

void DiskCache::drop(Place place) {
  if (!is_open_) return;
  rocksdb::WriteBatch batch;
  files_->check(
      batch.DeleteRange(disk_key(place, {}), disk_key({place.space, place.lane + 1}, {})));
  files_->write(batch);
}

void DiskCache::rewrite(const Readers& readers) {
  if (!is_open_) return;
  std::shared_ptr<Files> other = create();
  {
    rocksdb::ReadOptions options;
    options.fill_cache = false;
    const std::unique_ptr<rocksdb::Iterator> at(files_->database->NewIterator(options));
    rocksdb::WriteBatch batch;
    Bytes encoded;
    for (at->SeekToFirst(); at->Valid(); at->Next()) {
      if (at->key() == note_key) continue;
      Chain chain = Chain::decode(at->value().ToStringView());
      chain.prune(readers);
      if (chain.is_empty()) continue;
      chain.encode(encoded);
      other->check(batch.Put(at->key(), encoded));
      if (batch.GetDataSize() > 256 * kib) other->write(batch);
    }
    files_->check(at->status());
    other->write(batch);
  }
  {
    const std::scoped_lock lock(mutex_);
    files_.swap(other);
  }
  // A reader has them for one short read.
  while (other.use_count() > 1) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  other->database.reset();
  std::filesystem::remove_all(other->directory);
}

void DiskCache::prepare_image(ByteView note) {
  files_->check(files_->database->Put(unlogged(), note_key, note));
  const absl::Cleanup forget_note = [this] {
    std::ignore = files_->database->Delete(unlogged(), note_key);
  };
  files_->copy_to(directory_ / next_image_name);
}

void DiskCache::keep_image() {
  remove_image(directory_);
  std::filesystem::rename(directory_ / next_image_name, directory_ / image_name);
}

void DiskCache::discard_image() {
  remove_quietly(directory_ / next_image_name);
  remove_image(directory_);
}

bool DiskCache::open_image(absl::FunctionRef<bool(ByteView)> accepts) {
  if (!std::filesystem::exists(directory_ / image_name)) return false;
  std::shared_ptr<Files> opened = create(true);
  Bytes note;
  if (!opened->database->Get({}, note_key, &note).ok() || !accepts(note)) return false;
  // The files that are open will change, and a crash may come before the next image.
  opened->copy_to(directory_ / next_image_name);
  keep_image();
  opened->check(opened->database->Delete(unlogged(), note_key));
  adopt(std::move(opened));
  return true;
}

}  // namespace weir::state
