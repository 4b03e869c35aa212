#pragma once

#include <libpq-fe.h>
#include <unistd.h>

#include <vector>

#include "cli/output.hpp"

namespace weir::cli {

/// Whether each column of a row gets a line of its own.
enum class Expansion { off, on, if_too_wide };

/// Lines up the rows of one statement. A value's line that goes on below ends in `+` at a line
/// break, and in `.` where it was wrapped to fit a terminal.
class TablePrinter {
 public:
  TablePrinter(Output& output, Expansion expansion) : output_(output), expansion_(expansion) {}

  /// Takes its widths from the first rows, and widens for later ones that need it.
  void print(const PGresult* rows);

 private:
  struct Column {
    bool is_number = false;
    size_t needed = 0;
    size_t width = 0;
  };

  void measure(const PGresult* rows);
  /// False if the columns cannot be made narrow enough.
  bool fit();
  void print_row(const PGresult* rows, int row);
  void print_rule();
  void print_expanded(const PGresult* rows, int row);

  Output& output_;
  Expansion expansion_;
  std::optional<size_t> terminal_width_ = terminal_width(STDOUT_FILENO);
  std::vector<Column> columns_;
  bool wraps_ = false;
  bool has_started_ = false;
  int64_t expanded_count_ = 0;
};

}  // namespace weir::cli
