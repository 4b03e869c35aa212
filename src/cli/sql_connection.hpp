#pragma once

#include <libpq-fe.h>

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"
#include "cli/owned.hpp"
#include "net/address.hpp"

namespace weir::cli {

using Rows = Owned<PGresult, PQclear>;

/// A SQL session that prints notices on standard error. An interrupt cancels the statement whose
/// answer it is waiting for.
class SqlConnection {
 public:
  [[nodiscard]] static Result<SqlConnection> open(const net::Address& server,
                                                  const char* application = "weir sql");

  /// Runs one statement, and fails as `failure_of` says.
  [[nodiscard]] Result<Rows> query(const std::string& statement,
                                   const std::vector<std::string>& parameters = {});

  /// Starts a statement whose rows are to come some at a time.
  [[nodiscard]] Status send(const std::string& statement);
  /// Null once the statement is over.
  [[nodiscard]] Rows next_answer();
  /// The next, having waited for the statement to be over.
  [[nodiscard]] Rows last_answer();
  /// With the server's message, without its severity and position.
  [[nodiscard]] std::unexpected<Error> failure_of(const Rows& answer) const;

  [[nodiscard]] Status put_copy(ByteView data);
  /// With a reason, makes the COPY fail.
  void end_copy(const char* reason = nullptr);
  /// Appends the next piece of a COPY's output. False at its end.
  [[nodiscard]] bool get_copy(Bytes& to);

  [[nodiscard]] bool is_lost() const;
  [[nodiscard]] PGTransactionStatusType transaction_status() const;
  /// Stops the statement under way, whose answers are still to be read.
  void cancel();

 private:
  /// False if the connection is lost.
  bool wait_for_input();

  Owned<PGconn, PQfinish> connection_;
  bool is_cancelled_ = false;
};

/// Empty if the answer has no such field.
[[nodiscard]] std::string_view error_field(const Rows& answer, int field);

[[nodiscard]] std::string quote_name(std::string_view name);
[[nodiscard]] std::string quote_text(std::string_view text);

}  // namespace weir::cli
