#include "views/dataflow.hpp"

#include <fmt/format.h>

namespace weir::views {
namespace {

/// What an entry of a table's queue costs a step besides its bytes.
constexpr size_t entry_overhead_bytes = 64;

std::vector<std::string> names_of(std::span<const rows::Field> columns) {
  return columns | std::views::transform(&rows::Field::name) | std::ranges::to<std::vector>();
}

/// A plan that can take over the view's stored state.
std::shared_ptr<const Planned> plan_for_state(const Workbench& bench, const View& view) {
  for (const bool is_literal : {false, true}) {
    auto planned = plan_view(bench.workshop(), bench.caller(), view, is_literal);
    if (planned->plan->state_form() == view.state_form) return planned;
  }
  sql::raise(sql::refuse(sql::Condition::object_not_in_prerequisite_state,
                         "this release of Weir keeps its state in another way"));
}

}  // namespace

Dataflow::Dataflow(Workbench& bench, Plans& plans, const std::map<ObjectId, std::string>& failures)
    : bench_(bench), definitions_(bench.transaction().definitions()) {
  bench.processor().refresh();
  for (const auto& [id, table] : definitions_->tables) {
    if (table->capture) tables_.try_emplace(id, table, tables::ChangeQueue(*table));
  }
  for (const auto& [id, view] : definitions_->views) add(view, plans, failures);
  std::erase_if(plans, [this](const auto& entry) {
    return std::ranges::none_of(
        members_, [&](const Member& one) { return one.running.view->build == entry.first; });
  });
}

Dataflow::Member* Dataflow::find(ObjectId view) {
  const auto found = by_id_.find(view);
  return found == by_id_.end() ? nullptr : found->second;
}

void Dataflow::add(const tables::ViewHandle& view, Plans& plans,
                   const std::map<ObjectId, std::string>& failures) {
  if (by_id_.contains(view->id)) return;
  for (const View::Input& input : view->inputs) {
    const auto upstream = definitions_->views.find(ObjectId(input.relation.value));
    if (!input.relation.is_stream && upstream != definitions_->views.end())
      add(upstream->second, plans, failures);
  }
  std::string failure = failures.contains(view->id) ? failures.at(view->id) : "";
  if (!view->is_scheduled() && !plans.contains(view->build)) {
    const auto planned = sql::catching([&] { return plan_for_state(bench_, *view); });
    bench_.check_cancel();
    planned ? void(plans[view->build] = *planned) : void(failure = planned.error().message);
  }
  const auto planned = plans.find(view->build);
  Member& member = members_.emplace_back(bench_, view,
                                         view->target ? nullptr : definitions_->tables.at(view->id),
                                         planned != plans.end() ? planned->second : nullptr);
  by_id_[view->id] = &member;
  RunningView& running = member.running;
  // A derived stream cannot be built again, but it can go on from its last commit.
  if (view->target && !running.ledger.failure.empty()) {
    running.ledger.failure.clear();
    running.is_dirty = true;
  }
  if (!failure.empty() && running.ledger.failure.empty()) running.fail(std::move(failure));
  if (running.table) member.audience.emplace(bench_, running);
  member.remark = tables::Remark::on(*view, bench_.draft());
  for (size_t input = 0; input < view->inputs.size(); ++input) {
    if (running.reads(input)) running.blaming([&] { connect(running, input); });
  }
}

void Dataflow::connect(RunningView& view, size_t input) {
  const tables::RelationId relation = view.view->inputs[input].relation;
  if (relation.is_stream) {
    if (std::ranges::none_of(streams_,
                             [&](StreamFeed& feed) { return feed.try_adding(view, input); }))
      streams_.emplace_back(bench_, view, input);
  } else if (Member* const upstream = find(ObjectId(relation.value))) {
    view.expect_rows(input, names_of(upstream->running.view->columns));
    upstream->readers.emplace_back(&view, input);
  } else {
    TableFeed& feed = tables_.at(ObjectId(relation.value));
    view.expect_rows(input, names_of(feed.table->capture.value().columns));
    feed.readers.emplace_back(&view, input);
  }
}

void Dataflow::pass_on(Member& member, Changes changes) {
  if (member.audience) member.running.blaming([&] { member.audience->note(changes); });
  if (member.readers.empty()) return;
  rows::Row row(member.running.view->columns.size());
  for (const Change& change : changes) {
    member.running.form.decode(change, row);
    for (const auto& [reader, input] : member.readers) reader->push_row(input, row, change.weight);
  }
}

bool Dataflow::step_all(bool is_interim) {
  bool has_more = false;
  for (Member& member : members_)
    has_more |= member.running.step(is_interim, [&](Changes changes) { pass_on(member, changes); });
  commit_if_full();
  return has_more;
}

void Dataflow::pay_owed(Member& member) {
  RunningView& view = member.running;
  while (view.ledger.owed != Ledger::Owed::nobody) {
    const TakenChanges taken(bench_.draft(), view.view->place(View::owed_space), view.form,
                             bench_.step_bytes());
    if (view.ledger.owed == Ledger::Owed::table_and_followers) view.store(taken.get());
    pass_on(member, taken.get());
    if (taken.is_last()) view.ledger.owed = Ledger::Owed::nobody;
    view.is_dirty = true;
    // The view itself must not change until all that it owes has been passed on.
    for (Member& later : members_) {
      if (later.running.ledger.owed == Ledger::Owed::nobody)
        later.running.step(true, [&](Changes changes) { pass_on(later, changes); });
    }
    commit_if_full();
  }
}

bool Dataflow::push_changes(TableFeed& feed, state::Draft& base) {
  state::Cursor cursor;
  size_t bytes = 0;
  for (; !feed.lanes.empty(); feed.lanes.pop_back(), feed.next_key.clear()) {
    const state::Place place{feed.table->capture.value().space, feed.lanes.back()};
    for (cursor.open(base, place, {feed.next_key}); cursor.next();) {
      if (bytes >= bench_.step_bytes()) {
        feed.next_key = cursor.key();
        return true;
      }
      bytes += cursor.value().size() + entry_overhead_bytes;
      feed.queue.read(cursor.value(), [&](rows::RowView row, int64_t weight) {
        for (const auto& [reader, input] : feed.readers) reader->push_row(input, row, weight);
      });
      bench_.draft().erase(place, cursor.key());
    }
  }
  return false;
}

void Dataflow::advance(const commits::View& moment) {
  bench_.transaction().start_time = wall_microseconds();
  for (Member& member : members_) pay_owed(member);
  state::Draft base(bench_.database().store());
  base.begin(moment.snapshot, false);
  for (auto& [id, feed] : tables_) feed.lanes = lanes_of(*feed.table);
  std::vector<StreamFeed*> unfinished;
  unfinished.reserve(streams_.size());
  for (StreamFeed& feed : streams_) unfinished.push_back(&feed);
  for (bool has_more = true; has_more;) {
    has_more = false;
    for (auto& [id, feed] : tables_) has_more |= push_changes(feed, base);
    std::erase_if(unfinished, [&](StreamFeed* feed) { return feed->push_round(moment.cut); });
    has_more |= !unfinished.empty();
    has_more |= step_all(has_more);
  }
  for (Member& member : members_) {
    RunningView& view = member.running;
    while (member.audience && member.audience->may_have_untold()) {
      member.audience->tell();
      bench_.transaction().followups().empty() ? commit_if_full() : commit();
    }
    if (view.outbox && view.outbox->has_waiting() && view.ledger.failure.empty()) {
      view.blaming([&] { view.outbox->send_waiting(); });
      view.is_dirty = true;
    }
    update_remark(member);
  }
  commit();
}

void Dataflow::update_remark(Member& member) {
  const RunningView& view = member.running;
  const Ledger& ledger = view.ledger;
  tables::Remark remark{ledger.failure};
  const auto note = [&](std::string_view fact) {
    remark.notices.push_back(view.table
                                 ? fmt::format(R"(view "{}" {})", view.table->name, fact)
                                 : fmt::format(R"(derived stream "{}" {})", view.name(), fact));
  };
  if (!view.table && !ledger.failure.empty()) note("is out of date: " + ledger.failure);
  if (ledger.fault_count > 0)
    note(fmt::format("leaves out rows for which it fails ({}); weir_errors says why",
                     ledger.fault_count));
  if (ledger.late_count > 0)
    note(fmt::format("leaves out late events ({}){}", ledger.late_count,
                     view.table ? "; REFRESH takes them in" : ""));
  if (view.has_early_events)
    note("gets events that are dated over an hour ahead, which do not move its watermark");
  if (!ledger.setback.empty()) note("could not be recomputed: " + ledger.setback);
  for (const View::Input& input : view.view->inputs) {
    const Member* const upstream = input.relation.is_stream || view.view->is_scheduled()
                                       ? nullptr
                                       : find(ObjectId(input.relation.value));
    if (upstream == nullptr) continue;
    if (remark.failure.empty() && !upstream->remark.failure.empty())
      remark.failure = fmt::format(R"(view "{}", which it reads, has failed)", input.name);
    for (const std::string& notice : upstream->remark.notices) {
      if (!std::ranges::contains(remark.notices, notice)) remark.notices.push_back(notice);
    }
  }
  if (remark == member.remark) return;
  const state::Place place = view.view->place(View::record_space);
  remark == tables::Remark() ? bench_.draft().erase(place, tables::Remark::key)
                             : bench_.draft().put(place, tables::Remark::key, encode(remark));
  member.remark = std::move(remark);
}

void Dataflow::commit_if_full() {
  if (bench_.is_full()) commit();
}

void Dataflow::commit() {
  if (!bench_.has_changes() &&
      std::ranges::none_of(members_, [](const Member& one) { return one.running.is_dirty; }))
    return;
  for (Member& member : members_) member.running.save();
  bench_.commit();
  if (bench_.transaction().definitions() != definitions_) throw state::LanesWanted();
}

bool Dataflow::has_backlog() const {
  return std::ranges::any_of(members_, [](const Member& one) {
    return one.running.outbox && one.running.outbox->has_waiting() &&
           one.running.ledger.failure.empty();
  });
}

bool Dataflow::is_timed() const {
  return std::ranges::any_of(members_, [](const Member& one) { return one.running.is_timed(); });
}

bool Dataflow::may_be_idle() const {
  return std::ranges::none_of(streams_, &StreamFeed::has_open_transactions) &&
         std::ranges::none_of(members_, [](const Member& one) {
           return one.running.has_circuit() && one.running.plan().reads_clock;
         });
}

std::vector<streams::Awaited> Dataflow::awaited() const {
  std::vector<streams::Awaited> awaited;
  for (const StreamFeed& feed : streams_) feed.add_awaited(awaited);
  return awaited;
}

}  // namespace weir::views
