#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "base/bytes.hpp"
#include "pgwire/output.hpp"
#include "sql/engine.hpp"

namespace weir::pgwire {

struct Message {
  char type = 0;
  /// Valid until the next message is read. A failure if it was too large and has been skipped.
  sql::Outcome<ByteView> body;
};

/// Messages over a blocking socket that someone else owns. A read that fails leaves the connection
/// good only for reporting why. Not thread-safe.
class Channel {
 public:
  Channel(int descriptor, sql::Engine& engine) : descriptor_(descriptor), engine_(engine) {}

  /// A packet of the start-up phase, which has no type.
  [[nodiscard]] sql::Outcome<ByteView> read_startup_packet();
  /// Waits for a message to begin for as long as it takes, but not for it to end.
  [[nodiscard]] sql::Outcome<Message> read_message();
  [[nodiscard]] bool has_buffered_input() const { return !buffered_.empty(); }
  /// Whether a Sync has arrived, with nothing before it that starts a statement, and at most this
  /// many Executes.
  [[nodiscard]] bool has_sync_after(size_t executes) const;
  /// Whether a message has begun, or the client has gone, within `timeout`.
  [[nodiscard]] bool await_input(std::chrono::milliseconds timeout) const;
  /// Makes all later reads fail with `reason`, as nothing more of the client's can be understood.
  std::unexpected<sql::Failure> give_up(std::unexpected<sql::Failure> reason);

  [[nodiscard]] Output& output() { return output_; }
  /// Blocks while the client does not read, which is what holds a query back. False once the
  /// client is gone.
  bool flush();
  bool flush_if_full() { return output_.view().size() < send_bytes || flush(); }

 private:
  using Deadline = std::optional<std::chrono::steady_clock::time_point>;
  static constexpr size_t send_bytes = 128 * kib;

  [[nodiscard]] sql::Outcome<Message> read_next();
  /// Makes `bytes` contiguous in the buffer, which they must fit, and consumes them.
  [[nodiscard]] sql::Outcome<ByteView> take(size_t bytes, Deadline deadline);
  [[nodiscard]] sql::Outcome<void> receive(Deadline deadline);
  [[nodiscard]] sql::Outcome<Message> read_large(char type, size_t length, Deadline deadline);

  const int descriptor_;
  sql::Engine& engine_;
  char buffer_[16 * kib];
  ByteView buffered_{buffer_, buffer_};
  Bytes large_body_;
  std::vector<sql::Holding> large_body_memory_;
  Output output_;
  bool is_broken_ = false;
  std::optional<sql::Failure> read_failure_;
};

}  // namespace weir::pgwire
