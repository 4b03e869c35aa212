#include "workflows/progress.hpp"

#include "workflows/stored.hpp"

namespace weir::workflows {
namespace {

// `reactions::Repeats` has the keys that begin with `s`.
constexpr ByteView backlog_prefix = "b";
constexpr ByteView due_key = "d";
constexpr ByteView halt_key = "h";
constexpr ByteView backlog_span_key = "n";
constexpr ByteView positions_prefix = "p";
constexpr ByteView positions_end = "q";

struct BacklogSpan {
  int64_t first = 0;
  int64_t end = 0;

  void fields(this auto& self, auto& visit) { visit(self.first, self.end); }
};

template <typename Value>
std::optional<Value> find_stored(state::Draft& draft, state::Place place, ByteView key) {
  return draft.get(place, key).transform(from_stored<Value>);
}

BacklogSpan backlog_span(state::Draft& draft, state::Place place) {
  return find_stored<BacklogSpan>(draft, place, backlog_span_key).value_or(BacklogSpan());
}

}  // namespace

std::vector<Position> Progress::positions(int32_t partition_count) const {
  std::vector<Position> positions(partition_count);
  state::Cursor cursor;
  for (cursor.open(draft_, place_, {positions_prefix, positions_end}); cursor.next();) {
    const auto partition = load_big_endian<int64_t>(cursor.key().data() + positions_prefix.size());
    if (partition < partition_count) positions[partition] = from_stored<Position>(cursor.value());
  }
  return positions;
}

void Progress::set_position(PartitionId partition, const Position& position) {
  draft_.put(place_, numbered_key(positions_prefix, partition.value), to_stored(position));
}

int64_t Progress::due() const { return find_stored<int64_t>(draft_, place_, due_key).value_or(0); }

void Progress::set_due(int64_t time) { draft_.put(place_, due_key, to_stored(time)); }

std::optional<std::string> Progress::halt() const {
  return find_stored<std::string>(draft_, place_, halt_key);
}

void Progress::set_halt(const std::string& error) {
  draft_.put(place_, halt_key, to_stored(error));
}

void Progress::clear_halt() { draft_.erase(place_, halt_key); }

int64_t Progress::backlog_length() const {
  const BacklogSpan span = backlog_span(draft_, place_);
  return span.end - span.first;
}

void Progress::push_back(ByteView followup) {
  BacklogSpan span = backlog_span(draft_, place_);
  draft_.put(place_, numbered_key(backlog_prefix, span.end++), followup);
  draft_.put(place_, backlog_span_key, to_stored(span));
}

Bytes Progress::pop_front() {
  BacklogSpan span = backlog_span(draft_, place_);
  const Bytes key = numbered_key(backlog_prefix, span.first++);
  Bytes followup(draft_.get(place_, key).value());
  draft_.erase(place_, key);
  draft_.put(place_, backlog_span_key, to_stored(span));
  return followup;
}

}  // namespace weir::workflows
