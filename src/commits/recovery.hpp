#pragma once

#include "commits/round.hpp"

namespace weir::commits {

/// What the log held at start-up.
struct Recovered {
  /// Of the last checkpoint.
  Manifest manifest;
  /// After the last round that counts.
  Summary summary;
  /// The rounds since the checkpoint that lack a piece. Their versions are not used again.
  std::set<Version> void_versions;
  /// The events of the rounds after this one may not have reached their streams.
  Version delivered;
  std::vector<Emitted> undelivered;
  uint64_t replay_bytes = 0;
};

/// For `Store::prepare_image`: where the log goes on after the image, and what it has had since the
/// last checkpoint.
[[nodiscard]] Bytes note_for_image(const Storage& storage, const Summary& summary,
                                   const std::set<Version>& void_versions, uint64_t replay_bytes);

/// Fills an empty store from its image or else the last checkpoint, and the rounds after that. It
/// writes nothing. Blocks.
[[nodiscard]] Result<Recovered> recover(const Storage& storage, state::Store& store);

}  // namespace weir::commits
