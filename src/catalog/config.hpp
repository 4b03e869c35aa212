#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "record/batch.hpp"

/// What users can set on a stream or a group. The names are Kafka's.
namespace weir::catalog {

using Milliseconds = std::chrono::milliseconds;

/// A config as a user gave it.
struct Setting {
  std::string name;
  std::string value;

  void fields(this auto& self, auto& visit) { visit(self.name, self.value); }
  friend bool operator==(const Setting&, const Setting&) = default;
};
using Settings = std::vector<Setting>;

struct SettingChange {
  /// The last two are for configs that are lists.
  enum class Action { set, unset, append, subtract };
  Action action = Action::set;
  Setting setting;
};

struct Reconfiguration {
  std::vector<SettingChange> changes;
  /// Whether the changes start from the defaults and not from the current settings.
  bool resets = false;
  /// Answers as the change would, and stores nothing.
  bool only_checks = false;
};

struct StreamConfig {
  /// Sorted by name. The other members follow from these, and are not stored.
  Settings settings;

  /// cleanup.policy. Retention applies only with `deletes`.
  bool deletes = true;
  bool compacts = false;
  /// Unlimited if empty. The size is for each partition.
  std::optional<Milliseconds> retention;
  std::optional<uint64_t> retention_bytes;
  /// Also drops the records that every group of the stream has consumed.
  bool drops_consumed = false;

  Milliseconds tombstone_retention = std::chrono::days(1);
  Milliseconds min_compaction_lag{0};
  Milliseconds max_compaction_lag = Milliseconds::max();
  double min_dirty_ratio = 0.5;

  /// The server's limit if empty.
  std::optional<size_t> max_batch_bytes;
  /// The producer's if empty.
  std::optional<record::Codec> codec;
  bool stamps_append_time = false;
  Milliseconds max_timestamp_before = Milliseconds::max();
  Milliseconds max_timestamp_after = Milliseconds::max();

  /// It publishes a table's changes, so clients can neither write nor delete it.
  bool is_published = false;

  /// How SQL reads the stream.
  enum class Envelope { none, debezium };
  Envelope envelope = Envelope::none;
  /// A record is hidden if one with the same value in this column arrived within the window before
  /// it. No record is if the name is empty.
  std::string dedupe_column;
  Milliseconds dedupe_window = Milliseconds::max();
  /// Views take a record for late if this column is over the delay behind what they have seen. None
  /// is if the name is empty.
  std::string watermark_column;
  Milliseconds watermark_delay{0};
  Milliseconds watermark_idle_time = std::chrono::seconds(10);
};

struct GroupConfig {
  struct Liveness {
    Milliseconds session_timeout = std::chrono::seconds(45);
    Milliseconds heartbeat_interval = std::chrono::seconds(5);
  };
  enum class Start { latest, earliest, by_duration };

  /// As in `StreamConfig`.
  Settings settings;

  Liveness consumer;
  Liveness share;
  /// Where a share group starts in a partition that is new to it.
  Start share_start = Start::latest;
  Milliseconds share_start_duration{0};
  bool share_reads_committed = false;
  bool share_allows_renewal = true;
  Milliseconds share_lock_duration = std::chrono::seconds(30);
  int32_t share_delivery_limit = 5;
  int32_t share_max_locks = 2000;
  /// None if empty.
  std::string dead_letter_stream;
  bool dead_letter_copies_record = true;
};

}  // namespace weir::catalog
