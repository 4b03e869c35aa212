#include "views/workbench.hpp"

#include <latch>

namespace weir::views {

std::unique_ptr<reactions::Processor> make_processor(const Workshop& workshop, const Caller& caller,
                                                     const std::string& time_zone) {
  auto processor = std::make_unique<reactions::Processor>(workshop.connect(caller.tenant), caller);
  set_time_zone(*processor, time_zone);
  return processor;
}

void set_time_zone(reactions::Processor& processor, const std::string& time_zone) {
  const auto setting = sql::or_raise(sql::Settings::find("TimeZone"));
  processor.machine().configure(sql::or_raise(sql::Settings().with(setting, time_zone)), 0);
}

Workbench::Workbench(const Workshop& workshop, const Caller& caller, CheckCancel check,
                     bool follows_definitions)
    : check_cancel(std::move(check)),
      workshop_(workshop),
      caller_(caller),
      follows_definitions_(follows_definitions),
      usual_bytes_(std::min(16 * mib, streams().memory().capacity_bytes() / 128)),
      processor_(make_processor(workshop, caller, "UTC")) {
  while (helpers_.size() < max_parts)
    helpers_.push_back(&part_drafts_.emplace_back(database().store()));
  transaction().surroundings.check_cancel = check_cancel;
  begin();
}

Workbench::~Workbench() = default;

void Workbench::begin() { transaction().begin_deriving(helpers_, follows_definitions_); }

circuits::Circuit::Setup Workbench::setup_for(const tables::View& view,
                                              duckdb::ClientContext& context) const {
  return {.context = context,
          .memory = streams().memory(),
          .drafts = {helpers_.begin(), helpers_.begin() + view.part_count},
          .first_lane = view.lane,
          .first_space = view.place(tables::View::first_operator_space).space,
          .usual_bytes = usual_bytes_,
          .max_bytes = streams().memory().capacity_bytes() / 8,
          .poll = [this] {
            check_cancel();
            // It could not be committed, and may be of a view that was dropped for being slow.
            if (follows_definitions_ && transaction().is_outdated())
              sql::raise(sql::refuse(sql::Condition::serialization_failure,
                                     "the definitions have changed"));
          }};
}

void Workbench::run_crew(size_t count, const std::function<void(size_t)>& work) {
  if (count == 1) return work(0);
  if (count > crew_size_) {
    crew_size_ = count;
    crew_threads_ = streams().runtime().make_executor("weir-view-parts", count - 1);
  }
  std::vector<std::exception_ptr> failures(count);
  std::latch finished(static_cast<ptrdiff_t>(count));
  const auto run = [&](size_t member) {
    try {
      work(member);
    } catch (...) {
      failures[member] = std::current_exception();
    }
    finished.count_down();
  };
  for (size_t member = 1; member < count; ++member)
    crew_threads_->post([&run, member] { run(member); });
  run(0);
  finished.wait();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

bool Workbench::shrink() {
  if (step_bytes() == 1) return false;
  shrinkage_ += 4;
  return true;
}

bool Workbench::has_changes() const {
  return draft().has_changes() || transaction().emissions().count() > 0 ||
         std::ranges::any_of(helpers_, &state::Draft::has_changes);
}

bool Workbench::is_full() const {
  size_t bytes = draft().size_bytes() + transaction().emissions().size_bytes();
  for (const state::Draft* helper : helpers_) bytes += helper->size_bytes();
  return bytes > usual_bytes_ / 2 >> shrinkage_;
}

commits::Log::IsCancelled Workbench::is_cancelled() const {
  return [this] { return !sql::catching(check_cancel); };
}

void Workbench::commit() {
  const Status room = database().log().await_room(is_cancelled());
  check_cancel();
  or_raise(room);
  if (!transaction().followups().empty()) draft().hold(state::all_lanes);
  version_ = workshop_.workflows.commit(*processor_);
  begin();
}

void Workbench::rollback() {
  transaction().rollback();
  begin();
}

void Workbench::await_commits() {
  const Status published = database().log().await(version_, is_cancelled());
  check_cancel();
  or_raise(published);
}

commits::View Workbench::take_view() {
  Result<commits::View> view = database().log().view(is_cancelled());
  check_cancel();
  return or_raise(std::move(view));
}

bool is_for_want_of_room(const sql::Failure& failure) {
  return failure.condition == sql::Condition::out_of_memory ||
         failure.condition == sql::Condition::program_limit_exceeded;
}

}  // namespace weir::views
