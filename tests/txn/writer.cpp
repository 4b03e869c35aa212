#include "txn/writer.hpp"

namespace weir::txn {

using checker::Ending;

template <typename T>
Callback<T> Writer::later(Callback<T> handle) {
  return [this, handle = std::move(handle)](T outcome) mutable {
    thread_->post([handle = std::move(handle), outcome = std::move(outcome)]() mutable {
      handle(std::move(outcome));
    });
  };
}

void Writer::act() {
  if (std::exchange(is_waiting_, true)) return;
  // The client itself restarts, whatever it was doing.
  if (state_ == State::new_instance || random_.one_in(40)) return initialize();
  if (state_ == State::ready) return begin();
  if (state_ != State::writing) return end();
  const uint64_t choice = random_.below(12);
  if (choice < 5) return write();
  if (choice < 8) return commit_offset();
  state_ = choice == 8 ? State::aborting : State::committing;
  if (state_ == State::committing) history_.transactions[transaction_].ending = Ending::unknown;
  end();
}

void Writer::disconnect() {
  thread_ = server_.machine.runtime.make_executor("writer", 1);
  if (is_waiting_ && state_ == State::writing) give_up();
  was_disconnected_ = state_ == State::committing;
  is_waiting_ = false;
}

void Writer::give_up() {
  // Only a new epoch settles which sequence numbers were used.
  state_ = protocol_ == Protocol::v2 ? State::aborting : State::new_instance;
  is_waiting_ = false;
}

void Writer::initialize() {
  state_ = State::new_instance;
  server_.transactions->call(key_, [&](Coordinator& coordinator, Timestamp now) {
    coordinator.initialize(now, {key_}, timeout, later<Granted>([this](const Granted& granted) {
                             is_waiting_ = false;
                             if (granted.code != Code::none) return;
                             state_ = State::ready;
                             producer_ = granted.producer;
                             sequences_.clear();
                           }));
  });
}

void Writer::begin() {
  state_ = State::writing;
  was_disconnected_ = false;
  protocol_ = random_.one_in(2) ? Protocol::v1 : Protocol::v2;
  transaction_ = history_.transactions.size();
  history_.transactions.emplace_back(Ending::aborted);
  write();
}

void Writer::enter(const Participants& participants, Job then) {
  auto admit = [this, participants, then = std::move(then)](Code added) mutable {
    if (added != Code::none) return give_up();
    auto admitted = [this, then = std::move(then)](const Admission& admission) mutable {
      WEIR_ASSERT(admission.strays.partitions.empty() && admission.strays.groups.empty());
      admission.code == Code::none ? then() : give_up();
    };
    server_.transactions->call(key_, [&](Coordinator& coordinator, Timestamp now) {
      coordinator.admit(now, {key_, producer_}, protocol_, participants,
                        later<Admission>(std::move(admitted)));
    });
  };
  if (protocol_ == Protocol::v2) return admit(Code::none);
  server_.transactions->call(key_, [&](Coordinator& coordinator, Timestamp now) {
    coordinator.add(now, {key_, producer_}, participants, later<Code>(std::move(admit)));
  });
}

void Writer::leave(bool succeeded) {
  server_.transactions->call(key_,
                             [&](Coordinator& coordinator, Timestamp) { coordinator.leave(key_); });
  is_waiting_ = false;
  if (!succeeded) give_up();
}

void Writer::write() {
  using Outcomes = std::vector<Result<streams::Appended>>;
  const Target& target = random_.pick(targets_);
  const size_t number = history_.writes.size();
  const std::string id = fmt::format("{}-{}", key_.name, number);
  history_.writes.emplace_back(id, target.name(), key_.name);
  history_.transactions[transaction_].writes.push_back(id);
  batch_ = transactional_batch(id + std::string(random_.below(400), ' '), producer_,
                               sequences_[target.key]++);
  enter({{target.key}}, [this, &target, number] {
    streams::Streams& streams = *server_.machine.streams;
    const streams::StreamHandle stream = streams.find({}, target.stream);
    streams.append({}, {{{stream.get(), target.key.partition}, batch_}},
                   later<Outcomes>([this, number](const Outcomes& outcomes) {
                     if (const auto& appended = outcomes.front()) {
                       history_.writes[number].outcome = checker::Outcome::acknowledged;
                       history_.writes[number].offset = appended->base_offset.value;
                     }
                     leave(outcomes.front().has_value());
                   }));
  });
}

void Writer::commit_offset() {
  const groups::GroupKey group{TenantId(), fmt::format("{}-{}", key_.name, random_.below(2))};
  offsets[group.name].push_back(transaction_);
  enter({.groups = {group.name}}, [this, group] {
    const PartitionKey where = targets_.front().key;
    const groups::Offsets given{
        {{where.stream, where.partition}, {Offset(static_cast<int64_t>(transaction_))}}};
    server_.groups->submit(group, [this, group, given](groups::Coordinator& groups, Instant now) {
      groups.commit_in_transaction(now, group, {}, producer_.id, producer_.epoch, given,
                                   later<Code>([this](Code code) { leave(code == Code::none); }));
    });
  });
}

void Writer::end() {
  const bool commits = state_ == State::committing;
  auto ended = [this, commits](const Granted& granted) {
    is_waiting_ = false;
    if (granted.code == Code::coordinator_not_available ||
        granted.code == Code::concurrent_transactions) {
      return;
    }
    // A refusal is a promise too: the checker fails if that transaction is ever seen.
    const bool succeeded = granted.code == Code::none;
    history_.transactions[transaction_].ending =
        commits && succeeded ? Ending::committed : Ending::aborted;
    resumed_commits += succeeded && was_disconnected_;
    state_ = succeeded ? State::ready : State::new_instance;
    if (std::exchange(producer_, granted.producer) != granted.producer) sequences_.clear();
  };
  server_.transactions->call(key_, [&](Coordinator& coordinator, Timestamp now) {
    coordinator.end(now, {key_, producer_}, protocol_, commits, later<Granted>(ended));
  });
}

}  // namespace weir::txn
