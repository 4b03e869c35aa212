#include "state/commons.hpp"

namespace weir::state {

Commons::Commons(MemoryBudget& memory, const Store::Options& options)
    : disk(options.spill_directory, memory, disk_share_of(options.resident_bytes)),
      share_bytes_(options.resident_bytes),
      account_(memory),
      published_{{}, std::make_shared<char>()},
      readers_(std::make_shared<Readers>()),
      latest_readers_(readers_.get()) {}

void Commons::add_resident(ptrdiff_t bytes) {
  const size_t before = resident_bytes_.fetch_add(bytes);
  if (before / Account::step_bytes == (before + bytes) / Account::step_bytes) return;
  const std::scoped_lock lock(account_mutex_);
  account_.set(resident_bytes_);
}

Snapshot Commons::snapshot() {
  const std::scoped_lock lock(readers_mutex_);
  return published_;
}

void Commons::publish(Version version) {
  const std::scoped_lock lock(readers_mutex_);
  if (version <= published_.version) return;
  earlier_.emplace_back(published_.version, published_.pin);
  published_ = {version, std::make_shared<char>()};
  recount();
}

std::shared_ptr<const Readers> Commons::count_readers() {
  const std::scoped_lock lock(readers_mutex_);
  recount();
  return readers_;
}

void Commons::recount() {
  std::erase_if(earlier_, [](const auto& snapshot) { return snapshot.second.expired(); });
  Readers readers{published_.version, {}};
  for (const auto& [version, pin] : earlier_) readers.snapshots.push_back(version);
  if (readers == *readers_) return;
  readers_ = std::make_shared<Readers>(std::move(readers));
  latest_readers_ = readers_.get();
}

bool Commons::refresh(std::shared_ptr<const Readers>& readers) {
  if (readers.get() == latest_readers_.load(std::memory_order_relaxed)) return false;
  const std::scoped_lock lock(readers_mutex_);
  readers = readers_;
  return true;
}

void Commons::check_intact() const {
  if (!is_broken.load(std::memory_order_relaxed)) return;
  throw std::runtime_error(
      "the cache of tables on disk failed during a commit; restart the server to rebuild it");
}

}  // namespace weir::state
