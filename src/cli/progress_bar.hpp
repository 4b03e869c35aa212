#pragma once

#include <chrono>
#include <string_view>

namespace weir::cli {

/// One line on standard error that is drawn over and over, if that is a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(std::string_view activity = "loading");
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  /// `share` is from 0 to 1. Calls that come too soon after the last are passed over.
  void show(std::string_view file, double share);
  /// Makes way for other output.
  void clear();

 private:
  std::string_view activity_;
  bool is_terminal_;
  bool is_drawn_ = false;
  std::chrono::steady_clock::time_point drawn_at_;
};

}  // namespace weir::cli
