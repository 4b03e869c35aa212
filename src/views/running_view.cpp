#include "views/running_view.hpp"

#include <fmt/format.h>

#include "base/log.hpp"
#include "sql_streams/table_names.hpp"
#include "workflows/payloads.hpp"

namespace weir::views {
namespace {

/// For each build. The others are only counted.
constexpr int64_t max_kept_faults = 1000;

}  // namespace

RunningView::RunningView(Workbench& bench, tables::ViewHandle definition, tables::TableHandle rows,
                         std::shared_ptr<const Planned> planned)
    : view(std::move(definition)),
      table(std::move(rows)),
      bench_(bench),
      planned_(std::move(planned)),
      row_inputs_(view->inputs.size()) {
  std::optional<Ledger> stored = Ledger::load(bench.draft(), *view);
  is_dirty = is_first_ = !stored;
  ledger =
      std::move(stored).value_or(Ledger{.inputs = std::vector<Ledger::Input>(view->inputs.size())});
  if (planned_) {
    circuit_ = std::make_unique<circuits::Circuit>(
        planned_->plan, bench.setup_for(*view, planned_->processor->machine().context()));
  }
  if (table) {
    result.emplace(bench.processor().machine(), *view, *table);
  } else {
    outbox.emplace(bench, *view, ledger, [this](const sql::Failure& failure, rows::RowView row) {
      note_fault(failure, row);
    });
  }
}

bool RunningView::is_timed() const {
  return has_circuit() &&
         (plan().reads_clock || std::ranges::any_of(plan().inputs, [](const auto& input) {
            return input.time_column.has_value();
          }));
}

std::string RunningView::name() const {
  if (table) return sql_streams::full_name(table->schema, table->name);
  const streams::StreamHandle stream = bench_.streams().find(bench_.caller(), view->target.value());
  return stream ? stream->name : "";
}

void RunningView::push(size_t part, size_t input, const circuits::Batch& batch) {
  has_input_.store(true, std::memory_order_relaxed);
  blaming([&] { circuit_->push(part, input, batch); });
}

void RunningView::expect_rows(size_t input, std::span<const std::string> names) {
  RowInput& rows = row_inputs_[input];
  const circuits::Heading& wanted = plan().inputs[input].columns;
  rows.places.clear();
  for (const std::string& name : wanted.names) {
    rows.places.push_back(std::ranges::find(names, name) - names.begin());
    if (rows.places.back() < names.size()) continue;
    sql::raise(sql::refuse(sql::Condition::undefined_column, R"(column "{}" of "{}" is gone)", name,
                           view->inputs[input].name));
  }
  rows.writer = std::make_unique<circuits::BatchWriter>(
      wanted.types, [this, input, &rows](const circuits::Batch& batch) {
        push(rows.next_part++ % view->part_count, input, batch);
      });
}

void RunningView::push_row(size_t input, rows::RowView row, int64_t weight) {
  const RowInput& rows = row_inputs_[input];
  for (const size_t place : rows.places) rows.writer->put(row[place]);
  rows.writer->end_row(weight);
}

bool RunningView::step(bool is_interim, const std::function<void(Changes)>& take) {
  if (!has_circuit()) return false;
  for (const RowInput& rows : row_inputs_) {
    if (rows.writer) rows.writer->flush();
  }
  const bool has_input = has_input_.exchange(false);
  if (!has_input && !is_first_ && !has_timers_left_ && (is_settled_ || is_interim) && !is_timed())
    return false;
  is_settled_ = !is_interim;
  circuits::Step& now = circuit_->step;
  now.is_interim = is_interim;
  now.is_first = std::exchange(is_first_, false);
  now.now = ledger.now = std::max(ledger.now + 1, wall_microseconds());
  for (size_t input = 0; input < ledger.inputs.size(); ++input)
    now.watermarks[input] = ledger.inputs[input].watermark;
  const Changes changes = blaming([&] {
    const Changes given = circuit_->finish(std::bind_front(&Workbench::run_crew, &bench_));
    store(given);
    return given;
  });
  if (take && !changes.empty()) take(changes);
  const circuits::Faults faults = circuit_->faults();
  ledger.fault_count += faults.weight;
  for (const auto& [row, fault] : faults.rows) {
    if (fault.weight > 0) keep(fault.failure, row, {});
  }
  is_dirty |= has_input || faults.weight != 0;
  has_timers_left_ = circuit_->has_timers_left();
  circuit_->reset();
  return has_timers_left_;
}

void RunningView::store(Changes changes) {
  if (changes.empty()) return;
  if (result) return result->apply(changes);
  outbox.value().add(changes, !is_being_built);
  is_dirty = true;
}

void RunningView::keep(const sql::Failure& failure, std::string event,
                       const workflows::Origin& origin) {
  if (ledger.kept_count >= max_kept_faults) return;
  ++ledger.kept_count;
  is_dirty = true;
  const streams::StreamHandle stream = bench_.streams().find(bench_.caller(), origin.stream);
  workflows::keep_error(bench_.transaction(), {.time = wall_microseconds(),
                                               .trigger = name(),
                                               .stream = stream ? stream->name : "",
                                               .origin = origin,
                                               .sqlstate = std::string(sql::sqlstate(failure)),
                                               .message = failure.message,
                                               .context = table ? view_context : "derived stream",
                                               .event = std::move(event)});
}

void RunningView::note_fault(const sql::Failure& failure, std::string event,
                             const workflows::Origin& origin) {
  ++ledger.fault_count;
  is_dirty = true;
  keep(failure, std::move(event), origin);
}

void RunningView::note_fault(const sql::Failure& failure, rows::RowView row) {
  ++ledger.fault_count;
  is_dirty = true;
  keep(failure, row);
}

void RunningView::keep(const sql::Failure& failure, rows::RowView row) {
  keep(failure,
       workflows::show_rows(bench_.processor().machine(), view->columns, false,
                            row.first(view->columns.size())),
       {});
}

void RunningView::fail(std::string reason) {
  log::warning("a view is no longer kept up to date", {{"view", name()}, {"error", reason}});
  ledger.failure = std::move(reason);
  is_dirty = true;
}

void RunningView::save() {
  // The times must be stored with whatever they have changed.
  if (std::exchange(is_dirty, false) || is_timed()) ledger.store(bench_.draft(), *view);
}

}  // namespace weir::views
