#pragma once

#include <map>

#include "cli/sql_connection.hpp"

namespace weir::cli {

struct Completions {
  /// How much of what is before the cursor they replace.
  size_t typed_bytes = 0;
  std::vector<std::string> words;
};

/// Suggests keywords, commands, streams and columns. It asks the server on a connection of its own,
/// so that it cannot spoil a transaction, and makes do without whatever it is not told in time.
class Completer {
 public:
  explicit Completer(net::Address server) : server_(std::move(server)) {}

  /// The statement's text on each side of the cursor.
  [[nodiscard]] Completions complete(std::string_view before, std::string_view after);
  /// For when streams may have changed.
  void forget();

 private:
  /// All of them, unless that is over `max_listed_names`.
  const std::vector<std::string>& streams();
  /// At least those that start with `typed`, or some of them if there are very many.
  std::vector<std::string> streams_like(std::string_view typed);
  std::vector<std::string> list_streams(std::string_view condition,
                                        const std::vector<std::string>& parameters = {});
  const std::vector<std::string>& columns_of(const std::string& stream);
  std::vector<std::string> columns_for(std::string_view statement);
  Rows ask(const std::string& statement, const std::vector<std::string>& parameters = {});

  net::Address server_;
  std::optional<SqlConnection> connection_;
  /// As they are written in SQL.
  std::optional<std::vector<std::string>> streams_;
  std::map<std::string, std::vector<std::string>> columns_;
};

}  // namespace weir::cli
