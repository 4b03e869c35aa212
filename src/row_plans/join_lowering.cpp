#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_join.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>

#include "row_plans/inputs.hpp"
#include "row_plans/lowering.hpp"
#include "row_plans/operators.hpp"

namespace weir::row_plans {
namespace {

constexpr size_t max_sources = 64;
/// A subquery may be lowered twice, and so may each within it.
constexpr size_t max_lowered_joins = 5'000;

void split_conjunction(const BoundExpression& condition, Conditions& parts) {
  if (condition.type != duckdb::ExpressionType::CONJUNCTION_AND) return parts.push_back(&condition);
  for (const BoundPointer& part : condition.Cast<duckdb::BoundConjunctionExpression>().children)
    split_conjunction(*part, parts);
}

Conditions conditions_of(const Step& step) {
  Conditions parts;
  for (const BoundPointer& condition : step.expressions) split_conjunction(*condition, parts);
  return parts;
}

/// Whether running it again costs about as much as reading a copy of its rows.
bool is_cheap(const Step& step) {
  using enum duckdb::LogicalOperatorType;
  if (step.type == LOGICAL_UNNEST) return step.children[0]->type == LOGICAL_DUMMY_SCAN;
  return step.type == LOGICAL_CTE_REF || step.type == LOGICAL_EXPRESSION_GET ||
         table_read(step) != nullptr ||
         (step.type == LOGICAL_GET && row_table_read(step.Cast<duckdb::LogicalGet>()) != nullptr);
}

}  // namespace

/// Flattens joins, filters and plain subqueries in FROM into *sources* and conditions, and nests
/// the sources in loops. The right side of an outer, a semi or an anti join is one source. There
/// are no statistics: the next source is the one that can be searched best with what is known by
/// then.
class Lowering::Join {
 public:
  Join(Lowering& lowering, Step& step, Conditions conditions, Ordering& ordering)
      : lowering_(lowering),
        plan_(lowering.plan_),
        ordering_(ordering),
        gathered_(std::move(conditions)) {
    gather(step);
    if (sources_.size() > max_sources) throw Unlowerable();
    for (size_t place = 0; place < sources_.size(); ++place)
      sources_[place].needs |= reach_of(sources_[place].facts).sources & ~bit(place);
    for (const BoundExpression* condition : gathered_) add_condition(*condition);
  }

  OperatorPointer lower() {
    const Flag repetition(lowering_.is_repeated_, lowering_.is_repeated_);
    OperatorPointer rows = filter(nullptr, take_conditions(Stage::ready));
    for (size_t count = 0; count < sources_.size(); ++count) {
      const size_t place = next_source();
      if (sources_[place].kind == Source::Kind::computed) {
        rows = lowering_.compute(std::move(rows), *sources_[place].step);
        placed_ |= bit(place);
        rows = filter(std::move(rows), take_conditions(Stage::ready));
        continue;
      }
      bool is_single = false;
      OperatorPointer inner = lower_source(place, is_single);
      placed_ |= bit(place);
      lowering_.is_repeated_ |= !is_single;
      rows = nested_loop(std::move(rows), filter(std::move(inner), take_conditions(Stage::ready)));
    }
    rows = filter(std::move(rows), take_conditions(Stage::last));
    return rows ? std::move(rows) : one_row();
  }

 private:
  struct Source {
    /// A computed one is the columns of a projection whose input has been flattened.
    enum class Kind { plain, computed, optional, semi, anti };

    Kind kind = Kind::plain;
    Step* step = nullptr;
    Conditions on;
    Facts facts;
    /// Those that must come before it.
    SourceSet needs = 0;
  };
  /// The columns that something reads.
  struct Reach {
    SourceSet sources = 0;
    bool is_outward = false;
  };
  struct Condition {
    const BoundExpression* expression = nullptr;
    Reach reach;
    bool is_volatile = false;
    bool is_placed = false;
  };
  /// Volatile conditions come last, so that they run once for each row that they may keep.
  enum class Stage { ready, last };
  using Terms = std::vector<const Term*>;

  static SourceSet bit(size_t place) { return SourceSet{1} << place; }

