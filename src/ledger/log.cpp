#include "ledger/log.hpp"

#include <algorithm>
#include <list>

#include "ledger/appender.hpp"
#include "ledger/copying.hpp"

namespace weir::ledger {

struct Log::Parts {
  Parts(Runtime& runtime, Executor& owner, Cluster& cluster, const Options& options, ShardId shard,
        std::function<void()> tell)
      : on_progress(std::move(tell)),
        custody(runtime, owner, cluster, options, shard, on_progress) {}

  void start(Task<> task) {
    tasks.remove_if([](const Task<>& one) { return one.is_done(); });
    tasks.emplace_back(std::move(task)).start();
  }

  Task<> run() {
    co_await custody.take();
    co_await recover(custody);
    inherited = {custody.chain().trimmed, custody.chain().end};
    appender.emplace(custody, on_progress);
    start(appender->keep_open());
    start(keep_repaired(custody));
    on_progress();
    co_return {};
  }

  Task<> read(EntryId from, Callback<std::vector<Entry>> done) {
    const std::vector<Ledger>& ledgers = custody.chain().ledgers;
    Ledger ledger = std::ranges::upper_bound(ledgers, from, {}, &Ledger::first)[-1];
    const auto answered = std::ranges::find(ledger.members, last_source);
    if (answered != ledger.members.end()) std::iter_swap(ledger.members.begin(), answered);
    std::vector<Entry> entries = co_await fetch(custody, ledger, from);
    last_source = ledger.members.front();
    done(std::move(entries));
    co_return {};
  }

  Task<> trim() {
    while (custody.chain().trimmed < trim_before)
      co_await custody.change([this](Chain& chain) { chain.trim(trim_before); });
    is_trimming = false;
    co_return {};
  }

  const std::function<void()> on_progress;
  Custody custody;
  std::optional<Appender> appender;
  std::pair<EntryId, EntryId> inherited;
  MemberId last_source;
  EntryId trim_before;
  bool is_trimming = false;
  std::list<Task<>> tasks;
};

Log::Log(Runtime& runtime, Executor& owner, Cluster& cluster, const Options& options, ShardId shard,
         std::function<void()> on_progress)
    : parts_(std::make_unique<Parts>(runtime, owner, cluster, options, shard,
                                     std::move(on_progress))) {
  WEIR_ASSERT(options.ack_quorum > 0 && options.ack_quorum <= options.write_quorum);
  parts_->start(parts_->run());
}

Log::~Log() = default;

Log::State Log::state() const {
  return parts_->custody.is_deposed() ? State::deposed
         : parts_->appender           ? State::ready
                                      : State::recovering;
}

std::pair<EntryId, EntryId> Log::inherited() const {
  return {std::clamp(parts_->trim_before, parts_->inherited.first, parts_->inherited.second),
          parts_->inherited.second};
}

void Log::read(EntryId from, Callback<std::vector<Entry>> done) {
  WEIR_ASSERT(from >= inherited().first && from < inherited().second);
  parts_->start(parts_->read(from, std::move(done)));
}

EntryId Log::append(ByteView bytes, Pin owner) {
  return parts_->appender.value().append(bytes, std::move(owner));
}

EntryId Log::acknowledged() const { return parts_->appender.value().acknowledged(); }

size_t Log::held_bytes() const { return parts_->appender.value().held_bytes(); }

void Log::trim(EntryId before) {
  WEIR_ASSERT(before <= acknowledged());
  parts_->trim_before = std::max(parts_->trim_before, before);
  if (!std::exchange(parts_->is_trimming, true)) parts_->start(parts_->trim());
}

}  // namespace weir::ledger
