#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/disk.hpp"
#include "base/limits.hpp"
#include "base/memory.hpp"
#include "base/runtime.hpp"
#include "catalog/stream.hpp"
#include "shard/requests.hpp"

namespace weir::tier2 {
class ObjectStore;
}

namespace weir::streams {

using catalog::DeclarationHandle;
using catalog::Object;
using catalog::ObjectHandle;
using catalog::Reconfiguration;
using catalog::Settings;
using catalog::Stream;
using catalog::StreamHandle;
using shard::Appended;
using shard::Cut;
using shard::Fetched;
using shard::Holding;
using shard::Isolation;
using shard::Marker;
using shard::OffsetRange;
using shard::OpenTransaction;
using shard::PartitionKey;
using shard::ProducerState;
using shard::Revision;
using shard::Selection;
using shard::Slice;
using shard::StoredBatch;
using shard::TimedOffset;

struct Options {
  std::string data_directory;
  /// Empty means a folder in the data directory.
  std::string tier2_directory;
  /// If set, this is tier 2, and the data directory caches what is read from it.
  std::shared_ptr<tier2::ObjectStore> remote_tier2;
  /// What the journal and that cache may take of the local disk. Writers wait for room.
  uint64_t local_storage_bytes = 16 * gib;
  unsigned shard_count = 1;
  int32_t default_partitions = 1;
  Limits limits;
  /// A journal file is sealed and moved to tier 2 at this size or this age.
  size_t journal_file_bytes = 128 * mib;
  Duration journal_file_age = std::chrono::minutes(10);
  /// Disk held back so that a full server can still delete, commit offsets and checkpoint.
  size_t disk_reserve_bytes = 64 * mib;
  /// How often retention and compaction are applied, and freed space is reclaimed.
  Duration rewrite_interval = std::chrono::seconds(10);
  /// How long a journal file stays as it is in tier 2 before it is regrouped and compressed.
  Duration regroup_delay = std::chrono::seconds(30);
  /// Told, on a shard's thread, that the shard's journal has failed and takes no more writes.
  std::function<void(const Error&)> on_failure;
};

/// Names a partition in a call. The caller keeps `stream` alive until the call returns.
struct PartitionRef {
  const Stream* stream = nullptr;
  PartitionId partition;
};

struct Append {
  PartitionRef to;
  /// One record batch. It must stay valid until the append completes.
  ByteView batch;
  /// Its records were encoded under the stream's declaration, so they are not checked against it.
  bool is_known_to_fit = false;
  /// It delivers what a transaction has already committed, so no rule of the stream may refuse it.
  bool is_from_outbox = false;
};

/// A record that its stream's declaration refuses, by its place in its batch.
struct Misfit {
  int32_t index = 0;
  std::string reason;
};
/// Yields the first `most` misfits of a valid batch. It is called on any thread.
using SchemaCheck =
    std::function<Result<std::vector<Misfit>>(const Stream&, const record::Batch&, size_t most)>;

struct Read {
  PartitionRef from;
  Selection selection;
  size_t max_bytes = 1 * mib;
};

struct ReadOptions {
  Cut cut;
  /// For the whole call, shared among the reads, earlier ones first. The first batch found is
  /// returned whatever its size and the limits.
  size_t max_bytes = 64 * mib;
  Isolation isolation = Isolation::uncommitted;
};

/// A partition, and the offset that a waiting reader wants next.
struct Awaited {
  PartitionRef in;
  Offset offset;
};

/// A group has no use for a partition's records below `offset`.
struct Position {
  TenantId tenant;
  std::string group;
  PartitionKey key;
  Offset offset;
};
/// Yields the positions of all the groups of one kind.
using PositionSource = std::function<void(Callback<std::vector<Position>>)>;

enum class Removal { restorable, purge };

enum class Vacuum {
  plain,
  /// Also leaves no byte of any record that has been erased, trimmed, compacted, purged or aborted.
  full,
};

/// Some records of one partition.
struct Erasure {
  PartitionId partition;
  /// Sorted, and apart from each other.
  std::vector<OffsetRange> offsets;
};

/// A part of a listing: the first `limit` names that follow `after`.
struct Page {
  std::string_view after;
  size_t limit = SIZE_MAX;
};

/// Streams that hold the server's own state. Users can neither see nor name them.
enum class InternalStream {
  groups,
  transactions,
  queues,
  schemas,
  lake,
  iceberg,
  commits,
  checkpoints
};

/// All the streams of one server: the only door to storage for the layers above.
///
/// Thread-safe. No call blocks unless it says so. A callback runs on any thread, perhaps a shard's
/// and perhaps before the call returns, so it should only post. Results are in the order of the
/// requests. Appends made one after another by one thread reach a partition in that order.
class Streams {
 public:
  /// Locks the data directory, recovers it, and spreads segments over the shards. Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Streams>> open(Runtime& runtime, Disk& disk,
                                                             MemoryBudget& memory, Options options);
  /// Without `close`, this is a crash: callbacks that are still due are dropped.
  ~Streams();

