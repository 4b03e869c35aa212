#include "ingest/committer.hpp"

#include <future>
#include <mutex>

#include "catalog/catalog.hpp"
#include "ingest/gathered_batches.hpp"
#include "txn/service.hpp"

namespace weir::ingest {
namespace {

using txn::Code;
using Outcomes = std::vector<Result<streams::Appended>>;

/// Sends batches to storage, a group at a time, and notes where they land.
class Delivery {
 public:
  Delivery(streams::Streams& streams, const Caller& caller) : streams_(streams), caller_(caller) {}
  /// Storage reads the batches until it has answered.
  ~Delivery() {
    if (answer_.valid()) answer_.wait();
  }

  /// The last group must have been received.
  void send(std::vector<Outgoing> group) {
    group_ = std::move(group);
    std::vector<streams::Append> appends;
    size_t bytes = 0;
    for (const Outgoing& one : group_) {
      appends.push_back({{one.stream.get(), one.partition}, one.batch, true});
      bytes += one.batch.size();
    }
    memory_ = streams_.memory().overdraw(2 * bytes);
    std::promise<Outcomes> promise;
    answer_ = promise.get_future();
    streams_.append(caller_, appends, [promise = std::move(promise)](Outcomes outcomes) mutable {
      promise.set_value(std::move(outcomes));
    });
  }

  /// Waits for the group that is under way, if any, and hands it back.
  Result<std::vector<Outgoing>> receive() {
    if (!answer_.valid()) return {};
    const Outcomes outcomes = answer_.get();
    for (size_t index = 0; index < outcomes.size(); ++index) {
      WEIR_LET(appended, outcomes[index]);
      const Outgoing& one = group_[index];
      const int32_t count = record::Batch(one.batch).record_count();
      const Written first{one.stream->id, one.partition, appended.base_offset};
      Written& written = written_.try_emplace({first.stream, first.partition}, first).first->second;
      written.last = appended.base_offset + (count - 1);
      written.count += count;
    }
    return std::move(group_);
  }

  [[nodiscard]] std::vector<Written> written() const {
    std::vector<Written> all;
    all.reserve(written_.size());
    for (const auto& [key, one] : written_) all.push_back(one);
    return all;
  }

 private:
  streams::Streams& streams_;
  const Caller& caller_;
  std::vector<Outgoing> group_;
  Reservation memory_;
  std::future<Outcomes> answer_;
  std::map<streams::PartitionKey, Written> written_;
};

/// Makes the batches of one transaction those of its producer.
class Sequencer {
 public:
  explicit Sequencer(txn::Producer producer) : producer_(producer) {}

  void stamp(Outgoing& outgoing) {
    uint32_t& next = sequences_[{outgoing.stream->id, outgoing.partition}];
    char* const header = outgoing.batch.data();
    store_big_endian(header + record::layout::attributes, record::attribute::transactional);
    store_big_endian(header + record::layout::producer_id, producer_.id.value);
    store_big_endian(header + record::layout::producer_epoch, producer_.epoch.value);
    store_big_endian(header + record::layout::base_sequence,
                     static_cast<int32_t>(next & INT32_MAX));
    record::seal(outgoing.batch);
    next += record::Batch(outgoing.batch).record_count();
  }

 private:
  txn::Producer producer_;
  std::map<streams::PartitionKey, uint32_t> sequences_;
};

}  // namespace

/// More than one batch goes in a Kafka transaction. Its transactional ids belong to the system's
/// tenant, so no client can see or take them.
struct Committer::State {
  template <typename Reply, typename Call>
  Reply ask(const txn::Key& key, Call call) {
    return streams.runtime().await<Reply>([&](Callback<Reply> reply) {
      transactions.call(key, [&](txn::Coordinator& coordinator, Timestamp now) {
        call(coordinator, now, std::move(reply));
      });
    });
  }

  txn::Sender borrow() {
    const std::scoped_lock lock(mutex);
    if (idle.empty()) return {{catalog::system_tenant, "commit-" + std::to_string(id_count++)}};
    txn::Sender sender = std::move(idle.back());
    idle.pop_back();
    return sender;
  }

  /// Begins a transaction. If the sender's producer is of no use, it gets another.
  Status begin(txn::Sender& sender, const txn::Participants& participants) {
    const auto admit = [&] {
      return ask<txn::Admission>(sender.key,
                                 [&](auto& coordinator, Timestamp now, auto reply) {
                                   coordinator.admit(now, sender, txn::Protocol::v2, participants,
                                                     std::move(reply));
                                 })
          .code;
    };
    if (sender.producer != txn::Producer() && admit() == Code::none) return {};
    const auto granted =
        ask<txn::Granted>(sender.key, [&](auto& coordinator, Timestamp now, auto reply) {
          coordinator.initialize(now, {sender.key}, txn::max_timeout, std::move(reply));
        });
    sender.producer = granted.producer;
    const Code code = granted.code == Code::none ? admit() : granted.code;
    if (code == Code::none) return {};
    if (code == Code::policy_violation) {
      return fail(ErrorCode::limit_exceeded,
                  "transactions have filled their memory; write to fewer partitions at once, or "
                  "raise --memory");
    }
    return fail(ErrorCode::disk_full, "cannot store a transaction's state; check the disk's space");
  }

