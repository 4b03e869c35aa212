#include "views/runner.hpp"

#include "base/log.hpp"
#include "sql_streams/slice_reader.hpp"

namespace weir::views {
namespace {

constexpr std::chrono::milliseconds tick_interval(100);
constexpr std::chrono::milliseconds cancel_interval(20);
constexpr std::chrono::milliseconds trouble_pause(500);
constexpr std::chrono::seconds trouble_patience(10);

/// Whether it says nothing about the view that met it, and may not happen again.
bool is_passing(const sql::Failure& failure) {
  const std::string_view code = sql::sqlstate(failure);
  return code.starts_with("57") || code.starts_with("58") || code.starts_with("40") ||
         failure.condition == sql::Condition::disk_full;
}

[[noreturn]] void raise_stopping() {
  sql::raise(sql::refuse(sql::Condition::admin_shutdown, "the server is stopping"));
}

}  // namespace

/// Guarded by the board's mutex.
struct Runner::Request {
  bool pauses = false;
  /// It is content to learn that nothing has happened since an epoch that began before it.
  bool takes_rest = false;
  bool has_seen_rest = false;
  bool is_abandoned = false;
  std::optional<Moment> moment;
};

/// Where the thread and those who want something of it leave word.
struct Runner::Board {
  /// `mutex` must be held.
  void stir() {
    idle_mark = 0;
    if (!std::exchange(is_stirred, true)) stirred.notify_one();
  }

