#include "views/audience.hpp"

#include "row_plans/relation.hpp"

namespace weir::views {

Audience::Audience(Workbench& bench, RunningView& view)
    : log(bench.draft(), *view.view),
      bench_(bench),
      view_(view),
      triggers_(bench.transaction().definitions()->triggers_on(view.table->relation())),
      untold_(bench.draft(), view.view->place(View::untold_space)),
      old_row_(view.table->columns.size(), rows::Datum(int64_t{0})),
      new_row_(old_row_) {
  if (view.table->published_as) publisher_.emplace(bench.transaction(), *view.table);
}

void Audience::note(Changes changes) {
  if (!log.head() && !has_effects()) return;
  for (const Change& change : changes) untold_.add(change);
  may_have_untold_ = true;
}

void Audience::tell() {
  // Triggers run with all lanes held, so they get less at a time.
  const size_t usual_bytes =
      std::max<size_t>(bench_.step_bytes() / (triggers_.empty() ? 1 : 64), 1);
  const TakenChanges taken(bench_.draft(), view_.view->place(View::untold_space), view_.form,
                           usual_bytes);
  may_have_untold_ = !taken.is_last();
  if (taken.get().empty()) return;
  std::unique_ptr<row_plans::Reactions> reactions;
  if (!triggers_.empty()) {
    row_plans::Machine& machine = bench_.processor().machine();
    set_time_zone(bench_.processor(), triggers_.front()->time_zone);
    bench_.processor().refresh();
    reactions = machine.linkage().reactions(
        row_plans::find_relation(machine, view_.table->relation()),
        UINT8_MAX & ~std::to_underlying(tables::Operation::truncate), {});
  }
  if (reactions) reactions->begin();
  view_.form.for_each_row(taken.get(),
                          [&](Changes changes) { tell_of_row(changes, reactions.get()); });
  if (reactions) reactions->end();
  if (log.head()) log.save(taken.is_last());
}

void Audience::tell_of_row(Changes changes, row_plans::Reactions* reactions) {
  const auto old_change =
      std::ranges::find_if(changes, [](const Change& one) { return one.weight < 0; });
  const auto new_change =
      std::ranges::find_if(changes, [](const Change& one) { return one.weight > 0; });
  rows::RowView old_row;
  rows::RowView new_row;
  for (const auto change : {old_change, new_change}) {
    if (change == changes.end()) continue;
    if (log.head()) log.append(*change);
    if (!has_effects()) continue;
    view_.form.decode(*change, change == old_change ? old_row_ : new_row_);
    change == old_change ? old_row = old_row_ : new_row = new_row_;
  }
  if (!has_effects()) return;
  if (view_.form.is_keyed()) return tell_of(old_row, new_row, reactions);
  const int64_t weight = changes.front().weight;
  rows::Row& row = weight < 0 ? old_row_ : new_row_;
  // The copies that have come or gone are the last.
  const int64_t first =
      publisher_ ? view_.result.value().count_copies(row) - std::max<int64_t>(weight, 0) : 0;
  for (int64_t copy = first; copy < first + std::abs(weight); ++copy) {
    row.back() = rows::Datum(copy);
    tell_of(old_row, new_row, reactions);
  }
}

void Audience::tell_of(rows::RowView old_row, rows::RowView new_row,
                       row_plans::Reactions* reactions) {
  using enum tables::Operation;
  const sql::Outcome<void> told = sql::catching([&] {
    if (publisher_) new_row.empty() ? publisher_->erase(old_row) : publisher_->put(new_row);
    if (reactions != nullptr)
      reactions->after(old_row.empty()   ? insert
                       : new_row.empty() ? erase
                                         : update,
                       old_row, new_row);
  });
  if (told) return;
  bench_.check_cancel();
  if (told.error().condition == sql::Condition::out_of_memory) sql::raise(told.error());
  view_.keep(told.error(), new_row.empty() ? old_row : new_row);
}

}  // namespace weir::views
