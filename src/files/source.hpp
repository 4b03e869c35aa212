#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace weir::files {

/// An open file that closes itself.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_ = -1;
};

/// The contents of a file or a pipe, out of gzip and in UTF-8, to be read any number of times. What
/// is not a plain file is first copied, past 64 MiB to a nameless file in the temporary directory.
struct Source {
  /// Whether a pipe that starts with these bytes, and has not ended soon, is to be left open.
  using MayStream = std::function<bool(ByteView start)>;

  /// `-` is standard input.
  [[nodiscard]] static Result<Source> open(const std::string& path, const std::string& encoding,
                                           const MayStream& may_stream);

  /// For messages.
  std::string name;
  /// All of the contents, or with `rest` their start.
  ByteView bytes;
  Pin mapping;
  /// The file that is mapped, if it is Parquet, whose reader opens it again.
  Descriptor file;
  /// The pipe, if it was left open.
  Descriptor rest;

  [[nodiscard]] bool is_streaming() const { return rest.get() >= 0; }
};

[[nodiscard]] bool starts_as_parquet(ByteView start);

}  // namespace weir::files
