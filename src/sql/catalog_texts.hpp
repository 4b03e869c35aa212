#pragma once

#include "sql/relations.hpp"

/// Definitions as SQL, in the forms that PostgreSQL's `pg_get_` functions give.
namespace weir::sql {

/// A parameter as a routine's signature lists it.
struct ListedParameter {
  /// As `proargmodes` has it.
  char mode;
  const rows::Field* field;
  std::string default_expression;
};
/// A function's OUT parameters come last, as their places among the others are not kept.
[[nodiscard]] std::vector<ListedParameter> parameters_of(const tables::Routine& routine);
[[nodiscard]] uint32_t result_oid_of(const tables::Routine& routine);

[[nodiscard]] std::string part_text(const tables::Table& table, const tables::Index::Part& part);
[[nodiscard]] std::string_view action_text(tables::ForeignKey::Action action);
/// In the order in which PostgreSQL lists them.
[[nodiscard]] std::vector<std::string> event_words(const tables::Trigger& trigger);
[[nodiscard]] std::string_view timing_text(const tables::Trigger& trigger);
[[nodiscard]] std::string action_text(const Relations& relations, const tables::Trigger& trigger);

/// One aspect of the object with this id, if it has it: its `definition`, or in `brief` with no
/// schema that the search path finds; its `comment`, or that of the column at `place`; an index's
/// `part` at `place`; and a routine's `name`, `signature`, `arguments`, `identity` or `result`.
[[nodiscard]] std::optional<std::string> describe_object(const Relations& relations, int64_t oid,
                                                         std::string_view aspect, size_t place = 0);

/// Takes a name with its argument types, or alone if just one routine has it.
[[nodiscard]] std::optional<uint32_t> find_routine_oid(const Relations& relations,
                                                       std::string_view written);

}  // namespace weir::sql
