#include "ledger/world.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace weir::ledger {

using std::chrono::microseconds;
using std::chrono::milliseconds;

Owner::Owner(World& world, ShardId chain)
    : shard(chain), world_(world), executor_(world.runtime.make_executor("owner", 1)) {}

Owner::~Owner() {
  executor_->stop();
  log.reset();
}

void Owner::start() {
  log = std::make_unique<Log>(world_.runtime, *executor_, *this, world_.options, shard,
                              [this] { on_progress(); });
}

Bytes Owner::append() {
  const auto bytes = std::make_shared<Bytes>(fmt::format("<entry {}>", ++world_.entry_count));
  bytes->append(world_.random.below(world_.random.one_in(20) ? 6000 : 40), '.');
  return unacknowledged_[log->append(*bytes, bytes)] = *bytes;
}

bool Owner::has_replayed() const { return replayed_ && *replayed_ >= log->inherited().second; }

void Owner::on_progress() {
  if (!replayed_) {
    if (!is_ready()) return;
    replayed_ = log->inherited().first;
    replay();
  }
  while (!unacknowledged_.empty() && unacknowledged_.begin()->first < log->acknowledged()) {
    world_.note_promise(shard, unacknowledged_.begin()->first, unacknowledged_.begin()->second);
    unacknowledged_.erase(unacknowledged_.begin());
  }
}

void Owner::replay() {
  const EntryId from = std::max(replayed_.value(), log->inherited().first);
  replayed_ = from;
  if (has_replayed()) return;
  log->read(from, [this, from](const std::vector<Entry>& entries) {
    for (size_t place = 0; place < entries.size(); ++place)
      world_.note_promise(shard, from + place, entries[place].bytes);
    replayed_ = from + entries.size();
    executor_->post_after(milliseconds(entries.empty() ? 20 : 0), [this] { replay(); });
  });
}

template <typename T>
Callback<T> Owner::way_back(Callback<T> done) {
  return [&world = world_, weak = weak_from_this(), done = std::move(done)](T answer) mutable {
    const std::shared_ptr<Owner> sender = weak.lock();
    if (!sender) return;
    world.carry(
        [weak, done = std::move(done), answer = std::move(answer)]() mutable {
          const std::shared_ptr<Owner> owner = weak.lock();
          if (!owner) return;
          owner->executor_->post([done = std::move(done), answer = std::move(answer)]() mutable {
            done(std::move(answer));
          });
        },
        sender->paused_until);
  };
}

void Owner::call(Request request, Callback<Reply> done) {
  const size_t place = world_.addresses.at(request.to);
  if (cut_off.contains(place)) return;
  if (!world_.do_reads_fence && request.kind == Request::Kind::read) request.epoch = {};
  const auto send = [&](Callback<Reply> reply) {
    world_.carry(
        [&host = world_.hosts[place], request, reply = std::move(reply)]() mutable {
          if (host.keeper && !host.is_hung)
            host.keeper->handle(std::move(request), std::move(reply));
        },
        paused_until);
  };
  if (world_.is_stormy && world_.random.one_in(30)) send([](const Reply&) {});
  send(way_back(std::move(done)));
}

void Owner::load(ShardId /*shard*/, Callback<StoredChain> done) {
  swap(shard, Revision::max(), {}, std::move(done));
}

void Owner::swap(ShardId /*shard*/, Revision expected, Chain chain, Callback<StoredChain> done) {
  world_.carry(
      [&world = world_, id = shard, expected, chain = std::move(chain),
       done = way_back(std::move(done))]() mutable {
        if (world.is_store_down) return;
        StoredChain& stored = world.chains[id];
        if (stored.revision == expected) stored = {std::move(chain), expected + 1};
        done(stored);
      },
      paused_until);
}

std::vector<Node> Owner::live_nodes() {
  std::vector<Node> nodes;
  for (const Host& host : world_.hosts) {
    if (host.registered) nodes.push_back({*host.registered, host.rack});
  }
  return nodes;
}

World::World(uint64_t seed, size_t host_count, size_t rack_count) : random(seed) {
  log::set_level(log::Level::off);
  options = {.patience = milliseconds(40),
             .probe_time = milliseconds(15),
             .review_interval = milliseconds(10),
             .repair_interval = milliseconds(40),
             .max_request_bytes = 200,
             .max_lag_bytes = 12 * kib};
  for (size_t host = 0; host < host_count; ++host) {
    hosts.emplace_back(random, std::to_string(host % rack_count));
    start(host);
  }
}

