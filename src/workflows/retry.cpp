#include <numeric>

#include "workflows/payloads.hpp"
#include "workflows/service_state.hpp"

namespace weir::workflows {
namespace {

void retry_records(reactions::Processor& processor, const Audience& listeners, KeptError& error) {
  const row_plans::Relation stream =
      row_plans::find_relation(processor.machine(), {true, error.origin.stream.value});
  const std::vector<record::Record> records = unpack_records(error.payload);
  EventDecoder decoder(processor.transaction().database(), stream);
  const DecodedEvents& events = decoder.decode(records);
  if (!events.faults.empty()) sql::raise(events.faults.begin()->second);
  std::vector<size_t> places(records.size());
  std::ranges::iota(places, 0);
  react(*processor.reactions_of(stream, listeners), events, places);
}

}  // namespace

void Service::retry(reactions::Processor& processor, int64_t id) {
  tables::Transaction& transaction = processor.transaction();
  transaction.check_writable("weir_retry()");
  KeptError error = take_error(transaction, id);
  const tables::DefinitionsHandle definitions = transaction.definitions();
  std::erase_if(error.listeners,
                [&](tables::ObjectId listener) { return !find_listener(*definitions, listener); });
  if (error.listeners.empty() || error.input == KeptError::Input::nothing) {
    sql::raise(sql::Failure{sql::Condition::object_not_in_prerequisite_state,
                            error.input == KeptError::Input::nothing
                                ? "the error has no event to run again"
                                : "trigger \"" + error.trigger + "\" has been dropped",
                            "CALL weir_discard(" + std::to_string(id) + ") removes the error."});
  }
  const tables::Transaction::Frame frame(transaction, tables::Transaction::Frame::Kind::step);
  if (error.input == KeptError::Input::records)
    return retry_records(processor, error.listeners, error);
  const tables::TriggerHandle& trigger = definitions->triggers.at(error.listeners.front());
  if ((error.input == KeptError::Input::tick) == trigger->source.has_value()) {
    sql::raise(sql::refuse(sql::Condition::object_not_in_prerequisite_state,
                           R"(trigger "{}" has been replaced by one of another kind)",
                           trigger->name));
  }
  if (error.input == KeptError::Input::tick) {
    processor.firing(trigger).fire({});
  } else {
    processor.follow_up(unpack_followup(error.payload));
  }
}

void Service::discard(reactions::Processor& processor, int64_t id) {
  processor.transaction().check_writable("weir_discard()");
  take_error(processor.transaction(), id);
}

}  // namespace weir::workflows
