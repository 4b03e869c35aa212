#include "kafka/handlers.hpp"

namespace weir::kafka {

Handlers queue_admin_handlers() { return {}; }

}  // namespace weir::kafka
