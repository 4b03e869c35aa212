#include "ddl/actions.hpp"
#include "ddl/claims.hpp"
#include "ddl/expressions.hpp"
#include "ddl/removal.hpp"
#include "ddl/sequences.hpp"
#include "ddl/table_editor.hpp"
#include "ddl/triggers.hpp"
#include "dialect/pg_catalog.hpp"
#include "row_plans/compile.hpp"
#include "row_writes/storage.hpp"

namespace weir::ddl {
namespace {

/// One change of ALTER TABLE.
class Alteration {
 public:
  Alteration(Editor& editor, ObjectId id, const TableChange& change)
      : editor_(editor),
        change_(change),
        former_(editor.definitions()->tables.at(id)),
        edited_(editor, id) {}

  void run() {
    switch (change_.kind) {
      using enum TableChange::Kind;
        // clang-format off
      case add_column:          return append_column();
      case drop_column:         return remove_column();
      case rename_column:       return respell_column();
      case retype:              return change_type();
      case set_default:         return change_default();
      case set_not_null:        return change_not_null();
      case add_identity:        return begin_identity();
      case alter_identity:      return change_identity();
      case drop_identity:       return end_identity();
      case drop_expression:     return end_generation();
      case add_constraint:      return edited_.add_constraint(change_.constraint);
      case drop_constraint:     return remove_constraint();
      case rename_constraint:   return respell_constraint();
      case validate_constraint: return void(find_constraint());
      case rename:              return respell_table();
      case switch_trigger:      return switch_triggers();
      case set_publish:         return change_publishing();
      case set_owner:           return check_owner(change_.name);
        // clang-format on
    }
  }

 private:
  [[nodiscard]] size_t place() const { return edited_.place_of(change_.name); }
  [[nodiscard]] Column& column() { return table_.columns[place()]; }
  [[nodiscard]] bool is_in_primary_key() const {
    return std::ranges::contains(table_.indexes.front().parts, std::optional(place()),
                                 &Index::Part::column);
  }
  [[nodiscard]] std::string about_column(const std::string& name, std::string_view fact) const {
    return fmt::format(R"(column "{}" of relation "{}" {})", name, table_.name, fact);
  }
  void refuse_column(Condition condition, std::string_view fact) const {
    editor_.refuse_or_skip(change_.is_optional, condition, about_column(change_.name, fact));
  }

  void append_column() {
    const ColumnSyntax& syntax = change_.column;
    if (edited_.find_column(syntax.name)) {
      return editor_.refuse_or_skip(change_.is_optional, Condition::duplicate_column,
                                    about_column(syntax.name, "already exists"));
    }
    edited_.declare_column(syntax);
    edited_.give_default(syntax);
    const size_t added = table_.visible_count() - 1;
    // No name has a zero byte.
    table_.columns[added].lineage.origin = '\0' + std::to_string(editor_.new_id().value);
    if (const std::string& value = table_.columns[added].default_expression; !value.empty()) {
      edited_.refill(former_, TableEditor::Computed{added, value});
    } else if (const TableHandle saved = edited_.save(); table_.columns[added].is_not_null) {
      row_writes::Storage(editor_.machine(), saved).check_rows();
    }
    for (const Constraint& constraint : syntax.constraints) edited_.add_constraint(constraint);
  }

  void remove_column() {
    if (!edited_.find_column(change_.name))
      return refuse_column(Condition::undefined_column, "does not exist");
    Removal removal(editor_, change_.cascades);
    removal.drop_column(table_.id, change_.name);
    removal.finish();
  }

  void respell_column() {
    const std::string& from = change_.name;
    const std::string& to = change_.new_name;
    if (is_in_primary_key()) edited_.check_not_published("rename a key column of");
    const size_t renamed = place();
    for (const SequenceHandle& owned : owned_sequences(*editor_.definitions(), table_, &column())) {
      Sequence sequence = *owned;
      sequence.owner_column = to;
      editor_.put(std::move(sequence));
    }
    for (const TriggerHandle& user : triggers_using(*editor_.definitions(), table_, renamed)) {
      Trigger trigger = *user;
      std::ranges::replace(trigger.updated_columns, from, to);
      trigger.condition = with_column_renamed(trigger.condition, from, to, Columns::of_records);
      editor_.put(std::move(trigger));
    }
    table_.columns[renamed].lineage.origin = table_.columns[renamed].origin();
    if (from != to) table_.columns[renamed].name.clear();
    edited_.check_column_name(to);
    table_.columns[renamed].name = to;
    for_each_expression(table_,
                        [&](std::string& text) { text = with_column_renamed(text, from, to); });
    const TableHandle saved = edited_.save();
    if (table_.published_as) row_writes::Storage(editor_.machine(), saved).publish_rows();
  }

