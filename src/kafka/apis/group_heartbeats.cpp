#include "kafka/handlers.hpp"

namespace weir::kafka {

Handlers group_heartbeats_handlers() { return {}; }

}  // namespace weir::kafka
