#pragma once

#include "rows/datum.hpp"
#include "rows/type.hpp"

namespace weir::views {

/// A view's rows, and then its changes without end. Failures are raised. Not thread-safe.
class Subscription {
 public:
  virtual ~Subscription() = default;

  [[nodiscard]] virtual const std::vector<rows::Field>& columns() const = 0;
  /// Gives the next few rows. If there are none yet it waits a little, and may then give none.
  virtual void next(const std::function<void(rows::RowView)>& take) = 0;
};

struct SubscriptionOptions {
  /// It then leaves out the rows, and starts with the change that follows this position.
  std::optional<int64_t> after;
  /// A row whose `_diff` is 0 then follows each point at which the view was whole.
  bool marks_progress = false;
};

/// The view's, and then `_diff` and `_position`.
[[nodiscard]] std::vector<rows::Field> subscribed_columns(std::vector<rows::Field> columns);

}  // namespace weir::views
