#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace weir::cli {

/// Whether `escape_controls` leaves line feeds and tabs as they are.
enum class Layout { kept, escaped };

/// Spells out control characters and bytes that are not UTF-8, so that a terminal shows them and
/// does not obey them. Valid JSON without carriage returns keeps its meaning.
[[nodiscard]] std::string escape_controls(std::string_view text, Layout layout);

/// Prints a line on standard error, after the program's name.
void print_message(std::string_view text);

/// Nothing unless it is a terminal that knows its size.
[[nodiscard]] std::optional<size_t> terminal_width(int descriptor);

/// Buffered standard output: byte for byte to a pipe or a file, and escaped on a terminal.
class Output {
 public:
  Output();

  void write(std::string_view text);
  [[nodiscard]] bool is_full() const;
  [[nodiscard]] Status flush();
  /// Whether the pipe's reader has gone, as `head` does. Only seen if SIGPIPE is ignored.
  [[nodiscard]] bool is_closed() const { return is_closed_; }

 private:
  bool is_terminal_;
  bool is_closed_ = false;
  std::string buffer_;
};

}  // namespace weir::cli