  /// Finishes the writes under way, refuses more, and moves everything to tier 2. Blocks.
  [[nodiscard]] Status close();

  [[nodiscard]] Runtime& runtime() const;
  [[nodiscard]] MemoryBudget& memory() const;
  [[nodiscard]] const Options& options() const;
  /// Random, and fixed when the data directory is made.
  [[nodiscard]] uint64_t cluster_id() const;

  /// Null if the caller's tenant has no such stream.
  [[nodiscard]] StreamHandle find(const Caller& caller, std::string_view name) const;
  [[nodiscard]] StreamHandle find(const Caller& caller, StreamId id) const;
  [[nodiscard]] StreamHandle find(InternalStream which) const;
  /// Sorted by name. Only streams whose names start with `prefix`.
  [[nodiscard]] std::vector<StreamHandle> list(const Caller& caller, std::string_view prefix = {},
                                               Page page = {}) const;
  /// The streams of all tenants, neither dropped nor internal, to which something has been appended
  /// or from which something has been removed after `since`. With a time of zero, all that have
  /// ever had a record. It may name others too. Its cost follows the answer's size.
  void list_changed(LogicalTime since, Callback<std::vector<StreamHandle>> done);

  /// The dropped streams that can still be restored, oldest first.
  [[nodiscard]] std::vector<StreamHandle> list_dropped(const Caller& caller) const;
  [[nodiscard]] bool is_restorable(const Caller& caller, StreamId id) const;

  /// What `create` would answer now.
  [[nodiscard]] Status check_create(const Caller& caller, std::string_view name,
                                    int32_t partition_count, const Settings& settings = {}) const;
  /// Completes once the stream is durable and `find` returns it. So does `stream_exists`.
  void create(const Caller& caller, std::string name, int32_t partition_count, Settings settings,
              Callback<Result<StreamHandle>> done, DeclarationHandle declaration = nullptr);
  /// Replaces the declaration, unless it is no longer `from`, which is a `concurrent_change`.
  void declare(const Caller& caller, StreamId id, DeclarationHandle from, DeclarationHandle to,
               Callback<Status> done);
  void configure(const Caller& caller, StreamId id, Reconfiguration change, Callback<Status> done);
  /// Gives the stream `partition_count` partitions in all.
  void add_partitions(const Caller& caller, StreamId id, int32_t partition_count, bool only_checks,
                      Callback<Status> done);
  /// A purge also takes a stream that is already dropped.
  void remove(const Caller& caller, StreamId id, Removal removal, Callback<Status> done);
  /// Call once, before any change. `remove` and `configure` fail as `check` does, on any thread. It
  /// is given the stream and its new config, or null for a removal.
  using Guard = std::function<Status(const Stream&, const catalog::StreamConfig*)>;
  void guard_changes(Guard check);
  /// Brings back the stream of that name that was dropped last, with its id.
  void restore(const Caller& caller, std::string name, Callback<Result<StreamHandle>> done);
  /// Rises with every change to the catalog.
  [[nodiscard]] uint64_t catalog_version() const;

  /// Null if there is none.
  [[nodiscard]] ObjectHandle find(const Caller& caller, Object::Kind kind,
                                  std::string_view name) const;
  /// Sorted by name.
  [[nodiscard]] std::vector<ObjectHandle> list(const Caller& caller, Object::Kind kind) const;
  /// Fails as `stream_exists` if a stream has a view's name, or unless it `replaces`, if an object
  /// of the kind has the name.
  void define(const Caller& caller, Object object, bool replaces, Callback<Status> done);
  /// Fails as `not_found` if there is no such object.
  void undefine(const Caller& caller, Object::Kind kind, std::string name, Callback<Status> done);

  /// The defaults unless some were set. A group need not exist to have a config.
  [[nodiscard]] std::shared_ptr<const catalog::GroupConfig> group_config(
      const Caller& caller, std::string_view group) const;
  /// The groups that have settings, sorted.
  [[nodiscard]] std::vector<std::string> configured_groups(const Caller& caller) const;
  void configure_group(const Caller& caller, std::string group, Reconfiguration change,
                       Callback<Status> done);

  /// An id that this data directory has never given out and never will again.
  void new_producer_id(const Caller& caller, Callback<Result<ProducerId>> done);

