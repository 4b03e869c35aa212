#pragma once

#include "row_plans/statement.hpp"

namespace weir::row_writes {

/// A scope with some more tables, and perhaps one more record, which hide those of their names.
class ScopeLayer final : public row_plans::Scope {
 public:
  explicit ScopeLayer(row_plans::Scope& outer);

  /// The table must outlive the layer. One without columns stands for a write that returns none.
  void add_table(std::string name, const row_plans::RowTable& table);
  /// The cells are in the order of the fields.
  void set_record(std::string name, std::span<const rows::Field> fields, const rows::Datum* cells);

  std::optional<row_plans::Variable> variable(std::span<const std::string> name) override;
  std::optional<std::vector<row_plans::Variable>> record(
      std::span<const std::string> name) override;
  const rows::Datum* record_is_absent(std::span<const std::string> name) override;
  std::optional<row_plans::Variable> parameter(size_t index) override;
  const row_plans::RowTable* table(const std::string& name) override;

 private:
  [[nodiscard]] bool names_record(const std::string& name) const;

  row_plans::Scope& outer_;
  std::vector<std::pair<std::string, const row_plans::RowTable*>> tables_;
  std::string record_name_;
  std::vector<row_plans::Variable> fields_;
};

/// Whether a query does, leaving foreign keys aside.
[[nodiscard]] bool reads(const row_plans::Footprint& footprint, tables::RelationId relation);

}  // namespace weir::row_writes
