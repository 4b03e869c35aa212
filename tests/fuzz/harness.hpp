#pragma once

#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"

/// What each fuzzer defines, and `driver.cpp` gives to libFuzzer.
namespace weir::fuzz {

/// Valid inputs to start from.
[[nodiscard]] std::vector<Bytes> make_seeds();
/// Any crash, sanitizer report, failed assertion or time-out is a finding.
void try_input(ByteView input);

/// A copy of some bytes with exactly the padding after it that parsers may read. The padding is
/// made to look like more input.
class Padded {
 public:
  explicit Padded(ByteView bytes);

  [[nodiscard]] ByteView view() const { return {memory_.data(), size_}; }

 private:
  std::vector<char> memory_;
  size_t size_;
};

/// Removes the first byte, or gives zero if there is none.
[[nodiscard]] uint8_t take_byte(ByteView& input);

}  // namespace weir::fuzz
