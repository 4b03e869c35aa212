#pragma once

#include <functional>
#include <vector>

#include "sql/copy_in.hpp"
#include "sql/copy_rows.hpp"
#include "sql/target.hpp"

namespace weir::sql {

class CancelSignal;

/// What the threads of one COPY FROM share.
struct LoadPlan {
  [[nodiscard]] bool reads_documents() const { return options.format == CopyOptions::Format::json; }
  /// In a row. A document comes after the given columns.
  [[nodiscard]] size_t field_count() const {
    return write.given().size() + (reads_documents() ? 1 : 0);
  }
  /// Says where in the data the failure is.
  [[nodiscard]] Failure at_line(Failure failure, size_t line) const;

  duckdb::ClientContext& context;
  streams::Streams& streams;
  CancelSignal& cancel;
  const WritePlan& write;
  const CopyOptions& options;
  const CopySource& source;
  Timestamp now;
  /// For each given column.
  std::vector<bool> forces_not_null;
  std::vector<bool> forces_null;
};

using BatchSink = std::function<Outcome<void>(std::vector<ingest::Encoded>)>;

/// Parses, casts and encodes the rows of a block, and returns how many there are. Only the block
/// that `is_first` has a header.
[[nodiscard]] Outcome<size_t> load_block(const LoadPlan& plan, CopyBlock& block, bool is_first,
                                         const BatchSink& sink);

/// Takes rows in the given columns, and the line of each. It raises its failures.
using ChunkSink = std::function<void(duckdb::DataChunk&, std::span<const size_t> lines)>;

/// The same without encoding, for a plan whose target need not be a stream.
[[nodiscard]] Outcome<size_t> read_block(const LoadPlan& plan, CopyBlock& block, bool is_first,
                                         const ChunkSink& sink);

}  // namespace weir::sql
