#pragma once

#include <memory>

#include "streams/streams.hpp"

namespace weir::groups {
class Service;
}

namespace weir::txn {

class Service {
 public:
  /// Loads the stored state. Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Service>> open(streams::Streams& streams,
                                                             groups::Service& groups);
  /// Destroy the service only once `streams` runs no more callbacks.
  ~Service();
  /// Nothing runs afterwards, and replies that are still due never come.
  void stop();
};

}  // namespace weir::txn
