#pragma once

#include "base/bytes.hpp"
#include "files/options.hpp"

namespace weir::files {

/// How a table in delimited text is laid out, judged by its first rows.
struct Heading {
  char delimiter = ',';
  /// One for each column, and empty where the file gives none.
  std::vector<std::string> names;
  bool has_header = false;
  /// The rows of data, and the line that they start on.
  ByteView body;
  int64_t body_line = 1;
  /// The lines of the first and the last row that were taken for a title, or 0.
  int64_t first_title_line = 0;
  int64_t last_title_line = 0;
  /// If so, quotes do not tell the empty string from NULL.
  bool quotes_every_cell = false;
  /// Whether it is a table beyond doubt, rather than lines of text that have some commas.
  bool is_evident = false;
};

[[nodiscard]] Heading find_heading(ByteView text, const Options& options);

}  // namespace weir::files
