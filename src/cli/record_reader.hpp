#pragma once

#include <optional>

#include "cli/input.hpp"
#include "files/options.hpp"

namespace weir::cli {

struct InputRecord {
  /// Valid until the next record is read.
  ByteView value;
  int64_t line = 0;
  /// Whether the format was left to be detected and this record is not JSON.
  bool is_doubtful = false;
};

/// Cuts input into records. A record that lies on one line keeps its bytes, but for the line ending
/// and a byte order mark; JSON on several lines is put on one. Blank lines are skipped.
class RecordReader {
 public:
  RecordReader(Input& input, files::Format format) : input_(input), format_(format) {}

  /// Nothing at the end.
  [[nodiscard]] Result<std::optional<InputRecord>> next();

 private:
  enum class Expected { top_level_value, first_element, element, separator };

  Result<std::optional<InputRecord>> read();
  Status detect_format();
  bool starts_array_of_records(size_t bracket);
  size_t find_non_space(size_t from);
  size_t find_line_break(size_t from);
  bool is_bare_return(size_t from);
  std::optional<InputRecord> next_line();
  Result<std::optional<InputRecord>> next_json_value();
  Result<InputRecord> take_json_value();
  size_t measure_json_value();
  [[nodiscard]] std::unexpected<Error> refuse(std::string_view reason) const;

  Input& input_;
  files::Format format_;
  bool has_started_ = false;
  Expected expected_ = Expected::top_level_value;
  Bytes joined_;
};

}  // namespace weir::cli
