#include "views/erasure.hpp"

#include <fmt/format.h>

#include <thread>

#include "views/build.hpp"

namespace weir::views {
namespace {

/// How far a subscriber may be behind, and still go on when the log is emptied.
constexpr std::chrono::seconds subscriber_grace(1);

struct Affected {
  /// Each comes after those that it reads.
  std::vector<ObjectId> to_rebuild;
  /// With those that follow by themselves.
  std::set<std::string> names;
  std::vector<std::string> notices;
};

Affected affected_by(const Dataflow& flow, StreamId stream) {
  const tables::RelationId source{true, stream.value};
  std::set<tables::RelationId> tainted{source};
  Affected affected;
  for (const Dataflow::Member& member : flow.members()) {
    const RunningView& running = member.running;
    const View& view = *running.view;
    if (std::ranges::none_of(view.inputs, [&](const View::Input& input) {
          return tainted.contains(input.relation);
        }))
      continue;
    if (view.target) {
      affected.notices.push_back(fmt::format(
          R"(derived stream "{}" keeps what it has made of those records; erase from it too)",
          running.name()));
      continue;
    }
    tainted.insert(running.table->relation());
    affected.names.insert(running.name());
    if (running.table->published_as) {
      affected.notices.push_back(fmt::format(
          R"(the topic of view "{}" keeps the keys of the rows that go, until its tombstones expire)",
          running.name()));
    }
    if (view.input(source) != nullptr || view.is_scheduled())
      affected.to_rebuild.push_back(view.id);
  }
  return affected;
}

/// The entries of `weir_errors` that these views have made.
std::vector<int64_t> errors_of(const Site& site, state::Draft& draft,
                               const std::set<std::string>& views) {
  std::vector<int64_t> ids;
  for (const auto& [id, error] : workflows::walk_errors(draft, site.caller.tenant, 0)) {
    if (error.context == view_context && views.contains(error.trigger)) ids.push_back(id);
  }
  return ids;
}

void discard_errors(const Site& site, const std::set<std::string>& views,
                    const CheckCancel& check_cancel) {
  if (views.empty()) return;
  tables::Transaction transaction(site.workshop.database, site.caller);
  transaction.surroundings.check_cancel = check_cancel;
  transaction.begin(state::all_lanes);
  for (const int64_t id : errors_of(site, transaction.draft(), views))
    std::ignore = workflows::take_error(transaction, id);
  transaction.commit();
}

}  // namespace

std::vector<std::string> around_erasure(Site& site, StreamId stream,
                                        const CheckCancel& check_cancel,
                                        const std::function<void()>& erase) {
  const auto turn = site.take_turn(check_cancel);
  const auto definitions = [&] { return site.workshop.database.definitions(site.caller.tenant); };
  Affected affected;
  for (bool is_marked = definitions()->views_on({true, stream.value}).empty(); !is_marked;) {
    Runner::Pause pause(site.runner(), check_cancel);
    affected = affected_by(pause.flow(), stream);
    for (const ObjectId id : affected.to_rebuild) {
      const RunningView& view = pause.member(id).running;
      check_not_trimmed(site, *view.table, *view.view, "erase from");
    }
    for (const ObjectId id : affected.to_rebuild) {
      RunningView& view = pause.member(id).running;
      view.ledger.needs_rebuild = view.is_dirty = true;
    }
    is_marked = pause.commit();
  }
  try {
    erase();
    discard_errors(site, affected.names, check_cancel);
    for (const ObjectId id : affected.to_rebuild) {
      if (definitions()->views.contains(id)) rebuild(site, id, true, check_cancel);
    }
  } catch (...) {
    site.call_housekeeper();
    throw;
  }
  return affected.notices;
}

void forget_changes(Site& site, const CheckCancel& check_cancel) {
  // By the views' audiences, which outlast a rebuild.
  std::map<ObjectId, int64_t> ends;
  for (const Runner::Pause pause(site.runner(), check_cancel);
       const Dataflow::Member& member : pause.flow().members()) {
    if (member.audience && member.audience->log.has_changes())
      ends[member.running.view->audience] = member.audience->log.head().value().end;
  }
  if (!ends.empty()) std::this_thread::sleep_for(subscriber_grace);
  for (bool has_more = !ends.empty(); has_more;) {
    Runner::Pause pause(site.runner(), check_cancel);
    has_more = false;
    for (const Dataflow::Member& member : pause.flow().members()) {
      const auto end = ends.find(member.running.view->audience);
      if (has_more || end == ends.end()) continue;
      has_more =
          pause.member(member.running.view->id).audience.value().log.forget_some(end->second);
    }
    has_more |= !pause.commit();
  }
}

}  // namespace weir::views
