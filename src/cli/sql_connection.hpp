#pragma once

#include <libpq-fe.h>

#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/owned.hpp"

namespace weir::cli {

using Rows = Owned<PGresult, PQclear>;

/// A SQL session that prints rows on standard output and notices on standard error.
class SqlConnection {
 public:
  [[nodiscard]] static Result<SqlConnection> open(const net::Address& server, ResultFormat format);

  /// Runs one statement. An interrupt cancels it and makes this fail.
  [[nodiscard]] Status run(const std::string& statement);
  /// The same, but returns the rows, and fails with the server's bare message.
  [[nodiscard]] Result<Rows> query(const std::string& statement,
                                   const std::vector<std::string>& parameters = {});
  [[nodiscard]] bool is_lost() const;

 private:
  Rows next_answer();

  Owned<PGconn, PQfinish> connection_;
  ResultFormat format_ = ResultFormat::table;
  Output output_;
  bool is_cancelled_ = false;
};

}  // namespace weir::cli
