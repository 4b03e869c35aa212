#include "views/stream_feed.hpp"

#include <fmt/format.h>

#include "circuits/record_rules.hpp"
#include "registry/service.hpp"
#include "views/event_time.hpp"
#include "workflows/payloads.hpp"

namespace weir::views {
namespace {

using Chunk = RecordColumns::Chunk;

/// Less is not worth waking other threads for.
constexpr size_t least_shared_bytes = 128 * kib;

/// A system column has no key.
View::Input::Column column_named(const View::Input& input, const std::string& name) {
  if (const View::Input::Column* const own = input.find(name)) return *own;
  const std::span<const ByteView> names = sql_streams::reserved_names(true);
  const auto column =
      static_cast<sql_streams::SystemColumn>(std::ranges::find(names, name) - names.begin());
  return {{name, {sql_streams::type_of(column)}}};
}

bool is_same_column(const View::Input::Column& one, const View::Input::Column& other) {
  return one.name == other.name && one.key == other.key && one.type.logical == other.type.logical;
}

}  // namespace

/// One view's use of the feed.
class StreamFeed::Subscriber {
 public:
  Subscriber(RunningView& reader, size_t place, std::vector<size_t> columns)
      : view(reader), input_(place), places_(std::move(columns)), tallies_(view.view->part_count) {
    circuits::Types types = planned_.columns.types;
    if (planned_.has_record_rules)
      std::ranges::copy(circuits::record_column_types(), std::back_inserter(types));
    for (Tally& tally : tallies_) {
      if (!types.empty()) tally.rows.InitializeEmpty(types);
    }
  }

  /// `rules` has the columns of `RecordColumn`. A row that is not `is_kept` is left out.
  void push(size_t part, Chunk& chunk, duckdb::DataChunk& rules,
            const std::function<bool(size_t)>& is_kept) {
    Tally& tally = tallies_[part];
    const size_t count = chunk.records.size();
    for (size_t column = 0; column < tally.rows.ColumnCount(); ++column) {
      tally.rows.data[column].Reference(column < places_.size()
                                            ? chunk.rows.data[places_[column]]
                                            : rules.data[column - places_.size()]);
    }
    tally.rows.SetCardinality(count);
    if (planned_.time_column || is_kept) select(tally, chunk, is_kept);
    if (tally.rows.size() > 0) view.push(part, input_, {tally.rows});
  }

  void end_round(const StreamFeed& feed, const Round& round) {
    Ledger::Input& own = view.ledger.inputs[input_];
    fit_partitions(own, feed.reader_.positions.size());
    if (own.positions != feed.reader_.positions) {
      own.positions = feed.reader_.positions;
      view.is_dirty = true;
    }
    if (!planned_.time_column) return;
    const int64_t now = wall_microseconds();
    for (const Piece& piece : round.pieces) own.heard[piece.partition.value] = now;
    if (std::ranges::any_of(tallies_, [](const Tally& one) { return !one.latest.empty(); })) {
      view.has_early_events = false;
    } else if (std::ranges::any_of(tallies_, &Tally::has_early)) {
      view.has_early_events = true;
    }
    for (Tally& tally : tallies_) {
      tally.has_early = false;
      view.ledger.late_count += std::exchange(tally.late_count, 0);
      for (const auto& [partition, time] : tally.latest)
        own.latest[partition.value] = std::max(own.latest[partition.value], time);
      tally.latest.clear();
    }
    if (!feed.closes_windows) return;
    advance_watermark(own, view.view->inputs[input_].watermark.value(), round.is_last,
                      feed.bench_.workshop().start_time);
  }

  RunningView& view;

 private:
  /// What one part has seen in a round.
  struct Tally {
    duckdb::DataChunk rows;
    int64_t late_count = 0;
    bool has_early = false;
    std::vector<std::pair<PartitionId, int64_t>> latest;
  };

  void select(Tally& tally, const Chunk& chunk, const std::function<bool(size_t)>& is_kept) const {
    const size_t count = chunk.records.size();
    const int64_t watermark = view.ledger.inputs[input_].watermark;
    rows::VectorReader times;
    if (planned_.time_column) times.open(tally.rows.data[*planned_.time_column], count);
    duckdb::SelectionVector kept(count);
    size_t kept_count = 0;
    rows::Datum time;
    for (size_t row = 0; row < count; ++row) {
      if (is_kept && !is_kept(row)) continue;
      if (planned_.time_column) times.read(row, time);
      if (!time.is_null() && time.integer() < watermark) {
        ++tally.late_count;
        continue;
      }
      kept.set_index(kept_count++, row);
      const Piece& piece = *chunk.pieces[row];
      if (time.is_null()) continue;
      if (time.integer() > piece.stored.arrival.value * 1000 + planned_.max_lead) {
        tally.has_early = true;
        continue;
      }
      if (tally.latest.empty() || tally.latest.back().first != piece.partition)
        tally.latest.emplace_back(piece.partition, circuits::no_time);
      tally.latest.back().second = std::max(tally.latest.back().second, time.integer());
    }
    if (kept_count < count) tally.rows.Slice(kept, kept_count);
  }

