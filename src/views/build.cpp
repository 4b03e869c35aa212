#include "views/build.hpp"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "sql_streams/keyed_table.hpp"
#include "tables/definition_store.hpp"
#include "view_plans/planner.hpp"
#include "views/backfill.hpp"

namespace weir::views {
namespace {

using sql::Condition;
using tables::Definitions;
using tables::Table;

[[noreturn]] void raise_overtaken(std::string_view name) {
  sql::raise(sql::Failure{Condition::serialization_failure,
                          fmt::format(R"("{}" was changed while the view was being built)", name),
                          "Run the statement again."});
}

bool reads_view(const Definitions& all, const View& reader, ObjectId view,
                std::set<ObjectId>& seen) {
  return std::ranges::any_of(reader.inputs, [&](const View::Input& input) {
    const auto upstream =
        input.relation.is_stream ? all.views.end() : all.views.find(ObjectId(input.relation.value));
    if (upstream == all.views.end() || !seen.insert(upstream->first).second) return false;
    return upstream->first == view || reads_view(all, *upstream->second, view, seen);
  });
}

/// Whether the changes of one mean the same for the other.
bool have_one_shape(const Table& one, const Table& other) {
  const auto is_same = [](const tables::Column& left, const tables::Column& right) {
    return left.name == right.name && left.type.logical == right.type.logical;
  };
  const auto key_of = [](const Table& table) {
    return table.has_hidden_key ? std::span<const tables::Index::Part>()
                                : std::span(table.indexes.front().parts);
  };
  return std::ranges::equal(one.columns, other.columns, is_same) &&
         std::ranges::equal(key_of(one), key_of(other), {}, &tables::Index::Part::column,
                            &tables::Index::Part::column);
}

void check_only_appends(const Site& site, const View& view) {
  auto planned = sql::catching([&] { return plan_view(site.workshop, site.caller, view); });
  if (!planned && planned.error().message.ends_with(view_plans::refresh_advice)) {
    planned.error().message.resize(planned.error().message.size() -
                                   view_plans::refresh_advice.size());
    planned.error().hint = "Make a materialized view WITH (refresh = '1 minute', publish = true).";
  }
  if (sql::or_raise(std::move(planned))->plan->is_append_only) return;
  sql::raise(sql::Failure{Condition::feature_not_supported,
                          "a stream cannot be made of this query, which can take rows back",
                          "Add EMIT ON WINDOW CLOSE to a query of windows, or make a materialized "
                          "view WITH (publish = true). To drop repeats, give the input the option "
                          "dedupe; to look rows up in a table, use a trigger."});
}

/// One view on its way to being defined.
class Build {
 public:
  Build(Site& site, View view, tables::Named name, bool publishes, const CheckCancel& check_cancel)
      : site_(site),
        view_(std::move(view)),
        name_(std::move(name)),
        publishes_(publishes),
        check_cancel_(check_cancel) {
    if (const auto found = before_->views.find(view_.id); found != before_->views.end()) {
      former_view_ = found->second;
      former_ = before_->tables.at(view_.id);
      name_ = *former_;
    }
    name_.id = view_.id;
    view_.lane = tables::Database::lane_of(name_.schema);
    view_.part_count =
        std::min<size_t>(database_.streams().options().shard_count, Workbench::max_parts);
    if (!view_.is_scheduled()) plan();
    if (std::set<ObjectId> seen; former_ && reads_view(*before_, view_, view_.id, seen))
      sql::raise(sql::refuse(Condition::invalid_object_definition, R"(view "{}" would read itself)",
                             name_.name));
  }

  void check_may_replace(bool forces) {
    if (!former_) return;
    if (!forces) check_not_trimmed(site_, *former_, *former_view_, "rebuild");
    if (publishes_ != former_->published_as.has_value()) {
      sql::raise(sql::Failure{Condition::feature_not_supported,
                              "replacing a view cannot begin or end its publishing",
                              "Give the option publish as before, or drop the view first."});
    }
    lay_out();
    if (keeps_shape() || (!publishes_ && before_->views_on(former_->relation()).empty())) return;
    sql::raise(sql::Failure{
        Condition::dependent_objects_still_exist,
        fmt::format(R"(cannot change the columns or the key of view "{}" while it is {})",
                    name_.name, publishes_ ? "published" : "read by other views"),
        "Keep the columns, or make the new view under another name."});
  }

