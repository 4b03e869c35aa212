#pragma once

#include "base/result.hpp"
#include "kafka_wire/code.hpp"

namespace weir::kafka {

/// The code that makes clients retry, or give up, as they should after this error.
[[nodiscard]] kafka_wire::Code code_of(const Error& error);

}  // namespace weir::kafka
