#include "journal/file_id.hpp"

#include <fmt/format.h>

#include <charconv>

namespace weir::journal {

std::string FileId::name() const { return fmt::format("{:04}-{:010}.journal", shard, number); }

std::optional<FileId> FileId::parse(std::string_view name) {
  FileId id;
  const char* const dash = std::from_chars(name.begin(), name.end(), id.shard.value).ptr;
  if (dash == name.end()) return std::nullopt;
  std::from_chars(dash + 1, name.end(), id.number);
  if (id.name() != name) return std::nullopt;
  return id;
}

}  // namespace weir::journal
