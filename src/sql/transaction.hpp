#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dialect/failure.hpp"
#include "dialect/settings.hpp"
#include "sql/table_transaction.hpp"

namespace weir::sql {

enum class TransactionStatus { idle, open, failed };

/// How much a transaction had done at a savepoint.
struct Progress {
  size_t batches = 0;
  size_t undos = 0;
  uint64_t loans = 0;
  std::shared_ptr<const TableTransaction::Mark> tables;
};

/// A session's transaction state as PostgreSQL defines it, with the settings and the savepoints.
/// Outside BEGIN, each request is a transaction of its own.
class Transaction {
 public:
  explicit Transaction(const Settings& initial) : committed_(initial) { rollback(); }

  [[nodiscard]] TransactionStatus status() const { return status_; }
  [[nodiscard]] const Settings& settings() const { return now_.in_force; }

  [[nodiscard]] Outcome<void> set(Settings::Index setting, std::string_view value, bool is_local);
  /// Leaves the transaction's own modes as they are.
  void set_all(const Settings& settings);

  void begin() { status_ = TransactionStatus::open; }
  void commit();
  void rollback();
  /// A statement has failed in a block.
  void fail() { status_ = TransactionStatus::failed; }

  [[nodiscard]] Outcome<void> save(const std::string& name, const Progress& progress);
  [[nodiscard]] Outcome<void> release(const std::string& name);
  [[nodiscard]] Outcome<Progress> rollback_to(const std::string& name);

 private:
  struct Snapshot {
    Settings in_force;
    /// Without what SET LOCAL did.
    Settings after_commit;
  };
  struct Savepoint {
    std::string name;
    Snapshot snapshot;
    Progress progress;
  };

  [[nodiscard]] Outcome<void> require_block() const;
  /// Drops the savepoints made after the latest one called `name`.
  [[nodiscard]] Outcome<void> unwind_to(const std::string& name);

  TransactionStatus status_ = TransactionStatus::idle;
  Snapshot now_;
  Settings committed_;
  std::vector<Savepoint> savepoints_;
};

}  // namespace weir::sql
