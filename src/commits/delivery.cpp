#include "commits/delivery.hpp"

#include "record/outbox_producer.hpp"
#include "streams/outbox.hpp"

namespace weir::commits {

void Delivery::add(const Round& round) {
  ++round_count_;
  for (const auto& [to, batch] : round.events) {
    unsent_.push_back({to, batch});
    bytes_ += batch.size();
  }
}

void Delivery::send(streams::Streams& streams, Callback<Outcomes> done) {
  sort_by_partition(unsent_);
  std::vector<streams::StreamHandle> found;
  std::vector<streams::Append> appends;
  appends.reserve(unsent_.size());
  for (const Unsent& one : unsent_) {
    if (found.empty() || found.back()->id != one.to.stream) {
      streams::StreamHandle stream = streams::find_unless_purged(streams, one.to.stream);
      if (!stream) continue;
      found.push_back(std::move(stream));
    }
    unsent_[appends.size()] = one;
    appends.push_back(
        {.to = {found.back().get(), one.to.partition}, .batch = one.batch, .is_from_outbox = true});
  }
  unsent_.resize(appends.size());
  streams::append_as_server(streams, appends, streams::DiskReserve::shared, std::move(done));
}

Status Delivery::note(const Outcomes& outcomes) {
  if (std::ranges::all_of(outcomes, &Result<streams::Appended>::has_value)) return {};
  Status status;
  std::vector<Unsent> left;
  for (size_t index = 0; index < outcomes.size(); ++index) {
    const shard::PartitionKey to = unsent_[index].to;
    if (const auto& outcome = outcomes[index]; !outcome) {
      if (status || outcome.error().code == ErrorCode::outcome_unknown)
        status = std::unexpected(outcome.error());
      left.push_back(unsent_[index]);
    } else if (begun_.empty() || begun_.back().key != to) {
      begun_.push_back({to, record::outbox_producer, {}, outcome->base_offset});
    }
  }
  unsent_ = std::move(left);
  return status;
}

streams::Cut leaving_out(std::vector<streams::OpenTransaction> begun, streams::Cut cut) {
  if (begun.empty()) return cut;
  struct Extended {
    std::vector<streams::OpenTransaction> undecided;
    /// It is what holds compaction back.
    streams::Cut original;
  };
  begun.insert(begun.end(), cut.undecided->begin(), cut.undecided->end());
  std::ranges::sort(begun, {},
                    [](const auto& open) { return std::pair(open.key, open.first_offset); });
  const auto extended = std::make_shared<Extended>(std::move(begun), cut);
  return {cut.time, {extended, &extended->undecided}};
}

}  // namespace weir::commits
