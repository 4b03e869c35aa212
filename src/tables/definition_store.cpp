#include "tables/definition_store.hpp"

#include <algorithm>
#include <set>

#include "base/encoding.hpp"

namespace weir::tables {
namespace {

constexpr state::Place definitions_place{own_space::definitions, state::LaneId(0)};
/// Starts each value. A field that is added at the end of a struct needs no new one.
constexpr uint8_t definition_version = 1;

/// A key is a tenant, one of these, and an id.
enum class DefinitionKind : uint8_t {
  table = 1,
  sequence,
  routine,
  trigger,
  inferred_columns,
  view
};

// These lists are the stored form. A new field goes at the end of its list.

void members(Column& column, auto& visit) {
  visit(column.name, column.type, column.is_not_null, column.default_expression, column.generation,
        column.comment, column.lineage.origin, column.lineage.conversions);
}
void members(Index::Part& part, auto& visit) {
  visit(part.column, part.expression, part.is_descending);
}
void members(Index& index, auto& visit) {
  visit(index.id, index.name, index.space, index.parts, index.is_unique, index.are_nulls_distinct,
        index.is_constraint, index.predicate, index.comment);
}
void members(Check& check, auto& visit) { visit(check.name, check.expression); }
void members(ForeignKey& key, auto& visit) {
  visit(key.name, key.columns, key.parent, key.parent_columns, key.on_delete, key.on_update);
}
void members(Window& window, auto& visit) {
  visit(window.stream, window.time_column, window.size, window.slide, window.frame_space);
}
void members(Capture& capture, auto& visit) { visit(capture.space, capture.columns); }
void members(Table& table, auto& visit) {
  visit(table.id, table.schema, table.name, table.comment, table.columns, table.has_hidden_key,
        table.indexes, table.checks, table.foreign_keys, table.lane, table.partition_key,
        table.published_as, table.window, table.capture, table.is_view);
}
void members(Sequence& sequence, auto& visit) {
  visit(sequence.id, sequence.schema, sequence.name, sequence.comment, sequence.start,
        sequence.increment, sequence.least, sequence.greatest, sequence.cycles, sequence.owner,
        sequence.owner_column, sequence.type);
}
void members(rows::Field& field, auto& visit) { visit(field.name, field.type); }
void members(Routine::Parameter& parameter, auto& visit) {
  visit(parameter.name, parameter.type, parameter.mode, parameter.default_expression);
}
void members(Routine& routine, auto& visit) {
  visit(routine.id, routine.schema, routine.name, routine.comment, routine.is_procedure,
        routine.language, routine.inputs, routine.argument_is_input, routine.returns,
        routine.outputs, routine.are_outputs_variables, routine.is_strict, routine.volatility,
        routine.body, routine.search_path);
}
void members(RelationId& relation, auto& visit) { visit(relation.is_stream, relation.value); }
void members(Trigger& trigger, auto& visit) {
  visit(trigger.id, trigger.schema, trigger.name, trigger.comment, trigger.timing, trigger.source,
        trigger.operations, trigger.updated_columns, trigger.is_for_each_row, trigger.condition,
        trigger.old_table, trigger.new_table, trigger.function, trigger.arguments, trigger.interval,
        trigger.pauses_on_error, trigger.state, trigger.rewinds, trigger.time_zone);
}

void members(View::Rules& rules, auto& visit) {
  visit(rules.compacts, rules.is_change_feed, rules.dedupe_column, rules.dedupe_window_ms);
}
void members(View::Watermark& watermark, auto& visit) {
  visit(watermark.column, watermark.delay, watermark.idle_time);
}
void members(View::Input::Column& column, auto& visit) {
  visit(column.name, column.type, column.key, column.is_used);
}
void members(View::Input::Spelling& spelling, auto& visit) {
  visit(spelling.key, spelling.name, spelling.is_struct);
}
void members(View::Input& input, auto& visit) {
  visit(input.relation, input.schema, input.name, input.columns, input.key, input.spellings,
        input.rules, input.watermark);
}
void members(View& view, auto& visit) {
  visit(view.id, view.query, view.search_path, view.time_zone, view.inputs, view.plain_views,
        view.columns, view.result_names, view.emits_on_close, view.interval, view.target, view.form,
        view.lane, view.build, view.space_count, view.part_count, view.state_form, view.audience);
}

template <typename Value>
concept PlainlyEncoded = std::integral<Value> || std::is_enum_v<Value> ||
                         std::same_as<Value, std::string> || requires { Value::max().value; };

/// Adds to `Encoder` an optional as a list of one or none, a type as its name, and a struct after
/// its length.
class DefinitionWriter {
 public:
  void operator()(auto&... values) { (put(values), ...); }
  [[nodiscard]] Bytes take() { return encoder_.take(); }

