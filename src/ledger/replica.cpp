#include "ledger/replica.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/log.hpp"

namespace weir::ledger {
namespace {

/// Only damage to what is newer than the last census leaves a member unsure of what it has had.
constexpr std::chrono::milliseconds census_delay(100);
constexpr size_t max_header_bytes = journal::entry_header_bytes + 4 * max_varint_bytes;

size_t bytes_to_store(const Request& request) {
  size_t bytes = 0;
  for (const Entry& entry : request.entries) bytes += max_header_bytes + entry.bytes.size();
  return bytes;
}

}  // namespace

Result<std::unique_ptr<Replica>> Replica::open(const Setting& setting, ShardId number) {
  journal::Directory& directory = setting.journal.directory;
  WEIR_LET(files, directory.list());
  const auto first = std::ranges::find(files, number, &journal::FileId::shard);
  if (first == files.end()) return damaged(directory.path_of({number}), "it is missing");
  WEIR_LET(before, journal::position_before(directory, *first));
  if (first->number > 0 && before.sequence == journal::Sequence())
    return damaged(directory.path_of(*first), "its first record cannot be read");
  std::unique_ptr<Replica> replica(new Replica(setting));
  WEIR_LET(start, journal::recover(directory, before,
                                   std::bind_front(&Holdings::replay, &replica->holdings_)));
  replica->first_file_ = replica->counted_file_ = *first;
  replica->writer_.emplace(setting.journal, setting.owner, setting.disk_thread, start,
                           std::bind_front(&Replica::go_on, replica.get()));
  return replica;
}

Result<std::unique_ptr<Replica>> Replica::open_retired(const Setting& setting, ShardId number) {
  std::unique_ptr<Replica> replica(new Replica(setting));
  Holdings& holdings = replica->holdings_;
  // Its first files may be missing.
  holdings.note_gap();
  WEIR_TRY(journal::scavenge(setting.journal.directory, number,
                             std::bind_front(&Holdings::replay, &holdings),
                             std::bind_front(&Holdings::note_gap, &holdings)));
  return replica;
}

void Replica::handle(Request request, Callback<Reply> done) {
  Call call{std::move(request), std::move(done)};
  if (writer_) {
    waiting_.push_back(std::move(call));
    return go_on();
  }
  if (call.request.kind == Request::Kind::read) {
    holdings_.learn(call.request);
    if (holdings_.knows_ends()) call.reply = {Reply::Verdict::known, holdings_.end(call.request)};
    call.places = holdings_.find(call.request);
  }
  answer(std::move(call));
}

void Replica::go_on() {
  journal::Writer& writer = writer_.value();
  if (writer.failure()) {
    if (!std::exchange(has_failed_, true)) setting_.on_failure(*writer.failure());
    return;
  }
  for (; !waiting_.empty() && try_taking(waiting_.front()); waiting_.pop_front()) {
    waiting_.front().awaited = writer.last();
    waiting_.front().request.entries.clear();
    syncing_.push_back(std::move(waiting_.front()));
  }
  if (!syncing_.empty()) writer.flush();
  while (!syncing_.empty() && syncing_.front().awaited <= writer.durable()) {
    Call call = std::move(syncing_.front());
    syncing_.pop_front();
    answer(std::move(call));
  }
  if (counting_ && counting_->second <= writer.durable()) {
    counted_file_ = std::exchange(counting_, std::nullopt)->first;
    remove_unneeded_files();
  }
}

bool Replica::try_taking(Call& call) {
  const Request& request = call.request;
  journal::Writer& writer = writer_.value();
  const bool is_stale = request.epoch < holdings_.epoch(request.shard);
  if (is_stale && request.kind != Request::Kind::read) {
    call.reply.verdict = Reply::Verdict::fenced;
    return true;
  }
  if (!writer.is_file_empty() && writer.file_bytes() >= setting_.journal.file_bytes)
    std::ignore = writer.seal();
  // Each file begins with a census, so that the ones before it can go.
  const Bytes census = writer.is_file_empty() ? holdings_.census() : Bytes();
  const size_t notes_bytes =
      2 * max_header_bytes + census.size() + holdings_.max_note_bytes(request.shard);
  const journal::Room room = writer.make_room(
      notes_bytes + bytes_to_store(request),
      request.entries.empty() ? journal::Priority::server : journal::Priority::user);
  if (room != journal::Room::ready) return room == journal::Room::refused;

  if (!census.empty()) add(Holdings::census_type, census);
  if (holdings_.learn(request) || request.kind == Request::Kind::probe)
    add(Holdings::note_type, holdings_.note(request.shard));
  if (request.kind != Request::Kind::probe && holdings_.has_forgotten(request)) return true;
  store_entries(request);
  call.reply = {Reply::Verdict::known, holdings_.end(request)};
  if (request.kind == Request::Kind::read) call.places = holdings_.find(request);
  return true;
}

void Replica::store_entries(const Request& request) {
  EntryId id = holdings_.end(request);
  Encoder header;
  for (; id >= request.from && id < request.from + request.entries.size(); id = id + 1) {
    const Entry& entry = request.entries[id - request.from];
    if (!entry.is_intact(id)) return;
    const Holdings::StoredEntry stored{request.shard, request.ledger, id, entry.checksum};
    header.clear();
    header(stored);
    auto [body, location] =
        writer_.value().add(Holdings::entry_type, header.size() + entry.bytes.size());
    std::ranges::copy(entry.bytes, std::ranges::copy(header.view(), body).out);
    location.position += header.size();
    location.length = entry.bytes.size();
    holdings_.add(stored, location);
    take_census_later();
  }
}

void Replica::add(Holdings::EntryType type, ByteView body) {
  journal::Writer& writer = writer_.value();
  std::ranges::copy(body, writer.add(type, body.size()).body);
  if (type != Holdings::census_type) return take_census_later();
  if (!counting_) counting_ = {writer.file(), writer.last()};
}

void Replica::take_census_later() {
  if (std::exchange(is_census_due_, true)) return;
  setting_.owner.post_after(census_delay, [this] {
    is_census_due_ = false;
    const Bytes census = holdings_.census();
    if (writer_.value().make_room(max_header_bytes + census.size(), journal::Priority::server) !=
        journal::Room::ready)
      return take_census_later();
    // In a record with entries, the same damage would take both.
    if (!syncing_.empty()) take_census_later();
    add(Holdings::census_type, census);
    writer_.value().flush();
  });
}

void Replica::remove_unneeded_files() {
  // A trim that is not durable yet is in the chain all the same.
  const journal::FileId needed =
      std::min(holdings_.first_needed_file().value_or(counted_file_), counted_file_);
  for (; first_file_ < needed; first_file_ = first_file_.next()) {
    setting_.reading_thread.post([this, file = first_file_] {
      // One at a time, and none after a failure, so that those that are left have no gap.
      if (has_failed_removing_) return;
      const Status removed = setting_.journal.directory.remove({file});
      has_failed_removing_ = !removed;
      if (!removed)
        log::warning("cannot remove ledgers' old files", {{"error", removed.error().message}});
    });
  }
}

void Replica::answer(Call call) {
  if (call.places.empty()) return call.done(std::move(call.reply));
  setting_.reading_thread.post([this, call = std::move(call)]() mutable {
    journal::Directory& directory = setting_.journal.directory;
    Status status;
    for (const auto& [location, checksum] : call.places) {
      const auto bytes = std::make_shared<Bytes>(location.length, '\0');
      const Entry entry{*bytes, bytes, checksum};
      status = directory.read(location, bytes->data());
      if (status && !entry.is_intact(call.request.from + call.reply.entries.size()))
        status = damaged(directory.path_of(location.file), "an entry fails its checksum");
      if (!status) break;
      call.reply.entries.push_back(entry);
    }
    setting_.owner.post([this, status = std::move(status), call = std::move(call)]() mutable {
      call.done(std::move(call.reply));
      // A file that has been removed meanwhile is not found.
      if (!status && status.error().code != ErrorCode::not_found && writer_ &&
          !std::exchange(has_failed_, true))
        setting_.on_failure(status.error());
    });
  });
}

}  // namespace weir::ledger