  void gather(Step& step) {
    using enum duckdb::LogicalOperatorType;
    using enum duckdb::JoinType;
    const auto kind =
        step.type == LOGICAL_COMPARISON_JOIN ? step.Cast<duckdb::LogicalJoin>().join_type : INVALID;
    if (step.type == LOGICAL_DUMMY_SCAN) return;
    if (step.type == LOGICAL_FILTER || kind == INNER) {
      // An inner query's conditions may guard the outer one's against errors.
      const Conditions own = conditions_of(step);
      gathered_.insert(gathered_.begin(), own.begin(), own.end());
      for (const StepPointer& input : step.children) gather(*input);
    } else if (kind == LEFT || kind == SEMI || kind == ANTI) {
      gather(*step.children[0]);
      Source side{kind == LEFT   ? Source::Kind::optional
                  : kind == SEMI ? Source::Kind::semi
                                 : Source::Kind::anti,
                  step.children[1].get(), conditions_of(step), plan_.facts(*step.children[1])};
      for (const BoundExpression* condition : side.on) side.facts.add(plan_.facts(*condition));
      sources_.push_back(std::move(side));
    } else if (kind != INVALID && kind != OUTER) {
      throw Unlowerable();
    } else if (Facts facts = plan_.facts(step);
               step.type == LOGICAL_PROJECTION && !facts.is_volatile && !is_joined_on(step)) {
      gather_projection(step, std::move(facts));
    } else {
      sources_.push_back({Source::Kind::plain, &step, {}, std::move(facts)});
    }
  }

  void gather_projection(Step& step, Facts facts) {
    const size_t first = sources_.size();
    gather(*step.children[0]);
    facts.defines = {step.Cast<duckdb::LogicalProjection>().table_index};
    Source computed{Source::Kind::computed, &step, {}, std::move(facts)};
    for (size_t place = first; place < std::min(sources_.size(), max_sources); ++place)
      computed.needs |= bit(place);
    sources_.push_back(std::move(computed));
  }

  /// Whether a column that the projection computes is a key of a join, which is best hashed.
  [[nodiscard]] bool is_joined_on(Step& projection) const {
    const duckdb::idx_t number = projection.Cast<duckdb::LogicalProjection>().table_index;
    return projection.children[0]->type != duckdb::LogicalOperatorType::LOGICAL_DUMMY_SCAN &&
           std::ranges::any_of(gathered_, [&](const BoundExpression* condition) {
             if (condition->type != duckdb::ExpressionType::COMPARE_EQUAL) return false;
             const Facts facts = plan_.facts(*condition);
             return facts.reads.size() > 1 && facts.reads.contains(number);
           });
  }

  [[nodiscard]] Reach reach_of(const Facts& facts) const {
    Reach reach;
    for (const duckdb::idx_t number : facts.reads) {
      const auto source = std::ranges::find_if(
          sources_, [&](const Source& one) { return one.facts.defines.contains(number); });
      if (source == sources_.end()) {
        reach.is_outward = true;
      } else {
        reach.sources |= bit(source - sources_.begin());
      }
    }
    return reach;
  }

  void add_condition(const BoundExpression& expression) {
    const Facts facts = plan_.facts(expression);
    conditions_.push_back({&expression, reach_of(facts), facts.is_volatile});
    if (facts.is_volatile) return;
    for (Term& term : terms_of(expression, plan_)) {
      const Reach subject = reach_of(plan_.facts(*term.subject));
      if (subject.is_outward) continue;
      Facts values = term.subquery != nullptr ? term.subquery->facts : Facts();
      for (const BoundExpression* value : term.values) values.add(plan_.facts(*value));
      term.condition = conditions_.size() - 1;
      term.subject_needs = subject.sources;
      term.value_needs = reach_of(values).sources;
      term.varies = !values.reads.empty();
      terms_.push_back(std::move(term));
    }
  }

  Expressions take_conditions(auto is_wanted) {
    Expressions taken;
    for (Condition& condition : conditions_) {
      if (condition.is_placed || !is_wanted(condition)) continue;
      condition.is_placed = true;
      taken.push_back(lowering_.compile_condition(*condition.expression));
    }
    return taken;
  }

  Expressions take_conditions(Stage stage) {
    return take_conditions([&](const Condition& condition) {
      return stage == Stage::last ||
             (!condition.is_volatile && (condition.reach.sources & ~placed_) == 0);
    });
  }