  /// False if the decision is not known to be durable. The coordinator goes on trying.
  bool end(txn::Sender& sender, bool commits) {
    const auto granted =
        ask<txn::Granted>(sender.key, [&](auto& coordinator, Timestamp now, auto reply) {
          coordinator.leave(sender.key);
          coordinator.end(now, sender, txn::Protocol::v2, commits, std::move(reply));
        });
    sender.producer = granted.code == Code::none ? granted.producer : txn::Producer();
    return granted.code == Code::none;
  }

  Result<std::vector<Written>> send_all(const Caller& caller, GatheredBatches& batches,
                                        txn::Producer producer,
                                        const std::function<bool()>& is_cancelled) {
    const size_t group_bytes = std::min(4 * mib, streams.memory().capacity_bytes() / 128);
    Sequencer sequencer(producer);
    Delivery delivery(streams, caller);
    while (!is_cancelled()) {
      // The next group is read while the last is written.
      WEIR_LET(group, batches.next(group_bytes));
      for (Outgoing& outgoing : group) sequencer.stamp(outgoing);
      WEIR_LET(spent, delivery.receive());
      if (group.empty()) return delivery.written();
      delivery.send(std::move(group));
      batches.recycle(std::move(spent));
    }
    return fail(ErrorCode::unavailable, "the commit was cancelled");
  }

  Result<std::vector<Written>> transact(const Caller& caller, const Staging& staging,
                                        GatheredBatches& batches, txn::Sender& sender,
                                        const std::function<bool()>& is_cancelled) {
    txn::Participants participants;
    for (size_t index = 0; index < staging.count(); ++index) {
      const Staging::Entry entry = staging.entry(index);
      participants.partitions.insert({entry.stream->id, entry.partition});
    }
    WEIR_TRY(begin(sender, participants));
    auto written = send_all(caller, batches, sender.producer, is_cancelled);
    const bool has_ended = end(sender, written.has_value());
    if (written && !has_ended) {
      return fail(ErrorCode::outcome_unknown,
                  "the decision to commit is not durable yet; check the disk's space, and then "
                  "whether the records are there");
    }
    // Whatever became of the write, the transaction never commits.
    if (!written && written.error().code == ErrorCode::outcome_unknown) {
      written.error().code = ErrorCode::io;
    }
    return written;
  }

  Result<std::vector<Written>> commit(const Caller& caller, const Staging& staging,
                                      const std::function<bool()>& is_cancelled,
                                      std::optional<Offset> expected) {
    if (staging.count() == 0) return {};
    GatheredBatches batches(streams, staging);
    WEIR_LET(one, batches.as_one(expected));
    if (one) {
      Delivery delivery(streams, caller);
      std::vector<Outgoing> group;
      group.push_back(std::move(*one));
      delivery.send(std::move(group));
      WEIR_TRY(delivery.receive());
      return delivery.written();
    }
    if (expected) {
      return fail(ErrorCode::batch_too_large,
                  "a conditional append must be for one partition, and within max-batch-bytes");
    }
    txn::Sender sender = borrow();
    auto written = transact(caller, staging, batches, sender, is_cancelled);
    const std::scoped_lock lock(mutex);
    idle.push_back(std::move(sender));
    return written;
  }

  streams::Streams& streams;
  txn::Service& transactions;
  std::mutex mutex;
  std::vector<txn::Sender> idle;
  size_t id_count = 0;
};

Committer::Committer(streams::Streams& streams, txn::Service& transactions)
    : state_(std::make_unique<State>(streams, transactions)) {
  // What a crash cut short has nobody to finish it, and would hold consumers up until it timed out.
  for (int32_t partition = 0; partition < transactions.partition_count(); ++partition) {
    transactions.call(PartitionId(partition), [](txn::Coordinator& coordinator, Timestamp now) {
      for (const txn::Listing& listing : coordinator.list(catalog::system_tenant)) {
        if (listing.phase != txn::Phase::ongoing) continue;
        coordinator.abort(now, {{catalog::system_tenant, listing.name}, listing.producer},
                          [](Code) {});
      }
    });
  }
}

Committer::~Committer() = default;

Result<std::vector<Written>> Committer::commit(const Caller& caller, Staging& staging,
                                               const std::function<bool()>& is_cancelled,
                                               std::optional<Offset> expected) {
  auto written = state_->commit(caller, staging, is_cancelled, expected);
  staging.truncate(0);
  return written;
}

}  // namespace weir::ingest
