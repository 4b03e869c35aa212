#pragma once

#include <memory>
#include <vector>

#include "commits/log.hpp"
#include "ingest/row_encoder.hpp"
#include "rows/datum.hpp"
#include "rows/type.hpp"

namespace weir::tables {

/// One way of writing rows to a stream: what each of a row's values is. Not thread-safe.
struct Outlet {
  streams::StreamHandle stream;
  typing::Layout layout;
  std::vector<ingest::Input> inputs;
  std::vector<duckdb::LogicalType> types;
  /// See `ingest::RowEncoder`.
  std::vector<std::string> key_fields;

  /// Made at the first use.
  struct Encoder;
  mutable std::shared_ptr<Encoder> encoder;
};

/// For a row that its stream does not take.
[[nodiscard]] sql::Failure to_failure(const ingest::Refusal& refusal);

/// The events that a transaction has emitted. They are put in batches at the end. Not thread-safe.
class Emissions {
 public:
  explicit Emissions(streams::Streams& streams);
  ~Emissions();

  /// Raises at once whatever would make the stream refuse the row.
  void add(const std::shared_ptr<const Outlet>& outlet, rows::RowView row, Timestamp now);

  [[nodiscard]] size_t count() const;
  [[nodiscard]] size_t count(StreamId stream) const;
  [[nodiscard]] size_t size_bytes() const;
  /// Forgets all but the first `kept`.
  void truncate(size_t kept);

  /// Leaves none. Each partition's records are in the order of adding.
  [[nodiscard]] std::vector<commits::Events> take();
  /// Copies of those for one stream, for a query of it.
  [[nodiscard]] std::vector<commits::Events> peek(StreamId stream) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::tables
