#include <fmt/format.h>

#include "circuits/join.hpp"
#include "dialect/value_functions.hpp"
#include "view_plans/lowering.hpp"
#include "view_plans/times.hpp"

namespace weir::view_plans {

using Alone = circuits::Joining::Side::Alone;

struct Lowering::Join {
  struct Comparison {
    /// Each reads just its side.
    std::array<const duckdb::Expression*, 2> operands;
    duckdb::ExpressionType sign;

    [[nodiscard]] bool is_equality() const {
      return sign == duckdb::ExpressionType::COMPARE_EQUAL ||
             sign == duckdb::ExpressionType::COMPARE_NOT_DISTINCT_FROM;
    }
  };

  std::array<Flow, 2> sides;
  std::vector<Comparison> comparisons;
  /// May be null.
  const duckdb::Expression* predicate = nullptr;
  std::array<Alone, 2> alone{};
  bool gives_pairs = true;
  /// For `Alone::always`.
  ColumnId count;

  void add_read(ColumnIds& to) const {
    for (const Comparison& comparison : comparisons) {
      for (const duckdb::Expression* operand : comparison.operands) add_ids(to, *operand);
    }
    if (predicate != nullptr) add_ids(to, *predicate);
  }
};

namespace {

using duckdb::ExpressionType;
using duckdb::JoinType;

Expression compared(ExpressionType sign, Expression left, Expression right) {
  return duckdb::make_uniq<duckdb::BoundComparisonExpression>(sign, std::move(left),
                                                              std::move(right));
}
Expression value(duckdb::Value constant) {
  return duckdb::make_uniq<duckdb::BoundConstantExpression>(std::move(constant));
}
Expression exceeds(const Column& count, int64_t least) {
  return compared(ExpressionType::COMPARE_GREATERTHAN, count.reference(),
                  value(duckdb::Value::BIGINT(least)));
}
Expression choice(Expression condition, Expression then, Expression otherwise) {
  return duckdb::make_uniq<duckdb::BoundCaseExpression>(std::move(condition), std::move(then),
                                                        std::move(otherwise));
}
/// `all` may be null.
void conjoin(Expression& all, ExpressionType kind, Expression one) {
  all = all ? duckdb::make_uniq<duckdb::BoundConjunctionExpression>(kind, std::move(all),
                                                                    std::move(one))
            : std::move(one);
}
Expression is_null(const duckdb::Expression& operand) {
  auto test = duckdb::make_uniq<duckdb::BoundOperatorExpression>(ExpressionType::OPERATOR_IS_NULL,
                                                                 LogicalType::BOOLEAN);
  test->children.push_back(operand.Copy());
  return test;
}

/// What is known of a right time less a left time, in the rows that match.
struct Gap {
  std::array<ColumnId, 2> columns;
  int64_t least = INT64_MIN;
  int64_t greatest = INT64_MAX;

