#pragma once

#include <cstdint>

#include "cli/commands.hpp"
#include "cli/table_printer.hpp"

namespace weir::cli {

struct PrintStyle {
  ResultFormat format = ResultFormat::table;
  Expansion expansion = Expansion::off;
  /// As in `SqlOptions`.
  bool is_verbatim = false;
};

/// Prints the rows of one statement as they arrive.
class ResultPrinter {
 public:
  ResultPrinter(Output& output, PrintStyle style)
      : output_(output), style_(style), table_(output, style.expansion) {}

  void print(const PGresult* rows);
  void finish();

 private:
  void print_csv(const PGresult* rows);
  void append_csv(std::string& line, std::string_view text, bool is_text);
  void print_json(const PGresult* rows);

  Output& output_;
  PrintStyle style_;
  TablePrinter table_;
  bool has_header_ = false;
  int64_t row_count_ = 0;
  int64_t defused_count_ = 0;
};

}  // namespace weir::cli
