#include "ddl/triggers.hpp"

#include "ddl/actions.hpp"
#include "ddl/expressions.hpp"
#include "ddl/routines.hpp"
#include "ddl/table_editor.hpp"
#include "ddl/windows.hpp"
#include "workflows/service.hpp"

namespace weir::ddl {
namespace {

using Timing = Trigger::Timing;

constexpr auto on_insert = std::to_underlying(tables::Operation::insert);
constexpr auto on_update = std::to_underlying(tables::Operation::update);
constexpr auto on_delete = std::to_underlying(tables::Operation::erase);
constexpr auto on_truncate = std::to_underlying(tables::Operation::truncate);

constexpr std::chrono::microseconds least_interval = std::chrono::milliseconds(1);

bool is_on_stream(const Trigger& trigger) { return trigger.source && trigger.source->is_stream; }

/// Empty for a timer, and for a stream that has been dropped.
std::string source_name(const Editor& editor, const Trigger& trigger) {
  if (!trigger.source) return {};
  if (!is_on_stream(trigger))
    return editor.definitions()->tables.at(ObjectId(trigger.source->value))->name;
  const auto stream =
      editor.streams().find(editor.transaction().caller(), StreamId(trigger.source->value));
  return stream ? stream->name : "";
}

Relation find_source(const Editor& editor, const Name& name) {
  std::optional<Relation> found = editor.find(name);
  if (!found) reject(Condition::undefined_table, R"(relation "{}" does not exist)", name.text());
  if (found->stream || (found->kind && *found->kind <= ObjectKind::window))
    return *std::move(found);
  reject(Condition::wrong_object_type, R"(relation "{}" cannot have triggers)", name.name);
}

tables::RelationId id_of(const Relation& source) {
  return source.stream ? tables::RelationId{true, source.stream->id.value}
                       : source.table->relation();
}

/// The one with the same name and source, or null.
TriggerHandle namesake_of(const Editor& editor, const Trigger& trigger) {
  for (TriggerHandle& other : editor.definitions()->triggers_named(trigger.name)) {
    if (other->source == trigger.source) return std::move(other);
  }
  return nullptr;
}

[[noreturn]] void refuse_namesake(const Editor& editor, const Trigger& trigger) {
  reject(Condition::duplicate_object, R"(trigger "{}"{} already exists)", trigger.name,
         trigger.source ? fmt::format(R"( for relation "{}")", source_name(editor, trigger)) : "");
}

void fit_to_stream(Editor& editor, Trigger& trigger, const Relation& source) {
  if (trigger.timing == Timing::before) {
    reject_unsupported("a BEFORE trigger on a stream",
                       "A record is stored before its triggers run. Use AFTER INSERT.");
  }
  if (trigger.operations == 0) trigger.operations = on_insert;
  if (trigger.operations != on_insert)
    reject_unsupported("a trigger on a stream for anything but INSERT");
  trigger.schema = watch_stream(editor, source.stream->id).schema;
}

void fit_to_table(Editor& editor, Trigger& trigger, const Table& table) {
  trigger.schema = table.schema;
  if (trigger.operations == 0)
    trigger.operations = on_insert | on_delete | (table.window ? 0 : on_update);
  if (table.is_view &&
      (trigger.timing != Timing::after_commit || !trigger.updated_columns.empty() ||
       (trigger.operations & on_truncate) != 0))
    reject_unsupported("this trigger on a materialized view",
                       "Write AFTER COMMIT, without UPDATE OF or TRUNCATE.");
  if (table.window && trigger.is_for_each_row) reject_unsupported("AFTER SLIDE with FOR EACH ROW");
  if (trigger.pauses_on_error && trigger.timing <= Timing::after) {
    reject_unsupported("ON ERROR PAUSE for this trigger",
                       "Its failure fails the statement that changed the table.");
  }
  const TableEditor columns(editor, table.id);
  std::set<size_t> seen;
  for (const std::string& name : trigger.updated_columns) {
    if (!seen.insert(columns.place_of(name)).second)
      reject(Condition::duplicate_column, R"(column "{}" specified more than once)", name);
  }
}

void fit_to_source(Editor& editor, Trigger& trigger, const Name& name) {
  const Relation source = find_source(editor, name);
  trigger.source = id_of(source);
  const bool is_window = source.kind == ObjectKind::window;
  if (is_window != (trigger.timing == Timing::after_slide)) {
    reject(Condition::wrong_object_type, R"("{}" is {})", name.name,
           is_window ? "a window, whose triggers are AFTER SLIDE" : "not a window");
  }
  if (source.stream) return fit_to_stream(editor, trigger, source);
  fit_to_table(editor, trigger, *source.table);
}

void check_transition_tables(const Trigger& trigger) {
  if (trigger.old_table.empty() && trigger.new_table.empty()) return;
  const auto require = [](bool holds, Condition condition, std::string_view message) {
    if (!holds) reject(condition, "{}", message);
  };
  constexpr Condition invalid = Condition::invalid_object_definition;
  constexpr Condition unsupported = Condition::feature_not_supported;
  require(trigger.timing != Timing::before, invalid,
          "transition table name can only be specified for an AFTER trigger");
  require((trigger.operations & on_truncate) == 0, unsupported,
          "TRUNCATE triggers with transition tables are not supported");
  require(trigger.timing != Timing::after || std::has_single_bit(trigger.operations), unsupported,
          "transition tables cannot be specified for triggers with more than one event");
  require(trigger.updated_columns.empty(), unsupported,
          "transition tables cannot be specified for triggers with column lists");
  require(trigger.new_table.empty() || (trigger.operations & (on_insert | on_update)) != 0, invalid,
          "NEW TABLE can only be specified for an INSERT or UPDATE trigger");
  require(trigger.old_table.empty() || (trigger.operations & (on_delete | on_update)) != 0, invalid,
          "OLD TABLE can only be specified for a DELETE or UPDATE trigger");
  require(trigger.old_table != trigger.new_table, invalid,
          "OLD TABLE name and NEW TABLE name cannot be the same");
}

void rewind_trigger(Trigger& trigger) {
  if (!is_on_stream(trigger)) {
    reject(Condition::wrong_object_type,
           R"(trigger "{}" cannot start from the beginning, as it is not on a stream)",
           trigger.name);
  }
  ++trigger.rewinds;
  if (trigger.state != Trigger::State::paused) trigger.state = Trigger::State::behind;
}

/// Adds the names of the routines and sources that lead to those in `names`, by what bodies
/// mention.
std::vector<TriggerHandle> triggers_reaching(const Editor& editor, std::set<std::string> names) {
  const DefinitionsHandle all = editor.definitions();
  std::multimap<std::string, std::string> leads_from;
  for (const auto& [id, routine] : all->routines) {
    for (const std::string& word : words_in(routine->body))
      leads_from.emplace(word, sql::to_lower(routine->name));
  }
  const auto function_of = [&](const Trigger& trigger) {
    return sql::to_lower(all->routines.at(trigger.function)->name);
  };
  const auto source_of = [&](const Trigger& trigger) {
    const std::string name = sql::to_lower(source_name(editor, trigger));
    return is_on_stream(trigger) ? name.substr(name.find('.') + 1) : name;
  };
  for (const auto& [id, trigger] : all->triggers)
    leads_from.emplace(function_of(*trigger), source_of(*trigger));
  const std::set<std::string> changed = names;
  for (std::vector<std::string> unvisited(names.begin(), names.end()); !unvisited.empty();) {
    const auto [first, end] = leads_from.equal_range(unvisited.back());
    unvisited.pop_back();
    for (auto lead = first; lead != end; ++lead) {
      if (names.insert(lead->second).second) unvisited.push_back(lead->second);
    }
  }
  std::vector<TriggerHandle> found;
  for (const auto& [id, trigger] : all->triggers) {
    if (names.contains(function_of(*trigger)) || changed.contains(source_of(*trigger)))
      found.push_back(trigger);
  }
  return found;
}

}  // namespace

TriggerHandle find_trigger(const Editor& editor, const Reference& reference, bool if_exists) {
  const std::string& name = reference.name.name;
  std::vector<TriggerHandle> found = editor.definitions()->triggers_named(name);
  if (reference.relation && !editor.find(*reference.relation)) {
    editor.refuse_or_skip(
        if_exists, Condition::undefined_table,
        fmt::format(R"(relation "{}" does not exist)", reference.relation->text()));
    return nullptr;
  }
  if (reference.relation) {
    const tables::RelationId source = id_of(find_source(editor, *reference.relation));
    std::erase_if(found, [&](const TriggerHandle& one) { return one->source != source; });
  } else if (const auto unnamable = std::ranges::find_if(
                 found,
                 [&](const TriggerHandle& one) { return source_name(editor, *one).empty(); });
             unnamable != found.end()) {
    return *unnamable;
  }
  if (found.size() == 1) return found.front();
  if (found.size() > 1) {
    sql::raise(sql::Failure{Condition::ambiguous_function,
                            fmt::format(R"(several triggers are named "{}")", name),
                            "Add ON and the name of its table or stream."});
  }
  editor.refuse_or_skip(if_exists, Condition::undefined_object,
                        fmt::format(R"(trigger "{}"{} does not exist)", name,
                                    reference.relation ? fmt::format(R"( for relation "{}")",
                                                                     reference.relation->text())
                                                       : ""));
  return nullptr;
}

std::vector<TriggerHandle> triggers_using(const Definitions& all, const Table& table,
                                          size_t column) {
  std::vector<TriggerHandle> found = all.triggers_on(table.relation());
  std::erase_if(found, [&](const TriggerHandle& trigger) {
    return !std::ranges::contains(trigger->updated_columns, table.columns[column].name) &&
           !std::ranges::contains(columns_read(table, trigger->condition, Columns::of_records),
                                  column);
  });
  return found;
}

std::string describe(const Editor& editor, const Trigger& trigger) {
  const std::string source = source_name(editor, trigger);
  if (source.empty()) return "trigger " + trigger.name;
  return fmt::format("trigger {} on {} {}", trigger.name,
                     is_on_stream(trigger) ? "stream" : "table", source);
}

void rename_trigger(Editor& editor, Trigger trigger, const std::string& name) {
  trigger.name = name;
  if (const TriggerHandle other = namesake_of(editor, trigger); other && other->id != trigger.id)
    refuse_namesake(editor, trigger);
  editor.put(std::move(trigger));
}

void steer_trigger(Editor& editor, Trigger trigger, Alter::Action action) {
  if (action == Alter::Action::pause) trigger.state = Trigger::State::paused;
  if (action == Alter::Action::restart) rewind_trigger(trigger);
  if (action == Alter::Action::resume && trigger.state == Trigger::State::paused) {
    const bool has_inputs_of_its_own = is_on_stream(trigger) ||
                                       trigger.timing == Timing::after_commit ||
                                       trigger.timing == Timing::every;
    trigger.state = has_inputs_of_its_own ? Trigger::State::behind : Trigger::State::live;
  }
  editor.put(std::move(trigger));
}

void check_trigger(Editor& editor, const TriggerHandle& trigger) {
  if (trigger->source && source_name(editor, *trigger).empty()) return;
  without_position([&] { editor.context().workflows.check(editor.context().processor, trigger); });
}

void check_triggers_reaching(Editor& editor, const std::set<std::string>& names) {
  if (names.empty() || editor.definitions()->triggers.empty()) return;
  std::set<std::string> folded;
  for (const std::string& name : names) folded.insert(sql::to_lower(name));
  for (const TriggerHandle& trigger : triggers_reaching(editor, std::move(folded))) {
    editor.transaction().check_time();
    const auto checked = sql::catching([&] { check_trigger(editor, trigger); });
    if (checked) continue;
    const sql::Failure& failure = checked.error();
    if (failure.condition == Condition::feature_not_supported || editor.transaction().is_stopping())
      sql::raise(failure);
    editor.notify(
        {.condition = Condition::warning,
         .message = fmt::format("{} now fails: {}", describe(editor, *trigger), failure.message),
         .context = failure.context});
  }
}

row_plans::Relation watch_stream(Editor& editor, StreamId stream) {
  const std::vector<rows::Field> earlier = [&] {
    std::vector<rows::Field> fields;
    editor.change([&](Definitions& all) {
      if (auto entry = all.inferred_columns.extract(stream)) fields = std::move(entry.mapped());
    });
    return fields;
  }();
  row_plans::Relation relation = row_plans::find_relation(editor.machine(), {true, stream.value});
  if (!relation.is_inferred) return relation;
  // Those that only erased records had are kept, for the triggers that read them.
  std::vector<rows::Field> fields;
  fields.reserve(relation.columns.size());
  for (const Column& column : relation.columns)
    fields.push_back({column.name, type_named(column.type.name)});
  for (const rows::Field& field : earlier) {
    if (!std::ranges::contains(fields, field.name, &rows::Field::name)) fields.push_back(field);
  }
  editor.change([&](Definitions& all) { all.inferred_columns[stream] = std::move(fields); });
  return relation;
}

void carry_out(const CreateTrigger& statement, Editor& editor) {
  Trigger trigger = statement.trigger;
  if (statement.source) fit_to_source(editor, trigger, *statement.source);
  if (trigger.is_for_each_row && (trigger.operations & on_truncate) != 0)
    reject(Condition::feature_not_supported, "TRUNCATE FOR EACH ROW triggers are not supported");
  check_transition_tables(trigger);
  check_no_subquery(trigger.condition, "trigger WHEN condition");
  const RoutineHandle function =
      find_routine(editor, {.kind = ObjectKind::function,
                            .name = statement.function,
                            .parameters = std::vector<ParameterSyntax>()});
  if (function->returns != Routine::Returns::trigger) {
    reject(Condition::invalid_object_definition, "function {} must return type trigger",
           function->name);
  }
  trigger.function = function->id;
  if (!statement.source) {
    trigger.schema = function->schema;
    trigger.interval = duration_of(editor, statement.interval);
    if (trigger.interval < least_interval)
      reject(Condition::invalid_parameter_value,
             "a trigger's interval must be a millisecond or more");
  }
  trigger.time_zone = editor.context().settings.time_zone();
  const TriggerHandle former = namesake_of(editor, trigger);
  if (former && !statement.replaces) refuse_namesake(editor, trigger);
  trigger.id = former ? former->id : editor.new_id();
  if (former) {
    trigger.comment = former->comment;
    trigger.rewinds = former->rewinds;
    // PostgreSQL enables a table's trigger when it is replaced.
    if (is_on_stream(trigger) || trigger.timing > Timing::after) trigger.state = former->state;
  }
  if (statement.starts_from_beginning) rewind_trigger(trigger);
  const TriggerHandle made = editor.put(std::move(trigger));
  without_position([&] { std::ignore = editor.context().processor.firing(made); });
  check_trigger(editor, made);
  if (statement.source) editor.touch(statement.source->name);
}

}  // namespace weir::ddl
