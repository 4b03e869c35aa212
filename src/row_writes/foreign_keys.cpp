#include "row_writes/foreign_keys.hpp"

#include <algorithm>
#include <set>

#include "row_writes/key_search.hpp"
#include "row_writes/table_writer.hpp"
#include "row_writes/violations.hpp"

namespace weir::row_writes {
namespace {

using rows::RowView;
using tables::Operation;
using KeyAction = tables::ForeignKey::Action;

/// Whether a change takes a key away from `from`, which may be the old row or the new.
bool parts_with_key(RowView from, RowView other, std::span<const size_t> columns) {
  if (from.empty() || has_null(from, columns)) return false;
  return other.empty() || std::ranges::any_of(columns, [&](size_t column) {
           return rows::compare(from[column], other[column]) != 0;
         });
}

bool only_checks(KeyAction action) {
  return action == KeyAction::no_action || action == KeyAction::restrict;
}

/// Follows a write along foreign keys.
class KeyReach {
 public:
  using Cells = std::vector<const rows::Datum*>;

  KeyReach(const tables::Definitions& definitions, row_plans::Footprint& footprint)
      : definitions_(definitions), footprint_(footprint) {}

  struct Write {
    const tables::Table* table;
    tables::Operations operations;
    std::vector<size_t> updated;
    Cells cells;

    friend auto operator<=>(const Write&, const Write&) = default;
  };

  void follow(Write first) {
    for (waiting_.push_back(std::move(first)); !waiting_.empty();) {
      const Write write = std::move(waiting_.back());
      waiting_.pop_back();
      if (seen_.insert(write).second) add(write);
    }
  }

 private:
  /// The cells of the partition key of `to`, if the foreign key ties it to that of `from`.
  static Cells carried(const Write& from, std::span<const size_t> from_columns,
                       const tables::Table& to, std::span<const size_t> to_columns) {
    const std::vector<size_t>& known = from.table->partition_key;
    Cells cells;
    for (const size_t column : to.partition_key) {
      const auto paired = std::ranges::find(to_columns, column);
      if (paired == to_columns.end() || from.cells.empty()) return {};
      const auto place = std::ranges::find(known, from_columns[paired - to_columns.begin()]);
      if (place == known.end()) return {};
      cells.push_back(from.cells[place - known.begin()]);
    }
    return cells;
  }

  static bool updates(const Write& write, std::span<const size_t> columns) {
    return std::ranges::find_first_of(write.updated, columns) != write.updated.end();
  }

  void add_check(const tables::Table& table, Cells cells) {
    footprint_.accesses.push_back(
        {.relation = table.relation(), .partition_key = std::move(cells), .is_check = true});
  }

  void add(const Write& write) {
    const tables::Table& table = *write.table;
    footprint_.accesses.push_back({table.relation(), write.operations, write.cells});
    for (const tables::ForeignKey& key : table.foreign_keys) {
      if ((write.operations & bit_of(Operation::insert)) == 0 && !updates(write, key.columns))
        continue;
      const tables::Table& parent = *definitions_.tables.at(key.parent);
      add_check(parent, carried(write, key.columns, parent, key.parent_columns));
    }
    for (const auto& [id, child] : definitions_.tables) {
      for (const tables::ForeignKey& key : child->foreign_keys) {
        if (key.parent != table.id) continue;
        if ((write.operations & bit_of(Operation::erase)) != 0)
          add_action(write, *child, key, true);
        if (updates(write, key.parent_columns)) add_action(write, *child, key, false);
      }
    }
  }

  void add_action(const Write& cause, const tables::Table& child, const tables::ForeignKey& key,
                  bool is_erasure) {
    const KeyAction action = is_erasure ? key.on_delete : key.on_update;
    Cells cells = carried(cause, key.parent_columns, child, key.columns);
    if (only_checks(action)) {
      add_check(child, std::move(cells));
    } else if (action == KeyAction::cascade && is_erasure) {
      waiting_.push_back({&child, bit_of(Operation::erase), {}, std::move(cells)});
    } else {
      if (action != KeyAction::cascade) cells.clear();
      waiting_.push_back({&child, bit_of(Operation::update), key.columns, std::move(cells)});
    }
  }

