#pragma once

#include <duckdb/common/allocator.hpp>
#include <map>
#include <mutex>

namespace weir::lake_builder {

/// Keeps the large blocks of one row group for the next. Faulting fresh ones in would take a fifth
/// of the time. Thread-safe.
class SpareMemory final : public duckdb::PrivateAllocatorData {
 public:
  explicit SpareMemory(size_t most_bytes) : most_bytes_(most_bytes) {}
  ~SpareMemory() override { clear(); }

  /// An allocator that owns `memory`.
  [[nodiscard]] static duckdb::unique_ptr<duckdb::Allocator> allocator_of(
      duckdb::unique_ptr<SpareMemory> memory);

  void clear();

 private:
  static duckdb::data_ptr_t allocate(PrivateAllocatorData* data, duckdb::idx_t bytes);
  static void release(PrivateAllocatorData* data, duckdb::data_ptr_t block, duckdb::idx_t bytes);
  static duckdb::data_ptr_t reallocate(PrivateAllocatorData* data, duckdb::data_ptr_t block,
                                       duckdb::idx_t old_bytes, duckdb::idx_t bytes);

  const size_t most_bytes_;
  std::mutex mutex_;
  /// By size.
  std::multimap<size_t, duckdb::data_ptr_t> blocks_;
  size_t kept_bytes_ = 0;
};

}  // namespace weir::lake_builder
