#include "kafka_wire/produce.hpp"

#include "kafka/error_codes.hpp"
#include "kafka/handlers.hpp"
#include "kafka/topics.hpp"
#include "kafka_wire/init_producer_id.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using Answer = ProduceResponse::PartitionProduceResponse;
using Outcomes = std::vector<Result<streams::Appended>>;

/// Validating a compressed batch can take thousands of times as long as receiving it. So the
/// worker turns to its other connections after this many compressed bytes.
constexpr size_t compressed_bytes_per_turn = 16 * kib;

/// A request's batches on their way to storage.
struct Plan {
  ProduceResponse response;
  std::vector<streams::StreamHandle> streams;
  /// The appends of each turn, and where in `response` the outcome of each append belongs.
  std::vector<std::vector<streams::Append>> turns;
  std::vector<Answer*> answers;
  size_t compressed_bytes = 0;
  bool has_failure = false;

  void add(streams::Append append, Answer& answer) {
    if (turns.empty() || compressed_bytes >= compressed_bytes_per_turn) {
      turns.emplace_back();
      compressed_bytes = 0;
    }
    turns.back().push_back(append);
    answers.push_back(&answer);
    if (append.batch.size() >= record::layout::records &&
        record::Batch(append.batch).codec() != record::Codec::none) {
      compressed_bytes += append.batch.size();
    }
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
      } else {
        plan.add({topic.at(partition.index), partition.records.bytes}, answer);
      }
    }
    plan.streams.push_back(std::move(topic.stream));
  }
  return plan;
}

void fill_in(Plan& plan, const std::vector<Outcomes>& turns) {
  auto next = plan.answers.begin();
  for (size_t turn = 0; turn < turns.size(); ++turn) {
    for (size_t index = 0; index < turns[turn].size(); ++index) {
      const auto& outcome = turns[turn][index];
      Answer& answer = **next++;
      if (outcome) {
        answer.base_offset = outcome->base_offset.value;
        answer.log_start_offset = outcome->start_offset.value;
      } else {
        const Code code =
            code_for_producer(code_of(outcome.error()), plan.turns[turn][index].batch);
        plan.refuse(answer, code, outcome.error().message);
      }
    }
  }
}

Handling produce(Exchange exchange, ProduceRequest request) {
  Plan plan = plan_appends(exchange, request);
  Gather<Outcomes> appended(exchange, plan.turns.size());
  for (size_t turn = 0; turn < plan.turns.size(); ++turn) {
    if (turn > 0) co_await exchange.yield();
    exchange.streams().append(exchange.caller(), plan.turns[turn], appended.callback(turn));
  }
  exchange.let_next_start();
  const std::vector<Outcomes> outcomes = co_await appended.all();
  fill_in(plan, outcomes);

  if (request.acks != 0) {
    exchange.respond(plan.response);
  } else if (plan.has_failure) {
    // With no response, closing is the only way to tell the client.
    exchange.refuse("a batch sent with acks=0 was refused; produce with acks=all to learn why");
  } else {
    exchange.respond_with_nothing();
  }
}

/// An idempotent producer gets a new id every time, whatever id and epoch it had before.
Handling init_producer_id(Exchange exchange, InitProducerIdRequest request) {
  InitProducerIdResponse response{.error_code = Code::unsupported_version, .producer_epoch = -1};
  if (!request.transactional_id) {
    const auto id = co_await exchange.ask<Result<ProducerId>>(
        [&](auto done) { exchange.streams().new_producer_id(exchange.caller(), std::move(done)); });
    // Producers treat any other failure here as fatal.
    response.error_code = id ? Code::none : Code::coordinator_not_available;
    if (id) response = {.producer_id = id->value, .producer_epoch = 0};
  }
  exchange.respond(response);
}

}  // namespace

// Versions 0 to 2 carry formats that are refused, but librdkafka compresses only if it sees them.
Handlers produce_handlers() {
  return {serves<produce>(0, 13, Order::pipelined), serves<init_producer_id>(0, 5)};
}

}  // namespace weir::kafka
