#pragma once

#include <expected>
#include <map>

#include "groups/directory.hpp"
#include "groups/heartbeats.hpp"

namespace weir::groups {

/// A stream as an assignor sees it.
struct Source {
  StreamId stream;
  int32_t partition_count = 0;

  friend auto operator<=>(const Source&, const Source&) = default;
};
/// Sorted, with no repeats.
using Sources = std::vector<Source>;

/// The distinct subscriptions of one group, and the streams that each stands for. Members mostly
/// subscribe alike, so each subscription is matched against the catalog only once.
class Subscriptions {
 public:
  /// A member names all of its partitions in one request, and the group is stored in one write.
  static constexpr size_t max_partitions = 200'000;
  /// Bounds an assignor's work. A stream counts once for each distinct subscription to it or, if
  /// the group has more than a few of those, once for each member.
  static constexpr size_t max_matches = 2'000'000;
  static constexpr size_t few_subscriptions = 4;
  static constexpr size_t max_patterns = 100;
  static constexpr size_t max_pattern_bytes = 32 * kib;

  Subscriptions(const Directory& directory, TenantId tenant)
      : directory_(directory), tenant_(tenant) {}

  /// Counts one more member with the subscription, and returns its streams. They stay at that
  /// address until its last member is removed.
  [[nodiscard]] std::expected<const Sources*, Refusal> add(const Subscription& subscription);
  /// As `add`, for a stored member. Until a `refresh` that fits the limits, its subscription stands
  /// for what its members hold.
  [[nodiscard]] const Sources* restore(const Subscription& subscription, const Partitions& held);
  void remove(const Subscription& subscription);

  enum class Change { none, some, too_large };
  /// Follows the catalog. If that would pass a limit, or need memory without `may_grow`, then
  /// deleted streams go and nothing is added.
  [[nodiscard]] Change refresh(bool may_grow);

  /// The streams of all the subscriptions.
  [[nodiscard]] Sources all() const;
  [[nodiscard]] size_t memory_bytes() const { return bytes_; }

 private:
  struct Shared {
    size_t members = 0;
    Sources sources;
  };

  using Ids = std::optional<std::vector<StreamId>>;
  /// With `candidates`, the pattern is tried on those alone.
  [[nodiscard]] std::expected<Sources, Refusal> match(const Subscription& subscription,
                                                      const Ids& candidates = {}) const;
  [[nodiscard]] std::vector<StreamHandle> list(ByteView prefix, const Ids& candidates) const;
  void drop_deleted();
  [[nodiscard]] size_t count_matches() const;
  [[nodiscard]] bool is_within_limits() const;
  [[nodiscard]] static size_t bytes_of(const Subscription& subscription, const Shared& shared);

  const Directory& directory_;
  TenantId tenant_;
  std::map<Subscription, Shared> shared_;
  std::optional<uint64_t> version_;
  /// Whether the sources leave out streams that matched at `version_`.
  bool is_behind_ = false;
  bool awaits_memory_ = false;
  size_t bytes_ = 0;
};

[[nodiscard]] size_t size_of(const Subscription& subscription);

}  // namespace weir::groups
