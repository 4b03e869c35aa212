#include "row_plans/index_choice.hpp"

#include <algorithm>

#include "sql_streams/keyed_table.hpp"

namespace weir::row_plans {
namespace {

std::optional<Comparison> comparison_of(duckdb::ExpressionType type) {
  switch (type) {
    using enum duckdb::ExpressionType;
    case COMPARE_EQUAL:
      return Comparison::equal;
    case COMPARE_GREATERTHANOREQUALTO:
      return Comparison::at_least;
    case COMPARE_GREATERTHAN:
      return Comparison::above;
    case COMPARE_LESSTHANOREQUALTO:
      return Comparison::at_most;
    case COMPARE_LESSTHAN:
      return Comparison::below;
    default:
      return std::nullopt;
  }
}

/// `a = 1 OR a = 2` is a list.
std::vector<Term> terms_of_alternatives(const duckdb::BoundConjunctionExpression& any) {
  Term list;
  for (const BoundPointer& alternative : any.children) {
    if (alternative->type != duckdb::ExpressionType::COMPARE_EQUAL) return {};
    const auto& equality = alternative->Cast<duckdb::BoundComparisonExpression>();
    if (list.subject != nullptr && !list.subject->Equals(*equality.left)) return {};
    list.subject = equality.left.get();
    list.values.push_back(equality.right.get());
  }
  return {list};
}

std::vector<Restriction> restrictions_of(const duckdb::LogicalGet& scan,
                                         std::span<const Term* const> terms) {
  std::vector<Restriction> restrictions;
  for (const Term* term : terms) {
    const auto* cast = bound_as<duckdb::BoundCastExpression>(*term->subject);
    const BoundExpression& operand = cast != nullptr ? *cast->child : *term->subject;
    const std::optional<ColumnId> column = column_read(operand);
    const std::optional<size_t> place = column ? table_column(scan, *column) : std::nullopt;
    if (!place || (cast != nullptr && cast->try_cast)) continue;
    const KeyFit fit =
        cast != nullptr ? key_fit(cast->return_type, operand.return_type) : KeyFit::same;
    const bool is_usable = fit != KeyFit::none && (fit != KeyFit::loosened || !term->is_list());
    if (is_usable) restrictions.push_back({term, *column, *place, fit});
  }
  return restrictions;
}

class IndexJudge {
 public:
  IndexJudge(const duckdb::LogicalGet& scan, std::span<const Term* const> terms,
             const Ordering& ordering)
      : scan_(scan),
        table_(*table_read(scan)->table()),
        restrictions_(restrictions_of(scan, terms)),
        ordering_(ordering) {
    for (const size_t place : table_.partition_key) {
      if (const auto fixed = equality(place, false)) partition_key_.push_back(*fixed);
    }
    if (partition_key_.size() < table_.partition_key.size()) partition_key_.clear();
  }

  [[nodiscard]] IndexChoice best() const {
    IndexChoice best = judge(0);
    for (size_t index = 1; index < table_.indexes.size(); ++index) {
      if (!table_.indexes[index].predicate.empty()) continue;
      if (IndexChoice other = judge(index); other.merit > best.merit) best = std::move(other);
    }
    return best;
  }

 private:
  [[nodiscard]] std::optional<Restriction> find(size_t place, auto is_wanted) const {
    const auto found = std::ranges::find_if(restrictions_, [&](const Restriction& restriction) {
      return restriction.place == place && is_wanted(restriction);
    });
    return found != restrictions_.end() ? std::optional(*found) : std::nullopt;
  }

  [[nodiscard]] std::optional<Restriction> equality(size_t place, bool is_list) const {
    return find(place, [&](const Restriction& restriction) {
      return restriction.term->comparison == Comparison::equal &&
             restriction.term->is_list() == is_list && restriction.fit != KeyFit::loosened;
    });
  }

  [[nodiscard]] std::optional<Restriction> bound(size_t place, Comparison included,
                                                 Comparison excluded) const {
    return find(place, [&](const Restriction& restriction) {
      const Comparison comparison = restriction.term->comparison;
      return comparison == included || comparison == excluded ||
             (comparison == Comparison::equal && restriction.fit == KeyFit::loosened);
    });
  }

