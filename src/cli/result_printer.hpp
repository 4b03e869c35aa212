#pragma once

#include <libpq-fe.h>

#include <cstdint>
#include <vector>

#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace weir::cli {

/// Prints the rows of one statement as they arrive.
class ResultPrinter {
 public:
  ResultPrinter(Output& output, ResultFormat format) : output_(output), format_(format) {}

  /// A table takes its widths from the first rows, and widens for later ones that need it.
  void print(const PGresult* rows);
  void finish();

 private:
  void print_table(const PGresult* rows);
  void print_csv(const PGresult* rows);
  void print_json(const PGresult* rows);

  Output& output_;
  ResultFormat format_;
  bool has_header_ = false;
  int64_t row_count_ = 0;
  std::vector<size_t> widths_;
};

}  // namespace weir::cli
