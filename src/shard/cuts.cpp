#include "shard/cuts.hpp"

#include <algorithm>

#include "shard/join.hpp"

namespace weir::shard {

void Cuts::take(std::span<const std::unique_ptr<Shard>> shards, Callback<Result<Cut>> done) {
  using Undecided = std::vector<OpenTransaction>;
  auto undecided = std::make_shared<Undecided>();
  auto by_shard = std::make_shared<std::vector<Undecided>>(shards.size());
  const auto catch_up = [&](unsigned index, Callback<Status> ready) {
    shards[index]->catch_up(
        [by_shard, index, ready = std::move(ready)](Result<Undecided> found) mutable {
          ready(std::move(found).transform(
              [&](Undecided open) { (*by_shard)[index] = std::move(open); }));
        });
  };

  const std::scoped_lock lock(mutex_);
  const LogicalTime time = clock_.tick();
  std::erase_if(taken_, [](const Taken& taken) { return taken.undecided.expired(); });
  taken_.push_back({time, undecided});
  join_all(shards.size(), catch_up,
           [time, undecided, by_shard, done = std::move(done)](const Status& status) mutable {
             for (const Undecided& open : *by_shard)
               undecided->insert(undecided->end(), open.begin(), open.end());
             std::ranges::sort(*undecided, {}, [](const OpenTransaction& open) {
               return std::pair(open.key, open.first_offset);
             });
             done(status.transform([&] { return Cut{time, std::move(undecided)}; }));
           });
}

Cut Cuts::oldest(Cut taken) {
  // Each shard answers in order, so the cuts before one that is ready are ready too.
  const std::scoped_lock lock(mutex_);
  for (const auto& [time, undecided] : taken_) {
    if (auto held = undecided.lock()) return {time, std::move(held)};
  }
  return taken;
}

void Cuts::end_transaction(const Marker& marker, std::vector<Part> parts, Callback<Status> done) {
  if (parts.empty()) return done({});
  const auto end = [&](unsigned index, Callback<Status> ended) {
    parts[index].shard->end_transaction(marker, std::move(parts[index].routes), std::move(ended));
  };
  const std::scoped_lock lock(mutex_);
  join_all(parts.size(), end, std::move(done));
}

}  // namespace weir::shard
