#pragma once

#include "row_plans/machine_state.hpp"
#include "row_plans/row_buffer.hpp"

namespace weir::row_writes {

/// Rows that a statement holds until it has found them all. They may differ in width, and are read
/// through `values`.
struct RowBuffer : row_plans::RowBuffer {
  explicit RowBuffer(row_plans::Machine& machine)
      : row_plans::RowBuffer(machine.state().allowance, 0) {}
};

}  // namespace weir::row_writes
