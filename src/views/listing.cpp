#include "views/listing.hpp"

#include <fmt/format.h>

#include "sql_streams/keyed_table.hpp"
#include "sql_streams/pushed_filters.hpp"
#include "sql_streams/statement.hpp"
#include "sql_streams/table_access.hpp"

namespace weir::views {
namespace {

using duckdb::Value;

/// This is where people look when views are behind, so it hardly waits for them.
constexpr std::chrono::milliseconds listing_patience(500);

/// Of the operators' spaces from `first` up to `end`.
state::Store::Size state_size(const state::Store& store, const View& view, size_t first,
                              size_t end) {
  state::Store::Size total;
  for (size_t number = View::first_operator_space + first;
       number < View::first_operator_space + end; ++number) {
    for (size_t part = 0; part < view.part_count; ++part) {
      const state::Store::Size size = store.size_of(
          {state::derived_space(view.build, number), circuits::Circuit::lane_of(view.lane, part)});
      total.keys += size.keys;
      total.bytes += size.bytes;
    }
  }
  return total;
}

Value count_value(auto number) { return Value::BIGINT(static_cast<int64_t>(number)); }
Value time_value(int64_t time) {
  return time == circuits::no_time ? Value() : Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(time));
}
Value text_value(const std::string& text) {
  return text.empty() ? Value() : sql_streams::any_bytes_as_text(text);
}
Value share_value(const Progress& progress) {
  return Value::DOUBLE(
      std::min(1.0, static_cast<double>(progress.done_count) /
                        static_cast<double>(std::max<uint64_t>(progress.total_count, 1))));
}

int64_t lag_of(const Site& site, const tables::Definitions& definitions, const View& view,
               const Ledger& ledger) {
  tables::Database& database = site.workshop.database;
  int64_t lag = ledger.outbox_end - ledger.outbox_first;
  for (size_t place = 0; !view.is_scheduled() && place < view.inputs.size(); ++place) {
    const tables::RelationId relation = view.inputs[place].relation;
    if (!relation.is_stream) {
      const tables::Table& table = *definitions.tables.at(ObjectId(relation.value));
      if (table.capture)
        lag += static_cast<int64_t>(
            sql_streams::size_of(database.store(), table, table.capture->space).keys);
      continue;
    }
    const std::vector<Position>& positions = ledger.inputs[place].positions;
    const streams::StreamHandle stream =
        database.streams().find(site.caller, StreamId(relation.value));
    if (!stream || positions.empty()) continue;
    const auto held = sql_streams::Source{&database.streams(), site.caller, stream}.held();
    for (size_t index = 0; held && index < held->size(); ++index)
      lag += std::max<int64_t>(
          (*held)[index].end - (index < positions.size() ? positions[index].next : Offset(0)), 0);
  }
  return lag;
}

std::vector<Value> view_row(Site& site, const tables::Definitions& definitions, const View& view,
                            state::Draft& draft, const std::optional<Progress>& progress) {
  const state::Store& store = site.workshop.database.store();
  const Ledger ledger = Ledger::load(draft, view).value();
  const tables::TableHandle table = view.target ? nullptr : definitions.tables.at(view.id);
  const streams::StreamHandle stream =
      view.target ? site.workshop.database.streams().find(site.caller, *view.target) : nullptr;
  const state::Store::Size rows =
      table ? sql_streams::total_size_of(store, *table) : state::Store::Size();
  std::string error = table ? tables::Remark::on(*table, draft).failure : ledger.failure;
  const bool is_rebuilt = progress && progress->view == view.id;
  const char* const state = is_rebuilt ? "rebuilding" : !error.empty() ? "failed" : "live";
  if (const std::string mending = site.mending_failure(view); !mending.empty() && mending != error)
    error += (error.empty() ? "" : "; ") + mending;
  if (error.empty()) error = !ledger.setback.empty() ? ledger.setback : site.runner().trouble();
  std::optional<int64_t> watermark;
  for (const Ledger::Input& input : ledger.inputs) {
    if (input.watermark != circuits::no_time)
      watermark = std::min(watermark.value_or(INT64_MAX), input.watermark);
  }
  return {
      text_value(table    ? sql_streams::full_name(table->schema, table->name)
                 : stream ? stream->name
                          : ""),
      state,
      is_rebuilt ? share_value(*progress) : Value(),
      view.target           ? "stream"
      : view.is_scheduled() ? "scheduled"
                            : "incremental",
      table ? count_value(rows.keys) : Value(),
      count_value(rows.bytes +
                  state_size(store, view, 0, view.space_count - View::first_operator_space).bytes),
      count_value(lag_of(site, definitions, view, ledger)),
      count_value(ledger.late_count),
      count_value(ledger.fault_count),
      time_value(watermark.value_or(circuits::no_time)),
      time_value(ledger.computed_at),
      text_value(error),
      text_value(view.query)};
}

sql_streams::SystemRows view_rows(std::function<Site&(TenantId)> site_of,
                                  const sql_streams::PushedFilters& wanted) {
  const sql_streams::Statement& statement = *sql_streams::Statement::current(wanted.context());
  Site& site = site_of(statement.caller().tenant);
  if (Runner* const runner = site.started_runner();
      runner != nullptr && statement.access() != nullptr && statement.access()->awaits_triggers())
    std::ignore = runner->await(false, std::chrono::steady_clock::now() + listing_patience, [] {});
  tables::Database& database = site.workshop.database;
  const std::optional<Progress> progress = site.progress();
  const state::Snapshot snapshot = database.store().snapshot();
  const tables::DefinitionsHandle definitions = database.definitions(site.caller.tenant, snapshot);
  state::Draft draft(database.store());
  draft.begin(snapshot, false);
  for (const auto& [id, view] : definitions->views)
    co_yield view_row(site, *definitions, *view, draft, progress);
  if (!progress || definitions->views.contains(progress->view)) co_return;
  std::vector<Value> row{text_value(progress->name), "building", share_value(*progress)};
  co_yield std::move(row);
}

class Explainer {
 public:
  Explainer(const state::Store& store, const RunningView& view) : store_(store), view_(view) {}