  /// Those about a source whose values need only `known`.
  [[nodiscard]] Terms terms_on(size_t place, SourceSet known) const {
    Terms found;
    for (const Term& term : terms_) {
      if (term.subject_needs == bit(place) && (term.value_needs & ~known) == 0)
        found.push_back(&term);
    }
    return found;
  }

  static bool is_hash_key(const Term* term) {
    return term->varies && term->comparison == Comparison::equal && !term->is_list();
  }

  [[nodiscard]] IndexChoice index_for(size_t place, const Terms& terms) const {
    // Loops keep the order of the outermost.
    return choose_index(sources_[place].step->Cast<duckdb::LogicalGet>(), terms,
                        placed_ == 0 ? ordering_ : Ordering());
  }

  /// Greater for a source that is likely to give few rows for each row of those that are `known`.
  [[nodiscard]] int rank(size_t place, SourceSet known) const {
    const Source& source = sources_[place];
    if (source.kind != Source::Kind::plain) return source.kind == Source::Kind::computed ? 10 : 15;
    const Terms terms = terms_on(place, known);
    const bool is_repeated = lowering_.is_repeated_ || (known & ~placed_) != 0;
    const bool has_hash_key = is_repeated && std::ranges::any_of(terms, is_hash_key);
    if (table_read(*source.step) == nullptr) {
      if (source.needs != 0) return 70;
      return has_hash_key ? 40 : is_repeated ? 5 : 70;
    }
    const IndexChoice choice = index_for(place, terms);
    if (choice.is_single) return 100;
    if (choice.varies) return 80;
    if (is_repeated) return has_hash_key ? 40 : choice.is_search() ? 20 : 0;
    if (choice.is_search()) return choice.equal.empty() ? 50 : 75;
    if (choice.is_ordered && ordering_.is_limited) return 45;
    return terms.empty() ? 20 : 25;
  }

  [[nodiscard]] size_t next_source() const {
    if (sources_.size() == 1) return 0;
    std::optional<std::pair<int, int>> best;
    size_t chosen = 0;
    for (size_t place = 0; place < sources_.size(); ++place) {
      if ((placed_ & bit(place)) != 0 || (sources_[place].needs & ~placed_) != 0) continue;
      // Among equals, the one goes first that would gain least by waiting for the others.
      const std::pair score(rank(place, placed_), -rank(place, ~bit(place)));
      if (best && score <= *best) continue;
      best = score;
      chosen = place;
    }
    if (!best) throw Unlowerable();
    return chosen;
  }

  OperatorPointer lower_source(size_t place, bool& is_single) {
    Source& source = sources_[place];
    if (source.kind == Source::Kind::plain) return lower_plain(place, is_single);
    OperatorPointer rows = lowering_.lower_join(*source.step, source.on);
    is_single = source.kind != Source::Kind::optional;
    if (is_single) return if_exists(std::move(rows), source.kind == Source::Kind::semi);
    return or_nulls(std::move(rows), lowering_.carry_nullable(*source.step));
  }

  OperatorPointer lower_plain(size_t place, bool& is_single) {
    const Source& source = sources_[place];
    Terms terms = terms_on(place, placed_);
    Terms keys = terms;
    std::erase_if(keys, std::not_fn(is_hash_key));
    const bool can_rerun = is_cheap(*source.step) && !source.facts.is_volatile;
    const bool is_kept =
        lowering_.is_repeated_ && source.facts.reads.empty() && (!keys.empty() || !can_rerun);
    if (table_read(*source.step) == nullptr) {
      const Flag repetition(lowering_.is_repeated_, lowering_.is_repeated_ && !is_kept);
      if (is_kept) std::erase_if(terms, [](const Term* term) { return term->varies; });
      OperatorPointer rows = lower_derived(*source.step, terms);
      return is_kept ? keep(place, std::move(rows), keys, can_rerun) : std::move(rows);
    }
    const IndexChoice choice = index_for(place, terms);
    is_single = choice.is_single;
    if (!is_kept || choice.is_single || choice.varies) return scan(place, choice);
    std::erase_if(terms, [](const Term* term) { return term->varies; });
    return keep(place, scan(place, index_for(place, terms)), keys, can_rerun);
  }

