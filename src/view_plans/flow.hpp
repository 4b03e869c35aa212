#pragma once

#include <duckdb/planner/column_binding_map.hpp>
#include <duckdb/planner/expression/list.hpp>

#include "circuits/bag.hpp"
#include "view_plans/planner.hpp"

namespace duckdb {
class Optimizer;
}

namespace weir::view_plans {

using circuits::Expression;
using circuits::Frontier;
using ColumnId = duckdb::ColumnBinding;
using ColumnIds = std::vector<ColumnId>;
using duckdb::LogicalType;

/// `construct` completes "... cannot be kept up to date incrementally".
[[noreturn]] void refuse_construct(std::string_view construct, std::string_view advice = {});

template <typename Node>
[[nodiscard]] const Node* bound_as(const duckdb::Expression& expression) {
  return expression.GetExpressionClass() == Node::TYPE ? &expression.Cast<Node>() : nullptr;
}
[[nodiscard]] std::optional<ColumnId> column_in(const duckdb::Expression& expression);
/// Adds those that it lacks.
void add_id(ColumnIds& ids, ColumnId id);
void add_ids(ColumnIds& ids, const duckdb::Expression& reader);

struct Column {
  ColumnId id;
  std::string name;
  LogicalType type;
  std::optional<Frontier> frontier;
  /// Times that always differ by a constant, as a window's start and end do, share a number above
  /// 0.
  size_t kin = 0;

  [[nodiscard]] Expression reference() const;
};

/// What a node gives, and what is known of that.
struct Flow {
  size_t node = 0;
  std::vector<Column> columns;
  bool is_append_only = false;
  /// No two rows are equal in these.
  std::optional<ColumnIds> key;

  [[nodiscard]] std::optional<size_t> find(ColumnId id) const;
  [[nodiscard]] size_t place_of(ColumnId id) const { return find(id).value(); }
  [[nodiscard]] const Column& column(ColumnId id) const { return columns[place_of(id)]; }
  [[nodiscard]] ColumnIds ids() const;
  [[nodiscard]] circuits::Heading heading() const;
  /// For rows that are held until the frontier of the column at `place` has passed them.
  void hold_back_by(size_t place);
  /// For an operator which keeps the first `width` columns, and may give a row again whenever one
  /// with the same values at `places` changes.
  void keep_by_key(size_t width, std::span<const size_t> places);
  /// A copy that reads the columns by their places.
  [[nodiscard]] Expression resolve(const duckdb::Expression& expression) const;
};

/// A column that is to be computed.
struct Item {
  ColumnId id;
  Expression expression;
};
using Items = std::vector<Item>;

/// Adds nodes to a plan.
class Builder {
 public:
  Builder(const Request& given, duckdb::Optimizer& rules, circuits::Plan& made)
      : request(given), optimizer(rules), plan(made) {}

  /// Makes `flow` that of a new node, or of an earlier one that gives the same.
  [[nodiscard]] Flow add(Flow flow, circuits::Plan::Node node);
  /// The same for one with state. With EMIT ON WINDOW CLOSE its rows then wait, if they can.
  [[nodiscard]] Flow add_stateful(Flow flow, circuits::Plan::Node node);

  [[nodiscard]] Flow project(const Flow& flow, Items items, bool must_add = false);
  /// Just these columns, in this order, and then the further items.
  [[nodiscard]] Flow keep(const Flow& flow, const ColumnIds& ids, Items further = {});
  [[nodiscard]] Flow filter(Flow flow, std::span<const Expression> conditions);
  [[nodiscard]] Flow filter(Flow flow, const Expression& condition) {
    return filter(std::move(flow), std::span(&condition, 1));
  }
  /// The columns of each are taken by place, and are given these ids.
  [[nodiscard]] Flow unite(std::span<const Flow> flows, const ColumnIds& ids);
  [[nodiscard]] Flow constant(std::vector<Column> columns, std::vector<rows::Row> rows);

  /// Says that state or results depend on the frontier, so that late events must be left out.
  [[nodiscard]] Frontier rely_on(Frontier frontier);
  /// By the first of the key's columns that has a frontier and is among the first `width`.
  [[nodiscard]] std::optional<circuits::Expiry> expiry_by(const Flow& flow,
                                                          std::span<const size_t> key,
                                                          size_t width);
  [[nodiscard]] ColumnId new_id();
  /// For `Node::identity`.
  [[nodiscard]] std::string identity_of(const circuits::Expressions& resolved);

  const Request& request;
  duckdb::Optimizer& optimizer;
  circuits::Plan& plan;
  /// A bit for each input.
  uint64_t relied_on = 0;
  size_t kin_count = 0;

 private:
  /// As an ad hoc query would compute it: with constants folded, and cheaper functions where it
  /// can.
  [[nodiscard]] Expression simplified(const duckdb::Expression& expression);
  /// `kins` has those of the flow's columns, and gains any that one needs.
  [[nodiscard]] size_t kin_of(const duckdb::Expression& expression, const Flow& flow,
                              std::vector<size_t>& kins);

  std::map<std::tuple<std::string, std::vector<size_t>, std::string>, size_t> shared_nodes_;
  /// By their text.
  std::map<std::string, std::vector<Expression>> known_expressions_;
};

/// Gathers the columns that an operator with state is to be given: first those that it stores, and
/// then those that it only sorts or groups by.
class Arrangement {
 public:
  Arrangement(Builder& builder, Flow flow) : builder_(builder), flow_(std::move(flow)) {}

  /// These give the column's place.
  size_t add(ColumnId id);
  size_t add(const duckdb::Expression& expression);
  void end_row() { width_ = items_.size(); }
  /// Adds it only if it has a frontier, by which the stored rows can then expire.
  void add_if_timed(const duckdb::Expression& expression);

  [[nodiscard]] Flow finish(circuits::Layout& layout);

 private:
  Builder& builder_;
  const Flow flow_;
  Items items_;
  std::optional<size_t> width_;
};

/// For `Node::state_form`.
[[nodiscard]] std::string form_of(const circuits::Types& types);
[[nodiscard]] std::string form_of(const circuits::Layout& layout);
/// For `Node::detail`.
[[nodiscard]] std::string names_at(const Flow& flow, std::span<const size_t> places);

}  // namespace weir::view_plans
