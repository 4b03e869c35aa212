#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "catalog/config.hpp"

namespace weir::catalog {

/// A contiguous range of a stream's partitions: the unit that a shard owns.
struct Segment {
  PartitionId first_partition;
  int32_t partition_count = 0;
  ShardId shard;
  LeaderEpoch leader_epoch;

  void fields(this auto& self, auto& visit) {
    visit(self.first_partition, self.partition_count, self.shard, self.leader_epoch);
  }
  friend bool operator==(const Segment&, const Segment&) = default;
};

/// What `CREATE STREAM` says of a stream's records. The layers above give it meaning.
struct Declaration {
  /// The registry's id of the values' schema. The registry never forgets an id.
  int32_t value_schema = 0;
  /// Whether written values go without their schema's id in front, as only JSON can.
  bool is_plain = false;
  /// The columns that a written record's key is made of.
  std::vector<std::string> key_columns;
  /// Zero if keys are written as text.
  int32_t key_schema = 0;
  /// Of a JSON number in a timestamp column: `s`, `ms`, `us` or `ns`.
  std::string timestamp_unit;
  /// For each column that has one, the SQL expression of its DEFAULT. An empty expression marks a
  /// name that a column once had.
  Settings defaults;

  void fields(this auto& self, auto& visit) {
    visit(self.value_schema, self.is_plain, self.key_columns, self.key_schema, self.timestamp_unit,
          self.defaults);
  }
  friend bool operator==(const Declaration&, const Declaration&) = default;
};
using DeclarationHandle = std::shared_ptr<const Declaration>;

/// Something other than a stream that SQL has made and named.
struct Object {
  enum class Kind : uint8_t { schema = 1, view = 2, table = 3 };

  Kind kind = Kind::schema;
  /// A view's or a table's is spelled as a stream's would be, and no stream has it but the one
  /// that publishes the table.
  std::string name;
  /// A view's CREATE statement. A table's object only claims its name.
  std::string text;
};
using ObjectHandle = std::shared_ptr<const Object>;

/// How long a dropped stream can be restored.
constexpr Milliseconds restorable_for = std::chrono::days(1);

struct Stream {
  StreamId id;
  TenantId tenant;
  std::string name;
  /// In partition order, with no gaps.
  std::vector<Segment> segments;
  StreamConfig config;
  /// Set while it is dropped and can be restored.
  std::optional<Timestamp> dropped_at;
  /// Null unless its columns were declared.
  DeclarationHandle declaration;

  [[nodiscard]] int32_t partition_count() const {
    return segments.back().first_partition.value + segments.back().partition_count;
  }

  /// Null if the stream has no such partition.
  [[nodiscard]] const Segment* segment_of(PartitionId partition) const {
    for (const Segment& segment : segments) {
      if (partition < segment.first_partition) break;
      if (partition - segment.first_partition < segment.partition_count) return &segment;
    }
    return nullptr;
  }
};

/// A stream as it was when looked up. Calls that use it fail if it has since been deleted.
using StreamHandle = std::shared_ptr<const Stream>;

}  // namespace weir::catalog