  void add(size_t place, size_t depth) {
    const circuits::Plan::Node& node = view_.plan().nodes[place];
    if (node.name.empty()) return add(node.inputs.front(), depth);
    text +=
        fmt::format("{:{}}{}{}{}{}", "", depth == 0 ? 0 : 4 * depth - 2, depth == 0 ? "" : "-> ",
                    node.name, node.detail.empty() ? "" : " ", node.detail);
    if (!shown_.insert(place).second) return void(text += "  (as above)\n");
    text += fmt::format("  (rows={}", view_.circuit().emitted_count(place));
    if (!node.state_form.empty()) {
      const auto size = state_size(store_, *view_.view, place * circuits::maps_per_operator,
                                   (place + 1) * circuits::maps_per_operator);
      text += fmt::format(" state_keys={} state_bytes={}", size.keys, size.bytes);
    }
    text += ")\n";
    for (const size_t input : node.inputs) add(input, depth + 1);
  }

  std::string text;

 private:
  const state::Store& store_;
  const RunningView& view_;
  std::set<size_t> shown_;
};

}  // namespace

sql_streams::SystemTable view_listing(std::function<Site&(TenantId)> site_of) {
  using enum duckdb::LogicalTypeId;
  return {"weir_views",
          [site_of = std::move(site_of)](const sql_streams::PushedFilters& wanted) {
            return view_rows(site_of, wanted);
          },
          {{"name", VARCHAR},
           {"state", VARCHAR},
           {"progress", DOUBLE},
           {"kind", VARCHAR},
           {"rows", BIGINT},
           {"state_bytes", BIGINT},
           {"lag", BIGINT},
           {"late_rows", BIGINT},
           {"failed_rows", BIGINT},
           {"watermark", TIMESTAMP_TZ},
           {"computed_at", TIMESTAMP_TZ},
           {"error", VARCHAR},
           {"query", VARCHAR}}};
}

std::string explain(Site& site, ObjectId view, const CheckCancel& check_cancel) {
  const Runner::Pause pause(site.runner(), check_cancel);
  const RunningView& running = pause.member(view).running;
  if (running.view->is_scheduled())
    return fmt::format("Recompute every {} ms", running.view->interval.count() / 1000);
  if (!running.has_circuit()) return "Failed: " + running.ledger.failure;
  Explainer explainer(site.workshop.database.store(), running);
  explainer.add(running.plan().nodes.size() - 1, 0);
  return explainer.text;
}

}  // namespace weir::views
