#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace weir::tier2 {

/// What one request fetches: of either size, and at a multiple of it.
struct Range {
  /// Worth a round trip for a reader that wants much of an object.
  static constexpr size_t large_bytes = 2 * mib;
  /// For an index page or a footer.
  static constexpr size_t small_bytes = 128 * kib;

  uint64_t position = 0;
  size_t bytes = 0;
  std::string name;

  [[nodiscard]] static Range around(const std::string& name, uint64_t position, size_t bytes) {
    return {position - position % bytes, bytes, name};
  }
  [[nodiscard]] uint64_t end() const { return position + bytes; }
  [[nodiscard]] bool covers(const Range& other) const {
    return position <= other.position && other.end() <= end() && name == other.name;
  }
};

/// Works out from the reads so far what is worth fetching. It does no I/O. Not thread-safe.
class ReadPattern {
 public:
  /// The object in which a reader is likely to go on after this one. Nothing for an object that is
  /// not read from end to end.
  using Successor = std::function<std::optional<std::string>(const std::string& name)>;

  ReadPattern(Successor successor, size_t max_ahead_bytes)
      : successor_(std::move(successor)), max_ahead_bytes_(max_ahead_bytes) {}

  /// Returns the ranges to read ahead, which double for as long as reads follow on each other.
  [[nodiscard]] std::vector<Range> note_read(const std::string& name, uint64_t position,
                                             size_t bytes);
  /// Returns the range to fetch for the start of a read that no cache has.
  [[nodiscard]] Range note_miss(const std::string& name, uint64_t position, size_t bytes);

  /// The object has no bytes from there on. Zero stands for one that is missing.
  void note_end(const std::string& name, uint64_t end);
  [[nodiscard]] bool is_past_end(const Range& range) const;
  void forget(const std::string& name) { ends_.erase(name); }

 private:
  /// What has happened in one large range.
  struct Activity {
    uint64_t read_bytes = 0;
    /// How far to read ahead from here, if a reader was expected.
    size_t ahead_bytes = 0;
    unsigned misses = 0;
  };

  [[nodiscard]] Activity& activity_in(const Range& range);
  [[nodiscard]] std::optional<Range> after(const Range& range) const;

  const Successor successor_;
  const size_t max_ahead_bytes_;
  std::map<std::pair<uint64_t, std::string>, Activity> activities_;
  std::map<std::string, uint64_t> ends_;
};

}  // namespace weir::tier2
