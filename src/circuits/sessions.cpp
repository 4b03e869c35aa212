#include "circuits/sessions.hpp"

#include "circuits/keyed_operator.hpp"

namespace weir::circuits {
namespace {

class Sessions final : public KeyedOperator {
 public:
  Sessions(const Setup& setup, const Sessioning& sessioning)
      : KeyedOperator(setup, sessioning.layout), plan_(sessioning) {}

 private:
  struct Member {
    int64_t time = 0;
    /// Before the changes and after.
    std::array<int64_t, 2> weights{};
    std::array<std::pair<int64_t, int64_t>, 2> sessions{};
    uint32_t row_start = 0;
  };
  /// By their bytes, and so by time.
  using Members = std::map<Bytes, Member, std::less<>>;

  int64_t time_of(const Change& change) {
    return decode(change.row())[plan_.layout.sort.front().column].integer();
  }
  [[nodiscard]] bool are_apart(int64_t earlier, int64_t later) const {
    return shifted(earlier, plan_.gap) <= later;
  }

  void apply(Changes changes) override {
    if (!plan_.waits_for_close) give_difference(changes);
    for (const Change& change : changes) stored_.add(change);
    if (plan_.expiry) wake_by(shifted(time_of(changes.front()), plan_.gap), changes.front().key());
  }

  /// A key has one timer, which is no later than the end of its first session.
  void wake_by(int64_t end, ByteView key) {
    const std::optional<ByteView> stored = part.draft.get(map(2), key);
    if (stored) {
      const auto former = load_big_endian<int64_t>(stored->data());
      if (former <= end) return;
      timers_.cancel(former, key);
    }
    std::array<char, sizeof end> bytes{};
    store_big_endian(bytes.data(), end);
    part.draft.put(map(2), key, {bytes.data(), bytes.size()});
    timers_.set(end, key);
  }

  /// Adds the stored rows of a walk that are within the changes' times or chained to them.
  void add_neighbours(Members& members, int64_t edge, bool is_forward) {
    while (const Change* const entry = stored_.next()) {
      const int64_t time = time_of(*entry);
      if (is_forward ? are_apart(edge, time) : are_apart(time, edge)) return;
      edge = is_forward ? std::max(edge, time) : time;
      members[Bytes(entry->bytes)] = {time, {entry->weight, entry->weight}, {}, entry->row_start};
      if (members.size() % STANDARD_VECTOR_SIZE == 0) part.poll();
    }
  }

  void mark_sessions(Members& members, size_t when) const {
    for (auto first = members.begin(); first != members.end();) {
      if (first->second.weights[when] == 0) {
        ++first;
        continue;
      }
      int64_t last = first->second.time;
      auto end = first;
      for (; end != members.end() && !are_apart(last, end->second.time); ++end) {
        if (end->second.weights[when] != 0) last = end->second.time;
      }
      const std::pair session(first->second.time, last);
      for (; first != end; ++first) first->second.sessions[when] = session;
    }
  }

  void give_difference(Changes changes) {
    const ByteView key = changes.front().key();
    const int64_t least = time_of(changes.front());
    const Bytes start = at_time(key, least);
    Members members;
    stored_.open(key, start, state::Direction::backward);
    add_neighbours(members, least, false);
    stored_.open(start, past(key));
    add_neighbours(members, time_of(changes.back()), true);
    for (const Change& change : changes) {
      Member& member = members[Bytes(change.bytes)];
      member.time = time_of(change);
      member.row_start = change.row_start;
      member.weights[1] += change.weight;
    }
    for (const size_t when : {0, 1}) mark_sessions(members, when);
    for (const auto& [bytes, member] : members) {
      const auto& [time, weights, sessions, row_start] = member;
      if (weights[0] == weights[1] && sessions[0] == sessions[1]) continue;
      const rows::RowView row = decode(ByteView(bytes).substr(row_start));
      if (weights[0] != 0) give(row, sessions[0], -weights[0]);
      if (weights[1] != 0) give(row, sessions[1], weights[1]);
    }
  }

  void give(rows::RowView row, std::pair<int64_t, int64_t> session, int64_t weight) {
    output.put(row)
        .put(rows::Datum(session.first))
        .put(rows::Datum(session.second))
        .end_row(weight);
  }

  /// Frees the key's sessions that end by `watermark`.
  void close(ByteView key, int64_t watermark) {
    part.draft.erase(map(2), key);
    while (true) {
      stored_.open_key(key);
      const Change* entry = stored_.next();
      if (entry == nullptr) return;
      std::pair session(time_of(*entry), time_of(*entry));
      while ((entry = stored_.next()) != nullptr && !are_apart(session.second, time_of(*entry)))
        session.second = time_of(*entry);
      if (!are_apart(session.second, watermark))
        return wake_by(shifted(session.second, plan_.gap), key);
      stored_.open(key, past(at_time(key, session.second)));
      while ((entry = stored_.next()) != nullptr) {
        if (plan_.waits_for_close) give(decode(entry->row()), session, entry->weight);
        stored_.erase(*entry);
      }
    }
  }

  void end_step() override {
    if (!plan_.expiry) return;
    const int64_t watermark = plan_.expiry->at(part.step);
    timers_.fire(plan_.expiry->plus(1).at(part.step), [&](ByteView key) {
      close(key, watermark);
      return true;
    });
  }

  const Sessioning& plan_;
  Bag stored_{part.draft, map(0)};
  Timers timers_{part, map(1)};
};

}  // namespace

Factory make_sessions(Sessioning sessioning) { return factory_of<Sessions>(std::move(sessioning)); }

}  // namespace weir::circuits
