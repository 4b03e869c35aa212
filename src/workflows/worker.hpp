#pragma once

#include "workflows/cascade.hpp"
#include "workflows/event_decoder.hpp"
#include "workflows/workshop.hpp"

namespace weir::workflows {

/// The triggers and windows that an event is for, in the order of `listeners_of`.
using Audience = std::vector<tables::ObjectId>;

/// Thrown when ON ERROR PAUSE stops at an input, all of which is then to be undone.
struct Halting {
  Listener culprit;
  sql::Failure failure;
  Origin origin;
};

/// Some records of one partition, for one step.
struct Arrivals {
  const row_plans::Relation& stream;
  PartitionId partition;
  std::span<const record::Record> records;
  const DecodedEvents& events;
  /// Which of them are meant.
  std::span<const size_t> places;
};

/// Gives rows that are already in their stream to its listeners, as one statement's.
void react(row_plans::Reactions& reactions, const DecodedEvents& events,
           std::span<const size_t> places);

/// A processor that runs workflows for nobody's session. Not thread-safe.
class Worker {
 public:
  Worker(Workshop& workshop, const Caller& caller, const std::string& time_zone);
  ~Worker();

  [[nodiscard]] reactions::Processor& processor() { return processor_; }
  [[nodiscard]] tables::Transaction& transaction() { return processor_.transaction(); }
  [[nodiscard]] Steps& steps() { return steps_; }
  [[nodiscard]] Cascade& cascade() { return cascade_; }

  void begin(state::Lanes lanes);
  void rollback();
  /// Sets `now()` for the next input.
  void start_input();

  /// These run one input's whole workflow, and keep what fails. They may throw `Halting`.
  void take(const Arrivals& arrivals, const Audience& audience);
  void tick(const Listener& timer);
  /// For a record that does not decode.
  void reject(const Arrivals& arrival, const Audience& audience, const sql::Failure& fault);

 private:
  /// Listeners that share a step.
  struct Group {
    Audience listeners;
    std::unique_ptr<row_plans::Reactions> reactions;
  };
  struct Prepared {
    Audience audience;
    row_plans::Relation stream;
    /// The AFTER COMMIT triggers, which get the event even if the others fail.
    Group deferred;
    Group immediate;
  };

  Prepared& prepare(const row_plans::Relation& stream, const Audience& audience);
  void fail(const Arrivals& arrivals, const Audience& listeners, tables::ObjectId culprit,
            const sql::Failure& failure, bool is_decoded);
  [[nodiscard]] Listener listener(tables::ObjectId id);

  reactions::Processor processor_;
  Steps steps_{processor_};
  Cascade cascade_;
  std::optional<uint64_t> generation_;
  std::map<Audience, Prepared> prepared_;
  Prepared* last_prepared_ = nullptr;
};

}  // namespace weir::workflows
