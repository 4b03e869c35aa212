#pragma once

#include "cli/admin_commands.hpp"
#include "cli/output.hpp"
#include "cli/range.hpp"
#include "cli/sql_connection.hpp"

namespace weir::cli {

/// Rows that did not come from SQL, to be printed as those that do.
class Table {
 public:
  enum class Type : Oid { number = 20, text = 25 };

  explicit Table(std::initializer_list<std::pair<const char*, Type>> columns);

  void add(std::initializer_list<std::optional<std::string>> values);
  [[nodiscard]] const Rows& rows() const { return rows_; }

 private:
  Rows rows_{PQmakeEmptyPGresult(nullptr, PGRES_TUPLES_OK)};
};

/// What a verb works with: the server's SQL and Kafka admin API, each connected on first use, and
/// standard output.
class Admin {
 public:
  using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;
  using Request =
      std::function<void(rd_kafka_t*, const rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>;

  Admin(ServerDescription server, ResultFormat format)
      : server_(std::move(server)), format_(format) {}

  [[nodiscard]] const ServerDescription& server() const { return server_; }

  [[nodiscard]] Result<Rows> query(const std::string& statement,
                                   const std::vector<std::string>& parameters = {});
  /// Waits for the answer to a call of librdkafka's admin API. `action` goes after "cannot".
  [[nodiscard]] Result<Event> call(std::string_view action, const Request& request);
  /// Fails if the stream or the partition does not exist.
  [[nodiscard]] Result<Range> find_range(const std::string& stream, std::optional<int32_t> only,
                                         StartPosition from = {}) const;

  void print(const Rows& rows);
  void print_line(std::string_view text);
  [[nodiscard]] Status flush() { return output_.flush(); }

 private:
  ServerDescription server_;
  ResultFormat format_;
  std::optional<SqlConnection> sql_;
  KafkaHandle kafka_;
  Output output_;
};

/// Turns one of Kafka's error codes, and the server's message if it sent one, into an outcome.
[[nodiscard]] Status check(std::string_view action, int code, std::string_view message = {});
[[nodiscard]] Status check(std::string_view action, int code, const char* message);
/// Fails with the first partition's error, if any has one.
[[nodiscard]] Status check(std::string_view action, const rd_kafka_topic_partition_list_t* list);

/// The one result of a call that was about one stream or one group.
[[nodiscard]] const auto& only_result(const Admin::Event& event, auto results_of) {
  size_t count = 0;
  const auto* const results = results_of(event.get(), &count);
  WEIR_ASSERT(count == 1);
  return **results;
}

}  // namespace weir::cli
