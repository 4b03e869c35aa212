#pragma once

#include "groups/service.hpp"
#include "queues/service.hpp"
#include "sim/machine.hpp"

namespace weir::queues {

/// A simulated machine that serves the share group "workers", with "dead" as its dead-letter
/// stream.
struct Scene {
  explicit Scene(uint64_t seed);
  ~Scene();

  void start();
  void crash();
  void configure(std::string name, std::string value);
  /// Over all of the group's partitions.
  [[nodiscard]] int64_t lag();

  const GroupKey group{{}, "workers"};
  sim::Machine machine;
  std::unique_ptr<groups::Service> groups;
  std::unique_ptr<Service> queues;
};

}  // namespace weir::queues
