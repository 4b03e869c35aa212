#pragma once

#include <fmt/format.h>

#include <map>

#include "checker/history.hpp"
#include "txn/server.hpp"

namespace weir::txn {

struct Target {
  std::string stream;
  PartitionKey key;

  [[nodiscard]] std::string name() const { return fmt::format("{}/{}", stream, key.partition); }
};

/// A transactional producer that acts at random, outlives the server's crashes, and records what it
/// is told. It commits each transaction's place in the history as an offset of some of its groups.
class Writer {
 public:
  static constexpr Milliseconds timeout = std::chrono::seconds(20);

  Writer(SimulatedServer& server, checker::History& history, const std::vector<Target>& targets,
         std::string name)
      : server_(server), history_(history), targets_(targets), key_{TenantId(), std::move(name)} {}

  /// Starts its next request, unless one is under way.
  void act();
  /// The request under way will never be answered.
  void disconnect();

  /// By group, the transactions in which it tried to commit an offset.
  std::map<std::string, std::vector<size_t>> offsets;
  size_t resumed_commits = 0;

 private:
  enum class State { new_instance, ready, writing, committing, aborting };

  void initialize();
  void begin();
  void write();
  void commit_offset();
  void end();
  /// Calls `then` once the participants may be written to, as a request of its own would.
  void enter(const Participants& participants, Job then);
  void leave(bool succeeded);
  void give_up();
  /// Has a reply handled outside the coordinator's lock.
  template <typename T>
  Callback<T> later(Callback<T> handle);

  SimulatedServer& server_;
  sim::Random& random_ = server_.machine.random;
  checker::History& history_;
  const std::vector<Target>& targets_;
  const Key key_;
  std::unique_ptr<Executor> thread_ = server_.machine.runtime.make_executor("writer", 1);

  State state_ = State::new_instance;
  bool is_waiting_ = false;
  bool was_disconnected_ = false;
  Protocol protocol_ = Protocol::v2;
  Producer producer_;
  std::map<PartitionKey, int32_t> sequences_;
  size_t transaction_ = 0;
  Bytes batch_;
};

}  // namespace weir::txn