  void run(const Install& install) {
    Workbench bench(site_.workshop, site_.caller, check_cancel_, false);
    const absl::Cleanup hide_progress = [this] { site_.set_progress(std::nullopt); };
    while (true) {
      lay_out();
      const sql::Outcome<void> built = sql::catching([&] {
        try {
          try_building(bench, install);
        } catch (const Mishap& mishap) {
          sql::raise(mishap.failure);
        }
      });
      if (built) return;
      bench.transaction().rollback();
      discard();
      if (!is_for_want_of_room(built.error()) || view_.is_scheduled() || !bench.shrink())
        sql::raise(built.error());
      bench.rollback();
    }
  }

 private:
  void plan() {
    planned_ = plan_view(site_.workshop, site_.caller, view_);
    const circuits::Plan& plan = *planned_->plan;
    for (size_t place = 0; place < view_.inputs.size(); ++place) {
      View::Input& input = view_.inputs[place];
      for (View::Input::Column& column : input.columns) {
        column.is_used =
            std::ranges::contains(plan.inputs[place].columns.names, column.name) ||
            (!input.rules.dedupe_column.empty() && column.name == dedupe_column_of(input));
      }
    }
    view_.state_form = plan.state_form();
    using enum View::Form;
    view_.form = view_.target                         ? log
                 : plan.has_key                       ? (plan.result.key.empty() ? single : keyed)
                 : plan.is_append_only && !publishes_ ? log
                                                      : bag;
  }

  [[nodiscard]] bool keeps_shape() const {
    return former_ && have_one_shape(*former_, *table_) &&
           (former_view_->form == View::Form::single) == (view_.form == View::Form::single);
  }

  /// Gives it new spaces, and the former view's indexes.
  void lay_out() {
    view_.build = database_.new_id();
    view_.space_count = View::first_operator_space +
                        (planned_ ? planned_->plan->nodes.size() * circuits::maps_per_operator : 0);
    if (!view_.target)
      table_ =
          table_for(view_, name_, planned_ ? planned_->plan->result.key : std::vector<size_t>());
    view_.audience = keeps_shape() ? former_view_->audience : database_.new_id();
    if (!former_) return;
    Table& table = table_.value();
    table.published_as = former_->published_as;
    for (tables::Column& column : table.columns) {
      const auto same = std::ranges::find(former_->columns, column.name, &tables::Column::name);
      if (same != former_->columns.end()) column.comment = same->comment;
    }
    for (tables::Index index : std::span(former_->indexes).subspan(1)) {
      index.space = state::derived_space(database_.new_id(), 0);
      for (tables::Index::Part& part : index.parts) {
        if (!part.column) continue;
        const std::string& name = former_->columns[*part.column].name;
        part.column =
            std::ranges::find(view_.columns, name, &rows::Field::name) - view_.columns.begin();
        if (part.column < view_.columns.size()) continue;
        sql::raise(sql::refuse(Condition::dependent_objects_still_exist,
                               R"(index "{}" needs column "{}"; drop the index first)", index.name,
                               name));
      }
      table.indexes.push_back(std::move(index));
    }
  }

