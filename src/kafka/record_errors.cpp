#include "kafka/record_errors.hpp"

#include "streams/append_rules.hpp"

namespace weir::kafka {

void list_record_errors(const Broker& broker, const streams::Append& append, ErrorCode refusal,
                        size_t& budget, std::list<std::string>& reasons,
                        kafka_wire::ProduceResponse::PartitionProduceResponse& answer) {
  if (refusal == ErrorCode::unfit_record && budget > 0) {
    const auto misfits = broker.streams.misfits(*append.to.stream, append.batch, budget);
    if (!misfits) return;
    budget -= misfits->size();
    for (const auto& [index, reason] : *misfits) {
      answer.record_errors.emplace_back(index, reasons.emplace_back(reason));
    }
  }
  if (refusal != ErrorCode::invalid_batch && refusal != ErrorCode::invalid_timestamp) return;
  const catalog::StreamConfig& config = append.to.stream->config;
  const Limits limits = streams::limits_under(config, broker.limits, broker.streams.memory());
  const Timestamp now = broker.streams.runtime().wall_time();
  const ByteView reason = refusal == ErrorCode::invalid_timestamp
                              ? "the record's timestamp is too far from the server's time"
                              : "a record needs a key in a compacted stream";
  const std::vector<int32_t> refused =
      streams::refused_records(config, append.batch, limits, now, budget);
  budget -= refused.size();
  for (const int32_t index : refused) answer.record_errors.emplace_back(index, reason);
}

}  // namespace weir::kafka
