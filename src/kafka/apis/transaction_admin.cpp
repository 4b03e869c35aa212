#include "kafka/handlers.hpp"

namespace weir::kafka {

Handlers transaction_admin_handlers() { return {}; }

}  // namespace weir::kafka
