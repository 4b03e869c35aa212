#include "base/buffer.hpp"

#include <sys/mman.h>

#include <new>

#include "base/disk.hpp"

namespace weir {
namespace {

constexpr size_t huge_page_bytes = 2 * mib;

std::align_val_t alignment_for(size_t bytes) {
  return std::align_val_t(bytes >= huge_page_bytes ? huge_page_bytes : sector_bytes);
}

}  // namespace

Buffer::Buffer(size_t bytes)
    : data_(static_cast<char*>(::operator new(bytes, alignment_for(bytes))), Release{bytes}) {
  if (bytes >= huge_page_bytes) ::madvise(data(), bytes, MADV_HUGEPAGE);
}

void Buffer::Release::operator()(char* data) const {
  ::operator delete(data, alignment_for(bytes));
}

}  // namespace weir