  [[nodiscard]] IndexChoice judge(size_t number) const {
    const tables::Index& index = table_.indexes[number];
    IndexChoice choice{.index = number, .partition_key = partition_key_};
    bool has_list = false;
    for (const tables::Index::Part& part : index.parts) {
      if (!part.column) break;
      std::optional<Restriction> fixed = equality(*part.column, false);
      if (!fixed && !has_list) has_list = (fixed = equality(*part.column, true)).has_value();
      if (!fixed) {
        choice.least = bound(*part.column, Comparison::at_least, Comparison::above);
        choice.greatest = bound(*part.column, Comparison::at_most, Comparison::below);
        break;
      }
      choice.equal.push_back(*fixed);
      choice.varies |= fixed->term->varies;
    }
    const bool is_whole_key = index.is_unique && choice.equal.size() == index.parts.size();
    choice.is_single = is_whole_key && !has_list;
    if (!has_list) follow_order(index, choice);
    choice.merit = (is_whole_key ? 1000 : 0) + 100 * static_cast<int>(choice.equal.size()) -
                   (has_list ? 40 : 0) + (choice.least ? 20 : 0) + (choice.greatest ? 20 : 0);
    // Each entry of a secondary index costs a look-up, which only a limit repays.
    if (choice.is_ordered && (ordering_.is_limited || choice.is_search())) choice.merit += 10;
    return choice;
  }

  void follow_order(const tables::Index& index, IndexChoice& choice) const {
    if (ordering_.keys.empty() || partition_key_.size() != table_.partition_key.size()) return;
    size_t next = choice.equal.size();
    std::optional<bool> is_backward;
    for (const OrderKey& key : ordering_.keys) {
      const std::optional<size_t> place = table_column(scan_, key.column);
      if (!place) return;
      if (choice.is_single || std::ranges::contains(choice.equal, *place, &Restriction::place))
        continue;
      if (next == index.parts.size() || index.parts[next].column != place) return;
      const bool goes_backward = key.is_descending != index.parts[next].is_descending;
      if (is_backward.value_or(goes_backward) != goes_backward) return;
      is_backward = goes_backward;
      const bool is_bounded = next++ == choice.equal.size() && (choice.least || choice.greatest);
      // In an index, NULL is greater than every value.
      if (!is_bounded && !table_.columns[*place].is_not_null &&
          key.are_nulls_first.value_or(key.is_descending) != key.is_descending) {
        return;
      }
    }
    choice.is_ordered = true;
    choice.is_backward = is_backward.value_or(false);
  }

  const duckdb::LogicalGet& scan_;
  const tables::Table& table_;
  const std::vector<Restriction> restrictions_;
  const Ordering& ordering_;
  std::vector<Restriction> partition_key_;
};

}  // namespace

std::vector<Term> terms_of(const BoundExpression& condition, const NormalPlan& plan) {
  using enum duckdb::ExpressionType;
  if (const std::optional<Comparison> comparison = comparison_of(condition.type)) {
    const auto& sides = condition.Cast<duckdb::BoundComparisonExpression>();
    return {{.subject = sides.left.get(), .comparison = *comparison, .values = {sides.right.get()}},
            {.subject = sides.right.get(),
             .comparison = *comparison_of(duckdb::FlipComparisonExpression(condition.type)),
             .values = {sides.left.get()}}};
  }
  if (condition.type == CONJUNCTION_OR)
    return terms_of_alternatives(condition.Cast<duckdb::BoundConjunctionExpression>());
  if (condition.type == COMPARE_IN) {
    const auto& operands = condition.Cast<duckdb::BoundOperatorExpression>().children;
    Term list{.subject = operands[0].get()};
    for (const BoundPointer& value : std::span(operands).subspan(1))
      list.values.push_back(value.get());
    return {list};
  }
  const std::optional<ColumnId> column = column_read(condition);
  const Subquery* const query = column ? plan.subquery(column->first) : nullptr;
  if (query == nullptr || query->comparisons.size() != 1 ||
      query->comparisons[0].comparison != COMPARE_EQUAL) {
    return {};
  }
  return {{.subject = query->comparisons[0].left.get(), .subquery = query}};
}

IndexChoice choose_index(const duckdb::LogicalGet& scan, std::span<const Term* const> terms,
                         const Ordering& ordering) {
  return IndexJudge(scan, terms, ordering).best();
}

}  // namespace weir::row_plans
