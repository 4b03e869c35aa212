#pragma once

#include <memory>

#include "queues/messages.hpp"

namespace weir::groups {
class Service;
}

namespace weir::queues {

/// Delivers the records of share groups and keeps their state, on a thread of its own. Who the
/// members are is the business of `groups`. Thread-safe. Callbacks run on the service's thread, so
/// they should only post.
class Service {
 public:
  /// Loads the stored state. Blocks.
  [[nodiscard]] static Result<std::unique_ptr<Service>> open(streams::Streams& streams,
                                                             groups::Service& groups);
  /// Destroy the service only once `streams` runs no more callbacks.
  ~Service();
  /// Call it before the server closes its clients' connections. Their deliveries are then cut short
  /// as by a crash, and do not count as failed attempts.
  void prepare_to_stop();
  /// Nothing runs afterwards, and replies that are still due never come.
  void stop();

  /// Stands for a client's connection. Dropping it ends the sessions that last fetched on it, and
  /// releases their records. It must not outlive the service.
  [[nodiscard]] Pin connect();
  /// Replies once the request's acknowledgements are durable and its fetch is over.
  void serve(Request request, Callback<Reply> done);

  /// For one group, or all of the tenant's, in order of group, stream id and partition. Dropped
  /// streams are left out.
  void progress(TenantId tenant, std::optional<std::string> group,
                Callback<std::vector<Progress>> done);
  /// Where every share group starts in each of its partitions.
  void positions(Callback<std::vector<streams::Position>> done);

  /// Durably makes the group start afresh at these offsets. At -1, its config decides again.
  void seek(GroupKey group, std::vector<std::pair<PartitionKey, Offset>> starts,
            Callback<Status> done);
  /// Durably forgets the group's state in these streams, and yields those in which it had any.
  void erase_streams(GroupKey group, std::vector<StreamId> streams,
                     Callback<Result<std::vector<StreamId>>> done);
  /// Durably forgets a share group's delivery state, if it has any.
  void erase_group(TenantId tenant, std::string group, Callback<Status> done);

 private:
  struct Parts;
  explicit Service(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace weir::queues
