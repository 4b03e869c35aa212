#include "cli/prompt.hpp"

#include <absl/strings/ascii.h>

#include "cli/interrupt.hpp"
#include "cli/line_editor.hpp"
#include "cli/statements.hpp"

namespace weir::cli {
namespace {

class Prompt {
 public:
  Prompt(Shell& shell, const net::Address& server) : shell_(shell), completer_(server) {}

  Status run() {
    print_message("End a statement with a semicolon. \\? lists the commands, and \\q quits.");
    while (!shell_.has_quit()) {
      clear_interrupt();
      const std::optional<std::string> line = editor_.read(prompt(), pending_);
      if (!line && !is_interrupted()) break;
      const Status outcome = line ? take(*line) : Status();
      if (!outcome && shell_.connection().is_lost()) return outcome;
      if (!outcome) print_message(outcome.error().message);
      if (!line || !outcome) pending_.clear();
    }
    return {};
  }

 private:
  [[nodiscard]] const char* prompt() const {
    if (!pending_.empty()) return "  ... ";
    const PGTransactionStatusType status = shell_.connection().transaction_status();
    return status == PQTRANS_INTRANS ? "weir*> " : status == PQTRANS_INERROR ? "weir!> " : "weir> ";
  }

  Status take(const std::string& line) {
    std::string_view entry = absl::StripAsciiWhitespace(line);
    if (pending_.empty() && (entry == "quit" || entry == "exit")) entry = "\\q";
    if (pending_.empty() && entry == "help") entry = "\\?";
    if (entry == "\\r") {
      pending_.clear();
      return {};
    }
    if (entry == "\\q" || (entry.starts_with('\\') && !is_inside_token(pending_))) {
      if (entry != "\\q") editor_.remember(entry);
      completer_.forget();
      return shell_.run_command(entry, typed_data());
    }
    pending_ += line;
    while (const std::optional<size_t> length = first_statement_bytes(pending_)) {
      const std::string statement(absl::StripAsciiWhitespace(pending_.substr(0, *length)));
      editor_.remember(statement);
      completer_.forget();
      pending_.erase(0, *length);
      WEIR_TRY(shell_.run_statement(statement, typed_data()));
    }
    if (skip_comments(pending_).empty()) pending_.clear();
    return {};
  }

  CopySource typed_data() {
    return [this, has_started = false](Bytes& to) mutable -> Result<bool> {
      if (!std::exchange(has_started, true)) print_message("Enter the rows, and then a line \\.");
      const std::optional<std::string> line = editor_.read(">> ", std::nullopt);
      if (!line || ends_copy_data(*line)) return false;
      to += *line;
      return true;
    };
  }

  Shell& shell_;
  Completer completer_;
  LineEditor editor_{completer_};
  /// The lines of a statement that has not ended yet.
  std::string pending_;
};

}  // namespace

Status run_prompt(Shell& shell, const net::Address& server) { return Prompt(shell, server).run(); }

}  // namespace weir::cli
