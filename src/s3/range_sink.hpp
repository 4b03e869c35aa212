#pragma once

#include <algorithm>
#include <span>
#include <streambuf>
#include <string>

#include "base/bytes.hpp"

namespace weir::s3 {

/// Takes the body of an answer straight into a reader's memory. The body may turn out to be an
/// error's, of any length, so its start is also kept to be read back.
class RangeSink final : public std::streambuf {
 public:
  explicit RangeSink(std::span<char> into) : into_(into) {}

  /// All that came, whether or not there was room for it.
  [[nodiscard]] size_t received_bytes() const { return received_bytes_; }

 protected:
  std::streamsize xsputn(const char* data, std::streamsize count) override {
    const ByteView bytes(data, count);
    const std::span<char> room = into_.subspan(std::min(received_bytes_, into_.size()));
    bytes.copy(room.data(), room.size());
    received_bytes_ += bytes.size();
    start_.append(bytes.substr(0, max_error_bytes - start_.size()));
    setg(start_.data(), start_.data(), start_.data() + start_.size());
    return count;
  }

  pos_type seekoff(off_type offset, std::ios::seekdir from, std::ios::openmode side) override {
    if (side == std::ios::out) return static_cast<off_type>(received_bytes_);
    if (from == std::ios::cur) offset += gptr() - eback();
    if (from == std::ios::end) offset += std::ssize(start_);
    return seekpos(offset, side);
  }

  pos_type seekpos(pos_type position, std::ios::openmode /*side*/) override {
    const off_type offset = position;
    if (offset < 0 || offset > std::ssize(start_)) return -1;
    setg(start_.data(), start_.data() + offset, start_.data() + start_.size());
    return position;
  }

 private:
  static constexpr size_t max_error_bytes = 16 * kib;

  std::span<char> into_;
  size_t received_bytes_ = 0;
  std::string start_;
};

}  // namespace weir::s3
