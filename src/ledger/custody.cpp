#include "ledger/custody.hpp"

namespace weir::ledger {

Task<StoredChain> Custody::settle(Chain proposed) {
  while (true) {
    Answer<StoredChain> answer(executor, options.patience);
    cluster.swap(shard_, stored_.revision, proposed, answer.callback());
    if (std::optional<StoredChain> stored = co_await answer) co_return *std::move(stored);
  }
}

Task<> Custody::take() {
  const uint64_t owner = runtime.random();
  // The first try only learns the revision, unless the chain is new.
  do {
    Chain proposed = chain();
    proposed.epoch = proposed.epoch + 1;
    proposed.owner = owner;
    stored_ = co_await settle(std::move(proposed));
  } while (chain().owner != owner);
  co_return {};
}

Task<> Custody::change(std::function<void(Chain&)> edit) {
  while (is_changing_) co_await sleep(std::chrono::milliseconds(1));
  is_changing_ = true;
  Chain proposed = chain();
  edit(proposed);
  StoredChain stored = co_await settle(proposed);
  if (stored.chain != proposed) {
    depose();
    co_await std::suspend_always();
  }
  stored_ = std::move(stored);
  is_changing_ = false;
  co_return {};
}

Task<bool> Custody::can_change() {
  Answer<StoredChain> answer(executor, options.patience);
  cluster.load(shard_, answer.callback());
  const std::optional<StoredChain> stored = co_await answer;
  if (stored && stored->chain.epoch != chain().epoch) depose();
  co_return stored && !is_deposed_;
}

void Custody::depose() {
  if (!std::exchange(is_deposed_, true)) on_deposed_();
}

void Custody::send(Request request, Callback<Reply> done) {
  cluster.call(std::move(request),
               [this, life = std::weak_ptr(life_), done = std::move(done)](Reply reply) mutable {
                 if (life.expired()) return;
                 if (reply.verdict == Reply::Verdict::fenced) depose();
                 done(std::move(reply));
               });
}

Task<Reply> Custody::ask(Request request) {
  Answer<Reply> answer(executor, options.patience);
  send(std::move(request), answer.callback());
  co_return (co_await answer).value_or(Reply());
}

auto Custody::canvass(std::vector<Request> requests, size_t enough, Duration timeout)
    -> Task<Ends> {
  const auto ends = std::make_shared<Ends>();
  Answer<> has_enough(executor, timeout);
  for (Request& request : requests) {
    const MemberId member = request.to;
    send(std::move(request),
         [ends, member, enough, finish = has_enough.callback()](const Reply& reply) {
           if (reply.verdict == Reply::Verdict::known) ends->emplace(member, reply.end);
           if (ends->size() >= enough) finish(std::nullopt);
         });
  }
  co_await has_enough;
  co_return *ends;
}

}  // namespace weir::ledger
