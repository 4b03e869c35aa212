#include "base/log.hpp"
#include "kafka/group_calls.hpp"
#include "kafka/handlers.hpp"
#include "kafka/topics.hpp"
#include "kafka/transaction_calls.hpp"
#include "kafka_wire/add_offsets_to_txn.hpp"
#include "kafka_wire/add_partitions_to_txn.hpp"
#include "kafka_wire/end_txn.hpp"
#include "kafka_wire/init_producer_id.hpp"
#include "kafka_wire/txn_offset_commit.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using txn::Granted;
using txn::Protocol;

Code fenced_from(int16_t first_version, const Exchange& exchange, Code code) {
  const bool is_too_new = code == Code::producer_fenced && exchange.version() < first_version;
  return is_too_new ? Code::invalid_producer_epoch : code;
}

Protocol protocol_of(const Exchange& exchange) {
  return exchange.version() >= 5 ? Protocol::v2 : Protocol::v1;
}

Handling init_producer_id(Exchange exchange, InitProducerIdRequest request) {
  Granted granted;
  if (request.enable2_pc || request.keep_prepared_txn) {
    // The response has no place for a message.
    log::warning("refusing a producer that asks for two-phase commit, which is not supported",
                 {{"client", exchange.connection().client_host()}});
    granted.code = Code::unsupported_version;
  } else if ((request.producer_id == -1) != (request.producer_epoch == -1)) {
    granted.code = Code::invalid_request;
  } else if (request.transactional_id) {
    const txn::Sender sender = transaction_sender(exchange, *request.transactional_id,
                                                  request.producer_id, request.producer_epoch);
    granted = co_await TransactionCall<Granted>(
        exchange, sender.key, [&](txn::Coordinator& coordinator, Timestamp now, auto done) {
          coordinator.initialize(now, sender, txn::Milliseconds(request.transaction_timeout_ms),
                                 std::move(done));
        });
  } else {
    // An idempotent producer gets a new id every time, whatever id and epoch it had before.
    const auto id = co_await exchange.ask<Result<ProducerId>>(
        [&](auto done) { exchange.streams().new_producer_id(exchange.caller(), std::move(done)); });
    // Producers treat any other failure here as fatal.
    granted = id ? Granted{.producer = {*id, ProducerEpoch(0)}}
                 : Granted{Code::coordinator_not_available};
  }
  exchange.respond(InitProducerIdResponse{.error_code = fenced_from(4, exchange, granted.code),
                                          .producer_id = granted.producer.id.value,
                                          .producer_epoch = granted.producer.epoch.value});
}

TransactionCall<Code> add(const Exchange& exchange, const txn::Sender& sender,
                          txn::Participants added) {
  return {exchange, sender.key, [&](txn::Coordinator& coordinator, Timestamp now, auto done) {
            coordinator.add(now, sender, std::move(added), std::move(done));
          }};
}

/// Adds all of the partitions or none.
Handling add_partitions_to_txn(Exchange exchange, AddPartitionsToTxnRequest request) {
  AddPartitionsToTxnResponse response;
  txn::Participants added;
  Code code = Code::none;
  for (const auto& [name, indexes] : request.v3_and_below_topics) {
    const Topic topic = Topic::find(exchange.streams(), exchange.caller(), name);
    auto& answers = response.results_by_topic_v3_and_below.emplace_back(name).results_by_partition;
    for (const int32_t index : indexes) {
      if (answers.emplace_back(index, topic.check(index)).partition_error_code == Code::none) {
        added.partitions.emplace(topic.stream->id, PartitionId(index));
      } else {
        code = Code::operation_not_attempted;
      }
    }
  }
  if (code == Code::none) {
    const txn::Sender sender =
        transaction_sender(exchange, request.v3_and_below_transactional_id,
                           request.v3_and_below_producer_id, request.v3_and_below_producer_epoch);
    code = fenced_from(2, exchange, co_await add(exchange, sender, std::move(added)));
  }
  for (auto& topic : response.results_by_topic_v3_and_below) {
    for (auto& answer : topic.results_by_partition) {
      if (answer.partition_error_code == Code::none) answer.partition_error_code = code;
    }
  }
  exchange.respond(response);
}

txn::Participants only_group(ByteView name) { return {.groups = {std::string(name)}}; }

Handling add_offsets_to_txn(Exchange exchange, AddOffsetsToTxnRequest request) {
  const txn::Sender sender = transaction_sender(exchange, request.transactional_id,
                                                request.producer_id, request.producer_epoch);
  const Code code = co_await add(exchange, sender, only_group(request.group_id));
  exchange.respond(AddOffsetsToTxnResponse{.error_code = fenced_from(2, exchange, code)});
}

/// What the group's side of Kafka makes of the coordinator's refusal.
Code code_for_offsets(const Exchange& exchange, Code code) {
  switch (code) {
    case Code::producer_fenced:
      return Code::invalid_producer_epoch;
    case Code::transaction_abortable:
      return exchange.version() >= 4 ? code : Code::invalid_txn_state;
    case Code::concurrent_transactions:
      return Code::coordinator_not_available;
    default:
      return code;
  }
}

Handling txn_offset_commit(Exchange exchange, TxnOffsetCommitRequest request) {
  TxnOffsetCommitResponse response;
  groups::Offsets offsets = offsets_to_commit(exchange, request, response);
  const txn::Sender sender = transaction_sender(exchange, request.transactional_id,
                                                request.producer_id, request.producer_epoch);
  const txn::Admission admission = co_await enter_transaction(
      exchange, sender, protocol_of(exchange), only_group(request.group_id));
  Code code = admission.strays.groups.empty() ? admission.code : Code::transaction_abortable;
  if (code == Code::none) {
    const groups::GroupKey group = group_key(exchange, request.group_id);
    const groups::Sender member{
        .member = member_name(request.member_id, request.group_instance_id),
        .generation = groups::Generation(request.generation_id_or_member_epoch),
        .knows_epochs = exchange.version() >= 6};
    code = co_await ask_group<Code>(
        exchange, group, [&](groups::Coordinator& coordinator, Instant now, auto done) {
          coordinator.commit_in_transaction(now, group, member, sender.producer.id,
                                            sender.producer.epoch, std::move(offsets),
                                            std::move(done));
        });
  }
  if (admission.code == Code::none) leave_transaction(exchange, sender.key);
  answer_the_rest(response, code_for_offsets(exchange, code));
  exchange.respond(response);
}

Handling end_txn(Exchange exchange, EndTxnRequest request) {
  const txn::Sender sender = transaction_sender(exchange, request.transactional_id,
                                                request.producer_id, request.producer_epoch);
  const Granted granted = co_await TransactionCall<Granted>(
      exchange, sender.key, [&](txn::Coordinator& coordinator, Timestamp now, auto done) {
        coordinator.end(now, sender, protocol_of(exchange), request.committed, std::move(done));
      });
  exchange.respond(EndTxnResponse{.error_code = fenced_from(2, exchange, granted.code),
                                  .producer_id = granted.producer.id.value,
                                  .producer_epoch = granted.producer.epoch.value});
}

}  // namespace

// Only brokers send AddPartitionsToTxn from version 4 on.
Handlers transactions_handlers() {
  return {serves<init_producer_id>(0, 6), serves<add_partitions_to_txn>(0, 3),
          serves<add_offsets_to_txn>(0, 4), serves<txn_offset_commit>(0, 6), serves<end_txn>(0, 5)};
}

}  // namespace weir::kafka
