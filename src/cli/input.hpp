#pragma once

#include <string>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace weir::cli {

/// A file or standard input, read no further ahead than it is looked at.
class Input {
 public:
  static constexpr int end = -1;

  /// `-` is standard input. Looking more than `max_ahead_bytes` ahead is a failure.
  Input(const std::string& path, size_t max_ahead_bytes);
  Input(const Input&) = delete;
  ~Input();

  /// For messages.
  [[nodiscard]] const std::string& name() const { return name_; }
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

  std::string name_;
  size_t max_ahead_bytes_;
  int descriptor_;
  bool has_ended_ = false;
  Status status_;
  Bytes buffer_;
  size_t position_ = 0;
  int64_t line_ = 1;
};

}  // namespace weir::cli
