#pragma once

#include <functional>

#include "routines/variable.hpp"
#include "row_plans/statement.hpp"

namespace weir::routines {

class Activation;

/// Where in a body something is.
struct Place {
  Activation& activation;
  const Entry* names = nullptr;
  /// Within an exception handler, what it has caught.
  const sql::Failure* caught = nullptr;

  /// Brings a name into scope from here on.
  void add(const std::string& label, const std::string& name, Variable& variable);
  Variable& declare(const std::string& label, const std::string& name, rows::Type type);
  Variable& declare_record(const std::string& label, const std::string& name);
};

/// How a step has ended. The activation has the enclosure that is left, or the failure.
enum class Flow { onward, exit, next_turn, returned, failed };

/// A pass over a body that binds all that can be bound without running it.
struct Survey {
  /// Runs `bind`, and gives false if what fails there may yet work when it is reached.
  bool attempt(const std::function<void()>& bind);

  row_plans::Footprint footprint;
  /// For what is being bound, and for its failure.
  size_t line = 0;
  /// What is being bound needs a record whose fields are not known until it runs.
  bool lacks_shape = false;
  /// It is of a trigger's function, with no trigger.
  bool lacks_source = false;
  /// This part of the body may be meant for another trigger.
  bool is_doubtful = false;
  /// It is within a block that has handlers.
  bool is_guarded = false;
  /// The SQLSTATEs that enclosing blocks handle by name.
  std::vector<std::string_view> expected;
};

/// What an error's context says of a step.
struct Location {
  size_t line = 0;
  std::string_view title;
};

/// One statement of one activation.
class Step {
 public:
  virtual ~Step() = default;

  virtual Flow run() = 0;
  /// Says whether the step after it can be reached.
  virtual bool check(Survey& survey) = 0;

  Location location;
};
using StepPointer = std::unique_ptr<Step>;

class Steps {
 public:
  Steps(const Place& place, const plpgsql::Statements& statements);

  void add(StepPointer step, Location location);
  Flow run();
  /// Gives `Flow::failed` for whatever is raised too.
  Flow run_catching();
  bool check(Survey& survey);

 private:
  Activation& activation_;
  std::vector<StepPointer> steps_;
};

/// The syntax must outlive the step. They raise what is wrong with its variables.
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::Block& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::Assignment& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::Choice& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::Loop& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::CountLoop& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::RowLoop& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::ArrayLoop& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::Jump& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::Return& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::ReturnQuery& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::Raise& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::Assert& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::Run& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::GetDiagnostics& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::Open& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::Fetch& syntax);
[[nodiscard]] StepPointer make_step(Place place, const plpgsql::Close& syntax);

/// Adds the variable to `place`, and gives the step that sets its first value, if it needs one.
[[nodiscard]] StepPointer declare(Place& place, const std::string& label,
                                  const plpgsql::Declaration& syntax);

}  // namespace weir::routines
