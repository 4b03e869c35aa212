#include "base/buffer.hpp"

#include <gtest/gtest.h>
#include <malloc.h>

#include "base/bytes.hpp"

namespace weir {
namespace {

TEST(Buffer, LargeOnesThatComeAndGoDoNotGrowTheHeap) {
  const int heap_bytes = ::mallinfo().arena;
  std::vector<Buffer> large(4);
  std::vector<Bytes> lasting;
  for (size_t turn = 0; turn < 64; ++turn) {
    Buffer& buffer = large[turn % large.size()] = Buffer(4 * mib + turn % 2);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % (2 * mib), 0);
    buffer.data()[0] = buffer.data()[buffer.size() - 1] = 1;
    lasting.emplace_back(1000, 'x');
  }
  EXPECT_LT(::mallinfo().arena - heap_bytes, static_cast<int>(2 * mib));
}

}  // namespace
}  // namespace weir
