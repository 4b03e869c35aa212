#pragma once

#include <map>
#include <optional>

#include "backup/place.hpp"
#include "backup/read_only_store.hpp"
#include "base/ids.hpp"

/// What a backup holds, as docs/backup.md describes it.
namespace weir::backup {

constexpr const char* own_folder = "backup";
constexpr const char* copies_folder = "data";
/// Is written first, and says whose backup this is.
constexpr const char* marker_name = "backup/marker";
/// Is written last.
constexpr const char* backup_manifest_name = "backup/manifest";
constexpr const char* partial_copy_name = "backup/partial";
/// Is in a tier 2 from the start of a restore to its end.
constexpr const char* unfinished_restore_name = "restore/unfinished";

/// A small object of tier 2 that is replaced as the server goes on.
struct Document {
  std::string name;
  Bytes bytes;

  void fields(this auto& self, auto& visit) { visit(self.name, self.bytes); }
};

/// One restore point of one server.
struct Point {
  uint64_t cluster_id = 0;
  /// All that was acknowledged before then is in it.
  Timestamp time;
  /// Written in this order after the objects that they name, they make a tier 2.
  std::vector<Document> documents;

  void fields(this auto& self, auto& visit) { visit(self.cluster_id, self.time, self.documents); }
};

/// A backup's copy of an object that never changes.
struct Copy {
  /// In tier 2, where another object may come to have it, as after a restore.
  std::string name;
  uint64_t bytes = 0;
  /// Tells such objects apart without reading them whole.
  uint64_t fingerprint = 0;
  uint32_t checksum = 0;
  /// Whether it passed the checks against the index.
  bool is_sound = false;

  void fields(this auto& self, auto& visit) {
    visit(self.name, self.bytes, self.fingerprint, self.checksum, self.is_sound);
  }

  /// Its name in the backup, which other bytes do not share.
  [[nodiscard]] std::string stored_name() const;
  /// How that starts, for all copies with this name and fingerprint.
  [[nodiscard]] std::string stored_prefix() const;
  /// Nothing unless it is some copy's stored name.
  [[nodiscard]] static std::optional<uint32_t> checksum_in(std::string_view stored_name);
};

struct Manifest {
  Point point;
  std::vector<Copy> copies;

  void fields(this auto& self, auto& visit) { visit(self.point, self.copies); }
};

[[nodiscard]] Bytes frame_point(const Point& point);
[[nodiscard]] Result<Point> parse_point(ByteView framed, std::string_view name);

[[nodiscard]] Status write_marker(const Place& place, uint64_t cluster_id);
/// Yields the cluster's id.
[[nodiscard]] Result<uint64_t> read_marker(const Place& place);
[[nodiscard]] Status write_manifest(const Place& place, const Manifest& manifest);
/// Fails as `not_found`, and says what the place is, unless a backup there has been finished.
[[nodiscard]] Result<Manifest> read_manifest(const Place& place);

/// Whether a backup may hold a copy of that name: a raw object's or a checkpoint's.
[[nodiscard]] bool is_copyable(std::string_view name);

/// Shows a backup as the tier 2 that restoring it would make. The place outlives it. Not
/// thread-safe.
class BackupView : public ReadOnlyStore {
 public:
  BackupView(const Place& place, Manifest manifest);

  Result<Bytes> get(const std::string& name) override;
  Result<tier2::Tagged> get_tagged(const std::string& name) override;
  Result<uint64_t> size(const std::string& name) override;
  Status read(const std::string& name, uint64_t position, std::span<char> into) override;
  Result<size_t> read_bulk(const std::string& name, uint64_t position,
                           std::span<char> into) override;
  Result<std::vector<std::string>> list(const std::string& folder) override;
  Result<std::vector<tier2::Listed>> list_sizes(const std::string& folder) override;
  [[nodiscard]] std::string describe(const std::string& name) const override;

  void add(Copy copy);
  /// By their names in tier 2.
  [[nodiscard]] const std::map<std::string, Copy>& copies() const { return copies_; }

 private:
  [[nodiscard]] Result<std::string> stored_name_of(const std::string& name) const;

  const Point point_;
  std::map<std::string, Copy> copies_;
};

}  // namespace weir::backup
