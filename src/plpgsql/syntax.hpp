#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

/// The syntax of routines' bodies. The SQL within them stays text.
namespace weir::plpgsql {

/// An expression or a statement. Lines count from 1, at the start of the body.
struct Sql {
  std::string text;
  size_t line = 0;
};

/// The parts of `label.record.field`, as PostgreSQL folds them. A parameter may be `$1`.
using Name = std::vector<std::string>;

/// A statement that may give rows.
struct Command {
  /// If it is dynamic, an expression that gives the statement's text.
  Sql sql;
  bool is_dynamic = false;
  /// Of USING.
  std::vector<Sql> arguments;
};

/// Of a call or a cursor. The name is empty if it is given by position.
struct Argument {
  std::string name;
  Sql value;
};

struct TypeName {
  enum class Kind { plain, type_of, row_type_of };

  Kind kind = Kind::plain;
  /// As written.
  std::string text;
  /// What precedes `%`, or the whole of a plain type that could be a table's name.
  Name name;
  /// It ends in `%TYPE[]`.
  bool is_array = false;
};

struct Declaration {
  enum class Kind { variable, alias, cursor };

  Kind kind = Kind::variable;
  std::string name;
  size_t line = 0;
  TypeName type;
  bool is_constant = false;
  bool is_not_null = false;
  /// The first value, or a cursor's query.
  std::optional<Sql> value;
  /// What an alias is for.
  Name original;
  /// A cursor's.
  std::vector<Declaration> parameters;
};

struct Statement;
using Statements = std::vector<Statement>;

/// A block or a loop.
struct Enclosure {
  std::string label;
  /// How many others it is within.
  size_t level = 0;
  Statements body;
};

struct Handler {
  /// SQLSTATEs, or those of whole classes. OTHERS is an empty one.
  std::vector<std::string> codes;
  Statements body;
};

struct Block : Enclosure {
  std::vector<Declaration> declarations;
  std::vector<Handler> handlers;
};

struct Assignment {
  Name target;
  std::optional<Sql> subscript;
  Sql value;
};

/// IF or CASE.
struct Choice {
  struct Arm {
    /// A condition, or a list of values for the operand.
    Sql test;
    Statements body;
  };

  std::optional<Sql> operand;
  std::vector<Arm> arms;
  /// Absent only for a CASE without ELSE.
  std::optional<Statements> otherwise;
};

/// LOOP or WHILE.
struct Loop : Enclosure {
  std::optional<Sql> condition;
};

struct CountLoop : Enclosure {
  std::string counter;
  bool is_reversed = false;
  Sql first;
  Sql last;
  std::optional<Sql> step;
};

/// Opens a cursor on its own query, or on `command`.
struct Open {
  Name cursor;
  std::vector<Argument> arguments;
  std::optional<Command> command;
};

struct RowLoop : Enclosure {
  std::vector<Name> targets;
  std::variant<Command, Open> source;
};

/// FOREACH.
struct ArrayLoop : Enclosure {
  std::vector<Name> targets;
  Sql array;
};

/// EXIT or CONTINUE.
struct Jump {
  bool is_exit = true;
  /// Of the enclosure.
  size_t level = 0;
  std::optional<Sql> condition;
};

/// RETURN or RETURN NEXT.
struct Return {
  bool is_next = false;
  std::optional<Sql> value;
};

/// RETURN QUERY, or the last statement of a body in SQL.
struct ReturnQuery {
  Command command;
};

struct Raise {
  enum class Field { code, message, detail, hint, column, constraint, datatype, table, schema };
  struct Option {
    Field field = Field::message;
    Sql value;
  };

  /// As clients see it: `ERROR`, `WARNING`, `NOTICE` and so on.
  std::string_view severity = "ERROR";
  /// A condition's name or a SQLSTATE, or empty.
  std::string condition;
  /// The text around each `%`: none if there is no format, or else one more than there are values.
  std::vector<std::string> pieces;
  std::vector<Sql> values;
  std::vector<Option> options;

  [[nodiscard]] bool is_reraise() const {
    return condition.empty() && pieces.empty() && options.empty();
  }
};

struct Assert {
  Sql condition;
  std::optional<Sql> message;
};

/// A statement of SQL, a PERFORM or an EXECUTE.
struct Run {
  Command command;
  /// Of INTO.
  std::vector<Name> targets;
  bool is_strict = false;
  /// Rows need no place to go.
  bool discards_rows = false;
};

struct GetDiagnostics {
  enum class Item { row_count, call_stack, error_context, error_field };
  struct Request {
    Name target;
    Item item = Item::row_count;
    Raise::Field field = Raise::Field::message;
  };

  bool is_stacked = false;
  std::vector<Request> requests;
};

/// FETCH, or without targets MOVE.
struct Fetch {
  Name cursor;
  bool is_absolute = false;
  Sql distance;
  std::vector<Name> targets;
};

struct Close {
  Name cursor;
};

struct Statement {
  size_t line = 0;
  /// What PostgreSQL calls it in an error's context.
  std::string_view title;
  std::variant<Block, Assignment, Choice, Loop, CountLoop, RowLoop, ArrayLoop, Jump, Return,
               ReturnQuery, Raise, Assert, Run, GetDiagnostics, Open, Fetch, Close>
      node;
};

struct Body {
  /// Of `#variable_conflict`.
  enum class Conflict { error, use_variable, use_column };

  Conflict conflict = Conflict::error;
  Statements statements;
};

/// `CALL name(arguments)`
struct Call {
  Name procedure;
  std::vector<Argument> arguments;
};

}  // namespace weir::plpgsql
