#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sql/failure.hpp"
#include "sql/settings.hpp"

namespace weir::sql {

enum class TransactionStatus { idle, open, failed };

/// A session's transaction state as PostgreSQL defines it. Statements only read, so all that a
/// transaction can undo is settings. Outside BEGIN, each request is a transaction of its own.
class Transaction {
 public:
  explicit Transaction(const Settings& initial) : now_{initial, initial}, committed_(initial) {}

  [[nodiscard]] TransactionStatus status() const { return status_; }
  [[nodiscard]] const Settings& settings() const { return now_.in_force; }

  [[nodiscard]] Outcome<void> set(Settings::Index setting, std::string_view value, bool is_local);
  void set_all(const Settings& settings) { now_ = {settings, settings}; }

  void begin() { status_ = TransactionStatus::open; }
  /// A failed transaction rolls back instead.
  void commit();
  void rollback();
  /// A statement has failed.
  void fail();

  [[nodiscard]] Outcome<void> save(const std::string& name);
  [[nodiscard]] Outcome<void> release(const std::string& name);
  [[nodiscard]] Outcome<void> rollback_to(const std::string& name);

 private:
  struct Snapshot {
    Settings in_force;
    /// Without what SET LOCAL did.
    Settings after_commit;
  };
  struct Savepoint {
    std::string name;
    Snapshot snapshot;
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
