#pragma once

#include <absl/container/flat_hash_set.h>

#include <string>
#include <string_view>

namespace weir::tables {
struct Definitions;
}

namespace weir::sql {

/// The names in a statement's text, in any case. It tells what the statement may touch before
/// anything is bound, and so before a snapshot is chosen.
class Mentions {
 public:
  explicit Mentions(std::string_view text);

  [[nodiscard]] bool has(std::string_view name) const;
  /// A stream's or a view's, with or without its schema.
  [[nodiscard]] bool has_topic(std::string_view name) const;
  [[nodiscard]] bool has_table(const tables::Definitions& definitions) const;
  [[nodiscard]] bool has_routine(const tables::Definitions& definitions) const;

 private:
  absl::flat_hash_set<std::string> words_;
};

}  // namespace weir::sql
