#include "kafka/handlers.hpp"

namespace weir::kafka {

Handlers transactions_handlers() { return {}; }

}  // namespace weir::kafka
