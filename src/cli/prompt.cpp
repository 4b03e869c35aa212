#include "cli/prompt.hpp"

#include <absl/strings/ascii.h>
#include <histedit.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>

#include "cli/interrupt.hpp"
#include "cli/statements.hpp"

namespace weir::cli {
namespace {

constexpr const char* help =
    "End a statement with a semicolon. \\d lists streams, \\d NAME describes one, \\q quits.";
constexpr const char* list_streams =
    "SELECT table_schema AS namespace, table_name AS stream FROM information_schema.tables "
    "WHERE table_schema NOT IN ('pg_catalog', 'information_schema') ORDER BY 1, 2";

class LineEditor {
 public:
  LineEditor() {
    history(history_.get(), &event_, H_SETSIZE, 1'000);
    history(history_.get(), &event_, H_SETUNIQUE, 1);
    if (const char* const home = std::getenv("HOME")) path_ = std::string(home) + "/.weir_history";
    history(history_.get(), &event_, H_LOAD, path_.c_str());
    el_set(editor_.get(), EL_CLIENTDATA, this);
    el_set(editor_.get(), EL_PROMPT, current_prompt);
    el_set(editor_.get(), EL_EDITOR, "emacs");
    el_set(editor_.get(), EL_SIGNAL, 1);
    el_set(editor_.get(), EL_HIST, history, history_.get());
  }

  /// Nothing at the end of input or at an interrupt.
  std::optional<std::string> read(const char* prompt) {
    prompt_ = prompt;
    int length = 0;
    const char* const line = el_gets(editor_.get(), &length);
    if (line == nullptr) return std::nullopt;
    return line;
  }

  void remember(std::string_view entry) {
    history(history_.get(), &event_, H_ENTER, std::string(entry).c_str());
    history(history_.get(), &event_, H_SAVE, path_.c_str());
  }

 private:
  static const char* current_prompt(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return static_cast<LineEditor*>(self)->prompt_;
  }

  Owned<History, history_end> history_{history_init()};
  Owned<EditLine, el_end> editor_{
      el_init("weir", stdin, isatty(STDOUT_FILENO) ? stdout : stderr, stderr)};
  HistEvent event_{};
  std::string path_;
  const char* prompt_ = "";
};

/// The SQL that a backslash command stands for, if any.
std::string expand(std::string_view command) {
  if (command == "\\d") return std::string(list_streams) + ';';
  if (command.starts_with("\\d ")) return "DESCRIBE " + std::string(command.substr(3)) + ';';
  print_message(help);
  return "";
}

}  // namespace

Status run_prompt(SqlConnection& connection) {
  std::setlocale(LC_CTYPE, "");
  LineEditor editor;
  print_message(help);
  std::string pending;
  while (true) {
    clear_interrupt();
    const std::optional<std::string> line = editor.read(pending.empty() ? "weir> " : "  ... ");
    if (!line) {
      std::fputs("\n", stderr);
      if (!is_interrupted()) return {};
      pending.clear();
      continue;
    }
    const std::string_view entry = absl::StripAsciiWhitespace(*line);
    if (entry == "\\q" || (pending.empty() && (entry == "quit" || entry == "exit"))) return {};
    pending += pending.empty() && entry.starts_with('\\') ? expand(entry) : *line;
    while (const auto length = first_statement_bytes(pending)) {
      const std::string statement(absl::StripAsciiWhitespace(pending.substr(0, *length)));
      editor.remember(entry.starts_with('\\') ? entry : statement);
      pending.erase(0, *length);
      const Status outcome = connection.run(statement);
      if (outcome) continue;
      if (connection.is_lost()) return outcome;
      print_message(outcome.error().message);
      pending.clear();
    }
    if (absl::StripAsciiWhitespace(pending).empty()) pending.clear();
  }
}

}  // namespace weir::cli
