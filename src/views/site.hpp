#pragma once

#include "views/runner.hpp"

namespace weir::views {

/// How far a build has got, for `weir_views`.
struct Progress {
  ObjectId view;
  std::string name;
  uint64_t done_count = 0;
  uint64_t total_count = 0;
};

/// What a tenant has for its views. It starts no thread until it needs one. Thread-safe.
class Site {
 public:
  Site(const Workshop& shared, TenantId tenant) : workshop(shared), caller{tenant} {}
  ~Site();

  /// Starts the threads if need be.
  [[nodiscard]] Runner& runner();
  /// Null unless it has been started.
  [[nodiscard]] Runner* started_runner() const { return started_; }
  /// Blocks.
  void stop();

  /// Has it look for views that are due, or need rebuilding.
  void call_housekeeper();

  /// Waits for its turn to build views, recompute them, or erase what they read.
  [[nodiscard]] std::unique_lock<std::timed_mutex> take_turn(const CheckCancel& check_cancel);

  [[nodiscard]] std::optional<Progress> progress() const;
  void set_progress(std::optional<Progress> progress);
  /// Why the last try to mend the view's present build has failed, or empty.
  [[nodiscard]] std::string mending_failure(const View& view) const;

  const Workshop& workshop;
  const Caller caller;

 private:
  /// The thread that recomputes scheduled views, and rebuilds those that need it.
  void keep_house();
  /// Gives the time at which to look again.
  [[nodiscard]] int64_t do_chores();
  void mend(const View& view);
  void check_running() const;

  std::timed_mutex turn_;
  /// Only the housekeeper touches it.
  int64_t replanned_at_ = 0;
  mutable std::mutex mutex_;
  std::condition_variable called_;
  bool is_called_ = true;
  std::atomic<bool> is_stopping_ = false;
  std::optional<Progress> progress_;
  /// By build: when mending last failed, and why.
  std::map<ObjectId, std::pair<int64_t, std::string>> mending_failures_;
  std::unique_ptr<Runner> runner_;
  std::atomic<Runner*> started_ = nullptr;
  std::unique_ptr<Executor> housekeeper_;
};

}  // namespace weir::views
