#include "row_plans/table_scan.hpp"

#include "tables/reader.hpp"

namespace weir::row_plans {
namespace {

std::string scan_label(const tables::Table& table, const SearchPlan& plan) {
  const tables::Index& index = table.indexes[plan.index];
  std::string searched;
  const auto add = [&](size_t part, std::string_view comparison) {
    searched += searched.empty() ? " (" : ", ";
    searched += table.columns[*index.parts[part].column].name + ' ' + std::string(comparison);
  };
  for (size_t part = 0; part < plan.equal.size(); ++part) add(part, "=");
  if (plan.least.value) add(plan.equal.size(), ">");
  if (plan.greatest.value) add(plan.equal.size(), "<");
  if (!searched.empty()) searched += ')';
  if (searched.empty() && !plan.is_ordered) return "Seq Scan on " + table.name;
  return std::string(plan.is_backward ? "Index Scan Backward" : "Index Scan") + " using " +
         index.name + " on " + table.name + searched;
}

class TableScan final : public Operator {
 public:
  TableScan(Runtime& runtime, const tables::TableHandle& table, SearchPlan plan,
            std::span<rows::Datum> cells)
      : transaction_(runtime.transaction),
        view_(table->is_view ? table.get() : nullptr),
        plan_(std::move(plan)),
        cells_(cells),
        reader_(table),
        equal_(plan_.equal.size()),
        partition_key_(plan_.partition_key.size()),
        search_{.index = plan_.index,
                .equal = equal_,
                .least = {.is_included = plan_.least.is_included},
                .greatest = {.is_included = plan_.greatest.is_included},
                .is_backward = plan_.is_backward} {
    const tables::Index& index = table->indexes[plan_.index];
    is_single_ = index.is_unique && equal_.size() == index.parts.size();
    for (const size_t column : table->partition_key)
      partition_types_.push_back(table->columns[column].type.logical);
    text = describe(scan_label(*table, plan_));
  }

  bool produce(Emit emit) override {
    for (size_t part = 0; part < equal_.size(); ++part)
      equal_[part] = plan_.equal[part]->evaluate();
    if (plan_.least.value) search_.least.value = &plan_.least.value->evaluate();
    if (plan_.greatest.value) search_.greatest.value = &plan_.greatest.value->evaluate();
    if (!partition_key_.empty() && !choose_lane()) return true;
    if (view_ != nullptr) transaction_.check_view(*view_);
    reader_.open(transaction_.draft(), search_);
    while (reader_.next(cells_)) {
      transaction_.poll();
      if (!emit()) return false;
      if (is_single_) break;
    }
    return true;
  }

 private:
  /// False if no row can match.
  bool choose_lane() {
    for (size_t part = 0; part < partition_key_.size(); ++part) {
      partition_key_[part] = plan_.partition_key[part]->evaluate();
      if (partition_key_[part].is_null()) return false;
    }
    search_.lanes = state::Lanes().set(tables::lane_for(partition_key_, partition_types_).value);
    return true;
  }

  tables::Transaction& transaction_;
  const tables::Table* const view_;
  const SearchPlan plan_;
  const std::span<rows::Datum> cells_;
  tables::Reader reader_;
  rows::Row equal_;
  rows::Row partition_key_;
  std::vector<duckdb::LogicalType> partition_types_;
  tables::Search search_;
  bool is_single_ = false;
};

}  // namespace

OperatorPointer scan_table(Runtime& runtime, const tables::TableHandle& table, SearchPlan search,
                           std::span<rows::Datum> cells) {
  return std::make_unique<TableScan>(runtime, table, std::move(search), cells);
}

}  // namespace weir::row_plans
