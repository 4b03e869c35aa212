#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace weir::tier2 {

/// Where history lives. Names are `folder/name`. Calls block. Thread-safe.
///
/// A put is atomic, replaces any object of that name, and is durable when it succeeds. One that
/// fails may still have stored the object.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  [[nodiscard]] virtual Status put(const std::string& name, ByteView contents) = 0;
  /// Stores a synced local file that will never change again. The file stays where it is.
  [[nodiscard]] virtual Status put_file(const std::string& name, const std::string& path) = 0;
  /// Makes an object durable that `get` can see but whose put was cut short by a crash.
  [[nodiscard]] virtual Status settle(const std::string& name) = 0;

  /// Fails as `not_found` if there is no such object.
  [[nodiscard]] virtual Result<Bytes> get(const std::string& name) = 0;
  [[nodiscard]] virtual Result<uint64_t> size(const std::string& name) = 0;
  /// Reads a range of an object that is never replaced with other contents.
  [[nodiscard]] virtual Status read(const std::string& name, uint64_t position,
                                    std::span<char> into) = 0;
  /// As `read`, for a caller that is passing through the object and keeps its own cache. The range
  /// and `into` are whole sectors. Returns the bytes read, which are fewer at the object's end.
  [[nodiscard]] virtual Result<size_t> read_bulk(const std::string& name, uint64_t position,
                                                 std::span<char> into) = 0;
  /// Hints that this range will soon be read.
  virtual void prefetch(const std::string& name, uint64_t position, size_t bytes) = 0;

  /// The names in a folder, without the folder, sorted.
  [[nodiscard]] virtual Result<std::vector<std::string>> list(const std::string& folder) = 0;
  [[nodiscard]] virtual Status remove(const std::string& name) = 0;

  /// How an operator would find the object.
  [[nodiscard]] virtual std::string describe(const std::string& name) const = 0;
};

}  // namespace weir::tier2
