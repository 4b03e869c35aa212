#pragma once

#include <span>

#include "files/table.hpp"

namespace weir::files {

[[nodiscard]] bool is_system_column(std::string_view name);

/// Names that a stream can have: `column3` for the third if it is empty, and a suffix from `_2` on
/// for one that is taken in any case.
[[nodiscard]] std::vector<std::string> distinct_names(std::span<const std::string> names);

/// Finds columns by name: the same, else the only one that differs in case, else the only one that
/// also differs in spaces, dashes and underscores.
class ColumnIndex {
 public:
  explicit ColumnIndex(std::span<const Column> columns = {});

  /// It gets the next place.
  void add(std::string_view name);
  [[nodiscard]] std::optional<size_t> find(std::string_view name) const;
  /// Leaves out the last of the three.
  [[nodiscard]] std::optional<size_t> find_in_any_case(std::string_view name) const;

 private:
  [[nodiscard]] std::optional<size_t> find_within(std::string_view name, size_t ways) const;

  size_t count_ = 0;
  /// For each way of matching. A name that several share has no place.
  std::array<std::map<std::string, std::optional<size_t>>, 3> places_;
};

/// A list for a message.
[[nodiscard]] std::string list_names(std::span<const Column> columns);

/// Text in quotes for a message, cut short if it is long.
[[nodiscard]] std::string excerpt(std::string_view text);

}  // namespace weir::files
