#pragma once

#include "lake_builder/gate.hpp"

namespace weir::lake_builder {

/// Reads files to find damage that no query has met, going on from where it last stopped.
/// Thread-safe.
class Patrol {
 public:
  explicit Patrol(Workshop& workshop) : workshop_(workshop) {}

  /// Checks files of one stream or all, up to about 128 MiB of them. Blocks.
  [[nodiscard]] Status walk(std::optional<StreamId> only, const Cancelled& is_cancelled);

 private:
  Workshop& workshop_;
  std::mutex mutex_;
  std::string last_checked_;
};

/// Leaves a table without files or columns, to be built from the start. The caller has entered the
/// gate. Blocks.
[[nodiscard]] Status drop_files(Workshop& workshop, const lake::Table& table);

/// Removes the table of a stream that no longer exists, and with `also_restorable` that of one
/// which could still come back. Blocks.
[[nodiscard]] Status remove_if_dropped(Workshop& workshop, Gate& gate, StreamId stream,
                                       bool also_restorable, const Cancelled& is_cancelled);

}  // namespace weir::lake_builder
