#include "commits/round.hpp"

#include <bit>

#include "record/outbox_producer.hpp"

namespace weir::commits {
namespace {

/// A checkpoint keeps a key and its value in one batch.
constexpr size_t max_change_bytes = 512 * mib;

void stamp(Bytes& batch, const record::Producer& producer) {
  store_big_endian(batch.data() + record::layout::producer_id, producer.id.value);
  store_big_endian(batch.data() + record::layout::producer_epoch, producer.epoch.value);
  store_big_endian(batch.data() + record::layout::base_sequence, producer.base_sequence);
  record::seal(batch);
}

}  // namespace

Status Changes::encode(std::span<state::Draft* const> drafts) {
  size_t largest_bytes = 0;
  const state::Draft::Visit add = [this, &largest_bytes](state::Place place, ByteView key,
                                                         std::optional<ByteView> value) {
    if (places.empty() || places.back() != place) {
      places.push_back(place);
      lanes.set(place.lane.value);
    }
    largest_bytes = std::max(largest_bytes, key.size() + (value ? value->size() : 0));
    parts[place.lane.value].change(place.space, key, value);
  };
  for (const state::Draft* draft : drafts) {
    draft->for_each_change(add);
    std::ranges::copy(draft->dropped(), std::back_inserter(dropped));
  }
  if (largest_bytes <= max_change_bytes) return {};
  return fail(ErrorCode::limit_exceeded, "a row takes {} bytes, and the limit is {}", largest_bytes,
              max_change_bytes);
}

void Changes::clear() {
  for (const state::Place& place : places) parts[place.lane.value].clear();
  lanes.reset();
  places.clear();
  dropped.clear();
}

void Round::add(const Changes& changes, std::vector<Events> more_events) {
  for (unsigned lane = 0; lane < lane_count; ++lane) {
    if (!changes.lanes[lane]) continue;
    parts_[lane].append(changes.parts[lane].view());
    bytes += changes.parts[lane].view().size();
  }
  lanes_ |= changes.lanes;
  places_.insert(places_.end(), changes.places.begin(), changes.places.end());
  dropped.insert(dropped.end(), changes.dropped.begin(), changes.dropped.end());
  for (Events& some : more_events) {
    bytes += some.batch.size();
    events.push_back({{some.stream->id, some.partition}, std::move(some.batch)});
  }
}

void Round::number_events() {
  sort_by_partition(events);
  const uint64_t first = next_batch_number;
  uint64_t number = first;
  for (size_t index = 0; index < events.size(); ++index) {
    if (index > 0 && events[index].to != events[index - 1].to) number = first;
    stamp(events[index].batch, record::outbox_at(number++));
    next_batch_number = std::max(next_batch_number, number);
  }
}

void Round::seal(const Storage& storage) {
  number_events();
  EntryWriter shared;
  for (const auto& [space, value] : counters) shared.counter(space, value);
  for (const SpaceId space : dropped) shared.drop(space);
  for (const auto& [to, batch] : events) shared.events(to, batch);
  // What belongs to no lane rides with the first, which spares a sync on another shard.
  if (lanes_.none()) lanes_.set(0);
  parts_[std::countr_zero(lanes_.to_ulong())].append(shared.view());

  PieceHeader piece = header;
  piece.lanes = static_cast<uint16_t>(lanes_.to_ulong());
  for (unsigned lane = 0; lane < lane_count; ++lane) {
    if (!lanes_[lane]) continue;
    Bytes& part = parts_[lane];
    piece.count =
        std::max<size_t>(1, (part.size() + storage.piece_bytes - 1) / storage.piece_bytes);
    for (piece.index = 0; piece.index < piece.count; ++piece.index) {
      const ByteView some =
          ByteView(part).substr(piece.index * storage.piece_bytes, storage.piece_bytes);
      unstored.push_back({lane, storage.batch_of(encode(piece), some)});
      replay_bytes += some.size() + replay_bytes_per_piece;
    }
    part.clear();
    if (part.capacity() > storage.piece_bytes) part.shrink_to_fit();
  }
}

Status Round::note(const Outcomes& outcomes) {
  Status status;
  std::vector<Piece> left;
  for (size_t index = 0; index < outcomes.size(); ++index) {
    if (const auto& outcome = outcomes[index]) {
      log_ends_[unstored[index].lane] = outcome->base_offset + 1;
    } else {
      if (status || outcome.error().code == ErrorCode::outcome_unknown)
        status = std::unexpected(outcome.error());
      left.push_back(std::move(unstored[index]));
    }
  }
  unstored.clear();
  std::ranges::move(left, std::back_inserter(unstored));
  return status;
}

void Round::add_to(Summary& summary) const {
  summary.version = header.version;
  summary.next_batch_number = next_batch_number;
  for (unsigned lane = 0; lane < lane_count; ++lane) {
    if (lanes_[lane]) summary.lanes[lane].log_end = log_ends_[lane];
  }
  for (const auto& [space, lane] : places_) summary.lanes[lane.value].spaces.insert(space);
  for (const auto& [space, value] : counters) summary.counters[space] = value;
  for (const SpaceId space : dropped) summary.drop(space);
}

void Round::clear() {
  events.clear();
  dropped.clear();
  bytes = replay_bytes = 0;
  memory = {};
  lanes_.reset();
  places_.clear();
}

}  // namespace weir::commits
