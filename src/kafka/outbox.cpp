#include "kafka/outbox.hpp"

#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <climits>

namespace weir::kafka {

uint64_t Outbox::expect(size_t request_bytes) {
  places_.emplace_back(request_bytes);
  ++unanswered_;
  unanswered_bytes_ += request_bytes;
  return first_place_ + places_.size() - 1;
}

void Outbox::answer(uint64_t place, kafka_wire::Writer response) {
  Place& answered = places_[place - first_place_];
  --unanswered_;
  unanswered_bytes_ -= answered.request_bytes;
  unsent_bytes_ += response.size();
  answered.response = std::move(response);
  drop_sent(0);
}

Outbox::Socket Outbox::send(int descriptor) {
  // A large response takes turns with the thread's other connections, as if the socket were full.
  constexpr size_t turn_bytes = 256 * kib;
  while (!places_.empty() && places_.front().response) {
    // Asio's gathering write takes 64 pieces, and a fetch over many partitions has thousands.
    std::array<iovec, IOV_MAX> pieces;
    msghdr message{.msg_iov = pieces.data()};
    size_t offered_bytes = 0;
    size_t index = next_piece_;
    size_t skip = sent_of_piece_;
    const auto has_room = [&] {
      return message.msg_iovlen < pieces.size() && offered_bytes < turn_bytes;
    };
    for (const Place& place : places_) {
      if (!place.response || !has_room()) break;
      for (; index < place.response->piece_count() && has_room(); ++index) {
        const ByteView piece =
            place.response->piece(index).substr(std::exchange(skip, 0), turn_bytes - offered_bytes);
        if (piece.empty()) continue;
        pieces[message.msg_iovlen++] = {const_cast<char*>(piece.data()), piece.size()};
        offered_bytes += piece.size();
      }
      index = 0;
    }
    const ssize_t sent = ::sendmsg(descriptor, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0) return errno == EAGAIN || errno == EINTR ? Socket::full : Socket::broken;
    drop_sent(sent);
    if (std::cmp_less(sent, offered_bytes) || offered_bytes == turn_bytes) return Socket::full;
  }
  return Socket::ready;
}

void Outbox::drop_sent(size_t bytes) {
  unsent_bytes_ -= bytes;
  sent_of_piece_ += bytes;
  while (!places_.empty() && places_.front().response) {
    const kafka_wire::Writer& response = *places_.front().response;
    for (; next_piece_ < response.piece_count(); ++next_piece_) {
      const size_t piece_bytes = response.piece(next_piece_).size();
      if (sent_of_piece_ < piece_bytes) return;
      sent_of_piece_ -= piece_bytes;
    }
    next_piece_ = 0;
    places_.pop_front();
    ++first_place_;
  }
}

}  // namespace weir::kafka
