#pragma once

#include <memory>
#include <string>
#include <vector>

#include "record/builder.hpp"
#include "sim/disk.hpp"
#include "sim/runtime.hpp"
#include "streams/streams.hpp"

namespace weir::sim {

struct Event {
  Offset offset;
  Timestamp timestamp;
  std::string value;
  std::optional<std::string> key;
  bool is_tombstone = false;

  friend bool operator==(const Event&, const Event&) = default;
};

[[nodiscard]] std::vector<Event> events_in(const streams::Fetched& fetched);
[[nodiscard]] Bytes batch_of(const std::vector<std::string>& values,
                             Timestamp timestamp = Timestamp(0),
                             const record::Producer& producer = {});

/// A record with no value is a tombstone.
using Keyed = std::pair<std::string, std::optional<std::string>>;
/// With a producer, the batch is transactional.
[[nodiscard]] Bytes keyed_batch(const std::vector<Keyed>& records,
                                const std::optional<record::Producer>& producer = {});

/// A simulated machine with Weir's storage on it, and blocking forms of the storage calls. Journal
/// files and the cache are tiny, so that a few records reach every tier.
class Machine {
 public:
  explicit Machine(uint64_t seed = 1, size_t memory_bytes = 256 * kib);

  [[nodiscard]] Status start();
  [[nodiscard]] Status stop();
  /// The process dies; the disk keeps its cache.
  void crash();

  [[nodiscard]] Result<streams::StreamHandle> create(const std::string& name,
                                                     int32_t partitions = 1,
                                                     streams::Settings settings = {});
  [[nodiscard]] Status remove(const std::string& name);
  [[nodiscard]] Result<Offset> append(const std::string& name, int32_t partition,
                                      const Bytes& batch);
  [[nodiscard]] Result<streams::Fetched> fetch(const std::string& name, int32_t partition,
                                               streams::Selection selection = {},
                                               streams::ReadOptions options = {});
  /// Fetches until nothing more comes.
  [[nodiscard]] Result<std::vector<Event>> read(
      const std::string& name, int32_t partition, streams::Selection selection = {},
      const streams::Cut& cut = {}, streams::Isolation isolation = streams::Isolation::uncommitted);
  [[nodiscard]] streams::Cut cut();
  [[nodiscard]] Result<streams::Holding> held(const std::string& name, int32_t partition = 0);
  [[nodiscard]] Status trim(const std::string& name, int32_t partition, Offset start);
  [[nodiscard]] Status end_transaction(const streams::Marker& marker,
                                       const std::vector<streams::PartitionKey>& partitions);
  [[nodiscard]] Status vacuum();

  Random random;
  SimulatedRuntime runtime{random};
  SimulatedDisk disk{random};
  MemoryBudget memory;
  streams::Options options{
      .data_directory = "/data", .journal_file_bytes = 32 * kib, .disk_reserve_bytes = 64 * kib};
  std::unique_ptr<streams::Streams> streams;

 private:
  [[nodiscard]] Result<streams::StreamHandle> find(const std::string& name) const;
};

}  // namespace weir::sim
