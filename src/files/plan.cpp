#include "files/plan.hpp"

#include <algorithm>

#include "files/names.hpp"

namespace weir::files {
namespace {

using State = Destination::State;

/// One table's columns, and the place of each among the plan's unless it is ignored.
struct Match {
  std::vector<Column> columns;
  std::vector<std::optional<size_t>> targets;
};

class Planner {
 public:
  Planner(const Destination& destination, const Options& options)
      : destination_(destination),
        options_(options),
        columns_(destination.columns),
        index_(columns_) {
    if (destination.state == State::declared) return;
    // Inference widens, so only text has to stay what it is.
    for (Column& column : columns_) {
      if (column.type.kind != Kind::text) column.type = {};
    }
  }

  Result<Plan> plan(std::span<const std::unique_ptr<Table>> tables) {
    std::vector<Match> matches;
    for (const std::unique_ptr<Table>& table : tables) {
      WEIR_LET(found, match(*table));
      matches.push_back(std::move(found));
    }
    WEIR_TRY(apply_types());
    for (Column& column : columns_) {
      if (column.type.kind == Kind::unknown) column.type.kind = Kind::text;
    }
    Plan plan{.columns = columns_};
    for (size_t index = 0; index < tables.size(); ++index) {
      std::vector<Binding>& bindings = plan.bindings.emplace_back();
      for (size_t source = 0; source < matches[index].targets.size(); ++source) {
        const std::optional<size_t> target = matches[index].targets[source];
        if (!target) continue;
        WEIR_TRY(tables[index]->settle(bindings.emplace_back(source, columns_[*target])));
      }
    }
    return plan;
  }

 private:
  Result<Match> match(const Table& table) {
    Match found{.columns = table.columns()};
    WEIR_LET(is_ignored, find_ignored(table, found.columns));
    const std::optional<size_t> width = table.unnamed_width();
    const bool goes_by_place = width && !found.columns.empty() && !destination_.columns.empty();
    const size_t left_out = std::ranges::count(is_ignored, true);
    if (goes_by_place && (found.columns.size() - left_out > columns_.size() ||
                          *width - left_out < columns_.size())) {
      return fail(ErrorCode::invalid_argument,
                  "{} has no header and {} columns, but '{}' has {}: {}; add a header",
                  table.name(), *width - left_out, destination_.name, columns_.size(),
                  list_names(columns_));
    }
    const size_t known = columns_.size();
    std::vector<bool> is_taken(known + found.columns.size());
    size_t next_place = 0;
    for (size_t source = 0; source < found.columns.size(); ++source) {
      std::optional<size_t>& target = found.targets.emplace_back();
      if (is_ignored[source]) continue;
      const Column& column = found.columns[source];
      WEIR_LET(place, goes_by_place ? next_place++ : place_of(table, column));
      if (is_taken[place]) {
        return fail(ErrorCode::invalid_argument,
                    "{} has two columns for '{}'; leave one out, as in --ignore {}", table.name(),
                    columns_[place].name, excerpt(column.name));
      }
      is_taken[place] = true;
      target = place;
      if (destination_.state != State::declared) {
        columns_[place].type = widen(columns_[place].type, column.type);
      }
    }
    if (found.columns.empty() || left_out < found.columns.size()) return found;
    return fail(ErrorCode::invalid_argument, "--ignore leaves {} no columns", table.name());
  }

  Result<size_t> place_of(const Table& table, const Column& column) {
    if (destination_.state == State::declared) {
      if (const std::optional<size_t> place = index_.find(column.name)) return *place;
      return fail(
          ErrorCode::invalid_argument,
          "{0} has a column {1}, but '{2}' has only {3}; add it with ALTER STREAM, leave it "
          "out with --ignore {1}, or pass --no-header if that is a value",
          table.name(), excerpt(column.name), destination_.name, list_names(columns_));
    }
    if (const std::optional<size_t> place = index_.find_in_any_case(column.name)) return *place;
    index_.add(column.name);
    columns_.push_back({.name = column.name});
    return columns_.size() - 1;
  }

  [[nodiscard]] Result<std::vector<bool>> find_ignored(const Table& table,
                                                       std::span<const Column> columns) const {
    std::vector<bool> is_ignored(columns.size());
    const ColumnIndex index(columns);
    for (const std::string& name : options_.ignored_columns) {
      const std::optional<size_t> place = index.find(name);
      if (!place) {
        return fail(ErrorCode::invalid_argument, "{} has no column '{}', which --ignore names: {}",
                    table.name(), name, list_names(columns));
      }
      is_ignored[*place] = true;
    }
    return is_ignored;
  }

  Status apply_types() {
    for (const auto& [name, sql] : options_.types) {
      const std::optional<size_t> place = index_.find(name);
      if (!place) {
        return fail(ErrorCode::invalid_argument, "there is no column '{}', which --type names: {}",
                    name, list_names(columns_));
      }
      const ColumnType type = ColumnType::named(sql);
      if (destination_.state != State::declared) {
        columns_[*place].type = type;
      } else if (type.kind != columns_[*place].type.kind) {
        return fail(ErrorCode::invalid_argument,
                    "'{}' exists, and its column '{}' is not {}; drop --type, or use ALTER STREAM",
                    destination_.name, name, sql);
      }
    }
    return {};
  }

  const Destination& destination_;
  const Options& options_;
  std::vector<Column> columns_;
  ColumnIndex index_;
};

}  // namespace

Result<Plan> make_plan(std::span<const std::unique_ptr<Table>> tables,
                       const Destination& destination, const Options& options) {
  return Planner(destination, options).plan(tables);
}

}  // namespace weir::files
