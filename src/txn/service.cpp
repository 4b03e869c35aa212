#include "txn/service.hpp"

namespace weir::txn {

Result<std::unique_ptr<Service>> Service::open(streams::Streams& /*streams*/,
                                               groups::Service& /*groups*/) {
  return std::make_unique<Service>();
}

Service::~Service() = default;

void Service::stop() {}

}  // namespace weir::txn