  /// A grouping searches for the keys that `terms` ask for.
  OperatorPointer lower_derived(Step& step, const Terms& terms) {
    const auto* grouping = dynamic_cast<duckdb::LogicalAggregate*>(&step);
    if (grouping == nullptr) return lowering_.lower(step);
    Conditions on_keys;
    for (const Term* term : terms) {
      const std::optional<ColumnId> column = column_read(without_widening(*term->subject));
      if (column && column->first == grouping->group_index && term->subquery == nullptr)
        on_keys.push_back(conditions_[term->condition].expression);
    }
    return lowering_.lower_aggregate(step, on_keys);
  }

  OperatorPointer scan(size_t place, const IndexChoice& choice) {
    const auto settle = [this](const Restriction& restriction) {
      if (restriction.fit != KeyFit::loosened)
        conditions_[restriction.term->condition].is_placed = true;
    };
    std::ranges::for_each(choice.equal, settle);
    if (choice.least) settle(*choice.least);
    if (choice.greatest) settle(*choice.greatest);
    ordering_.is_met |= choice.is_ordered;
    return lowering_.lower_table(sources_[place].step->Cast<duckdb::LogicalGet>(), choice,
                                 ordering_.is_limited);
  }

  /// Hashes the rows of a source, after the conditions that are about it alone.
  OperatorPointer keep(size_t place, OperatorPointer rows, const Terms& keys, bool can_rerun) {
    rows = filter(std::move(rows), take_conditions([&](const Condition& condition) {
                    return condition.reach.sources == bit(place) && !condition.reach.is_outward &&
                           !condition.is_volatile;
                  }));
    Expressions stored;
    Expressions wanted;
    for (const Term* key : keys) {
      conditions_[key->condition].is_placed = true;
      stored.push_back(lowering_.compile(*key->subject));
      wanted.push_back(lowering_.compile(*key->values[0]));
    }
    return hash_lookup(
        lowering_.runtime_,
        {std::move(rows), Tuple(std::move(stored)), lowering_.carry(*sources_[place].step)},
        Tuple(std::move(wanted)), can_rerun);
  }

  Lowering& lowering_;
  NormalPlan& plan_;
  Ordering& ordering_;
  Conditions gathered_;
  std::vector<Source> sources_;
  std::vector<Condition> conditions_;
  std::vector<Term> terms_;
  SourceSet placed_ = 0;
};

OperatorPointer Lowering::lower_join(Step& step, const Conditions& conditions, Ordering& ordering) {
  if (++join_count_ > max_lowered_joins) throw Unlowerable();
  return Join(*this, step, conditions, ordering).lower();
}

OperatorPointer Lowering::lower_join(Step& step, const Conditions& conditions) {
  Ordering any_order;
  return lower_join(step, conditions, any_order);
}

Carried Lowering::carry_nullable(Step& step) {
  for (const ColumnId& column : plan_.outputs(step)) never_null_.erase(column);
  return carry(step);
}

OperatorPointer Lowering::lower_full_join(Step& step) {
  Step& left = *step.children[0];
  Step& right = *step.children[1];
  JoinSide sides[] = {{lower(left)}, {lower(right)}};
  const auto reads_only = [this](const BoundExpression& key, const Facts& side) {
    const Facts facts = plan_.facts(key);
    return !facts.is_volatile && std::ranges::all_of(facts.reads, [&](duckdb::idx_t number) {
      return side.defines.contains(number);
    });
  };
  const Facts facts[] = {plan_.facts(left), plan_.facts(right)};
  Expressions keys[2];
  Conditions others;
  for (const BoundExpression* condition : conditions_of(step)) {
    const std::vector<Term> terms = terms_of(*condition, plan_);
    const auto key = std::ranges::find_if(terms, [&](const Term& term) {
      return term.comparison == Comparison::equal && !term.is_list() &&
             reads_only(*term.subject, facts[0]) && reads_only(*term.values[0], facts[1]);
    });
    if (key == terms.end()) {
      others.push_back(condition);
      continue;
    }
    keys[0].push_back(compile(*key->subject));
    keys[1].push_back(compile(*key->values[0]));
  }
  for (size_t side = 0; side < 2; ++side) {
    sides[side].keys = Tuple(std::move(keys[side]));
    sides[side].columns = carry_nullable(*step.children[side]);
  }
  Expressions tests;
  for (const BoundExpression* condition : others) tests.push_back(compile_condition(*condition));
  return full_join(runtime_, std::move(sides[0]), std::move(sides[1]), std::move(tests));
}

}  // namespace weir::row_plans
