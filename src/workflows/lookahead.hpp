#pragma once

#include "workflows/event_decoder.hpp"
#include "workflows/survey.hpp"

namespace weir::workflows {

/// Brings the rows that the next events will look up into the processor's cache, many at a time.
/// One by one, the waits for memory would take a third of a simple trigger's time.
class Lookahead {
 public:
  static constexpr size_t events_at_once = 32;

  void add(const Survey::Lookup& lookup, const row_plans::Relation& stream);
  void fetch(state::Store& store, const DecodedEvents& events, size_t first, size_t end);

 private:
  std::vector<Survey::Lookup> lookups_;
  std::array<Bytes, events_at_once> keys_;
};

}  // namespace weir::workflows