  const tables::Definitions& definitions_;
  row_plans::Footprint& footprint_;
  std::vector<Write> waiting_;
  std::set<Write> seen_;
};

}  // namespace

/// What writes the children when their parent goes, or when its key changes.
struct ForeignKeys::Action {
  TableWriter writer;
  /// From the parent's columns, for ON UPDATE CASCADE.
  std::vector<Conversion> conversions;
  rows::Row new_row;
};

struct ForeignKeys::Link {
  row_plans::Machine& machine;
  const tables::TableHandle child;
  const tables::ForeignKey& key;
  const tables::TableHandle parent;

  KeySearch parent_of_child{machine, *parent, key.parent_columns, *child, key.columns};
  KeySearch children_of_parent{machine, *child, key.columns, *parent, key.parent_columns};
  KeySearch parent_like{machine, *parent, key.parent_columns, *parent, key.parent_columns};
  KeySearch children_like{machine, *child, key.columns, *child, key.columns};
  std::unique_ptr<Action> on_delete;
  std::unique_ptr<Action> on_update;
};

ForeignKeys::ForeignKeys(row_plans::Machine& machine)
    : machine_(machine), changed_rows_(machine), children_(machine) {}

ForeignKeys::~ForeignKeys() = default;

auto ForeignKeys::link_of(const tables::TableHandle& child, size_t place) -> Link& {
  std::unique_ptr<Link>& link = links_[{child->id, place}];
  const tables::ForeignKey& key = child->foreign_keys[place];
  if (!link) {
    link = std::make_unique<Link>(machine_, child, key,
                                  machine_.transaction().definitions()->tables.at(key.parent));
  }
  return *link;
}

auto ForeignKeys::roles_of(const tables::TableHandle& table) -> const Roles* {
  const auto [found, is_new] = roles_.try_emplace(table->id, table->columns.size());
  Roles& roles = found->second;
  if (is_new) {
    for (const auto& [id, other] : machine_.transaction().definitions()->tables) {
      for (size_t place = 0; place < other->foreign_keys.size(); ++place) {
        if (other->foreign_keys[place].parent == table->id)
          roles.as_parent.push_back(&link_of(other, place));
        if (id == table->id) roles.as_child.push_back(&link_of(other, place));
      }
    }
  }
  return roles.as_parent.empty() && roles.as_child.empty() ? nullptr : &roles;
}

void ForeignKeys::release() {
  row_plans::recycle(changes_);
  children_.clear();
  changed_rows_.clear();
  begun_.clear();
}

void ForeignKeys::note(const Roles& roles, RowView old_row, RowView new_row) {
  const auto loses_parent = [&](const Link* link) {
    return parts_with_key(old_row, new_row, link->key.parent_columns);
  };
  const auto needs_parent = [&](const Link* link) {
    return parts_with_key(new_row, old_row, link->key.columns);
  };
  if (std::ranges::none_of(roles.as_parent, loses_parent) &&
      std::ranges::none_of(roles.as_child, needs_parent)) {
    return;
  }
  changes_.push_back({&roles, !old_row.empty(), !new_row.empty()});
  changed_rows_.add(old_row);
  changed_rows_.add(new_row);
}

void ForeignKeys::enforce() {
  size_t start = 0;
  // Actions add to the changes, so no iterator would last.
  for (size_t done = 0; done != changes_.size();) {
    const Change change = changes_[done++];
    machine_.transaction().poll();
    const size_t old_width = change.has_old_row ? change.roles->width : 0;
    const RowView both = changed_rows_.values().subspan(
        start, old_width + (change.has_new_row ? change.roles->width : 0));
    start += both.size();
    current_.assign(both.begin(), both.end());
    const RowView old_row = RowView(current_).first(old_width);
    const RowView new_row = RowView(current_).subspan(old_width);
    for (Link* link : change.roles->as_parent) {
      if (parts_with_key(old_row, new_row, link->key.parent_columns))
        enforce_on_parent(*link, old_row, new_row);
    }
    for (Link* link : change.roles->as_child) {
      if (!parts_with_key(new_row, old_row, link->key.columns) ||
          link->parent_of_child.finds_any(new_row))
        continue;
      // A trigger or an action may have changed the row since.
      if (!link->children_like.finds_any(new_row)) continue;
      raise_no_parent(machine_, *link->child, link->key, *link->parent, new_row);
    }
  }
}

void ForeignKeys::enforce_on_parent(Link& link, RowView old_row, RowView new_row) {
  const KeyAction action = new_row.empty() ? link.key.on_delete : link.key.on_update;
  if (!only_checks(action)) act(link, old_row, new_row);
  // The default may be the very key that has gone.
  if (action == KeyAction::cascade || action == KeyAction::set_null) return;
  if (!link.children_of_parent.finds_any(old_row)) return;
  if (action != KeyAction::restrict && link.parent_like.finds_any(old_row)) return;
  raise_still_referenced(machine_, *link.child, link.key, *link.parent, old_row, action);
}

auto ForeignKeys::begin_action(Link& link, bool is_erasure) -> Action& {
  const tables::ForeignKey& key = link.key;
  std::unique_ptr<Action>& kept = is_erasure ? link.on_delete : link.on_update;
  if (!kept) {
    const KeyAction kind = is_erasure ? key.on_delete : key.on_update;
    const bool erases = is_erasure && kind == KeyAction::cascade;
    std::unique_ptr<Action> action(
        new Action{{machine_, row_plans::find_relation(machine_, link.child->relation()),
                    bit_of(erases ? Operation::erase : Operation::update),
                    erases ? std::span<const size_t>() : key.columns, this}});
    for (size_t place = 0; !erases && place < key.columns.size(); ++place) {
      if (kind == KeyAction::set_default) action->writer.need_default(key.columns[place]);
      if (kind != KeyAction::cascade) continue;
      action->conversions.push_back(
          Conversion::to_column(machine_, link.parent->columns[key.parent_columns[place]].type,
                                false, link.child->columns[key.columns[place]]));
    }
    kept = std::move(action);
  }
  if (!std::ranges::contains(begun_, kept.get())) {
    begun_.push_back(kept.get());
    kept->writer.begin();
  }
  return *kept;
}

void ForeignKeys::act(Link& link, RowView old_row, RowView new_row) {
  const tables::ForeignKey& key = link.key;
  const bool is_cascade = (new_row.empty() ? key.on_delete : key.on_update) == KeyAction::cascade;
  Action& action = begin_action(link, new_row.empty());
  children_.clear();
  link.children_of_parent.find(old_row, [this](RowView child) {
    children_.add(child);
    return true;
  });
  const size_t width = link.child->columns.size();
  for (RowView rest = children_.values(); !rest.empty(); rest = rest.subspan(width)) {
    const RowView child = rest.first(width);
    if (is_cascade && new_row.empty()) {
      action.writer.erase(child);
      continue;
    }
    action.new_row.assign(child.begin(), child.end());
    for (size_t place = 0; place < key.columns.size(); ++place) {
      // No default has been compiled for SET NULL.
      action.new_row[key.columns[place]] =
          is_cascade ? action.conversions[place](new_row[key.parent_columns[place]])
                     : action.writer.default_of(key.columns[place]);
    }
    action.writer.update(child, action.new_row);
  }
}

void ForeignKeys::end_actions() {
  for (Action* action : begun_) action->writer.end();
}

void add_write(const tables::Definitions& definitions, const tables::Table& table,
               tables::Operations operations, std::span<const size_t> updated,
               const std::vector<const rows::Datum*>& partition_key, row_plans::Footprint& to) {
  KeyReach(definitions, to)
      .follow({&table, operations, {updated.begin(), updated.end()}, partition_key});
}

}  // namespace weir::row_writes
