#include "workflows/survey.hpp"

#include <fmt/format.h>

#include "dialect/duckdb_errors.hpp"

namespace weir::workflows {
namespace {

using row_plans::Footprint;

/// For each of a body's inputs, the event's column whose value it has, if any.
using InputOrigins = std::vector<std::optional<size_t>>;

std::vector<size_t> known_among(const InputOrigins& origins) {
  std::vector<size_t> columns;
  for (const std::optional<size_t>& origin : origins) {
    if (origin) columns.push_back(*origin);
  }
  return columns;
}

/// Follows a workflow from trigger to trigger. Each has a key of its own, from its own event.
class Surveyor {
 public:
  explicit Surveyor(reactions::Processor& processor)
      : processor_(processor), definitions_(*processor.transaction().definitions()) {}

  Survey from(tables::ObjectId listener) {
    if (definitions_.triggers.contains(listener)) {
      add_trigger(definitions_.triggers.at(listener));
    } else {
      add_write({false, listener.value}, any_operation);
    }
    while (!unvisited_.empty()) {
      trigger_ = std::move(unvisited_.back());
      unvisited_.pop_back();
      if (!sql::catching([&] { visit_trigger(); })) survey_.is_open_ended = true;
      if (trigger_->id != listener) continue;
      survey_.key = key_;
      survey_.lookups = lookups_;
    }
    return std::move(survey_);
  }

 private:
  static constexpr tables::Operations any_operation = 0xff;

  void add_trigger(const tables::TriggerHandle& trigger) {
    if (survey_.triggers.insert(trigger->id).second) unvisited_.push_back(trigger);
  }

  void visit_trigger() {
    key_.clear();
    lookups_.clear();
    visited_calls_.clear();
    const routines::Reach& reach = processor_.firing(trigger_).reach();
    InputOrigins origins(reach.input_cells.size());
    if (trigger_->source && trigger_->is_for_each_row) {
      const row_plans::Relation source =
          row_plans::find_relation(processor_.machine(), *trigger_->source);
      // OLD's columns follow NEW's.
      for (size_t input = 0; input < origins.size() && !source.columns.empty(); ++input)
        origins[input] = input % source.columns.size();
      if (source.table) key_ = source.table->partition_key;
    }
    visit_body(*definitions_.routines.at(trigger_->function), reach, origins);
  }

  void visit_body(const tables::Routine& routine, const routines::Reach& reach,
                  const InputOrigins& inputs) {
    const auto origins_of = [&](const std::vector<const rows::Datum*>& cells) {
      InputOrigins origins(cells.size());
      for (size_t input = 0; input < std::min(inputs.size(), reach.input_cells.size()); ++input) {
        for (size_t place = 0; place < cells.size(); ++place) {
          if (std::ranges::contains(reach.input_cells[input], cells[place]))
            origins[place] = inputs[input];
        }
      }
      return origins;
    };
    survey_.is_open_ended |= reach.footprint.is_open_ended;
    for (const Footprint::Access& access : reach.footprint.accesses) {
      if (access.relation.is_stream) {
        survey_.reads_streams |= access.writes == 0;
      } else if (const tables::Table& table = touch(access.relation);
                 !table.partition_key.empty()) {
        check_key(table, origins_of(access.partition_key), routine, access.line);
      } else if (std::vector<size_t> columns = known_among(origins_of(access.index_key));
                 !columns.empty() && columns.size() == table.indexes[access.index].parts.size()) {
        lookups_.push_back({definitions_.tables.at(table.id), access.index, std::move(columns)});
      }
      if (access.writes != 0) add_write(access.relation, access.writes);
    }
    for (const Footprint::Call& call : reach.footprint.calls) {
      const InputOrigins arguments = origins_of(call.arguments);
      if (visited_calls_.emplace(call.routine->id, arguments).second)
        visit_body(*call.routine, processor_.routines().reach(call.routine), arguments);
    }
  }

  const tables::Table& touch(tables::RelationId relation) {
    const tables::Table& table = *definitions_.tables.at(tables::ObjectId(relation.value));
    if (table.partition_key.empty()) {
      survey_.lanes.set(table.lane.value);
      survey_.touches_unpartitioned = true;
    } else {
      survey_.lanes = state::all_lanes;
    }
    return table;
  }

