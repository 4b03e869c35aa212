#include <algorithm>

#include "kafka/error_codes.hpp"
#include "kafka/handlers.hpp"
#include "kafka/topics.hpp"
#include "kafka_wire/share_acknowledge.hpp"
#include "kafka_wire/share_fetch.hpp"
#include "queues/excerpts.hpp"
#include "queues/service.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using queues::Refusal;
using queues::Verdict;

constexpr size_t max_member_id_bytes = 36;
constexpr int16_t first_version_with_renewal = 2;
constexpr int8_t record_limit_mode = 1;
constexpr size_t max_delivery_bytes = 4 * mib;
constexpr size_t max_delivery_bytes_when_short = 256 * kib;
constexpr std::chrono::milliseconds max_delivery_wait = std::chrono::seconds(60);

/// A partition as requests name it, which may be in no stream at all.
struct Address {
  uint64_t cluster;
  streams::PartitionKey key;

  Address(Uuid topic, int32_t index)
      : cluster(topic.high), key{StreamId(topic.low), PartitionId(index)} {}
  [[nodiscard]] Uuid topic() const { return {cluster, key.stream.value}; }
  friend auto operator<=>(const Address&, const Address&) = default;
};

/// What is known of a partition before the service is asked.
struct Mention {
  Code lookup = Code::none;
  bool is_acknowledged = false;
  Refusal refusal;
};
using Mentions = std::map<Address, Mention>;

/// Adds the batches' verdicts to `ranges`. False if they break the protocol's rules.
template <typename Batch>
bool read_verdicts(const std::vector<Batch>& batches, Verdict greatest,
                   std::vector<queues::Acknowledgement>& ranges) {
  int64_t previous_last = -1;
  for (const auto& [first, last, types] : batches) {
    if (first < std::exchange(previous_last, last) || first > last ||
        Offset(last) == Offset::max() ||
        (types.size() != 1 && first != last + 1 - std::ssize(types))) {
      return false;
    }
    Offset next(first);
    for (const int8_t type : types) {
      const auto verdict = static_cast<Verdict>(type);
      if (verdict < Verdict::gap || verdict > greatest) return false;
      if (ranges.empty() || ranges.back().verdict != verdict || ranges.back().offsets.end != next) {
        ranges.push_back({{next}, verdict});
      }
      next = ranges.back().offsets.end = types.size() == 1 ? Offset(last + 1) : next + 1;
    }
  }
  return true;
}

/// Fills in the part of `call` that ShareFetch and ShareAcknowledge have in common.
template <typename Request>
std::expected<Mentions, Refusal> translate(const Exchange& exchange, const Request& request,
                                           queues::Request& call) {
  if (!request.group_id || !request.member_id || request.member_id->empty() ||
      request.member_id->size() > max_member_id_bytes) {
    return std::unexpected(Refusal{
        Code::invalid_request, "the request needs a group id, and a member id of 1 to 36 bytes"});
  }
  call.group = {exchange.caller().tenant, std::string(*request.group_id)};
  call.member = *request.member_id;
  call.epoch = request.share_session_epoch;
  const bool may_renew = exchange.version() >= first_version_with_renewal && request.is_renew_ack;
  Mentions mentions;
  for (const auto& named : request.topics) {
    const Topic topic =
        named.topic_id == Uuid()
            ? Topic{nullptr, Code::unknown_topic_id}
            : Topic::find(exchange.streams(), exchange.caller(), {}, named.topic_id);
    for (const auto& partition : named.partitions) {
      const Address address(named.topic_id, partition.partition_index);
      Mention& mention = mentions[address];
      mention.lookup = topic.check(partition.partition_index);
      if (partition.acknowledgement_batches.empty()) continue;
      mention.is_acknowledged = true;
      if (mention.lookup != Code::none) mention.refusal = {mention.lookup};
      if (mention.refusal.code != Code::none) continue;
      if (!read_verdicts(partition.acknowledgement_batches,
                         may_renew ? Verdict::renew : Verdict::reject,
                         call.acknowledgements[address.key])) {
        call.acknowledgements.erase(address.key);
        mention.refusal = {Code::invalid_request,
                           "acknowledgements must be in order, with one known type for each range "
                           "or for each offset, and a renewal needs IsRenewAck"};
      }
    }
  }
  return mentions;
}

