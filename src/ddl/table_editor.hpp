#pragma once

#include "ddl/editor.hpp"

namespace weir::ddl {

/// Changes one table, and keeps its rows and index entries in step. Each call ends by saving it.
class TableEditor {
 public:
  TableEditor(Editor& editor, ObjectId id)
      : table(*editor.definitions()->tables.at(id)), editor_(editor) {}
  /// A new table, which has only its hidden key.
  TableEditor(Editor& editor, const Name& placed);

  Table table;

  TableHandle save() { return editor_.put(table); }

  [[nodiscard]] std::optional<size_t> find_column(const std::string& name) const;
  /// Raises 42703 if there is none.
  [[nodiscard]] size_t place_of(const std::string& column) const;
  [[nodiscard]] bool has_constraint(const std::string& name) const;
  /// Raises unless a column can be given the name.
  void check_column_name(const std::string& name) const;

  /// These two do not save. The first adds a column to the definition, and the second, once the
  /// columns that it may read are there, gives it its default.
  void append_column(Column column);
  void declare_column(const ColumnSyntax& syntax);
  void give_default(const ColumnSyntax& syntax);

  void add_constraint(const Constraint& constraint);
  /// An empty name is chosen.
  void add_index(const IndexSyntax& syntax, std::string name, bool is_constraint = false);
  void add_primary_key(const IndexSyntax& syntax, std::string name);
  /// Leaves the rows to `refill`.
  void remove_primary_key();
  /// Raises unless the columns' types can be compared, and every row has its parent.
  void check_foreign_key(size_t foreign_key);

  /// A column's new value, from the columns of the former table.
  struct Computed {
    size_t column = 0;
    std::string expression;
  };
  /// Stores the rows again. The other columns keep the values that they had under their names.
  void refill(const TableHandle& former, const std::optional<Computed>& computed = {});

  void publish();
  /// Raises 0A000 if it is published, as its stream's name and keys must not change.
  void check_not_published(std::string_view action) const;

 private:
  [[nodiscard]] Index make_index(const IndexSyntax& syntax, std::string name,
                                 std::string_view label);
  [[nodiscard]] std::string constraint_name(std::string given, std::span<const std::string> columns,
                                            std::string_view label) const;
  void add_check(const Constraint& constraint);
  void add_foreign_key(const Constraint& constraint);

  Editor& editor_;
  bool may_have_rows_ = true;
};

/// Whether a foreign key to these columns of the index's table can rest on it.
[[nodiscard]] bool backs(const Index& index, std::span<const size_t> columns);

/// Gives each of the table's rows to `visit`, in `row`, until it says to stop. False if it did.
bool for_each_row(Editor& editor, const TableHandle& table, rows::Row& row,
                  const std::function<bool()>& visit);

}  // namespace weir::ddl
