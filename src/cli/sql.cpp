#include <absl/strings/ascii.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "cli/commands.hpp"
#include "cli/discovery.hpp"
#include "cli/foreign_formats.hpp"
#include "cli/input.hpp"
#include "cli/interrupt.hpp"
#include "cli/prompt.hpp"
#include "cli/statements.hpp"

namespace weir::cli {
namespace {

constexpr size_t max_script_bytes = 256 * mib;

struct Script {
  /// Empty for text from the command line.
  std::string name;
  std::string text;
};

Result<Script> read_script(const std::string& path) {
  Input input(path, max_script_bytes);
  input.skip_byte_order_mark();
  while (input.peek(input.buffered().size()) != Input::end) {
  }
  if (!input.status()) return std::unexpected(input.status().error());
  const ByteView text = input.buffered();
  // libpq would silently cut a statement at a zero byte.
  if (const auto binary = describe_binary(text).or_else(
          [&] { return describe_binary(text.substr(std::min(text.find('\0'), text.size()))); })) {
    return fail(ErrorCode::invalid_argument, "{} is {}", input.name(), *binary);
  }
  return Script{input.name(), std::string(text)};
}

/// Stops at the first statement that fails.
Status run_script(SqlConnection& connection, const Script& script) {
  std::string_view rest = script.text;
  while (!(rest = absl::StripLeadingAsciiWhitespace(rest)).empty()) {
    const size_t length = first_statement_bytes(rest).value_or(rest.size());
    const Status outcome = connection.run(std::string(rest.substr(0, length)));
    if (!outcome) {
      if (script.name.empty()) return outcome;
      return fail(outcome.error().code, "{} line {}: {}", script.name,
                  1 + std::count(script.text.data(), rest.data(), '\n'), outcome.error().message);
    }
    rest.remove_prefix(length);
  }
  return {};
}

}  // namespace

Status sql(const std::string& server_url, const SqlOptions& options) {
  WEIR_LET(server, discover(server_url));
  std::optional<Script> script;
  if (options.command) {
    script = {.text = *options.command};
  } else if (options.file || isatty(STDIN_FILENO) == 0) {
    WEIR_LET(read, read_script(options.file.value_or("-")));
    script = std::move(read);
  }
  WEIR_LET(connection, SqlConnection::open(server.sql, options.format));
  catch_interrupts({SIGINT});
  return script ? run_script(connection, *script) : run_prompt(connection);
}

}  // namespace weir::cli