 private:
  template <typename Value>
  void put(Value& value) {
    if constexpr (PlainlyEncoded<Value>) {
      encoder_(value);
    } else {
      DefinitionWriter inner;
      members(value, inner);
      encoder_(inner.take());
    }
  }
  template <typename Element>
  void put(std::vector<Element>& list) {
    encoder_(list.size());
    for (Element& element : list) put(element);
  }
  template <typename Value>
  void put(std::optional<Value>& value) {
    encoder_(value.has_value());
    if (value) put(*value);
  }
  void put(std::vector<bool>& flags) { encoder_(std::vector<uint8_t>(flags.begin(), flags.end())); }
  void put(rows::Type& type) { encoder_(type.name); }
  void put(std::chrono::microseconds& duration) { encoder_(duration.count()); }

  Encoder encoder_;
};

/// The fields that a struct ends without keep their defaults. One that has more is not read.
class DefinitionReader {
 public:
  explicit DefinitionReader(ByteView bytes) : decoder_(bytes) {}

  void operator()(auto&... values) { ((decoder_.at_end() ? void() : get(values)), ...); }
  [[nodiscard]] bool has_read_all() const { return ok_ && decoder_.ok() && decoder_.at_end(); }

 private:
  template <typename Value>
  void get(Value& value) {
    if constexpr (PlainlyEncoded<Value>) {
      decoder_(value);
    } else {
      DefinitionReader inner(next<ByteView>());
      members(value, inner);
      ok_ = ok_ && inner.has_read_all();
    }
  }
  template <typename Element>
  void get(std::vector<Element>& list) {
    for (auto left = next<size_t>(); left > 0 && decoder_.ok(); --left) get(list.emplace_back());
  }
  template <typename Value>
  void get(std::optional<Value>& value) {
    if (next<bool>()) get(value.emplace());
  }
  void get(std::vector<bool>& flags) {
    const auto stored = next<std::vector<uint8_t>>();
    flags.assign(stored.begin(), stored.end());
  }
  void get(rows::Type& type) {
    auto parsed = rows::Type::parse(next<ByteView>());
    ok_ = ok_ && parsed;
    if (parsed) type = *std::move(parsed);
  }
  void get(std::chrono::microseconds& duration) {
    duration = std::chrono::microseconds(next<int64_t>());
  }
  template <typename Value>
  Value next() {
    Value value{};
    decoder_(value);
    return value;
  }

