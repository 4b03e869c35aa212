#pragma once

#include "ddl/editor.hpp"

/// The expressions that a table's definition keeps as text. Failures are raised.
namespace weir::ddl {

/// A table's visible columns, as variables that read `row`.
class RowScope final : public row_plans::Scope {
 public:
  explicit RowScope(const Table& table) : row(table.columns.size()), table_(table) {}

  std::optional<row_plans::Variable> variable(std::span<const std::string> name) override;

  rows::Row row;

 private:
  const Table& table_;
};

enum class Use { default_value, generated, check, index_part, index_predicate, conversion };

/// Checks an expression for its use, and gives its stored form, which means the same in any session
/// and after the table is renamed. `column` is the one that takes its value, if any does.
[[nodiscard]] std::string settle(Editor& editor, const Table& table, std::string text, Use use,
                                 const Column* column = nullptr);
/// Raises 0A000 if it has one. `place` is as in `check constraint`.
void check_no_subquery(const std::string& text, std::string_view place);

/// The rest of these take stored forms, or nothing. In a trigger's WHEN, columns follow NEW or OLD.
enum class Columns { bare, of_records };

/// The places of the columns that it reads, each once.
[[nodiscard]] std::vector<size_t> columns_read(const Table& table, const std::string& text,
                                               Columns columns = Columns::bare);
[[nodiscard]] std::string with_column_renamed(const std::string& text, const std::string& from,
                                              const std::string& to,
                                              Columns columns = Columns::bare);

[[nodiscard]] std::string call_of_nextval(const Sequence& sequence);
[[nodiscard]] bool uses(const std::string& text, const Sequence& sequence);
[[nodiscard]] std::string with_sequence_renamed(const std::string& text, const Sequence& from,
                                                const Sequence& to);
/// This goes by the name alone, and the next by the overload.
[[nodiscard]] bool mentions_call(const std::string& text, const std::string& function);
[[nodiscard]] bool calls(Editor& editor, const Table& table, const std::string& text,
                         const Routine& routine);

/// What PostgreSQL calls an index's part in the index's default name.
[[nodiscard]] std::string name_of_expression(const std::string& text);

/// Visits each of them, empty ones too.
void for_each_expression(Table& table, const std::function<void(std::string&)>& visit);

}  // namespace weir::ddl
