#include "backup/manifest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "base/document.hpp"
#include "shard/object_names.hpp"

namespace weir::backup {
namespace {

constexpr DocumentKind marker_kind{"WBMK", 1};
constexpr DocumentKind backup_manifest_kind{"WBAK", 1};
constexpr DocumentKind point_kind{"WBPT", 1};

/// Names come from a server or a file, and become paths.
bool is_plain_name(std::string_view name) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyz0123456789-./";
  return name.find_first_not_of(allowed) == std::string_view::npos && !name.contains("..") &&
         !name.starts_with('/') && name.contains('/');
}

bool has_plain_names(const Point& point) {
  return std::ranges::all_of(point.documents, is_plain_name, &Document::name);
}

}  // namespace

bool is_copyable(std::string_view name) {
  const std::string_view folder = name.substr(0, name.find('/'));
  return is_plain_name(name) && (folder == shard::objects_folder || folder == "checkpoints");
}

std::string Copy::stored_prefix() const {
  std::string flat = name;
  std::ranges::replace(flat, '/', '_');
  return fmt::format("{}/{}.{:016x}.", copies_folder, flat, fingerprint);
}

std::string Copy::stored_name() const { return fmt::format("{}{:08x}", stored_prefix(), checksum); }

std::optional<uint32_t> Copy::checksum_in(std::string_view stored_name) {
  constexpr size_t checksum_digits = 8;
  constexpr size_t suffix_bytes = 1 + 16 + 1 + checksum_digits;
  const size_t start = stored_name.find('/') + 1;
  if (stored_name.size() < start + suffix_bytes) return std::nullopt;
  const char* const end = stored_name.end();
  Copy copy{{stored_name.begin() + start, end - suffix_bytes}};
  std::ranges::replace(copy.name, '_', '/');
  std::from_chars(end - suffix_bytes + 1, end, copy.fingerprint, 16);
  std::from_chars(end - checksum_digits, end, copy.checksum, 16);
  if (!is_copyable(copy.name) || copy.stored_name() != stored_name) return std::nullopt;
  return copy.checksum;
}

Bytes frame_point(const Point& point) { return frame_document(point_kind, encode(point)); }

Result<Point> parse_point(ByteView framed, std::string_view name) {
  WEIR_LET(point, parse_document<Point>(point_kind, framed, name));
  if (!has_plain_names(point)) return damaged(name, "it names a file outside a tier 2");
  return std::move(point);
}

Status write_marker(const Place& place, uint64_t cluster_id) {
  return place.store().put(marker_name, frame_document(marker_kind, encode(cluster_id)));
}

Result<uint64_t> read_marker(const Place& place) {
  WEIR_LET(stored, place.store().get(marker_name));
  return parse_document<uint64_t>(marker_kind, stored, place.store().describe(marker_name));
}

Status write_manifest(const Place& place, const Manifest& manifest) {
  return place.store().put(backup_manifest_name,
                           frame_document(backup_manifest_kind, encode(manifest)));
}

Result<Manifest> read_manifest(const Place& place) {
  const std::string description = place.store().describe(backup_manifest_name);
  auto stored = place.store().get(backup_manifest_name);
  if (!stored && stored.error().code == ErrorCode::not_found) {
    if (!place.store().size(marker_name))
      return fail(ErrorCode::not_found, "{} holds no backup", place.location());
    return fail(ErrorCode::not_found,
                "{} is missing, so no backup there was finished; run `weir backup` again",
                description);
  }
  WEIR_TRY(stored);
  WEIR_LET(manifest, parse_document<Manifest>(backup_manifest_kind, *stored, description));
  if (!has_plain_names(manifest.point) ||
      !std::ranges::all_of(manifest.copies, is_copyable, &Copy::name)) {
    return damaged(description, "it names a file outside a tier 2");
  }
  return std::move(manifest);
}

BackupView::BackupView(const Place& place, Manifest manifest)
    : ReadOnlyStore(place.store()), point_(std::move(manifest.point)) {
  for (Copy& copy : manifest.copies) add(std::move(copy));
}

void BackupView::add(Copy copy) {
  Copy& slot = copies_[copy.name];
  slot = std::move(copy);
}

Result<Bytes> BackupView::get(const std::string& name) {
  const auto document = std::ranges::find(point_.documents, name, &Document::name);
  if (document != point_.documents.end()) return document->bytes;
  WEIR_LET(stored, stored_name_of(name));
  return inner().get(stored);
}

Result<tier2::Tagged> BackupView::get_tagged(const std::string& name) {
  return get(name).transform([](Bytes bytes) { return tier2::Tagged{std::move(bytes)}; });
}

Result<uint64_t> BackupView::size(const std::string& name) {
  WEIR_LET(stored, stored_name_of(name));
  return inner().size(stored);
}

Status BackupView::read(const std::string& name, uint64_t position, std::span<char> into) {
  WEIR_LET(stored, stored_name_of(name));
  return inner().read(stored, position, into);
}

Result<size_t> BackupView::read_bulk(const std::string& name, uint64_t position,
                                     std::span<char> into) {
  WEIR_LET(stored, stored_name_of(name));
  return inner().read_bulk(stored, position, into);
}

Result<std::vector<std::string>> BackupView::list(const std::string& folder) {
  WEIR_LET(objects, list_sizes(folder));
  std::set<std::string> names;
  for (const auto& [name, bytes] : objects) names.insert(name.substr(0, name.find('/')));
  return std::vector(names.begin(), names.end());
}

Result<std::vector<tier2::Listed>> BackupView::list_sizes(const std::string& folder) {
  const std::string prefix = folder + "/";
  std::vector<tier2::Listed> objects;
  const auto offer = [&](const std::string& name, uint64_t bytes) {
    if (name.starts_with(prefix)) objects.push_back({name.substr(prefix.size()), bytes});
  };
  for (const auto& [name, bytes] : point_.documents) offer(name, bytes.size());
  for (const auto& [name, copy] : copies_) offer(name, copy.bytes);
  std::ranges::sort(objects, {}, &tier2::Listed::name);
  return objects;
}

std::string BackupView::describe(const std::string& name) const {
  const auto stored = stored_name_of(name);
  return stored ? inner().describe(*stored) : name;
}

Result<std::string> BackupView::stored_name_of(const std::string& name) const {
  const auto found = copies_.find(name);
  if (found == copies_.end()) return fail(ErrorCode::not_found, "the backup has no {}", name);
  return found->second.stored_name();
}

}  // namespace weir::backup
