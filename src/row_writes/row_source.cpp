#include "row_writes/row_source.hpp"

#include "dialect/duckdb_errors.hpp"
#include "dialect/syntax.hpp"
#include "row_plans/compile.hpp"
#include "row_writes/set_list.hpp"
#include "rows/vectors.hpp"

namespace weir::row_writes {
namespace {

std::optional<row_plans::Variable> variable_in(duckdb::ParsedExpression& item,
                                               row_plans::Scope& scope) {
  if (const auto* name = sql::as<duckdb::ColumnRefExpression>(item))
    return scope.variable(name->column_names);
  const std::optional<size_t> index = parameter_in(item);
  return index ? scope.parameter(*index) : std::nullopt;
}

/// The value of a literal. The parser makes TRUE a cast.
std::optional<duckdb::Value> literal_in(duckdb::ParsedExpression& item) {
  if (const auto* constant = sql::as<duckdb::ConstantExpression>(item)) return constant->value;
  const auto* cast = sql::as<duckdb::CastExpression>(item);
  if (cast == nullptr || cast->cast_type != duckdb::LogicalType::BOOLEAN) return std::nullopt;
  const auto* letter = sql::as<duckdb::ConstantExpression>(*cast->child);
  const std::string text = letter != nullptr ? letter->value.ToString() : "";
  return text == "t" || text == "f" ? std::optional(duckdb::Value::BOOLEAN(text == "t"))
                                    : std::nullopt;
}

}  // namespace

RowSource::RowSource(row_plans::Machine& machine, WriteTree& tree, std::string_view text,
                     row_plans::Scope& scope)
    : listed_count_(tree.values.size()), collected_(machine) {
  if (tree.query) {
    query_ = row_plans::compile_query(machine, std::move(tree.query), text, scope);
    width_ = query_->columns.size();
    for (size_t column = 0; column < width_; ++column)
      cells_.push_back({.kind = Cell::Kind::selected, .column = column});
  } else {
    width_ = tree.values.front().size();
    cells_.reserve(listed_count_ * width_);
    Expressions selected;
    for (Expressions& row : tree.values) {
      for (sql::ExpressionSlot& item : row)
        cells_.push_back(read_cell(std::move(item), scope, selected));
    }
    if (const size_t count = selected.size(); count > 0) {
      query_ = row_plans::compile_query(machine, tree.select(std::move(selected), nullptr, nullptr),
                                        text, scope);
      check_width(*query_, count);
    }
  }
  for (Cell& cell : cells_) {
    if (cell.kind != Cell::Kind::selected) continue;
    cell.type = number_of(query_->columns[cell.column].type);
    cell.is_literal = query_->is_literal[cell.column];
  }
}

auto RowSource::read_cell(sql::ExpressionSlot item, row_plans::Scope& scope, Expressions& selected)
    -> Cell {
  if (is_default(*item)) return {};
  if (const std::optional<duckdb::Value> literal = literal_in(*item)) {
    const duckdb::LogicalType type =
        literal->IsNull() ? duckdb::LogicalType::VARCHAR : literal->type();
    return {.kind = Cell::Kind::constant,
            .is_literal = type == duckdb::LogicalType::VARCHAR,
            .type = number_of(rows::Type::of(type)),
            .column = constants_.size(),
            .value = &constants_.emplace_back(rows::to_datum(*literal))};
  }
  if (const std::optional<row_plans::Variable> variable = variable_in(*item, scope)) {
    return {
        .kind = Cell::Kind::variable, .type = number_of(variable->type), .value = variable->cell};
  }
  selected.push_back(nameless(std::move(item)));
  return {.kind = Cell::Kind::selected, .column = selected.size() - 1};
}

uint32_t RowSource::number_of(const rows::Type& type) {
  const size_t number = std::ranges::find(types_, type) - types_.begin();
  if (number == types_.size()) types_.push_back(type);
  return static_cast<uint32_t>(number);
}

void RowSource::connect_place(size_t place, Intake& intake) {
  // Null where the default takes the value's place.
  std::map<std::pair<uint32_t, bool>, const Conversion*> made;
  for (size_t index = place; index < cells_.size(); index += width_) {
    Cell& cell = cells_[index];
    if (cell.kind != Cell::Kind::use_default) {
      const auto [found, is_new] = made.try_emplace({cell.type, cell.is_literal});
      if (is_new) {
        auto conversion =
            intake.conversion(place, {types_[cell.type], cell.is_literal, listed_count_ <= 1});
        if (conversion) found->second = &conversions_.emplace_back(*std::move(conversion));
      }
      cell.conversion = found->second;
    }
    if (cell.conversion == nullptr) {
      cell.kind = Cell::Kind::use_default;
      intake.need_default(place);
    } else if (cell.kind == Cell::Kind::constant && misfit_ == nullptr) {
      if (std::optional<rows::Datum> converted = cell.conversion->fold(*cell.value)) {
        constants_[cell.column] = *std::move(converted);
        cell.conversion = nullptr;
      } else {
        misfit_ = &cell;
      }
    }
  }
}

void RowSource::connect(Intake& intake, row_plans::Footprint& footprint) {
  std::vector<const rows::Datum*> variables(width_);
  for (size_t place = 0; place < width_; ++place) {
    connect_place(place, intake);
    if (cells_[place].kind == Cell::Kind::variable) variables[place] = cells_[place].value;
    for (size_t index = place; index < cells_.size(); index += width_) {
      if (cells_[index].value != variables[place]) variables[place] = nullptr;
    }
  }
  intake.complete(footprint, variables);
}

size_t RowSource::collect() {
  if (misfit_ != nullptr) (*misfit_->conversion)(*misfit_->value);
  if (!query_) return listed_count_;
  const uint64_t count = query_->run(keep_);
  if (listed_count_ == 0) return count;
  if (count == 1) return listed_count_;
  sql::raise(sql::Failure{sql::Condition::feature_not_supported,
                          "set-returning functions are not allowed in VALUES",
                          "Use INSERT ... SELECT."});
}

void RowSource::fill(size_t row, Intake& intake) const {
  const bool is_listed = listed_count_ > 0;
  const Cell* const cells = cells_.data() + (is_listed ? row * width_ : 0);
  const rows::Datum* const selected = collected_.values().data() + (is_listed ? 0 : row * width_);
  for (size_t place = 0; place < width_; ++place) {
    const Cell& cell = cells[place];
    if (cell.kind == Cell::Kind::use_default) {
      intake.cell(place) = intake.default_at(place);
      continue;
    }
    const rows::Datum& value =
        cell.kind == Cell::Kind::selected ? selected[cell.column] : *cell.value;
    intake.cell(place) = cell.conversion != nullptr ? (*cell.conversion)(value) : value;
  }
}

}  // namespace weir::row_writes
