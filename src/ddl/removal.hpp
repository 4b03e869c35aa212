#pragma once

#include "ddl/editor.hpp"

namespace weir::ddl {

/// Drops things, with what belongs to them. What else depends on them is dropped too if it
/// cascades, and otherwise raises 2BP01. Whatever has gone already is passed over.
class Removal {
 public:
  Removal(Editor& editor, bool cascades) : editor_(editor), cascades_(cascades) {}

  /// They may depend on each other.
  void drop_tables(const std::vector<TableHandle>& tables);
  /// A derived stream only loses its query.
  void drop_view(const tables::View& view);
  /// Those that read the relation, or with `column`, that column of it. Some may be `spared`.
  void drop_readers(tables::RelationId relation, const std::string& needed,
                    const std::string& column = {}, const std::set<ObjectId>& spared = {});
  void drop_column(ObjectId table, const std::string& name);
  void drop_index(ObjectId table, const std::string& name);
  void drop_sequence(const Sequence& sequence);
  void drop_routine(const Routine& routine);
  void drop_trigger(const Trigger& trigger);

  /// Both are as in `table orders`.
  void note_dependent(const std::string& dependent, const std::string& needed);
  /// Sends the notice of what it has cascaded to.
  void finish() const;

 private:
  /// Says whether an expression of a table needs what is being dropped.
  using Needs = std::function<bool(const Table&, const std::string&)>;
  void drop_expressions(const std::string& needed, const Needs& needs);
  void drop_foreign_keys(ObjectId parent, const std::string& needed,
                         const std::function<bool(const Table&, const tables::ForeignKey&)>& needs);
  void drop_users_of_column(const Table& table, size_t place, const std::string& needed);

  Editor& editor_;
  const bool cascades_;
  std::vector<std::string> cascaded_;
};

}  // namespace weir::ddl
