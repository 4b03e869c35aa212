#pragma once

#include <condition_variable>

#include "views/dataflow.hpp"
#include "views/moment.hpp"

namespace weir::views {

/// The thread that keeps one tenant's views current. It works in *epochs*: each takes a moment,
/// brings all the views to it, and ends when that is published. Thread-safe. Failures are raised.
class Runner {
 public:
  /// `on_trouble` is called, on the thread, when the definitions have changed or a view has failed.
  Runner(const Workshop& workshop, const Caller& caller, std::function<void()> on_trouble);
  ~Runner();
  /// Blocks.
  void stop();
  /// Has it take an epoch.
  void stir();
  /// The same, and the derived streams that have failed try again.
  void replan();

  /// One that has every write that was acknowledged before the call. Nothing once the deadline has
  /// passed. Without `needs_cut`, its cut may be the default. The caller must hold no lane.
  [[nodiscard]] std::optional<Moment> await(bool needs_cut, Instant deadline,
                                            const CheckCancel& check_cancel);
  /// The same with no deadline, but it raises what keeps the views from going on, if that lasts.
  [[nodiscard]] Moment await(const CheckCancel& check_cancel);
  /// Why the views cannot go on, or empty.
  [[nodiscard]] std::string trouble() const;

  /// As of the last epoch.
  [[nodiscard]] bool has_failed_views() const { return has_failed_views_; }

  /// Rises as changes of views are published.
  [[nodiscard]] uint64_t edition() const;
  void await_edition_after(uint64_t edition, Duration timeout) const;

  /// While it lives, the views rest at the end of an epoch that began after it did.
  class Pause {
   public:
    Pause(Runner& runner, const CheckCancel& check_cancel);
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

    [[nodiscard]] const Moment& moment() const { return moment_; }
    [[nodiscard]] const Dataflow& flow() const { return runner_.flow_.value(); }
    /// Raises 42P01 if the view has been dropped.
    [[nodiscard]] Dataflow::Member& member(ObjectId view) const;
    /// Commits what has been changed through those, and waits until it is published. False if the
    /// definitions have changed meanwhile.
    [[nodiscard]] bool commit();

   private:
    Runner& runner_;
    Moment moment_;
  };

 private:
  struct Board;
  struct Request;

  [[nodiscard]] std::optional<Moment> while_idle(bool needs_cut, const CheckCancel& check_cancel);
  [[nodiscard]] std::optional<Moment> ask(Request wish, std::optional<Instant> deadline,
                                          const CheckCancel& check_cancel);
  void run();
  void take_epoch();
  void answer(const Moment& moment);
  void rest();
  void recover(const std::optional<ObjectId>& culprit, const sql::Failure& failure);

  const Workshop& workshop_;
  const Caller caller_;
  const std::function<void()> on_trouble_;
  /// A watch's call can outlive the runner.
  const std::shared_ptr<Board> board_;
  std::atomic<bool> has_failed_views_ = false;
  std::atomic<bool> must_replan_ = false;

  /// These belong to the thread, or to whoever has paused it.
  std::optional<Workbench> bench_;
  Plans plans_;
  std::optional<Dataflow> flow_;
  std::map<ObjectId, std::string> failures_;
  std::vector<std::shared_ptr<Request>> serving_;
  uint64_t news_seen_ = 0;
  uint64_t catalog_seen_ = 0;

  const std::unique_ptr<Executor> thread_;
};

}  // namespace weir::views