  void check_may_change_type() {
    if (is_in_primary_key()) edited_.check_not_published("change the type of a key column of");
    if (std::ranges::contains(table_.partition_key, place())) {
      reject(Condition::invalid_table_definition,
             R"(cannot alter column "{}" because it is part of the partition key of relation "{}")",
             change_.name, table_.name);
    }
    if (!triggers_using(*editor_.definitions(), table_, place()).empty()) {
      reject(Condition::feature_not_supported,
             "cannot alter type of a column used in a trigger definition");
    }
    for (const Column& other : table_.columns) {
      if (other.generation == Column::Generation::stored &&
          std::ranges::contains(columns_read(table_, other.default_expression), place())) {
        reject(Condition::feature_not_supported,
               "cannot alter type of a column used by a generated column");
      }
    }
  }

  /// Raises if one of the expressions that read the column, or its own, no longer makes sense.
  void check_expressions() {
    const auto check = [&](const std::string& text, Use use) {
      if (std::ranges::contains(columns_read(table_, text), place()))
        std::ignore = settle(editor_, table_, text, use);
    };
    for (const tables::Check& one : table_.checks) check(one.expression, Use::check);
    for (const Index& index : table_.indexes) {
      for (const Index::Part& part : index.parts) check(part.expression, Use::index_part);
      check(index.predicate, Use::index_predicate);
    }
    if (column().default_expression.empty()) return;
    const bool is_stored = column().generation == Column::Generation::stored;
    std::ignore = settle(editor_, table_, column().default_expression,
                         is_stored ? Use::generated : Use::default_value, &column());
  }

  /// Whether each stored value is as it would be under the new type, as for a longer `varchar`.
  [[nodiscard]] bool keeps_values() {
    const size_t changed = place();
    const rows::Type& from = former_->columns[changed].type;
    if (!change_.column.expression.empty() || from.logical != column().type.logical ||
        from.logical.IsNested()) {
      return false;
    }
    rows::Row row(table_.columns.size());
    const rows::ExpressionPointer value =
        rows::assign(editor_.machine().context(), rows::read_cell(&row[changed]), from,
                     column().type, rows::Assignment::column);
    return for_each_row(editor_, former_, row,
                        [&] { return rows::compare(value->evaluate(), row[changed]) == 0; });
  }

  void change_type() {
    check_may_change_type();
    column().type = type_named(change_.column.type);
    const std::string& given = change_.column.expression;
    const std::string conversion =
        settle(editor_, *former_, given.empty() ? sql::quote_identifier(change_.name) : given,
               Use::conversion, &column());
    if (!given.empty()) ++column().lineage.conversions;
    check_expressions();
    if (is_identity(column())) {
      alter_sequence(editor_, *identity_sequence(*editor_.definitions(), table_, column()),
                     {.type = column().type.name});
    }
    if (keeps_values()) {
      edited_.save();
    } else {
      edited_.refill(former_, TableEditor::Computed{place(), conversion});
    }
    check_keys_from(table_.id);
    for (const TableHandle& child : editor_.definitions()->children_of(table_.id)) {
      if (child->id != table_.id) check_keys_from(child->id);
    }
  }

  void check_keys_from(ObjectId id) {
    TableEditor child(editor_, id);
    for (size_t number = 0; number < child.table.foreign_keys.size(); ++number) {
      const tables::ForeignKey& key = child.table.foreign_keys[number];
      if ((id == table_.id && std::ranges::contains(key.columns, place())) ||
          (key.parent == table_.id && std::ranges::contains(key.parent_columns, place()))) {
        child.check_foreign_key(number);
      }
    }
  }

  void change_default() {
    if (column().generation != Column::Generation::none) {
      return refuse_column(Condition::syntax_error, is_identity(column())
                                                        ? "is an identity column"
                                                        : "is a generated column");
    }
    column().default_expression.clear();
    edited_.give_default({.name = change_.name, .expression = change_.column.expression});
    edited_.save();
  }

  void change_not_null() {
    if (!change_.is_on && is_identity(column()))
      return refuse_column(Condition::syntax_error, "is an identity column");
    if (!change_.is_on && is_in_primary_key())
      return refuse_column(Condition::invalid_table_definition, "is in a primary key");
    column().is_not_null = change_.is_on;
    const TableHandle saved = edited_.save();
    if (change_.is_on) row_writes::Storage(editor_.machine(), saved).check_rows();
  }

  void begin_identity() {
    constexpr Condition condition = Condition::object_not_in_prerequisite_state;
    if (!column().is_not_null)
      return refuse_column(condition, "must be declared NOT NULL before identity can be added");
    if (!column().default_expression.empty())
      return refuse_column(condition, "already has a default value");
    column().generation = change_.column.generation;
    edited_.give_default({.name = change_.name, .identity = change_.column.identity});
    edited_.save();
  }

