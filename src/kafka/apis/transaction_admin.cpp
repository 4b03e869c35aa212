#include <absl/container/flat_hash_set.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <deque>

#include "kafka/error_codes.hpp"
#include "kafka/group_calls.hpp"
#include "kafka/handlers.hpp"
#include "kafka/topics.hpp"
#include "kafka/transaction_calls.hpp"
#include "kafka_wire/describe_producers.hpp"
#include "kafka_wire/describe_transactions.hpp"
#include "kafka_wire/list_transactions.hpp"
#include "kafka_wire/write_txn_markers.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using Producers = Result<std::vector<streams::ProducerState>>;

/// In the order of `txn::Phase`, followed by two that Kafka has and that no id is ever in.
constexpr std::array<ByteView, 8> state_names{"Empty",        "Ongoing",          "PrepareCommit",
                                              "PrepareAbort", "CompleteCommit",   "CompleteAbort",
                                              "Dead",         "PrepareEpochFence"};

/// A listing lets the worker turn to its other connections after filtering this much.
constexpr size_t name_bytes_per_turn = 16 * kib;

ByteView name_of(txn::Phase phase) { return state_names.at(std::to_underlying(phase)); }

Handling describe_producers(Exchange exchange, DescribeProducersRequest request) {
  DescribeProducersResponse response;
  // Answering each repeat of a partition would let a small request cost any amount of memory.
  absl::flat_hash_set<std::pair<ByteView, int32_t>> seen;
  for (const auto& [name, indexes] : request.topics) {
    const Topic topic = Topic::find(exchange.streams(), exchange.caller(), name);
    auto& answers = response.topics.emplace_back(name).partitions;
    for (const int32_t index : indexes) {
      const bool is_repeat = !seen.emplace(name, index).second;
      auto& answer =
          answers.emplace_back(index, is_repeat ? Code::invalid_request : topic.check(index));
      if (answer.error_code != Code::none) continue;
      const Producers producers = co_await exchange.ask<Producers>([&](auto done) {
        exchange.streams().producers(exchange.caller(), topic.at(index), std::move(done));
      });
      if (!producers) {
        answer.error_code = code_of(producers.error());
        continue;
      }
      for (const streams::ProducerState& producer : *producers) {
        answer.active_producers.push_back(
            {.producer_id = producer.id.value,
             .producer_epoch = producer.epoch.value,
             .last_sequence = producer.last_sequence,
             .last_timestamp = producer.last_arrival.value,
             .current_txn_start_offset = producer.open_from.value_or(Offset(-1)).value});
      }
    }
  }
  exchange.respond(response);
}

/// `streams` keeps the names alive. Partitions of deleted streams are left out.
void fill_in(const Exchange& exchange, const txn::Description& description,
             DescribeTransactionsResponse::TransactionState& answer,
             std::vector<streams::StreamHandle>& streams) {
  const txn::Listing& listing = description.listing;
  answer.transaction_state = name_of(listing.phase);
  answer.transaction_timeout_ms = static_cast<int32_t>(listing.timeout.count());
  answer.transaction_start_time_ms = listing.began.value;
  answer.producer_id = listing.producer.id.value;
  answer.producer_epoch = listing.producer.epoch.value;
  for (const auto& [id, partition] : description.partitions) {
    if (answer.topics.empty() || streams.back()->id != id) {
      streams::StreamHandle stream = exchange.streams().find(exchange.caller(), id);
      if (!stream) continue;
      answer.topics.emplace_back(streams.emplace_back(std::move(stream))->name);
    }
    answer.topics.back().partitions.push_back(partition.value);
  }
}

void describe_transactions(Exchange exchange, DescribeTransactionsRequest request) {
  DescribeTransactionsResponse response;
  std::vector<streams::StreamHandle> streams;
  absl::flat_hash_set<ByteView> seen;
  for (const ByteView name : request.transactional_ids) {
    auto& answer = response.transaction_states.emplace_back(Code::invalid_request, name);
    if (name.empty() || !seen.insert(name).second) continue;
    const txn::Key key = transaction_key(exchange, name);
    std::optional<txn::Description> description;
    exchange.broker().transactions.call(key, [&](txn::Coordinator& coordinator, Timestamp) {
      description = coordinator.describe(key);
    });
    answer.error_code = description ? Code::none : Code::transactional_id_not_found;
    if (description) fill_in(exchange, *description, answer, streams);
  }
  exchange.respond(response);
}

class ListFilter {
 public:
  explicit ListFilter(const ListTransactionsRequest& request)
      : states_(request.state_filters.begin(), request.state_filters.end()),
        producers_(request.producer_id_filters.begin(), request.producer_id_filters.end()),
        least_age_ms_(request.duration_filter) {
    const ByteView pattern = request.transactional_id_pattern.value_or("");
    if (pattern.empty()) return;
    RE2::Options options(RE2::Quiet);
    options.set_max_mem(max_pattern_memory_bytes);
    is_valid_ = pattern.size() <= max_pattern_bytes && pattern_.emplace(pattern, options).ok() &&
                pattern_->ProgramSize() <= max_pattern_steps;
  }

