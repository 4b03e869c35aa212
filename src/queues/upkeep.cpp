#include "queues/dispatcher.hpp"

namespace weir::queues {

namespace {

constexpr auto letter_retry_interval = std::chrono::seconds(2);

}  // namespace

Dispatcher::Terms Dispatcher::terms_of(const GroupKey& group) const {
  const auto config = streams_.group_config({group.tenant}, group.name);
  return {{.lock_duration = config->share_lock_duration,
           .delivery_limit = config->share_delivery_limit,
           .max_unfinished = ledger_.is_full() ? 1 : config->share_max_locks,
           .allows_renewal = config->share_allows_renewal,
           .keeps_dead_letters = !config->dead_letter_stream.empty()},
          config->share_reads_committed ? streams::Isolation::committed
                                        : streams::Isolation::uncommitted};
}

void Dispatcher::settle(Queue& queue) { settle(queue, terms_of(queue.key.group)); }

void Dispatcher::settle(Queue& queue, const Terms& terms) {
  ledger_.note(queue);
  if (const Instant expiry = queue.deliveries.next_expiry(); expiry < queue.lock_alarm.when()) {
    queue.lock_alarm.set(expiry, [this, &queue] {
      queue.deliveries.expire(now(), terms_of(queue.key.group).rules);
      settle(queue);
    });
  }
  post_letters(queue);
  wake(queue, terms);
}

void Dispatcher::post_letters(Queue& queue) {
  if (queue.is_posting_letters || !queue.deliveries.has_dead_letters()) return;
  LetterWriter::Order order{queue.key, queue.deliveries.dead_letters({queue.next_letter})};
  if (order.letters.empty()) {
    if (queue.letter_alarm.when() != Instant::max()) return;
    return queue.letter_alarm.set(now() + letter_retry_interval, [this, &queue] {
      queue.next_letter = {};
      post_letters(queue);
    });
  }
  queue.is_posting_letters = true;
  auto then = back_on<LetterWriter::Outcome>(
      thread_, [this, poster = queue.weak_from_this()](const LetterWriter::Outcome& outcome) {
        const std::shared_ptr<Queue> posted = poster.lock();
        if (!posted) return;
        for (const OffsetRange& offsets : outcome.settled) posted->deliveries.archive(offsets);
        const bool any_failed =
            !posted->deliveries.dead_letters({Offset(), outcome.reached}).empty();
        posted->next_letter = any_failed ? outcome.reached : Offset();
        posted->is_posting_letters = false;
        settle(*posted);
      });
  // Otherwise a crash could leave a record both in the dead-letter stream and up for delivery.
  ledger_.when_durable(queue.key.group, [this, order = std::move(order),
                                         then = std::move(then)](const Status& status) mutable {
    if (!status) return then({.reached = Offset::max()});
    letters_.write(std::move(order), std::move(then));
  });
}

}  // namespace weir::queues
