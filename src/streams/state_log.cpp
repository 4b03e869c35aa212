#include "streams/state_log.hpp"

#include "streams/paged_state_log.hpp"

namespace weir::streams {

struct StateLog::State : PagedStateLog {
  using PagedStateLog::PagedStateLog;
};

StateLog::StateLog(Streams& streams, StreamHandle stream, PartitionId partition, Executor& owner,
                   Snapshot snapshot) {
  auto in_one_page = [snapshot = std::move(snapshot)]() -> PagedStateLog::NextPage {
    return [&snapshot, is_over = false]() mutable {
      return std::exchange(is_over, true) ? std::vector<StateChange>() : snapshot();
    };
  };
  state_ =
      std::make_unique<State>(streams, std::move(stream), partition, owner, std::move(in_one_page));
}

StateLog::~StateLog() = default;

Status StateLog::load(const Apply& apply) { return state_->load(apply); }

void StateLog::write(std::vector<StateChange> changes, Callback<Status> done) {
  state_->write(std::move(changes), std::move(done));
}

}  // namespace weir::streams
