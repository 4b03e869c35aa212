#pragma once

#include "commits/pipeline.hpp"

namespace weir::commits {

enum class Rewrite {
  /// A lane's chain starts afresh only if that is cheaper, or if most of it is outdated.
  when_worthwhile,
  /// No chain keeps an outdated value.
  all,
};

/// One checkpoint. Until its manifest is stored, the last one holds.
struct Checkpoint {
  /// Whether over half of what a start would read is outdated. Otherwise it would mostly copy the
  /// log. Blocks.
  [[nodiscard]] Result<bool> is_worthwhile(uint64_t replay_bytes) const;
  /// Stores the blocks and the manifest, unless the last one says all that it would. Blocks.
  [[nodiscard]] Result<Manifest> write() const;

  const Storage& storage;
  state::Store& store;
  const Manifest& last;
  const Pipeline::Published& now;
  const std::set<Version>& void_versions;
  Rewrite rewrite;
  const std::atomic<bool>& is_stopping;
};

/// Drops the logs, the blocks and the manifests that `latest` has outdated. Blocks.
[[nodiscard]] Status trim_behind(const Storage& storage, const Manifest& latest);

}  // namespace weir::commits
