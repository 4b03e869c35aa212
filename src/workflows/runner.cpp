#include "workflows/runner.hpp"

#include <fmt/format.h>

#include <condition_variable>

#include "base/log.hpp"
#include "sql_streams/slice_reader.hpp"

namespace weir::workflows {
namespace {

using namespace std::chrono_literals;

/// Nothing announces a change to the catalog, such as a new partition.
constexpr std::chrono::microseconds catalog_interval = 250ms;
constexpr auto trouble_pause = 500ms;
constexpr auto laggard_interval = 20ms;

}  // namespace

/// Where the thread and those who want something of it leave word.
struct Runner::Board {
  explicit Board(std::shared_ptr<std::atomic<int>> count) : busy_count(std::move(count)) {
    ++*busy_count;
  }

  /// `mutex` must be held.
  void stir() {
    is_stirred = true;
    if (std::exchange(is_idle, false)) ++*busy_count;
    stirred.notify_one();
  }

  const std::shared_ptr<std::atomic<int>> busy_count;
  std::mutex mutex;
  std::condition_variable stirred;
  std::condition_variable answered;
  bool is_stirred = true;
  bool is_idle = false;
  bool must_replan = false;
  Ticket last_asked = 0;
  Ticket last_answered = 0;
  /// These two are as of the last round. The concerns are null while they are not known.
  state::Version version;
  std::shared_ptr<const Concerns> concerns;
  /// Why it cannot go on, if it cannot.
  std::string trouble;
};

Runner::Runner(Workshop& workshop, const Assignment& assignment)
    : workshop_(workshop),
      assignment_(assignment),
      board_(std::make_shared<Board>(workshop.busy_count)),
      thread_(workshop.database.streams().runtime().make_executor("weir-triggers", 1)) {
  thread_->post([this] { run(); });
}

Runner::~Runner() = default;

void Runner::stop() {
  stir();
  thread_->stop();
}

void Runner::stir() {
  const std::scoped_lock lock(board_->mutex);
  board_->stir();
}

void Runner::replan() {
  const std::scoped_lock lock(board_->mutex);
  board_->must_replan = true;
  board_->concerns = nullptr;
  board_->stir();
}

void Runner::run() {
  slicer_.emplace(workshop_, Caller{assignment_.tenant}, assignment_.lane);
  while (!workshop_.is_stopping) {
    std::string trouble;
    try {
      take_turn();
      continue;
    } catch (const Outdated&) {
      trouble.clear();
    } catch (const state::LanesWanted&) {
      trouble.clear();
    } catch (const std::exception& exception) {
      trouble = sql::translate(exception, {}).message;
    }
    slicer_->rollback();
    // A stream that is dropped or moved fails a read.
    if (duties_ && duties_->is_outdated()) trouble.clear();
    duties_.reset();
    std::unique_lock lock(board_->mutex);
    board_->stir();
    if (trouble.empty() || workshop_.is_stopping) continue;
    if (std::exchange(board_->trouble, trouble) != trouble)
      log::error("triggers cannot go on for now", {{"error", trouble}});
    board_->stirred.wait_for(lock, trouble_pause,
                             [this] { return workshop_.is_stopping || board_->must_replan; });
  }
  duties_.reset();
  slicer_.reset();
}

void Runner::take_turn() {
  std::unique_lock lock(board_->mutex);
  const Ticket ticket = board_->last_asked;
  const bool must_replan = std::exchange(board_->must_replan, false);
  board_->is_stirred = false;
  lock.unlock();

  if (duties_ && duties_->is_outdated()) throw Outdated();
  if (must_replan || !duties_) {
    duties_.reset();
    duties_.emplace(workshop_, *slicer_, assignment_, [this] { post_progress(); });
    post_progress();
  }
  duties_->catch_up();
  const bool is_behind = assignment_.is_behind && duties_->has_listeners();
  if (is_behind) duties_->try_going_live();

  lock.lock();
  board_->last_answered = ticket;
  board_->version = slicer_->version;
  board_->trouble.clear();
  board_->answered.notify_all();
  const bool rests = !is_behind && !board_->is_stirred;
  lock.unlock();
  if (rests) rest();
}

void Runner::post_progress() {
  auto concerns = std::make_shared<const Concerns>(duties_->concerns());
  const std::scoped_lock lock(board_->mutex);
  board_->version = slicer_->version;
  if (!board_->must_replan) board_->concerns = std::move(concerns);
}

void Runner::rest() {
  const Pin watch = duties_->intake().watch([board = board_] {
    const std::scoped_lock lock(board->mutex);
    board->stir();
  });
  const auto is_stirred = [this] { return board_->is_stirred || workshop_.is_stopping; };
  std::unique_lock lock(board_->mutex);
  if (is_stirred()) return;
  lock.unlock();
  const Status published =
      workshop_.database.log().await(slicer_->version, [this] { return !!workshop_.is_stopping; });
  sql::or_raise(published.transform_error(sql::to_failure));

  lock.lock();
  if (!is_stirred() && !duties_->intake().has_open_transactions()) {
    board_->is_idle = true;
    --*board_->busy_count;
  }
  if (!duties_->depends_on_catalog()) return board_->stirred.wait(lock, is_stirred);
  while (!board_->stirred.wait_for(
      lock, std::min(duties_->time_to_next_tick().value_or(catalog_interval), catalog_interval),
      is_stirred)) {
    lock.unlock();
    workshop_.follow_catalog();
    duties_->fire_timers();
    lock.lock();
  }
}

std::shared_ptr<const Concerns> Runner::known_concerns() const {
  const std::shared_ptr<const Concerns>& concerns = board_->concerns;
  const uint64_t version = workshop_.database.streams().catalog_version();
  return concerns && concerns->catalog_version == version ? concerns : nullptr;
}

std::optional<Runner::Ticket> Runner::ask(const Matters& matters) {
  const std::scoped_lock lock(board_->mutex);
  if (board_->is_idle) return std::nullopt;
  if (const auto concerns = known_concerns();
      concerns && !concerns->list.empty() && std::ranges::none_of(concerns->list, matters)) {
    return std::nullopt;
  }
  board_->stir();
  return ++board_->last_asked;
}

std::optional<std::string> Runner::find_laggard(std::span<const Concern> concerns,
                                                const Matters& matters) const {
  for (const Concern& concern : concerns) {
    if (!matters(concern)) continue;
    if (!concern.stream) return concern.name;
    std::vector<streams::PartitionRef> partitions;
    sql_streams::add_partitions_of(*concern.stream, partitions);
    streams::Streams& streams = workshop_.database.streams();
    const Caller caller{assignment_.tenant};
    int64_t end_sum = 0;
    for (const Result<streams::Holding>& held :
         sql_streams::ask_holdings(streams, caller, partitions))
      end_sum += held ? held->end.value : 0;
    if (end_sum != concern.passed || streams.find(caller, concern.stream->id) != concern.stream)
      return concern.name;
  }
  return std::nullopt;
}

sql::Outcome<state::Version> Runner::await(Ticket ticket, const Matters& matters, Instant deadline,
                                           const commits::Log::IsCancelled& is_cancelled) {
  while (true) {
    std::unique_lock lock(board_->mutex);
    if (board_->answered.wait_for(lock, laggard_interval,
                                  [&] { return board_->last_answered >= ticket; })) {
      return board_->version;
    }
    const auto concerns = known_concerns();
    const state::Version version = board_->version;
    const std::string trouble = board_->trouble;
    lock.unlock();
    if (workshop_.is_stopping)
      return sql::refuse(sql::Condition::admin_shutdown, "the server is stopping");
    if (is_cancelled && is_cancelled())
      return sql::refuse(sql::Condition::query_canceled, "canceling statement due to user request");
    // It may be busy with other streams than those that matter.
    const auto laggard = concerns ? find_laggard(concerns->list, matters) : std::nullopt;
    if (concerns && !laggard) return version;
    if (std::chrono::steady_clock::now() < deadline) continue;
    return std::unexpected(sql::Failure{
        .condition = sql::Condition::query_canceled,
        .message = laggard ? fmt::format("trigger \"{}\" has not caught up with the events that "
                                         "were acknowledged before this read",
                                         *laggard)
                           : "triggers have not caught up with the events that were acknowledged "
                             "before this read",
        .hint = "weir_triggers shows the lag. SET weir.allow_stale = on reads at once.",
        .detail = trouble});
  }
}

}  // namespace weir::workflows
