#pragma once

#include <memory>

#include "dialect/settings.hpp"
#include "row_plans/statement.hpp"
#include "tables/transaction.hpp"

namespace duckdb {
class DatabaseInstance;
}
namespace weir::sql {
class StreamDatabase;
}

namespace weir::row_plans {

struct Relation;

/// A routine, ready to be called. It compiles its body at the first call, and may be entered again.
class Callee {
 public:
  virtual ~Callee() = default;

  /// `arguments` are the inputs, in their types. The sink gets rows of the outputs: just one unless
  /// it returns a set. If it has no outputs, that row is empty.
  virtual void call(rows::RowView arguments, const RowSink& sink) = 0;
};

/// What one statement's changes to a relation set off: triggers and windows. A statement that is
/// abandoned need not tell it.
class Reactions {
 public:
  virtual ~Reactions() = default;

  /// Fires the BEFORE triggers of the statement.
  virtual void begin() = 0;
  /// Fires the BEFORE triggers of a row, which may change `new_row`. False if the row is to be
  /// skipped. Rows have all of the relation's columns, and one that the operation lacks is empty.
  [[nodiscard]] virtual bool before(tables::Operation operation, rows::RowView old_row,
                                    std::span<rows::Datum> new_row) = 0;
  /// Notes a change that has been made.
  virtual void after(tables::Operation operation, rows::RowView old_row, rows::RowView new_row) = 0;
  /// Slides windows, fires the AFTER triggers, and queues follow-ups.
  virtual void end() = 0;
};

/// The layers above, as statements need them.
class Linkage {
 public:
  virtual ~Linkage() = default;

  /// It lasts until the machine's generation changes.
  [[nodiscard]] virtual Callee& callee(const tables::RoutineHandle& routine) = 0;
  /// Null if nothing can react. `updated` has the columns that an UPDATE sets. It compiles nothing
  /// until it is used.
  [[nodiscard]] virtual std::unique_ptr<Reactions> reactions(const Relation& relation,
                                                             tables::Operations operations,
                                                             std::span<const size_t> updated) = 0;
};

/// One thread's means of running statements: a transaction, and a connection to DuckDB for binding
/// and for the functions that only DuckDB has. Not thread-safe.
class Machine {
 public:
  /// They outlive the machine.
  struct Services {
    duckdb::DatabaseInstance& instance;
    sql::StreamDatabase& streams;
    tables::Database& tables;
  };

  Machine(const Services& services, const Caller& caller, Linkage& linkage);
  ~Machine();

  [[nodiscard]] tables::Transaction& transaction() { return transaction_; }
  [[nodiscard]] Linkage& linkage() const { return linkage_; }
  /// It is always within a transaction of DuckDB's, which means nothing.
  [[nodiscard]] duckdb::ClientContext& context() const;

  /// Cheap if they are the same as before.
  void configure(const sql::Settings& settings, int32_t process_id);
  /// Changes whenever what has been compiled may be out of date: with the transaction's
  /// definitions, the settings that matter, or a stream or view that a statement named. The
  /// transaction must be open. Ask between statements of a client or steps of a workflow. Cheap.
  [[nodiscard]] uint64_t generation();
  /// Has the generation change when the stream does, or its schema in the registry.
  void follow(const streams::StreamHandle& stream);

  [[nodiscard]] const Services& services() const;
  /// The session's.
  [[nodiscard]] const std::vector<std::string>& search_path() const;
  [[nodiscard]] const std::vector<std::string>& search_path(const Scope& scope) const {
    return scope.search_path != nullptr ? *scope.search_path : search_path();
  }

  /// For the other files of this folder.
  struct State;
  [[nodiscard]] State& state() const { return *state_; }

 private:
  tables::Transaction transaction_;
  Linkage& linkage_;
  std::unique_ptr<State> state_;
};

/// Adds the functions that machines bind variables by. Call it once, after the sandbox is in place.
void install_functions(duckdb::DatabaseInstance& instance);

}  // namespace weir::row_plans
