#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "journal/file_id.hpp"

/// The objects in tier 2 that hold batches and index pages: sealed journal files, and the
/// rewriter's packs.
namespace weir::shard {

constexpr const char* objects_folder = "objects";
/// These stand for the shard in a pack's id. No real shard has them. Plain packs are only read.
constexpr ShardId pack_shard(4094);
constexpr ShardId plain_pack_shard(4095);

[[nodiscard]] inline bool is_compressed(journal::FileId file) { return file.shard == pack_shard; }

[[nodiscard]] std::string object_name(journal::FileId file);
/// `name` is without the folder.
[[nodiscard]] std::optional<journal::FileId> parse_object_name(std::string_view name);

}  // namespace weir::shard