std::optional<ByteView> reason_of(const Refusal& refusal) {
  return refusal.reason.empty() ? std::nullopt : std::optional(refusal.reason);
}

template <typename Response>
Response refused(const Refusal& refusal) {
  return {.error_code = refusal.code, .error_message = reason_of(refusal)};
}

/// The refusal's reason lives as long as `reply`.
Refusal outcome_of_acknowledgement(const Address& address, const Mention& mention,
                                   const queues::Reply& reply) {
  if (!mention.is_acknowledged || mention.refusal.code != Code::none) return mention.refusal;
  const Refusal& refusal = reply.acknowledged.at(address.key);
  if (refusal.code != Code::none || reply.stored) return refusal;
  return {code_of(reply.stored.error()), reply.stored.error().message};
}

/// Partitions must be added in order of their addresses.
template <typename Response>
auto& add_partition(Response& response, const Address& address) {
  if (response.responses.empty() || response.responses.back().topic_id != address.topic()) {
    response.responses.emplace_back(address.topic());
  }
  return response.responses.back().partitions.emplace_back(address.key.partition.value);
}

Refusal check_fetch(const ShareFetchRequest& request, const Mentions& mentions) {
  const auto is_acknowledged = [](const auto& entry) { return entry.second.is_acknowledged; };
  if (request.is_renew_ack && (request.max_bytes != 0 || request.min_bytes != 0 ||
                               request.max_records != 0 || request.max_wait_ms != 0)) {
    return {Code::invalid_request, "a request that renews locks must have all its limits at 0"};
  }
  if (request.share_acquire_mode < 0 || request.share_acquire_mode > record_limit_mode) {
    return {Code::invalid_request, "the acquire mode must be 0 or 1"};
  }
  if (request.share_session_epoch == queues::Request::opening_epoch &&
      std::ranges::any_of(mentions, is_acknowledged)) {
    return {Code::invalid_request, "a request that opens a share session cannot acknowledge"};
  }
  return {};
}

queues::Demand demand_of(const Exchange& exchange, const ShareFetchRequest& request,
                         const Mentions& mentions) {
  Pin& connection = exchange.connection().share_sessions();
  if (!connection) connection = exchange.broker().queues.connect();
  const size_t affordable = std::clamp(exchange.broker().memory.free_bytes() / 4,
                                       max_delivery_bytes_when_short, max_delivery_bytes);
  queues::Demand demand{
      .connection = connection.get(),
      .max_wait = std::min(std::chrono::milliseconds(request.max_wait_ms), max_delivery_wait),
      .min_bytes = static_cast<size_t>(std::max(request.min_bytes, 0)),
      .max_bytes = std::min<size_t>(std::max(request.max_bytes, 0), affordable),
      .max_records = request.max_records,
      .is_strict = request.share_acquire_mode == record_limit_mode};
  const uint64_t cluster = exchange.streams().cluster_id();
  for (const auto& [address, mention] : mentions) {
    if (address.cluster == cluster) demand.added.push_back(address.key);
  }
  for (const auto& [topic, partitions] : request.forgotten_topics_data) {
    if (topic.high != cluster) continue;
    for (const int32_t index : partitions) demand.forgotten.push_back(Address(topic, index).key);
  }
  return demand;
}

