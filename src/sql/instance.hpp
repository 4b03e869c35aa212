#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "base/bytes.hpp"
#include "base/ids.hpp"
#include "base/memory.hpp"
#include "dialect/failure.hpp"

namespace duckdb {
class DatabaseInstance;
class DuckDB;
}  // namespace duckdb

namespace weir::sql {

class Activities;
struct Services;
class StreamDatabase;

/// One tenant's DuckDB: sealed off from the machine, with PostgreSQL's arithmetic and the tenant's
/// streams. Thread-safe.
class Instance {
 public:
  [[nodiscard]] static Outcome<std::unique_ptr<Instance>> start(
      StreamDatabase& streams, const Services& services, const Activities& activities,
      TenantId tenant, MemoryBudget& memory, const std::string& data_directory);
  ~Instance();

  [[nodiscard]] duckdb::DatabaseInstance& database() const;
  [[nodiscard]] StreamDatabase& streams() const { return streams_; }

  /// The queries' part of the budget is reserved for as long as any such pin exists.
  [[nodiscard]] Pin reserve_query_memory();

 private:
  Instance(StreamDatabase& streams, MemoryBudget& memory);

  StreamDatabase& streams_;
  MemoryBudget& memory_;
  std::unique_ptr<duckdb::DuckDB> duckdb_;
  std::mutex mutex_;
  std::weak_ptr<const void> query_memory_;
};

}  // namespace weir::sql
