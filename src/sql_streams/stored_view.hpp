#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/encoding.hpp"

namespace weir::sql_streams {

/// A view as the catalog holds it. docs/storage-format.md describes the bytes.
struct StoredView {
  /// Where its names are looked up: the path of the session that made it.
  std::vector<std::string> search_path;
  /// For as many of its columns as were named.
  std::vector<std::string> column_names;
  std::string query;

  static constexpr uint8_t version = 1;

  [[nodiscard]] Bytes encode() const {
    return weir::encode(version, search_path, column_names, query);
  }

  [[nodiscard]] static std::optional<StoredView> decode(ByteView bytes) {
    StoredView view;
    uint8_t found = 0;
    const bool is_read =
        weir::decode(bytes, found, view.search_path, view.column_names, view.query);
    return is_read && found == version ? std::optional(std::move(view)) : std::nullopt;
  }
};

}  // namespace weir::sql_streams
