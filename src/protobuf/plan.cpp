#include "protobuf/plan.hpp"

#include <absl/functional/function_ref.h>

#include "protobuf/cells.hpp"

namespace weir::protobuf {
namespace {

using duckdb::LogicalTypeId;
using schema::Sink;
using FindSink = absl::FunctionRef<Sink*(size_t)>;

/// Steps are the product of two schemas, each of which is bounded alone.
constexpr size_t max_steps = 100'000;
constexpr size_t max_boxes = 128;

Action leaf_action(const Field& written, const Node& column) {
  if (written.meaning == Meaning::timestamp && is_cut_to_microseconds(written, column)) {
    return Action::timestamp;
  }
  if (written.meaning != Meaning::scalar || natural_type(written) != column.type) {
    return Action::convert;
  }
  if (wire_of(written.type) == Wire::fixed64) return Action::fixed64;
  if (wire_of(written.type) == Wire::fixed32) return Action::fixed32;
  switch (written.type) {
    case Type::int64:
    case Type::uint64:
      return Action::varint64;
    case Type::int32:
      return Action::int32;
    case Type::uint32:
      return Action::uint32;
    case Type::sint64:
      return Action::zigzag64;
    case Type::boolean:
      return Action::boolean;
    case Type::string:
      return Action::text;
    default:
      return Action::convert;
  }
}

void set_tag(Step& step, const Field& written) {
  char bytes[max_varint_bytes] = {};
  const uint64_t tag = uint64_t{written.number} << 3 | static_cast<uint8_t>(wire_of(written.type));
  const auto size = static_cast<uint8_t>(put_varint(bytes, tag) - bytes);
  step.tag_mask = (uint64_t{1} << (8 * size)) - 1;
  if (step.action >= Action::list && step.action <= Action::null_marks) {
    // Whatever the wire type is: a list may be packed or not.
    step.tag_mask &= ~uint64_t{7};
  } else {
    step.tag_bytes = size;
  }
  step.tag = load<uint64_t>(bytes) & step.tag_mask;
  step.oneof_bit = written.oneof < 0 ? 0 : 1U << (written.oneof % 32);
}

void set_constant(Step& step, const duckdb::Value& value) {
  step.constant = &value;
  if (value.IsNull() && step.column->is_required) {
    step.absence = Absence::fault;
  } else if (step.sink != nullptr) {
    step.absence = value.IsNull() ? Absence::null : Absence::constant;
  }
}

Sink* part_of(Sink* sink, size_t index) { return sink == nullptr ? nullptr : sink->field(index); }

class Planner {
 public:
  Step message_step(const Message& written, const Node& column, FindSink find_sink) {
    Step step{.action = Action::message};
    steps += written.fields.size() + column.parts.size();
    if (steps > max_steps) return step;
    absl::flat_hash_map<uint32_t, size_t> places;
    for (size_t place = 0; place < column.parts.size(); ++place) {
      places[column.parts[place].field->number] = place;
    }
    for (const Field* const field : written.wire_order) {
      if (const auto found = places.find(field->number);
          found != places.end() && field != written.nulls) {
        step.parts.push_back(
            field_step(*field, column.parts[found->second], find_sink(found->second)));
      } else {
        step.parts.push_back(columnless_step(written, *field));
      }
    }
    for (size_t place = 0; place < column.parts.size(); ++place) {
      const Node& part = column.parts[place];
      if (written.find(part.field->number) != nullptr) continue;
      Step added{.sink = find_sink(place), .column = &part};
      set_constant(added, part.fallback);
      if (added.absence != Absence::nothing) step.parts.push_back(std::move(added));
    }
    return step;
  }

  size_t steps = 0;

 private:
  static Step columnless_step(const Message& owner, const Field& written) {
    Step step{.action = &written == owner.nulls ? Action::null_marks : Action::skip,
              .written = &written};
    set_tag(step, written);
    return step;
  }

  Step field_step(const Field& written, const Node& column, Sink* sink) {
    const LogicalTypeId id = column.type.id();
    Step step{.sink = sink, .written = &written, .column = &column};
    const bool is_boxed = written.meaning == Meaning::box && !written.is_repeated() &&
                          written.message->fields[0].is_repeated();
    if (id == LogicalTypeId::LIST && !is_boxed) {
      step.action = Action::list;
      step.parts.push_back(value_step(written, column.parts[0], part_of(sink, 0)));
    } else if (id == LogicalTypeId::MAP && written.is_repeated() &&
               written.meaning == Meaning::record) {
      step.action = Action::map;
      step.parts.push_back(message_step(*written.message, column,
                                        [&](size_t place) { return part_of(sink, place); }));
    } else if (written.is_repeated()) {
      step.action = Action::only;
      step.parts.push_back(value_step(written, column, sink));
    } else {
      step = value_step(written, column, sink);
    }
    set_tag(step, written);
    if (written.label == Label::required) {
      step.absence = Absence::fault;
    } else if (!written.has_presence && step.action != Action::only) {
      step.absence = Absence::zero;
    } else {
      set_constant(step, column.unset);
    }
    return step;
  }

  Step value_step(const Field& written, const Node& column, Sink* sink) {
    Step step{.action = Action::mismatch};
    const Meaning meaning = written.meaning;
    const bool wants_message = column.type.IsJSONType() && column.content->meaning == meaning;
    if (meaning == Meaning::box && !wants_message) {
      if (++boxes_ <= max_boxes && ++steps <= max_steps) {
        const Message& box = *written.message;
        step.action = Action::message;
        if (box.nulls != nullptr) step.parts.push_back(columnless_step(box, *box.nulls));
        step.parts.push_back(field_step(box.fields[0], column, sink));
      }
      --boxes_;
    } else if (meaning == Meaning::record && column.type.id() == LogicalTypeId::STRUCT) {
      step = message_step(*written.message, column,
                          [&](size_t place) { return part_of(sink, place); });
    } else if (meaning >= Meaning::record && meaning <= Meaning::json_value) {
      if (column.type.IsJSONType()) step.action = Action::json;
    } else {
      step.action = leaf_action(written, column);
    }
    step.sink = sink;
    step.written = &written;
    step.column = &column;
    return step;
  }

  size_t boxes_ = 0;
};

}  // namespace

Result<Step> make_plan(const Message& written, const Table& table, schema::Sinks& sinks) {
  Planner planner;
  Step plan =
      planner.message_step(written, table.root, [&](size_t place) { return sinks.column(place); });
  if (planner.steps > max_steps) {
    return fail(ErrorCode::limit_exceeded, "has a schema that expands to more than {} fields",
                max_steps);
  }
  return plan;
}

}  // namespace weir::protobuf
