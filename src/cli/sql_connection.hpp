#pragma once

#include <libpq-fe.h>

#include <string>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/owned.hpp"

namespace weir::cli {

/// A SQL session that prints rows on standard output and notices on standard error.
class SqlConnection {
 public:
  [[nodiscard]] static Result<SqlConnection> open(const net::Address& server, ResultFormat format);

  /// Runs one statement. An interrupt cancels it and makes this fail.
  [[nodiscard]] Status run(const std::string& statement);
  [[nodiscard]] bool is_lost() const;

 private:
  using Answer = Owned<PGresult, PQclear>;

  Answer next_answer();

  Owned<PGconn, PQfinish> connection_;
  ResultFormat format_ = ResultFormat::table;
  Output output_;
  bool is_cancelled_ = false;
};

}  // namespace weir::cli