  [[nodiscard]] bool is_valid() const { return is_valid_; }
  [[nodiscard]] bool passes(const txn::Listing& listing, Timestamp now) const {
    return (states_.empty() || states_.contains(name_of(listing.phase))) &&
           (producers_.empty() || producers_.contains(listing.producer.id.value)) &&
           (least_age_ms_ < 0 || now - listing.began > least_age_ms_) &&
           (!pattern_ || RE2::FullMatch(listing.name, *pattern_));
  }

 private:
  static constexpr size_t max_pattern_bytes = 1 * kib;
  /// Matching may take all of them for each byte of a name.
  static constexpr int max_pattern_steps = 2000;
  static constexpr size_t max_pattern_memory_bytes = 256 * kib;

  absl::flat_hash_set<ByteView> states_;
  absl::flat_hash_set<int64_t> producers_;
  int64_t least_age_ms_;
  std::optional<RE2> pattern_;
  bool is_valid_ = true;
};

Handling list_transactions(Exchange exchange, ListTransactionsRequest request) {
  const ListFilter filter(request);
  if (!filter.is_valid()) {
    co_return exchange.respond(
        ListTransactionsResponse{.error_code = Code::invalid_regular_expression});
  }
  ListTransactionsResponse response;
  for (const ByteView state : request.state_filters) {
    if (!std::ranges::contains(state_names, state)) response.unknown_state_filters.push_back(state);
  }
  txn::Service& service = exchange.broker().transactions;
  const Timestamp now = exchange.streams().runtime().wall_time();
  std::deque<std::string> names;
  size_t bytes_this_turn = 0;
  for (int32_t index = 0; index < service.partition_count(); ++index) {
    std::vector<txn::Listing> listings;
    service.call(PartitionId(index), [&](txn::Coordinator& coordinator, Timestamp) {
      listings = coordinator.list(exchange.caller().tenant);
    });
    for (txn::Listing& listing : listings) {
      bytes_this_turn += listing.name.size();
      if (bytes_this_turn >= name_bytes_per_turn) {
        bytes_this_turn = 0;
        co_await exchange.yield();
        if (!exchange.connection().is_open()) co_return;
      }
      if (!filter.passes(listing, now)) continue;
      response.transaction_states.emplace_back(names.emplace_back(std::move(listing.name)),
                                               listing.producer.id.value, name_of(listing.phase));
    }
  }
  exchange.respond(response);
}

std::optional<txn::Key> find_ongoing(const Exchange& exchange, ProducerId producer,
                                     const std::set<txn::PartitionKey>& partitions) {
  txn::Service& service = exchange.broker().transactions;
  std::optional<txn::Key> key;
  for (int32_t index = 0; index < service.partition_count() && !key; ++index) {
    service.call(PartitionId(index), [&](txn::Coordinator& coordinator, Timestamp) {
      key = coordinator.find_ongoing(exchange.caller().tenant, producer, partitions);
    });
  }
  return key;
}

/// An administrator's abort. It ends the whole transaction and fences its writer, because a marker
/// in one partition alone would let the rest be committed without it.
Handling write_txn_markers(Exchange exchange, WriteTxnMarkersRequest request) {
  WriteTxnMarkersResponse response;
  for (const auto& marker : request.markers) {
    auto& result = response.markers.emplace_back(marker.producer_id);
    std::set<txn::PartitionKey> partitions;
    for (const auto& [name, indexes] : marker.topics) {
      const Topic topic = Topic::find(exchange.streams(), exchange.caller(), name);
      auto& answers = result.topics.emplace_back(name).partitions;
      for (const int32_t index : indexes) {
        if (answers.emplace_back(index, topic.check(index)).error_code != Code::none) continue;
        partitions.emplace(topic.stream->id, PartitionId(index));
      }
    }
    const txn::Producer producer{ProducerId(marker.producer_id),
                                 ProducerEpoch(marker.producer_epoch)};
    Code code = Code::none;
    if (marker.transaction_result) {
      code = Code::invalid_request;
    } else if (const auto key = find_ongoing(exchange, producer.id, partitions)) {
      code = co_await TransactionCall<Code>(
          exchange, *key, [&](txn::Coordinator& coordinator, Timestamp now, auto done) {
            coordinator.abort(now, {*key, producer}, std::move(done));
          });
    }
    answer_the_rest(result, code);
  }
  exchange.respond(response);
}

}  // namespace

Handlers transaction_admin_handlers() {
  return {serves<write_txn_markers>(1, 2), serves<describe_producers>(0, 0),
          serves<describe_transactions>(0, 0), serves<list_transactions>(0, 2)};
}

}  // namespace weir::kafka
