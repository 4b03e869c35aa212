#include "routines/library.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

#include "dialect/lexer.hpp"
#include "plpgsql/parser.hpp"
#include "routines/call.hpp"

namespace weir::routines {
namespace {

/// Each level of a recursion has a compiled copy of its body.
constexpr size_t max_copied_body_bytes = size_t{2} << 20;

/// A routine, with an activation for each level of recursion that it has reached.
class Compiled final : public row_plans::Callee, public TriggerBody {
 public:
  Compiled(Runtime& runtime, Program program) : runtime_(runtime), program_(std::move(program)) {}

  void call(rows::RowView arguments, const row_plans::RowSink& sink) override {
    const tables::Routine& routine = *program_.routine;
    if (routine.returns == tables::Routine::Returns::trigger) {
      sql::raise(sql::refuse(sql::Condition::feature_not_supported,
                             "trigger functions can only be called as triggers"));
    }
    if (routine.is_strict && std::ranges::any_of(arguments, &rows::Datum::is_null)) {
      nulls_.resize(routine.outputs.size());
      if (routine.returns != tables::Routine::Returns::set) sink(nulls_);
      return;
    }
    Lease(*this).activation.call(arguments, sink);
  }

  bool fire(const Event& event, std::span<rows::Datum> result) override {
    return Lease(*this).activation.fire(event, result);
  }

  const Reach& reach() override {
    if (!reach_) {
      std::unique_ptr<Activation> fresh = activate();
      reach_ = fresh->inspect();
      activations_.push_back(std::move(fresh));
    }
    return *reach_;
  }

 private:
  class Lease {
   public:
    explicit Lease(Compiled& owner) : activation(owner.next_free()), depth_(owner.depth_) {
      ++depth_;
    }
    ~Lease() { --depth_; }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    Activation& activation;

   private:
    size_t& depth_;
  };

  std::unique_ptr<Activation> activate() {
    if (activations_.empty()) program_.body = parse_body(*program_.routine);
    return std::make_unique<Activation>(runtime_, program_);
  }

  Activation& next_free() {
    if (depth_ == activations_.size()) deepen();
    return *activations_[depth_];
  }

  void deepen() {
    if (depth_ * program_.routine->body.size() > max_copied_body_bytes) {
      sql::raise(sql::refuse(
          sql::Condition::statement_too_complex,
          "stack depth limit exceeded: a body as long as that of {} nests at most {} deep",
          program_.routine->name, depth_));
    }
    activations_.push_back(activate());
  }

  Runtime& runtime_;
  Program program_;
  std::vector<std::unique_ptr<Activation>> activations_;
  size_t depth_ = 0;
  std::optional<Reach> reach_;
  rows::Row nulls_;
};

tables::RoutineHandle inline_routine(std::string body,
                                     const std::vector<std::string>& search_path) {
  auto routine = std::make_shared<tables::Routine>();
  routine->name = "inline_code_block";
  routine->body = std::move(body);
  routine->search_path = search_path;
  return routine;
}

/// As in PostgreSQL, each of its statements is bound only if it is reached.
class DoStatement final : public row_plans::Statement {
 public:
  DoStatement(Runtime& runtime, tables::RoutineHandle routine)
      : body_(runtime, {std::move(routine)}) {
    command = "DO";
    footprint.is_open_ended = true;
  }

  uint64_t run(const row_plans::RowSink& /*sink*/) override {
    body_.call({}, [](rows::RowView) { return true; });
    return 0;
  }

 private:
  Compiled body_;
};

}  // namespace

struct Library::State {
  Compiled& find(const tables::RoutineHandle& routine,
                 const tables::TriggerHandle& trigger = nullptr,
                 const row_plans::Relation* source = nullptr) {
    std::unique_ptr<Compiled>& entry = compiled[{routine.get(), trigger.get()}];
    if (!entry) {
      entry = std::make_unique<Compiled>(
          runtime,
          Program{routine, trigger, source != nullptr ? std::optional(*source) : std::nullopt});
    }
    return *entry;
  }

  Runtime runtime;
  absl::flat_hash_map<std::pair<const tables::Routine*, const tables::Trigger*>,
                      std::unique_ptr<Compiled>>
      compiled;
};

Library::Library(row_plans::Machine& machine)
    : state_(std::make_unique<State>(Runtime{machine, *this})) {}

Library::~Library() = default;

void Library::clear() { state_->compiled.clear(); }

row_plans::Callee& Library::callee(const tables::RoutineHandle& routine) {
  return state_->find(routine);
}

const Reach& Library::reach(const tables::RoutineHandle& routine) {
  return state_->find(routine).reach();
}

TriggerBody& Library::trigger(const tables::TriggerHandle& trigger,
                              const row_plans::Relation* source) {
  const tables::Definitions& definitions = *state_->runtime.machine.transaction().definitions();
  Compiled& body = state_->find(definitions.routines.at(trigger->function), trigger, source);
  std::ignore = body.reach();
  return body;
}

void Library::check(const tables::RoutineHandle& routine) {
  Compiled trial(state_->runtime, {routine});
  sql::Outcome<void> outcome = sql::catching([&] { std::ignore = trial.reach(); });
  if (outcome) return;
  sql::Failure& failure = outcome.error();
  if (failure.condition == sql::Condition::undefined_table ||
      (failure.condition == sql::Condition::undefined_function &&
       failure.message.contains("not exist") && !failure.message.contains("operator"))) {
    failure.hint = "Create it first, or SET check_function_bodies = off.";
  }
  sql::raise(failure);
}

row_plans::StatementPointer Library::compile(const std::string& text, row_plans::Scope& scope) {
  Runtime& runtime = state_->runtime;
  if (!sql::Lexer(text).next().is("do"))
    return std::make_unique<CallStatement>(runtime, text, scope);
  return std::make_unique<DoStatement>(
      runtime, inline_routine(plpgsql::parse_do(text), runtime.machine.search_path(scope)));
}

std::vector<std::optional<rows::Type>> Library::parameter_types(
    const std::string& text, std::span<const std::optional<rows::Type>> declared) {
  if (sql::Lexer(text).next().is("do")) return {declared.begin(), declared.end()};
  return call_parameter_types(state_->runtime.machine, text, declared);
}

}  // namespace weir::routines
