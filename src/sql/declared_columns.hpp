#pragma once

#include "catalog/config.hpp"
#include "schema/column.hpp"
#include "schema/definition.hpp"
#include "sql/runner.hpp"
#include "sql/stream_statement.hpp"

namespace weir::sql {

/// The first value of a query that gives one.
[[nodiscard]] Outcome<duckdb::Value> evaluate(Runner& runner, std::string query);

/// A stream's columns while a statement makes or changes them. It allows only what keeps every
/// stored record readable.
class DeclaredColumns {
 public:
  explicit DeclaredColumns(Runner& runner) : runner_(runner) {}

  /// Makes the columns those of a stream that exists, or of the rows in its change feed.
  void resume(const schema::Definition& current, catalog::Settings defaults, bool is_feed);

  [[nodiscard]] Outcome<void> add(const ColumnDefinition& definition);
  [[nodiscard]] Outcome<void> apply(const ColumnChange& change);

  /// The column of that name, in any case.
  [[nodiscard]] Outcome<schema::Column*> find(const std::string& name);

  [[nodiscard]] const std::vector<schema::Column>& columns() const { return columns_; }
  /// The columns of a Debezium envelope around them.
  [[nodiscard]] std::vector<schema::Column> enveloped() const;
  /// An empty expression marks the former name of a column. Its values are still stored, so no
  /// other column may take it.
  [[nodiscard]] const catalog::Settings& defaults() const { return defaults_; }
  [[nodiscard]] std::vector<std::string> take_notices() { return std::move(notices_); }

 private:
  [[nodiscard]] Outcome<void> check_new_name(const std::string& name);
  [[nodiscard]] Outcome<duckdb::LogicalType> read_type(const ColumnDefinition& definition);
  /// Gives the default's value if it is a constant, and else NULL.
  [[nodiscard]] Outcome<duckdb::Value> set_default(const schema::Column& column,
                                                   const std::string& expression);
  [[nodiscard]] Outcome<void> retype(schema::Column& column, const ColumnDefinition& to);

  Runner& runner_;
  bool has_records_ = false;
  std::vector<schema::Column> columns_;
  catalog::Settings defaults_;
  /// In lower case.
  absl::flat_hash_set<std::string> used_names_;
  std::vector<std::string> notices_;
};

}  // namespace weir::sql
