#pragma once

#include <map>

#include "row_writes/row_buffer.hpp"

namespace weir::row_writes {

/// Enforces foreign keys for one statement. As in PostgreSQL, that happens after its last change,
/// in the order of the changes, and what an action changes waits behind them.
class ForeignKeys {
 public:
  explicit ForeignKeys(row_plans::Machine& machine);
  ~ForeignKeys();

  /// One foreign key, with what enforces it.
  struct Link;
  struct Roles {
    size_t width = 0;
    std::vector<Link*> as_parent;
    std::vector<Link*> as_child;
  };
  /// Null if the table has none.
  [[nodiscard]] const Roles* roles_of(const tables::TableHandle& table);

  /// A row is empty where the change has none.
  void note(const Roles& roles, rows::RowView old_row, rows::RowView new_row);
  void enforce();
  /// Fires the AFTER triggers of the tables that actions have written.
  void end_actions();
  /// Forgets the run.
  void release();

 private:
  struct Action;
  struct Change {
    const Roles* roles = nullptr;
    bool has_old_row = false;
    bool has_new_row = false;
  };

  Link& link_of(const tables::TableHandle& child, size_t place);
  void enforce_on_parent(Link& link, rows::RowView old_row, rows::RowView new_row);
  Action& begin_action(Link& link, bool is_erasure);
  void act(Link& link, rows::RowView old_row, rows::RowView new_row);

  row_plans::Machine& machine_;
  std::map<std::pair<tables::ObjectId, size_t>, std::unique_ptr<Link>> links_;
  std::map<tables::ObjectId, Roles> roles_;

  std::vector<Change> changes_;
  RowBuffer changed_rows_;
  std::vector<Action*> begun_;
  rows::Row current_;
  RowBuffer children_;
};

/// Adds a write to the footprint, with what foreign keys then read and write.
void add_write(const tables::Definitions& definitions, const tables::Table& table,
               tables::Operations operations, std::span<const size_t> updated,
               const std::vector<const rows::Datum*>& partition_key, row_plans::Footprint& to);

}  // namespace weir::row_writes
