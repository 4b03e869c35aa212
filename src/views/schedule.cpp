#include "views/schedule.hpp"

namespace weir::views {

void recompute(Site& site, const View& view, const CheckCancel& check_cancel) {
  Runner& runner = site.runner();
  Workbench bench(site.workshop, site.caller, check_cancel, false);
  const int64_t start_time = wall_microseconds();
  const state::Place place = view.place(View::owed_space);
  const auto commit_if_full = [&](size_t /*bytes*/ = 0) {
    if (bench.is_full()) bench.commit();
  };
  const sql::Outcome<void> computed = sql::catching([&] {
    const Moment moment = runner.await(check_cancel);
    const tables::DefinitionsHandle definitions =
        site.workshop.database.definitions(site.caller.tenant, moment.base.snapshot);
    if (!definitions->views.contains(view.id)) return;
    const tables::Table& table = *definitions->tables.at(view.id);
    ChangeForm form(view, &table);
    // An earlier try may have left some.
    while (!TakenChanges(bench.draft(), place, form, bench.step_bytes()).is_last())
      commit_if_full();
    circuits::Bag owed(bench.draft(), place);
    run_query(site.workshop, site.caller, view, moment.base, moment.derived, check_cancel,
              [&](rows::RowView row) {
                owed.add(form.encode(row, 1));
                commit_if_full();
              });
    state::Draft present(site.workshop.database.store());
    present.begin(moment.derived, false);
    for_each_difference(
        {&table, &present}, {},
        [&](rows::RowView row, int64_t weight) { owed.add(form.encode(row, weight)); },
        commit_if_full);
    bench.commit();
  });
  check_cancel();
  Runner::Pause pause(runner, check_cancel);
  if (!pause.flow().definitions()->views.contains(view.id)) {
    bench.rollback();
    bench.draft().hold(state::all_lanes);
    bench.draft().drop(place.space);
    return bench.commit();
  }
  RunningView& running = pause.member(view.id).running;
  running.ledger.computed_at = start_time;
  running.ledger.setback = computed ? "" : computed.error().message;
  if (computed) running.ledger.owed = Ledger::Owed::table_and_followers;
  running.is_dirty = true;
  // If the definitions have changed, it is still due.
  std::ignore = pause.commit();
}

}  // namespace weir::views
