#include "kafka/error_codes.hpp"

#include "kafka/offsets_topic.hpp"
#include "record/batch.hpp"

namespace weir::kafka {

kafka_wire::Code code_of(const Error& error) {
  using enum kafka_wire::Code;
  // clang-format off
  switch (error.code) {
    case ErrorCode::invalid_argument:        return invalid_request;
    case ErrorCode::unsupported:             return unsupported_version;
    case ErrorCode::limit_exceeded:          return policy_violation;
    // The one code that producers, consumers and admin clients all retry.
    case ErrorCode::unavailable:             return not_leader_or_follower;
    case ErrorCode::not_found:
    case ErrorCode::io:                      return kafka_storage_error;
    // Consumers report this one, where they would retry a storage error in silence for ever.
    case ErrorCode::damaged:                 return corrupt_message;
    case ErrorCode::disk_full:               return kafka_storage_error;
    case ErrorCode::outcome_unknown:         return request_timed_out;
    case ErrorCode::unknown_stream:
    case ErrorCode::unknown_partition:       return unknown_topic_or_partition;
    case ErrorCode::stream_exists:           return topic_already_exists;
    case ErrorCode::invalid_stream_name:     return invalid_topic;
    case ErrorCode::invalid_partition_count: return invalid_partitions;
    case ErrorCode::not_owner:               return not_leader_or_follower;
    case ErrorCode::offset_out_of_range:     return offset_out_of_range;
    case ErrorCode::corrupt_batch:           return corrupt_message;
    case ErrorCode::invalid_batch:           return invalid_record;
    case ErrorCode::batch_too_large:         return message_too_large;
    case ErrorCode::out_of_order_sequence:   return out_of_order_sequence_number;
    case ErrorCode::stale_producer_epoch:    return invalid_producer_epoch;
    case ErrorCode::unknown_producer:        return unknown_producer_id;
    case ErrorCode::invalid_config:          return invalid_config;
    case ErrorCode::invalid_timestamp:       return invalid_timestamp;
    case ErrorCode::unexpected_offset:       return invalid_record;
    case ErrorCode::transaction_ending:      return concurrent_transactions;
    case ErrorCode::unfit_record:            return invalid_record;
    case ErrorCode::concurrent_change:       return invalid_request;
    case ErrorCode::outside_transaction:     return invalid_txn_state;
  }
  // clang-format on
  return unknown_server_error;
}

kafka_wire::Code code_for_producer(kafka_wire::Code code, ByteView batch) {
  using enum kafka_wire::Code;
  if (code == topic_authorization_failed) return invalid_topic;
  const bool is_gone = code == unknown_topic_or_partition || code == unknown_topic_id;
  if (!is_gone || batch.size() < record::layout::records) return code;
  const record::Batch header(batch);
  return header.is_idempotent() && header.base_sequence() != 0 ? unknown_producer_id : code;
}

}  // namespace weir::kafka
