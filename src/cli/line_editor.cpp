#include "cli/line_editor.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <ranges>

#include "cli/output.hpp"
#include "cli/statements.hpp"

namespace weir::cli {
namespace {

bool starts_letter(char byte) { return (byte & 0xc0) != 0x80; }

/// In any case, and of whole letters.
std::string common_start(const std::vector<std::string>& words) {
  const std::string& first = words.front();
  size_t size = first.size();
  for (const std::string& word : words) {
    const auto differing =
        std::ranges::mismatch(first, word, {}, absl::ascii_tolower, absl::ascii_tolower);
    size = std::min<size_t>(size, differing.in1 - first.begin());
  }
  while (!starts_letter(first[size])) --size;
  return first.substr(0, size);
}

}  // namespace

LineEditor::LineEditor(Completer& completer)
    : completer_(completer), screen_(isatty(STDOUT_FILENO) != 0 ? stdout : stderr) {
  // The server speaks nothing else, and in the plain C locale the editor would drop accents.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  history(history_.get(), &event_, H_SETSIZE, 1'000);
  history(history_.get(), &event_, H_SETUNIQUE, 1);
  if (const char* const home = std::getenv("HOME"))
    history_path_ = absl::StrCat(home, "/.weir_history");
  history(history_.get(), &event_, H_LOAD, history_path_.c_str());
  editor_.reset(el_init("weir", stdin, screen_, stderr));
  EditLine* const editor = editor_.get();
  el_set(editor, EL_CLIENTDATA, this);
  el_set(editor, EL_PROMPT, +[](EditLine* asking) { return owner_of(asking).prompt_; });
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_SIGNAL, 1);
  el_set(editor, EL_HIST, history, history_.get());
  el_set(
      editor, EL_ADDFN, "weir-complete", "Complete a word",
      +[](EditLine* asking, int /*key*/) { return owner_of(asking).complete(); });
  for (const auto& [keys, action] : {std::pair{"^I", "weir-complete"},
                                     {"^R", "em-inc-search-prev"},
                                     {"^W", "ed-delete-prev-word"},
                                     {"\\e[3~", "ed-delete-next-char"},
                                     {"\\e[1;5C", "em-next-word"},
                                     {"\\e[1;5D", "ed-prev-word"}}) {
    el_set(editor, EL_BIND, keys, action, nullptr);
  }
  el_source(editor, nullptr);
}

std::optional<std::string> LineEditor::read(const char* prompt,
                                            std::optional<std::string_view> earlier) {
  prompt_ = prompt;
  earlier_ = earlier;
  int length = 0;
  const char* const line = el_gets(editor_.get(), &length);
  if (line != nullptr) return line;
  std::fputs("\n", screen_);
  return std::nullopt;
}

void LineEditor::remember(std::string_view entry) {
  history(history_.get(), &event_, H_ENTER, std::string(entry).c_str());
  history(history_.get(), &event_, H_SAVE, history_path_.c_str());
}

LineEditor& LineEditor::owner_of(EditLine* editor) {
  void* self = nullptr;
  el_get(editor, EL_CLIENTDATA, &self);
  return *static_cast<LineEditor*>(self);
}

unsigned char LineEditor::complete() {
  const LineInfo& line = *el_line(editor_.get());
  const std::string before(line.buffer, line.cursor);
  const std::string statement = absl::StrCat(earlier_.value_or(""), before);
  if (!earlier_ || absl::StripAsciiWhitespace(before).empty() || is_inside_string(statement)) {
    el_insertstr(editor_.get(), "\t");
    return CC_REFRESH;
  }
  const auto [typed_bytes, words] = completer_.complete(statement, {line.cursor, line.lastchar});
  if (words.empty()) return CC_REFRESH_BEEP;
  const std::string replacement = words.size() == 1 ? words.front() + ' ' : common_start(words);
  if (replacement.size() <= typed_bytes) {
    list(words);
    return CC_REDISPLAY;
  }
  const std::string_view typed = std::string_view(before).substr(before.size() - typed_bytes);
  el_deletestr(editor_.get(), static_cast<int>(std::ranges::count_if(typed, starts_letter)));
  el_insertstr(editor_.get(), replacement.c_str());
  return CC_REFRESH;
}

void LineEditor::list(const std::vector<std::string>& words) {
  constexpr size_t most = 100;
  const size_t width = std::ranges::max(words, {}, &std::string::size).size() + 2;
  const size_t across = std::max<size_t>(terminal_width(fileno(screen_)).value_or(80) / width, 1);
  std::string text = "\n";
  for (const auto row : words | std::views::take(most) | std::views::chunk(across)) {
    for (const std::string& word : row) text += fmt::format("{:{}}", word, width);
    absl::StripTrailingAsciiWhitespace(&text);
    text += '\n';
  }
  if (words.size() > most) text += fmt::format("and {} more\n", words.size() - most);
  std::fputs(text.c_str(), screen_);
}

}  // namespace weir::cli
