#include "row_writes/compile.hpp"

#include <absl/strings/str_split.h>

#include "dialect/query.hpp"
#include "row_plans/compile.hpp"
#include "row_writes/statements.hpp"
#include "row_writes/violations.hpp"

namespace weir::row_writes {

std::string plan_of(std::string_view action, const row_plans::Relation& relation,
                    const row_plans::Statement* query) {
  std::string plan = std::string(action) + " on " + relation.name + "\n";
  if (query == nullptr) return plan;
  for (const std::string_view line : absl::StrSplit(query->plan, '\n', absl::SkipEmpty())) {
    plan.append("  ").append(line).append("\n");
  }
  return plan;
}

row_plans::StatementPointer compile(row_plans::Machine& machine, const std::string& text,
                                    row_plans::Scope& scope) {
  std::string respelt = text;
  sql::respell_for_parser(respelt);
  const Outline outline = outline_of(respelt);
  if (std::ranges::any_of(outline.queries, &WithQuery::is_write))
    return compile_chain(machine, respelt, outline, scope);
  if (outline.verb == Verb::other) return row_plans::compile_query(machine, text, scope);
  if (outline.verb == Verb::truncate && outline.with.empty())
    return compile_truncate(machine, respelt, scope);
  WriteTree tree = WriteTree::parse(respelt);
  const Destination& destination = tree.clauses.destination;
  const row_plans::Relation relation =
      row_plans::find_relation(machine, destination.schema, destination.name, scope);
  check_is_writable(machine, relation);
  tree.refuse_aggregates(machine);
  tree.resolve(relation, respelt);
  return tree.verb == Verb::insert ? compile_insert(machine, relation, tree, respelt, scope)
                                   : compile_modification(machine, relation, tree, respelt, scope);
}

}  // namespace weir::row_writes
