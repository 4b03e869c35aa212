#include "backup/verification.hpp"

#include <fmt/format.h>

#include "backup/object_checks.hpp"
#include "base/document.hpp"
#include "lake/checked_file.hpp"
#include "shard/object_names.hpp"

namespace weir::backup {
namespace {

/// Of the whole work, roughly. Whole objects take the rest.
constexpr double share_of_indexes = 0.7;

/// Checks the checksum of a document of any kind.
Status check_frame_if_there(const Result<Bytes>& stored, const std::string& description) {
  if (!stored && stored.error().code == ErrorCode::not_found) return {};
  if (!stored) return std::unexpected(stored.error());
  const DocumentKind any{ByteView(*stored).substr(0, 4), UINT8_MAX};
  return unframe_document(any, *stored, description).transform([](ByteView) {});
}

}  // namespace

Result<std::optional<streams::Identity>> Verification::check_identity(
    const std::string& data_directory) {
  std::optional<streams::Identity> known;
  const auto check = [&](const Result<Bytes>& stored, const std::string& description) -> Status {
    if (!stored) return std::unexpected(stored.error());
    WEIR_LET(identity,
             parse_document<streams::Identity>(streams::identity_kind, *stored, description));
    if (known && known != identity) return damaged(description, "it is not the data directory's");
    known = identity;
    return {};
  };
  if (!data_directory.empty()) {
    const std::string path = data_directory + "/identity";
    WEIR_TRY(findings_.note(path, check(system_disk().read_file(path), path)));
    const std::string tenure = data_directory + "/tenure";
    WEIR_TRY(findings_.note(tenure, check_frame_if_there(system_disk().read_file(tenure), tenure)));
  }
  const std::string name = streams::tier2_identity_name;
  WEIR_TRY(findings_.note(store_.describe(name), check(store_.get(name), store_.describe(name))));
  WEIR_LET(listing, shard::list_manifests(store_));
  if (listing.latest_claim > 0) {
    const std::string claim = shard::claim_name(listing.latest_claim);
    WEIR_TRY(findings_.note(store_.describe(claim),
                            check_frame_if_there(store_.get(claim), store_.describe(claim))));
  }
  return known;
}

Result<std::optional<shard::RestorePoint>> Verification::check_manifest() {
  const std::string folder = store_.describe(shard::manifests_folder);
  Result<shard::RestorePoint> point = shard::load_restore_point(store_);
  if (point && !point->shards.empty()) return std::move(*point);
  WEIR_TRY(findings_.note_named(
      folder, point ? damaged(folder, "it holds no manifest") : std::unexpected(point.error())));
  return std::nullopt;
}

Status Verification::check_indexes(StoredState& state, tier2::ObjectStore& objects) {
  IndexWalk walk(
      objects, memory_, findings_, [](const std::string&) { return Depth::batches; },
      [&](std::string_view object, double share) {
        return progress_(object, share * share_of_indexes);
      });
  return state.walk_with(walk);
}

Status Verification::check_raw_objects(uint32_t salt) {
  WEIR_LET(objects, store_.list_sizes(shard::objects_folder));
  std::erase_if(objects, [](const auto& object) { return !shard::parse_object_name(object.name); });
  for (tier2::Listed& object : objects)
    object.name = fmt::format("{}/{}", shard::objects_folder, object.name);
  return check_objects(objects, [&](const tier2::Listed& object) {
    const auto file = shard::parse_object_name(object.name.substr(object.name.find('/') + 1));
    Status checked = check_raw_object(store_, file.value(), salt, object.bytes);
    // Were it needed, the indexes would have said so.
    return !checked && checked.error().code == ErrorCode::not_found ? Status() : checked;
  });
}

Status Verification::check_objects(std::span<const tier2::Listed> objects,
                                   const CheckWhole& check) {
  double all_bytes = 1;
  for (const tier2::Listed& object : objects) all_bytes += static_cast<double>(object.bytes);
  Report& totals = findings_.totals;
  for (const tier2::Listed& object : objects) {
    const double share = static_cast<double>(totals.bytes) / all_bytes;
    WEIR_TRY(progress_(object.name, share_of_indexes + share * (1 - share_of_indexes)));
    WEIR_TRY(findings_.note(store_.describe(object.name), check(object)));
    ++totals.objects;
    totals.bytes += object.bytes;
  }
  return {};
}

Status Verification::check_parquet(const lake::Table& table) {
  for (const lake::FileHandle& file : table.files) {
    WEIR_TRY(progress_(file->object.name, 1));
    // The server knows that it is not there, as after a restore, and is building another.
    if (file->is_damaged && !store_.size(file->object.name)) continue;
    const Reservation memory = memory_.overdraw(file->object.size_bytes);
    ++findings_.totals.objects;
    findings_.totals.bytes += file->object.size_bytes;
    const Status checked = lake::check_file(store_, *file);
    if (checked) continue;
    const std::string description = store_.describe(file->object.name);
    WEIR_TRY(findings_.note(description, checked, true));
    for (const lake::Run& run : file->runs)
      findings_.add_loss(description, {table.stream, run.partition}, run.offsets);
  }
  return {};
}

}  // namespace weir::backup
