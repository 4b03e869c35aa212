#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/ids.hpp"
#include "sql/transaction.hpp"

namespace duckdb {
class DatabaseInstance;
}

namespace weir::sql {

class Activity;
class CancelSignal;

/// A session as `weir_queries` shows it. Times are microseconds since 1970.
struct ActivityReport {
  int32_t process_id = 0;
  Settings settings;
  /// Absent while it runs a statement.
  std::optional<TransactionStatus> resting_in = TransactionStatus::idle;
  /// Of the statement that it runs, or ran last.
  std::string text;
  int64_t started_at = 0;
  int64_t ended_at = 0;
  uint64_t rows = 0;
};

/// All of a server's sessions, and the thread that ends statements which overrun. Thread-safe.
class Activities {
 public:
  [[nodiscard]] std::vector<ActivityReport> list(TenantId tenant) const;
  /// False if the tenant has no such session.
  bool cancel(TenantId tenant, int32_t process_id) const;

 private:
  friend class Activity;
  using Clock = std::chrono::steady_clock;

  void watch(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::map<int32_t, Activity*> sessions_;
  int32_t last_process_id_ = 0;
  Clock::time_point next_deadline_ = Clock::time_point::max();
  std::condition_variable_any deadline_moved_;
  /// Started by the first statement that has a time limit.
  std::jthread watch_;
};

/// What one session tells the others of itself. Its calls belong to the session's thread.
class Activity {
 public:
  Activity(Activities& all, TenantId tenant, CancelSignal& cancel, const Settings& settings);
  ~Activity();

  /// The number by which clients know the session.
  [[nodiscard]] int32_t process_id() const { return report_.process_id; }

  /// Work on a statement begins or goes on, and has `statement_timeout` from now.
  void begin(std::string_view text, const Settings& settings);
  void count_rows(uint64_t more);
  /// The session waits for its client.
  void rest(TransactionStatus status, const Settings& settings);

 private:
  friend class Activities;

  void set_timeout(std::chrono::milliseconds timeout);

  Activities& all_;
  const TenantId tenant_;
  CancelSignal& cancel_;
  bool has_timeout_ = false;
  /// Guarded by the mutex of `all_`.
  Activities::Clock::time_point deadline_ = Activities::Clock::time_point::max();
  std::mutex mutex_;
  ActivityReport report_;
};

/// Adds the table function `weir_queries`, and `pg_cancel_backend`.
void install_activity_functions(duckdb::DatabaseInstance& database, const Activities& activities,
                                TenantId tenant);

}  // namespace weir::sql
