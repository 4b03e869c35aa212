#include "lake_builder/spare_memory.hpp"

#include <algorithm>
#include <bit>
#include <duckdb/common/helper.hpp>
#include <utility>

#include "base/bytes.hpp"

namespace weir::lake_builder {
namespace {

using duckdb::Allocator;

constexpr size_t least_kept_bytes = 64 * kib;

/// Four sizes to each doubling, so that blocks of about the same size are alike.
size_t size_class_of(size_t bytes) {
  return bytes < least_kept_bytes ? bytes : round_up(bytes, std::bit_floor(bytes) / 4);
}

}  // namespace

duckdb::unique_ptr<Allocator> SpareMemory::allocator_of(duckdb::unique_ptr<SpareMemory> memory) {
  return duckdb::make_uniq<Allocator>(allocate, release, reallocate, std::move(memory));
}

void SpareMemory::clear() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [size, block] : std::exchange(blocks_, {}))
    Allocator::DefaultFree(this, block, size);
  kept_bytes_ = 0;
}

duckdb::data_ptr_t SpareMemory::allocate(PrivateAllocatorData* data, duckdb::idx_t bytes) {
  const size_t size = size_class_of(bytes);
  if (size >= least_kept_bytes) {
    auto& self = data->Cast<SpareMemory>();
    const std::scoped_lock lock(self.mutex_);
    if (const auto kept = self.blocks_.extract(size)) {
      self.kept_bytes_ -= size;
      return kept.mapped();
    }
  }
  return Allocator::DefaultAllocate(data, size);
}

void SpareMemory::release(PrivateAllocatorData* data, duckdb::data_ptr_t block,
                          duckdb::idx_t bytes) {
  const size_t size = size_class_of(bytes);
  if (size >= least_kept_bytes) {
    auto& self = data->Cast<SpareMemory>();
    const std::scoped_lock lock(self.mutex_);
    if (self.kept_bytes_ + size <= self.most_bytes_) {
      self.blocks_.emplace(size, block);
      self.kept_bytes_ += size;
      return;
    }
  }
  Allocator::DefaultFree(data, block, size);
}

duckdb::data_ptr_t SpareMemory::reallocate(PrivateAllocatorData* data, duckdb::data_ptr_t block,
                                           duckdb::idx_t old_bytes, duckdb::idx_t bytes) {
  auto* const moved = allocate(data, bytes);
  std::copy_n(block, std::min(old_bytes, bytes), moved);
  release(data, block, old_bytes);
  return moved;
}

}  // namespace weir::lake_builder
