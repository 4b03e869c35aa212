#include <fmt/format.h>
#include <gmock/gmock.h>

#include <deque>
#include <iostream>
#include <ranges>
#include <set>

#include "sim/machine.hpp"
#include "sim/seeds.hpp"

// Writers, transactions and readers run against the rewriter through power losses and failing
// disks. What can be read is compared with a plain list of what was written.
namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using streams::Isolation;

constexpr int32_t partition_count = 2;
const std::array<std::string, 3> stream_names{"compacted", "sized", "plain"};

class Trial {
 public:
  explicit Trial(uint64_t seed) : machine_(seed), random_(machine_.random) {
    machine_.options.journal_file_bytes = random_.between(4, 16) * sector_bytes;
    machine_.options.journal_file_age = 300ms;
    machine_.options.rewrite_interval = 40ms;
    machine_.options.regroup_delay = 80ms;
  }

  void go() {
    ASSERT_TRUE(machine_.start());
    ASSERT_TRUE(machine_.create("compacted", partition_count,
                                {{"cleanup.policy", "compact"},
                                 {"delete.retention.ms", "50"},
                                 {"min.cleanable.dirty.ratio", "0.1"}}));
    ASSERT_TRUE(machine_.create("sized", partition_count, {{"retention.bytes", "3000"}}));
    ASSERT_TRUE(machine_.create("plain", partition_count));
    for (int life = 0; life < 3; ++life) {
      live();
      machine_.options.shard_count = random_.between(1, 3);
      const Status started = machine_.start();
      ASSERT_TRUE(started) << started.error().message;
      finish_transactions();
      check_all(false);
    }
    ASSERT_TRUE(machine_.vacuum());
    check_all(true);
    machine_.crash();
    EXPECT_EQ(machine_.memory.used_bytes(), 0);
  }

  size_t removed_count = 0;
  size_t pack_count = 0;

 private:
  enum class Fate { open, committed, aborted };
  struct Written {
    size_t stream;
    int32_t partition;
    Keyed record;
    /// Indexes `fates_`.
    size_t transaction;
    std::optional<Offset> offset;
    Bytes batch;
  };
  struct Transaction {
    size_t id;
    std::map<streams::PartitionKey, int32_t> sequences;
    int in_flight = 0;
    bool has_failed = false;
  };
  using Latest = std::map<std::string, std::string>;

  void live() {
    if (random_.one_in(3)) {
      machine_.disk.should_fail = [this](auto, const std::string& path) {
        return path.contains("/tier2") && random_.one_in(12);
      };
    }
    machine_.disk.halt_after(random_.below(2500));
    const auto writer = machine_.runtime.make_executor("writer", 1);
    const auto reader = machine_.runtime.make_executor("reader", 1);
    for (int action = 0; action < 300; ++action)
      writer->post_after(action * 2ms, [this] { act(); });
    for (int pass = 0; pass < 5; ++pass)
      reader->post_after(pass * 130ms, [this] { compare_with_old_cut(); });
    machine_.runtime.run_for(700ms);
    pack_count += machine_.disk.files(".pack").size();
    old_cut_ = {};
    machine_.crash();
    machine_.disk.should_fail = nullptr;
    machine_.disk.resume();
    if (!random_.one_in(4)) machine_.disk.lose_power();
    open_.clear();
  }

  void act() {
    if (open_.size() < 2) {
      open_[fates_.size()].id = fates_.size();
      fates_.push_back(Fate::open);
    }
    Transaction& transaction = std::next(open_.begin(), random_.below(open_.size()))->second;
    if (!random_.one_in(8)) return write(random_.one_in(3) ? &transaction : nullptr);
    if (transaction.in_flight > 0) return;
    const bool commits = !transaction.has_failed && random_.one_in(2);
    fates_[transaction.id] = commits ? Fate::committed : Fate::aborted;
    const auto keys = std::views::keys(transaction.sequences);
    machine_.streams->end_transaction({ProducerId(transaction.id), ProducerEpoch(0), commits},
                                      {keys.begin(), keys.end()}, [](const Status&) {});
    open_.erase(size_t{transaction.id});
  }

  void write(Transaction* transaction) {
    const size_t index = random_.one_in(2) ? 0 : random_.below(stream_names.size());
    const streams::StreamHandle stream = machine_.streams->find({}, stream_names[index]);
    const PartitionId partition(random_.below(partition_count));
    Keyed record{fmt::format("k{}", random_.below(12)),
                 fmt::format("{}{:{}}", written_.size(), "", random_.below(600) + 1)};
    if (index == 0 && random_.one_in(6)) record.second.reset();
    std::optional<record::Producer> producer;
    if (transaction != nullptr) {
      producer = {ProducerId(transaction->id), ProducerEpoch(0),
                  transaction->sequences[{stream->id, partition}]++};
      ++transaction->in_flight;
    }
    Written& written = written_.emplace_back(index, partition.value, record,
                                             transaction != nullptr ? transaction->id : 0,
                                             std::nullopt, keyed_batch({record}, producer));
    machine_.streams->append({}, {{{stream.get(), partition}, written.batch}},
                             [&written, transaction](const auto& results) {
                               if (results.front()) written.offset = results.front()->base_offset;
                               if (transaction == nullptr) return;
                               --transaction->in_flight;
                               transaction->has_failed |= !results.front();
                             });
  }