  void change_identity() {
    alter_sequence(editor_, *identity_sequence(*editor_.definitions(), table_, column()),
                   change_.column.identity);
    if (change_.column.generation != Column::Generation::none)
      column().generation = change_.column.generation;
    edited_.save();
  }

  void make_ordinary() {
    column().generation = Column::Generation::none;
    column().default_expression.clear();
    edited_.save();
  }

  void end_identity() {
    if (!is_identity(column()))
      return refuse_column(Condition::object_not_in_prerequisite_state,
                           "is not an identity column");
    const SequenceHandle sequence = identity_sequence(*editor_.definitions(), table_, column());
    make_ordinary();
    Removal(editor_, false).drop_sequence(*sequence);
  }

  void end_generation() {
    if (column().generation == Column::Generation::stored) return make_ordinary();
    refuse_column(Condition::object_not_in_prerequisite_state, "is not a generated column");
  }

  /// Its name in the definition. Null after IF EXISTS.
  std::string* find_constraint() {
    for (tables::Check& check : table_.checks) {
      if (check.name == change_.name) return &check.name;
    }
    for (tables::ForeignKey& key : table_.foreign_keys) {
      if (key.name == change_.name) return &key.name;
    }
    for (Index& index : table_.indexes) {
      if (index.is_constraint && index.name == change_.name) return &index.name;
    }
    editor_.refuse_or_skip(change_.is_optional, Condition::undefined_object,
                           fmt::format(R"(constraint "{}" of relation "{}" does not exist)",
                                       change_.name, table_.name));
    return nullptr;
  }

  void remove_constraint() {
    if (find_constraint() == nullptr) return;
    const auto is_it = [&](const auto& one) { return one.name == change_.name; };
    if (std::erase_if(table_.checks, is_it) + std::erase_if(table_.foreign_keys, is_it) > 0)
      return void(edited_.save());
    Removal removal(editor_, change_.cascades);
    removal.drop_index(table_.id, change_.name);
    removal.finish();
  }

  void respell_constraint() {
    std::string* const name = find_constraint();
    if (std::ranges::any_of(table_.indexes,
                            [&](const Index& index) { return &index.name == name; }))
      editor_.check_free({table_.schema, change_.new_name});
    if (edited_.has_constraint(change_.new_name)) {
      reject(Condition::duplicate_object, R"(constraint "{}" for relation "{}" already exists)",
             change_.new_name, table_.name);
    }
    *name = change_.new_name;
    edited_.save();
  }

  void respell_table() {
    edited_.check_not_published("rename");
    editor_.check_free({table_.schema, change_.new_name});
    release_name(editor_, table_);
    editor_.touch(std::exchange(table_.name, change_.new_name));
    claim_name(editor_, table_);
    edited_.save();
  }

  void switch_triggers() {
    const Reference named{
        ObjectKind::trigger, {{}, change_.name}, Name{table_.schema, table_.name}};
    for (const TriggerHandle& trigger : change_.name.empty()
                                            ? editor_.definitions()->triggers_on(table_.relation())
                                            : std::vector{find_trigger(editor_, named)}) {
      steer_trigger(editor_, *trigger,
                    change_.is_on ? Alter::Action::resume : Alter::Action::pause);
    }
  }

  void change_publishing() {
    if (change_.is_on == table_.published_as.has_value()) return;
    if (change_.is_on) return edited_.publish();
    end_publishing(editor_, table_, false);
    table_.published_as.reset();
    edited_.save();
  }

  Editor& editor_;
  const TableChange& change_;
  const TableHandle former_;
  TableEditor edited_;
  Table& table_ = edited_.table;
};

}  // namespace

void alter_table(Editor& editor, ObjectId table, const TableChange& change) {
  Alteration(editor, table, change).run();
}

void carry_out(const AlterTable& statement, Editor& editor) {
  // As in PostgreSQL, these two are allowed on any kind of relation.
  const TableChange& first = statement.changes.front();
  const bool renames = first.kind == TableChange::Kind::rename;
  const std::optional<Relation> any = editor.find(statement.name);
  if (any && any->kind && any->kind != ObjectKind::table && statement.changes.size() == 1 &&
      (renames || first.kind == TableChange::Kind::set_owner)) {
    return carry_out(Alter{{*any->kind, statement.name},
                           false,
                           renames ? Alter::Action::rename : Alter::Action::set_owner,
                           renames ? first.new_name : first.name},
                     editor);
  }
  const auto found = editor.find(statement.name, ObjectKind::table, statement.if_exists);
  if (!found) return;
  for (const TableChange& change : statement.changes) alter_table(editor, found->table->id, change);
}

}  // namespace weir::ddl
