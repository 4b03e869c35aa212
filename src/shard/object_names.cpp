#include "shard/object_names.hpp"

#include <fmt/format.h>

#include <charconv>

namespace weir::shard {
namespace {

std::string pack_name(uint32_t number) { return fmt::format("{:010}.pack", number); }

}  // namespace

std::string object_name(journal::FileId file) {
  return fmt::format("{}/{}", objects_folder,
                     file.shard == pack_shard ? pack_name(file.number) : file.name());
}

std::optional<journal::FileId> parse_object_name(std::string_view name) {
  journal::FileId pack{pack_shard};
  std::from_chars(name.begin(), name.end(), pack.number);
  return name == pack_name(pack.number) ? pack : journal::FileId::parse(name);
}

}  // namespace weir::shard
