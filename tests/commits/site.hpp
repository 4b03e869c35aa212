#pragma once

#include <map>

#include "commits/log.hpp"
#include "sim/machine.hpp"

namespace weir::commits {

/// A stream's name, and a partition.
using Where = std::pair<std::string, int32_t>;

struct Commit {
  std::map<std::pair<state::Place, Bytes>, std::optional<Bytes>> changes;
  std::vector<state::SpaceId> dropped;
  /// Each is a batch.
  std::vector<std::pair<Where, std::vector<std::string>>> events;
};

/// The keys and the events that some commits leave.
struct Contents {
  void apply(const Commit& commit);
  friend bool operator==(const Contents&, const Contents&) = default;

  std::map<std::pair<state::Place, Bytes>, Bytes> keys;
  std::map<Where, std::vector<std::string>> events;
};

/// A simulated machine with a store and its log.
class Site {
 public:
  explicit Site(uint64_t seed = 1);
  ~Site() { crash(); }

  [[nodiscard]] Status start();
  [[nodiscard]] bool has_image() const;
  [[nodiscard]] Status stop();
  void crash();

  /// Does not wait.
  [[nodiscard]] Result<state::Version> commit(const Commit& commit,
                                              const Log::Condition& condition = {});
  [[nodiscard]] Status commit_and_wait(const Commit& commit);
  /// All keys, and the events of all streams, as a query would find them.
  [[nodiscard]] Result<Contents> read(const View& view);
  [[nodiscard]] Result<Contents> read();
  /// What the partitions of an internal stream hold together.
  [[nodiscard]] uint64_t bytes_in(streams::InternalStream which);

  sim::Machine machine;
  /// Apart from the machine's, since the store has a thread of its own.
  MemoryBudget store_memory{256 * mib};
  /// With these it never spills, so nothing is made in the directory.
  state::Store::Options store_options{"unused-state-cache", 128 * mib, 64 * mib};
  std::unique_ptr<state::Store> store;
  std::unique_ptr<Log> log;
};

}  // namespace weir::commits
