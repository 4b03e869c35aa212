#include "cli/admin.hpp"

#include <fmt/format.h>

#include <csignal>
#include <span>

#include "cli/interrupt.hpp"
#include "cli/result_printer.hpp"

namespace weir::cli {
namespace {

constexpr int admin_timeout_ms = 30'000;

/// For the codes that come without a message, and that a user can do something about.
std::string_view explain(rd_kafka_resp_err_t code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
    case RD_KAFKA_RESP_ERR_NON_EMPTY_GROUP:
      return "the group has members; stop them first";
    case RD_KAFKA_RESP_ERR_GROUP_SUBSCRIBED_TO_TOPIC:
      return "the group's members subscribe to the stream; stop them first";
    case RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND:
      return "there is no such group; `weir group list` shows those that exist";
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
      return "there is no such stream; `weir stream list` shows those that exist";
    default:
      return {};
  }
}

}  // namespace

Table::Table(std::initializer_list<std::pair<const char*, Type>> columns) {
  std::vector<PGresAttDesc> descriptions;
  for (const auto& [name, type] : columns) {
    descriptions.push_back({.name = const_cast<char*>(name), .typid = std::to_underlying(type)});
  }
  PQsetResultAttrs(rows_.get(), static_cast<int>(descriptions.size()), descriptions.data());
}

void Table::add(std::initializer_list<std::optional<std::string>> values) {
  const int row = PQntuples(rows_.get());
  for (int column = 0; std::optional<std::string> value : values) {
    PQsetvalue(rows_.get(), row, column++, value ? value->data() : nullptr,
               value ? static_cast<int>(value->size()) : -1);
  }
}

Result<Rows> Admin::query(const std::string& statement,
                          const std::vector<std::string>& parameters) {
  if (!sql_) {
    WEIR_LET(opened, SqlConnection::open(server_.sql));
    sql_ = std::move(opened);
  }
  // Only a statement can be cancelled. At any other time, an interrupt ends the process.
  catch_interrupts({SIGINT});
  Result<Rows> rows = sql_->query(statement, parameters);
  std::signal(SIGINT, SIG_DFL);
  if (rows && is_interrupted()) return fail(ErrorCode::unavailable, "interrupted");
  return rows;
}

Result<Admin::Event> Admin::call(std::string_view action, const Request& request) {
  if (!kafka_) {
    WEIR_LET(opened, open_kafka(RD_KAFKA_PRODUCER, server_, {{"allow.auto.create.topics", "false"}},
                                nullptr));
    kafka_ = std::move(opened);
  }
  const Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> answers(rd_kafka_queue_new(kafka_.get()));
  const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(kafka_.get(), RD_KAFKA_ADMIN_OP_ANY));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), admin_timeout_ms, nullptr, 0);
  request(kafka_.get(), options.get(), answers.get());
  Event event(rd_kafka_queue_poll(answers.get(), -1));
  WEIR_TRY(
      check(action, rd_kafka_event_error(event.get()), rd_kafka_event_error_string(event.get())));
  return event;
}

Result<Range> Admin::find_range(const std::string& stream, std::optional<int32_t> only,
                                StartPosition from) const {
  WEIR_LET(consumer, KafkaClient::open(RD_KAFKA_CONSUMER, server_, stream,
                                       reader_properties(server_), nullptr));
  return cli::find_range(consumer, only, from);
}

void Admin::print(const Rows& rows) {
  ResultPrinter(output_, {.format = format_}).print(rows.get());
}

void Admin::print_line(std::string_view text) {
  output_.write(escape_controls(text, Layout::escaped) + '\n');
}

Status check(std::string_view action, int code, std::string_view message) {
  const auto known = static_cast<rd_kafka_resp_err_t>(code);
  if (known == RD_KAFKA_RESP_ERR_NO_ERROR) return {};
  // Only DeleteRecords gives this code without a message.
  if (known == RD_KAFKA_RESP_ERR_POLICY_VIOLATION && message.empty()) {
    message = "its cleanup.policy does not include delete";
  }
  if (!explain(known).empty()) message = explain(known);
  return fail(ErrorCode::invalid_argument, "cannot {}: {}", action,
              message.empty() ? rd_kafka_err2str(known) : message);
}

Status check(std::string_view action, int code, const char* message) {
  return check(action, code, std::string_view(message == nullptr ? "" : message));
}

Status check(std::string_view action, const rd_kafka_topic_partition_list_t* list) {
  if (list == nullptr) return {};
  for (const auto& entry : std::span(list->elems, list->cnt)) WEIR_TRY(check(action, entry.err));
  return {};
}

Status administer(const std::string& server_url, AdminCommand command,
                  const AdminOptions& options) {
  WEIR_LET(server, discover(server_url));
  Admin admin(server, options.format);
  const Status outcome = command(admin, options);
  const Status flushed = admin.flush();
  return outcome ? flushed : outcome;
}

}  // namespace weir::cli
