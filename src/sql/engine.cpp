#include "sql/engine.hpp"

#include "sql/activity.hpp"
#include "sql/instance.hpp"
#include "sql_streams/stream_database.hpp"
#include "streams/streams.hpp"

namespace weir::sql {

Engine::Engine(Services services)
    : services_(std::move(services)),
      client_memory_(streams().memory().capacity_bytes() / 8),
      activities_(std::make_unique<Activities>()),
      database_(std::make_unique<StreamDatabase>(services_)) {}

Engine::~Engine() = default;

void Engine::stop() { database_->stop(); }

const Limits& Engine::limits() const { return streams().options().limits; }

Outcome<Holding> Engine::hold(size_t bytes) {
  std::optional<Reservation> share = client_memory_.try_reserve(bytes);
  if (!share) {
    return refuse(Condition::out_of_memory,
                  "out of memory: the statements and parameters of all SQL clients may take {} "
                  "bytes; send smaller ones, deallocate prepared statements, or raise --memory",
                  client_memory_.capacity_bytes());
  }
  return Holding{std::move(*share), streams().memory().overdraw(bytes)};
}

Outcome<Instance*> Engine::instance(TenantId tenant) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<Instance>& instance = instances_[tenant];
  if (!instance) {
    WEIR_LET(started, Instance::start(*database_, services_, *activities_, tenant,
                                      streams().memory(), streams().options().data_directory));
    instance = std::move(started);
  }
  return instance.get();
}

}  // namespace weir::sql
