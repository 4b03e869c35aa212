#pragma once

#include "workflows/duties.hpp"

namespace weir::workflows {

/// A thread that runs the workflows of one assignment. Thread-safe.
class Runner {
 public:
  Runner(Workshop& workshop, const Assignment& assignment);
  ~Runner();

  /// Waits for the thread. The workshop must be stopping.
  void stop();

  /// These make it count as busy until it has looked.
  void stir();
  void replan();

  using Matters = std::function<bool(const Concern&)>;
  using Ticket = uint64_t;
  /// Asks it to catch up with the present. Nothing if it has nothing to do that matters.
  [[nodiscard]] std::optional<Ticket> ask(const Matters& matters);
  /// Blocks until it has, and gives the version that shows what it did.
  [[nodiscard]] sql::Outcome<state::Version> await(Ticket ticket, const Matters& matters,
                                                   Instant deadline,
                                                   const commits::Log::IsCancelled& is_cancelled);

 private:
  struct Board;

  void run();
  void take_turn();
  void rest();
  void post_progress();
  /// Null if they are out of date. The board's mutex must be held.
  [[nodiscard]] std::shared_ptr<const Concerns> known_concerns() const;
  [[nodiscard]] std::optional<std::string> find_laggard(std::span<const Concern> concerns,
                                                        const Matters& matters) const;

  Workshop& workshop_;
  const Assignment assignment_;
  const std::shared_ptr<Board> board_;
  /// Only its own thread touches these.
  std::optional<Slicer> slicer_;
  std::optional<Duties> duties_;
  std::unique_ptr<Executor> thread_;
};

}  // namespace weir::workflows
