#pragma once

#include <deque>
#include <map>
#include <set>

#include "checker/history.hpp"
#include "sim/fault_run.hpp"
#include "sim/machine.hpp"

namespace weir::sim {

/// Clients that act at random on a machine, outlive its crashes, and record what they are told.
class Workload {
 public:
  Workload(Machine& machine, FaultReport& report) : machine_(machine), report_(report) {}

  /// Checks the catalog after a start, and sends again what idempotent writers are unsure of.
  void reconnect();
  /// Starts one call, without waiting for it.
  void act();
  /// Reads everything, and adds the history's violations to the report.
  void verify();

 private:
  struct Batch {
    Bytes bytes;
    /// Its records' places in the history's writes.
    size_t first_write = 0;
    size_t record_count = 0;
    bool may_be_stored = false;
  };
  struct Writer {
    StreamId stream;
    PartitionId partition;
    record::Producer producer;
    /// Oldest first. An idempotent writer sends them until they are acknowledged.
    std::deque<Batch*> unsettled;
  };
  struct KnownStream {
    std::string name;
    int32_t partition_count = 0;
    bool may_be_deleted = false;
    bool is_deleted = false;
  };

  void create_stream();
  void delete_stream();
  void add_writer();
  void write();
  void send(Writer& writer, Batch& batch);
  void settle(Writer& writer, Batch& batch, const Result<streams::Appended>& result,
              bool was_unsure);
  void read();
  void note_read(const std::string& reader, StreamId stream, PartitionId partition,
                 const std::vector<Event>& events);
  [[nodiscard]] streams::StreamHandle pick_stream();

  Machine& machine_;
  FaultReport& report_;
  checker::History history_;
  std::map<StreamId, KnownStream> streams_;
  std::set<ProducerId> producer_ids_;
  std::deque<Writer> writers_;
  std::deque<Batch> batches_;
  uint64_t read_count_ = 0;
};

}  // namespace weir::sim
