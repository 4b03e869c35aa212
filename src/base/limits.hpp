#pragma once

#include <cstddef>
#include <cstdint>

#include "base/bytes.hpp"

namespace weir {

/// The limits that users can meet. Each is a server setting of the same name.
struct Limits {
  size_t max_batch_bytes = 8 * mib;
  size_t max_request_bytes = 100 * mib;
  size_t max_decompressed_bytes = 100 * mib;
  size_t max_nesting = 128;
  size_t max_inferred_columns = 1'000;
  size_t max_statement_bytes = 16 * mib;
  size_t max_schema_bytes = 1 * mib;
  int32_t max_partitions = 100'000;
  size_t max_metadata_partitions = 500'000;
};

}  // namespace weir
