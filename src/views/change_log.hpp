#pragma once

#include "views/changes.hpp"

namespace weir::views {

/// The latest changes of a view that has been subscribed to, numbered by *position*. It begins with
/// the first subscription. Failures are raised.
class ChangeLog {
 public:
  struct Head {
    /// The positions that it has.
    int64_t first = 0;
    int64_t end = 0;
    /// The view was whole after the changes before this.
    int64_t settled_end = 0;
    uint64_t bytes = 0;

    void fields(this auto& self, auto& visit) {
      visit(self.first, self.end, self.settled_end, self.bytes);
    }
  };

  /// It reads the head at once.
  ChangeLog(state::Draft& draft, const View& view);

  [[nodiscard]] const std::optional<Head>& head() const { return head_; }
  [[nodiscard]] bool has_changes() const { return head_ && head_->first < head_->end; }
  void begin();
  void append(const Change& change);
  /// Forgets the oldest changes if there are too many, and stores the head.
  void save(bool is_settled);
  /// Forgets a commit's worth of the changes before `end`, and says whether there were any.
  bool forget_some(int64_t end);

  /// Gives the changes after `position`, until `take` says to stop.
  void read(int64_t position,
            const std::function<bool(int64_t position, int64_t weight, ByteView row)>& take) const;

 private:
  void forget_first();

  state::Draft& draft_;
  const state::Place place_;
  std::optional<Head> head_;
};

}  // namespace weir::views
