#include "api/data_routes.hpp"
#include "api/row_writer.hpp"
#include "api/sql_request.hpp"
#include "dialect/pg_types.hpp"
#include "sql/session.hpp"

namespace weir::api {
namespace {

using sql::Condition;
using sql::Outcome;

/// The one table from SQLSTATEs to statuses. The first prefix that matches counts.
unsigned status_for(std::string_view sqlstate) {
  constexpr std::pair<std::string_view, unsigned> statuses[] = {
      {"42501", 403}, {"42P01", 404}, {"3F", 404}, {"42P06", 409}, {"42P07", 409},
      {"2B", 409},    {"40003", 500}, {"40", 409}, {"53100", 507}, {"53", 503},
      {"57014", 408}, {"57", 503},    {"58", 500}, {"XX", 500}};
  for (const auto& [prefix, status] : statuses) {
    if (sqlstate.starts_with(prefix)) return status;
  }
  return 400;
}

/// The members of a JSON object, without braces.
std::string failure_members(const sql::Failure& failure) {
  std::string members = fmt::format(R"("error":{},"sqlstate":"{}")", http::quoted(failure.message),
                                    sqlstate(failure));
  if (!failure.hint.empty()) members += R"(,"hint":)" + http::quoted(failure.hint);
  if (!failure.column.empty()) members += R"(,"column":)" + http::quoted(failure.column);
  if (failure.position > 0) members += fmt::format(R"(,"position":{})", failure.position);
  return members;
}

/// Runs a request's statements as one transaction, and answers with the last one's result.
class SqlReply {
 public:
  SqlReply(http::Exchange& exchange, const SqlRequest& request)
      : exchange_(exchange), request_(request) {}

  http::Response run(sql::Engine& engine) {
    Outcome<void> outcome = run_in_session(engine);
    if (outcome) return std::move(response_);
    if (exchange_.is_abandoned() && outcome.error().condition == Condition::query_canceled) {
      outcome = refuse(Condition::admin_shutdown, "the server is stopping, or the client has gone");
    }
    if (exchange_.has_sent_part()) {
      body_ += "],";
      response_.is_cut_short = true;
    } else {
      body_ = '{';
      response_.status = status_for(sqlstate(outcome.error()));
    }
    body_ += failure_members(outcome.error()) + "}\n";
    return std::move(response_);
  }

 private:
  Outcome<void> run_in_session(sql::Engine& engine) {
    WEIR_LET(session, sql::Session::open(engine, exchange_.request().caller, {}));
    const Pin reaction = exchange_.when_abandoned([&] { session->cancel(); });
    Outcome<void> outcome = run_all(*session);
    if (!outcome) {
      session->fail();
      return outcome;
    }
    if (session->status() != sql::TransactionStatus::idle) {
      return refuse(Condition::active_sql_transaction,
                    "the transaction was rolled back, because it cannot outlast its request; end "
                    "the request with COMMIT");
    }
    WEIR_TRY(session->end_request());
    body_ += R"(],"command":)" + http::quoted(tag_) + R"(,"notices":[)";
    for (const sql::Failure& notice : session->take_notices()) {
      body_ += (body_.ends_with('[') ? "" : ",") + http::quoted(notice.message);
    }
    body_ += "]}\n";
    return {};
  }

  Outcome<void> run_all(sql::Session& session) {
    if (!request_.parameters.empty()) {
      WEIR_LET(statement, session.prepare("", request_.text, request_.declared_types()));
      WEIR_LET(arguments, request_.arguments(statement->parameter_types));
      return run_one(session, statement, std::move(arguments), true);
    }
    WEIR_LET(statements, session.parse(request_.text));
    if (statements.empty()) return refuse(Condition::syntax_error, "'sql' has no statement");
    for (const sql::StatementHandle& statement : statements) {
      WEIR_TRY(run_one(session, statement, {}, statement == statements.back()));
    }
    return {};
  }

  Outcome<void> run_one(sql::Session& session, const sql::StatementHandle& statement,
                        std::vector<sql::Argument> arguments, bool is_shown) {
    session.expect_end(is_shown);
    WEIR_LET(cursor, session.start(statement, std::move(arguments)));
    if (cursor->is_endless())
      return refuse(Condition::feature_not_supported,
                    "SUBSCRIBE has no end; over HTTP, get /v1/views/{{name}}/changes");
    if (is_shown) begin_result(cursor->columns());
    RowWriter writer(cursor->columns(), request_.quotes_numbers);
    size_t count = 0;
    while (true) {
      WEIR_LET(rows, cursor->fetch());
      if (rows == nullptr) break;
      for (size_t row = 0; is_shown && row < rows->count; ++row) {
        if (count++ > 0) body_ += ',';
        writer.append(*rows, row, body_);
        if (body_.size() >= part_bytes && !exchange_.send_part(response_)) {
          return refuse(Condition::io_error, "connection to client lost");
        }
      }
    }
    tag_ = cursor->tag(count);
    return {};
  }

  void begin_result(std::span<const sql::Column> columns) {
    body_ = R"({"columns":[)";
    for (const auto& [name, type, modifier] : columns) {
      body_ +=
          fmt::format(R"({}{{"name":{},"type":{}}})", body_.ends_with('[') ? "" : ",",
                      http::quoted(name), http::quoted(sql::format_type(oid_of(type), modifier)));
    }
    body_ += R"(],"rows":[)";
  }

  http::Exchange& exchange_;
  const SqlRequest& request_;
  http::Response response_;
  std::string& body_ = response_.body;
  std::string tag_;
};

}  // namespace

http::Route sql_route(const Services& services) {
  const auto handler = [&engine = services.engine](http::Exchange& exchange) {
    const Answer<SqlRequest> request = SqlRequest::parse(exchange.request().body);
    if (!request) return http::error_response(request.error().status(), request.error().message);
    return SqlReply(exchange, *request).run(engine);
  };
  // Room for a statement at its limit, and as much again for escapes and parameters.
  const size_t max_bytes = 2 * services.engine.limits().max_statement_bytes + 64 * kib;
  return {
      "POST",  "/v1/sql",   "Runs SQL as one transaction, and gives the last statement's result",
      {},      "Statement", "Result",
      handler, max_bytes};
}

}  // namespace weir::api
