#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace weir::tier2 {

struct Listed {
  std::string name;
  uint64_t bytes = 0;

  friend bool operator==(const Listed&, const Listed&) = default;
};

struct Tagged {
  Bytes contents;
  /// Stands for these contents in `put_if`.
  std::string tag;
};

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
  /// Puts a small object only if it now has `tag`, or with no tag, only if there is none. Returns
  /// the new tag, or fails as `concurrent_change`. It also succeeds if the object already has these
  /// contents, as after an attempt whose answer was lost, so no two writers may put the same. Some
  /// stores take any tag for a missing object, so one that is put with a tag must never be removed.
  [[nodiscard]] virtual Result<std::string> put_if(const std::string& name, ByteView contents,
                                                   const std::optional<std::string>& tag) = 0;
  /// Makes an object durable that `get` can see but whose put was cut short by a crash.
  [[nodiscard]] virtual Status settle(const std::string& name) = 0;

  /// Fails as `not_found` if there is no such object.
  [[nodiscard]] virtual Result<Bytes> get(const std::string& name) = 0;
  [[nodiscard]] virtual Result<Tagged> get_tagged(const std::string& name) = 0;
  [[nodiscard]] virtual Result<uint64_t> size(const std::string& name) = 0;
  /// Reads a range of an object that is never replaced with other contents. One that ends sooner
  /// is `damaged`. Only this and `read_bulk` may be answered from a cache.
  [[nodiscard]] virtual Status read(const std::string& name, uint64_t position,
                                    std::span<char> into) = 0;
  /// As `read`, for a caller that is passing through the object and keeps its own cache. The range
  /// and `into` are whole sectors. Returns the bytes read, which are fewer at the object's end.
  [[nodiscard]] virtual Result<size_t> read_bulk(const std::string& name, uint64_t position,
                                                 std::span<char> into) = 0;
  /// Hints that this range will soon be read.
  virtual void prefetch(const std::string& name, uint64_t position, size_t bytes) = 0;

  /// The names of the objects and folders in a folder, without the folder, sorted.
  [[nodiscard]] virtual Result<std::vector<std::string>> list(const std::string& folder) = 0;
  /// The objects at any depth under a folder, named from there and sorted.
  [[nodiscard]] virtual Result<std::vector<Listed>> list_sizes(const std::string& folder) = 0;
  /// Removes the object, its earlier versions and any cached copy. Succeeds if it is already gone.
  [[nodiscard]] virtual Status remove(const std::string& name) = 0;
  /// Removes the bytes under a folder that belong to no object: what puts left when they were cut
  /// short, and the versions of objects that were replaced or removed. Puts under way go on.
  [[nodiscard]] virtual Status sweep(const std::string& folder) = 0;

  /// An absolute path or an `s3://` URL, by which operators and other programs find the object.
  [[nodiscard]] virtual std::string describe(const std::string& name) const = 0;

  /// Whether a call may have to cross a network, and so fail as `unavailable` for a while.
  [[nodiscard]] virtual bool is_remote() const { return false; }
  /// For a process that is ending: once a call finds the store unavailable, all others fail at
  /// once.
  virtual void stop_waiting() {}

  /// The same objects, read from where they are stored.
  [[nodiscard]] virtual ObjectStore& uncached() { return *this; }
  /// Whether a cache has all of the object. It does not block.
  [[nodiscard]] virtual bool is_cached(const std::string& /*name*/) { return false; }
  /// Drops what is cached of an object whose bytes have failed a check.
  virtual void forget(const std::string& /*name*/) {}
};

}  // namespace weir::tier2
