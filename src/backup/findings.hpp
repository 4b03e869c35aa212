#pragma once

#include <map>

#include "backup/report.hpp"
#include "shard/partition_key.hpp"
#include "shard/requests.hpp"

namespace weir::backup {

/// Whether an error is a fault of one object, after which a check goes on, and not of the store.
[[nodiscard]] bool is_fault_of_object(const Error& error);

/// Gathers a report in bounded memory. Objects go by their path or URL. Not thread-safe.
class Findings {
 public:
  /// It has no damage until `finish`.
  Report totals;

  /// Notes a fault of the object, and passes any other failure on.
  [[nodiscard]] Status note(const std::string& object, const Status& checked,
                            bool is_derived = false);
  /// As `note`, for the object that the error names, or else for `otherwise`.
  [[nodiscard]] Status note_named(const std::string& otherwise, const Status& checked);
  /// The object's fault must have been noted.
  void add_loss(const std::string& object, const shard::PartitionKey& key,
                shard::OffsetRange offsets);

  [[nodiscard]] bool has(const std::string& object) const { return found_.contains(object); }

  using NameOf = std::function<std::string(StreamId)>;
  [[nodiscard]] Report finish(const NameOf& name_of) const;

 private:
  struct Found {
    Damage damage;
    /// The end of each range, by its start. No two touch.
    std::map<std::pair<shard::PartitionKey, Offset>, Offset> ranges;
  };

  std::map<std::string, Found> found_;
  size_t range_count_ = 0;
};

}  // namespace weir::backup
