#include "dialect/value_memory.hpp"

#include <fmt/format.h>

#include <atomic>
#include <duckdb/common/allocator.hpp>
#include <duckdb/common/exception.hpp>
#include <duckdb/common/helper.hpp>
#include <mutex>

#include "base/limits.hpp"

namespace weir::sql {
namespace {

using duckdb::Allocator;
using duckdb::data_ptr_t;
using duckdb::idx_t;
using duckdb::PrivateAllocatorData;

std::atomic<size_t> held_bytes;
std::atomic<size_t> max_held_bytes = SIZE_MAX;

/// Ordinary vectors are smaller, so they touch no shared counter and are never refused.
bool is_counted(size_t bytes) { return bytes >= mib / 4; }

void release_block(PrivateAllocatorData* data, data_ptr_t block, idx_t bytes) {
  Allocator::DefaultFree(data, block, bytes);
  release_value_memory(bytes);
}

data_ptr_t allocate_block(PrivateAllocatorData* data, idx_t bytes) {
  hold_value_memory(bytes);
  try {
    return Allocator::DefaultAllocate(data, bytes);
  } catch (...) {
    release_value_memory(bytes);
    throw;
  }
}

data_ptr_t reallocate_block(PrivateAllocatorData* data, data_ptr_t block, idx_t old_bytes,
                            idx_t bytes) {
  auto* const moved = allocate_block(data, bytes);
  std::copy_n(block, std::min(old_bytes, bytes), moved);
  release_block(data, block, old_bytes);
  return moved;
}

}  // namespace

void hold_value_memory(size_t bytes, size_t former_bytes) {
  if (!is_counted(bytes)) return release_value_memory(former_bytes);
  const size_t growth = bytes - (is_counted(former_bytes) ? former_bytes : 0);
  const size_t total = held_bytes += growth;
  if (total <= max_held_bytes || bytes <= former_bytes) return;
  held_bytes -= growth;
  throw duckdb::OutOfMemoryException(
      fmt::format("the values that queries and routines are building need over {} bytes; ask for "
                  "less, or raise --memory",
                  max_held_bytes.load()));
}

void release_value_memory(size_t bytes) {
  if (is_counted(bytes)) held_bytes -= bytes;
}

void limit_value_memory(size_t max_bytes) {
  max_held_bytes = max_bytes;
  static std::once_flag installed;
  std::call_once(installed, [] {
    Allocator::DefaultAllocatorReference() = duckdb::make_shared_ptr<Allocator>(
        allocate_block, release_block, reallocate_block, nullptr);
  });
}

}  // namespace weir::sql
