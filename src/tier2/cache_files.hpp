#pragma once

#include <atomic>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "base/buffer.hpp"
#include "base/disk.hpp"

namespace weir::tier2 {

/// Pieces of objects as files in one folder, of which those used longest ago make room for new
/// ones. What each file holds, and its checksums, are known only to this process. So nothing has to
/// be synced, and no file is believed after a crash. Two pieces of one object must either lie
/// apart, or one within the other. Calls block. Thread-safe.
class CacheFiles {
 public:
  /// Removes the files that an earlier process left.
  [[nodiscard]] static Status clear(Disk& disk, const std::string& folder);

  /// It also keeps to what leaves `capacity_bytes` of the disk free.
  CacheFiles(Disk& disk, std::string folder, uint64_t capacity_bytes);

  /// Copies from the one piece that has `position`, and returns how many bytes: none past the end
  /// of the object. Nothing if no piece has it intact.
  [[nodiscard]] std::optional<size_t> read(const std::string& name, uint64_t position,
                                           std::span<char> into);
  /// Whether one piece has all that the object has of the range. It does not block.
  [[nodiscard]] bool holds(const std::string& name, uint64_t position, uint64_t bytes);

  /// Keeps the first `bytes` of the buffer if there is room, unless they have become outdated. The
  /// rest of their last sector must be zeros.
  void add(const std::string& name, uint64_t position, const Buffer& buffer, size_t bytes,
           bool ends_object, const std::atomic<bool>& is_outdated);
  /// Keeps a file that has the whole object and will never change, if that takes no copy.
  void add_file(const std::string& name, const std::string& path);

  void forget(const std::string& name);
  /// Fails if the file of a forgotten piece could not be removed, and still cannot.
  [[nodiscard]] Status remove_forgotten();

 private:
  struct Piece {
    std::string name;
    uint64_t position = 0;
    uint64_t bytes = 0;
    bool ends_object = false;
    std::string path;
    std::vector<uint32_t> checksums;

    [[nodiscard]] uint64_t end() const { return position + bytes; }
  };
  using Pieces = std::list<std::shared_ptr<const Piece>>;
  using Places = std::map<std::pair<std::string_view, uint64_t>, Pieces::iterator>;

  /// The last piece that starts at `position` or before it. It needs `index_mutex_`.
  [[nodiscard]] Places::iterator find(const std::string& name, uint64_t position);
  [[nodiscard]] Status read_checked(const Piece& piece, uint64_t from, std::span<char> into);

  /// These need `files_mutex_`.
  void store(Piece piece, const std::function<Status(const std::string& path)>& make_file);
  [[nodiscard]] bool make_room(uint64_t bytes);
  /// Those of the object's pieces that start in the range.
  void drop(const std::string& name, uint64_t position, uint64_t end);
  void remove_file(const std::string& path);

  Disk& disk_;
  const std::string folder_;
  const uint64_t capacity_bytes_;

  /// Held while files come and go, which readers do not wait for.
  std::mutex files_mutex_;
  uint64_t used_bytes_ = 0;
  uint64_t next_number_ = 0;
  std::vector<std::string> unremoved_paths_;

  std::mutex index_mutex_;
  /// The one used last comes last.
  Pieces pieces_;
  Places places_;
};

}  // namespace weir::tier2
