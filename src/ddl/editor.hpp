#pragma once

#include <set>

#include "ddl/errors.hpp"
#include "ddl/names.hpp"
#include "ddl/statement.hpp"
#include "ddl/syntax.hpp"
#include "reactions/processor.hpp"

namespace weir::ddl {

using tables::Column;
using tables::Definitions;
using tables::DefinitionsHandle;
using tables::Index;
using tables::ObjectId;
using tables::Routine;
using tables::RoutineHandle;
using tables::Sequence;
using tables::SequenceHandle;
using tables::Table;
using tables::TableHandle;
using tables::Trigger;
using tables::TriggerHandle;

/// As in `TABLE`.
[[nodiscard]] std::string_view word_for(ObjectKind kind);
[[nodiscard]] inline bool is_routine(ObjectKind kind) {
  return kind >= ObjectKind::function && kind <= ObjectKind::routine;
}

/// What has a name that tables, windows, indexes, sequences, streams and views share.
struct Relation {
  /// Absent for a stream and a view.
  std::optional<ObjectKind> kind;
  /// For an index, its table.
  TableHandle table;
  SequenceHandle sequence;
  streams::StreamHandle stream;
};

/// One statement's way to the definitions of its transaction. Failures are raised.
class Editor {
 public:
  Editor(Context& context, std::string command_tag)
      : tag(std::move(command_tag)), context_(context) {}

  std::string tag;

  [[nodiscard]] Context& context() const { return context_; }
  [[nodiscard]] row_plans::Machine& machine() const { return context_.processor.machine(); }
  [[nodiscard]] tables::Transaction& transaction() const { return machine().transaction(); }
  [[nodiscard]] streams::Streams& streams() const { return transaction().database().streams(); }
  [[nodiscard]] ObjectId new_id() const { return transaction().database().new_id(); }

  /// As they are now. A later change leaves these as they were.
  [[nodiscard]] DefinitionsHandle definitions() const { return transaction().definitions(); }
  /// Nothing that was compiled before may be used afterwards.
  void change(const std::function<void(Definitions&)>& edit);
  TableHandle put(Table table);
  SequenceHandle put(Sequence sequence);
  RoutineHandle put(Routine routine);
  TriggerHandle put(Trigger trigger);

  /// Has `finish` check the triggers that may reach a table or a routine of this name.
  void touch(const std::string& name) { touched_.insert(name); }
  void finish();

  void notify(sql::Failure notice) const;
  /// Raises the failure, or if `skips`, makes it the notice of IF [NOT] EXISTS.
  void refuse_or_skip(bool skips, Condition condition, const std::string& message) const;

  /// Where to look for the name.
  [[nodiscard]] std::vector<std::string> schemas_for(const Name& name) const;
  [[nodiscard]] std::optional<Relation> find(const Name& name) const;
  /// Raises 42P01 or 42809 unless it is of this kind. With `if_exists` it may give nothing.
  [[nodiscard]] std::optional<Relation> find(const Name& name, ObjectKind kind,
                                             bool if_exists = false) const;
  [[nodiscard]] TableHandle table(const Name& name) const {
    return find(name, ObjectKind::table)->table;
  }

  /// The name, with the schema in which something new of that name belongs.
  [[nodiscard]] Name place(const Name& name) const;
  /// Raises 42P07 if a relation has the name, or with `if_not_exists`, gives false.
  bool check_free(const Name& placed, bool if_not_exists = false) const;

 private:
  [[nodiscard]] bool has_schema(const std::string& schema) const;

  Context& context_;
  std::set<std::string> touched_;
  std::set<state::SpaceId> abandoned_;
};

/// A type that can be stored. Raises 42704 if there is none of that name.
[[nodiscard]] rows::Type type_named(std::string_view text);
/// Raises 42704 unless it is the one user.
void check_owner(const std::string& role);

}  // namespace weir::ddl
