#include <fmt/format.h>

#include "api/data_routes.hpp"
#include "api/row_writer.hpp"
#include "api/stream_lookup.hpp"
#include "dialect/lexer.hpp"
#include "sql/session.hpp"

namespace weir::api {
namespace {

/// Keeps a quiet connection open through proxies.
constexpr std::chrono::seconds quiet_interval(5);

/// Sends the rows of a subscription, each a JSON object that ends in `_diff` and `_position`.
class ChangeReply {
 public:
  ChangeReply(http::Exchange& exchange, bool is_resumed)
      : exchange_(exchange), has_snapshot_(is_resumed) {
    response_.content_type = "text/event-stream";
    response_.headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}};
  }

  http::Response run(sql::Engine& engine, const std::string& statement) {
    const sql::Outcome<void> ended = send_changes(engine, statement);
    if (ended) return std::move(response_);
    const sql::Failure& failure = ended.error();
    const unsigned status = failure.condition == sql::Condition::undefined_table ||
                                    failure.condition == sql::Condition::wrong_object_type
                                ? 404
                            : failure.condition == sql::Condition::object_not_in_prerequisite_state
                                ? 409
                                : 503;
    http::Response error = http::error_response(status, failure.message);
    if (!exchange_.has_sent_part()) return error;
    response_.body += "event: error\ndata: " + error.body + '\n';
    return std::move(response_);
  }

 private:
  sql::Outcome<void> send_changes(sql::Engine& engine, const std::string& statement) {
    WEIR_LET(session, sql::Session::open(engine, exchange_.request().caller, {}));
    const Pin reaction = exchange_.when_abandoned([&] { session->cancel(); });
    WEIR_LET(statements, session->parse(statement));
    WEIR_LET(cursor, session->copy_out(statements.front()));
    RowWriter writer(cursor->columns(), false);
    for (Instant last_sent; !exchange_.is_abandoned();) {
      WEIR_LET(rows, cursor->fetch());
      for (size_t row = 0; row < rows->count; ++row) {
        text_.clear();
        writer.append(*rows, row, text_);
        add(std::string_view(text_).substr(1, text_.size() - 2));
      }
      const Instant now = std::chrono::steady_clock::now();
      if (rows->count == 0 && now < last_sent + quiet_interval) continue;
      if (rows->count == 0) response_.body += ":\n\n";
      if (!exchange_.send_part(response_)) break;
      last_sent = now;
    }
    return {};
  }

  void add(std::string_view object) {
    const size_t colon = object.rfind(':');
    const std::string_view position = object.substr(colon + 1, object.size() - colon - 2);
    const bool is_progress = object.substr(0, colon).ends_with(R"("_diff":0,"_position")");
    // A client that loses its connection within the snapshot must start again.
    has_snapshot_ |= is_progress;
    if (has_snapshot_) response_.body += fmt::format("id: {}\n", position);
    if (is_progress)
      return void(response_.body +=
                  fmt::format("event: progress\ndata: {{\"_position\":{}}}\n\n", position));
    // Only a JSON column can have a line break, as white space.
    std::ranges::replace_copy_if(
        object, std::back_inserter(response_.body += "data: "),
        [](char byte) { return byte == '\n' || byte == '\r'; }, ' ');
    response_.body += "\n\n";
  }

  http::Exchange& exchange_;
  http::Response response_;
  bool has_snapshot_;
  std::string text_;
};

Answer<http::Response> follow_view(const Services& services, http::Exchange& exchange) {
  const http::Request& request = exchange.request();
  const std::optional<std::string_view> after =
      find(request.headers, "last-event-id").or_else([&] { return find(request.query, "after"); });
  const std::optional<int64_t> position =
      after.and_then([](std::string_view text) { return parse_number(text, 0, INT64_MAX); });
  if (after && !position)
    return reject(400, "'after' and Last-Event-ID take the _position of a change");
  const std::string& name = request.parameters.front().value;
  const size_t dot = name.find('.');
  const std::string view = dot == std::string::npos ? sql::quoted(name, '"')
                                                    : sql::quoted(name.substr(0, dot), '"') + '.' +
                                                          sql::quoted(name.substr(dot + 1), '"');
  return ChangeReply(exchange, position.has_value())
      .run(services.engine,
           fmt::format("COPY (SUBSCRIBE TO {}{} WITH PROGRESS) TO STDOUT (FORMAT json)", view,
                       position ? fmt::format(" AFTER {}", *position) : ""));
}

}  // namespace

http::Route changes_route(const Services& services) {
  return {"GET",
          "/v1/views/{name}/changes",
          "Gives a materialized view's rows and then its changes, as server-sent events",
          {{"after", "integer",
            "Leaves out the rows, and goes on after the change with this _position"},
           {"Last-Event-ID", "string", "Goes on after this event", true}},
          "",
          "Bytes",
          answering(services, follow_view)};
}

}  // namespace weir::api