  /// As a coordinator does after a crash.
  void finish_transactions() {
    std::ranges::replace(fates_, Fate::open, Fate::aborted);
    const streams::Cut cut = machine_.cut();
    for (const streams::OpenTransaction& open : *cut.undecided) {
      ASSERT_TRUE(machine_.end_transaction(
          {open.producer, open.epoch, fates_[open.producer.value] == Fate::committed}, {open.key}));
    }
  }

  static Latest latest_of(const std::vector<Event>& events) {
    Latest latest;
    for (const Event& event : events) {
      if (event.is_tombstone) {
        latest.erase(event.key.value_or(""));
      } else {
        latest[event.key.value_or("")] = event.value;
      }
    }
    return latest;
  }

  /// The table that a cut sees stays the same for as long as it is held.
  void compare_with_old_cut() {
    const bool is_new = !old_cut_.undecided || random_.one_in(3);
    if (is_new) {
      old_cut_ = machine_.runtime
                     .await<Result<streams::Cut>>(
                         [&](auto done) { machine_.streams->cut(std::move(done)); })
                     .value_or(streams::Cut());
    }
    const auto events = machine_.read("compacted", 0, {}, old_cut_, Isolation::committed);
    if (!events || !old_cut_.undecided) {
      EXPECT_TRUE(events || events.error().code != ErrorCode::damaged) << events.error().message;
      old_cut_ = {};
    } else if (is_new) {
      old_table_ = latest_of(*events);
    } else {
      EXPECT_EQ(latest_of(*events), old_table_);
    }
  }

  void check_all(bool is_vacuumed) {
    for (size_t stream = 0; stream < stream_names.size(); ++stream) {
      for (int32_t partition = 0; partition < partition_count; ++partition) {
        const streams::Cut cut = machine_.cut();
        const auto events =
            machine_.read(stream_names[stream], partition, {}, cut, Isolation::committed);
        ASSERT_TRUE(events) << events.error().message;
        check(stream, partition, *events);
        if (stream != 0 || !is_vacuumed) continue;
        const auto is_live = [](const Event& event) { return !event.is_tombstone; };
        EXPECT_EQ(std::ranges::count_if(*events, is_live), latest_of(*events).size());
      }
    }
  }

  void check(size_t stream, int32_t partition, const std::vector<Event>& events) {
    std::set<size_t> seen;
    for (const Event& event : events) {
      if (event.is_tombstone) continue;
      const size_t id = std::stoul(event.value);
      EXPECT_TRUE(seen.empty() || *seen.rbegin() < id) << id << " is out of order";
      seen.insert(id);
      const Written& written = written_.at(id);
      EXPECT_EQ(written.record, Keyed(event.key.value_or(""), event.value));
      EXPECT_EQ(written.offset.value_or(event.offset), event.offset);
      EXPECT_EQ(fates_[written.transaction], Fate::committed) << id << " was aborted";
    }
    const Offset start = machine_.held(stream_names[stream], partition)->first;
    EXPECT_TRUE(stream == 1 || start == Offset(0));
    const Latest latest = latest_of(events);
    // From the newest back: whether a later record of the key may have replaced this one, and
    // whether one that was acknowledged has.
    std::set<std::string> replaceable;
    std::set<std::string> settled;
    for (size_t id = written_.size(); id-- > 0;) {
      const Written& written = written_[id];
      if (written.stream != stream || written.partition != partition ||
          fates_[written.transaction] != Fate::committed)
        continue;
      const auto& [key, value] = written.record;
      if (value && written.offset >= start && !seen.contains(id)) {
        EXPECT_TRUE(stream == 0 && replaceable.contains(key)) << id << " is lost";
        ++removed_count;
      }
      if (value && settled.contains(key) && latest.contains(key)) {
        EXPECT_NE(latest.at(key), *value) << id << " has come back";
      }
      if (seen.contains(id) || written.offset || !value) replaceable.insert(key);
      if (written.offset) settled.insert(key);
    }
  }

  Machine machine_;
  Random& random_;
  std::deque<Written> written_;
  /// Writes outside transactions belong to the first.
  std::vector<Fate> fates_{Fate::committed};
  std::map<size_t, Transaction> open_;
  streams::Cut old_cut_;
  Latest old_table_;
};

TEST(RewriterFaults, NothingIsLostAndNothingComesBack) {
  const auto [first, count] = seeds(150);
  size_t removed_count = 0;
  size_t pack_count = 0;
  for (uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Trial run(seed);
    run.go();
    removed_count += run.removed_count;
    pack_count += run.pack_count;
  }
  std::cout << count << " seeds: " << removed_count << " sightings of a compacted record, "
            << pack_count << " packs\n";
  EXPECT_GE(removed_count, count * 50);
  EXPECT_GE(pack_count, count);
}

}  // namespace
}  // namespace weir::sim
