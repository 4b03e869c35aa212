#include "cli/sql_connection.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/interrupt.hpp"
#include "cli/output.hpp"
#include "dialect/lexer.hpp"

namespace weir::cli {
namespace {

constexpr int rows_per_chunk = 1'000;

std::unexpected<Error> failure(std::string_view message) {
  return fail(ErrorCode::invalid_argument, "{}", absl::StripTrailingAsciiWhitespace(message));
}

}  // namespace

Result<SqlConnection> SqlConnection::open(const net::Address& server, const char* application) {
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
                                              application,         "UTF8",       "10",   "disable",
                                              "disable",           nullptr};
  SqlConnection opened;
  opened.connection_.reset(PQconnectdbParams(names.data(), values.data(), 0));
  if (opened.is_lost()) return failure(PQerrorMessage(opened.connection_.get()));
  PQsetNoticeProcessor(
      opened.connection_.get(), [](void*, const char* notice) { print_message(notice); }, nullptr);
  return opened;
}

bool SqlConnection::is_lost() const { return PQstatus(connection_.get()) != CONNECTION_OK; }

PGTransactionStatusType SqlConnection::transaction_status() const {
  return PQtransactionStatus(connection_.get());
}

Result<Rows> SqlConnection::query(const std::string& statement,
                                  const std::vector<std::string>& parameters) {
  std::vector<const char*> values(parameters.size());
  std::ranges::transform(parameters, values.begin(), &std::string::c_str);
  if (PQsendQueryParams(connection_.get(), statement.c_str(), static_cast<int>(values.size()),
                        nullptr, values.data(), nullptr, nullptr, 0) == 0) {
    return failure_of(nullptr);
  }
  is_cancelled_ = false;
  Rows rows = last_answer();
  const ExecStatusType kind = PQresultStatus(rows.get());
  if (kind == PGRES_TUPLES_OK || kind == PGRES_COMMAND_OK) return rows;
  return failure_of(rows);
}

Status SqlConnection::send(const std::string& statement) {
  if (PQsendQuery(connection_.get(), statement.c_str()) == 0) return failure_of(nullptr);
  PQsetChunkedRowsMode(connection_.get(), rows_per_chunk);
  is_cancelled_ = false;
  return {};
}

Rows SqlConnection::next_answer() {
  while (PQisBusy(connection_.get()) != 0 && wait_for_input()) {
  }
  return Rows(PQgetResult(connection_.get()));
}

Rows SqlConnection::last_answer() {
  Rows answer = next_answer();
  while (!is_lost() && next_answer()) {
  }
  return answer;
}

std::unexpected<Error> SqlConnection::failure_of(const Rows& answer) const {
  constexpr std::string_view duplicate_table = "42P07";
  constexpr std::string_view has_dependents = "2BP01";
  const std::string_view message = error_field(answer, PG_DIAG_MESSAGE_PRIMARY);
  std::unexpected<Error> found =
      failure(message.empty() ? PQerrorMessage(connection_.get()) : message);
  if (error_field(answer, PG_DIAG_SQLSTATE) == has_dependents) {
    found.error().message +=
        fmt::format(": {}; --cascade drops those too", error_field(answer, PG_DIAG_MESSAGE_DETAIL));
  }
  if (error_field(answer, PG_DIAG_SQLSTATE) == duplicate_table) {
    found.error().code = ErrorCode::stream_exists;
  }
  return found;
}

Status SqlConnection::put_copy(ByteView data) {
  if (PQputCopyData(connection_.get(), data.data(), static_cast<int>(data.size())) == 1) return {};
  return failure_of(nullptr);
}

void SqlConnection::end_copy(const char* reason) { PQputCopyEnd(connection_.get(), reason); }

bool SqlConnection::get_copy(Bytes& to) {
  char* piece = nullptr;
  int size = 0;
  while ((size = PQgetCopyData(connection_.get(), &piece, 1)) == 0 && wait_for_input()) {
  }
  if (size <= 0) return false;
  to.append(Owned<char, PQfreemem>(piece).get(), size);
  return true;
}

void SqlConnection::cancel() {
  if (std::exchange(is_cancelled_, true)) return;
  PQcancelBlocking(Owned<PGcancelConn, PQcancelFinish>(PQcancelCreate(connection_.get())).get());
}

bool SqlConnection::wait_for_input() {
  constexpr int64_t interrupt_check_microseconds = 100'000;
  if (is_interrupted()) cancel();
  const int ready = PQsocketPoll(PQsocket(connection_.get()), 1, 0,
                                 PQgetCurrentTimeUSec() + interrupt_check_microseconds);
  // A cancel that overtakes its statement is ignored, so it is repeated until there is an answer.
  if (ready == 0) is_cancelled_ = false;
  return PQconsumeInput(connection_.get()) != 0;
}

std::string_view error_field(const Rows& answer, int field) {
  const char* const text = PQresultErrorField(answer.get(), field);
  return text == nullptr ? "" : text;
}

std::string quote_name(std::string_view name) { return sql::quoted(name, '"'); }

std::string quote_text(std::string_view text) { return sql::quoted(text, '\''); }

}  // namespace weir::cli