  std::mutex mutex;
  std::condition_variable stirred;
  std::condition_variable answered;
  std::condition_variable published;
  bool is_stirred = true;
  bool is_resting = false;
  bool is_paused = false;
  std::vector<std::shared_ptr<Request>> requests;
  std::string trouble;
  uint64_t edition = 0;
  uint64_t rest_count = 0;
  std::atomic<bool> is_stopping = false;
  /// Not zero while it rests with nothing to do, as of the two below. It differs for each rest.
  std::atomic<uint64_t> idle_mark = 0;
  std::atomic<uint64_t> idle_news = 0;
  std::atomic<uint64_t> idle_catalog = 0;
};

Runner::Runner(const Workshop& workshop, const Caller& caller, std::function<void()> on_trouble)
    : workshop_(workshop),
      caller_(caller),
      on_trouble_(std::move(on_trouble)),
      board_(std::make_shared<Board>()),
      thread_(workshop.database.streams().runtime().make_executor("weir-views", 1)) {
  thread_->post([this] { run(); });
}

Runner::~Runner() { stop(); }

void Runner::stop() {
  board_->is_stopping = true;
  stir();
  thread_->stop();
}

void Runner::stir() {
  const std::scoped_lock lock(board_->mutex);
  board_->stir();
}

void Runner::replan() {
  must_replan_ = true;
  stir();
}

void Runner::run() {
  while (!board_->is_stopping) {
    try {
      take_epoch();
      rest();
    } catch (const state::LanesWanted&) {
      flow_.reset();
    } catch (const Mishap& mishap) {
      recover(mishap.view, mishap.failure);
    } catch (const std::exception& exception) {
      recover(std::nullopt, sql::translate(exception, {}));
    }
  }
  flow_.reset();
  plans_.clear();
  bench_.reset();
}

void Runner::recover(const std::optional<ObjectId>& culprit, const sql::Failure& failure) {
  flow_.reset();
  if (bench_ && is_for_want_of_room(failure) && bench_->shrink()) return;
  if (bench_) bench_->regrow();
  // What was computed under other definitions proves nothing.
  const bool is_outdated = bench_ && bench_->transaction().is_outdated();
  if (bench_) bench_->transaction().rollback();
  if (is_outdated || board_->is_stopping) return;
  if (culprit && !is_passing(failure) && failures_.try_emplace(*culprit, failure.message).second)
    return;
  std::unique_lock lock(board_->mutex);
  if (std::exchange(board_->trouble, failure.message) != failure.message)
    log::error("views cannot go on for now", {{"error", failure.message}});
  board_->stirred.wait_for(lock, trouble_pause, [this] { return board_->is_stopping.load(); });
}

void Runner::take_epoch() {
  tables::Database& database = workshop_.database;
  {
    const std::scoped_lock lock(board_->mutex);
    board_->is_stirred = board_->is_resting = false;
    board_->idle_mark = 0;
    std::ranges::move(std::exchange(board_->requests, {}), std::back_inserter(serving_));
  }
  const uint64_t news = database.news().ended;
  catalog_seen_ = database.streams().catalog_version();
  if (!bench_)
    bench_.emplace(
        workshop_, caller_,
        [this] {
          if (board_->is_stopping) raise_stopping();
        },
        true);
  const bool replans = must_replan_.exchange(false) || !flow_ ||
                       flow_->definitions() != database.definitions(caller_.tenant);
  if (replans) {
    flow_.reset();
    bench_->rollback();
    flow_.emplace(*bench_, plans_, failures_);
  }
  if (replans || news != news_seen_) {
    const Status published = database.log().await(database.log().latest(),
                                                  [this] { return board_->is_stopping.load(); });
    or_raise(published);
  }
  const state::Version before = bench_->last_commit();
  Moment moment{bench_->take_view()};
  flow_->advance(moment.base);
  bench_->await_commits();
  moment.derived = bench_->last_commit() <= moment.base.snapshot.version
                       ? moment.base.snapshot
                       : database.store().snapshot();
  if (flow_->definitions() != database.definitions(caller_.tenant)) throw state::LanesWanted();
  news_seen_ = news;
  failures_.clear();
  bench_->regrow();
  if (bench_->last_commit() != before || replans) {
    const std::scoped_lock lock(board_->mutex);
    ++board_->edition;
    board_->published.notify_all();
  }
  if (replans) {
    has_failed_views_ = std::ranges::any_of(
        flow_->members(), [](const auto& one) { return !one.running.ledger.failure.empty(); });
    on_trouble_();
  }
  answer(moment);
}

void Runner::answer(const Moment& moment) {
  std::unique_lock lock(board_->mutex);
  board_->trouble.clear();
  if (serving_.empty()) return;
  // One pause follows an epoch, since it may change what the next would find.
  std::erase_if(serving_, [&](const std::shared_ptr<Request>& request) {
    if (request->is_abandoned) return true;
    if (request->pauses && std::exchange(board_->is_paused, true)) return false;
    request->moment = moment;
    return true;
  });
  board_->answered.notify_all();
  if (!serving_.empty()) board_->stir();
  board_->stirred.wait(lock, [this] { return !board_->is_paused; });
}

void Runner::rest() {
  const auto is_stirred = [this] { return board_->is_stirred || board_->is_stopping; };
  std::unique_lock lock(board_->mutex);
  if (is_stirred() || flow_.value().has_backlog()) return;
  lock.unlock();
  streams::Streams& streams = workshop_.database.streams();
  const std::vector<streams::Awaited> awaited = flow_.value().awaited();
  const Pin watch =
      awaited.empty() ? nullptr
                      : sql_streams::watch_partitions(streams, caller_, awaited, [board = board_] {
                          const std::scoped_lock held(board->mutex);
                          board->stir();
                        });
  const bool is_timed = flow_.value().is_timed();
  lock.lock();
  if (!is_stirred() && flow_.value().may_be_idle()) {
    board_->idle_news = news_seen_;
    board_->idle_catalog = catalog_seen_;
    board_->idle_mark = ++board_->rest_count;
    for (const auto& request : std::exchange(board_->requests, {})) request->has_seen_rest = true;
    board_->answered.notify_all();
  }
  if (!board_->requests.empty()) return;
  board_->is_resting = true;
  if (awaited.empty() && !is_timed) return board_->stirred.wait(lock, is_stirred);
  // Nothing announces a change to the catalog, such as a new partition.
  while (!board_->stirred.wait_for(lock, tick_interval, is_stirred)) {
    if (is_timed || streams.catalog_version() != catalog_seen_) return;
  }
}

std::optional<Moment> Runner::while_idle(bool needs_cut, const CheckCancel& check_cancel) {
  tables::Database& database = workshop_.database;
  const uint64_t mark = board_->idle_mark;
  const auto is_idle = [&] {
    return mark != 0 && board_->idle_news == database.news().begun &&
           board_->idle_catalog == database.streams().catalog_version() &&
           board_->idle_mark == mark;
  };
  if (!is_idle()) return std::nullopt;
  Result<commits::View> base =
      needs_cut ? database.log().view([&] { return !sql::catching(check_cancel); })
                : commits::View{database.store().snapshot()};
  if (!base || !is_idle()) return std::nullopt;
  return Moment{*base, base->snapshot};
}

std::optional<Moment> Runner::ask(Request wish, std::optional<Instant> deadline,
                                  const CheckCancel& check_cancel) {
  const auto request = std::make_shared<Request>(std::move(wish));
  Instant untroubled = std::chrono::steady_clock::now();
  std::unique_lock lock(board_->mutex);
  board_->requests.push_back(request);
  if (!request->takes_rest || board_->is_resting) board_->stir();
  while (!board_->answered.wait_for(lock, cancel_interval,
                                    [&] { return request->moment || request->has_seen_rest; })) {
    const Instant now = std::chrono::steady_clock::now();
    if (board_->trouble.empty()) untroubled = now;
    request->is_abandoned = true;
    if (board_->is_stopping) raise_stopping();
    check_cancel();
    if (deadline && now > *deadline) return std::nullopt;
    if (!deadline && now > untroubled + trouble_patience)
      sql::raise(sql::refuse(sql::Condition::object_not_in_prerequisite_state,
                             "views cannot go on for now: {}", board_->trouble));
    request->is_abandoned = false;
  }
  return std::exchange(request->moment, std::nullopt);
}

std::optional<Moment> Runner::await(bool needs_cut, Instant deadline,
                                    const CheckCancel& check_cancel) {
  // If each read asked for an epoch, a few readers would keep the views from ever being idle.
  for (const bool takes_rest : {true, false}) {
    if (std::optional<Moment> moment = while_idle(needs_cut, check_cancel)) return moment;
    if (std::optional<Moment> moment = ask({.takes_rest = takes_rest}, deadline, check_cancel))
      return moment;
  }
  return std::nullopt;
}

Moment Runner::await(const CheckCancel& check_cancel) {
  return ask({}, std::nullopt, check_cancel).value();
}

std::string Runner::trouble() const {
  const std::scoped_lock lock(board_->mutex);
  return board_->trouble;
}

uint64_t Runner::edition() const {
  const std::scoped_lock lock(board_->mutex);
  return board_->edition;
}

void Runner::await_edition_after(uint64_t edition, Duration timeout) const {
  std::unique_lock lock(board_->mutex);
  board_->published.wait_for(lock, timeout, [&] { return board_->edition > edition; });
}

Runner::Pause::Pause(Runner& runner, const CheckCancel& check_cancel)
    : runner_(runner), moment_(runner.ask({.pauses = true}, std::nullopt, check_cancel).value()) {}

Runner::Pause::~Pause() {
  Board& board = *runner_.board_;
  const std::scoped_lock lock(board.mutex);
  board.is_paused = false;
  board.stir();
  board.stirred.notify_one();
}

Dataflow::Member& Runner::Pause::member(ObjectId view) const {
  if (Dataflow::Member* const found = runner_.flow_.value().find(view)) return *found;
  sql::raise(sql::refuse(sql::Condition::undefined_table, "the view has been dropped"));
}

bool Runner::Pause::commit() {
  try {
    runner_.flow_.value().commit();
    runner_.bench_.value().await_commits();
    return true;
  } catch (const state::LanesWanted&) {
    runner_.flow_.reset();
    return false;
  } catch (...) {
    runner_.flow_.reset();
    throw;
  }
}

}  // namespace weir::views
