#pragma once

#include "base/bytes.hpp"
#include "base/result.hpp"
#include "kafka_wire/code.hpp"

namespace weir::kafka {

/// The code that makes clients retry, or give up, as they should after this error.
[[nodiscard]] kafka_wire::Code code_of(const Error& error);

/// Puts a failure in a response's `error_code` and `error_message`. `outcome` must outlive it.
template <typename T, typename Answer>
void report(const Result<T>& outcome, Answer& answer) {
  if (outcome) return;
  answer.error_code = code_of(outcome.error());
  answer.error_message = outcome.error().message;
}

/// What to tell a producer whose batch, which may be malformed, was refused with `code`.
///
/// One that is in mid-sequence when its topic is deleted must start again at 0. It is told so at
/// once, because librdkafka gives up for good if it hears that after any other error.
[[nodiscard]] kafka_wire::Code code_for_producer(kafka_wire::Code code, ByteView batch);

}  // namespace weir::kafka
