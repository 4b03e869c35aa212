#pragma once

#include <functional>

#include "cli/result_printer.hpp"
#include "cli/sql_connection.hpp"

namespace weir::cli {

/// Appends more data for COPY FROM STDIN. False once there is no more.
using CopySource = std::function<Result<bool>(Bytes& to)>;

/// Runs statements and backslash commands, and prints rows on standard output.
class Shell {
 public:
  Shell(SqlConnection connection, const SqlOptions& options);

  /// Stops at the first failure, whose message gives the line unless `name` is empty. The data of
  /// COPY follows its statement, up to a line `\.`, or without a name is standard input.
  [[nodiscard]] Status run_script(const std::string& name, std::string_view text);
  /// `-` is standard input.
  [[nodiscard]] Status run_file(const std::string& path);

  /// An interrupt cancels it and makes this fail. With `destination`, COPY TO STDOUT writes that
  /// file.
  [[nodiscard]] Status run_statement(const std::string& statement, const CopySource& data,
                                     const std::string& destination = {});
  /// `line` starts with a backslash.
  [[nodiscard]] Status run_command(std::string_view line, const CopySource& data);

  [[nodiscard]] bool has_quit() const { return has_quit_; }
  [[nodiscard]] const SqlConnection& connection() const { return connection_; }

 private:
  Status take_answers(const CopySource& data, const std::string& destination);
  Status copy_in(const CopySource& data);
  Status copy_out(const std::string& destination);
  Status run_copy_command(std::string_view arguments, const CopySource& data);
  Status set_expansion(std::string_view choice);
  Status set_timing(std::string_view choice);
  Status set_format(std::string_view choice);
  Status say(std::string_view text);

  SqlConnection connection_;
  Output output_;
  PrintStyle style_;
  bool is_timed_;
  bool has_quit_ = false;
  int file_depth_ = 0;
};

/// The bytes of a file as they are. `-` is standard input.
[[nodiscard]] Result<CopySource> copy_source_of(const std::string& path);

/// Whether this line, with or without its ending, is the one that ends the data of COPY.
[[nodiscard]] bool ends_copy_data(std::string_view line);

}  // namespace weir::cli
