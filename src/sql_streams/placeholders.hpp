#pragma once

#include <absl/container/flat_hash_map.h>

#include "sql_streams/summaries.hpp"

namespace weir::sql_streams {

/// Where a database logs only the key of an old row, Debezium fills the rest of `before` with empty
/// values, such as `""` for a timestamp. They say nothing of their columns' types, so inference
/// passes over them, and a scan leaves out those that do not fit. Not thread-safe.
class Placeholders {
 public:
  /// For inference: none fits.
  Placeholders() = default;
  explicit Placeholders(const Inferred& inferred);

  /// `row` is a valid JSON object. The result is padded as it is, and lasts until the next call.
  [[nodiscard]] ByteView drop_unfit(ByteView row);

 private:
  /// The empty value of each column's type, by its key. Nothing for JSON, which holds them all.
  absl::flat_hash_map<std::string, std::optional<ByteView>> fitting_;
  std::string scratch_;
  std::string kept_;
};

}  // namespace weir::sql_streams
