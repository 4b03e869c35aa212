#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <string>
#include <vector>

#include "schema/json_text.hpp"

namespace weir::schema {

/// Numbers the keys of an object, and recognises them in JSON text. Writers mostly keep one order,
/// so it first tries the keys that have come next before. Not thread-safe.
class KeyIndex {
 public:
  /// No key: an unknown one, or the place before an object's first.
  static constexpr uint32_t none = UINT32_MAX;

  [[nodiscard]] uint32_t find(ByteView key) const {
    const auto found = numbers_.find(key);
    return found == numbers_.end() ? none : found->second;
  }

  /// Gives a new key the next number.
  uint32_t add(ByteView key);

  /// Reads the key at `next` and the colon after it. `key` is the number of the key before, and
  /// becomes this one's. Returns the place after the colon, or null if the text is malformed.
  [[gnu::always_inline]] const char* read(const char* next, const char* end, uint32_t& key,
                                          std::string& scratch) {
    Guesses& guesses = key == none ? first_ : after_[key];
#pragma GCC unroll 4
    for (const Guess& guess : guesses) {
      if (guess.matches(next)) [[likely]] {
        key = guess.key;
        return next + guess.size;
      }
    }
    const Found found = read_unexpected(next, end, guesses, scratch);
    key = found.key;
    return found.after;
  }

 private:
  /// A key as it is usually written, with its quotes and colon. The default matches nothing.
  struct Guess {
    std::array<char, 2 * json::Block::size> text{};
    uint32_t mask = 0;
    uint32_t expected = 1;
    uint32_t size = 0;
    uint32_t key = none;

    [[nodiscard, gnu::always_inline]] bool matches(const char* next) const {
      using json::Block;
      const uint32_t same = Block(next).same_as(Block(text.data())) |
                            Block(next + Block::size).same_as(Block(&text[Block::size]))
                                << Block::size;
      return (same & mask) == expected;
    }
  };

  /// There are several because fields may be optional, and writers may differ.
  using Guesses = std::array<Guess, 4>;

  struct Found {
    const char* after = nullptr;
    uint32_t key = none;
  };

  Found read_unexpected(const char* next, const char* end, Guesses& guesses, std::string& scratch);

  Guesses first_;
  std::vector<Guesses> after_;
  size_t misses_ = 0;
  absl::flat_hash_map<std::string, uint32_t> numbers_;
};

}  // namespace weir::schema
