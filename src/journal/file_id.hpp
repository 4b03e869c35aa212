#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/ids.hpp"

namespace weir::journal {

/// Names a journal file, and the tier-2 object that it becomes.
struct FileId {
  ShardId shard;
  /// Rises within the shard, by one except at an adoption.
  uint32_t number = 0;

  [[nodiscard]] std::string name() const;
  [[nodiscard]] static std::optional<FileId> parse(std::string_view name);

  [[nodiscard]] FileId next() const { return {shard, number + 1}; }
  friend auto operator<=>(const FileId&, const FileId&) = default;
};

/// Where some bytes lie.
struct Location {
  FileId file;
  uint32_t position = 0;
  uint32_t length = 0;

  [[nodiscard]] uint64_t end() const { return uint64_t{position} + length; }
  friend auto operator<=>(const Location&, const Location&) = default;
};

}  // namespace weir::journal
