#pragma once

#include <list>
#include <set>

#include "queues/ledger.hpp"
#include "queues/letter_writer.hpp"

namespace weir::groups {
class Service;
}

namespace weir::queues {

/// Makes a callback for any thread, which runs `then` on `thread`.
template <typename T, typename Then>
[[nodiscard]] Callback<T> back_on(Executor& thread, Then then) {
  return [&thread, then = std::move(then)](T outcome) mutable {
    thread.post([then = std::move(then), outcome = std::move(outcome)]() mutable {
      then(std::move(outcome));
    });
  };
}

/// Serves share sessions: applies their acknowledgements, reads records for their fetches, and
/// takes back what they leave. Not thread-safe: `thread` owns it.
///
/// sessions.cpp has the sessions, fetching.cpp the fetches, placing.cpp where a group starts in a
/// partition, and upkeep.cpp what follows a change to a queue.
class Dispatcher {
 public:
  Dispatcher(streams::Streams& streams, groups::Service& groups, Executor& thread, Alarms& alarms,
             Ledger& ledger, LetterWriter& letters)
      : streams_(streams),
        groups_(groups),
        thread_(thread),
        alarms_(alarms),
        ledger_(ledger),
        letters_(letters) {}

  void serve(Request request, Callback<Reply> done);
  /// Ends the sessions that last fetched on this connection.
  void disconnect(const void* connection);
  /// From now on, `disconnect` leaves the records locked.
  void keep_locks() { keeps_locks_ = true; }
  void end_sessions(const GroupKey& group);
  /// Has the group's waiting fetches look again, after its queues were replaced or erased.
  void wake_all(const GroupKey& group);
  /// Stores what has changed in the queue, and starts whatever that calls for.
  void settle(Queue& queue);

 private:
  struct Session;
  struct Members;
  struct Plan;
  struct Reading;
  struct Placing;

  /// A reply, which goes once its acknowledgements are durable and its fetch is over.
  struct Answer {
    Reply reply;
    Callback<Reply> done;
    int parts_due = 1;

    void finish_part() {
      if (--parts_due == 0) done(std::move(reply));
    }
  };

  /// Its session owns it until it is over, so a step that finds it gone has nothing to do.
  struct Fetch : std::enable_shared_from_this<Fetch> {
    Fetch(Session& owner, Demand asked, std::shared_ptr<Answer> due, Alarms& alarms)
        : session(owner), demand(std::move(asked)), answer(std::move(due)), alarm(alarms) {}

    Session& session;
    const Demand demand;
    const std::shared_ptr<Answer> answer;
    Instant deadline;
    int64_t record_count = 0;
    bool takes_no_more = false;
    /// Kafka's first answer to a new group holds one partition, and librdkafka's tests expect that.
    bool takes_one_partition = false;
    Alarm alarm;
    std::optional<std::list<Fetch*>::iterator> place_in_line;
  };

  struct Session {
    GroupKey group;
    std::string member;
    Members* members = nullptr;
    Holder holder;
    int32_t epoch = 0;
    const void* connection = nullptr;
    std::set<PartitionKey> partitions;
    /// The next fetch starts after this one, so that a long backlog starves no other partition.
    PartitionKey last_served;
    std::shared_ptr<Fetch> fetch;
    size_t charged_bytes = 0;
  };

  struct Members {
    std::map<std::string, Session> sessions;
    /// The fetches that wait for records, longest first.
    std::list<Fetch*> line;
  };

  /// A group's config, as delivery uses it.
  struct Terms {
    Rules rules;
    streams::Isolation isolation;
  };

  [[nodiscard]] Instant now() const { return streams_.runtime().now(); }
  [[nodiscard]] Terms terms_of(const GroupKey& group) const;

  [[nodiscard]] std::expected<Session*, Refusal> enter(const Request& request);
  [[nodiscard]] Refusal update(Session& session, const Demand& demand);
  void bind(Session& session, const void* connection);
  void acknowledge(const Session& session, const Request& request, const Rules& rules,
                   Reply& reply);
  void end(Session& session);

  void advance(Fetch& fetch);
  [[nodiscard]] Plan plan(Fetch& fetch, const Terms& terms);
  [[nodiscard]] static std::optional<OffsetRange> worth_reading(const Queue& queue,
                                                                int64_t max_records,
                                                                const Terms& terms);
  void deliver(const std::weak_ptr<Fetch>& asker, const Plan& plan,
               const std::vector<Result<streams::Fetched>>& results);
  void take(Fetch& fetch, const Reading& reading);
  void share_out(const Reading& reading);
  void watch_end(Queue& queue, const streams::Stream& stream, const Terms& terms);
  void catch_up(Queue& queue, const streams::StreamHandle& stream, const Terms& terms);
  void wake(Queue& queue, const Terms& terms);
  void leave_line(Fetch& fetch);
  void finish(Fetch& fetch);

  void place(Fetch& fetch, std::vector<std::pair<streams::StreamHandle, PartitionId>> partitions);
  void find_starts(const std::shared_ptr<Placing>& placing);
  void store_starts(const std::shared_ptr<Placing>& placing);

  void settle(Queue& queue, const Terms& terms);
  void post_letters(Queue& queue);

  streams::Streams& streams_;
  groups::Service& groups_;
  Executor& thread_;
  Alarms& alarms_;
  Ledger& ledger_;
  LetterWriter& letters_;
  std::map<GroupKey, Members> members_;
  std::set<std::pair<const void*, Session*>> by_connection_;
  Holder last_holder_;
  bool keeps_locks_ = false;
};

}  // namespace weir::queues
