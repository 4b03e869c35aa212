#include <ranges>

#include "queues/dispatcher.hpp"

namespace weir::queues {

namespace {

constexpr size_t session_bytes = 1 * kib;
constexpr size_t partition_bytes = 64;

constexpr Refusal no_room{Code::share_session_limit_reached,
                          "share sessions have filled their memory; raise --memory"};

int32_t next_epoch(int32_t epoch) {
  return epoch == std::numeric_limits<int32_t>::max() ? 1 : epoch + 1;
}

}  // namespace

void Dispatcher::serve(Request request, Callback<Reply> done) {
  const auto entered = enter(request);
  if (!entered) return done({entered.error()});
  Session& session = **entered;
  const bool closes = request.epoch == Request::closing_epoch;
  if (request.demand && !closes) {
    if (session.fetch) finish(*session.fetch);
    if (const Refusal refusal = update(session, *request.demand); refusal.code != Code::none) {
      end(session);
      return done({refusal});
    }
  }

  const Rules rules = terms_of(request.group).rules;
  const auto answer =
      std::make_shared<Answer>(Reply{.lock_duration = rules.lock_duration}, std::move(done));
  acknowledge(session, request, rules, answer->reply);
  if (closes) {
    end(session);
  } else if (request.demand && request.demand->max_records > 0 && request.demand->max_bytes > 0) {
    // The read runs while the acknowledgements are being synced.
    ++answer->parts_due;
    session.fetch = std::make_shared<Fetch>(session, std::move(*request.demand), answer, alarms_);
    session.fetch->deadline = now() + session.fetch->demand.max_wait;
    advance(*session.fetch);
  }
  if (request.acknowledgements.empty() && !closes) return answer->finish_part();
  ledger_.when_durable(request.group, [answer](Status status) {
    answer->reply.stored = std::move(status);
    answer->finish_part();
  });
}

std::expected<Dispatcher::Session*, Refusal> Dispatcher::enter(const Request& request) {
  if (request.epoch == Request::opening_epoch) {
    if (!request.demand) {
      return std::unexpected(
          Refusal{Code::invalid_share_session_epoch, "only a fetch can open a share session"});
    }
    Members& members = members_[request.group];
    // A member that starts again keeps its locks, and can still acknowledge their records.
    Session& session = members.sessions[request.member];
    if (session.members == nullptr) {
      last_holder_ = last_holder_ + 1;
      session = {request.group, request.member, &members, last_holder_};
    }
    session.partitions.clear();
    session.epoch = next_epoch(request.epoch);
    return &session;
  }
  const auto members = members_.find(request.group);
  if (members == members_.end() || !members->second.sessions.contains(request.member)) {
    return std::unexpected(Refusal{Code::share_session_not_found,
                                   "the member has no share session; open one with epoch 0"});
  }
  Session& session = members->second.sessions.at(request.member);
  if (request.epoch != Request::closing_epoch && request.epoch != session.epoch) {
    return std::unexpected(Refusal{Code::invalid_share_session_epoch,
                                   "the epoch is not the next one of the member's share session"});
  }
  session.epoch = next_epoch(session.epoch);
  return &session;
}

Refusal Dispatcher::update(Session& session, const Demand& demand) {
  bind(session, demand.connection);
  session.partitions.insert(demand.added.begin(), demand.added.end());
  for (const PartitionKey& partition : demand.forgotten) session.partitions.erase(partition);
  const size_t bytes =
      session_bytes + 2 * session.group.name.size() + session.partitions.size() * partition_bytes;
  if (bytes > session.charged_bytes && !ledger_.admits(bytes - session.charged_bytes)) {
    return no_room;
  }
  ledger_.charge(session.charged_bytes, bytes);
  return {};
}

void Dispatcher::bind(Session& session, const void* connection) {
  if (session.connection == connection) return;
  by_connection_.erase({std::exchange(session.connection, connection), &session});
  if (connection != nullptr) by_connection_.emplace(connection, &session);
}

void Dispatcher::acknowledge(const Session& session, const Request& request, const Rules& rules,
                             Reply& reply) {
  for (const auto& [partition, verdicts] : request.acknowledgements) {
    Refusal& refusal = reply.acknowledged[partition];
    if (Queue* const queue = ledger_.find(session.group, partition)) {
      refusal = queue->deliveries.acknowledge(session.holder, verdicts, rules, now());
      settle(*queue);
    } else {
      refusal = {Code::unknown_topic_or_partition, "the group has never fetched the partition"};
    }
  }
}

void Dispatcher::end(Session& session) {
  if (session.fetch) finish(*session.fetch);
  const Terms terms = terms_of(session.group);
  for (const auto& queue : ledger_.queues_of(session.group) | std::views::values) {
    if (queue->deliveries.next_expiry() == Instant::max()) continue;
    queue->deliveries.release_all(session.holder, terms.rules);
    settle(*queue, terms);
  }
  bind(session, nullptr);
  ledger_.charge(session.charged_bytes, 0);
  const auto members = members_.find(session.group);
  auto& sessions = members->second.sessions;
  sessions.erase(sessions.find(session.member));
  if (sessions.empty()) members_.erase(members);
}

void Dispatcher::disconnect(const void* connection) {
  if (keeps_locks_) return;
  auto bound = by_connection_.lower_bound({connection, nullptr});
  while (bound != by_connection_.end() && bound->first == connection) end(*bound++->second);
}

void Dispatcher::end_sessions(const GroupKey& group) {
  while (members_.contains(group)) end(members_.at(group).sessions.begin()->second);
}

}  // namespace weir::queues
