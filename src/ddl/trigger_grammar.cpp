#include "ddl/parser.hpp"

namespace weir::ddl {
namespace {

using tables::Operation;
using tables::Trigger;

constexpr std::pair<std::string_view, Operation> event_words[] = {
    {"insert", Operation::insert},
    {"update", Operation::update},
    {"delete", Operation::erase},
    {"truncate", Operation::truncate}};

void read_events(Parser& parser, Trigger& trigger) {
  do {
    const auto* event = std::ranges::find_if(
        event_words, [&](const auto& one) { return parser.accept(one.first); });
    if (event == std::end(event_words)) parser.fail();
    if ((trigger.operations & std::to_underlying(event->second)) != 0)
      reject(Condition::syntax_error, "duplicate trigger events specified");
    trigger.operations |= std::to_underlying(event->second);
    if (event->second == Operation::update && parser.accept("of"))
      parser.list([&] { trigger.updated_columns.push_back(parser.identifier()); });
  } while (parser.accept("or"));
}

void read_timing(Parser& parser, Trigger& trigger) {
  parser.refuse_any({"INSTEAD OF"});
  if (parser.accept("after slide")) {
    trigger.timing = Trigger::Timing::after_slide;
  } else if (parser.accept("after commit")) {
    trigger.timing = Trigger::Timing::after_commit;
    if (parser.accept("of") || !parser.at("on")) read_events(parser, trigger);
  } else {
    trigger.timing = parser.at("before") ? Trigger::Timing::before : Trigger::Timing::after;
    if (!parser.accept_any({"before", "after"})) parser.fail();
    read_events(parser, trigger);
  }
}

void read_transition_tables(Parser& parser, Trigger& trigger) {
  do {
    parser.refuse_any({"OLD ROW", "NEW ROW"});
    const bool is_old = parser.accept("old table");
    if (!is_old) parser.expect("new table");
    parser.accept("as");
    std::string& name = is_old ? trigger.old_table : trigger.new_table;
    if (!name.empty()) {
      reject(Condition::invalid_object_definition, "{} TABLE cannot be specified multiple times",
             is_old ? "OLD" : "NEW");
    }
    name = parser.identifier();
  } while (parser.at_any({"old", "new"}));
}

/// Weir's own clauses may come before EXECUTE, or last.
void read_workflow_clauses(Parser& parser, CreateTrigger& statement) {
  while (true) {
    if (parser.accept("on error pause")) {
      statement.trigger.pauses_on_error = true;
    } else if (parser.accept("from beginning")) {
      statement.starts_from_beginning = true;
    } else {
      return;
    }
  }
}

void read_source_clauses(Parser& parser, CreateTrigger& statement) {
  Trigger& trigger = statement.trigger;
  parser.expect("on");
  statement.source = parser.name();
  read_workflow_clauses(parser, statement);
  parser.refuse_any({"DEFERRABLE", "INITIALLY DEFERRED"});
  if (parser.accept("referencing")) read_transition_tables(parser, trigger);
  if (parser.accept_any({"for each", "for"})) {
    trigger.is_for_each_row = parser.accept("row");
    if (!trigger.is_for_each_row) parser.expect("statement");
  }
  if (!trigger.is_for_each_row && trigger.old_table.empty() && trigger.new_table.empty() &&
      parser.accept("referencing")) {
    read_transition_tables(parser, trigger);
  }
  if (parser.accept("when")) trigger.condition = parser.bracketed();
}

std::string read_trigger_argument(Parser& parser) {
  if (parser.token().kind == sql::Token::Kind::string) return parser.string();
  if (parser.token().kind == sql::Token::Kind::number) return std::string(parser.advance().text);
  return parser.identifier();
}

}  // namespace

CreateTrigger read_create_trigger(Parser& parser, bool replaces) {
  CreateTrigger statement{.replaces = replaces};
  Trigger& trigger = statement.trigger;
  trigger.name = parser.label();
  if (parser.accept("every")) {
    trigger.timing = Trigger::Timing::every;
    statement.interval = parser.fragment({"execute", "on", "from", "for", "when"});
  } else {
    read_timing(parser, trigger);
    read_source_clauses(parser, statement);
  }
  read_workflow_clauses(parser, statement);
  parser.expect("execute");
  if (!parser.accept_any({"function", "procedure"})) parser.fail();
  statement.function = parser.name();
  parser.bracketed_list([&] { trigger.arguments.push_back(read_trigger_argument(parser)); }, true);
  read_workflow_clauses(parser, statement);
  return statement;
}

CreateWindow read_create_window(Parser& parser) {
  CreateWindow window;
  window.if_not_exists = parser.accept("if not exists");
  window.name = parser.name();
  parser.expect("on");
  window.stream = parser.name();
  if (parser.accept("rows")) {
    window.size = std::to_string(parser.integer());
    window.slide = std::to_string(parser.accept("slide") ? parser.integer() : 1);
    return window;
  }
  parser.expect("range");
  window.size = parser.fragment({"slide", "by"});
  parser.expect("slide");
  window.slide = parser.fragment({"by"});
  parser.expect("by");
  window.time_column = parser.identifier();
  return window;
}

}  // namespace weir::ddl