  void try_building(Workbench& bench, const Install& install) {
    Runner& runner = site_.runner();
    bench.processor().refresh();
    RunningView target(bench, std::make_shared<View>(view_),
                       table_ ? std::make_shared<Table>(*table_) : nullptr, planned_);
    Backfill backfill(site_, bench, target);
    backfill.take_history(runner.await(check_cancel_));
    redefine(site_.workshop, site_.caller, check_cancel_, [this](Definitions& all) {
      check_inputs(all);
      return tables::capture_for(view_, all, database_);
    });
    const Runner::Pause pause(runner, check_cancel_);
    check_inputs(*pause.flow().definitions());
    Dataflow::Member* const former = former_ ? &pause.member(view_.id) : nullptr;
    backfill.catch_up(pause.moment(), former != nullptr ? &former->running : nullptr);
    if (former != nullptr ? keeps_shape() && is_followed(*former) : publishes_)
      owe_difference(bench, target, pause.moment());
    target.is_dirty = true;
    target.save();
    bench.commit();
    install(
        [this](Definitions& all) {
          check_inputs(all);
          if (tables::capture_for(view_, all, database_)) raise_overtaken(name_.name);
          all.views[view_.id] = std::make_shared<View>(view_);
          if (table_) all.tables[view_.id] = std::make_shared<Table>(*table_);
          tables::prune_captures(all);
        },
        view_.id);
  }

  [[nodiscard]] static bool is_followed(const Dataflow::Member& member) {
    return !member.readers.empty() || member.audience.value().log.head() ||
           member.audience.value().has_effects();
  }

  /// Leaves what takes its followers from the former rows to the new.
  void owe_difference(Workbench& bench, RunningView& target, const Moment& moment) {
    bench.commit();
    bench.await_commits();
    state::Draft old_rows(database_.store());
    old_rows.begin(moment.derived, false);
    state::Draft new_rows(database_.store());
    new_rows.begin(database_.store().snapshot(), false);
    circuits::Bag owed(bench.draft(), view_.place(View::owed_space));
    for_each_difference(
        {former_.get(), &old_rows}, {target.table.get(), &new_rows},
        [&](rows::RowView row, int64_t weight) { owed.add(target.form.encode(row, weight)); },
        [&](size_t bytes) {
          if (bytes > 0 && bench.is_full()) bench.commit();
        });
    target.ledger.owed = Ledger::Owed::followers;
  }

  /// Nothing that it rests on may have been changed or rewritten.
  void check_inputs(const Definitions& all) const {
    const auto find = [](const Definitions& among, ObjectId id) {
      const auto found = among.tables.find(id);
      return found == among.tables.end() ? nullptr : found->second;
    };
    if (find(all, view_.id) != former_ ||
        (former_ &&
         all.triggers_on(former_->relation()) != before_->triggers_on(former_->relation())))
      raise_overtaken(name_.name);
    for (const View::Input& input : view_.inputs) {
      if (input.relation.is_stream) {
        if (!database_.streams().find(site_.caller, StreamId(input.relation.value)))
          raise_overtaken(input.name);
        continue;
      }
      const tables::TableHandle then = find(*before_, ObjectId(input.relation.value));
      const tables::TableHandle now = find(all, ObjectId(input.relation.value));
      if (!then || !now || now->indexes.front().space != then->indexes.front().space ||
          !input.is_served_by(*now))
        raise_overtaken(input.name);
    }
  }

  /// Frees what a try has stored, unless that has been defined after all.
  void discard() {
    std::vector<state::SpaceId> spaces;
    spaces.reserve(view_.space_count);
    for (uint32_t number = 0; number < view_.space_count; ++number)
      spaces.push_back(state::derived_space(view_.build, number));
    if (table_)
      std::ranges::transform(table_->indexes | std::views::drop(1), std::back_inserter(spaces),
                             &tables::Index::space);
    // What is left is freed at the next start.
    std::ignore = sql::catching([&] {
      tables::Transaction transaction(database_, site_.caller);
      transaction.begin(state::all_lanes);
      const auto& views = transaction.definitions()->views;
      if (const auto defined = views.find(view_.id);
          defined != views.end() && defined->second->build == view_.build)
        return;
      for (const state::SpaceId space : spaces) transaction.draft().drop(space);
      transaction.commit();
      redefine(site_.workshop, site_.caller, [] {}, tables::prune_captures);
    });
  }

