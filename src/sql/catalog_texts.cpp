#include "sql/catalog_texts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <duckdb/common/types/interval.hpp>
#include <ranges>

#include "dialect/duckdb_errors.hpp"
#include "dialect/lexer.hpp"
#include "dialect/pg_catalog.hpp"
#include "dialect/pg_types.hpp"

namespace weir::sql {
namespace {

using tables::ForeignKey;
using tables::Routine;
using tables::Trigger;
using Text = std::optional<std::string>;

std::string comma_list(const auto& items, auto text_of) {
  std::vector<std::string> texts;
  texts.reserve(std::ranges::size(items));
  for (const auto& item : items) texts.emplace_back(text_of(item));
  return fmt::to_string(fmt::join(texts, ", "));
}

std::string qualified_name(const std::string& schema, const std::string& name) {
  return quote_identifier(schema) + "." + quote_identifier(name);
}

std::string relation_text(const Relations& relations, uint32_t oid, bool is_brief) {
  const Relations::Found found = relations.find(oid);
  if (!found) return std::to_string(oid);
  return is_brief ? relations.shortest_name(*found) : qualified_name(found->schema, found->name);
}

std::string column_list(const tables::Table& table, const std::vector<size_t>& columns) {
  return comma_list(columns,
                    [&](size_t column) { return quote_identifier(table.columns[column].name); });
}

std::string index_text(const Relations& relations, const NamedRelation& named, bool is_brief) {
  const tables::Index& index = *named.index;
  const std::string parts = comma_list(index.parts, [&](const tables::Index::Part& part) {
    return part_text(*named.table, part) + (part.is_descending ? " DESC" : "");
  });
  return fmt::format("CREATE {}INDEX {} ON {} USING btree ({}){}{}{}",
                     index.is_unique ? "UNIQUE " : "", quote_identifier(index.name),
                     relation_text(relations, oid_of(*named.table), is_brief), parts,
                     index.are_nulls_distinct ? "" : " NULLS NOT DISTINCT",
                     index.predicate.empty() ? "" : " WHERE ", index.predicate);
}

std::string foreign_key_text(const Relations& relations, const tables::Table& table,
                             const ForeignKey& key) {
  const tables::Table& parent = *relations.definitions().tables.at(key.parent);
  std::string text = fmt::format(
      "FOREIGN KEY ({}) REFERENCES {}({})", column_list(table, key.columns),
      relation_text(relations, oid_of(parent), true), column_list(parent, key.parent_columns));
  for (const auto& [event, action] :
       {std::pair("UPDATE", key.on_update), std::pair("DELETE", key.on_delete)}) {
    if (action == ForeignKey::Action::no_action) continue;
    text += fmt::format(" ON {} {}", event, action_text(action));
  }
  return text;
}

std::string constraint_text(const Relations& relations, const NamedConstraint& constraint,
                            bool is_brief) {
  const tables::Table& table = *constraint.table;
  if (constraint.foreign_key != nullptr) {
    return foreign_key_text(relations, table, *constraint.foreign_key);
  }
  if (constraint.check != nullptr) {
    const std::string& condition = constraint.check->expression;
    return is_brief ? "CHECK (" + condition + ")" : "CHECK ((" + condition + "))";
  }
  return fmt::format("{}{} ({})", constraint.kind() == 'p' ? "PRIMARY KEY" : "UNIQUE",
                     constraint.index->are_nulls_distinct ? "" : " NULLS NOT DISTINCT",
                     column_list(table, constraint.columns()));
}

std::string routine_name(const Relations& relations, const Routine& routine) {
  return relations.is_visible(routine) ? quote_identifier(routine.name)
                                       : qualified_name(routine.schema, routine.name);
}

std::string trigger_text(const Relations& relations, const Trigger& trigger, bool is_brief) {
  std::string text =
      fmt::format("CREATE TRIGGER {} {}", quote_identifier(trigger.name), timing_text(trigger));
  if (!trigger.source) {
    const duckdb::interval_t interval = duckdb::Interval::FromMicro(trigger.interval.count());
    text += fmt::format(" INTERVAL '{}'", duckdb::Interval::ToString(interval));
  } else {
    std::vector<std::string> events = event_words(trigger);
    for (std::string& event : events) {
      if (event != "UPDATE" || trigger.updated_columns.empty()) continue;
      event += " OF " + comma_list(trigger.updated_columns, quote_identifier);
    }
    if (trigger.timing == Trigger::Timing::after_commit) text += " OF";
    if (!events.empty()) text += fmt::format(" {}", fmt::join(events, " OR "));
    text += " ON " + relation_text(relations, oid_of(*trigger.source), is_brief);
    if (!trigger.old_table.empty() || !trigger.new_table.empty()) text += " REFERENCING";
    if (!trigger.old_table.empty()) text += " OLD TABLE AS " + quote_identifier(trigger.old_table);
    if (!trigger.new_table.empty()) text += " NEW TABLE AS " + quote_identifier(trigger.new_table);
    text += trigger.is_for_each_row ? " FOR EACH ROW" : " FOR EACH STATEMENT";
    if (!trigger.condition.empty()) text += " WHEN (" + trigger.condition + ")";
  }
  return text + " " + action_text(relations, trigger) +
         (trigger.pauses_on_error ? " ON ERROR PAUSE" : "");
}

std::string field_text(const rows::Field& field) {
  return (field.name.empty() ? "" : quote_identifier(field.name) + " ") + field.type.name;
}

std::string arguments_text(const Routine& routine, bool shows_defaults) {
  std::vector<ListedParameter> parameters = parameters_of(routine);
  std::erase_if(parameters, [](const ListedParameter& parameter) { return parameter.mode == 't'; });
  return comma_list(parameters, [&](const ListedParameter& parameter) {
    const char* const plain = routine.is_procedure ? "IN " : "";
    const char* const mode = parameter.mode == 'o'   ? "OUT "
                             : parameter.mode == 'b' ? "INOUT "
                                                     : plain;
    const bool has_default = shows_defaults && !parameter.default_expression.empty();
    return mode + field_text(*parameter.field) +
           (has_default ? " DEFAULT " + parameter.default_expression : "");
  });
}

Text result_text(const Relations& relations, const Routine& routine) {
  if (routine.is_procedure) return std::nullopt;
  if (std::ranges::contains(parameters_of(routine), 't', &ListedParameter::mode)) {
    return "TABLE(" + comma_list(routine.outputs, field_text) + ")";
  }
  const std::string many = routine.returns == Routine::Returns::set ? "SETOF " : "";
  if (!routine.are_outputs_variables) {
    // The name of a row type is not kept, but its columns are.
    for (const auto& [id, table] : relations.definitions().tables) {
      const auto is_same = [](const rows::Field& left, const rows::Field& right) {
        return left.name == right.name && left.type.logical == right.type.logical;
      };
      if (std::ranges::equal(routine.outputs,
                             std::span(table->columns).first(table->visible_count()), is_same)) {
        return many + relation_text(relations, oid_of(*table), true);
      }
    }
  }
  return many + (routine.outputs.size() == 1 ? routine.outputs.front().type.name
                                             : format_type(result_oid_of(routine), -1));
}

std::string routine_text(const Relations& relations, const Routine& routine) {
  const char* const kind = routine.is_procedure ? "PROCEDURE" : "FUNCTION";
  std::string text =
      fmt::format("CREATE OR REPLACE {} {}({})\n", kind,
                  qualified_name(routine.schema, routine.name), arguments_text(routine, true));
  if (const Text result = result_text(relations, routine)) text += " RETURNS " + *result + "\n";
  text += routine.language == Routine::Language::sql ? " LANGUAGE sql\n" : " LANGUAGE plpgsql\n";
  std::string traits;
  if (routine.volatility == Routine::Volatility::immutable) traits = " IMMUTABLE";
  if (routine.volatility == Routine::Volatility::stable) traits = " STABLE";
  if (routine.is_strict) traits += " STRICT";
  if (!traits.empty()) text += traits + "\n";
  std::string quote = "$" + to_lower(kind);
  while (routine.body.contains(quote)) quote += 'x';
  return fmt::format("{0}AS {1}${2}{1}$\n", text, quote, routine.body);
}

std::string input_types(const Routine& routine) {
  std::string types;
  for (const Routine::Parameter& input : routine.inputs) {
    types += (types.empty() ? "" : ",") + format_type(pg_type_of(input.type).oid, -1);
  }
  return types;
}

Text unless_empty(const std::string& text) { return text.empty() ? Text() : text; }

Text describe_routine(const Relations& relations, const Routine& routine, std::string_view aspect) {
  if (aspect == "definition") return routine_text(relations, routine);
  if (aspect == "comment") return unless_empty(routine.comment);
  if (aspect == "name") return routine_name(relations, routine);
  if (aspect == "signature")
    return routine_name(relations, routine) + "(" + input_types(routine) + ")";
  if (aspect == "arguments" || aspect == "identity") {
    return arguments_text(routine, aspect == "arguments");
  }
  return aspect == "result" ? result_text(relations, routine) : std::nullopt;
}

Text describe_relation(const Relations& relations, const NamedRelation& named,
                       std::string_view aspect, size_t place) {
  if (named.index != nullptr) {
    if (aspect == "comment") return place == 0 ? unless_empty(named.index->comment) : std::nullopt;
    if (aspect != "part") return index_text(relations, named, aspect == "brief");
    if (place == 0 || place > named.index->parts.size()) return "";
    return part_text(*named.table, named.index->parts[place - 1]);
  }
  if (aspect != "comment") return std::nullopt;
  if (named.sequence != nullptr && place == 0) return unless_empty(named.sequence->comment);
  if (named.table == nullptr || place > named.table->visible_count()) return std::nullopt;
  return unless_empty(place == 0 ? named.table->comment : named.table->columns[place - 1].comment);
}

}  // namespace

std::vector<ListedParameter> parameters_of(const Routine& routine) {
  std::vector<ListedParameter> listed;
  const auto is_inout = [](const Routine::Parameter& input) {
    return input.mode == Routine::Parameter::Mode::inout;
  };
  std::vector<const rows::Field*> only_out;
  for (const rows::Field& output : routine.outputs) {
    const auto is_it = [&](const auto& input) {
      return is_inout(input) && input.name == output.name;
    };
    if (routine.are_outputs_variables && std::ranges::none_of(routine.inputs, is_it)) {
      only_out.push_back(&output);
    }
  }
  const bool is_table =
      routine.returns == Routine::Returns::set && std::ranges::none_of(routine.inputs, is_inout) &&
      std::ranges::none_of(routine.outputs, &std::string::empty, &rows::Field::name);
  auto input = routine.inputs.begin();
  for (auto output = only_out.begin(); input != routine.inputs.end() || output != only_out.end();) {
    const bool prefers_output = listed.size() < routine.argument_is_input.size() &&
                                !routine.argument_is_input[listed.size()];
    if (output != only_out.end() && (prefers_output || input == routine.inputs.end())) {
      listed.push_back({is_table ? 't' : 'o', *output++});
    } else {
      listed.push_back({is_inout(*input) ? 'b' : 'i', &*input, input->default_expression});
      ++input;
    }
  }
  return listed;
}

uint32_t result_oid_of(const Routine& routine) {
  if (routine.returns == Routine::Returns::trigger) return *find_type_oid("trigger");
  if (routine.outputs.empty()) return *find_type_oid("void");
  if (routine.outputs.size() > 1 || routine.is_procedure) return *find_type_oid("record");
  return pg_type_of(routine.outputs.front().type).oid;
}

std::string part_text(const tables::Table& table, const tables::Index::Part& part) {
  if (part.column) return quote_identifier(table.columns[*part.column].name);
  Lexer tokens(part.expression);
  const bool starts_call = tokens.next().kind <= Token::Kind::quoted_name && tokens.next().is("(");
  Token token = tokens.next();
  for (int depth = 1; starts_call && depth > 0 && !token.is(""); token = tokens.next()) {
    depth += token.is("(") ? 1 : token.is(")") ? -1 : 0;
  }
  return starts_call && token.is("") ? part.expression : "(" + part.expression + ")";
}

std::string_view action_text(ForeignKey::Action action) {
  constexpr std::string_view texts[] = {"NO ACTION", "RESTRICT", "CASCADE", "SET NULL",
                                        "SET DEFAULT"};
  return texts[std::to_underlying(action)];
}

std::vector<std::string> event_words(const Trigger& trigger) {
  using enum tables::Operation;
  std::vector<std::string> words;
  if (trigger.timing == Trigger::Timing::after_slide) return words;
  for (const auto& [operation, word] :
       {std::pair(insert, "INSERT"), std::pair(erase, "DELETE"), std::pair(update, "UPDATE"),
        std::pair(truncate, "TRUNCATE")}) {
    if ((trigger.operations & std::to_underlying(operation)) != 0) words.emplace_back(word);
  }
  return words;
}

std::string_view timing_text(const Trigger& trigger) {
  constexpr std::string_view texts[] = {"BEFORE", "AFTER", "AFTER COMMIT", "AFTER SLIDE", "EVERY"};
  return texts[std::to_underlying(trigger.timing)];
}

std::string action_text(const Relations& relations, const Trigger& trigger) {
  return fmt::format(
      "EXECUTE FUNCTION {}({})",
      routine_name(relations, *relations.definitions().routines.at(trigger.function)),
      comma_list(trigger.arguments,
                 [](const std::string& text) { return sql::quoted(text, '\''); }));
}

Text describe_object(const Relations& relations, int64_t oid, std::string_view aspect,
                     size_t place) {
  if (oid >= first_stream_oid) return std::nullopt;
  if (const Routine* routine = relations.find_routine(oid)) {
    return describe_routine(relations, *routine, aspect);
  }
  const bool is_brief = aspect == "brief";
  if (!is_brief && aspect != "definition" && aspect != "comment" && aspect != "part") {
    return std::nullopt;
  }
  if (const Relations::Found named = relations.find(oid)) {
    return describe_relation(relations, *named, aspect, place);
  }
  if (const Trigger* trigger = relations.find_trigger(oid)) {
    return aspect == "comment" ? unless_empty(trigger->comment)
                               : trigger_text(relations, *trigger, is_brief);
  }
  const NamedConstraint* const constraint = relations.find_constraint(oid);
  if (constraint == nullptr || aspect == "comment") return std::nullopt;
  return constraint_text(relations, *constraint, is_brief);
}

std::optional<uint32_t> find_routine_oid(const Relations& relations, std::string_view written) {
  Lexer tokens(written);
  Token token = tokens.next();
  while (!token.is("(") && !token.is("")) token = tokens.next();
  const bool has_types = token.is("(");
  const auto name = read_relation_name(
      written.substr(0, has_types ? token.text.data() - written.data() : written.size()));
  if (!name) return std::nullopt;
  std::string types;
  std::string type;
  for (int depth = has_types ? 1 : 0; depth > 0 && !token.is("");) {
    token = tokens.next();
    depth += token.is("(") ? 1 : token.is(")") ? -1 : 0;
    if (depth > 1 || (depth == 1 && !token.is(","))) {
      type += fmt::format("{} ", token.text);
    } else if (!type.empty()) {
      types += (types.empty() ? "" : ",") +
               format_type(find_type_oid(std::exchange(type, {})).value_or(0), -1);
    }
  }
  std::vector<tables::RoutineHandle> found = relations.routines_named(*name);
  std::erase_if(found, [&](const auto& one) { return has_types && input_types(*one) != types; });
  if (found.size() > 1) {
    raise(
        refuse(Condition::ambiguous_function, R"(more than one function named "{}")", name->name));
  }
  return found.empty() ? std::nullopt : std::optional(oid_of(*found.front()));
}

}  // namespace weir::sql
