#pragma once

#include <memory>

#include "streams/streams.hpp"

namespace weir::groups {
class Service;
}

namespace weir::queues {

class Service {
 public:
  /// Loads the stored state. Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Service>> open(streams::Streams& streams,
                                                             groups::Service& groups);
  /// Destroy the service only once `streams` runs no more callbacks.
  ~Service();
  /// Nothing runs afterwards, and replies that are still due never come.
  void stop();

  /// Durably forgets a share group's delivery state, if it has any.
  void erase_group(TenantId tenant, std::string group, Callback<Status> done);
};

}  // namespace weir::queues
