#include "checker/history.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>
#include <string_view>

namespace weir::checker {
namespace {

using Name = std::string_view;
using Names = absl::flat_hash_set<Name>;
using Place = std::pair<Name, int64_t>;

class Check {
 public:
  explicit Check(const History& history) : history_(history) {}

  std::vector<std::string> run() {
    check_writes();
    note_transactions();
    check_reads();
    check_completeness();
    check_snapshots();
    return std::move(violations_);
  }

 private:
  template <typename... Arguments>
  void report(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    violations_.push_back(fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  /// An acknowledgement and a read both claim that a record has a place. All claims must agree.
  void claim(Name id, const Place& place) {
    if (const Name other = id_at_.try_emplace(place, id).first->second; other != id) {
      report("changed: {} offset {} held {} and {}", place.first, place.second, other, id);
    }
    if (const Place other = place_of_.try_emplace(id, place).first->second; other != place) {
      report("doubled: {} is at {} offset {} and {} offset {}", id, other.first, other.second,
             place.first, place.second);
    }
  }

  void check_writes() {
    absl::flat_hash_map<std::pair<Name, Name>, int64_t> last_of_key;
    for (const Write& write : history_.writes) {
      if (!writes_.emplace(write.id, &write).second) {
        throw std::invalid_argument("two writes have the id " + write.id);
      }
      if (write.outcome != Outcome::acknowledged) continue;
      claim(write.id, {write.partition, write.offset});
      int64_t& last = last_of_key.try_emplace({write.partition, write.key}, -1).first->second;
      if (write.offset < last) {
        report("reordered: {} is before an earlier write of key {}", write.id, write.key);
      }
      last = write.offset;
    }
  }

  void note_transactions() {
    for (const Transaction& transaction : history_.transactions) {
      for (const Name id : transaction.writes) {
        if (!writes_.contains(id) || !transaction_of_.emplace(id, &transaction).second) {
          throw std::invalid_argument(fmt::format("{} is not a write of just one transaction", id));
        }
        gapped_partitions_.insert(writes_.at(id)->partition);
      }
      if (transaction.ending == Ending::committed) committed_.insert(&transaction);
    }
  }

  /// A transaction whose writer heard nothing has committed if any of it is seen.
  void check_ending(const Read& read) {
    const auto found = transaction_of_.find(read.id);
    if (found == transaction_of_.end()) return;
    if (found->second->ending == Ending::aborted) {
      report("aborted: {} saw {}", read.reader, read.id);
    } else {
      committed_.insert(found->second);
    }
  }

  void check_reads() {
    for (const Read& read : history_.reads) {
      claim(read.id, {read.partition, read.offset});
      const auto found = writes_.find(read.id);
      if (found == writes_.end()) {
        report("phantom: {} saw {}, which nobody wrote", read.reader, read.id);
      } else if (found->second->outcome == Outcome::refused) {
        report("refused: {} saw {}", read.reader, read.id);
      } else if (found->second->partition != read.partition) {
        report("misplaced: {} saw {} in {}", read.reader, read.id, read.partition);
      }
      check_ending(read);
      Span& span =
          spans_.try_emplace({read.reader, read.partition}, read.offset, read.offset).first->second;
      const bool may_skip = gapped_partitions_.contains(read.partition);
      if (may_skip) seen_[read.reader].insert(read.id);
      if (may_skip ? read.offset < span.second : read.offset != span.second) {
        report("gap: {} saw {} offset {} where {} was next", read.reader, read.partition,
               read.offset, span.second);
      }
      span.second = read.offset + 1;
    }
  }

  [[nodiscard]] bool is_visible(Name id) const {
    const auto found = transaction_of_.find(id);
    return found == transaction_of_.end() || committed_.contains(found->second);
  }

  [[nodiscard]] bool has_passed(Name reader, const Place& place) const {
    const auto span = spans_.find({reader, place.first});
    return span != spans_.end() && place.second >= span->second.first &&
           place.second < span->second.second;
  }

  /// Whatever was acknowledged or ever seen must be there for every complete reader, and for every
  /// reader that went past it, unless it is of a transaction that did not commit.
  void check_completeness() {
    if (history_.complete_readers.empty()) report("unchecked: no reader read everything");
    for (const auto& [place, id] : id_at_) {
      const auto& [partition, offset] = place;
      if (deleted_.contains(partition) || !is_visible(id)) continue;
      for (const Name reader : history_.complete_readers) {
        if (has_passed(reader, place)) continue;
        report("lost: {} did not see {} at {} offset {}", reader, id, partition, offset);
      }
      if (!gapped_partitions_.contains(partition)) continue;
      for (const auto& [reader, ids] : seen_) {
        // A snapshot also gives the records behind a transaction that is still open.
        const bool may_lack = snapshots_.contains(reader) && transaction_of_.contains(id) &&
                              !std::ranges::contains(history_.complete_readers, reader);
        if (may_lack || ids.contains(id) || !has_passed(reader, place)) continue;
        report("gap: {} skipped {} at {} offset {}", reader, id, partition, offset);
      }
    }
  }

  /// A transaction's writes that are known to be stored are in a snapshot all together or not at
  /// all.
  void check_snapshots() {
    for (const auto& [reader, ids] : seen_) {
      if (!snapshots_.contains(reader)) continue;
      for (const Transaction* transaction : committed_) {
        const auto is_seen = [&](Name id) { return ids.contains(id); };
        const auto seen = std::ranges::find_if(transaction->writes, is_seen);
        if (seen == transaction->writes.end()) continue;
        for (const Name id : transaction->writes) {
          const bool is_stored =
              place_of_.contains(id) && !deleted_.contains(writes_.at(id)->partition);
          if (is_stored && !is_seen(id)) report("torn: {} saw {} without {}", reader, *seen, id);
        }
      }
    }
  }

  using Span = std::pair<int64_t, int64_t>;

  const History& history_;
  const Names deleted_{history_.deleted_partitions.begin(), history_.deleted_partitions.end()};
  const Names snapshots_{history_.snapshot_readers.begin(), history_.snapshot_readers.end()};
  absl::flat_hash_map<Name, const Write*> writes_;
  absl::flat_hash_map<Name, const Transaction*> transaction_of_;
  absl::flat_hash_set<const Transaction*> committed_;
  /// The partitions that transactions wrote to, and the records that each reader saw in them.
  Names gapped_partitions_;
  absl::flat_hash_map<Name, Names> seen_;
  absl::flat_hash_map<Place, Name> id_at_;
  absl::flat_hash_map<Name, Place> place_of_;
  /// The offsets that each reader saw of each partition.
  absl::flat_hash_map<std::pair<Name, Name>, Span> spans_;
  std::vector<std::string> violations_;
};

bool parse_write(std::istream& words, Write& write) {
  std::string outcome;
  words >> write.id >> write.partition >> write.key >> outcome;
  if (outcome == "acknowledged") {
    write.outcome = Outcome::acknowledged;
    words >> write.offset;
  } else if (outcome == "refused") {
    write.outcome = Outcome::refused;
  } else if (outcome != "unknown") {
    return false;
  }
  return true;
}

bool parse_transaction(std::istream& words, Transaction& transaction) {
  std::string ending;
  words >> ending;
  for (std::string id; words >> id;) transaction.writes.push_back(id);
  words.clear();
  if (ending == "committed") transaction.ending = Ending::committed;
  if (ending == "aborted") transaction.ending = Ending::aborted;
  return transaction.ending != Ending::unknown || ending == "unknown";
}

}  // namespace

History History::parse(std::istream& text) {
  History history;
  std::istringstream words;
  for (std::string line; std::getline(text, line);) {
    words.clear();
    words.str(line);
    std::string event;
    if (!(words >> event)) continue;
    bool is_known = true;
    if (event == "write") {
      is_known = parse_write(words, history.writes.emplace_back());
    } else if (event == "read") {
      Read& read = history.reads.emplace_back();
      words >> read.reader >> read.partition >> read.offset >> read.id;
    } else if (event == "complete") {
      words >> history.complete_readers.emplace_back();
    } else if (event == "deleted") {
      words >> history.deleted_partitions.emplace_back();
    } else if (event == "transaction") {
      is_known = parse_transaction(words, history.transactions.emplace_back());
    } else if (event == "snapshot") {
      words >> history.snapshot_readers.emplace_back();
    } else {
      is_known = false;
    }
    if (!is_known || words.fail() || words >> event) {
      throw std::invalid_argument("not an event: " + line);
    }
  }
  return history;
}

std::vector<std::string> History::violations() const { return Check(*this).run(); }

}  // namespace weir::checker