  const size_t input_;
  const circuits::Plan::Input& planned_ = view.plan().inputs[input_];
  const std::vector<size_t> places_;
  std::deque<Tally> tallies_;
};

/// Decodes and pushes one part's pieces.
class StreamFeed::Share {
 public:
  Share(StreamFeed& feed, size_t part)
      : feed_(feed), part_(part), columns_(feed.bench_.database(), feed.stream_, feed.columns_) {
    if (keeps_latest_ || feed.dedupe_place_)
      rules_.Initialize(duckdb::Allocator::DefaultAllocator(), circuits::record_column_types());
  }

  void push(std::span<const Piece> pieces) {
    // Each part's pieces follow those of the one before.
    sequence_ = static_cast<int64_t>(part_) << 40;
    columns_.decode(pieces, [this](Chunk& chunk) {
      if (rules_.ColumnCount() > 0) fill_rules(chunk);
      std::function<bool(size_t)> is_kept;
      // Otherwise a misfit still replaces its key's row, with none.
      if (!chunk.misfits.empty() && !keeps_latest_)
        is_kept = [&](size_t row) { return !chunk.misfits.contains(row); };
      for (const auto& subscriber : feed_.subscribers_)
        subscriber->push(part_, chunk, rules_, is_kept);
      for (auto& [row, misfit] : chunk.misfits) {
        if (!chunk.pieces[row]->is_replay) misfits.push_back(std::move(misfit));
      }
    });
  }

  std::vector<Misfit> misfits;

 private:
  void check_change(const sql_streams::SystemRow& from, bool has_key) const {
    using enum sql_streams::Operation;
    if (from.op != truncate && (has_key || (from.op != update && from.op != remove))) return;
    sql::raise(sql::refuse(
        sql::Condition::feature_not_supported,
        R"(change feed "{}" has {}, which only a view with the option refresh can follow)",
        feed_.stream_->name,
        from.op == truncate ? "a truncation" : "updates or deletions without a key"));
  }

  void fill_rules(Chunk& chunk) {
    const size_t count = chunk.records.size();
    rules_.Reset();
    rows::VectorReader identities;
    rows::VectorReader copies;
    if (feed_.pinned_.rules.is_change_feed) identities.open(chunk.identities, count);
    if (feed_.dedupe_place_) copies.open(chunk.rows.data[*feed_.dedupe_place_], count);
    rows::Datum identity;
    for (size_t row = 0; row < count; ++row) {
      const sql_streams::SystemRow& from = chunk.records[row];
      std::optional<ByteView> key = keeps_latest_ ? from.record.key : std::nullopt;
      if (feed_.pinned_.rules.is_change_feed) {
        identities.read(row, identity);
        key = identity.is_null() ? std::nullopt : std::optional(identity.bytes());
        check_change(from, key.has_value());
      }
      std::array<rows::Datum, 5> cells{
          rows::Datum(sequence_++),
          key ? rows::Datum(encode(from.partition, *key)) : rows::Datum(),
          rows::Datum(int64_t{from.is_live() && !chunk.misfits.contains(row)}),
          {},
          rows::Datum(chunk.pieces[row]->stored.arrival.value)};
      if (feed_.dedupe_place_ && !copies.is_null(row)) {
        bytes_.clear();
        copies.append_key(row, bytes_);
        cells[std::to_underlying(circuits::RecordColumn::identity)] = rows::Datum(bytes_);
      }
      rows::append_row(cells, rules_);
    }
  }

