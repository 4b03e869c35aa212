#pragma once

#include <functional>
#include <memory>
#include <span>

#include "ingest/committer.hpp"

namespace weir::workflows {

class Service;

/// What one trigger did with some records.
struct Activity {
  struct Error {
    /// In `weir_errors`. Absent if the trigger paused instead.
    std::optional<int64_t> id;
    PartitionId partition;
    Offset offset;
    std::string sqlstate;
    std::string message;
  };

  std::string trigger;
  uint64_t fired = 0;
  bool is_paused = false;
  std::vector<Error> errors;
};

/// Finds out what triggers do with records that are appended to a stream while it lives.
class Observation {
 public:
  Observation(Service& service, const streams::Stream& stream);
  ~Observation();

  struct Report {
    /// False if the wait was given up. The triggers will still run.
    bool is_complete = false;
    /// By name: the stream's own triggers, and the others that fired.
    std::vector<Activity> triggers;
  };
  /// Waits for the workflows of records that have been acknowledged. Blocks.
  [[nodiscard]] Report finish(std::span<const ingest::Written> written,
                              const std::function<bool()>& is_cancelled);

  struct State;

 private:
  Service& service_;
  std::unique_ptr<State> state_;
};

}  // namespace weir::workflows
