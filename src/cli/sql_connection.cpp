#include "cli/sql_connection.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/interrupt.hpp"
#include "cli/result_printer.hpp"

namespace weir::cli {
namespace {

constexpr int rows_per_chunk = 1'000;

std::unexpected<Error> failure(std::string_view message) {
  return fail(ErrorCode::invalid_argument, "{}", absl::StripTrailingAsciiWhitespace(message));
}

}  // namespace

Result<SqlConnection> SqlConnection::open(const net::Address& server, ResultFormat format) {
  const std::string port = std::to_string(server.port);
  const std::array<const char*, 10> names = {"host",
                                             "port",
                                             "dbname",
                                             "user",
                                             "application_name",
                                             "client_encoding",
                                             "connect_timeout",
                                             "sslmode",
                                             "gssencmode",
                                             nullptr};
  const std::array<const char*, 10> values = {server.host.c_str(), port.c_str(), "weir", "weir",
                                              "weir sql",          "UTF8",       "10",   "disable",
                                              "disable",           nullptr};
  SqlConnection opened;
  opened.format_ = format;
  opened.connection_.reset(PQconnectdbParams(names.data(), values.data(), 0));
  if (opened.is_lost()) return failure(PQerrorMessage(opened.connection_.get()));
  PQsetNoticeProcessor(
      opened.connection_.get(), [](void*, const char* notice) { print_message(notice); }, nullptr);
  return opened;
}

bool SqlConnection::is_lost() const { return PQstatus(connection_.get()) != CONNECTION_OK; }

Status SqlConnection::run(const std::string& statement) {
  PGconn* const connection = connection_.get();
  if (PQsendQuery(connection, statement.c_str()) == 0) return failure(PQerrorMessage(connection));
  PQsetChunkedRowsMode(connection, rows_per_chunk);
  is_cancelled_ = false;
  ResultPrinter printer(output_, format_);
  Status outcome;
  while (const Rows answer = next_answer()) {
    const ExecStatusType kind = PQresultStatus(answer.get());
    if (kind == PGRES_TUPLES_CHUNK || kind == PGRES_TUPLES_OK) {
      printer.print(answer.get());
      if (kind == PGRES_TUPLES_OK) printer.finish();
    } else if (kind == PGRES_COMMAND_OK) {
      if (format_ == ResultFormat::table)
        output_.write(fmt::format("{}\n", PQcmdStatus(answer.get())));
    } else if (kind == PGRES_COPY_IN || kind == PGRES_COPY_OUT) {
      return failure("`weir sql` does not carry the data of COPY; use psql");
    } else if (kind != PGRES_EMPTY_QUERY && outcome) {
      outcome = failure(PQresultErrorMessage(answer.get()));
    }
    WEIR_TRY(output_.flush());
  }
  if (outcome && is_interrupted()) return failure("interrupted");
  return outcome;
}

Result<Rows> SqlConnection::query(const std::string& statement,
                                  const std::vector<std::string>& parameters) {
  PGconn* const connection = connection_.get();
  std::vector<const char*> values(parameters.size());
  std::ranges::transform(parameters, values.begin(), &std::string::c_str);
  if (PQsendQueryParams(connection, statement.c_str(), static_cast<int>(values.size()), nullptr,
                        values.data(), nullptr, nullptr, 0) == 0) {
    return failure(PQerrorMessage(connection));
  }
  is_cancelled_ = false;
  Rows rows = next_answer();
  while (next_answer()) {
  }
  const ExecStatusType kind = PQresultStatus(rows.get());
  if (kind == PGRES_TUPLES_OK || kind == PGRES_COMMAND_OK) return rows;
  const char* const message = PQresultErrorField(rows.get(), PG_DIAG_MESSAGE_PRIMARY);
  return failure(message != nullptr ? message : PQerrorMessage(connection));
}

Rows SqlConnection::next_answer() {
  constexpr int64_t interrupt_check_microseconds = 100'000;
  PGconn* const connection = connection_.get();
  while (PQisBusy(connection) != 0) {
    if (is_interrupted() && !std::exchange(is_cancelled_, true)) {
      PQcancelBlocking(Owned<PGcancelConn, PQcancelFinish>(PQcancelCreate(connection)).get());
    }
    PQsocketPoll(PQsocket(connection), 1, 0, PQgetCurrentTimeUSec() + interrupt_check_microseconds);
    if (PQconsumeInput(connection) == 0) break;
  }
  return Rows(PQgetResult(connection));
}

}  // namespace weir::cli
