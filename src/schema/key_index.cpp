#include "schema/key_index.hpp"

#include <algorithm>

#include "schema/json_items.hpp"

namespace weir::schema {

uint32_t KeyIndex::add(ByteView key) {
  const auto number = static_cast<uint32_t>(after_.size());
  after_.emplace_back();
  numbers_.emplace(key, number);
  return number;
}

KeyIndex::Found KeyIndex::read_unexpected(const char* next, const char* end, Guesses& guesses,
                                          std::string& scratch) {
  const json::String name = json::read_key(next, end, scratch);
  if (name.after == nullptr) return {};
  const Found found{name.after, find(name.text)};
  const auto size = static_cast<size_t>(found.after - next);
  if (found.key != none && size <= sizeof(Guess::text)) {
    const auto unused = std::ranges::find(guesses, none, &Guess::key);
    Guess& guess = unused != guesses.end() ? *unused : guesses[misses_++ % guesses.size()];
    std::memcpy(guess.text.data(), next, guess.text.size());
    guess.mask = guess.expected = static_cast<uint32_t>((uint64_t{1} << size) - 1);
    guess.size = static_cast<uint32_t>(size);
    guess.key = found.key;
  }
  return found;
}

}  // namespace weir::schema
