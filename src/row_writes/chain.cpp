#include <absl/cleanup/cleanup.h>

#include <deque>

#include "dialect/duckdb_errors.hpp"
#include "row_writes/row_buffer.hpp"
#include "row_writes/scope_layer.hpp"
#include "row_writes/statements.hpp"

namespace weir::row_writes {
namespace {

constexpr size_t max_chained_writes = 64;

/// A write's rows have one name in the whole statement, so it must not mean a table before that.
void check_not_hiding(const Outline& outline, size_t place) {
  const std::string& name = outline.queries[place].name;
  for (const WithQuery& earlier : std::span(outline.queries).first(place)) {
    sql::TokenReader tokens(earlier.is_write ? "" : earlier.body);
    while (tokens.token().kind != sql::Token::Kind::end) {
      const sql::Token token = tokens.advance();
      if (!token.is("from") && !token.is("join")) continue;
      const std::optional<Destination> read = read_destination(tokens);
      if (!read || !read->schema.empty() || !sql::equal_ignoring_case(read->name, name)) continue;
      sql::raise(
          sql::refuse(sql::Condition::feature_not_supported,
                      R"(WITH query "{}" reads "{}" before a write of that name; rename the write)",
                      earlier.name, name));
    }
  }
}

/// Runs the writes of a WITH in order, and then the main statement. In PostgreSQL none of them sees
/// the others' changes, so here none may read what an earlier one changes.
class Chain final : public row_plans::Statement {
 public:
  Chain(row_plans::Machine& machine, std::string_view text, const Outline& outline,
        row_plans::Scope& scope) {
    ScopeLayer layer(scope);
    for (size_t place = 0; place < outline.queries.size(); ++place) {
      const WithQuery& query = outline.queries[place];
      if (!query.is_write) continue;
      check_not_hiding(outline, place);
      if (std::ranges::any_of(outline_of(query.body).queries, &WithQuery::is_write)) {
        sql::raise(sql::refuse(
            sql::Condition::feature_not_supported,
            "WITH clause containing a data-modifying statement must be at the top level"));
      }
      Link& link =
          links_.emplace_back(add(machine, part_of_chain(text, outline, place), layer), machine);
      link.table = {link.write->columns, &link.rows};
      if (query.columns.size() > link.table.columns.size()) {
        sql::raise(
            sql::refuse(sql::Condition::invalid_column_reference,
                        R"(WITH query "{}" has {} columns available but {} columns specified)",
                        query.name, link.table.columns.size(), query.columns.size()));
      }
      for (size_t column = 0; column < query.columns.size(); ++column)
        link.table.columns[column].name = query.columns[column];
      layer.add_table(query.name, link.table);
    }
    main_ = add(machine, part_of_chain(text, outline, outline.queries.size()), layer);
    command = main_->command;
    columns = main_->columns;
    is_literal = main_->is_literal;
  }

  uint64_t run(const row_plans::RowSink& sink) override {
    const absl::Cleanup release = [this] {
      for (Link& link : links_) link.returned.clear();
    };
    for (Link& link : links_) {
      link.write->run([&link](rows::RowView row) {
        link.returned.add(row);
        return true;
      });
      link.rows = link.returned.values();
    }
    return main_->run(sink);
  }

 private:
  struct Link {
    Link(row_plans::StatementPointer compiled, row_plans::Machine& machine)
        : write(std::move(compiled)), returned(machine) {}

    row_plans::StatementPointer write;
    RowBuffer returned;
    rows::RowView rows;
    row_plans::RowTable table;
  };

  row_plans::StatementPointer add(row_plans::Machine& machine, const std::string& text,
                                  row_plans::Scope& scope) {
    row_plans::StatementPointer part = compile(machine, text, scope);
    for (const row_plans::Footprint::Access& access : footprint.accesses) {
      if (access.writes == 0 || !reads(part->footprint, access.relation)) continue;
      sql::raise(sql::Failure{sql::Condition::feature_not_supported,
                              R"(")" + row_plans::find_relation(machine, access.relation).name +
                                  R"(" cannot be read after a write to it within the same WITH)",
                              "Read what that write returns, or use several statements."});
    }
    footprint.add(part->footprint);
    plan += part->plan;
    return part;
  }

  std::deque<Link> links_;
  row_plans::StatementPointer main_;
};

}  // namespace

std::string part_of_chain(std::string_view text, const Outline& outline, size_t place) {
  check_count(std::ranges::count(outline.queries, true, &WithQuery::is_write), max_chained_writes,
              "writes in WITH");
  const std::string_view body =
      place < outline.queries.size() ? outline.queries[place].body : outline.main;
  std::string part(body.end() - text.begin(), ' ');
  const auto keep = [&](std::string_view piece) {
    std::ranges::copy(piece, part.begin() + (piece.begin() - text.begin()));
  };
  bool has_queries = false;
  for (const WithQuery& query : std::span(outline.queries).first(place)) {
    if (query.is_write) continue;
    const bool is_first = !std::exchange(has_queries, true);
    keep(query.definition.substr(is_first && query.definition.starts_with(',') ? 1 : 0));
  }
  if (has_queries) keep(outline.with);
  keep(body);
  return part;
}

row_plans::StatementPointer compile_chain(row_plans::Machine& machine, std::string_view text,
                                          const Outline& outline, row_plans::Scope& scope) {
  return std::make_unique<Chain>(machine, text, outline, scope);
}

}  // namespace weir::row_writes
