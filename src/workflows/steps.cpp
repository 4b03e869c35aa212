#include "workflows/steps.hpp"

namespace weir::workflows {
namespace {

constexpr size_t max_kept_text_bytes = 8 * kib;

/// RAISE can put a whole event in a message.
std::string shortened(const std::string& text) {
  size_t length = std::min(text.size(), max_kept_text_bytes);
  while (length > 0 && length < text.size() && (text[length] & 0xc0) == 0x80) --length;
  return text.substr(0, length);
}

}  // namespace

void Steps::keep(const Listener& culprit, const sql::Failure& failure, const Origin& origin,
                 KeptError error) {
  const streams::Streams& streams = transaction_.database().streams();
  const StreamId source = origin.is_known() ? origin.stream : culprit.stream.value_or(StreamId());
  if (const streams::StreamHandle stream = streams.find(transaction_.caller(), source))
    error.stream = stream->name;
  error.time = transaction_.start_time;
  error.trigger = culprit.name;
  error.origin = origin;
  error.sqlstate = sql::sqlstate(failure);
  error.message = shortened(failure.message);
  error.context = shortened(failure.context);
  if (error.payload.size() + error.event.size() > streams.memory().capacity_bytes() / 16) {
    error.input = KeptError::Input::nothing;
    error.payload.clear();
    error.event.clear();
    error.message += " (the event is too large to keep; raise --memory)";
  }
  const int64_t id = keep_error(transaction_, error);
  mishaps_.push_back({culprit.id, id, origin, std::move(error.sqlstate), std::move(error.message)});
}

void Steps::halt(const Listener& culprit, const sql::Failure& failure, const Origin& origin) {
  std::string message = shortened(failure.message);
  progress_of(culprit).set_halt(message);
  first_halt_ = std::min(first_halt_, mishaps_.size());
  mishaps_.push_back(
      {culprit.id, std::nullopt, origin, std::string(sql::sqlstate(failure)), std::move(message)});
}

Progress Steps::progress_of(const Listener& listener) const {
  const std::optional<state::LaneId> home =
      home_of(listener, *transaction_.definitions(), transaction_.database().streams(),
              transaction_.caller());
  if (!home) {
    sql::raise(sql::refuse(sql::Condition::undefined_table, "the stream of \"{}\" has been dropped",
                           listener.name));
  }
  return {transaction_.draft(), listener.id, *home};
}

void Steps::undo(const Mark& mark) {
  transaction_.undo(mark.transaction);
  mishaps_.resize(mark.mishaps);
  if (!has_halted()) first_halt_ = SIZE_MAX;
}

void Steps::clear() {
  mishaps_.clear();
  first_halt_ = SIZE_MAX;
}

}  // namespace weir::workflows
