#pragma once

#include <list>

#include "kafka/broker.hpp"
#include "kafka_wire/produce.hpp"

namespace weir::kafka {

/// The most records that one response names as the reason for refusing their batches.
constexpr size_t max_record_errors = 10'000;

/// If the batch was refused for some of its records, lists those in `answer`, so that the client
/// can tell them from the rest. Lists `budget` at most, and lowers it. The answer points
/// into `reasons`.
void list_record_errors(const Broker& broker, const streams::Append& append, ErrorCode refusal,
                        size_t& budget, std::list<std::string>& reasons,
                        kafka_wire::ProduceResponse::PartitionProduceResponse& answer);

}  // namespace weir::kafka
