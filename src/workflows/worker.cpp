#include "workflows/worker.hpp"

#include "base/log.hpp"
#include "base/wall_clock.hpp"
#include "workflows/payloads.hpp"

namespace weir::workflows {
namespace {

Origin origin_of(const Arrivals& arrivals) {
  return {arrivals.stream.stream->id, arrivals.partition,
          arrivals.records[arrivals.places.front()].offset};
}

bool have_same_columns(const row_plans::Relation& one, const row_plans::Relation& other) {
  return one.keys == other.keys &&
         std::ranges::equal(one.columns, other.columns, {}, &rows::Field::type, &rows::Field::type);
}

}  // namespace

void react(row_plans::Reactions& reactions, const DecodedEvents& events,
           std::span<const size_t> places) {
  reactions.begin();
  for (const size_t place : places)
    reactions.after(tables::Operation::insert, {}, events.row(place));
  reactions.end();
}

Worker::Worker(Workshop& workshop, const Caller& caller, const std::string& time_zone)
    : processor_(workshop.connect(caller.tenant), caller), cascade_(steps_, workshop.surveys) {
  const auto zone_setting = sql::or_raise(sql::Settings::find("TimeZone"));
  processor_.machine().configure(sql::or_raise(sql::Settings().with(zone_setting, time_zone)), 0);
  transaction().surroundings.check_cancel = [&workshop] {
    if (workshop.is_stopping.load(std::memory_order_relaxed))
      sql::raise(sql::refuse(sql::Condition::admin_shutdown, "the server is stopping"));
  };
  transaction().surroundings.notify = [](const sql::Failure& notice) {
    const bool warns = notice.severity == "WARNING" || notice.condition == sql::Condition::warning;
    log::write(warns ? log::Level::warning : log::Level::debug, "a trigger has raised a notice",
               {{"message", notice.message}, {"context", notice.context}});
  };
}

Worker::~Worker() = default;

void Worker::begin(state::Lanes lanes) {
  transaction().begin(lanes);
  steps_.clear();
  const uint64_t generation = processor_.refresh();
  if (std::exchange(generation_, generation) == generation) return;
  last_prepared_ = nullptr;
  prepared_.clear();
  cascade_.forget();
}

void Worker::rollback() {
  transaction().rollback();
  processor_.take_firings([](tables::ObjectId, uint64_t) {});
}

void Worker::start_input() { transaction().start_time = wall_microseconds(); }

Listener Worker::listener(tables::ObjectId id) {
  return find_listener(*transaction().definitions(), id).value();
}

Worker::Prepared& Worker::prepare(const row_plans::Relation& stream, const Audience& audience) {
  if (last_prepared_ != nullptr && last_prepared_->audience == audience) return *last_prepared_;
  auto found = prepared_.find(audience);
  if (found == prepared_.end()) {
    Prepared prepared{audience, row_plans::find_relation(processor_.machine(), stream.id)};
    if (!have_same_columns(prepared.stream, stream)) throw Outdated();
    for (const tables::ObjectId id : audience) {
      Group& group = listener(id).follows_commits() ? prepared.deferred : prepared.immediate;
      group.listeners.push_back(id);
    }
    found = prepared_.emplace(audience, std::move(prepared)).first;
  }
  last_prepared_ = &found->second;
  return found->second;
}

void Worker::take(const Arrivals& arrivals, const Audience& audience) {
  Prepared& prepared = prepare(arrivals.stream, audience);
  // The event's own follow-ups are queued before those of the events that it causes.
  for (Group* group : {&prepared.deferred, &prepared.immediate}) {
    if (group->listeners.empty()) continue;
    const sql::Outcome<void> done = steps_.run([&] {
      if (!group->reactions)
        group->reactions = processor_.reactions_of(prepared.stream, group->listeners);
      react(*group->reactions, arrivals.events, arrivals.places);
    });
    if (done) [[likely]]
      continue;
    const tables::ObjectId culprit = processor_.culprit();
    fail(arrivals, group->listeners,
         std::ranges::contains(group->listeners, culprit) ? culprit : group->listeners.front(),
         done.error(), true);
  }
  cascade_.run(origin_of(arrivals));
}

void Worker::reject(const Arrivals& arrival, const Audience& audience, const sql::Failure& fault) {
  // The fault may be that of a decoder whose stream has been altered.
  prepare(arrival.stream, audience);
  const auto pausing = std::ranges::find_if(audience, [this](tables::ObjectId id) {
    const Listener one = listener(id);
    return one.trigger && one.trigger->pauses_on_error;
  });
  fail(arrival, audience, pausing != audience.end() ? *pausing : audience.front(), fault, false);
}

void Worker::fail(const Arrivals& arrivals, const Audience& listeners, tables::ObjectId culprit,
                  const sql::Failure& failure, bool is_decoded) {
  const Listener failed = listener(culprit);
  if (failed.trigger && failed.trigger->pauses_on_error)
    throw Halting{failed, failure, origin_of(arrivals)};
  std::vector<record::Record> records;
  rows::Row cells;
  for (const size_t place : arrivals.places) {
    records.push_back(arrivals.records[place]);
    const rows::RowView row = arrivals.events.row(place);
    cells.insert(cells.end(), row.begin(), row.end());
  }
  row_plans::Machine& machine = processor_.machine();
  const std::vector<rows::Field> columns(arrivals.stream.columns.begin(),
                                         arrivals.stream.columns.end());
  steps_.keep(failed, failure, origin_of(arrivals),
              {.event = is_decoded ? show_rows(machine, columns, false, cells)
                                   : show_undecoded(machine, records.front()),
               .input = KeptError::Input::records,
               .listeners = listeners,
               .payload = pack_records(records)});
}

void Worker::tick(const Listener& timer) {
  const sql::Outcome<void> done = steps_.run([&] { processor_.firing(timer.trigger).fire({}); });
  if (done) return cascade_.run({});
  if (timer.trigger->pauses_on_error) throw Halting{timer, done.error(), {}};
  steps_.keep(timer, done.error(), {}, {.input = KeptError::Input::tick, .listeners = {timer.id}});
}

}  // namespace weir::workflows
