#include "checker/history.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <sstream>
#include <stdexcept>
#include <string_view>

namespace weir::checker {
namespace {

using Name = std::string_view;
using Place = std::pair<Name, int64_t>;

class Check {
 public:
  explicit Check(const History& history) : history_(history) {}

  std::vector<std::string> run() {
    check_writes();
    check_reads();
    check_completeness();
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
      Span& span =
          spans_.try_emplace({read.reader, read.partition}, read.offset, read.offset).first->second;
      if (read.offset != span.second) {
        report("gap: {} saw {} offset {} where {} was next", read.reader, read.partition,
               read.offset, span.second);
      }
      span.second = read.offset + 1;
    }
  }

  /// Whatever was acknowledged or ever seen must be there for every complete reader.
  void check_completeness() {
    if (history_.complete_readers.empty()) report("unchecked: no reader read everything");
    const absl::flat_hash_set<Name> deleted(history_.deleted_partitions.begin(),
                                            history_.deleted_partitions.end());
    for (const Name reader : history_.complete_readers) {
      for (const auto& [place, id] : id_at_) {
        const auto& [partition, offset] = place;
        if (deleted.contains(partition)) continue;
        const auto span = spans_.find({reader, partition});
        if (span == spans_.end() || offset < span->second.first || offset >= span->second.second) {
          report("lost: {} did not see {} at {} offset {}", reader, id, partition, offset);
        }
      }
    }
  }

  using Span = std::pair<int64_t, int64_t>;

  const History& history_;
  absl::flat_hash_map<Name, const Write*> writes_;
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
