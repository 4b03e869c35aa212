#include "sql/recent_statements.hpp"

#include "sql/mentions.hpp"
#include "sql/row_statement.hpp"
#include "sql/statement_shape.hpp"
#include "sql/workspace.hpp"
#include "tables/database.hpp"

namespace weir::sql {
namespace {

constexpr size_t max_entries = 32;
constexpr size_t max_text_bytes = 2 * kib;

/// Only a literal shows that the rows wanted are in such an index.
bool mentions_partial_index(std::string_view text, const tables::Definitions& definitions) {
  const Mentions mentions(text);
  return std::ranges::any_of(definitions.tables, [&](const auto& entry) {
    return mentions.has(entry.second->name) &&
           !std::ranges::all_of(entry.second->indexes, &std::string::empty,
                                &tables::Index::predicate);
  });
}

/// Other types have spellings that only a literal may use.
bool takes_any_string(Type type) {
  return type == Type::text || type == Type::varchar || type == Type::uuid;
}

/// Makes it as good as new, unless a portal still has it.
bool renew(const StatementHandle& statement) {
  if (statement.use_count() != 1) return false;
  statement->columns.reset();
  return true;
}

}  // namespace

bool RecentStatements::applies_to(std::string_view text) {
  const tables::Database* const database = workspace_.engine().services().tables;
  if (database == nullptr || text.size() > max_text_bytes || !workspace_.check_usable())
    return false;
  Basis now{workspace_.tables().definitions(), workspace_.settings(),
            database->streams().catalog_version(), database->registry().change_count()};
  if (now != basis_) {
    entries_.clear();
    seen_.clear();
    basis_ = std::move(now);
  }
  return !basis_.definitions->tables.empty() || !basis_.definitions->routines.empty();
}

auto RecentStatements::find(std::string_view text, const Declared& declared, bool is_shape)
    -> Entry* {
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.text == text && entry.declared == declared && entry.is_shape == is_shape;
  });
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return &*found;
}

auto RecentStatements::add(Entry entry) -> Entry& {
  if (entries_.size() == max_entries) entries_.pop_back();
  return entries_.emplace_front(std::move(entry));
}

Outcome<StatementHandle> RecentStatements::prepare(std::string_view text, Declared declared) {
  if (!applies_to(text)) return prepare_(text, std::move(declared));
  if (const Entry* known = find(text, declared, false)) {
    if (!renew(known->statement)) return prepare_(text, std::move(declared));
    return known->statement;
  }
  WEIR_LET(statement, prepare_(text, declared));
  if (is_for_rows(workspace_, *statement))
    add({std::string(text), std::move(declared), false, statement});
  return statement;
}

StatementHandle RecentStatements::find_like(std::string_view text) {
  if (!applies_to(text) || !check_utf8(text)) return nullptr;
  std::optional<Shape> shape = shape_of(text);
  if (!shape) return nullptr;
  const Entry* entry = find(shape->text, shape->types, true);
  if (entry == nullptr) {
    // Binding with parameters costs more, and would be wasted on a shape that soon gives way.
    if (seen_.size() == max_entries) seen_.clear();
    const size_t hash = absl::HashOf(shape->text);
    if (seen_.erase(hash) == 0) {
      seen_.insert(hash);
      return nullptr;
    }
    entry = &add({shape->text, shape->types, true, prepare_shape(shape->text, shape->types)});
  }
  const StatementHandle& statement = entry->statement;
  if (!renew(statement) || !runs_on_rows(workspace_, *statement, shape->values)) return nullptr;
  statement->literals = std::move(shape->values);
  statement->set_text(text);
  return statement;
}

StatementHandle RecentStatements::prepare_shape(std::string_view text, const Declared& declared) {
  const StatementHandle statement = prepare_(text, declared).value_or(nullptr);
  if (!statement || !is_for_rows(workspace_, *statement)) return nullptr;
  if (!declared.empty() && mentions_partial_index(text, *basis_.definitions)) return nullptr;
  for (size_t place = 0; place < declared.size(); ++place) {
    if (!declared[place] && !takes_any_string(statement->parameter_types[place])) return nullptr;
  }
  // So that a query which DuckDB runs is not tried on rows twice.
  return runs_on_rows(workspace_, *statement, {}) ? statement : nullptr;
}

}  // namespace weir::sql