  void check_key(const tables::Table& table, const InputOrigins& origins,
                 const tables::Routine& routine, size_t line) {
    const std::vector<size_t> key = known_among(origins);
    const bool is_from_event = key.size() == table.partition_key.size();
    if (is_from_event && key_.empty()) key_ = key;
    // A timer has no event, and takes every partition.
    if ((is_from_event && key == key_) || !trigger_->source || survey_.crossing) return;
    survey_.crossing = sql::Failure{
        .condition = sql::Condition::feature_not_supported,
        .message = fmt::format(
            "trigger \"{}\" would cross partitions of table \"{}\" at line {} of function {}",
            trigger_->name, table.name, line, routine.name),
        .hint =
            "Emit an event for the other partition and give its stream an AFTER COMMIT "
            "trigger, or leave out PARTITION BY.",
        .context = fmt::format("PL/pgSQL function {}() line {}", routine.name, line),
        .detail = is_from_event
                      ? "The trigger already has another of the event's values as its key."
                      : "The statement does not fix the partition key to the event's "
                        "own columns."};
  }

  void add_write(tables::RelationId relation, tables::Operations operations) {
    tables::Operations& known = written_[relation];
    if ((known | operations) == known) return;
    known |= operations;
    survey_.writes.insert(relation);
    for (const tables::TriggerHandle& trigger : definitions_.triggers_on(relation)) {
      if ((trigger->operations & operations) != 0 ||
          trigger->timing == tables::Trigger::Timing::after_slide) {
        add_trigger(trigger);
      }
    }
    if (relation.is_stream) {
      for (const tables::TableHandle& window : definitions_.windows_on(StreamId(relation.value)))
        add_write(window->relation(), any_operation);
      return;
    }
    const tables::Table& table = touch(relation);
    if (table.published_as)
      add_write({true, table.published_as->value}, std::to_underlying(tables::Operation::insert));
    add_foreign_keys(table, operations != std::to_underlying(tables::Operation::insert));
  }

  void add_foreign_keys(const tables::Table& table, bool removes_keys) {
    using enum tables::ForeignKey::Action;
    for (const tables::ForeignKey& key : table.foreign_keys) touch({false, key.parent.value});
    if (!removes_keys) return;
    for (const auto& [id, child] : definitions_.tables) {
      for (const tables::ForeignKey& key : child->foreign_keys) {
        if (key.parent != table.id) continue;
        touch(child->relation());
        if (key.on_delete >= cascade || key.on_update >= cascade)
          add_write(child->relation(), any_operation);
      }
    }
  }

  reactions::Processor& processor_;
  const tables::Definitions& definitions_;
  Survey survey_;
  std::vector<tables::TriggerHandle> unvisited_;
  std::map<tables::RelationId, tables::Operations> written_;

  tables::TriggerHandle trigger_;
  std::vector<size_t> key_;
  std::vector<Survey::Lookup> lookups_;
  std::set<std::pair<tables::ObjectId, InputOrigins>> visited_calls_;
};

}  // namespace

Survey make_survey(reactions::Processor& processor, tables::ObjectId listener) {
  return Surveyor(processor).from(listener);
}

std::shared_ptr<const Survey> Surveys::of(reactions::Processor& processor,
                                          tables::ObjectId listener) {
  const tables::Transaction& transaction = processor.transaction();
  const uint64_t catalog_version = transaction.database().streams().catalog_version();
  const auto entry = [&]() -> std::shared_ptr<const Survey>& {
    Edition& edition = editions_[transaction.caller().tenant];
    if (edition.definitions != transaction.definitions() ||
        edition.catalog_version != catalog_version) {
      edition = {transaction.definitions(), catalog_version};
    }
    return edition.surveys[listener];
  };
  if (const std::scoped_lock lock(mutex_); entry()) return entry();
  auto survey = std::make_shared<const Survey>(make_survey(processor, listener));
  const std::scoped_lock lock(mutex_);
  return entry() = std::move(survey);
}

}  // namespace weir::workflows