  Site& site_;
  tables::Database& database_ = site_.workshop.database;
  const tables::DefinitionsHandle before_ = database_.definitions(site_.caller.tenant);
  View view_;
  tables::Named name_;
  const bool publishes_;
  const CheckCancel& check_cancel_;
  tables::ViewHandle former_view_;
  tables::TableHandle former_;
  std::shared_ptr<const Planned> planned_;
  std::optional<Table> table_;
};

}  // namespace

void redefine(const Workshop& workshop, const Caller& caller, const CheckCancel& check_cancel,
              const std::function<bool(Definitions&)>& edit) {
  if (Definitions trial = *workshop.database.definitions(caller.tenant); !edit(trial)) return;
  const auto processor = make_processor(workshop, caller, "UTC");
  tables::Transaction& transaction = processor->transaction();
  transaction.surroundings.check_cancel = check_cancel;
  transaction.begin(state::all_lanes);
  auto next = std::make_shared<Definitions>(*transaction.definitions());
  if (!edit(*next)) return;
  transaction.redefine(std::move(next));
  or_raise(workshop.database.log().await(workshop.workflows.commit(*processor),
                                         [&] { return !sql::catching(check_cancel); }));
}

void check_not_trimmed(const Site& site, const Table& table, const View& view,
                       std::string_view action) {
  streams::Streams& streams = site.workshop.database.streams();
  state::Draft draft(site.workshop.database.store());
  draft.begin(site.workshop.database.store().snapshot(), false);
  const std::optional<Ledger> ledger = Ledger::load(draft, view);
  for (size_t place = 0; ledger && place < view.inputs.size(); ++place) {
    const std::vector<Offset>& starts = ledger->inputs[place].starts;
    const streams::StreamHandle stream =
        starts.empty() ? nullptr
                       : streams.find(site.caller, StreamId(view.inputs[place].relation.value));
    // Compaction moves the start too, and loses no row.
    if (!stream || !stream->config.deletes) continue;
    const std::vector<streams::Holding> held =
        or_raise(sql_streams::Source{&streams, site.caller, stream}.held());
    if (std::ranges::equal(starts, std::span(held).first(starts.size()), std::greater_equal(), {},
                           &streams::Holding::first))
      continue;
    sql::raise(sql::Failure{
        Condition::object_not_in_prerequisite_state,
        fmt::format(R"(cannot {} view "{}", which counts records that stream "{}" no longer has)",
                    action, table.name, stream->name),
        "To let those go, write REFRESH MATERIALIZED VIEW ... FORCE, or replace the view WITH "
        "(force = true)."});
  }
}

View outline_view(const Site& site, const Creation& creation) {
  View view{.query = creation.query,
            .search_path = creation.search_path,
            .time_zone = creation.time_zone,
            .emits_on_close = creation.emits_on_close,
            .interval = creation.interval,
            .target = creation.target};
  discover(site.workshop, site.caller, view, creation.column_names);
  follow_configs(site.workshop, site.caller, view);
  if (creation.is_for_stream) check_only_appends(site, view);
  return view;
}

void create(Site& site, const Creation& creation, const CheckCancel& check_cancel,
            const Install& install) {
  View view = outline_view(site, creation);
  view.id = creation.replaced ? *creation.replaced : site.workshop.database.new_id();
  if (creation.target) view.columns = creation.target_columns;
  Build build(site, std::move(view), {.schema = creation.schema, .name = creation.name},
              creation.publishes, check_cancel);
  build.check_may_replace(creation.forces);
  build.run(install);
}

void rebuild(Site& site, ObjectId id, bool forces, const CheckCancel& check_cancel) {
  const tables::DefinitionsHandle definitions =
      site.workshop.database.definitions(site.caller.tenant);
  if (!definitions->views.contains(id))
    sql::raise(sql::refuse(Condition::undefined_table, "the view has been dropped"));
  View view = *definitions->views.at(id);
  const Table& table = *definitions->tables.at(id);
  follow_configs(site.workshop, site.caller, view);
  Build build(site, std::move(view), table, table.published_as.has_value(), check_cancel);
  build.check_may_replace(forces);
  build.run([&](const Edit& edit, ObjectId /*view*/) {
    redefine(site.workshop, site.caller, check_cancel, [&](Definitions& all) {
      edit(all);
      return true;
    });
  });
}

}  // namespace weir::views
