#pragma once

#include "backup/manifest.hpp"
#include "backup/report.hpp"

namespace weir::backup {

/// A restore point that a server is keeping for us. Calls block. Thread-safe.
class Origin {
 public:
  /// The most that one read may ask for.
  static constexpr size_t max_read_bytes = 4 * mib;

  virtual ~Origin() = default;

  [[nodiscard]] virtual const Point& point() const = 0;
  /// Fills `into` as far as the object goes, and yields the object's size.
  [[nodiscard]] virtual Result<uint64_t> read(const std::string& name, uint64_t position,
                                              std::span<char> into) = 0;
  /// Fails once the server has let go, after which it may grant the destination to another.
  [[nodiscard]] virtual Status confirm() = 0;
};

struct Taken {
  /// False if damage has left the earlier backup in force.
  bool is_finished = false;
  /// Of all the objects that the backup names.
  Report report;
  uint64_t copied_objects = 0;
  uint64_t copied_bytes = 0;
  uint64_t removed_objects = 0;
};

/// Makes the place a backup of the origin's point, if it is empty or a backup of the same server.
/// It copies what the point's indexes lead to and the place lacks, and checks that against them.
/// Only then does it replace the earlier backup, and remove what just that one needed.
/// Where damage is allowed, the earlier copies stand in for what they can, and nothing is removed.
/// Blocks.
[[nodiscard]] Result<Taken> take_backup(Origin& origin, const std::string& location,
                                        bool allows_damage, const Progress& progress);

}  // namespace weir::backup
