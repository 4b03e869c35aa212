#include "cli/progress_bar.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "cli/output.hpp"

namespace weir::cli {

ProgressBar::ProgressBar(std::string_view activity)
    : activity_(activity), is_terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::show(std::string_view file, double share) {
  constexpr int bar_width = 24;
  // All but the file's name.
  constexpr size_t fixed_width = bar_width + 20;
  if (!is_terminal_) return;
  const auto now = std::chrono::steady_clock::now();
  if (is_drawn_ && now - drawn_at_ < std::chrono::milliseconds(100)) return;
  drawn_at_ = now;
  is_drawn_ = true;
  share = std::clamp(share, 0.0, 1.0);
  const size_t width = std::max(terminal_width(STDERR_FILENO).value_or(80), fixed_width);
  const std::string name = escape_controls(file.substr(file.rfind('/') + 1), Layout::escaped);
  const std::string line = fmt::format(
      "\r[{:<{}}] {:3}% {} {:.{}}\x1b[K", std::string(static_cast<size_t>(share * bar_width), '#'),
      bar_width, static_cast<int>(share * 100), activity_, name, width - fixed_width);
  std::fputs(line.c_str(), stderr);
}

void ProgressBar::clear() {
  if (std::exchange(is_drawn_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace weir::cli