  StreamFeed& feed_;
  const size_t part_;
  const bool keeps_latest_ = feed_.pinned_.rules.compacts || feed_.pinned_.rules.is_change_feed;
  RecordColumns columns_;
  duckdb::DataChunk rules_;
  int64_t sequence_ = 0;
  Bytes bytes_;
};

StreamFeed::StreamFeed(Workbench& bench, RunningView& view, size_t input)
    : bench_(bench),
      first_(view),
      pinned_(view.view->inputs[input]),
      reader_(bench, pinned_.rules, view.ledger.inputs[input].positions) {
  WEIR_ASSERT(try_adding(view, input));
  if (!pinned_.rules.dedupe_column.empty())
    dedupe_place_ = place_for(column_named(pinned_, dedupe_column_of(pinned_)));
}

StreamFeed::~StreamFeed() = default;

size_t StreamFeed::place_for(const View::Input::Column& column) {
  const size_t place =
      std::ranges::find(columns_, column.name, &rows::Field::name) - columns_.begin();
  if (place == columns_.size()) columns_.push_back(column);
  return place;
}

bool StreamFeed::try_adding(RunningView& view, size_t input) {
  const View::Input& pinned = view.view->inputs[input];
  if (pinned.relation != pinned_.relation || pinned.rules != pinned_.rules ||
      view.view->part_count != first_.view->part_count ||
      view.ledger.inputs[input].positions != reader_.positions) {
    return false;
  }
  std::vector<View::Input::Column> wanted;
  for (const std::string& name : view.plan().inputs[input].columns.names)
    wanted.push_back(column_named(pinned, name));
  if (!subscribers_.empty()) {
    const auto has = [this](const View::Input::Column& column) {
      return std::ranges::any_of(columns_, std::bind_front(is_same_column, std::cref(column)));
    };
    const auto clashes = [&](const View::Input::Column& column) {
      return !has(column) && std::ranges::contains(columns_, column.name, &rows::Field::name);
    };
    // A record that does not fit one view's column must not be kept from another. A declared stream
    // has none.
    const streams::StreamHandle stream =
        bench_.streams().find(bench_.caller(), StreamId(pinned.relation.value));
    const bool are_same = wanted.size() == columns_.size() && std::ranges::all_of(wanted, has);
    if (!are_same && (!stream || !stream->declaration || std::ranges::any_of(wanted, clashes)))
      return false;
  }
  std::vector<size_t> places;
  places.reserve(wanted.size());
  for (const View::Input::Column& column : wanted) places.push_back(place_for(column));
  subscribers_.push_back(std::make_unique<Subscriber>(view, input, std::move(places)));
  return true;
}

void StreamFeed::follow_stream() {
  const std::pair versions(bench_.streams().catalog_version(),
                           bench_.database().registry().change_count());
  if (followed_versions_ == versions) return;
  const streams::StreamHandle stream =
      bench_.streams().find(bench_.caller(), StreamId(pinned_.relation.value));
  if (!stream)
    sql::raise(sql::refuse(sql::Condition::undefined_table, R"(stream "{}" has been dropped)",
                           pinned_.name));
  if (rules_of(*stream) != pinned_.rules) {
    sql::raise(sql::refuse(sql::Condition::object_not_in_prerequisite_state,
                           R"(compact, dedupe or envelope has been changed on stream "{}")",
                           stream->name));
  }
  if (stream != stream_ || followed_versions_.value().second != versions.second) shares_.clear();
  stream_ = stream;
  followed_versions_ = versions;
}

void StreamFeed::push_pieces(const Round& round) {
  const size_t count = round.bytes < least_shared_bytes
                           ? 1
                           : std::min<size_t>(first_.view->part_count, round.pieces.size());
  while (shares_.size() < count) shares_.push_back(std::make_unique<Share>(*this, shares_.size()));
  std::vector<size_t> ends(count, round.pieces.size());
  size_t bytes = 0;
  for (size_t place = 0, part = 0; place < round.pieces.size() && part + 1 < count; ++place) {
    const size_t size = round.pieces[place].stored.bytes.size();
    if (bytes + size / 2 > round.bytes * (part + 1) / count) ends[part++] = place;
    bytes += size;
  }
  bench_.run_crew(count, [&](size_t part) {
    shares_[part]->push(
        std::span(round.pieces).first(ends[part]).subspan(part == 0 ? 0 : ends[part - 1]));
  });
  for (const auto& share : shares_) {
    for (const Misfit& misfit : std::exchange(share->misfits, {})) {
      const std::string event =
          misfit.value.empty()
              ? ""
              : workflows::show_undecoded(bench_.processor().machine(), {.value = misfit.value});
      for (const auto& subscriber : subscribers_)
        subscriber->view.note_fault(misfit.failure, event, misfit.origin);
    }
  }
}

bool StreamFeed::push_round(const streams::Cut& cut) {
  return first_.blaming([&] {
    follow_stream();
    const Round round = reader_.read(*stream_, cut);
    round_bytes_ = round.bytes;
    if (!round.pieces.empty()) push_pieces(round);
    for (const auto& subscriber : subscribers_) {
      for (const auto& [partition, offsets] : round.lost) {
        subscriber->view.note_fault(
            {sql::Condition::object_not_in_prerequisite_state,
             fmt::format("offsets {} to {} were removed, as by retention, before they were read",
                         offsets.first.value, offsets.end.value - 1)},
            "", {stream_->id, partition, offsets.first});
      }
      subscriber->end_round(*this, round);
    }
    return round.is_last;
  });
}

void StreamFeed::add_awaited(std::vector<streams::Awaited>& to) const {
  for (PartitionId partition; const Position& position : reader_.positions) {
    to.push_back({{stream_.get(), partition}, position.next});
    partition = partition + 1;
  }
}

bool StreamFeed::has_open_transactions() const {
  return std::ranges::any_of(reader_.positions,
                             [](const Position& one) { return !one.undecided.empty(); });
}

}  // namespace weir::views
