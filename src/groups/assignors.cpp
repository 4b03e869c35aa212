#include "groups/assignors.hpp"

#include <algorithm>
#include <queue>
#include <ranges>
#include <set>
#include <unordered_map>

namespace weir::groups {

namespace {

/// An index into the candidates.
using Seat = uint32_t;
constexpr Seat nobody = std::numeric_limits<Seat>::max();

/// Streams that have the same subscribers, among whom their partitions may move freely.
struct Pool {
  /// Sorted.
  std::vector<Seat> seats;
  Sources sources;
};

/// The pools with the fewest subscribers come first, since they leave the least choice.
std::vector<Pool> make_pools(const std::vector<Candidate>& candidates) {
  std::unordered_map<const Sources*, size_t> numbers;
  std::vector<std::vector<Seat>> alike;
  struct Wanted {
    int32_t partition_count = 0;
    std::vector<size_t> by;
  };
  std::map<StreamId, Wanted> wanted;
  for (Seat seat = 0; seat < candidates.size(); ++seat) {
    const auto [number, is_new] = numbers.emplace(candidates[seat].sources, alike.size());
    if (is_new) {
      alike.emplace_back();
      for (const auto& [stream, partition_count] : *candidates[seat].sources) {
        Wanted& entry = wanted[stream];
        entry.partition_count = std::max(entry.partition_count, partition_count);
        entry.by.push_back(number->second);
      }
    }
    alike[number->second].push_back(seat);
  }
  std::map<std::vector<size_t>, Sources> by_subscribers;
  for (auto& [stream, entry] : wanted)
    by_subscribers[std::move(entry.by)].emplace_back(stream, entry.partition_count);
  std::vector<Pool> pools;
  for (auto& [subscribers, sources] : by_subscribers) {
    Pool& pool = pools.emplace_back(Pool{.sources = std::move(sources)});
    for (const size_t number : subscribers)
      pool.seats.insert(pool.seats.end(), alike[number].begin(), alike[number].end());
    std::ranges::sort(pool.seats);
  }
  std::ranges::stable_sort(pools, {}, [](const Pool& pool) { return pool.seats.size(); });
  return pools;
}

/// Who had each partition of the pools' streams.
class Owners {
 public:
  Owners(const std::vector<Pool>& pools, const std::vector<Candidate>& candidates) {
    for (const Pool& pool : pools) {
      for (const auto& [stream, count] : pool.sources) seats_[stream.value].assign(count, nobody);
    }
    for (Seat seat = 0; seat < candidates.size(); ++seat) {
      for (const auto& [stream, partition] : candidates[seat].partitions) {
        const auto found = seats_.find(stream.value);
        if (found != seats_.end() && partition.value < std::ssize(found->second))
          found->second[partition.value] = seat;
      }
    }
  }
  [[nodiscard]] Seat of(StreamPartition partition) const {
    return seats_.at(partition.stream.value)[partition.partition.value];
  }

 private:
  std::unordered_map<uint64_t, std::vector<Seat>> seats_;
};

/// Shares a pool's partitions among its seats. `loads` counts each seat's partitions, and other
/// tables may count theirs in it too.
class Table {
 public:
  Table(const std::vector<Seat>& seats, std::vector<size_t>& loads)
      : seats_(seats), loads_(loads), hands_(seats.size()) {}

  /// The partition stays with `owner` if that has a seat here.
  void add(StreamPartition partition, Seat owner) {
    const auto seat = std::ranges::lower_bound(seats_, owner);
    if (seat == seats_.end() || *seat != owner) return free_.push_back(partition);
    give(seat - seats_.begin(), partition);
  }

  void deal_free() {
    std::priority_queue<Rank, std::vector<Rank>, std::greater<>> lightest;
    for (size_t hand = 0; hand < hands_.size(); ++hand) lightest.push(rank(hand));
    for (const StreamPartition partition : std::exchange(free_, {})) {
      const size_t hand = lightest.top().second;
      lightest.pop();
      give(hand, partition);
      lightest.push(rank(hand));
    }
  }

  /// Moves partitions, those added last first, until no move makes the loads more even. Returns
  /// how many it moved.
  size_t level() {
    std::set<Rank> ranks;
    for (size_t hand = 0; hand < hands_.size(); ++hand) ranks.insert(rank(hand));
    size_t moves = 0;
    while (ranks.rbegin()->first > ranks.begin()->first + 1) {
      const size_t from = ranks.extract(std::prev(ranks.end())).value().second;
      if (hands_[from].empty()) continue;
      const size_t to = ranks.extract(ranks.begin()).value().second;
      give(to, hands_[from].back());
      hands_[from].pop_back();
      --loads_[seats_[from]];
      ranks.insert({rank(from), rank(to)});
      ++moves;
    }
    return moves;
  }

