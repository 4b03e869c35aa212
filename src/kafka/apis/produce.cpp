#include "kafka_wire/produce.hpp"

#include <algorithm>

#include "kafka/error_codes.hpp"
#include "kafka/handlers.hpp"
#include "kafka/record_errors.hpp"
#include "kafka/topics.hpp"
#include "kafka/transaction_calls.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using Answer = ProduceResponse::PartitionProduceResponse;
using AppendOutcomes = std::vector<Result<streams::Appended>>;

/// Validating a compressed batch can take thousands of times as long as receiving it. So the
/// worker turns to its other connections after this many compressed bytes.
constexpr size_t compressed_bytes_per_turn = 16 * kib;

constexpr int16_t first_version_with_abortable = 11;
constexpr int16_t first_version_that_adds_partitions = 12;

/// A request's batches on their way to storage.
struct Plan {
  ProduceResponse response;
  std::vector<streams::StreamHandle> streams;
  /// The appends of each turn, and where in `response` the outcome of each append belongs.
  std::vector<std::vector<streams::Append>> turns;
  std::vector<Answer*> answers;
  /// Batches that join the others once their transaction has admitted them.
  std::vector<std::pair<streams::Append, Answer*>> transactional;
  std::list<std::string> reasons;
  size_t compressed_bytes = 0;
  bool has_failure = false;

  void add(streams::Append append, Answer& answer) {
    if (turns.empty() || compressed_bytes >= compressed_bytes_per_turn) {
      turns.emplace_back();
      compressed_bytes = 0;
    }
    turns.back().push_back(append);
    answers.push_back(&answer);
    if (append.batch.size() < record::layout::records) return;
    const record::Codec codec = record::Batch(append.batch).codec();
    if (codec != record::Codec::none) compressed_bytes += append.batch.size();
    // Compressing takes longer still, so a batch that changes its codec ends the turn.
    if (append.to.stream->config.codec.value_or(codec) != codec)
      compressed_bytes = compressed_bytes_per_turn;
  }

  void refuse(Answer& answer, Code code, std::optional<ByteView> message) {
    answer.error_code = code;
    answer.error_message = message;
    answer.base_offset = -1;
    // Without one, the Java client repeats the batch until it times out, and never starts again.
    if (code == Code::unknown_producer_id) answer.log_start_offset = 0;
    has_failure = true;
  }
};

/// Storage refuses a batch whose header cannot be read.
bool is_transactional(ByteView batch) {
  return batch.size() >= record::layout::records &&
         batch[record::layout::magic] == record::batch_magic &&
         record::Batch(batch).is_transactional();
}

Plan plan_appends(const Exchange& exchange, const ProduceRequest& request) {
  Plan plan;
  plan.response.responses.reserve(request.topic_data.size());
  for (const auto& data : request.topic_data) {
    Topic topic = Topic::find(exchange.streams(), exchange.caller(), data.name, data.topic_id);
    auto& answers = plan.response.responses.emplace_back(data.name, data.topic_id);
    answers.partition_responses.reserve(data.partition_data.size());
    for (const auto& partition : data.partition_data) {
      Answer& answer = answers.partition_responses.emplace_back(partition.index);
      if (request.acks < -1 || request.acks > 1) {
        plan.refuse(answer, Code::invalid_required_acks, "acks must be 0, 1 or all");
      } else if (const Code code = topic.check(partition.index); code != Code::none) {
        plan.refuse(answer, code_for_producer(code, partition.records.bytes), std::nullopt);
      } else if (is_transactional(partition.records.bytes)) {
        plan.transactional.push_back(
            {{topic.at(partition.index), partition.records.bytes}, &answer});
      } else {
        plan.add({topic.at(partition.index), partition.records.bytes}, answer);
      }
    }
    plan.streams.push_back(std::move(topic.stream));
  }
  return plan;
}

txn::Producer producer_of(const streams::Append& append) {
  const record::Batch batch(append.batch);
  return {batch.producer_id(), batch.producer_epoch()};
}

txn::PartitionKey key_of(const streams::Append& append) {
  return {append.to.stream->id, append.to.partition};
}

/// Whether the request's transactional batches can all be of one transaction.
Code check_transaction(const Plan& plan, const ProduceRequest& request) {
  if (!request.transactional_id) return Code::transactional_id_authorization_failed;
  const auto is_anothers = [&](const auto& entry) {
    return producer_of(entry.first) != producer_of(plan.transactional.front().first);
  };
  return std::ranges::any_of(plan.transactional, is_anothers) ? Code::invalid_producer_id_mapping
                                                              : Code::none;
}

