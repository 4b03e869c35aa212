#pragma once

#include <deque>
#include <optional>

#include "kafka_wire/writer.hpp"

namespace weir::kafka {

/// Puts a connection's responses back in the order of its requests, and sends them.
class Outbox {
 public:
  /// Holds the next place for a request that costs `request_bytes` until it is answered.
  [[nodiscard]] uint64_t expect(size_t request_bytes);
  /// An empty response sends nothing.
  void answer(uint64_t place, kafka_wire::Writer response);

  enum class Socket { ready, full, broken };
  /// Sends the responses whose turn has come, in as few calls as it can. Never blocks.
  [[nodiscard]] Socket send(int descriptor);

  [[nodiscard]] size_t size() const { return places_.size(); }
  [[nodiscard]] size_t unanswered() const { return unanswered_; }
  [[nodiscard]] size_t unanswered_bytes() const { return unanswered_bytes_; }
  [[nodiscard]] size_t unsent_bytes() const { return unsent_bytes_; }

 private:
  struct Place {
    size_t request_bytes = 0;
    std::optional<kafka_wire::Writer> response;
  };

  void drop_sent(size_t bytes);

  std::deque<Place> places_;
  uint64_t first_place_ = 0;
  /// How far the first response has been sent.
  size_t next_piece_ = 0;
  size_t sent_of_piece_ = 0;
  size_t unanswered_ = 0;
  size_t unanswered_bytes_ = 0;
  size_t unsent_bytes_ = 0;
};

}  // namespace weir::kafka
