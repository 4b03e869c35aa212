#include "avro/program.hpp"

#include <absl/container/flat_hash_set.h>

#include "avro/resolution.hpp"

namespace weir::avro {
namespace {

using Action = Step::Action;

/// False if the values need more than a multiplication.
bool fill_integer(Step& step) {
  const Type& writer = *step.writer;
  step.least = writer.kind == Kind::int32 ? INT32_MIN : INT64_MIN;
  step.greatest = writer.kind == Kind::int32 ? INT32_MAX : INT64_MAX;
  if (step.reader == nullptr) return true;
  const Type& reader = *step.reader;
  if (!reader.is_integer()) return false;
  if (reader.meaning != Meaning::plain) {
    const int64_t unit_ns = (writer.meaning == Meaning::plain ? reader : writer).unit_ns;
    if (unit_ns % reader.column_unit_ns != 0) return false;
    step.factor = unit_ns / reader.column_unit_ns;
  }
  step.least = std::max(step.least, static_cast<int64_t>(reader.least) / step.factor);
  step.greatest = std::min(step.greatest, static_cast<int64_t>(reader.greatest) / step.factor);
  step.width = duckdb::GetTypeIdSize(reader.column.InternalType());
  return step.width >= sizeof(int32_t) || step.sink == nullptr;
}

Action scalar_action(Step& step) {
  const Type& writer = *step.writer;
  if (writer.kind == Kind::enumeration) {
    for (const std::string& symbol : writer.symbols) {
      const Type& reader = step.reader != nullptr ? *step.reader : writer;
      const std::optional<size_t> place = match_symbol(symbol, reader);
      step.symbols.push_back(place ? &reader.symbols[*place] : nullptr);
    }
    return Action::symbol;
  }
  if (step.is_rendered) return Action::scalar;
  if (writer.kind == Kind::null) return Action::null;
  if (writer.kind == Kind::boolean) return Action::boolean;
  if (writer.kind == Kind::float64) return Action::float64;
  if (writer.is_integer() && fill_integer(step)) return Action::integer;
  const bool is_text = step.reader != nullptr && step.reader->kind == Kind::string &&
                       step.reader->meaning == Meaning::plain;
  return is_text ? Action::text : Action::scalar;
}

/// Whether reading the field's default can neither be a fault nor count against a limit.
bool has_harmless_default(const Field& field) {
  const Type& type = field.type->without_null();
  return field.default_value->is(Json::Kind::null) ||
         (type.is_scalar() && type.meaning == Meaning::plain && type.properties.items.empty());
}

}  // namespace

const Step& Program::compile(const Type& writer, const Type& reader, schema::Sink* sink,
                             schema::Sinks* columns) {
  root_ = columns != nullptr ? sink : nullptr;
  columns_ = columns;
  planned_.clear();
  const size_t first = steps_.size();
  plan(writer, &reader, sink, false);
  // Each pair of types counts once, so that the outcome does not depend on what is wanted.
  absl::flat_hash_set<std::pair<const Type*, const Type*>> counted;
  size_t work = 0;
  for (size_t index = first; index < steps_.size(); ++index) {
    Step& step = steps_[index];
    if (counted.emplace(step.writer, step.reader).second) {
      work += resolution_steps(*step.writer, step.reader != nullptr ? *step.reader : *step.writer);
    }
    if (work > max_resolution_steps || steps_.size() - first > max_resolution_steps / 10) {
      steps_.resize(first);
      return steps_.emplace_back(
          Step{.writer = &writer, .refusal = "the schemas are too intricate to resolve"});
    }
    fill(step);
  }
  return steps_[first];
}

const Step* Program::plan(const Type& writer, const Type* reader, schema::Sink* sink,
                          bool is_rendered) {
  Step*& step = planned_[{&writer, reader, sink, is_rendered}];
  if (step == nullptr) {
    step = &steps_.emplace_back(
        Step{.is_rendered = is_rendered, .sink = sink, .writer = &writer, .reader = reader});
  }
  return step;
}

schema::Sink* Program::part_of(const Step& step, size_t index) {
  if (step.sink == nullptr) return nullptr;
  return step.sink == root_ ? columns_->column(index) : step.sink->field(index);
}

void Program::fill(Step& step) {
  const Type& writer = *step.writer;
  if (writer.kind == Kind::choice) {
    step.action = Action::choice;
    for (const Type* branch : writer.parts) {
      step.parts.push_back(plan(*branch, step.reader, step.sink, step.is_rendered));
    }
  } else if (step.reader != nullptr && step.reader->kind == Kind::choice) {
    fill_branch(step);
  } else if (step.reader != nullptr && !matches(writer, *step.reader)) {
    step.refusal = mismatch(writer, *step.reader);
  } else if (writer.is_scalar()) {
    step.action = scalar_action(step);
  } else if (writer.kind != Kind::record) {
    fill_collection(step);
  } else if (step.sink != nullptr && step.sink != root_ && step.sink->parts.empty()) {
    step.action = Action::document;
    step.parts.push_back(plan(writer, step.reader, nullptr, true));
  } else {
    fill_record(step);
  }
}

void Program::fill_branch(Step& step) {
  const Type& choice = *step.reader;
  const std::optional<size_t> branch = find_branch(*step.writer, choice);
  if (!branch) {
    step.refusal = mismatch(*step.writer, choice);
    return;
  }
  step.reader = choice.parts[*branch];
  if (step.sink == nullptr || !choice.is_variant() || step.writer->kind == Kind::null) {
    return fill(step);
  }
  const size_t field = *branch - (choice.null_branch().value_or(*branch) < *branch ? 1 : 0);
  step.action = Action::variant;
  step.parts.push_back(plan(*step.writer, step.reader, part_of(step, field), false));
}

void Program::fill_record(Step& step) {
  const Type& writer = *step.writer;
  step.action = Action::record;
  step.cost = writer.fields.size();
  step.members.resize(writer.fields.size());
  if (step.reader != nullptr) {
    const std::vector<std::optional<size_t>> sources = match_fields(writer, *step.reader);
    for (size_t index = 0; index < sources.size(); ++index) {
      const Field& field = step.reader->fields[index];
      schema::Sink* const sink = part_of(step, index);
      if (sources[index]) {
        const Type& source = *writer.fields[*sources[index]].type;
        step.members[*sources[index]] = {plan(source, field.type, sink, step.is_rendered), &field};
      } else if (!field.default_value) {
        step.defaults.push_back({nullptr, &field});
      } else {
        ++step.cost;
        if (sink == nullptr && !step.is_rendered && has_harmless_default(field)) continue;
        step.defaults.push_back({plan(*field.type, field.type, sink, step.is_rendered), &field});
      }
    }
  }
  for (size_t index = 0; index < writer.fields.size(); ++index) {
    const Field& field = writer.fields[index];
    if (step.members[index].step != nullptr) continue;
    step.members[index] = {plan(*field.type, nullptr, nullptr, false), &field};
  }
}

void Program::fill_collection(Step& step) {
  const Type* const item = step.reader != nullptr ? step.reader->parts[0] : nullptr;
  step.action = step.writer->kind == Kind::map ? Action::map : Action::array;
  if (step.action == Action::map) {
    step.parts.push_back(plan(plain_string(), item != nullptr ? &plain_string() : nullptr,
                              part_of(step, 0), step.is_rendered));
  }
  // A map's sink has a key and a value for its parts, just as an entry has for its fields.
  const bool has_entries = item != nullptr && step.reader->meaning == Meaning::entries;
  schema::Sink* const sink = has_entries ? step.sink : part_of(step, step.parts.size());
  step.parts.push_back(plan(*step.writer->parts[0], item, sink, step.is_rendered));
}

}  // namespace weir::avro
