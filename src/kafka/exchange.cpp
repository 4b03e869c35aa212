#include "kafka/exchange.hpp"

#include <fmt/format.h>

namespace weir::kafka {

bool Exchange::admit(const kafka_wire::Api& api, std::optional<size_t> elements) {
  if (!elements) {
    refuse(fmt::format("a {} request of version {} is malformed, or lists over {} items", api.name,
                       version(), max_elements));
    return false;
  }
  const size_t cost_bytes = *elements * element_cost_bytes;
  if (cost_bytes > BlockPool::small_bytes) elements_ = broker().memory.charge(cost_bytes);
  return true;
}

ConnectionMemory::Charge Exchange::release_request() {
  header_.client_id = header_.rest = {};
  frame_.reset();
  return std::move(elements_);
}

Job Exchange::waker() const {
  return [&worker = worker(), sleeper = connection_->weak_from_this()] {
    worker.post([sleeper] {
      if (const auto connection = sleeper.lock()) connection->wake();
    });
  };
}

}  // namespace weir::kafka
