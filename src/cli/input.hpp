#pragma once

#include <chrono>
#include <string>

#include "files/source.hpp"

namespace weir::cli {

/// A source, which must outlive this, read no further ahead than it is looked at.
class Input {
 public:
  static constexpr int end = -1;

  /// Looking more than `max_ahead_bytes` ahead is a failure. If the source is streaming, `on_pause`
  /// is called before waiting for more, and each second.
  Input(const files::Source& source, size_t max_ahead_bytes, std::function<Status()> on_pause = {});

  /// For messages.
  [[nodiscard]] const std::string& name() const { return source_.name; }
  /// How much of a source that is not streaming has been read, from 0 to 1.
  [[nodiscard]] double share_read() const;
  /// The number of the line that holds the next byte.
  [[nodiscard]] int64_t line() const { return line_; }
  /// After a failure or an interrupt the input seems to end, and this says why.
  [[nodiscard]] const Status& status() const { return status_; }
  /// The failure for something that starts at `line` and is longer than `max_ahead_bytes`.
  [[nodiscard]] std::unexpected<Error> too_long(int64_t line) const;

  /// The byte that lies `ahead` bytes on, or `end`.
  [[nodiscard]] int peek(size_t ahead = 0) {
    while (position_ + ahead >= buffer_.size()) {
      if (!read_more()) return end;
    }
    return static_cast<unsigned char>(buffer_[position_ + ahead]);
  }
  /// How far ahead the first line feed at or after `from` lies, or else the end.
  [[nodiscard]] size_t find_line_end(size_t from = 0);
  /// What has been read and not skipped. Valid until the input is next looked at.
  [[nodiscard]] ByteView buffered() const { return ByteView(buffer_).substr(position_); }

  /// Moves past at most `bytes` of what is buffered.
  void skip(size_t bytes);
  void skip_byte_order_mark();

 private:
  bool read_more();
  Status read_pipe();

  const files::Source& source_;
  ByteView unread_;
  size_t max_ahead_bytes_;
  std::function<Status()> on_pause_;
  std::chrono::steady_clock::time_point last_pause_;
  bool has_ended_ = false;
  Status status_;
  Bytes buffer_;
  size_t position_ = 0;
  int64_t line_ = 1;
};

}  // namespace weir::cli
