#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

#include "base/ids.hpp"
#include "base/limits.hpp"
#include "base/memory.hpp"
#include "dialect/failure.hpp"
#include "sql_streams/services.hpp"

namespace weir::sql {

class Activities;
class Instance;
class StreamDatabase;

/// Memory that a client makes the server hold between queries, returned on destruction.
struct Holding {
  Reservation of_clients;
  Reservation of_server;
};

/// Answers SQL over a server's streams, with one DuckDB instance per tenant. Thread-safe, and cheap
/// to make. It must outlive its sessions.
class Engine {
 public:
  explicit Engine(Services services);
  ~Engine();

  /// Ends background work. Call once all sessions have ended, and before `Streams::close`.
  void stop();

  [[nodiscard]] streams::Streams& streams() const { return services_.streams; }
  [[nodiscard]] const Services& services() const { return services_; }
  [[nodiscard]] const Limits& limits() const;
  [[nodiscard]] StreamDatabase& database() const { return *database_; }
  [[nodiscard]] Activities& activities() const { return *activities_; }

  /// Accounts for messages, parsed statements and parameters. All clients together may hold an
  /// eighth of the budget, so that idle sessions cannot starve ingest.
  [[nodiscard]] Outcome<Holding> hold(size_t bytes);

  /// Starts the tenant's instance at the first call.
  [[nodiscard]] Outcome<Instance*> instance(TenantId tenant);

 private:
  const Services services_;
  MemoryBudget client_memory_;
  std::unique_ptr<Activities> activities_;
  std::unique_ptr<StreamDatabase> database_;
  std::mutex mutex_;
  std::map<TenantId, std::unique_ptr<Instance>> instances_;
};

}  // namespace weir::sql
