#include "ddl/editor.hpp"

#include "ddl/triggers.hpp"
#include "ddl/views.hpp"
#include "sql_streams/table_names.hpp"
#include "tables/definition_store.hpp"

namespace weir::ddl {
namespace {

template <typename Definition>
auto put_into(Editor& editor,
              std::map<ObjectId, std::shared_ptr<const Definition>> Definitions::* map,
              Definition definition) {
  auto handle = std::make_shared<const Definition>(std::move(definition));
  editor.change([&](Definitions& all) { (all.*map)[handle->id] = handle; });
  return handle;
}

/// Unlike a query, a definition takes no name in another case.
template <typename Handle>
bool is_exactly(const Handle& object, const std::string& schema, const std::string& name) {
  return object && object->schema == schema && object->name == name;
}

std::optional<Relation> find_defined(const Definitions& all, const std::string& schema,
                                     const std::string& name) {
  if (TableHandle table = all.find_table(schema, name); is_exactly(table, schema, name))
    return Relation{table->is_view  ? ObjectKind::view
                    : table->window ? ObjectKind::window
                                    : ObjectKind::table,
                    table};
  if (SequenceHandle sequence = all.find_sequence(schema, name); is_exactly(sequence, schema, name))
    return Relation{.kind = ObjectKind::sequence, .sequence = sequence};
  if (TableHandle table = all.find_index(schema, name)) return Relation{ObjectKind::index, table};
  return std::nullopt;
}

}  // namespace

std::string_view word_for(ObjectKind kind) {
  constexpr std::string_view words[] = {
      "TABLE",     "MATERIALIZED VIEW", "WINDOW",  "INDEX",  "SEQUENCE",  "FUNCTION",
      "PROCEDURE", "ROUTINE",           "TRIGGER", "COLUMN", "CONSTRAINT"};
  return words[std::to_underlying(kind)];
}

void Editor::change(const std::function<void(Definitions&)>& edit) {
  transaction().check_time();
  auto next = std::make_shared<Definitions>(*definitions());
  edit(*next);
  for (const state::SpaceId space : tables::abandoned_spaces(*definitions(), *next))
    abandoned_.insert(space);
  transaction().redefine(std::move(next));
  context_.processor.refresh();
}

TableHandle Editor::put(Table table) {
  touch(table.name);
  return put_into(*this, &Definitions::tables, std::move(table));
}
SequenceHandle Editor::put(Sequence sequence) {
  return put_into(*this, &Definitions::sequences, std::move(sequence));
}
RoutineHandle Editor::put(Routine routine) {
  return put_into(*this, &Definitions::routines, std::move(routine));
}
TriggerHandle Editor::put(Trigger trigger) {
  return put_into(*this, &Definitions::triggers, std::move(trigger));
}

void Editor::finish() {
  check_views_hold(*this);
  check_triggers_reaching(*this, touched_);
  const DefinitionsHandle now = definitions();
  const auto is_unwatched = [&](const auto& entry) { return !now->is_watched(entry.first); };
  if (std::ranges::any_of(now->inferred_columns, is_unwatched))
    change([&](Definitions& all) { std::erase_if(all.inferred_columns, is_unwatched); });
  // The commit drops those that were there before the transaction, and never learns of the others.
  for (const state::SpaceId space :
       tables::abandoned_spaces(*transaction().first_definitions(), *now))
    abandoned_.erase(space);
  for (const state::SpaceId space : abandoned_) transaction().draft().drop(space);
}

void Editor::notify(sql::Failure notice) const {
  if (transaction().surroundings.notify) transaction().surroundings.notify(std::move(notice));
}

void Editor::refuse_or_skip(bool skips, Condition condition, const std::string& message) const {
  if (!skips) sql::raise(sql::Failure{condition, message});
  const bool is_duplicate =
      condition == Condition::duplicate_table || condition == Condition::duplicate_column;
  notify({.message = message + ", skipping",
          .code = is_duplicate ? std::string(sql::sqlstate(condition)) : ""});
}

std::vector<std::string> Editor::schemas_for(const Name& name) const {
  return name.schema.empty() ? context_.settings.search_path() : std::vector{name.schema};
}

std::optional<Relation> Editor::find(const Name& name) const {
  const sql_streams::TableNames names(streams(), transaction().caller());
  for (const std::string& wanted : schemas_for(name)) {
    const std::string schema = names.find_schema(wanted).value_or(wanted);
    if (auto found = find_defined(*definitions(), wanted, name.name)) return found;
    if (auto found = find_defined(*definitions(), schema, name.name)) return found;
    const auto named = names.find_table(schema, name.name);
    if (named && !named->stream->config.is_published) return Relation{.stream = named->stream};
    if (names.find_view(schema, name.name)) return Relation{};
  }
  return std::nullopt;
}

std::optional<Relation> Editor::find(const Name& name, ObjectKind kind, bool if_exists) const {
  std::optional<Relation> found = find(name);
  const std::string noun = sql::to_lower(word_for(kind));
  const bool drops = tag.starts_with("DROP");
  if (!found) {
    const bool is_index = drops && kind == ObjectKind::index;
    if (!if_exists && !name.schema.empty()) std::ignore = place({name.schema, {}});
    refuse_or_skip(
        if_exists, is_index ? Condition::undefined_object : Condition::undefined_table,
        fmt::format(R"({} "{}" does not exist)", drops ? noun : "relation", name.text()));
  } else if (found->kind != kind) {
    const std::string_view is = found->kind     ? word_for(*found->kind)
                                : found->stream ? "STREAM"
                                                : "VIEW";
    sql::raise(sql::Failure{Condition::wrong_object_type,
                            fmt::format(R"("{}" is not {} {})", name.name,
                                        kind == ObjectKind::index ? "an" : "a", noun),
                            drops || tag.starts_with("ALTER")
                                ? fmt::format("Write {} {}.", drops ? "DROP" : "ALTER", is)
                                : ""});
  }
  return found;
}

bool Editor::has_schema(const std::string& schema) const {
  const DefinitionsHandle all = definitions();
  const auto is_in_it = [&](const auto& entry) { return entry.second->schema == schema; };
  return std::ranges::any_of(all->tables, is_in_it) ||
         std::ranges::any_of(all->routines, is_in_it) ||
         std::ranges::any_of(all->sequences, is_in_it);
}

Name Editor::place(const Name& name) const {
  check_name_length(name.name);
  if (name.schema == "pg_temp") reject_unsupported("a temporary object");
  if (name.schema == "pg_catalog" || name.schema == "information_schema")
    reject(Condition::insufficient_privilege, R"(permission denied for schema {})", name.schema);
  const sql_streams::TableNames names(streams(), transaction().caller());
  for (const std::string& schema : schemas_for(name)) {
    if (has_schema(schema)) return {schema, name.name};
    if (auto found = names.find_schema(schema)) return {*std::move(found), name.name};
  }
  if (name.schema.empty())
    reject(Condition::invalid_schema_name, "no schema has been selected to create in");
  reject(Condition::invalid_schema_name, R"(schema "{}" does not exist)", name.schema);
}

bool Editor::check_free(const Name& placed, bool if_not_exists) const {
  check_name_length(placed.name);
  if (!find(placed)) return true;
  refuse_or_skip(if_not_exists, Condition::duplicate_table,
                 fmt::format(R"(relation "{}" already exists)", placed.name));
  return false;
}

rows::Type type_named(std::string_view text) {
  return without_position([&] {
    rows::Type type = sql::or_raise(rows::Type::parse(text));
    // Only its name is stored.
    if (rows::Type::parse(type.name) != type) reject_unsupported(fmt::format("the type {}", text));
    return type;
  });
}

void check_owner(const std::string& role) {
  if (role == sql::default_user || role == "current_user" || role == "current_role" ||
      role == "session_user") {
    return;
  }
  reject(Condition::undefined_object, R"(role "{}" does not exist)", role);
}

}  // namespace weir::ddl
