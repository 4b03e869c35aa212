#include "row_writes/scope_layer.hpp"

#include <algorithm>

#include "dialect/duckdb_errors.hpp"
#include "dialect/lexer.hpp"

namespace weir::row_writes {

using row_plans::Variable;

ScopeLayer::ScopeLayer(row_plans::Scope& outer) : outer_(outer) {
  conflict = outer.conflict;
  search_path = outer.search_path;
}

void ScopeLayer::add_table(std::string name, const row_plans::RowTable& table) {
  tables_.emplace_back(std::move(name), &table);
}

void ScopeLayer::set_record(std::string name, std::span<const rows::Field> fields,
                            const rows::Datum* cells) {
  record_name_ = std::move(name);
  for (const rows::Field& field : fields) fields_.push_back({field, cells++});
}

bool ScopeLayer::names_record(const std::string& name) const {
  return !record_name_.empty() && sql::equal_ignoring_case(name, record_name_);
}

std::optional<Variable> ScopeLayer::variable(std::span<const std::string> name) {
  // The table's hidden key is never a field of a record that has the table's name.
  if (name.size() > 1 && name.back() == "_row") return std::nullopt;
  if (name.size() != 2 || !names_record(name.front())) return outer_.variable(name);
  const auto found = sql::find_named(fields_, name.back());
  if (found != fields_.end()) return *found;
  sql::raise(sql::refuse(sql::Condition::undefined_column, "column {}.{:.249} does not exist",
                         record_name_, name.back()));
}

std::optional<std::vector<Variable>> ScopeLayer::record(std::span<const std::string> name) {
  if (name.size() == 1 && names_record(name.front())) return fields_;
  return outer_.record(name);
}

const rows::Datum* ScopeLayer::record_is_absent(std::span<const std::string> name) {
  return name.size() == 1 && names_record(name.front()) ? nullptr : outer_.record_is_absent(name);
}

std::optional<Variable> ScopeLayer::parameter(size_t index) { return outer_.parameter(index); }

const row_plans::RowTable* ScopeLayer::table(const std::string& name) {
  for (const auto& [own, table] : tables_) {
    if (!sql::equal_ignoring_case(own, name)) continue;
    if (!table->columns.empty()) return table;
    sql::raise(sql::refuse(sql::Condition::feature_not_supported,
                           R"(WITH query "{}" does not have a RETURNING clause)", own));
  }
  return outer_.table(name);
}

bool reads(const row_plans::Footprint& footprint, tables::RelationId relation) {
  return std::ranges::any_of(footprint.accesses, [&](const row_plans::Footprint::Access& access) {
    return access.relation == relation && access.writes == 0 && !access.is_check;
  });
}

}  // namespace weir::row_writes
