#include <absl/strings/str_join.h>

#include "dialect/conversion.hpp"
#include "dialect/query.hpp"
#include "dialect/syntax.hpp"
#include "row_writes/statements.hpp"

namespace weir::row_writes {
namespace {

/// Rewrites one write as queries that have its parameters.
class ParameterQueries {
 public:
  ParameterQueries(row_plans::Machine& machine, const std::string& text,
                   std::span<std::optional<sql::Type>> types)
      : types_(types),
        tree_(WriteTree::parse(text)),
        relation_(row_plans::find_relation(machine, tree_.clauses.destination.schema,
                                           tree_.clauses.destination.name, row_plans::Scope())) {}

  /// The last has the columns of RETURNING.
  std::vector<std::string> take() {
    if (tree_.verb == Verb::insert) add_source();
    Expressions items;
    for (SetItem& item : tree_.set) {
      keep(std::move(item.value),
           relation_.columns[column_named(relation_, item.column)].type.logical, items);
    }
    if (tree_.where)
      items.push_back(
          sql::call("if", std::move(tree_.where), sql::text_constant(""), sql::text_constant("")));
    if (tree_.on_conflict == WriteTree::OnConflict::do_update) {
      sql::TableSlot excluded = tree_.reference_to(relation_);
      excluded->alias = "excluded";
      add(std::move(items), cross_join(tree_.reference_to(relation_), std::move(excluded)));
      add(std::move(tree_.returning), tree_.reference_to(relation_));
    } else {
      sql::TableSlot from = tree_.take_joined(relation_);
      add(std::move(items), from->Copy());
      add(std::move(tree_.returning), std::move(from));
    }
    return std::move(queries_);
  }

 private:
  /// Whether the item is a parameter, perhaps cast, whose type is now known.
  bool settle(duckdb::ParsedExpression& item, const duckdb::LogicalType& column) {
    const auto* cast = sql::as<duckdb::CastExpression>(item);
    const std::optional<size_t> index = parameter_in(cast != nullptr ? *cast->child : item);
    if (!index || *index >= types_.size()) return false;
    std::optional<sql::Type>& type = types_[*index];
    if (type) return true;
    if (cast == nullptr) {
      type = sql::client_type(column);
    } else if (const sql::Outcome<rows::Type> written =
                   rows::Type::parse(cast->cast_type.ToString())) {
      type = sql::client_type(written->logical);
    }
    return type.has_value();
  }

  void keep(sql::ExpressionSlot item, const duckdb::LogicalType& column, Expressions& items) {
    if (settle(*item, column) || (!item->HasParameter() && !item->HasSubquery())) return;
    items.push_back(nameless(std::move(item)));
  }

  void add_source() {
    const std::vector<duckdb::LogicalType> types = tree_.given_types(relation_);
    const auto type_at = [&](size_t place) {
      return place < types.size() ? types[place] : duckdb::LogicalType::VARCHAR;
    };
    Expressions items;
    for (Expressions& row : tree_.values) {
      for (size_t place = 0; place < row.size(); ++place)
        keep(std::move(row[place]), type_at(place), items);
    }
    add(std::move(items), nullptr);
    if (!tree_.query) return;
    if (auto* select = dynamic_cast<duckdb::SelectNode*>(tree_.query->node.get())) {
      for (size_t place = 0; place < select->select_list.size(); ++place) {
        if (sql::as<duckdb::StarExpression>(*select->select_list[place]) != nullptr) break;
        settle(*select->select_list[place], type_at(place));
      }
    }
    queries_.push_back(tree_.query->ToString());
  }

  void add(Expressions items, sql::TableSlot from) {
    if (items.empty()) items.push_back(sql::text_constant(""));
    queries_.push_back(tree_.select(std::move(items), std::move(from), nullptr)->ToString());
  }

  const std::span<std::optional<sql::Type>> types_;
  WriteTree tree_;
  const row_plans::Relation relation_;
  std::vector<std::string> queries_;
};

}  // namespace

std::string query_of_parameters(row_plans::Machine& machine, const std::string& text,
                                std::span<std::optional<sql::Type>> types) {
  const auto is_settled = [&] { return !std::ranges::contains(types, std::optional<sql::Type>()); };
  std::string respelt = text;
  sql::respell_for_parser(respelt);
  const Outline outline = outline_of(respelt);
  if (outline.verb == Verb::truncate || is_settled()) return {};
  // Each write of a WITH gives way to a query with the columns that it returns.
  std::vector<std::string> parts;
  const auto add_write = [&](size_t place) {
    const std::vector<std::string> queries =
        ParameterQueries(machine, part_of_chain(respelt, outline, place), types).take();
    parts.insert(parts.end(), queries.begin(), queries.end());
    return queries.back();
  };
  std::string with(outline.with);
  for (size_t place = 0; place < outline.queries.size(); ++place) {
    const WithQuery& query = outline.queries[place];
    with.append(query.definition.begin(), query.body.begin());
    with.append(query.is_write ? add_write(place) : query.body).append(")");
  }
  if (outline.verb == Verb::other) {
    parts.emplace_back(outline.main.substr(0, outline.main.find_last_not_of("; \t\r\n") + 1));
  } else {
    add_write(outline.queries.size());
  }
  if (is_settled()) return {};
  return with + " SELECT 1 FROM (" + absl::StrJoin(parts, "\n), (") + "\n)";
}

}  // namespace weir::row_writes
