#pragma once

#include "base/bytes.hpp"
#include "base/result.hpp"
#include "kafka_wire/code.hpp"

namespace weir::kafka {

/// The code that makes clients retry, or give up, as they should after this error.
[[nodiscard]] kafka_wire::Code code_of(const Error& error);

/// What to tell a producer whose batch, which may be malformed, was refused with `code`.
///
/// One that is in mid-sequence when its topic is deleted must start again at 0. It is told so at
/// once, because librdkafka gives up for good if it hears that after any other error.
[[nodiscard]] kafka_wire::Code code_for_producer(kafka_wire::Code code, ByteView batch);

}  // namespace weir::kafka
