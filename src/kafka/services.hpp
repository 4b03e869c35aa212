#pragma once

namespace weir {

namespace groups {
class Service;
}
namespace queues {
class Service;
}
namespace streams {
class Streams;
}
namespace txn {
class Service;
}

namespace kafka {

/// The parts of the server that requests are passed to.
struct Services {
  streams::Streams& streams;
  groups::Service& groups;
  txn::Service& transactions;
  queues::Service& queues;
};

}  // namespace kafka
}  // namespace weir