World::~World() {
  wire_->stop();
  owners.clear();
  hosts.clear();
}

void World::start(size_t place) {
  Host& host = hosts[place];
  if (host.keeper) return;
  const auto on_failure = [this, place](const Error& /*error*/) {
    Host& failed = hosts[place];
    if (failed.disk->is_halted()) return;
    failed.must_retire = true;
    wire_->post([this, place] {
      crash(place, false);
      start(place);
    });
  };
  Result<std::unique_ptr<Keeper>> opened = Keeper::open(runtime, *host.disk,
                                                        {.directory = "/ledgers",
                                                         .file_bytes = 64 * kib,
                                                         .block_bytes = 16 * kib,
                                                         .reserve_bytes = 0,
                                                         .on_failure = on_failure,
                                                         .retires = host.must_retire});
  if (!opened) {
    if (!host.disk->is_halted() && verdict) verdict = std::unexpected(opened.error());
    return;
  }
  host.keeper = *std::move(opened);
  host.must_retire = false;
  host.registered = host.keeper->member();
  addresses[host.keeper->member()] = place;
}

void World::crash(size_t host, bool loses_power) {
  hosts[host].keeper.reset();
  hosts[host].disk->resume();
  if (loses_power) hosts[host].disk->lose_power();
}

void World::wipe(size_t host) {
  crash(host, false);
  hosts[host].disk = std::make_unique<sim::SimulatedDisk>(random);
}

bool World::damage(size_t host, ByteView bytes) {
  bool has_found = false;
  for (const std::string& path : hosts[host].disk->files(".journal")) {
    hosts[host].disk->tamper(path, [&](Bytes& stored) {
      const size_t found = stored.find(bytes);
      if (found == Bytes::npos) return;
      stored[found + 1] ^= 1;
      has_found = true;
    });
  }
  return has_found;
}

Owner& World::take_over(ShardId shard) {
  Owner& owner = *owners.emplace_back(std::make_shared<Owner>(*this, shard));
  owner.start();
  return owner;
}

bool World::run_until(const std::function<bool()>& holds, Duration limit) {
  for (const Instant deadline = runtime.now() + limit; !holds(); runtime.run_for(milliseconds(5))) {
    if (runtime.now() > deadline) return false;
  }
  return true;
}

bool World::is_repaired(ShardId shard) {
  const auto is_live = [this](MemberId member) {
    const Host& host = hosts[addresses.at(member)];
    return host.keeper && host.keeper->member() == member;
  };
  return std::ranges::all_of(chain(shard).ledgers, [&](const Ledger& ledger) {
    return ledger.members.size() == options.write_quorum &&
           std::ranges::all_of(ledger.members, is_live);
  });
}

std::string World::describe(ShardId shard) {
  std::string text = fmt::format("epoch {}, from {}", chain(shard).epoch, chain(shard).trimmed);
  for (const Ledger& ledger : chain(shard).ledgers) {
    text += fmt::format("; ledger {} of {} to {} on", ledger.id, ledger.first,
                        ledger.is_closed ? std::to_string(ledger.end.value) : "any");
    for (const MemberId member : ledger.members) {
      const size_t host = addresses.at(member);
      text += fmt::format(" {}{}", host, hosts[host].registered == member ? "" : " (gone)");
    }
  }
  return text;
}

Status World::check_nothing_is_lost(ShardId shard) {
  const Owner& heir = take_over(shard);
  if (!run_until([&] { return heir.has_replayed(); }))
    return verdict.and_then(
        []() -> Status { return fail(ErrorCode::unavailable, "the chain cannot be recovered"); });
  const auto [first, end] = heir.log->inherited();
  if (first > trimmed[shard])
    return fail(ErrorCode::io, "entry {} is trimmed unasked", trimmed[shard]);
  if (const auto lost = promised[shard].lower_bound(end); lost != promised[shard].end())
    return fail(ErrorCode::io, "entry {} is lost", lost->first);
  return verdict;
}

void World::carry(Job job, Instant earliest) {
  if (is_stormy && random.one_in(15)) return;
  const uint64_t longest = !is_stormy ? 300 : random.one_in(12) ? 150'000 : 4000;
  wire_->post_after(
      std::max(earliest - runtime.now(), Duration()) + microseconds(random.below(longest)),
      std::move(job));
}

void World::note_promise(ShardId shard, EntryId id, ByteView bytes) {
  if (promised[shard].try_emplace(id, bytes).first->second != bytes && verdict)
    verdict = fail(ErrorCode::io, "entry {} has changed", id);
}

}  // namespace weir::ledger
