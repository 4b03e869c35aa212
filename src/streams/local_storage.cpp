#include "streams/local_storage.hpp"

#include <algorithm>
#include <array>

#include "base/log.hpp"
#include "shard/object_names.hpp"
#include "streams/streams_state.hpp"
#include "tier2/cached_store.hpp"

namespace weir::streams {
namespace {

constexpr auto sweep_interval = std::chrono::hours(1);
constexpr std::array swept_folders = {"objects", "checkpoints", "manifests",
                                      "lake",    "iceberg",     "inference"};
/// Each shard's part of the journal has room for this many files.
constexpr uint64_t files_per_shard = 8;

/// Journal files and packs are both written in the order of their numbers.
std::optional<std::string> next_raw_object(const std::string& name) {
  const auto file = shard::parse_object_name(std::string_view(name).substr(name.find('/') + 1));
  return file.transform([](journal::FileId id) { return shard::object_name(id.next()); });
}

/// A remote tier 2 behind its cache. Nobody sees what belongs to no object there, but it is paid
/// for.
class SweptStore final : public tier2::CachedStore {
 public:
  SweptStore(Runtime& runtime, Disk& disk, MemoryBudget& memory,
             std::shared_ptr<tier2::ObjectStore> remote, const Settings& settings)
      : CachedStore(runtime, disk, memory, std::move(remote), settings),
        thread_(runtime.make_executor("weir-sweep", 1, Urgency::background)) {
    thread_->post([this] { sweep_all(); });
  }
  ~SweptStore() override { thread_->stop(); }

 private:
  void sweep_all() {
    Status swept;
    for (const char* const folder : swept_folders) {
      if (swept) swept = sweep(folder);
    }
    if (!swept) {
      log::warning("cannot clear unfinished uploads and old versions out of tier 2",
                   {{"error", swept.error().message}});
    }
    thread_->post_after(sweep_interval, [this] { sweep_all(); });
  }

  std::unique_ptr<Executor> thread_;
};

uint64_t cache_share_bytes(const Options& options) {
  return options.remote_tier2 ? options.local_storage_bytes / 2 : 0;
}

uint64_t journal_share_bytes(const Options& options) {
  const uint64_t bytes = options.local_storage_bytes - cache_share_bytes(options);
  return bytes - std::min<uint64_t>(options.disk_reserve_bytes, bytes / 4);
}

/// A disk that filled would refuse writes, where they should wait.
Status fit_to_free_space(Disk& disk, Options& options) {
  WEIR_LET(space, disk.space(options.data_directory));
  const uint64_t usable_bytes = std::max<uint64_t>(space.free_bytes / 4 * 3, 16 * mib);
  if (usable_bytes < options.local_storage_bytes) {
    options.local_storage_bytes = usable_bytes;
    log::info("the disk has less room than --local-storage, so less is used",
              {{"local_storage_bytes", usable_bytes}});
  }
  return {};
}

}  // namespace

Status set_up_local_storage(Runtime& runtime, Disk& disk, MemoryBudget& memory, Options& options,
                            std::shared_ptr<tier2::ObjectStore>& store) {
  const std::string folder = options.data_directory + "/cache";
  WEIR_TRY(tier2::CacheFiles::clear(disk, folder));
  if (options.remote_tier2) {
    WEIR_TRY(disk.make_directory(folder));
    WEIR_TRY(fit_to_free_space(disk, options));
    store = std::make_shared<SweptStore>(
        runtime, disk, memory, store,
        tier2::CachedStore::Settings{folder, cache_share_bytes(options), next_raw_object});
  }
  const uint64_t file_bytes = round_up(
      journal_share_bytes(options) / files_per_shard / options.shard_count + 1, sector_bytes);
  if (file_bytes < options.journal_file_bytes) {
    options.journal_file_bytes = file_bytes;
    log::info("journal files are made smaller, to fit --local-storage",
              {{"journal_file_bytes", file_bytes}});
  }
  return {};
}

uint64_t backlog_limit_bytes(const Options& options) {
  // Space is allocated ahead of the writer, up to a file's size.
  const uint64_t open_bytes = uint64_t{2} * options.journal_file_bytes * options.shard_count;
  return journal_share_bytes(options) - std::min(open_bytes, journal_share_bytes(options));
}

void stop_waiting_for_tier2(Streams& streams) {
  streams.store().stop_waiting();
  streams.state().storage->reader().sources().directory.backlog().set_limit(UINT64_MAX);
}

}  // namespace weir::streams
