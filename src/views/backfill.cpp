#include "views/backfill.hpp"

#include "sql_streams/keyed_table.hpp"
#include "sql_streams/slice_reader.hpp"
#include "views/event_time.hpp"
#include "views/history_scan.hpp"

namespace weir::views {
namespace {

/// It tries so often to leave less than a step for the pause.
constexpr int max_chases = 8;

}  // namespace

Backfill::Backfill(Site& site, Workbench& bench, RunningView& view)
    : site_(site), bench_(bench), view_(view), progress_{view.view->id, view.name()} {
  view.is_being_built = true;
  view.ledger.computed_at = wall_microseconds();
  site.set_progress(progress_);
}

void Backfill::step(size_t record_count, bool is_interim) {
  do {
    if (bench_.is_full()) bench_.commit();
    bench_.check_cancel();
  } while (view_.step(is_interim));
  progress_.done_count += record_count;
  site_.set_progress(progress_);
}

void Backfill::take_scheduled(const Moment& moment) {
  run_query(site_.workshop, site_.caller, *view_.view, moment.base, moment.derived,
            bench_.check_cancel, [this](rows::RowView row) {
              const Change change = view_.form.encode(row, 1);
              view_.store({&change, 1});
              if (bench_.is_full()) bench_.commit();
            });
}

void Backfill::start_streams() {
  for (size_t input = 0; input < view_.view->inputs.size(); ++input) {
    const View::Input& pinned = view_.view->inputs[input];
    if (!view_.reads(input) || !pinned.relation.is_stream) continue;
    const streams::StreamHandle stream =
        bench_.streams().find(site_.caller, StreamId(pinned.relation.value));
    if (!stream)
      sql::raise(sql::refuse(sql::Condition::undefined_table, R"(stream "{}" has been dropped)",
                             pinned.name));
    Ledger::Input& own = view_.ledger.inputs[input];
    for (const streams::Holding& held :
         or_raise(sql_streams::Source{&bench_.streams(), site_.caller, stream}.held())) {
      own.positions.push_back({held.first});
      own.starts.push_back(held.first);
      progress_.total_count += held.end - held.first;
    }
    fit_partitions(own, own.positions.size());
  }
}

void Backfill::take_tables(const Moment& moment) {
  tables::Database& database = bench_.database();
  const tables::DefinitionsHandle definitions =
      database.definitions(site_.caller.tenant, moment.base.snapshot);
  state::Draft before(database.store());
  state::Draft after(database.store());
  if (tables_at_) before.begin(*tables_at_, false);
  before.read_derived_at(views_at_);
  after.begin(moment.base.snapshot, false);
  after.read_derived_at(moment.derived);
  for (size_t input = 0; input < view_.view->inputs.size(); ++input) {
    const View::Input& pinned = view_.view->inputs[input];
    if (!view_.reads(input) || pinned.relation.is_stream) continue;
    const auto found = definitions->tables.find(ObjectId(pinned.relation.value));
    if (found == definitions->tables.end())
      sql::raise(sql::refuse(sql::Condition::undefined_table, R"(table "{}" has been dropped)",
                             pinned.name));
    const tables::Table& table = *found->second;
    if (const tables::Remark remark =
            table.is_view ? tables::Remark::on(table, after) : tables::Remark();
        !remark.failure.empty())
      sql::raise(sql::refuse(sql::Condition::object_not_in_prerequisite_state,
                             R"(view "{}" is out of date: {})", table.name, remark.failure));
    if (!tables_at_)
      progress_.total_count +=
          sql_streams::size_of(database.store(), table, table.indexes.front().space).keys;
    view_.expect_rows(input, table.columns | std::views::transform(&rows::Field::name) |
                                 std::ranges::to<std::vector>());
    size_t bytes = 0;
    size_t count = 0;
    for_each_difference(
        tables_at_ ? Contents{&table, &before} : Contents(), {&table, &after},
        [&](rows::RowView row, int64_t weight) {
          view_.push_row(input, row, weight);
          ++count;
        },
        [&](size_t more) {
          bytes += more;
          if (bytes < bench_.step_bytes()) return;
          bytes = 0;
          step(std::exchange(count, 0));
        });
    step(count);
  }
  tables_at_ = moment.base.snapshot;
  views_at_ = moment.derived;
}

size_t Backfill::take_streams(const streams::Cut& cut) {
  const auto passed = [this] {
    int64_t sum = 0;
    for (const Ledger::Input& input : view_.ledger.inputs) {
      for (const Position& position : input.positions) sum += position.next.value;
    }
    return sum;
  };
  size_t bytes = 0;
  std::vector<StreamFeed*> unfinished;
  unfinished.reserve(feeds_.size());
  for (StreamFeed& feed : feeds_) unfinished.push_back(&feed);
  while (!unfinished.empty()) {
    const int64_t before = passed();
    std::erase_if(unfinished, [&](StreamFeed* feed) {
      const bool is_last = feed->push_round(cut);
      bytes += feed->round_bytes();
      return is_last;
    });
    step(passed() - before);
  }
  return bytes;
}

void Backfill::take_history(Moment moment) {
  if (view_.view->is_scheduled()) return take_scheduled(moment);
  moment.base.cut = {};
  start_streams();
  take_tables(moment);
  for (size_t input = 0; input < view_.view->inputs.size(); ++input) {
    if (!view_.reads(input) || !view_.view->inputs[input].relation.is_stream) continue;
    scan_history(bench_, view_, input, [this](size_t count) { step(count); });
    feeds_.emplace_back(bench_, view_, input).closes_windows = false;
  }
  for (int chase = 0;
       chase < max_chases && take_streams(bench_.take_view().cut) > bench_.step_bytes();)
    ++chase;
  for (StreamFeed& feed : feeds_) feed.closes_windows = true;
  take_streams(bench_.take_view().cut);
  step(0, false);
}

void Backfill::catch_up(const Moment& moment, const RunningView* former) {
  if (view_.view->is_scheduled()) return;
  take_tables(moment);
  take_streams(moment.base.cut);
  for (size_t input = 0; former != nullptr && input < view_.view->inputs.size(); ++input) {
    const View::Input& pinned = view_.view->inputs[input];
    const View::Input* const same = former->view->input(pinned.relation);
    if (same == nullptr || !same->watermark || !pinned.watermark ||
        same->watermark->column != pinned.watermark->column ||
        same->watermark->delay != pinned.watermark->delay ||
        !view_.plan().inputs[input].time_column) {
      continue;
    }
    int64_t& watermark = view_.ledger.inputs[input].watermark;
    watermark =
        std::max(watermark, former->ledger.inputs[same - former->view->inputs.data()].watermark);
  }
  step(0, false);
}

}  // namespace weir::views
