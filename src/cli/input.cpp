#include "cli/input.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "cli/interrupt.hpp"
#include "server/units.hpp"

namespace weir::cli {

Input::Input(const std::string& path, size_t max_ahead_bytes)
    : name_(path == "-" ? "standard input" : path),
      max_ahead_bytes_(max_ahead_bytes),
      descriptor_(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY)) {
  if (descriptor_ < 0) {
    status_ = fail(ErrorCode::io, "cannot open {}: {}", name_, std::strerror(errno));
  }
}

Input::~Input() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool Input::read_more() {
  constexpr size_t step_bytes = 64 * kib;
  if (has_ended_ || !status_) return false;
  if (buffered().size() > max_ahead_bytes_) {
    status_ = too_long(line_);
    return false;
  }
  buffer_.erase(0, std::exchange(position_, 0));
  const size_t held_bytes = buffer_.size();
  buffer_.resize(held_bytes + step_bytes);
  const ssize_t got = is_interrupted() ? 0 : read(descriptor_, &buffer_[held_bytes], step_bytes);
  if (is_interrupted()) {
    status_ = fail(ErrorCode::unavailable, "interrupted at line {} of {}", line_, name_);
  } else if (got < 0) {
    status_ = fail(ErrorCode::io, "cannot read {}: {}", name_, std::strerror(errno));
  }
  buffer_.resize(held_bytes + std::max<ssize_t>(got, 0));
  has_ended_ = got <= 0;
  return !has_ended_;
}

std::unexpected<Error> Input::too_long(int64_t line) const {
  return fail(ErrorCode::limit_exceeded,
              "{} line {}: what starts here is longer than the limit of {}; split it up", name_,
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
