#include "cli/input.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "cli/interrupt.hpp"
#include "server/units.hpp"

namespace weir::cli {
namespace {

constexpr size_t input_step_bytes = 64 * kib;

}  // namespace

Input::Input(const files::Source& source, size_t max_ahead_bytes, std::function<Status()> on_pause)
    : source_(source),
      unread_(source.bytes),
      max_ahead_bytes_(max_ahead_bytes),
      on_pause_(std::move(on_pause)),
      last_pause_(std::chrono::steady_clock::now()) {}

double Input::share_read() const {
  return 1 - static_cast<double>(unread_.size()) / std::max<double>(source_.bytes.size(), 1);
}

bool Input::read_more() {
  if (has_ended_ || !status_) return false;
  if (buffered().size() > max_ahead_bytes_) {
    status_ = too_long(line_);
    return false;
  }
  buffer_.erase(0, std::exchange(position_, 0));
  const size_t held_bytes = buffer_.size();
  if (!unread_.empty()) {
    buffer_ += unread_.substr(0, input_step_bytes);
    unread_.remove_prefix(buffer_.size() - held_bytes);
  } else if (source_.is_streaming() && !is_interrupted()) {
    status_ = read_pipe();
  }
  if (is_interrupted()) {
    status_ = fail(ErrorCode::unavailable, "interrupted at line {} of {}", line_, name());
  }
  has_ended_ = buffer_.size() == held_bytes || !status_;
  return !has_ended_;
}

Status Input::read_pipe() {
  pollfd pipe{.fd = source_.rest.get(), .events = POLLIN};
  const auto now = std::chrono::steady_clock::now();
  if (on_pause_ && (now - last_pause_ > std::chrono::seconds(1) || poll(&pipe, 1, 20) == 0)) {
    WEIR_TRY(on_pause_());
    last_pause_ = std::chrono::steady_clock::now();
  }
  const size_t held_bytes = buffer_.size();
  buffer_.resize(held_bytes + input_step_bytes);
  const ssize_t got = is_interrupted() ? 0 : read(pipe.fd, &buffer_[held_bytes], input_step_bytes);
  buffer_.resize(held_bytes + std::max<ssize_t>(got, 0));
  if (got >= 0) return {};
  return fail(ErrorCode::io, "cannot read {}: {}", name(), std::strerror(errno));
}

std::unexpected<Error> Input::too_long(int64_t line) const {
  return fail(ErrorCode::limit_exceeded,
              "{} line {}: what starts here is longer than the limit of {}; split it up", name(),
              line, server::format_size(max_ahead_bytes_));
}

size_t Input::find_line_end(size_t from) {
  for (; peek(from) != end; from = buffered().size()) {
    if (const size_t found = buffered().find('\n', from); found != ByteView::npos) return found;
  }
  return buffered().size();
}

void Input::skip(size_t bytes) {
  const ByteView skipped = buffered().substr(0, bytes);
  for (size_t from = 0; (from = skipped.find('\n', from)) != ByteView::npos; ++from) ++line_;
  position_ += skipped.size();
}

void Input::skip_byte_order_mark() {
  constexpr ByteView byte_order_mark = "\xef\xbb\xbf";
  if (peek() == 0xef && peek(2) != end && buffered().starts_with(byte_order_mark)) {
    skip(byte_order_mark.size());
  }
}

}  // namespace weir::cli
