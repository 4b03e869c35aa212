#include "workflows/feed.hpp"

#include <fmt/format.h>

#include "tables/reader.hpp"

namespace weir::workflows {
namespace {

constexpr size_t events_per_decoding = 2048;
/// Fewer are not worth waking other threads for.
constexpr size_t least_stride = 32;
constexpr std::chrono::milliseconds longest_stride_time(20);

std::string zone_of(std::span<const Listener> listeners) {
  for (const Listener& listener : listeners) {
    if (listener.trigger) return listener.trigger->time_zone;
  }
  return {};
}

}  // namespace

Feed::Feed(Workshop& workshop, Slicer& slicer, StreamId stream, std::span<const Listener> listeners)
    : workshop_(workshop),
      slicer_(slicer),
      relation_(
          row_plans::find_relation(slicer.current()->processor().machine(), {true, stream.value})),
      home_(reactions::home_of(*relation_.stream)),
      is_behind_(listeners.front().state() == tables::Trigger::State::behind),
      time_zone_(zone_of(listeners)),
      worker_(slicer.worker(time_zone_)),
      stride_(least_stride),
      decoder_(workshop.database, relation_),
      reached_(relation_.stream->partition_count()) {
  for (const Listener& listener : listeners)
    add_follower(listener, slicer.current()->transaction().draft());
  plan_lanes(slicer.current()->processor());
}

void Feed::add_follower(const Listener& listener, state::Draft& draft) {
  Follower& follower = followers_.emplace_back(
      listener, Progress(draft, listener.id, home_).positions(stream()->partition_count()));
  takes_batches_ |= listener.trigger && !listener.trigger->is_for_each_row;
  const std::string& column = stream()->config.dedupe_column;
  for (Position& position : follower.positions) {
    if (std::exchange(position.deduped_by, column) == column || column.empty()) continue;
    // A record may repeat one that came before the listener did.
    position.silent_until = std::max(position.silent_until, std::exchange(position.next, {}));
  }
  if (!column.empty())
    follower.repeats.emplace(relation_, listener.id,
                             listener.trigger ? listener.trigger->rewinds : 0);
}

void Feed::plan_lanes(reactions::Processor& processor) {
  bool spreads = slicer_.crew_size() > 1 && !takes_batches_ && !is_behind_;
  for (const Follower& follower : followers_) {
    const std::shared_ptr<const Survey> survey =
        workshop_.surveys.of(processor, follower.listener.id);
    lanes_ |= survey->reads_streams ? state::all_lanes : survey->lanes;
    may_read_streams_ |= survey->reads_streams || survey->is_open_ended;
    for (const Survey::Lookup& lookup : survey->lookups) lookahead_.add(lookup, relation_);
    if (key_.empty()) key_ = survey->key;
    spreads &= !survey->touches_unpartitioned && !follower.repeats &&
               (survey->key.empty() || survey->key == key_);
  }
  if (!spreads || may_read_streams_) key_.clear();
}

std::vector<const std::vector<Position>*> Feed::positions() const {
  std::vector<const std::vector<Position>*> all;
  all.reserve(followers_.size());
  for (const Follower& follower : followers_) all.push_back(&follower.positions);
  return all;
}

void Feed::take(std::span<const Delivery> deliveries) {
  const bool is_observed = workshop_.tallies.is_observed(stream()->id);
  for (const Delivery& delivery : deliveries) {
    if (!delivery.is_gap()) {
      take_batch(delivery, is_observed);
      continue;
    }
    write_off(delivery, {sql::Condition::object_not_in_prerequisite_state,
                         fmt::format("offsets {} to {} were removed, as by retention, before they "
                                     "were read",
                                     delivery.offsets.first, delivery.offsets.end.value - 1)});
  }
  flush();
  decompressor_.trim();
  if (followers_.front().repeats) sweep(deliveries);
}

bool Feed::is_wanted(const Delivery& delivery, bool is_emitted) const {
  const Point end = delivery.point_of(delivery.offsets.end);
  return std::ranges::any_of(followers_, [&](const Follower& follower) {
    const Position& position = follower.positions[delivery.partition.value];
    return position.next < end && (!is_emitted || end <= position.silent_until ||
                                   (is_behind_ && position.emitted_from < delivery.offsets.end));
  });
}

void Feed::take_batch(const Delivery& delivery, bool is_observed) {
  const record::Batch batch(delivery.stored.bytes);
  // A derived stream's events have fired no trigger yet.
  const bool is_emitted =
      commits::is_emitted(batch) && !slicer_.definitions->view_into(stream()->id);
  if (!is_wanted(delivery, is_emitted)) return;
  taken_count += batch.record_count();
  const size_t row_bytes = sizeof(record::Record) + relation_.columns.size() * sizeof(rows::Datum);
  if (takes_batches_ && batch.record_count() * row_bytes >
                            workshop_.database.streams().memory().capacity_bytes() / 8) {
    return write_off(delivery, {sql::Condition::out_of_memory,
                                fmt::format("a batch of {} records is too large for one step; "
                                            "send smaller ones, or raise --memory",
                                            batch.record_count())});
  }
  if (is_observed) slicer_.attribute_to({stream()->id, delivery.partition, batch.base_offset()});
  const ByteView payload =
      sql::or_raise(decompressor_.records_of(batch).transform_error(sql::to_failure));
  record::Record record;
  for (record::Cursor cursor(batch, payload); cursor.next(record);) {
    if (record.offset < delivery.offsets.first) continue;
    records_.push_back(record);
    sources_.push_back({&delivery, is_emitted});
    if (records_.size() == events_per_decoding && !takes_batches_) flush();
  }
  // The decompressor keeps one batch at a time.
  if (takes_batches_ || is_observed || batch.codec() != record::Codec::none) flush();
  if (is_observed) slicer_.attribute_to({});
}

void Feed::write_off(const Delivery& delivery, const sql::Failure& failure) {
  flush();
  const Point end = delivery.point_of(delivery.offsets.end);
  slicer_.run(worker_, lanes_, [&] {
    for (Follower& follower : followers_) {
      Position& position = follower.positions[delivery.partition.value];
      const bool loses_open = delivery.is_gap() && !delivery.marker && position.open_from < end.at;
      if (std::max(position.next, position.silent_until) >= end && !loses_open) continue;
      worker_.steps().keep(follower.listener, failure,
                           {stream()->id, delivery.partition, delivery.offsets.first}, {});
      if (loses_open) position.open_from = end.at;
      Progress(worker_.transaction().draft(), follower.listener.id, home_)
          .set_position(delivery.partition, position);
    }
  });
  reach(delivery.partition, end, delivery.open_from);
}

void Feed::sweep(std::span<const Delivery> deliveries) {
  if (deliveries.front().is_gap()) return;
  int64_t count = 0;
  for (const Delivery& delivery : deliveries) {
    if (!delivery.is_gap()) count += delivery.offsets.end - delivery.offsets.first;
  }
  // Looking at two for each that may have been added keeps the stale ones to about half.
  for (count *= 2; count > 0; count -= events_per_decoding) {
    slicer_.run(worker_, lanes_, [&] {
      for (Follower& follower : followers_) {
        follower.repeats->sweep(worker_.transaction().draft(),
                                std::min<size_t>(count, events_per_decoding),
                                deliveries.front().stored.arrival);
      }
    });
    slicer_.commit_if_due();
  }
}

void Feed::flush() {
  if (records_.empty()) return;
  const DecodedEvents& events = decoder_.decode(records_);
  size_t first = 0;
  while (!key_.empty() && records_.size() - first >= least_stride) {
    const size_t end = std::min(records_.size(), first + stride_);
    if (run_in_lanes(events, first, end)) {
      first = end;
    } else {
      key_.clear();
    }
  }
  run_serially(events, first, records_.size());
  records_.clear();
  sources_.clear();
}

void Feed::run_serially(const DecodedEvents& events, size_t first, size_t end) {
  worker_.start_input();
  while (first < end) {
    const size_t next = takes_batches_ ? end : first + 1;
    if (first % Lookahead::events_at_once == 0)
      lookahead_.fetch(workshop_.database.store(), events, first, end);
    slicer_.run(worker_, lanes_, [&] { run_input(worker_, events, first, next, scratch_); });
    advance(next - 1);
    first = next;
    // Each query of a stream copies the events that have not been committed.
    if (may_read_streams_ && worker_.transaction().emissions().count() > 0) {
      slicer_.commit();
    } else {
      slicer_.commit_if_due();
    }
  }
}

bool Feed::run_in_lanes(const DecodedEvents& events, size_t first, size_t end) {
  std::vector<duckdb::LogicalType> types;
  types.reserve(key_.size());
  for (const size_t column : key_) types.push_back(relation_.columns[column].type.logical);
  std::vector<std::vector<size_t>> shares(slicer_.crew_size());
  rows::Row key(key_.size());
  for (size_t place = first; place < end; ++place) {
    for (size_t part = 0; part < key.size(); ++part) key[part] = events.row(place)[key_[part]];
    shares[slicer_.member_for(tables::lane_for(key, types))].push_back(place);
  }
  const Instant start = std::chrono::steady_clock::now();
  const bool has_run = slicer_.run_crew(time_zone_, [&](Worker& worker, size_t member) {
    Scratch scratch;
    for (const size_t place : shares[member]) {
      worker.start_input();
      run_input(worker, events, place, place + 1, scratch);
      worker.transaction().draft().settle();
    }
  });
  if (!has_run) return false;
  for (size_t place = first; place < end; ++place) advance(place);
  slicer_.commit();
  // Such a slice cannot end early, so it must be short.
  const bool was_long = std::chrono::steady_clock::now() - start > longest_stride_time;
  stride_ = std::clamp(was_long ? stride_ / 2 : stride_ * 2, least_stride, events_per_decoding);
  return true;
}

void Feed::run_input(Worker& worker, const DecodedEvents& events, size_t first, size_t end,
                     Scratch& scratch) {
  const auto arrivals = [&](std::span<const size_t> places) {
    return Arrivals{relation_, sources_[first].delivery->partition, records_, events, places};
  };
  scratch.places.clear();
  for (size_t place = first; place < end; ++place) {
    choose(worker, events, place, scratch.next_audience);
    if (scratch.next_audience.empty()) continue;
    if (const auto fault = events.faults.find(place); fault != events.faults.end()) {
      worker.reject(arrivals({&place, 1}), scratch.next_audience, fault->second);
      continue;
    }
    if (!scratch.places.empty() && scratch.next_audience != scratch.audience) {
      worker.take(arrivals(scratch.places), scratch.audience);
      scratch.places.clear();
    }
    scratch.audience.swap(scratch.next_audience);
    scratch.places.push_back(place);
  }
  if (!scratch.places.empty()) worker.take(arrivals(scratch.places), scratch.audience);
}

void Feed::choose(Worker& worker, const DecodedEvents& events, size_t place, Audience& audience) {
  const auto& [delivery, is_emitted] = sources_[place];
  const record::Record& record = records_[place];
  const Point point = delivery->point_of(record.offset);
  audience.clear();
  for (Follower& follower : followers_) {
    const Position& position = follower.positions[delivery->partition.value];
    if (point < position.next) continue;
    const bool is_silent = point < position.silent_until;
    if (is_emitted && !is_silent && (!is_behind_ || record.offset < position.emitted_from))
      continue;
    const bool is_repeat =
        follower.repeats && follower.repeats->hides(worker.transaction().draft(), events.row(place),
                                                    record, delivery->stored.arrival);
    if (!is_silent && !is_repeat) audience.push_back(follower.listener.id);
  }
}

void Feed::advance(size_t place) {
  const Delivery& delivery = *sources_[place].delivery;
  reach(delivery.partition, delivery.point_of(records_[place].offset + 1), delivery.open_from);
}

void Feed::pass(const Intake::Round::Passed& passed) {
  reach(passed.partition, {passed.end, {}}, passed.open_from);
}

void Feed::reach(PartitionId partition, Point next, Offset open_from) {
  Reached& reached = reached_[partition.value];
  if (next < reached.next) return;
  if (reached.is_stored) unstored_.push_back(partition);
  reached = {next, open_from, false};
}

void Feed::store(state::Draft& draft) {
  for (const PartitionId partition : unstored_) {
    Reached& reached = reached_[partition.value];
    reached.is_stored = true;
    for (Follower& follower : followers_) {
      Position& position = follower.positions[partition.value];
      if (reached.next < position.next) continue;
      position.next = reached.next;
      position.open_from = reached.open_from;
      Progress(draft, follower.listener.id, home_).set_position(partition, position);
    }
  }
  unstored_.clear();
}

}  // namespace weir::workflows
