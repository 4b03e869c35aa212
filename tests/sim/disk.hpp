#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/disk.hpp"
#include "sim/random.hpp"

namespace weir::sim {

/// A file system in memory that keeps only the promises of POSIX. At a power loss each change that
/// was not synced is kept or lost by itself: writes tear, land out of order or leave garbage, and
/// names come and go.
class SimulatedDisk final : public Disk {
 public:
  explicit SimulatedDisk(Random& random) : random_(random) {}

  Result<std::unique_ptr<File>> open(const std::string& path, OpenMode mode) override;
  Status make_directory(const std::string& path) override;
  Status sync_directory(const std::string& path) override;
  Result<std::vector<std::string>> list(const std::string& path) override;
  Status rename(const std::string& from, const std::string& to) override;
  Status link(const std::string& from, const std::string& to) override;
  Status remove(const std::string& path) override;
  Result<DiskSpace> space(const std::string& /*path*/) override {
    return DiskSpace{capacity_bytes, capacity_bytes - std::min(capacity_bytes, used_bytes())};
  }
  Result<Pin> lock(const std::string& path) override;

  /// After this many more changes the disk halts: every call fails, as if the process had died.
  void halt_after(uint64_t changes) { changes_until_halt_ = changes; }
  [[nodiscard]] bool is_halted() const { return changes_until_halt_ == 0; }
  /// Lets a new process use the disk. What was not synced is still at risk.
  void resume() { changes_until_halt_ = never; }
  /// Settles the fate of all that was not synced. No file may be open.
  void lose_power();

  /// Asked before each change, such as "write" or "sync"; true makes it fail. A failed sync loses
  /// some of what it covered, and the next one succeeds without it.
  std::function<bool(std::string_view action, const std::string& path)> should_fail;
  /// Makes the disk lie, to show that the tests notice.
  bool ignores_syncs = false;
  bool can_link = true;
  uint64_t capacity_bytes = never;

  [[nodiscard]] uint64_t used_bytes() const;
  [[nodiscard]] uint64_t written_bytes() const { return written_bytes_; }
  [[nodiscard]] uint64_t take_read_count() { return std::exchange(read_count_, 0); }
  /// The paths of the files that contain `part`, sorted.
  [[nodiscard]] std::vector<std::string> files(std::string_view part = {}) const;
  /// Durably changes a file behind the back of whoever uses it.
  void tamper(const std::string& path, const std::function<void(Bytes&)>& change);

 private:
  static constexpr uint64_t never = std::numeric_limits<uint64_t>::max();

  /// A write, or with no bytes a change of size to `position`.
  struct Unsynced {
    uint64_t position;
    Bytes bytes;
  };
  struct Node {
    bool is_directory = false;
    Bytes visible;
    Bytes durable;
    std::vector<Unsynced> unsynced;
  };
  using Names = std::map<std::string, std::shared_ptr<Node>>;
  class OpenFile;

  Status begin_change(std::string_view action, const std::string& path);
  Status claim_space(const Node& node, uint64_t new_size, const std::string& path) const;
  Result<std::shared_ptr<Node>> find(const std::string& path) const;
  /// Changes names of one directory atomically. A null node removes the name.
  void change_names(Names change);
  void settle(Node& node);

  Random& random_;
  Names visible_;
  Names durable_;
  std::vector<Names> unsynced_names_;
  std::map<std::string, std::weak_ptr<const void>> locks_;
  uint64_t changes_until_halt_ = never;
  uint64_t written_bytes_ = 0;
  uint64_t read_count_ = 0;
};

}  // namespace weir::sim
