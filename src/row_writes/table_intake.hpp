#pragma once

#include "row_writes/intake.hpp"
#include "row_writes/table_writer.hpp"
#include "row_writes/upsert.hpp"

namespace weir::row_writes {

class TableIntake final : public Intake {
 public:
  /// `given` has the column of each place.
  TableIntake(row_plans::Machine& machine, const row_plans::Relation& relation,
              std::vector<size_t> given, InsertClauses::Overriding overriding,
              std::unique_ptr<Upsert> upsert = nullptr);

  std::optional<Conversion> conversion(size_t place, const Origin& origin) override;
  void need_default(size_t place) override { writer_.need_default(given_[place]); }
  void complete(row_plans::Footprint& footprint,
                std::span<const rows::Datum* const> variables) override;

  void begin() override { writer_.begin(); }
  const rows::Datum& default_at(size_t place) override { return writer_.default_of(given_[place]); }
  std::optional<rows::RowView> add() override;
  void end() override { writer_.end(); }
  void release() override;

 private:
  row_plans::Machine& machine_;
  const tables::TableHandle table_;
  const InsertClauses::Overriding overriding_;
  const std::unique_ptr<Upsert> upsert_;
  TableWriter writer_;
  std::vector<size_t> omitted_;
  /// Those whose conversion may give a value of another lane.
  std::vector<size_t> altered_places_;
};

}  // namespace weir::row_writes