txn::Participants participants_of(const Plan& plan) {
  txn::Participants participants;
  for (const auto& [append, answer] : plan.transactional) {
    participants.partitions.insert(key_of(append));
  }
  return participants;
}

/// The coordinator's refusal as a producer expects it from a partition, with its reason.
std::pair<Code, ByteView> explain(Code code, int16_t version) {
  switch (code) {
    case Code::producer_fenced:
      return {
          Code::invalid_producer_epoch,
          "the transaction has ended or timed out, or another producer has its transactional id"};
    case Code::transaction_abortable:
      return {version >= first_version_with_abortable ? code : Code::invalid_txn_state,
              "the partition was not added to the transaction"};
    case Code::concurrent_transactions:
      // Older clients do not retry after this code.
      return {version >= first_version_that_adds_partitions ? code : Code::not_enough_replicas,
              "the producer's last change is not stored yet; try again"};
    case Code::policy_violation:
      return {code, "transactions have filled their memory; raise --memory"};
    default:
      return {code, "the request's transactional id is missing, or is not that of the producer"};
  }
}

void apply_admission(Plan& plan, const txn::Admission& admission, int16_t version) {
  for (const auto& [append, answer] : plan.transactional) {
    const bool is_stray = admission.strays.partitions.contains(key_of(append));
    if (admission.code == Code::none && !is_stray) {
      plan.add(append, *answer);
    } else {
      const auto [code, reason] =
          explain(is_stray ? Code::transaction_abortable : admission.code, version);
      plan.refuse(*answer, code, reason);
    }
  }
}

void fill_in(const Broker& broker, Plan& plan, const std::vector<AppendOutcomes>& turns) {
  size_t record_errors_left = max_record_errors;
  auto next = plan.answers.begin();
  for (size_t turn = 0; turn < turns.size(); ++turn) {
    for (size_t index = 0; index < turns[turn].size(); ++index) {
      const auto& outcome = turns[turn][index];
      Answer& answer = **next++;
      if (outcome) {
        answer.base_offset = outcome->base_offset.value;
        answer.log_start_offset = outcome->start_offset.value;
        answer.log_append_time_ms = outcome->append_time.value_or(Timestamp(-1)).value;
      } else {
        const streams::Append& append = plan.turns[turn][index];
        const Error& error = outcome.error();
        plan.refuse(answer, code_for_producer(code_of(error), append.batch), error.message);
        list_record_errors(broker, append, error.code, record_errors_left, plan.reasons, answer);
      }
    }
  }
}

Handling produce(Exchange exchange, ProduceRequest request) {
  Plan plan = plan_appends(exchange, request);
  std::optional<txn::Key> entered;
  if (!plan.transactional.empty()) {
    txn::Admission admission{check_transaction(plan, request)};
    if (admission.code == Code::none) {
      txn::Sender sender{transaction_key(exchange, *request.transactional_id),
                         producer_of(plan.transactional.front().first)};
      const bool adds = exchange.version() >= first_version_that_adds_partitions;
      // The connection's next request starts only after this wait, so the two keep their order.
      admission = co_await enter_transaction(
          exchange, sender, adds ? txn::Protocol::v2 : txn::Protocol::v1, participants_of(plan));
      if (admission.code == Code::none) entered = std::move(sender.key);
    }
    apply_admission(plan, admission, exchange.version());
  }
  Gather<AppendOutcomes> appended(exchange, plan.turns.size());
  for (size_t turn = 0; turn < plan.turns.size(); ++turn) {
    if (turn > 0) co_await exchange.yield();
    exchange.streams().append(exchange.caller(), plan.turns[turn], appended.callback(turn));
  }
  exchange.let_next_start();
  const std::vector<AppendOutcomes> outcomes = co_await appended.all();
  if (entered) leave_transaction(exchange, *entered);
  fill_in(exchange.broker(), plan, outcomes);

  if (request.acks != 0) {
    exchange.respond(plan.response);
  } else if (plan.has_failure) {
    // With no response, closing is the only way to tell the client.
    exchange.refuse("a batch sent with acks=0 was refused; produce with acks=all to learn why");
  } else {
    exchange.respond_with_nothing();
  }
}

}  // namespace

// Versions 0 to 2 carry formats that are refused, but librdkafka compresses only if it sees them.
Handlers produce_handlers() { return {serves<produce>(0, 13, Order::pipelined)}; }

}  // namespace weir::kafka
