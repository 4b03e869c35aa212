#pragma once

#include "iceberg/manifests.hpp"

/// Changes to a table's history. None takes effect until the table itself is stored.
namespace weir::iceberg {

/// The files of a snapshot.
struct Contents {
  std::vector<File> data;
  std::vector<File> deletes;

  [[nodiscard]] int64_t shown_rows() const;
};

/// Makes `contents` current, unless it is already. It stores a manifest list and the manifests that
/// differ, and retires what the table no longer needs. `keeps_rows` says that the table reads the
/// same as before. Blocks.
[[nodiscard]] Status add_snapshot(const Site& site, Table& table, const Contents& contents,
                                  bool keeps_rows, Timestamp time, const Measure& measure);

/// Retires everything, so that the next snapshot is written from nothing.
void start_over(Table& table, Timestamp now);

/// Takes all snapshots but the current one off the list. Their files stay until they expire.
void unlist_past(Table& table);

/// Forgets the snapshots and the objects that were replaced at `horizon` or earlier, and those past
/// the most that a table keeps.
void expire(Table& table, Timestamp horizon);

/// The least horizon at which `expire` has something to do, or else the greatest time.
[[nodiscard]] Timestamp oldest_retirement(const Table& table);

}  // namespace weir::iceberg