  Decoder decoder_;
  bool ok_ = true;
};

template <typename Definition>
Bytes stored_form(Definition definition) {
  DefinitionWriter writer;
  uint8_t version = definition_version;
  writer(version, definition);
  return writer.take();
}
template <typename Definition>
Bytes stored_form(const std::shared_ptr<const Definition>& handle) {
  return stored_form(*handle);
}

template <typename Definition>
bool read_stored(ByteView stored, Definition& definition) {
  DefinitionReader reader(stored);
  uint8_t version = 0;
  reader(version);
  if (version != definition_version) return false;
  reader(definition);
  return reader.has_read_all();
}
template <typename Definition>
bool read_stored(ByteView stored, std::shared_ptr<const Definition>& handle) {
  auto definition = std::make_shared<Definition>();
  handle = definition;
  return read_stored(stored, *definition);
}

bool read_definition(DefinitionKind kind, uint64_t id, ByteView stored, Definitions& into) {
  switch (kind) {
    case DefinitionKind::table:
      return read_stored(stored, into.tables[ObjectId(id)]);
    case DefinitionKind::sequence:
      return read_stored(stored, into.sequences[ObjectId(id)]);
    case DefinitionKind::routine:
      return read_stored(stored, into.routines[ObjectId(id)]);
    case DefinitionKind::trigger:
      return read_stored(stored, into.triggers[ObjectId(id)]);
    case DefinitionKind::view:
      return read_stored(stored, into.views[ObjectId(id)]);
    case DefinitionKind::inferred_columns:
      return read_stored(stored, into.inferred_columns[StreamId(id)]);
  }
  return false;
}

template <typename Definition>
bool is_unchanged(const std::shared_ptr<Definition>& left,
                  const std::shared_ptr<Definition>& right) {
  return left == right;
}
bool is_unchanged(const std::vector<rows::Field>& left, const std::vector<rows::Field>& right) {
  return std::ranges::equal(left, right, [](const rows::Field& one, const rows::Field& other) {
    return one.name == other.name && one.type == other.type;
  });
}

/// Gives each entry of `from` that `other` lacks or has otherwise, and the one of `other` or null.
template <typename Map>
void for_each_difference(const Map& from, const Map& other, const auto& visit) {
  auto match = other.begin();
  for (const auto& [id, value] : from) {
    while (match != other.end() && match->first < id) ++match;
    const auto* counterpart = match != other.end() && match->first == id ? &match->second : nullptr;
    if (counterpart == nullptr || !is_unchanged(value, *counterpart)) visit(id, value, counterpart);
  }
}

std::vector<state::SpaceId> spaces_of(const Table& table) {
  std::vector<state::SpaceId> spaces{table.id};
  for (const Index& index : table.indexes) spaces.push_back(index.space);
  if (table.window) spaces.push_back(table.window->frame_space);
  if (table.capture) spaces.push_back(table.capture->space);
  return spaces;
}
std::vector<state::SpaceId> spaces_of(const Named& object) { return {object.id}; }

}  // namespace

std::vector<state::SpaceId> spaces_of(const View& view) {
  std::vector<state::SpaceId> spaces;
  spaces.reserve(view.space_count + View::audience_space_count);
  for (uint32_t number = 0; number < view.space_count; ++number)
    spaces.push_back(state::derived_space(view.build, number));
  for (uint32_t number = 0; number < View::audience_space_count; ++number)
    spaces.push_back(state::derived_space(view.audience, number));
  return spaces;
}

Result<std::map<TenantId, DefinitionsHandle>> load_definitions(state::Draft& draft) {
  std::map<TenantId, Definitions> loaded;
  state::Cursor cursor;
  for (cursor.open(draft, definitions_place); cursor.next();) {
    TenantId tenant;
    DefinitionKind kind{};
    uint64_t id = 0;
    if (!decode(cursor.key(), tenant, kind, id) ||
        !read_definition(kind, id, cursor.value(), loaded[tenant])) {
      return fail(ErrorCode::unsupported,
                  "the definition of object {} is one that this Weir cannot read; run a newer Weir",
                  id);
    }
  }
  std::map<TenantId, DefinitionsHandle> handles;
  for (auto& [tenant, definitions] : loaded)
    handles.emplace(tenant, std::make_shared<const Definitions>(std::move(definitions)));
  return handles;
}

std::vector<state::SpaceId> abandoned_spaces(const Definitions& before, const Definitions& after) {
  std::set<state::SpaceId> spaces;

  const auto note = [&](ObjectId /*id*/, const auto& earlier, const auto* later) {
    for (const state::SpaceId space : spaces_of(*earlier)) spaces.insert(space);
    if (later == nullptr) return;
    for (const state::SpaceId space : spaces_of(**later)) spaces.erase(space);
  };
  for_each_difference(before.tables, after.tables, note);
  for_each_difference(before.sequences, after.sequences, note);
  for_each_difference(before.triggers, after.triggers, note);
  for_each_difference(before.views, after.views, note);
  return {spaces.begin(), spaces.end()};
}

void store_definitions(state::Draft& draft, TenantId tenant, const Definitions& before,
                       const Definitions& after) {
  const auto store = [&](DefinitionKind kind, auto map) {
    for_each_difference(before.*map, after.*map, [&](auto id, const auto&, const auto* later) {
      if (later == nullptr) draft.erase(definitions_place, encode(tenant, kind, id));
    });
    for_each_difference(after.*map, before.*map, [&](auto id, const auto& value, const auto*) {
      draft.put(definitions_place, encode(tenant, kind, id), stored_form(value));
    });
  };
  store(DefinitionKind::table, &Definitions::tables);
  store(DefinitionKind::sequence, &Definitions::sequences);
  store(DefinitionKind::routine, &Definitions::routines);
  store(DefinitionKind::trigger, &Definitions::triggers);
  store(DefinitionKind::view, &Definitions::views);
  store(DefinitionKind::inferred_columns, &Definitions::inferred_columns);
  const std::set<state::SpaceId> dropped(draft.dropped().begin(), draft.dropped().end());
  for (const state::SpaceId space : abandoned_spaces(before, after)) {
    if (!dropped.contains(space)) draft.drop(space);
  }
}

}  // namespace weir::tables
