#include <filesystem>
#include <fstream>
#include <utility>

#include "fuzz/harness.hpp"
#include "record/compression.hpp"

namespace weir::fuzz {

Padded::Padded(ByteView bytes)
    : memory_(bytes.size() + record::read_padding_bytes), size_(bytes.size()) {
  for (size_t index = 0; index < memory_.size(); ++index) {
    memory_[index] = bytes.empty() ? '1' : bytes[index % bytes.size()];
  }
}

uint8_t take_byte(ByteView& input) {
  if (input.empty()) return 0;
  return std::exchange(input, input.substr(1)).front();
}

}  // namespace weir::fuzz

/// Writes the seeds into the corpus, unless the last argument is an input to replay.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::filesystem::path corpus = (*arguments)[*count - 1];
  if (!std::filesystem::is_directory(corpus)) return 0;
  size_t number = 0;
  for (const weir::Bytes& seed : weir::fuzz::make_seeds()) {
    std::ofstream(corpus / ("seed-" + std::to_string(number++)), std::ios::binary) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  weir::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
