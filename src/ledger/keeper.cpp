#include "ledger/keeper.hpp"

#include <algorithm>

#include <ranges>
#include "base/document.hpp"
#include "base/log.hpp"
#include "ledger/replica.hpp"

namespace weir::ledger {
namespace {

constexpr DocumentKind roster_kind{"WMBR", 1};
constexpr size_t cached_blocks = 4;

/// The members that the directory has files of. The last is the one that takes entries.
struct Roster {
  struct Member {
    MemberId id;
    /// Names its files.
    ShardId number;

    void fields(this auto& self, auto& visit) { visit(self.id, self.number); }
  };

  uint32_t salt = 0;
  std::vector<Member> members;

  void fields(this auto& self, auto& visit) { visit(self.salt, self.members); }
};

}  // namespace

struct Keeper::State {
  State(Runtime& clock, Disk& files, Options given)
      : runtime(clock), disk(files), options(std::move(given)) {}

  ~State() {
    for (Executor* executor : {owner.get(), disk_thread.get(), reading_thread.get()})
      executor->stop();
    replicas.clear();
    tail->clear();
  }

  [[nodiscard]] std::string roster_path() const { return options.directory + "/members"; }
  [[nodiscard]] Status store_roster() {
    return disk.replace_file(roster_path(), frame_document(roster_kind, encode(roster)));
  }

  Status load_roster() {
    WEIR_TRY(disk.make_directory(options.directory));
    Result<Roster> stored = disk.read_file(roster_path()).and_then([&](const Bytes& bytes) {
      return parse_document<Roster>(roster_kind, bytes, roster_path());
    });
    if (!stored && stored.error().code != ErrorCode::not_found &&
        stored.error().code != ErrorCode::damaged)
      return std::unexpected(stored.error());
    roster = std::move(stored).value_or(Roster{static_cast<uint32_t>(runtime.random())});
    directory.emplace(disk, options.directory, roster.salt, options.reserve_bytes);
    // A crash may have left it visible but not durable.
    return disk.sync_directory(options.directory);
  }

  Status remove_unlisted_files() {
    WEIR_LET(files, directory->list());
    std::erase_if(files, [this](journal::FileId file) {
      return std::ranges::contains(roster.members, file.shard, &Roster::Member::number);
    });
    return directory->remove(files);
  }

  /// Its first file comes before its name, so a member without files has lost them.
  Status add_member() {
    const ShardId number = roster.members.empty() ? ShardId() : roster.members.back().number + 1;
    WEIR_TRY(directory->create({number}));
    roster.members.push_back({MemberId(runtime.random()), number});
    return store_roster();
  }

  Status open_replicas() {
    const Replica::Setting setting{{runtime, *directory, *tail, clock, options.file_bytes},
                                   *owner,
                                   *disk_thread,
                                   *reading_thread,
                                   options.on_failure};
    if (roster.members.empty() || options.retires) WEIR_TRY(add_member());
    Result<std::unique_ptr<Replica>> live = Replica::open(setting, roster.members.back().number);
    if (!live && live.error().code == ErrorCode::damaged) {
      log::error("this node's ledgers are damaged, and will be repaired from others",
                 {{"error", live.error().message}});
      WEIR_TRY(add_member());
      live = Replica::open(setting, roster.members.back().number);
    }
    WEIR_TRY(live);
    replicas[roster.members.back().id] = *std::move(live);
    for (const auto& [id, number] : std::span(roster.members).first(roster.members.size() - 1)) {
      WEIR_LET(retired, Replica::open_retired(setting, number));
      replicas[id] = std::move(retired);
    }
    return {};
  }

  Status open() {
    WEIR_TRY(load_roster());
    const auto is_unneeded = [this](const Roster::Member& one) {
      return one.id != roster.members.back().id && std::ranges::contains(options.unneeded, one.id);
    };
    if (std::ranges::any_of(roster.members, is_unneeded)) {
      roster.members = roster.members | std::views::filter(std::not_fn(is_unneeded)) |
                       std::ranges::to<std::vector>();
      WEIR_TRY(store_roster());
    }
    WEIR_TRY(remove_unlisted_files());
    WEIR_TRY(open_replicas());
    // Other members have whatever a torn write should have had.
    return directory->remove_set_aside();
  }

  Runtime& runtime;
  Disk& disk;
  const Options options;
  Roster roster;
  std::optional<journal::Directory> directory;
  /// Only writes go through the cache, so it has a small budget of its own.
  MemoryBudget memory{4 * cached_blocks * options.block_bytes};
  const std::shared_ptr<journal::TailCache> tail = std::make_shared<journal::TailCache>(
      runtime, memory, cached_blocks* options.block_bytes, options.block_bytes);
  journal::LogicalClock clock;
  const std::unique_ptr<Executor> owner = runtime.make_executor("weir-ledgers", 1, Urgency::prompt);
  const std::unique_ptr<Executor> disk_thread =
      runtime.make_executor("weir-ledger-io", 1, Urgency::prompt);
  const std::unique_ptr<Executor> reading_thread = runtime.make_executor("weir-ledger-read", 1);
  std::map<MemberId, std::unique_ptr<Replica>> replicas;
};

Keeper::Keeper(std::unique_ptr<State> state) : state_(std::move(state)) {}

Keeper::~Keeper() = default;

Result<std::unique_ptr<Keeper>> Keeper::open(Runtime& runtime, Disk& disk, Options options) {
  auto state = std::make_unique<State>(runtime, disk, std::move(options));
  WEIR_TRY(state->open());
  return std::unique_ptr<Keeper>(new Keeper(std::move(state)));
}

MemberId Keeper::member() const { return state_->roster.members.back().id; }

std::vector<MemberId> Keeper::retired() const {
  std::vector<MemberId> ids;
  for (const Roster::Member& one : state_->roster.members) ids.push_back(one.id);
  ids.pop_back();
  return ids;
}

void Keeper::handle(Request request, Callback<Reply> done) {
  state_->owner->post(
      [state = state_.get(), request = std::move(request), done = std::move(done)]() mutable {
        const auto found = state->replicas.find(request.to);
        // It was meant for a disk that this node no longer has.
        if (found == state->replicas.end()) return done({});
        found->second->handle(std::move(request), std::move(done));
      });
}

}  // namespace weir::ledger
