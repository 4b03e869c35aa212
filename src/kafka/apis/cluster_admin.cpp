#include "kafka/handlers.hpp"

namespace weir::kafka {

Handlers cluster_admin_handlers() { return {}; }

}  // namespace weir::kafka
