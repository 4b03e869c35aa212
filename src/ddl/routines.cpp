#include "ddl/routines.hpp"

#include <fmt/ranges.h>

#include <ranges>

#include "ddl/actions.hpp"
#include "ddl/expressions.hpp"
#include "ddl/parser.hpp"
#include "ddl/triggers.hpp"
#include "row_plans/compile.hpp"

namespace weir::ddl {
namespace {

using ParameterMode = ParameterSyntax::Mode;

constexpr size_t max_parameters = 100;

/// As in PostgreSQL, a routine's types have no length or precision.
rows::Type without_modifiers(const rows::Type& type) {
  const size_t opening = type.name.find('(');
  const bool is_nested =
      type.logical.IsNested() && type.logical.id() != duckdb::LogicalTypeId::LIST;
  if (opening == std::string::npos || is_nested ||
      type.name.find('(', opening + 1) != std::string::npos)
    return type;
  const std::string stem = type.name.substr(0, opening);
  if (stem != "numeric" && !stem.starts_with("character") && !stem.starts_with("time")) return type;
  return type_named((stem == "character" ? "bpchar" : stem) +
                    type.name.substr(type.name.find(')') + 1));
}

/// The columns of the table, stream or window that `text` names, if it is such a name.
std::optional<std::vector<rows::Field>> row_type(const Editor& editor, const std::string& text) {
  Parser parser(text);
  const sql::Outcome<Name> name = sql::catching([&] { return parser.name(); });
  parser.accept("%rowtype");
  const std::optional<Relation> found = name && parser.at_end() ? editor.find(*name) : std::nullopt;
  if (!found || !(found->stream || found->kind <= ObjectKind::window)) return std::nullopt;
  const row_plans::Relation relation =
      row_plans::find_relation(editor.machine(), name->schema, name->name, row_plans::Scope());
  return std::vector<rows::Field>(relation.columns.begin(),
                                  relation.columns.begin() + relation.visible_count);
}

/// For `table.column%TYPE`.
std::optional<rows::Type> column_type(const Editor& editor, const std::string& text) {
  Parser parser(text);
  const auto parts = sql::catching([&] { return parser.dotted(4); });
  if (!parts || parts->size() == 1 || !parser.accept("%type") || !parser.at_end())
    return std::nullopt;
  const Name table = Parser::name_of({parts->begin(), parts->end() - 1});
  const row_plans::Relation relation =
      row_plans::find_relation(editor.machine(), table.schema, table.name, row_plans::Scope());
  const auto column = std::ranges::find(relation.columns, parts->back(), &Column::name);
  if (column != relation.columns.end()) return type_named(column->type.name);
  reject(Condition::undefined_column, R"(column "{}" of relation "{}" does not exist)",
         parts->back(), table.name);
}

rows::Type routine_type(const Editor& editor, const std::string& text) {
  if (const auto found = column_type(editor, text)) {
    rows::Type type = without_modifiers(*found);
    editor.notify({.message = fmt::format("type reference {} converted to {}", text, type.name)});
    return type;
  }
  const std::string word = sql::to_lower(text);
  if (word == "record" || word == "refcursor" || word == "trigger" || word == "event_trigger" ||
      word.starts_with("anyelement") || word == "anyarray" || word.starts_with("anycompatible")) {
    reject_unsupported(fmt::format("the type {} in this place", word));
  }
  if (rows::Type::parse(text)) return without_modifiers(type_named(text));
  const auto fields = row_type(editor, text);
  if (!fields) return type_named(text);
  duckdb::child_list_t<duckdb::LogicalType> children;
  for (const rows::Field& field : *fields) children.emplace_back(field.name, field.type.logical);
  return type_named(rows::Type::of(duckdb::LogicalType::STRUCT(std::move(children))).name);
}

rows::Field field_of(const Editor& editor, const ParameterSyntax& parameter) {
  Parser parser(parameter.text);
  if (parser.token().kind > sql::Token::Kind::quoted_name) parser.fail();
  std::string name = parser.identifier();
  const bool has_name =
      parser.token().kind <= sql::Token::Kind::quoted_name && !rows::Type::parse(parameter.text);
  if (!has_name) return {{}, routine_type(editor, parameter.text)};
  return {std::move(name), routine_type(editor, parser.rest())};
}

void check_default(Editor& editor, const Routine::Parameter& input) {
  check_no_subquery(input.default_expression, "DEFAULT expression");
  row_plans::Scope scope;
  without_position([&] {
    std::ignore = row_plans::compile_formula(editor.machine(), "(" + input.default_expression + ")",
                                             scope, input.type, rows::Assignment::column);
  });
}

template <typename Field>
void append_field(std::vector<Field>& fields, Field field) {
  if (!field.name.empty() && std::ranges::contains(fields, field.name, &Field::name)) {
    reject(Condition::invalid_function_definition, R"(parameter name "{}" used more than once)",
           field.name);
  }
  fields.push_back(std::move(field));
}

void add_parameter(Editor& editor, Routine& routine, const ParameterSyntax& parameter) {
  const rows::Field field = field_of(editor, parameter);
  const bool is_input = parameter.mode != ParameterMode::out;
  const bool has_default = !parameter.default_expression.empty();
  if (has_default && !is_input)
    reject(Condition::invalid_function_definition, "only input parameters can have default values");
  if ((is_input || routine.is_procedure) && !has_default && !routine.inputs.empty() &&
      !routine.inputs.back().default_expression.empty()) {
    reject(Condition::invalid_function_definition,
           "input parameters after one with a default value must also have defaults");
  }
  if (routine.is_procedure) routine.argument_is_input.push_back(is_input);
  if (parameter.mode != ParameterMode::in) append_field(routine.outputs, field);
  if (!is_input) return;
  using enum Routine::Parameter::Mode;
  append_field(routine.inputs, {field, parameter.mode == ParameterMode::inout ? inout : in,
                                parameter.default_expression});
  if (has_default) check_default(editor, routine.inputs.back());
}

void set_result_of_outputs(Editor& editor, Routine& routine, const std::string& written) {
  const bool is_record = routine.outputs.size() > 1;
  if (written.empty() || (is_record ? sql::equal_ignoring_case(written, "record")
                                    : routine_type(editor, written) == routine.outputs[0].type)) {
    return;
  }
  reject(Condition::invalid_function_definition,
         "function result type must be {} because of OUT parameters",
         is_record ? "record" : routine.outputs[0].type.name);
}

void set_result(Editor& editor, Routine& routine, const CreateRoutine& statement) {
  using enum Routine::Returns;
  const std::string& written = statement.result_type;
  if (!statement.result_columns.empty() && !routine.outputs.empty())
    reject(Condition::syntax_error, "OUT and INOUT arguments aren't allowed in TABLE functions");
  for (const ParameterSyntax& column : statement.result_columns)
    add_parameter(editor, routine, column);
  routine.are_outputs_variables = !routine.outputs.empty();
  routine.returns = statement.returns_set ? set : value;
  if (routine.are_outputs_variables) return set_result_of_outputs(editor, routine, written);
  if (written.empty() && !routine.is_procedure)
    reject(Condition::invalid_function_definition, "function result type must be specified");
  if (written.empty() || (sql::equal_ignoring_case(written, "void") && !statement.returns_set)) {
    routine.returns = nothing;
  } else if (sql::equal_ignoring_case(written, "trigger") && !statement.returns_set) {
    routine.returns = trigger;
    if (routine.language == Routine::Language::sql)
      reject(Condition::invalid_function_definition, "SQL functions cannot return type trigger");
    if (!routine.inputs.empty())
      reject(Condition::invalid_function_definition,
             "trigger functions cannot have declared arguments");
  } else if (auto fields = rows::Type::parse(written) ? std::nullopt : row_type(editor, written)) {
    for (rows::Field& field : *fields) field.type = type_named(field.type.name);
    routine.outputs = *std::move(fields);
  } else {
    routine.outputs.push_back({{}, routine_type(editor, written)});
  }
}

std::vector<std::string> input_types(const Routine& routine) {
  std::vector<std::string> types;
  types.reserve(routine.inputs.size());
  for (const Routine::Parameter& input : routine.inputs) types.push_back(input.type.name);
  return types;
}

std::vector<RoutineHandle> routines_named(const Editor& editor, const std::string& schema,
                                          const std::string& name) {
  std::vector<RoutineHandle> found = editor.definitions()->find_routines(schema, name);
  std::erase_if(found, [&](const RoutineHandle& one) { return one->name != name; });
  return found;
}

/// The one that has the same name and the same types of inputs, or null.
RoutineHandle rival_of(const Editor& editor, const Routine& routine) {
  for (RoutineHandle& other : routines_named(editor, routine.schema, routine.name)) {
    if (input_types(*other) == input_types(routine)) return std::move(other);
  }
  return nullptr;
}

[[noreturn]] void refuse_duplicate(const Routine& routine) {
  reject(Condition::duplicate_function, R"(function "{}" already exists with same argument types)",
         routine.name);
}

/// Callers that are stored as text must keep their meaning.
void check_replaces(const Routine& former, const Routine& routine) {
  if (former.is_procedure != routine.is_procedure)
    reject(Condition::wrong_object_type, "cannot change routine kind");
  const auto refuse = [&](std::string message) {
    sql::raise(sql::Failure{Condition::invalid_function_definition, std::move(message),
                            fmt::format("Drop {} first.", describe(former))});
  };
  const auto is_same_output = [&](const rows::Field& left, const rows::Field& right) {
    return left.type == right.type && (former.outputs.size() == 1 || left.name == right.name);
  };
  if (former.returns != routine.returns ||
      !std::ranges::equal(former.outputs, routine.outputs, is_same_output))
    refuse("cannot change return type of existing function");
  for (const auto& [was, is] : std::views::zip(former.inputs, routine.inputs)) {
    if (!was.name.empty() && was.name != is.name)
      refuse(fmt::format(R"(cannot change name of input parameter "{}")", was.name));
    if (!was.default_expression.empty() && is.default_expression.empty())
      refuse("cannot remove parameter defaults from existing function");
  }
}

/// A procedure may also be named with the types of its OUT parameters among the others.
bool has_signature(const Routine& routine, const std::vector<std::string>& types) {
  if (input_types(routine) == types) return true;
  if (!routine.is_procedure || routine.argument_is_input.size() != types.size()) return false;
  std::vector<std::string> inputs;
  for (size_t place = 0; place < types.size(); ++place) {
    if (routine.argument_is_input[place]) inputs.push_back(types[place]);
  }
  return input_types(routine) == inputs;
}

}  // namespace

std::string describe(const Routine& routine) {
  return fmt::format("function {}({})", routine.name, fmt::join(input_types(routine), ","));
}

RoutineHandle find_routine(const Editor& editor, const Reference& reference, bool if_exists) {
  const std::string noun = sql::to_lower(word_for(reference.kind));
  const auto is_of_kind = [&](const RoutineHandle& one) {
    return reference.kind == ObjectKind::routine ||
           one->is_procedure == (reference.kind == ObjectKind::procedure);
  };
  std::vector<std::string> types;
  for (const ParameterSyntax& parameter :
       reference.parameters.value_or(std::vector<ParameterSyntax>())) {
    if (parameter.mode != ParameterMode::out)
      types.push_back(field_of(editor, parameter).type.name);
  }
  for (const std::string& schema : editor.schemas_for(reference.name)) {
    std::vector<RoutineHandle> found = routines_named(editor, schema, reference.name.name);
    std::erase_if(found, [&](const RoutineHandle& one) {
      return reference.parameters ? !has_signature(*one, types) : !is_of_kind(one);
    });
    if (found.empty()) continue;
    if (found.size() > 1)
      reject(Condition::ambiguous_function, R"({} name "{}" is not unique)", noun,
             reference.name.text());
    if (is_of_kind(found.front())) return found.front();
    reject(Condition::wrong_object_type, "{}({}) is not a {}", reference.name.text(),
           fmt::join(types, ", "), noun);
  }
  editor.refuse_or_skip(
      if_exists, Condition::undefined_function,
      fmt::format("{} {}({}) does not exist", noun, reference.name.text(), fmt::join(types, ", ")));
  return nullptr;
}

void rename_routine(Editor& editor, Routine routine, const std::string& name) {
  check_name_length(name);
  const DefinitionsHandle all = editor.definitions();
  for (const auto& [id, handle] : all->tables) {
    Table table = *handle;
    for_each_expression(table, [&](const std::string& text) {
      if (!calls(editor, *handle, text, routine)) return;
      reject_unsupported(fmt::format(R"(renaming a function that table "{}" uses)", table.name));
    });
  }
  editor.touch(std::exchange(routine.name, name));
  if (rival_of(editor, routine)) refuse_duplicate(routine);
  editor.put(std::move(routine));
}

void carry_out(const CreateRoutine& statement, Editor& editor) {
  if (statement.parameters.size() > max_parameters) {
    reject_as(codes::too_many_arguments,
              fmt::format("functions cannot have more than {} arguments", max_parameters));
  }
  const Name name = editor.place(statement.name);
  Routine routine = statement.routine;
  routine.schema = name.schema;
  routine.name = name.name;
  if (!statement.has_search_path) {
    routine.search_path = editor.schemas_for({});
    // A dump defines its routines under an empty path, and their bodies rely on the usual one.
    for (const std::string& schema : {name.schema, std::string("public")}) {
      if (!std::ranges::contains(routine.search_path, schema))
        routine.search_path.push_back(schema);
    }
  }
  without_position([&] {
    for (const ParameterSyntax& parameter : statement.parameters)
      add_parameter(editor, routine, parameter);
    set_result(editor, routine, statement);
  });
  const RoutineHandle former = rival_of(editor, routine);
  if (former && !statement.replaces) refuse_duplicate(routine);
  if (former) check_replaces(*former, routine);
  routine.id = former ? former->id : editor.new_id();
  if (former) routine.comment = former->comment;
  const RoutineHandle made = editor.put(std::move(routine));
  editor.touch(made->name);
  if (!editor.context().settings.checks_function_bodies()) return;
  without_position([&] { editor.context().processor.routines().check(made); });
  const DefinitionsHandle all = editor.definitions();
  for (const auto& [id, trigger] : all->triggers) {
    if (trigger->function == made->id) check_trigger(editor, trigger);
  }
}

}  // namespace weir::ddl
