#pragma once

#include <expected>
#include <functional>
#include <map>
#include <memory>

#include "sql/target.hpp"
#include "sql_streams/services.hpp"

namespace weir::sql {

/// What a transaction has written and not committed. The rows of consecutive statements share
/// batches. Not thread-safe.
class Writes {
 public:
  explicit Writes(const Services& services) : services_(services), staging_(services.streams) {}

  /// `chunk` has a vector for each of the plan's inputs. A failure may leave some of its rows
  /// behind, so it must be followed by `truncate`.
  [[nodiscard]] Outcome<void> write(const WritePlan& plan, duckdb::DataChunk& chunk, Timestamp now);

  /// Ends the batches that are being filled, so that `staging` holds every row.
  [[nodiscard]] Outcome<void> flush();
  [[nodiscard]] ingest::Staging& staging() { return staging_; }
  /// Forgets all that was written since `staging` had `kept` batches after a flush.
  void truncate(size_t kept);

  /// The streams that were written with no trigger fired, each with whether it had any then.
  [[nodiscard]] const std::map<StreamId, bool>& streams() const { return streams_; }
  void note_stream(StreamId stream, bool is_watched) { streams_.emplace(stream, is_watched); }
  void forget_streams() { streams_.clear(); }

  /// Returns once all is durable and visible, or with a failure that says whether any is.
  [[nodiscard]] Outcome<void> commit(const Caller& caller,
                                     const std::function<bool()>& is_cancelled);

 private:
  struct Filling {
    std::shared_ptr<const Target> target;
    std::vector<ingest::Input> inputs;
    duckdb::vector<duckdb::LogicalType> types;
    std::unique_ptr<ingest::RowEncoder> encoder;

    [[nodiscard]] bool takes(const WritePlan& plan, const duckdb::DataChunk& chunk) const;
  };

  [[nodiscard]] Outcome<void> stage(const Filling& filling, bool is_last);

  const Services& services_;
  ingest::Staging staging_;
  std::map<StreamId, Filling> filling_;
  std::map<StreamId, bool> streams_;
};

}  // namespace weir::sql
