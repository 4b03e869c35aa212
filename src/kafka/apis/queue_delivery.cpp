#include "kafka/handlers.hpp"

namespace weir::kafka {

Handlers queue_delivery_handlers() { return {}; }

}  // namespace weir::kafka
