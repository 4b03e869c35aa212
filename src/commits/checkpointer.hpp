#pragma once

#include "commits/checkpoint.hpp"

namespace weir::commits {

/// Takes checkpoints, one at a time, on a thread of its own. Thread-safe.
class Checkpointer {
 public:
  Checkpointer(const Storage& storage, state::Store& store, Pipeline& pipeline,
               const Recovered& recovered);
  ~Checkpointer() { stop(); }

  /// Sees to a checkpoint once the log has grown enough, or a space has been dropped. Rounds are
  /// noted one at a time.
  void note(const Round& published);
  /// Completes once all that is published now is in a checkpoint, and trimmed from the log.
  void request(Rewrite rewrite, Callback<Status> done);
  /// Gives up the checkpoint that is under way, and drops the requests. Blocks.
  void stop();
  [[nodiscard]] bool is_stopping() const { return is_stopping_; }

 private:
  void take_later(Duration delay, std::atomic<bool>& is_due);
  [[nodiscard]] Status take(Rewrite rewrite, bool may_wait);
  /// `replay_bytes` is of the rounds between the last checkpoint and the image.
  void renew_image(uint64_t replay_bytes);

  const Storage& storage_;
  state::Store& store_;
  Pipeline& pipeline_;
  const std::set<Version> void_versions_;
  /// Only the thread touches these. The bytes are of the rounds since that checkpoint.
  Manifest last_;
  uint64_t replay_bytes_ = 0;
  uint64_t bytes_since_image_ = 0;
  /// Of the rounds that the thread has yet to count.
  std::atomic<uint64_t> unjudged_bytes_;
  std::atomic<bool> is_due_by_size_ = false;
  std::atomic<bool> is_due_by_drop_ = false;
  std::atomic<bool> is_stopping_ = false;
  const std::unique_ptr<Executor> thread_;
};

/// Turns what the store throws into a failure.
template <typename Work>
auto catching_store(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::runtime_error& cause) {
    return fail(ErrorCode::io, "{}", cause.what());
  }
}

}  // namespace weir::commits
