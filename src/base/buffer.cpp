#include "base/buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "base/disk.hpp"

namespace weir {
namespace {

constexpr size_t huge_page_bytes = 2 * mib;
constexpr size_t least_pooled_bytes = 128 * kib;
constexpr size_t max_spares = 48;

std::align_val_t alignment_for(size_t bytes) {
  return std::align_val_t(bytes < sector_bytes ? alignof(std::max_align_t) : sector_bytes);
}

/// Not from the heap: to align a block, malloc looks for a larger one than was freed, so a heap in
/// which these come and go keeps growing.
char* map_huge_pages(size_t bytes) {
  const size_t kept_bytes = round_up(bytes, sector_bytes);
  void* const mapped = ::mmap(nullptr, kept_bytes + huge_page_bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const size_t lead = -reinterpret_cast<uintptr_t>(mapped) % huge_page_bytes;
  char* const data = static_cast<char*>(mapped) + lead;
  if (lead > 0) ::munmap(mapped, lead);
  ::munmap(data + kept_bytes, huge_page_bytes - lead);
  ::madvise(data, kept_bytes, MADV_HUGEPAGE);
  return data;
}

}  // namespace

Buffer::Buffer(size_t bytes)
    : data_(bytes >= huge_page_bytes
                ? map_huge_pages(bytes)
                : static_cast<char*>(::operator new(bytes, alignment_for(bytes))),
            Release{bytes}) {}

void Buffer::Release::operator()(char* data) const {
  if (bytes >= huge_page_bytes) {
    ::munmap(data, bytes);
  } else {
    ::operator delete(data, alignment_for(bytes));
  }
}

std::shared_ptr<const Buffer> BufferPool::take(size_t bytes) {
  if (bytes < least_pooled_bytes) return std::make_shared<Buffer>(bytes);
  const auto suits = [bytes](const Buffer& spare) {
    return spare.size() >= bytes && spare.size() <= 2 * bytes;
  };
  auto buffer = std::make_unique<Buffer>();
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = std::ranges::find_last_if(spares_, suits); !found.empty()) {
      *buffer = std::move(found.front());
      spares_.erase(found.begin());
      spare_bytes_ -= buffer->size();
    }
  }
  // Rounding up lets it serve the next request of about this size.
  if (buffer->size() == 0) *buffer = Buffer(round_up(bytes, std::bit_floor(bytes) / 4));
  return {buffer.release(), [pool = shared_from_this()](Buffer* lent) {
            pool->give_back(std::move(*std::unique_ptr<Buffer>(lent)));
          }};
}

size_t BufferPool::spare_count(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count(spares_, bytes, &Buffer::size);
}

bool BufferPool::add_spare(size_t bytes) {
  {
    const std::scoped_lock lock(mutex_);
    if (bytes < least_pooled_bytes || spare_bytes_ + bytes > max_spare_bytes_) return false;
  }
  Buffer buffer(bytes);
  for (size_t page = 0; page < bytes; page += sector_bytes) buffer.data()[page] = 0;
  give_back(std::move(buffer));
  return true;
}

void BufferPool::give_back(Buffer buffer) {
  const std::scoped_lock lock(mutex_);
  spare_bytes_ += spares_.emplace_back(std::move(buffer)).size();
  while (spare_bytes_ > max_spare_bytes_ || spares_.size() > max_spares) {
    spare_bytes_ -= spares_.front().size();
    spares_.erase(spares_.begin());
  }
}

}  // namespace weir
