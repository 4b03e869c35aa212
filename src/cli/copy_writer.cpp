#include "cli/copy_writer.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "cli/interrupt.hpp"
#include "cli/json.hpp"
#include "cli/output.hpp"

namespace weir::cli {
namespace {

constexpr size_t copy_message_bytes = 256 * kib;

std::string headers_field(std::span<const std::string> headers) {
  std::vector<std::string> objects;
  for (const std::string_view header : headers) {
    const size_t equals = header.find('=');
    objects.push_back(fmt::format(R"({{"key":{},"value":{}}})",
                                  json_string(header.substr(0, equals)),
                                  json_string(header.substr(equals + 1))));
  }
  return absl::StrReplaceAll('[' + absl::StrJoin(objects, ",") + ']', {{"\\", "\\\\"}});
}

}  // namespace

CopyWriter::CopyWriter(SqlConnection& connection, const ProduceOptions& options)
    : connection_(connection) {
  std::vector<std::string_view> columns;
  if (options.key_field || options.key_text) columns.emplace_back("_key");
  if (options.timestamp_field) columns.emplace_back("_timestamp");
  if (options.partition) {
    columns.emplace_back("_partition");
    absl::StrAppend(&constants_, *options.partition, "\t");
  }
  if (!options.headers.empty()) {
    columns.emplace_back("_headers");
    absl::StrAppend(&constants_, headers_field(options.headers), "\t");
  }
  statement_ = fmt::format("COPY {} {} FROM STDIN (FORMAT json)", quote_text(options.stream),
                           columns.empty() ? "" : '(' + absl::StrJoin(columns, ", ") + ')');
}

CopyWriter::~CopyWriter() {
  if (!is_in_transaction_) return;
  // Else the rollback would be cancelled too.
  clear_interrupt();
  if (is_copying_) {
    connection_.end_copy("the load was abandoned");
    std::ignore = connection_.last_answer();
  }
  std::ignore = connection_.query("ROLLBACK");
}

Status CopyWriter::begin() {
  WEIR_TRY(connection_.query("BEGIN"));
  is_in_transaction_ = true;
  WEIR_TRY(connection_.send(statement_));
  const Rows answer = connection_.next_answer();
  is_copying_ = PQresultStatus(answer.get()) == PGRES_COPY_IN;
  if (is_copying_) return {};
  std::ignore = connection_.last_answer();
  return connection_.failure_of(answer);
}

Status CopyWriter::write(ByteView value, const Stamp& stamp, const Place& place) {
  if (!is_copying_) WEIR_TRY(begin());
  const auto continues = [&](const Run& run) {
    return run.place.file.data() == place.file.data() &&
           place.number - run.place.number == written_ - run.first_value;
  };
  if (runs_.empty() || !continues(runs_.back())) runs_.push_back({written_, place});
  ++written_;
  append_stamp(stamp);
  if (!constants_.empty()) buffer_ += constants_;
  buffer_ += value;
  buffer_ += '\n';
  if (buffer_.size() < copy_message_bytes) return {};
  const Status sent = connection_.put_copy(buffer_);
  buffer_.clear();
  return sent;
}

void CopyWriter::append_stamp(const Stamp& stamp) {
  if (stamp.key) absl::StrAppend(&buffer_, "\\\\x", absl::BytesToHexString(*stamp.key), "\t");
  if (!stamp.timestamp_ms) return;
  using namespace std::chrono;
  const sys_time<milliseconds> instant(milliseconds(*stamp.timestamp_ms));
  const year_month_day date(floor<days>(instant));
  const hh_mm_ss clock(instant - floor<days>(instant));
  fmt::format_to(std::back_inserter(buffer_), "{:04}-{:02}-{:02} {:02}:{:02}:{:02}.{:03}+00\t",
                 static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                 static_cast<unsigned>(date.day()), clock.hours().count(), clock.minutes().count(),
                 clock.seconds().count(), clock.subseconds().count());
}

Status CopyWriter::commit() {
  if (!is_copying_) return {};
  WEIR_TRY(connection_.put_copy(std::exchange(buffer_, {})));
  is_copying_ = false;
  connection_.end_copy();
  const Rows answer = connection_.last_answer();
  if (PQresultStatus(answer.get()) != PGRES_COMMAND_OK) return locate(answer);
  if (is_interrupted()) return fail(ErrorCode::unavailable, "interrupted");
  is_in_transaction_ = false;
  if (const Result<Rows> outcome = connection_.query("COMMIT"); !outcome) {
    if (!connection_.is_lost()) return std::unexpected(outcome.error());
    return fail(ErrorCode::outcome_unknown,
                "the connection was lost during the commit, so either all of its {} records were "
                "stored or none; check before you load them again",
                written_);
  }
  committed_ += std::exchange(written_, 0);
  runs_.clear();
  return {};
}

Status CopyWriter::locate(const Rows& refusal) const {
  constexpr std::string_view marker = ", line ";
  const Error cause = connection_.failure_of(refusal).error();
  const std::string_view context = error_field(refusal, PG_DIAG_CONTEXT);
  const size_t found = context.find(marker);
  int64_t line = 0;
  if (found != std::string_view::npos) {
    std::from_chars(context.begin() + found + marker.size(), context.end(), line);
  }
  if (line < 1) return std::unexpected(cause);
  const Run& run = *std::prev(std::ranges::upper_bound(runs_, line - 1, {}, &Run::first_value));
  return fail(cause.code, "{} {} {}: {}", run.place.file, run.place.unit,
              run.place.number + (line - 1 - run.first_value), cause.message);
}

Status load_through_copy(const Load& load, SqlConnection& connection) {
  CopyWriter writer(connection, load.options);
  ProgressBar bar;
  const auto write = [&](const Input& input, const InputRecord& record, const Stamp& stamp) {
    return writer.write(record.value, stamp, {input.name(), "line", record.line});
  };
  const auto commit = [&] { return writer.commit(); };
  const Status outcome = for_each_record(load.sources, load.options, load.server.max_batch_bytes,
                                         {write, commit, &bar})
                             .and_then(commit);
  bar.clear();
  if (outcome && writer.committed() == 0) print_message(no_records);
  if (outcome) return {};
  if (writer.committed() == 0) return nothing_stored(outcome.error());
  return fail(outcome.error().code, "{}\n{} earlier records were stored", outcome.error().message,
              writer.committed());
}

}  // namespace weir::cli
