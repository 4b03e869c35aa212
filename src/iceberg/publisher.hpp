#pragma once

#include "iceberg/directory.hpp"
#include "iceberg/service.hpp"

namespace weir::iceberg {

/// How much care a table gets. Each level includes those before it.
enum class Care {
  /// Missing objects are made again.
  usual,
  /// So are damaged ones.
  checked,
  /// No earlier snapshot, schema or object is left.
  scrubbed,
};

/// Takes stored tables from one state to the next. Each call needs the stream's turn, and blocks.
struct Publisher {
  Sources sources;
  Directory& directory;
  Duration snapshot_age;

  /// Fails as `unknown_stream` if the stream is gone or has no columns.
  [[nodiscard]] Result<Table> publish(const streams::StreamHandle& given, const Stored& stored,
                                      Care care, const Cancelled& is_cancelled) const;
  /// Only lets snapshots expire.
  [[nodiscard]] Status tidy(TenantId tenant, StreamId stream, const Stored& stored) const;

  /// What was replaced by this time has expired.
  [[nodiscard]] Timestamp horizon() const;
  [[nodiscard]] std::string metadata_of(StreamId stream, const Table& table) const;
};

}  // namespace weir::iceberg
