#pragma once

#include "circuits/circuit.hpp"
#include "dialect/duckdb_errors.hpp"
#include "reactions/processor.hpp"
#include "workflows/service.hpp"

namespace weir::views {

/// What all the views of a server work with. It outlives them.
struct Workshop {
  tables::Database& database;
  workflows::Service& workflows;
  const workflows::Service::Connect connect;
  const int64_t start_time;
};

/// Raises if the work is to stop. Several threads may call it at once.
using CheckCancel = std::function<void()>;

template <typename T>
T or_raise(Result<T> result) {
  return sql::or_raise(std::move(result).transform_error(sql::to_failure));
}

/// A processor with a time zone of its own.
[[nodiscard]] std::unique_ptr<reactions::Processor> make_processor(const Workshop& workshop,
                                                                   const Caller& caller,
                                                                   const std::string& time_zone);
void set_time_zone(reactions::Processor& processor, const std::string& time_zone);

/// The transaction and the threads with which circuits are run. Its transaction is always open, and
/// holds no lane until it commits. Failures are raised. One thread at a time.
class Workbench {
 public:
  /// It is part of the stored format that a view has no more parts.
  static constexpr size_t max_parts = 8;

  /// See `Transaction::begin_deriving`.
  Workbench(const Workshop& workshop, const Caller& caller, CheckCancel check_cancel,
            bool follows_definitions);
  ~Workbench();

  [[nodiscard]] const Workshop& workshop() const { return workshop_; }
  [[nodiscard]] const Caller& caller() const { return caller_; }
  [[nodiscard]] tables::Database& database() const { return workshop_.database; }
  [[nodiscard]] streams::Streams& streams() const { return database().streams(); }
  [[nodiscard]] reactions::Processor& processor() const { return *processor_; }
  [[nodiscard]] tables::Transaction& transaction() const { return processor_->transaction(); }
  [[nodiscard]] state::Draft& draft() const { return transaction().draft(); }

  [[nodiscard]] circuits::Circuit::Setup setup_for(const tables::View& view,
                                                   duckdb::ClientContext& context) const;
  void run_crew(size_t count, const std::function<void(size_t)>& work);

  /// About what one step should read. Each `shrink` divides it, until it says that it cannot.
  [[nodiscard]] size_t step_bytes() const {
    return std::max<size_t>(usual_bytes_ / 4 >> shrinkage_, 1);
  }
  [[nodiscard]] bool shrink();
  void regrow() { shrinkage_ = 0; }

  [[nodiscard]] bool has_changes() const;
  /// Whether it should be committed before the next step.
  [[nodiscard]] bool is_full() const;
  /// Runs the follow-ups too. It throws `state::LanesWanted` if the definitions have changed.
  void commit();
  void rollback();
  /// Blocks until its commits are published.
  void await_commits();
  [[nodiscard]] state::Version last_commit() const { return version_; }
  [[nodiscard]] commits::View take_view();

  const CheckCancel check_cancel;

 private:
  void begin();
  [[nodiscard]] commits::Log::IsCancelled is_cancelled() const;

  const Workshop& workshop_;
  const Caller caller_;
  const bool follows_definitions_;
  const size_t usual_bytes_;
  std::deque<state::Draft> part_drafts_;
  std::vector<state::Draft*> helpers_;
  const std::unique_ptr<reactions::Processor> processor_;
  std::unique_ptr<Executor> crew_threads_;
  size_t crew_size_ = 1;
  unsigned shrinkage_ = 0;
  state::Version version_;
};

/// Whether a smaller step might succeed.
[[nodiscard]] bool is_for_want_of_room(const sql::Failure& failure);

}  // namespace weir::views
