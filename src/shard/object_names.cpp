#include "shard/object_names.hpp"

#include <fmt/format.h>

#include <charconv>

namespace weir::shard {
namespace {

std::string name_in_folder(journal::FileId file) {
  if (file.shard == pack_shard) return fmt::format("{:010}.zstd.pack", file.number);
  if (file.shard == plain_pack_shard) return fmt::format("{:010}.pack", file.number);
  return file.name();
}

}  // namespace

std::string object_name(journal::FileId file) {
  return fmt::format("{}/{}", objects_folder, name_in_folder(file));
}

std::optional<journal::FileId> parse_object_name(std::string_view name) {
  for (const ShardId shard : {pack_shard, plain_pack_shard}) {
    journal::FileId pack{shard};
    std::from_chars(name.begin(), name.end(), pack.number);
    if (name == name_in_folder(pack)) return pack;
  }
  return journal::FileId::parse(name);
}

}  // namespace weir::shard
