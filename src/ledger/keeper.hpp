#pragma once

#include <memory>
#include <string>

#include "base/disk.hpp"
#include "base/runtime.hpp"
#include "ledger/protocol.hpp"

namespace weir::ledger {

/// A node's copies of ledgers, in one directory and on threads of their own. The node is one member
/// until that directory is lost or damaged, and then a new one. Thread-safe.
class Keeper {
 public:
  struct Options {
    std::string directory;
    size_t file_bytes = 128 * mib;
    size_t block_bytes = 4 * mib;
    /// Held back, so that a full disk can still be fenced and trimmed.
    size_t reserve_bytes = 16 * mib;
    /// Called on its thread if its member can no longer be trusted. Destroy it, on another, and
    /// open it again with `retires`.
    std::function<void(const Error&)> on_failure;
    /// Makes the node a new member, even if no damage is found.
    bool retires = false;
    /// Retired members that no chain lists any more. Their files are removed.
    std::vector<MemberId> unneeded;
  };

  /// Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Keeper>> open(Runtime& runtime, Disk& disk,
                                                            Options options);
  ~Keeper();

  /// The one that takes entries.
  [[nodiscard]] MemberId member() const;
  /// Those that the node has been, and can still be read.
  [[nodiscard]] std::vector<MemberId> retired() const;

  /// `done` is called on its thread, or never if it fails or is destroyed.
  void handle(Request request, Callback<Reply> done);

 private:
  struct State;
  explicit Keeper(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace weir::ledger
