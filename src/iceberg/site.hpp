#pragma once

#include <optional>
#include <string>

#include "base/runtime.hpp"
#include "tier2/object_store.hpp"

namespace weir::iceberg {

constexpr std::string_view folder = "iceberg";

/// Where one table's objects go. Calls block.
struct Site {
  tier2::ObjectStore& store;
  Runtime& runtime;
  /// What `root_of` gives.
  std::string root;
  StreamId stream;

  /// Stores a new object, and gives its name, which holds its checksum and ends with `ending`.
  [[nodiscard]] Result<std::string> put(std::string_view ending, ByteView contents) const;
  /// Fails as `not_found` or `damaged` unless the object is as `put` stored it.
  [[nodiscard]] Result<Bytes> get(const std::string& object) const;
  /// The URI by which engines find an object or a folder.
  [[nodiscard]] std::string locate(std::string_view object) const {
    return root + std::string(object);
  }
};

/// Whether a failure to read an object means that it must be made again.
[[nodiscard]] inline bool is_lost(const Error& error) {
  return error.code == ErrorCode::not_found || error.code == ErrorCode::damaged;
}

/// What comes before an object's name in its URI.
[[nodiscard]] std::string root_of(const tier2::ObjectStore& store);

/// Whose object this is, if `Site::put` has named it.
[[nodiscard]] std::optional<StreamId> owner_of(std::string_view object);

}  // namespace weir::iceberg
