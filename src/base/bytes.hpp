#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

namespace weir {

/// Bytes that someone else owns.
using ByteView = std::string_view;
/// Bytes that are owned.
using Bytes = std::string;
/// Keeps the memory behind one or more views alive and unchanged.
using Pin = std::shared_ptr<const void>;

constexpr size_t kib = 1024;
constexpr size_t mib = 1024 * kib;
constexpr size_t gib = 1024 * mib;

static_assert(std::endian::native == std::endian::little);

template <std::integral Integer>
Integer load_big_endian(const char* from) {
  Integer value;
  std::memcpy(&value, from, sizeof value);
  return std::byteswap(value);
}

template <std::integral Integer>
void store_big_endian(char* to, Integer value) {
  value = std::byteswap(value);
  std::memcpy(to, &value, sizeof value);
}

constexpr size_t round_up(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

/// CRC-32C of `bytes`, continuing from `previous`, on the processor's own instruction.
uint32_t crc32c(ByteView bytes, uint32_t previous = 0);

}  // namespace weir