  /// Call once, before any append to a declared stream. Without it they are `unavailable`.
  void enforce_declarations(SchemaCheck check);
  /// The first `most` records of a valid batch for which an append fails as `unfit_record`.
  [[nodiscard]] Result<std::vector<Misfit>> misfits(const Stream& stream, ByteView batch,
                                                    size_t most) const;

  /// Validates each batch on the calling thread, and completes when each is durable, refused, or
  /// `outcome_unknown`. A resent batch of an idempotent producer gets its original offset.
  void append(const Caller& caller, const std::vector<Append>& appends,
              Callback<std::vector<Result<Appended>>> done);

  /// Reads durable batches, from memory or any tier. A read that starts before the partition's
  /// first offset or after its end is `offset_out_of_range`, but one at a cut passes over records
  /// that have been trimmed.
  void read(const Caller& caller, const std::vector<Read>& reads, ReadOptions options,
            Callback<std::vector<Result<Fetched>>> done);

  /// Calls `ready` at most once, as soon as any awaited offset is durable or its partition is
  /// deleted or moved. With any isolation but `uncommitted`, the offset must also be stable.
  /// Dropping the pin ends the wait, although a call under way may still arrive.
  [[nodiscard]] Pin watch(const Caller& caller, const std::vector<Awaited>& awaited, Job ready,
                          Isolation isolation = Isolation::uncommitted);

  /// The offsets that each partition holds durably.
  void offsets(const Caller& caller, const std::vector<PartitionRef>& partitions,
               Callback<std::vector<Result<Holding>>> done);
  /// The first record with a timestamp of `least` or more; without `least`, the first that has the
  /// partition's greatest timestamp.
  void find_timestamp(const Caller& caller, PartitionRef partition, std::optional<Timestamp> least,
                      Callback<Result<std::optional<TimedOffset>>> done);

  /// In order of their ids.
  void producers(const Caller& caller, PartitionRef partition,
                 Callback<Result<std::vector<ProducerState>>> done);

  /// Carries out a decision that is already durable, once none of the transaction's appends is
  /// under way. Every cut taken after this call returns sees the outcome in all the partitions, and
  /// an append made after it returns follows the marker. Completes once the markers are durable,
  /// however long a full disk makes that take. It fails only if the server is stopping, and must
  /// not be repeated, or it would end the producer's next transaction. Partitions of dropped
  /// streams get a marker, and purged ones none.
  void end_transaction(const Marker& marker, const std::vector<PartitionKey>& partitions,
                       Callback<Status> done);

  /// A cut that holds every append acknowledged before this call, delivered once it is ready.
  void cut(Callback<Result<Cut>> done);
  /// Divides the selected batches of every partition, as of the cut, into slices of roughly
  /// `slice_bytes`, in partition and offset order. It reads indexes only.
  void slice(const Caller& caller, const Stream& stream, Cut cut, Selection selection,
             size_t slice_bytes, Callback<Result<std::vector<Slice>>> done);

  /// Durably drops the partition's records below `start`.
  void trim(const Caller& caller, PartitionRef partition, Offset start, Callback<Status> done);

  /// Durably removes committed records. The others keep their offsets. Each partition changes at
  /// once, but a failure may leave some partitions as they were. The bytes stay, where no reader
  /// finds them, until space is freed. Dropping the pin gives up, as `unavailable`.
  [[nodiscard]] Pin erase(const Caller& caller, StreamHandle stream, std::vector<Erasure> erasures,
                          Callback<Status> done);
  /// For each of the stream's partitions, its revisions, oldest first. The oldest are merged, and
  /// then seem later and wider than they were. Trimming is no revision.
  void revisions(const Caller& caller, const Stream& stream,
                 Callback<Result<std::vector<std::vector<Revision>>>> done);

  /// Completes once all that was acknowledged before the call is in tier 2.
  void checkpoint(Callback<Status> done);
  /// For what the layers above derive from records, in folders of their own.
  [[nodiscard]] tier2::ObjectStore& store() const;

  /// Applies retention and compaction to the stream now, or to all of the caller's if it is null,
  /// and frees the space. Dropping the pin gives up, as `unavailable`.
  [[nodiscard]] Pin vacuum(const Caller& caller, StreamHandle stream, Callback<Status> done,
                           Vacuum kind = Vacuum::plain);
  /// Where retention by consumption learns of every group. Until this call it drops nothing.
  void follow_consumers(std::vector<PositionSource> sources);

  /// Of the file system that holds the data directory. Blocks briefly.
  [[nodiscard]] Result<DiskSpace> disk_space() const;
  /// The bytes appended since start-up, by which background work can tell that ingest is busy.
  [[nodiscard]] uint64_t appended_bytes() const;

  /// For the other files of this folder.
  struct State;
  [[nodiscard]] State& state() const { return *state_; }

 private:
  explicit Streams(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace weir::streams
