#include "commits/log.hpp"

#include "commits/checkpointer.hpp"
#include "record/outbox_producer.hpp"

namespace weir::commits {

bool is_emitted(const record::Batch& batch) {
  return batch.producer_id() == record::outbox_producer;
}

struct Log::State {
  State(const Storage& opened, state::Store& store, const Recovered& recovered)
      : storage(opened),
        thread(runtime.make_executor("weir-commits", 1, Urgency::prompt)),
        pipeline(std::make_shared<Pipeline>(storage, store, *thread)),
        sleepers(std::make_shared<Sleepers>(runtime, *thread)),
        checkpointer(storage, store, *pipeline, recovered) {}

  ~State() {
    checkpointer.stop();
    pipeline->halt();
    thread->stop();
  }

  Status checkpoint(Rewrite rewrite, const IsCancelled& is_cancelled) {
    WEIR_TRY(pipeline->await(pipeline->latest(), is_cancelled));
    return sleepers->await<void>(
        [&](Callback<Status> done) { checkpointer.request(rewrite, std::move(done)); },
        [&] { return checkpointer.is_stopping() || (is_cancelled && is_cancelled()); });
  }

  const Storage storage;
  Runtime& runtime = storage.streams.runtime();
  const std::unique_ptr<Executor> thread;
  const std::shared_ptr<Pipeline> pipeline;
  const std::shared_ptr<Sleepers> sleepers;
  Checkpointer checkpointer;
};

Log::Log(std::unique_ptr<State> state) : state_(std::move(state)) {}

Log::~Log() = default;

Result<std::unique_ptr<Log>> Log::open(streams::Streams& streams, state::Store& store) {
  const Storage storage(streams);
  WEIR_LET(recovered, catching_store([&] { return recover(storage, store); }));
  auto state = std::make_unique<State>(storage, store, recovered);
  state->pipeline->start(std::move(recovered),
                         std::bind_front(&Checkpointer::note, &state->checkpointer));
  // A server on a full disk must start, or nobody could make room. The delivery goes on behind it.
  std::ignore = state->pipeline->await(state->pipeline->latest(), {});
  return std::unique_ptr<Log>(new Log(std::move(state)));
}

void Log::stop() {
  constexpr auto patience = std::chrono::seconds(10);
  state_->pipeline->refuse_more();
  state_->checkpointer.stop();
  const Instant deadline = state_->runtime.now() + patience;
  std::ignore = await(latest(), [&] { return state_->runtime.now() >= deadline; });
  state_->pipeline->halt();
}

Result<state::Version> Log::commit(std::span<state::Draft* const> drafts,
                                   std::vector<Events> events, const Condition& condition) {
  return state_->pipeline->commit(drafts, std::move(events), condition);
}

state::Version Log::latest() const { return state_->pipeline->latest(); }

Status Log::await(state::Version version, const IsCancelled& is_cancelled) {
  return state_->pipeline->await(version, is_cancelled);
}

Status Log::await_room(const IsCancelled& is_cancelled) {
  return state_->pipeline->await_room(is_cancelled);
}

Result<View> Log::view(const IsCancelled& is_cancelled) {
  return state_->sleepers->await<View>(
      [this](Callback<Result<View>> done) { state_->pipeline->view(std::move(done)); },
      is_cancelled);
}

Status Log::checkpoint(const IsCancelled& is_cancelled) {
  return state_->checkpoint(Rewrite::when_worthwhile, is_cancelled);
}

Status Log::scrub(const IsCancelled& is_cancelled) {
  return state_->checkpoint(Rewrite::all, is_cancelled);
}

}  // namespace weir::commits
