#include "queues/service.hpp"

namespace weir::queues {

Result<std::unique_ptr<Service>> Service::open(streams::Streams& /*streams*/,
                                               groups::Service& /*groups*/) {
  return std::make_unique<Service>();
}

Service::~Service() = default;

void Service::stop() {}

void Service::erase_group(TenantId /*tenant*/, std::string /*group*/, Callback<Status> done) {
  done({});
}

}  // namespace weir::queues
