#include "cli/shell.hpp"

#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <fstream>

#include "cli/interrupt.hpp"
#include "cli/statements.hpp"
#include "files/format.hpp"
#include "files/source.hpp"

namespace weir::cli {
namespace {

constexpr size_t copy_piece_bytes = 256 * kib;
constexpr int max_file_depth = 16;

std::unexpected<Error> file_failure(std::string_view action, std::string_view path) {
  return fail(ErrorCode::io, "cannot {} {}: {}", action, path, std::strerror(errno));
}

std::string_view take_script_line(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
  text.remove_prefix(line.size());
  return line;
}

/// The lines of `script` after the one that it starts in.
CopySource inline_data(std::string_view& script) {
  return [&script, has_started = false](Bytes& to) mutable -> Result<bool> {
    if (!std::exchange(has_started, true)) {
      if (!skip_comments(take_script_line(script)).empty()) {
        return fail(ErrorCode::invalid_argument, "COPY FROM STDIN must be the last on its line");
      }
    }
    const std::string_view line = take_script_line(script);
    if (line.empty() || ends_copy_data(line)) return false;
    to += line;
    return true;
  };
}

}  // namespace

bool ends_copy_data(std::string_view line) {
  return line == "\\." || line == "\\.\n" || line == "\\.\r\n";
}

Result<CopySource> copy_source_of(const std::string& path) {
  const auto file = std::make_shared<files::Descriptor>(path == "-" ? dup(STDIN_FILENO)
                                                                    : open(path.c_str(), O_RDONLY));
  if (file->get() < 0) return file_failure("open", path);
  return [file, path](Bytes& to) -> Result<bool> {
    const size_t held_bytes = to.size();
    to.resize(held_bytes + copy_piece_bytes);
    const ssize_t got = read(file->get(), &to[held_bytes], copy_piece_bytes);
    if (got < 0) return file_failure("read", path == "-" ? "standard input" : path);
    to.resize(held_bytes + got);
    return got > 0;
  };
}

Shell::Shell(SqlConnection connection, const SqlOptions& options)
    : connection_(std::move(connection)),
      style_{options.format, options.is_expanded ? Expansion::on : Expansion::if_too_wide,
             options.is_verbatim},
      is_timed_(options.is_timed) {}

Status Shell::run_file(const std::string& path) {
  if (file_depth_ == max_file_depth) {
    return fail(ErrorCode::limit_exceeded, "files include each other over {} deep", max_file_depth);
  }
  WEIR_LET(source, files::Source::open(path, "", [](ByteView) { return false; }));
  ByteView text = source.bytes;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  // libpq would silently cut a statement at a zero byte.
  if (const auto binary = files::describe_binary(text).or_else([&] {
        return files::describe_binary(text.substr(std::min(text.find('\0'), text.size())));
      })) {
    return fail(ErrorCode::invalid_argument, "{} is {}", source.name, *binary);
  }
  ++file_depth_;
  const Status outcome = run_script(source.name, text);
  --file_depth_;
  return outcome;
}

Status Shell::run_script(const std::string& name, std::string_view text) {
  const CopySource standard_input =
      [source = std::optional<CopySource>()](Bytes& to) mutable -> Result<bool> {
    if (!source) {
      WEIR_LET(opened, copy_source_of("-"));
      source = std::move(opened);
    }
    return (*source)(to);
  };
  std::string_view rest = text;
  while (!has_quit_ && !(rest = skip_comments(rest)).empty()) {
    const bool is_command = rest.starts_with('\\');
    const std::string_view entry = rest.substr(
        0, is_command ? rest.find('\n') : first_statement_bytes(rest).value_or(SIZE_MAX));
    rest.remove_prefix(entry.size());
    const CopySource data = name.empty() ? standard_input : inline_data(rest);
    const Status outcome =
        is_command ? run_command(entry, data) : run_statement(std::string(entry), data);
    if (outcome) continue;
    if (name.empty()) return outcome;
    return fail(outcome.error().code, "{} line {}: {}", name,
                1 + std::count(text.data(), entry.data(), '\n'), outcome.error().message);
  }
  return {};
}

Status Shell::run_statement(const std::string& statement, const CopySource& data,
                            const std::string& destination) {
  const auto start = std::chrono::steady_clock::now();
  WEIR_TRY(connection_.send(statement));
  const Status outcome = take_answers(data, destination);
  if (outcome && is_interrupted()) return fail(ErrorCode::unavailable, "interrupted");
  if (!outcome || !is_timed_) return outcome;
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
  return say(fmt::format("Time: {:.3f} ms", taken.count()));
}

Status Shell::take_answers(const CopySource& data, const std::string& destination) {
  ResultPrinter printer(output_, style_);
  bool prints_tag = style_.format == ResultFormat::table;
  Status outcome;
  while (const Rows answer = connection_.next_answer()) {
    const ExecStatusType kind = PQresultStatus(answer.get());
    if (is_interrupted()) connection_.cancel();
    if (kind == PGRES_TUPLES_CHUNK || kind == PGRES_TUPLES_OK) {
      // What is already on its way could take long to print.
      if (is_interrupted()) continue;
      printer.print(answer.get());
      if (kind == PGRES_TUPLES_OK) printer.finish();
    } else if (kind == PGRES_COMMAND_OK) {
      if (prints_tag && outcome) output_.write(fmt::format("{}\n", PQcmdStatus(answer.get())));
    } else if (kind == PGRES_COPY_IN) {
      outcome = copy_in(data);
    } else if (kind == PGRES_COPY_OUT) {
      outcome = copy_out(destination);
      prints_tag &= !destination.empty();
    } else if (kind != PGRES_EMPTY_QUERY && outcome) {
      outcome = fail(ErrorCode::invalid_argument, "{}",
                     absl::StripTrailingAsciiWhitespace(PQresultErrorMessage(answer.get())));
    }
    if (!outcome && connection_.is_lost()) break;
    WEIR_TRY(output_.flush());
  }
  return outcome;
}

Status Shell::copy_in(const CopySource& data) {
  const auto send_all = [&]() -> Status {
    Bytes piece;
    for (bool has_more = true; has_more;) {
      const Result<bool> got = data(piece);
      if (is_interrupted()) return fail(ErrorCode::unavailable, "interrupted");
      if (!got) return std::unexpected(got.error());
      has_more = *got;
      if (has_more && piece.size() < copy_piece_bytes) continue;
      WEIR_TRY(connection_.put_copy(piece));
      piece.clear();
    }
    return {};
  };
  const Status outcome = send_all();
  connection_.end_copy(outcome ? nullptr : outcome.error().message.c_str());
  return outcome;
}

Status Shell::copy_out(const std::string& destination) {
  // Opened only now, so that a statement that is refused leaves the file as it was.
  std::ofstream file;
  if (!destination.empty()) file.open(destination, std::ios::binary);
  Status outcome;
  for (Bytes row; connection_.get_copy(row); row.clear()) {
    if (!outcome || is_interrupted()) {
      connection_.cancel();
    } else if (destination.empty()) {
      output_.write(row);
      if (output_.is_full()) outcome = output_.flush();
    } else if (!(file << row)) {
      outcome = file_failure("write", destination);
    }
  }
  if (outcome && !destination.empty() && !file.flush()) return file_failure("write", destination);
  return outcome;
}

/// Beside a table, but out of the way of CSV and JSON.
Status Shell::say(std::string_view text) {
  if (style_.format != ResultFormat::table) {
    print_message(text);
    return {};
  }
  output_.write(fmt::format("{}\n", text));
  return output_.flush();
}

}  // namespace weir::cli
