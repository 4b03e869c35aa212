#include "ddl/sequences.hpp"

#include "ddl/actions.hpp"
#include "ddl/expressions.hpp"
#include "tables/sequences.hpp"

namespace weir::ddl {
namespace {

template <typename... Arguments>
void require_option(bool holds, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  if (!holds)
    reject(Condition::invalid_parameter_value, format, std::forward<Arguments>(arguments)...);
}

/// The least value of the type is one less than the negative of this.
int64_t greatest_of(std::string_view type) {
  if (type == "smallint") return INT16_MAX;
  if (type == "integer") return INT32_MAX;
  require_option(type == "bigint", "a sequence's type must be smallint, integer, or bigint");
  return INT64_MAX;
}

void check_within(const Sequence& sequence, std::string_view option, int64_t value) {
  require_option(value >= sequence.least, "{} value ({}) cannot be less than MINVALUE ({})", option,
                 value, sequence.least);
  require_option(value <= sequence.greatest, "{} value ({}) cannot be greater than MAXVALUE ({})",
                 option, value, sequence.greatest);
}

void set_bounds(Sequence& sequence, const SequenceOptions& options) {
  const int64_t former = greatest_of(sequence.type);
  if (!options.type.empty()) sequence.type = type_named(options.type).name;
  const int64_t limit = greatest_of(sequence.type);
  if (sequence.greatest == former) sequence.greatest = limit;
  if (sequence.least == -former - 1) sequence.least = -limit - 1;
  sequence.increment = options.increment.value_or(sequence.increment);
  require_option(sequence.increment != 0, "INCREMENT must not be zero");
  const bool rises = sequence.increment > 0;
  if (options.greatest) sequence.greatest = options.greatest->value_or(rises ? limit : -1);
  if (options.least) sequence.least = options.least->value_or(rises ? 1 : -limit - 1);
  require_option(sequence.greatest <= limit,
                 "MAXVALUE ({}) is out of range for sequence data type {}", sequence.greatest,
                 sequence.type);
  require_option(sequence.least >= -limit - 1,
                 "MINVALUE ({}) is out of range for sequence data type {}", sequence.least,
                 sequence.type);
  require_option(sequence.least < sequence.greatest,
                 "MINVALUE ({}) must be less than MAXVALUE ({})", sequence.least,
                 sequence.greatest);
}

void set_owner(Editor& editor, Sequence& sequence, const Name& table_name,
               const std::string& column) {
  if (is_of_identity(*editor.definitions(), sequence))
    reject(Condition::feature_not_supported, "cannot change ownership of identity sequence");
  sequence.owner.reset();
  sequence.owner_column = column;
  if (column.empty()) return;
  const TableHandle table = editor.table(table_name);
  if (table->schema != sequence.schema) {
    reject(Condition::object_not_in_prerequisite_state,
           "sequence must be in same schema as table it is linked to");
  }
  if (!std::ranges::contains(table->columns, column, &Column::name)) {
    reject(Condition::undefined_column, R"(column "{}" of relation "{}" does not exist)", column,
           table->name);
  }
  sequence.owner = table->id;
}

void apply_options(Editor& editor, Sequence sequence, const SequenceOptions& options, bool is_new) {
  set_bounds(sequence, options);
  if (is_new) sequence.start = sequence.increment > 0 ? sequence.least : sequence.greatest;
  sequence.start = options.start.value_or(sequence.start);
  check_within(sequence, "START", sequence.start);
  sequence.cycles = options.cycles.value_or(sequence.cycles);
  if (options.owner) set_owner(editor, sequence, options.owner->first, options.owner->second);
  if (!options.restart) {
    editor.put(std::move(sequence));
    return;
  }
  const int64_t next = options.restart->value_or(sequence.start);
  check_within(sequence, "RESTART", next);
  // No rollback takes a counter back, so it gets another.
  const ObjectId former = std::exchange(sequence.id, editor.new_id());
  editor.change([&](Definitions& all) { all.sequences.erase(former); });
  tables::set_value(editor.transaction(), *editor.put(std::move(sequence)), next, false);
}

void create_sequence(Editor& editor, Sequence sequence, SequenceOptions options) {
  sequence.id = editor.new_id();
  if (!options.least) options.least.emplace();
  if (!options.greatest) options.greatest.emplace();
  apply_options(editor, std::move(sequence), options, true);
}

void check_has_no_name(const SequenceOptions& options) {
  if (options.name) reject(Condition::syntax_error, "invalid sequence option SEQUENCE NAME");
}

}  // namespace

std::string make_sequence_for(Editor& editor, const Table& table, const Column& column,
                              SequenceOptions options) {
  if (!options.type.empty() || options.owner)
    reject(Condition::syntax_error, "conflicting or redundant options");
  options.type = column.type.name;
  Sequence sequence;
  sequence.schema = table.schema;
  sequence.name = options.name
                      ? options.name->name
                      : choose_name(table.name, {&column.name, 1}, "seq", [&](const auto& name) {
                          return editor.find({table.schema, name}).has_value();
                        });
  editor.check_free({sequence.schema, sequence.name});
  sequence.owner = table.id;
  sequence.owner_column = column.name;
  create_sequence(editor, sequence, std::move(options));
  return call_of_nextval(sequence);
}

void alter_sequence(Editor& editor, Sequence sequence, const SequenceOptions& options) {
  check_has_no_name(options);
  const ObjectId id = sequence.id;
  const auto former_start = static_cast<uint64_t>(sequence.start);
  const auto increment = static_cast<uint64_t>(options.increment.value_or(sequence.increment));
  apply_options(editor, std::move(sequence), options, false);
  if (!options.start || options.restart) return;
  // A counter that is unset stands for the start, and a new start is only for a later RESTART.
  editor.transaction().database().store().update_counter(id, [&](std::optional<int64_t> last) {
    return last.value_or(static_cast<int64_t>(former_start - increment));
  });
}

void rename_sequence(Editor& editor, const Sequence& sequence, const std::string& name) {
  editor.check_free({sequence.schema, name});
  Sequence renamed = sequence;
  renamed.name = name;
  editor.put(renamed);
  const DefinitionsHandle all = editor.definitions();
  for (const auto& [id, handle] : all->tables) {
    Table table = *handle;
    bool is_changed = false;
    for_each_expression(table, [&](std::string& text) {
      if (!uses(text, sequence)) return;
      text = with_sequence_renamed(text, sequence, renamed);
      is_changed = true;
    });
    if (is_changed) editor.put(std::move(table));
  }
}

std::vector<SequenceHandle> owned_sequences(const Definitions& all, const Table& table,
                                            const Column* column) {
  std::vector<SequenceHandle> owned;
  for (const auto& [id, sequence] : all.sequences) {
    if (sequence->owner == table.id &&
        (column == nullptr || sequence->owner_column == column->name))
      owned.push_back(sequence);
  }
  return owned;
}

bool is_identity(const Column& column) {
  return column.generation == Column::Generation::identity_always ||
         column.generation == Column::Generation::identity_by_default;
}

SequenceHandle identity_sequence(const Definitions& all, const Table& table, const Column& column) {
  for (SequenceHandle& sequence : owned_sequences(all, table, &column)) {
    if (is_identity(column) && uses(column.default_expression, *sequence))
      return std::move(sequence);
  }
  reject(Condition::object_not_in_prerequisite_state,
         R"(column "{}" of relation "{}" is not an identity column)", column.name, table.name);
}

bool is_of_identity(const Definitions& all, const Sequence& sequence) {
  const auto table = sequence.owner ? all.tables.find(*sequence.owner) : all.tables.end();
  return table != all.tables.end() &&
         std::ranges::any_of(table->second->columns, [&](const Column& column) {
           return is_identity(column) && uses(column.default_expression, sequence);
         });
}

void carry_out(const CreateSequence& statement, Editor& editor) {
  check_has_no_name(statement.options);
  const Name name = editor.place(statement.name);
  if (!editor.check_free(name, statement.if_not_exists)) return;
  create_sequence(editor, {{.schema = name.schema, .name = name.name}}, statement.options);
}

void carry_out(const AlterSequence& statement, Editor& editor) {
  if (const auto found = editor.find(statement.name, ObjectKind::sequence, statement.if_exists))
    alter_sequence(editor, *found->sequence, statement.options);
}

}  // namespace weir::ddl
