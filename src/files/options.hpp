#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

/// Reads the files that people have, for `weir produce`. Messages name that command's flags.
namespace weir::files {

enum class Format {
  /// As an option, whatever the file turns out to be. As a finding, JSON or lines of text.
  automatic,
  lines,
  /// JSON values, of which an array stands for its elements.
  json,
  csv,
  tsv,
  parquet,
};

enum class DecimalMark { point, comma };
enum class DateOrder { dmy, mdy, ymd };

/// What is not set is worked out from each file.
struct Options {
  Format format = Format::automatic;
  /// As iconv names it. Empty for UTF-8.
  std::string encoding;
  std::optional<char> delimiter;
  /// The lines above the header.
  std::optional<int64_t> skipped_lines;
  /// The lines at the end that are no rows, not counting blank ones.
  int64_t footer_lines = 0;
  bool lacks_header = false;
  std::optional<DecimalMark> decimal_mark;
  std::optional<DateOrder> date_order;
  /// Cells that stand for NULL, besides the empty one.
  std::vector<std::string> nulls;
  /// SQL types by column.
  std::map<std::string, std::string> types;
  std::vector<std::string> ignored_columns;
};

}  // namespace weir::files