  void for_each(const auto& visit) const {
    for (size_t hand = 0; hand < hands_.size(); ++hand) {
      for (const StreamPartition partition : hands_[hand]) visit(seats_[hand], partition);
    }
  }

 private:
  /// A hand's load, and its index.
  using Rank = std::pair<size_t, size_t>;

  [[nodiscard]] Rank rank(size_t hand) const { return {loads_[seats_[hand]], hand}; }
  void give(size_t hand, StreamPartition partition) {
    hands_[hand].push_back(partition);
    ++loads_[seats_[hand]];
  }

  const std::vector<Seat>& seats_;
  std::vector<size_t>& loads_;
  std::vector<std::vector<StreamPartition>> hands_;
  std::vector<StreamPartition> free_;
};

void assign_uniform(const std::vector<Pool>& pools, const Owners& owners,
                    std::vector<Candidate>& candidates) {
  std::vector<size_t> loads(candidates.size());
  std::vector<Table> tables;
  size_t seats = 0;
  for (const Pool& pool : pools) {
    Table& table = tables.emplace_back(pool.seats, loads);
    seats += pool.seats.size();
    std::vector<StreamPartition> partitions;
    for (const auto& [stream, count] : pool.sources) {
      for (int32_t index = 0; index < count; ++index)
        partitions.emplace_back(stream, PartitionId(index));
    }
    // In this order, a member that gives some up gives a part of each stream, and not all of one.
    const auto order = [&](StreamPartition partition) {
      return owners.of(partition) == nobody ? PartitionId(-1) : partition.partition;
    };
    std::ranges::stable_sort(partitions, {}, order);
    for (const StreamPartition partition : partitions) table.add(partition, owners.of(partition));
  }
  for (Table& table : tables) table.deal_free();
  // One pool is level after one round. Overlapping pools unsettle each other, less in each round.
  constexpr size_t max_steps = 1'000'000;
  for (size_t steps = 0, moves = 1; moves > 0 && steps < max_steps; steps += seats + moves) {
    moves = 0;
    for (Table& table : tables) moves += table.level();
  }
  for (const Table& table : tables) {
    table.for_each([&](Seat seat, StreamPartition partition) {
      candidates[seat].partitions.push_back(partition);
    });
  }
}

void assign_range(const Pool& pool, const Owners& owners, std::vector<size_t>& loads,
                  std::vector<Candidate>& candidates) {
  std::map<int32_t, std::vector<StreamId>> by_count;
  for (const auto& [stream, count] : pool.sources) by_count[count].push_back(stream);
  for (const auto& [count, streams] : by_count) {
    for (const Seat seat : pool.seats) loads[seat] = 0;
    Table table(pool.seats, loads);
    for (PartitionId index; index.value < count; index = index + 1) {
      const auto had = std::ranges::find_if(
          streams, [&](StreamId stream) { return owners.of({stream, index}) != nobody; });
      table.add({streams.front(), index}, had == streams.end() ? nobody : owners.of({*had, index}));
    }
    table.deal_free();
    table.level();
    table.for_each([&](Seat seat, StreamPartition first) {
      for (const StreamId stream : streams)
        candidates[seat].partitions.emplace_back(stream, first.partition);
    });
  }
}

void assign_simple(const Pool& pool, std::vector<Candidate>& candidates) {
  const int64_t seats = std::ssize(pool.seats);
  for (const auto& [stream, count] : pool.sources) {
    for (int64_t place = 0; place < seats; ++place) {
      for (int64_t index = place * count / seats; index * seats < (place + 1) * count; ++index) {
        candidates[pool.seats[place]].partitions.emplace_back(
            stream, PartitionId(static_cast<int32_t>(index)));
      }
    }
  }
}

}  // namespace

ByteView name_of(Assignor assignor) {
  switch (assignor) {
    case Assignor::uniform:
      return "uniform";
    case Assignor::range:
      return "range";
    case Assignor::simple:
      return "simple";
  }
  std::unreachable();
}

std::optional<Assignor> consumer_assignor(ByteView name) {
  for (const Assignor assignor : {Assignor::uniform, Assignor::range}) {
    if (name == name_of(assignor)) return assignor;
  }
  return std::nullopt;
}

void assign(Assignor assignor, std::vector<Candidate>& candidates) {
  const std::vector<Pool> pools = make_pools(candidates);
  const Owners owners(pools, candidates);
  for (Candidate& candidate : candidates) candidate.partitions = Partitions();
  if (assignor == Assignor::uniform) {
    assign_uniform(pools, owners, candidates);
  } else if (assignor == Assignor::range) {
    std::vector<size_t> loads(candidates.size());
    for (const Pool& pool : pools) assign_range(pool, owners, loads, candidates);
  } else {
    for (const Pool& pool : pools) assign_simple(pool, candidates);
  }
  for (Candidate& candidate : candidates) std::ranges::sort(candidate.partitions);
}

}  // namespace weir::groups
