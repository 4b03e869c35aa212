#include "base/bytes.hpp"

#include <crc32c/crc32c.h>

namespace weir {

uint32_t crc32c(ByteView bytes, uint32_t previous) {
  return crc32c_extend(previous, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
}

}  // namespace weir
