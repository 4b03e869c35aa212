#pragma once

#include <histedit.h>

#include "cli/completion.hpp"

namespace weir::cli {

/// Reads lines at the terminal, with Emacs keys, completion, and history in `~/.weir_history`.
class LineEditor {
 public:
  explicit LineEditor(Completer& completer);
  LineEditor(const LineEditor&) = delete;

  /// With its line feed. Nothing at the end of input or at an interrupt. `earlier` are the lines
  /// that it continues, and without them Tab is a character like any other.
  [[nodiscard]] std::optional<std::string> read(const char* prompt,
                                                std::optional<std::string_view> earlier);
  void remember(std::string_view entry);

 private:
  static LineEditor& owner_of(EditLine* editor);
  unsigned char complete();
  void list(const std::vector<std::string>& words);

  Completer& completer_;
  FILE* screen_;
  Owned<History, history_end> history_{history_init()};
  Owned<EditLine, el_end> editor_;
  HistEvent event_{};
  std::string history_path_;
  const char* prompt_ = "";
  std::optional<std::string_view> earlier_;
};

}  // namespace weir::cli