/// Lists the partitions that the request named, and those that have records or an error.
Writer encode_fetched(const Exchange& exchange, Mentions mentions, queues::Reply reply) {
  const uint64_t cluster = exchange.streams().cluster_id();
  for (auto& [key, delivery] : reply.deliveries) {
    queues::cut_to_acquired(delivery);
    mentions.try_emplace(Address({cluster, key.stream.value}, key.partition.value));
  }
  ShareFetchResponse response{.acquisition_lock_timeout_ms =
                                  static_cast<int32_t>(reply.lock_duration.count())};
  for (const auto& [address, mention] : mentions) {
    ShareFetchResponse::PartitionData& data = add_partition(response, address);
    const Refusal acknowledged = outcome_of_acknowledgement(address, mention, reply);
    data.acknowledge_error_code = acknowledged.code;
    data.acknowledge_error_message = reason_of(acknowledged);
    data.error_code = mention.lookup;
    const auto found = reply.deliveries.find(address.key);
    if (address.cluster != cluster || found == reply.deliveries.end()) continue;
    const queues::Delivery& delivery = found->second;
    if (!delivery.failure) {
      data.error_code = Code::none;
    } else if (data.error_code == Code::none) {
      data.error_code = code_of(*delivery.failure);
      data.error_message = delivery.failure->message;
      data.current_leader = {-1, -1};
    }
    data.records.more = delivery.batches;
    for (const auto& [offsets, delivery_count] : delivery.acquired) {
      data.acquired_records.push_back({offsets.first.value, offsets.end.value - 1, delivery_count});
    }
  }
  Writer writer = exchange.encode(response, exchange.version());
  if (writer.has_references()) {
    for (auto& [key, delivery] : reply.deliveries) {
      for (Pin& pin : delivery.pins) writer.keep(std::move(pin));
    }
  }
  return writer;
}

auto ask_service(const Exchange& exchange, queues::Request& call) {
  return exchange.ask<queues::Reply>([&exchange, &call](Callback<queues::Reply> done) {
    exchange.broker().queues.serve(std::move(call), std::move(done));
  });
}

Handling share_fetch(Exchange exchange, ShareFetchRequest request) {
  queues::Request call;
  auto mentions = translate(exchange, request, call);
  const Refusal refusal = mentions ? check_fetch(request, *mentions) : mentions.error();
  if (refusal.code != Code::none) co_return exchange.respond(refused<ShareFetchResponse>(refusal));
  call.demand = demand_of(exchange, request, *mentions);
  request = {};
  const ConnectionMemory::Charge charge = exchange.release_request();
  // The memory of a large request must not be held for as long as its client likes.
  if (charge.of_share.bytes() > 0) {
    call.demand->max_wait =
        std::min<queues::Milliseconds>(call.demand->max_wait, std::chrono::seconds(1));
  }
  queues::Reply reply = co_await ask_service(exchange, call);
  if (reply.refusal.code != Code::none) {
    co_return exchange.respond(refused<ShareFetchResponse>(reply.refusal));
  }
  exchange.respond(encode_fetched(exchange, std::move(*mentions), std::move(reply)));
}

Handling share_acknowledge(Exchange exchange, ShareAcknowledgeRequest request) {
  queues::Request call;
  const auto mentions = translate(exchange, request, call);
  if (!mentions) co_return exchange.respond(refused<ShareAcknowledgeResponse>(mentions.error()));
  const queues::Reply reply = co_await ask_service(exchange, call);
  auto response = refused<ShareAcknowledgeResponse>(reply.refusal);
  if (reply.refusal.code != Code::none) co_return exchange.respond(response);
  response.acquisition_lock_timeout_ms = static_cast<int32_t>(reply.lock_duration.count());
  for (const auto& [address, mention] : *mentions) {
    const Refusal outcome = mention.lookup == Code::none
                                ? outcome_of_acknowledgement(address, mention, reply)
                                : Refusal{mention.lookup};
    ShareAcknowledgeResponse::PartitionData& data = add_partition(response, address);
    data.error_code = outcome.code;
    data.error_message = reason_of(outcome);
  }
  exchange.respond(response);
}

}  // namespace

Handlers queue_delivery_handlers() {
  return {serves<share_fetch>(1, 2), serves<share_acknowledge>(1, 2)};
}

}  // namespace weir::kafka