  /// The same, of the other side's time less that of `side`.
  [[nodiscard]] std::pair<int64_t, int64_t> seen_from(size_t side) const {
    if (side == 0) return {least, greatest};
    return {greatest == INT64_MAX ? INT64_MIN : -greatest, least == INT64_MIN ? INT64_MAX : -least};
  }
  /// Before this, a time of `side` can neither change nor be matched by a change.
  [[nodiscard]] std::optional<Frontier> frontier(const std::array<Flow, 2>& sides,
                                                 size_t side) const {
    const std::optional<Frontier>& own = sides[side].column(columns[side]).frontier;
    const std::optional<Frontier>& other = sides[1 - side].column(columns[1 - side]).frontier;
    const int64_t reach = seen_from(side).second;
    if (!own || !other || reach == INT64_MAX) return std::nullopt;
    return own->least_with(other->plus(-reach));
  }
};

void note_gap(duckdb::ClientContext& context,
              const std::array<const duckdb::Expression*, 2>& operands, ExpressionType sign,
              std::vector<Gap>& gaps) {
  const std::optional<Shift> left = shift_in(context, *operands[0]);
  const std::optional<Shift> right = shift_in(context, *operands[1]);
  const bool bounds_below =
      sign == ExpressionType::COMPARE_LESSTHAN || sign == ExpressionType::COMPARE_LESSTHANOREQUALTO;
  const bool bounds_above = sign == ExpressionType::COMPARE_GREATERTHAN ||
                            sign == ExpressionType::COMPARE_GREATERTHANOREQUALTO;
  const bool is_equal = sign == ExpressionType::COMPARE_EQUAL;
  if (!left || !right || !(bounds_below || bounds_above || is_equal)) return;
  const std::array columns{left->column, right->column};
  const auto found = std::ranges::find(gaps, columns, &Gap::columns);
  Gap& gap = found != gaps.end() ? *found : gaps.emplace_back(columns);
  if (!bounds_above)
    gap.least = std::max(gap.least, circuits::shifted(left->least, -right->greatest));
  if (!bounds_below)
    gap.greatest = std::min(gap.greatest, circuits::shifted(left->greatest, -right->least));
}

/// Whether each row of a correlated subquery comes from one outer row alone, by linear steps.
bool is_row_by_row(const Step& step) {
  using enum duckdb::LogicalOperatorType;
  if (step.type == LOGICAL_DELIM_GET) return true;
  if (step.type == LOGICAL_CROSS_PRODUCT) {
    return std::ranges::any_of(std::array{0, 1}, [&](size_t side) {
      return step.children[side]->type == LOGICAL_DUMMY_SCAN &&
             is_row_by_row(*step.children[1 - side]);
    });
  }
  const bool is_linear = step.type == LOGICAL_PROJECTION || step.type == LOGICAL_FILTER ||
                         step.type == LOGICAL_UNNEST || step.type == LOGICAL_GET ||
                         step.type == LOGICAL_EXPRESSION_GET;
  return is_linear && step.children.size() == 1 && is_row_by_row(*step.children[0]);
}

/// Whether the side's key is among the columns that must equal the other side's.
bool matches_once(const std::array<Flow, 2>& sides, std::span<const size_t> key, size_t side) {
  const Flow& flow = sides[side];
  return flow.key && std::ranges::all_of(*flow.key, [&](ColumnId id) {
           return std::ranges::contains(key, flow.place_of(id));
         });
}

}  // namespace

Flow Lowering::lower_join(Step& step, const ColumnIds& needed) {
  using enum duckdb::LogicalOperatorType;
  for (const size_t side : {0, 1}) {
    if (step.type == LOGICAL_CROSS_PRODUCT && step.children[side]->type == LOGICAL_DUMMY_SCAN &&
        among(needed, outputs_of(*step.children[side])).empty()) {
      return lower(*step.children[1 - side], needed);
    }
  }
  Join made;
  const auto* joined = dynamic_cast<duckdb::LogicalJoin*>(&step);
  const JoinType type = joined != nullptr ? joined->join_type : JoinType::INNER;
  auto* const by_comparisons = dynamic_cast<duckdb::LogicalComparisonJoin*>(&step);
  if (step.type == LOGICAL_DELIM_JOIN && type == JoinType::INNER &&
      is_row_by_row(*step.children[1]))
    return lower_lateral(*by_comparisons, needed);
  ColumnIds correlated;
  if (by_comparisons != nullptr) {
    for (const duckdb::JoinCondition& condition : by_comparisons->conditions)
      made.comparisons.push_back(
          {{condition.left.get(), condition.right.get()}, condition.comparison});
    made.predicate = by_comparisons->predicate.get();
    for (const Expression& column : by_comparisons->duplicate_eliminated_columns)
      correlated.push_back(column_in(*column).value());
  } else if (step.type == LOGICAL_ANY_JOIN) {
    made.predicate = step.Cast<duckdb::LogicalAnyJoin>().condition.get();
  }
  ColumnIds read = needed;
  made.add_read(read);
  for (const ColumnId id : correlated) add_id(read, id);
  made.sides[0] = lower(*step.children[0], among(read, outputs_of(*step.children[0])));
  if (step.type == LOGICAL_DELIM_JOIN) correlations_.push_back({made.sides[0], correlated});
  made.sides[1] = lower(*step.children[1], among(read, outputs_of(*step.children[1])));
  if (step.type == LOGICAL_DELIM_JOIN) correlations_.pop_back();

  if (type == JoinType::MARK) return mark_join(std::move(made), {joined->mark_index, 0}, needed);
  if (type == JoinType::SINGLE) return single_join(std::move(made), needed);
  if (type == JoinType::RIGHT_SEMI || type == JoinType::RIGHT_ANTI) refuse_construct("this join");
  made.gives_pairs = type != JoinType::SEMI && type != JoinType::ANTI;
  if (type == JoinType::SEMI) made.alone[0] = Alone::if_matched;
  if (type == JoinType::ANTI || duckdb::IsLeftOuterJoin(type)) made.alone[0] = Alone::if_unmatched;
  if (duckdb::IsRightOuterJoin(type)) made.alone[1] = Alone::if_unmatched;
  return step.type == LOGICAL_ASOF_JOIN ? asof_join(made, needed) : join(made, needed);
}

Flow Lowering::lower_lateral(duckdb::LogicalComparisonJoin& lateral, const ColumnIds& needed) {
  ColumnIds correlated;
  for (const Expression& column : lateral.duplicate_eliminated_columns)
    correlated.push_back(column_in(*column).value());
  std::vector<Expression> conditions;
  for (const duckdb::JoinCondition& condition : lateral.conditions) {
    // The first ones only bring each outer row together with its own results.
    if (&condition - lateral.conditions.data() < std::ssize(correlated) &&
        condition.comparison == ExpressionType::COMPARE_NOT_DISTINCT_FROM)
      continue;
    conditions.push_back(
        compared(condition.comparison, condition.left->Copy(), condition.right->Copy()));
  }
  if (lateral.predicate) conditions.push_back(lateral.predicate->Copy());
  ColumnIds read = needed;
  for (const Expression& condition : conditions) add_ids(read, *condition);
  ColumnIds outer = among(read, outputs_of(*lateral.children[1]), false);
  for (const ColumnId id : correlated) add_id(outer, id);
  correlations_.push_back({lower(*lateral.children[0], outer), correlated, true});
  Flow flow = lower(*lateral.children[1], read);
  correlations_.pop_back();
  return filter(std::move(flow), conditions);
}

Flow Lowering::lower_correlated(duckdb::LogicalDelimGet& scan, const ColumnIds& needed) {
  Correlation& correlation = correlations_.back();
  if (!correlation.is_direct && !correlation.distinct) {
    ColumnIds columns;
    for (const ColumnId id : correlation.columns) add_id(columns, id);
    correlation.distinct = distinct(keep(correlation.outer, columns));
  }
  const Flow& flow = correlation.is_direct ? correlation.outer : correlation.distinct.value();
  Items items;
  for (const ColumnId id : needed) {
    const ColumnId source =
        id.table_index == scan.table_index ? correlation.columns[id.column_index] : id;
    items.push_back({id, flow.column(source).reference()});
  }
  return project(flow, std::move(items));
}

Flow Lowering::join(const Join& given, const ColumnIds& needed) {
  circuits::Joining joining{.gives_pairs = given.gives_pairs};
  Expression condition = given.predicate != nullptr ? given.predicate->Copy() : nullptr;
  std::vector<Gap> gaps;
  for (const Join::Comparison& comparison : given.comparisons) {
    note_gap(request.context, comparison.operands, comparison.sign, gaps);
    if (comparison.is_equality()) continue;
    conjoin(
        condition, ExpressionType::CONJUNCTION_AND,
        compared(comparison.sign, comparison.operands[0]->Copy(), comparison.operands[1]->Copy()));
  }
  const auto expires = [&](const Gap& gap) {
    return gap.frontier(given.sides, 0) || gap.frontier(given.sides, 1);
  };
  auto order = std::ranges::find_if(gaps, expires);
  if (order == gaps.end())
    order = std::ranges::find_if(gaps, [](const Gap& gap) { return gap.least != gap.greatest; });
  ColumnIds stored = needed;
  if (condition) add_ids(stored, *condition);

  std::array<Flow, 2> sides;
  Flow pair;
  for (const size_t side : {0, 1}) {
    circuits::Joining::Side& own = joining.sides[side];
    Arrangement arrangement(*this, given.sides[side]);
    for (const ColumnId id : among(stored, given.sides[side].ids())) arrangement.add(id);
    if (order != gaps.end()) {
      own.layout.sort = {{arrangement.add(order->columns[side])}};
      std::tie(own.least_gap, own.greatest_gap) = order->seen_from(side);
      own.expiry = order->frontier(given.sides, side).transform([this](Frontier one) {
        return rely_on(one);
      });
    }
    arrangement.end_row();
    for (const Join::Comparison& comparison : given.comparisons) {
      if (!comparison.is_equality()) continue;
      own.layout.key.push_back(arrangement.add(*comparison.operands[side]));
      if (comparison.sign == ExpressionType::COMPARE_EQUAL)
        own.layout.strict.push_back(own.layout.key.back());
    }
    own.alone = given.alone[side];
    sides[side] = arrangement.finish(own.layout);
    own.is_append_only = sides[side].is_append_only;
    for (Column column : std::span(sides[side].columns).first(own.layout.width)) {
      column.frontier.reset();
      for (const Gap& gap : gaps) {
        if (gap.columns[side] == column.id && !column.frontier)
          column.frontier = gap.frontier(given.sides, side);
      }
      // The sides may be two readings of one WITH query.
      if (side == 1) column.kin = 0;
      pair.columns.push_back(std::move(column));
    }
  }
  if (condition) joining.condition = pair.resolve(*condition);
  joining.pair = pair.heading();

  Flow result = pair;
  if (!given.gives_pairs) result.columns.resize(joining.sides[0].layout.width);
  if (given.alone[0] == Alone::always)
    result.columns.push_back({given.count, "matches", LogicalType::BIGINT});
  result.is_append_only = sides[0].is_append_only && sides[1].is_append_only &&
                          given.alone[1] == Alone::never &&
                          (given.alone[0] == Alone::never || given.alone[0] == Alone::if_matched);
  if (given.alone[1] == Alone::never) {
    if (!given.gives_pairs || matches_once(sides, joining.sides[1].layout.key, 1)) {
      result.key = sides[0].key;
    } else if (given.alone[0] == Alone::never &&
               matches_once(sides, joining.sides[0].layout.key, 0)) {
      result.key = sides[1].key;
    } else if (sides[0].key && sides[1].key) {
      result.key = sides[0].key;
      for (const ColumnId id : sides[1].key.value()) result.key->push_back(id);
    }
  }
  if (result.key && !among(*result.key, result.ids(), false).empty()) result.key.reset();

  const char* const name = given.alone[0] == Alone::always                         ? "Count matches"
                           : given.alone[0] == Alone::if_matched                   ? "Semi join"
                           : !given.gives_pairs                                    ? "Anti join"
                           : given.alone == std::array{Alone::never, Alone::never} ? "Join"
                                                                                   : "Outer join";
  const std::vector<size_t>& key = joining.sides[0].layout.key;
  circuits::Plan::Node node{
      .name = name,
      .detail = key.empty() ? "without a key" : "on " + names_at(sides[0], key),
      .inputs = {sides[0].node, sides[1].node},
      .state_form = form_of(joining.sides[0].layout) + "/" + form_of(joining.sides[1].layout),
      .acts_alone = joining.sides[0].expiry || joining.sides[1].expiry};
  node.make = circuits::make_join(std::move(joining));
  return add_stateful(std::move(result), std::move(node));
}

/// `x = ANY (subquery)` is true if a row matches, and otherwise NULL if any comparison is. A second
/// join finds that out, against at most two rows for each value of the correlated columns.
Flow Lowering::mark_join(Join made, ColumnId mark, const ColumnIds& needed) {
  const ColumnIds kept = among(needed, made.sides[0].ids());
  if (!std::ranges::contains(needed, mark)) return made.sides[0];
  made.gives_pairs = false;
  made.alone[0] = Alone::always;
  made.count = new_id();

  Join unknowns{.alone = made.alone, .gives_pairs = false, .count = new_id()};
  std::array<Expression, 2> has_null;
  Items groups;
  ColumnIds read = kept;
  for (const Join::Comparison& comparison : made.comparisons) {
    if (comparison.sign == ExpressionType::COMPARE_DISTINCT_FROM) continue;
    add_ids(read, *comparison.operands[0]);
    if (comparison.sign == ExpressionType::COMPARE_NOT_DISTINCT_FROM) {
      groups.push_back({new_id(), comparison.operands[1]->Copy()});
      unknowns.comparisons.push_back(comparison);
    } else {
      for (const size_t side : {0, 1})
        conjoin(has_null[side], ExpressionType::CONJUNCTION_OR,
                is_null(*comparison.operands[side]));
    }
  }
  Flow flow = join(made, has_null[0] ? read : kept);
  Expression result = exceeds(flow.column(made.count), 0);
  if (has_null[0]) {
    groups.push_back({new_id(), std::move(has_null[1])});
    unknowns.sides = {flow, aggregate(made.sides[1], groups, {})};
    std::vector<Expression> operands;
    for (size_t place = 0; place < unknowns.comparisons.size(); ++place)
      unknowns.comparisons[place].operands[1] =
          operands.emplace_back(unknowns.sides[1].column(groups[place].id).reference()).get();
    conjoin(has_null[0], ExpressionType::CONJUNCTION_OR,
            unknowns.sides[1].column(groups.back().id).reference());
    unknowns.predicate = has_null[0].get();
    read = kept;
    read.push_back(made.count);
    flow = join(unknowns, read);
    result = choice(
        std::move(result), value(duckdb::Value::BOOLEAN(true)),
        choice(exceeds(flow.column(unknowns.count), 0), value(duckdb::Value(LogicalType::BOOLEAN)),
               value(duckdb::Value::BOOLEAN(false))));
  }
  result->SetAlias("subquery");
  Items items;
  items.push_back({mark, std::move(result)});
  return keep(flow, kept, std::move(items));
}

Flow Lowering::single_join(Join made, const ColumnIds& needed) {
  ColumnIds matched;
  for (const Join::Comparison& comparison : made.comparisons) {
    if (const auto id = column_in(*comparison.operands[1]); id && comparison.is_equality())
      add_id(matched, *id);
  }
  if (const auto& key = made.sides[1].key; !key || !among(*key, matched, false).empty()) {
    Join counting = made;
    counting.gives_pairs = false;
    counting.alone[0] = Alone::always;
    counting.count = new_id();
    ColumnIds read = needed;
    made.add_read(read);
    const Flow counted = join(counting, among(read, made.sides[0].ids()));
    sql::BoundArguments message;
    message.push_back(
        value(duckdb::Value("More than one row returned by a subquery used as an expression")));
    Expression failure = duckdb::BoundCastExpression::AddCastToType(
        request.context, sql::bind_call(request.context, "error", std::move(message)),
        LogicalType::BOOLEAN);
    Expression check = choice(exceeds(counted.column(counting.count), 1), std::move(failure),
                              value(duckdb::Value::BOOLEAN(true)));
    check->SetAlias("at most one match");
    made.sides[0] = filter(counted, check);
  }
  made.alone[0] = Alone::if_unmatched;
  return join(made, needed);
}

Flow Lowering::asof_join(const Join& given, const ColumnIds& needed) {
  if (given.predicate != nullptr || given.alone[1] != Alone::never)
    refuse_construct("an ASOF join that is RIGHT or FULL, or has a further condition,");
  const Join::Comparison& order =
      *std::ranges::find(given.comparisons, false, &Join::Comparison::is_equality);
  const bool is_descending = order.sign == ExpressionType::COMPARE_LESSTHAN ||
                             order.sign == ExpressionType::COMPARE_LESSTHANOREQUALTO;
  circuits::AsofJoining joining{.is_strict = order.sign == ExpressionType::COMPARE_LESSTHAN ||
                                             order.sign == ExpressionType::COMPARE_GREATERTHAN,
                                .keeps_unmatched = given.alone[0] == Alone::if_unmatched};
  std::array<Flow, 2> sides;
  std::array<std::optional<Frontier>, 2> frontiers;
  Flow result;
  for (const size_t side : {0, 1}) {
    circuits::Layout& layout = joining.sides[side];
    Arrangement arrangement(*this, given.sides[side]);
    for (const ColumnId id : among(needed, given.sides[side].ids())) arrangement.add(id);
    const size_t time = arrangement.add(*order.operands[side]);
    arrangement.end_row();
    layout.sort = {{time, is_descending}};
    layout.strict = {time};
    for (const Join::Comparison& comparison : given.comparisons) {
      if (!comparison.is_equality()) continue;
      layout.key.push_back(arrangement.add(*comparison.operands[side]));
      if (comparison.sign == ExpressionType::COMPARE_EQUAL)
        layout.strict.push_back(layout.key.back());
    }
    sides[side] = arrangement.finish(layout);
    frontiers[side] = sides[side].columns[time].frontier;
    for (const Column& column : std::span(sides[side].columns).first(layout.width))
      result.columns.push_back({column.id, column.name, column.type});
  }
  if (frontiers[0] && frontiers[1] && !is_descending) {
    joining.expiry = rely_on(frontiers[0]->least_with(*frontiers[1]));
    result.columns[joining.sides[0].sort.front().column].frontier = joining.expiry;
  }
  if (sides[0].key && among(*sides[0].key, result.ids(), false).empty()) result.key = sides[0].key;
  circuits::Plan::Node node{
      .name = "ASOF join",
      .detail =
          joining.sides[0].key.empty() ? "" : "on " + names_at(sides[0], joining.sides[0].key),
      .inputs = {sides[0].node, sides[1].node},
      .state_form = form_of(joining.sides[0]) + "/" + form_of(joining.sides[1]),
      .acts_alone = joining.expiry.has_value()};
  node.make = circuits::make_asof_join(std::move(joining));
  return add_stateful(std::move(result), std::move(node));
}

}  // namespace weir::view_plans
