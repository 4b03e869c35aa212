#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <functional>
#include "tables/definitions.hpp"

/// The statements as they were written. Names are folded as in PostgreSQL. Types and expressions
/// are text whose brackets balance.
namespace weir::ddl {

struct Name {
  /// Empty if none was given.
  std::string schema;
  std::string name;

  [[nodiscard]] std::string text() const { return schema.empty() ? name : schema + "." + name; }
};

struct SequenceOptions {
  /// Given, but perhaps as NO MINVALUE, or as RESTART alone.
  using Resettable = std::optional<std::optional<int64_t>>;

  std::string type;
  std::optional<int64_t> increment;
  Resettable least;
  Resettable greatest;
  std::optional<int64_t> start;
  Resettable restart;
  std::optional<bool> cycles;
  /// A table and a column. The column is empty for OWNED BY NONE.
  std::optional<std::pair<Name, std::string>> owner;
  /// For an identity column.
  std::optional<Name> name;
};

struct IndexSyntax {
  struct Part {
    /// Just one of these is set.
    std::string column;
    std::string expression;
    bool is_descending = false;
  };

  std::vector<Part> parts;
  std::vector<std::string> included;
  bool is_unique = false;
  bool are_nulls_distinct = true;
  std::string predicate;
};

struct Constraint {
  enum class Kind { check, primary_key, unique, foreign_key };

  Kind kind = Kind::check;
  /// Empty if it is to be chosen.
  std::string name;
  std::string expression;
  IndexSyntax index;
  /// The rest is of a foreign key.
  std::vector<std::string> columns;
  Name parent;
  std::vector<std::string> parent_columns;
  tables::ForeignKey::Action on_delete{};
  tables::ForeignKey::Action on_update{};
};

struct ColumnSyntax {
  std::string name;
  std::string type;
  /// Set by NOT NULL, and by NULL.
  std::optional<bool> is_not_null;
  /// The default, or a stored column's formula.
  std::string expression;
  tables::Column::Generation generation{};
  SequenceOptions identity;
  std::vector<Constraint> constraints;
};

struct Like {
  enum Part : unsigned {
    comments = 1,
    constraints = 2,
    defaults = 4,
    generated = 8,
    identity = 16,
    indexes = 32,
  };

  Name source;
  unsigned parts = 0;
};

struct CreateTable {
  Name name;
  bool if_not_exists = false;
  std::vector<std::variant<ColumnSyntax, Like>> elements;
  std::vector<Constraint> constraints;
  std::vector<std::string> partition_key;
  bool publishes = false;
  /// The rest is of CREATE TABLE AS.
  std::string query;
  std::vector<std::string> column_names;
  bool has_data = true;
};

struct TableChange {
  enum class Kind {
    add_column,
    drop_column,
    rename_column,
    retype,
    set_default,
    set_not_null,
    add_identity,
    alter_identity,
    drop_identity,
    drop_expression,
    add_constraint,
    drop_constraint,
    rename_constraint,
    validate_constraint,
    rename,
    switch_trigger,
    set_publish,
    set_owner,
  };

  Kind kind = Kind::add_column;
  /// Of the column, the constraint, the trigger or the owner. Empty for all triggers.
  std::string name;
  std::string new_name;
  /// What the change gives the column. Its expression is also that of USING.
  ColumnSyntax column;
  Constraint constraint;
  /// For NOT NULL, a trigger and publishing.
  bool is_on = false;
  /// IF EXISTS or IF NOT EXISTS.
  bool is_optional = false;
  bool cascades = false;
};

struct AlterTable {
  Name name;
  bool if_exists = false;
  std::vector<TableChange> changes;
};

struct CreateIndex {
  /// Empty if it is to be chosen.
  std::string name;
  bool if_not_exists = false;
  Name table;
  IndexSyntax index;
};

struct CreateSequence {
  Name name;
  bool if_not_exists = false;
  SequenceOptions options;
};

struct AlterSequence {
  Name name;
  bool if_exists = false;
  SequenceOptions options;
};

struct ParameterSyntax {
  enum class Mode { in, out, inout };

  Mode mode = Mode::in;
  /// A type, or a name and a type. Only the types that exist tell them apart.
  std::string text;
  std::string default_expression;
};

struct CreateRoutine {
  Name name;
  bool replaces = false;
  /// What its clauses say of it.
  tables::Routine routine;
  std::vector<ParameterSyntax> parameters;
  /// Empty without RETURNS, and with RETURNS TABLE.
  std::string result_type;
  std::vector<ParameterSyntax> result_columns;
  bool returns_set = false;
  bool has_search_path = false;
};

struct CreateTrigger {
  bool replaces = false;
  /// What its clauses say of it.
  tables::Trigger trigger;
  std::optional<Name> source;
  Name function;
  std::string interval;
  bool starts_from_beginning = false;
};

struct CreateWindow {
  Name name;
  bool if_not_exists = false;
  Name stream;
  std::string size;
  std::string slide;
  /// Empty if it counts rows.
  std::string time_column;
};

enum class ObjectKind {
  table,
  view,
  window,
  index,
  sequence,
  function,
  procedure,
  routine,
  trigger,
  column,
  constraint,
};

/// Something that exists, as a statement names it.
struct Reference {
  ObjectKind kind = ObjectKind::table;
  Name name;
  /// That of a column, a constraint or a trigger.
  std::optional<Name> relation;
  /// Those of a routine, if they were given.
  std::optional<std::vector<ParameterSyntax>> parameters;
};

struct Drop {
  std::vector<Reference> objects;
  bool if_exists = false;
  bool cascades = false;
};

/// What ALTER does to anything but a table and a sequence's options.
struct Alter {
  enum class Action { rename, set_owner, pause, resume, restart };

  Reference object;
  bool if_exists = false;
  Action action = Action::rename;
  /// The new name, or the owner.
  std::string name;
};

struct Comment {
  Reference object;
  std::string text;
};

struct DropListeners {
  std::vector<StreamId> streams;
  bool cascades = false;
};

struct DropContents {
  std::string schema;
  bool cascades = false;
};

/// The last step of making a materialized view or a derived stream, which has been built.
struct InstallView {
  tables::ObjectId id;
  std::function<void(tables::Definitions&)> edit;
  bool publishes = false;
};

using Syntax = std::variant<InstallView, CreateTable, AlterTable, CreateIndex, CreateSequence,
                            AlterSequence, CreateRoutine, CreateTrigger, CreateWindow, Drop, Alter,
                            Comment, DropListeners, DropContents>;

}  // namespace weir::ddl
