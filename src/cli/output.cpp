#include "cli/output.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "base/bytes.hpp"
#include "cli/json.hpp"

namespace weir::cli {

std::string escape_controls(std::string_view text, Layout layout) {
  const auto is_plain = [](char byte) { return byte >= ' ' && byte <= '~'; };
  if (std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string shown;
  while (!text.empty()) {
    const auto first = static_cast<uint8_t>(text.front());
    std::string_view letter = text.substr(0, std::max(1, std::countl_one(first)));
    const auto last = static_cast<uint8_t>(letter.back());
    if (first >= 0x80 && !is_utf8(letter)) {
      letter = text.substr(0, 1);
      shown += fmt::format("\\x{:02x}", first);
    } else if (first == '\n' || first == '\t') {
      shown += layout == Layout::kept ? letter : first == '\n' ? "\\n" : "\\t";
    } else if (first < 0x20 || first == 0x7f || (first == 0xc2 && last < 0xa0)) {
      shown += fmt::format("\\u{:04x}", last);
    } else {
      shown += letter;
    }
    text.remove_prefix(letter.size());
  }
  return shown;
}

void print_message(std::string_view text) {
  while (text.ends_with('\n')) text.remove_suffix(1);
  std::fputs(fmt::format("weir: {}\n", escape_controls(text, Layout::kept)).c_str(), stderr);
}

std::optional<size_t> terminal_width(int descriptor) {
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
  return size.ws_col;
}

Output::Output() : is_terminal_(isatty(STDOUT_FILENO) != 0) {}

void Output::write(std::string_view text) {
  if (is_terminal_) {
    buffer_ += escape_controls(text, Layout::kept);
  } else {
    buffer_ += text;
  }
}

bool Output::is_full() const { return buffer_.size() >= 64 * kib; }

Status Output::flush() {
  for (std::string_view rest = buffer_; !rest.empty() && !is_closed_;) {
    const ssize_t written = ::write(STDOUT_FILENO, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno == EPIPE) {
      is_closed_ = true;
    } else if (errno != EINTR) {
      return fail(ErrorCode::io, "cannot write to standard output: {}", std::strerror(errno));
    }
  }
  buffer_.clear();
  return {};
}

}  // namespace weir::cli
