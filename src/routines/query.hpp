#pragma once

#include <absl/container/flat_hash_map.h>

#include "routines/site.hpp"

namespace weir::routines {

/// A statement, or an EXECUTE.
class Query : public Site {
 public:
  Query(const Place& place, const plpgsql::Command& command);

  /// For an EXECUTE, it evaluates the text and the arguments.
  row_plans::Statement& prepare() {
    if (text_) {
      prepare_dynamic();
    } else if (!is_current()) {
      bind();
    }
    return *current_->statement;
  }
  /// These need it to be prepared.
  [[nodiscard]] const Layout& layout() const { return current_->layout; }
  uint64_t run(const row_plans::RowSink& sink) {
    activation().running_sql = &current_->text;
    const uint64_t count = current_->statement->run(sink);
    activation().running_sql = nullptr;
    return count;
  }
  /// Prepares it, and replaces the rows of `buffer` with its own.
  void fill(row_plans::RowBuffer& buffer);

  /// Gives its layout, or null if that is not known until it runs.
  Layout check(Survey& survey);

 private:
  struct Prepared {
    std::string text;
    std::vector<rows::Type> argument_types;
    rows::Row arguments;
    row_plans::StatementPointer statement;
    Layout layout;
  };
  class Arguments;

  void bind();
  void prepare_dynamic();
  void compile(Prepared& prepared, row_plans::Scope& scope);

  const plpgsql::Sql sql_;
  Prepared fixed_;
  Prepared* current_ = &fixed_;
  std::optional<Value> text_;
  std::deque<Value> arguments_;
  absl::flat_hash_map<std::string, std::unique_ptr<Prepared>> recent_;
};

/// Runs a statement, and keeps its first row.
class FirstRow {
 public:
  FirstRow()
      : sink_([this](rows::RowView row) {
          if (count_++ == 0) row_.assign(row.begin(), row.end());
          return count_ < wanted_;
        }) {}
  FirstRow(const FirstRow&) = delete;
  FirstRow& operator=(const FirstRow&) = delete;

  /// Gives the count of rows. A query stops after `wanted`.
  uint64_t read(Query& query, size_t wanted) {
    count_ = 0;
    wanted_ = wanted;
    return query.run(sink_);
  }
  /// Empty if there was none.
  [[nodiscard]] rows::RowView row() const { return count_ == 0 ? rows::RowView() : row_; }

 private:
  row_plans::RowSink sink_;
  rows::Row row_;
  size_t count_ = 0;
  size_t wanted_ = 0;
};

}  // namespace weir::routines
