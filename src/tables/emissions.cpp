#include "tables/emissions.hpp"

#include <algorithm>

#include "dialect/duckdb_errors.hpp"
#include "ingest/partitioned_batches.hpp"
#include "rows/vectors.hpp"

namespace weir::tables {
namespace {

/// More than this is given back when a transaction ends.
constexpr size_t kept_event_bytes = 4 * mib;

template <typename T>
T accepted(std::expected<T, ingest::Refusal> outcome) {
  if (!outcome) sql::raise(to_failure(outcome.error()));
  if constexpr (!std::is_void_v<T>) return *outcome;
}

}  // namespace

sql::Failure to_failure(const ingest::Refusal& refusal) {
  switch (refusal.cause) {
    using enum ingest::Refusal::Cause;
    case null_value:
    case missing_key:
      return {sql::Condition::not_null_violation, refusal.message};
    case too_large:
      return {sql::Condition::program_limit_exceeded, refusal.message};
    case bad_partition:
      return {sql::Condition::invalid_parameter_value, refusal.message};
    case unfit_value:
      return {sql::Condition::check_violation, refusal.message};
  }
  std::unreachable();
}

/// A refusal must come at once, so each row is encoded by itself. Starting a chunk would cost far
/// more than that, so one chunk of one row is overwritten where it can be.
struct Outlet::Encoder {
  Encoder(streams::Streams& streams, const Outlet& outlet)
      : encoder(streams, outlet.stream, outlet.layout, Timestamp(), outlet.key_fields),
        has_nested(std::ranges::any_of(outlet.types, &duckdb::LogicalType::IsNested)) {
    if (outlet.types.empty()) return;
    chunk.Initialize(duckdb::Allocator::DefaultAllocator(),
                     duckdb::vector<duckdb::LogicalType>(outlet.types.begin(), outlet.types.end()),
                     1);
  }

  void overwrite(rows::RowView row) {
    for (size_t index = 0; index < row.size(); ++index) {
      duckdb::Vector& vector = chunk.data[index];
      const rows::Datum& value = row[index];
      *duckdb::FlatVector::Validity(vector).GetData() = value.is_null() ? 0 : 1;
      if (value.is_null()) continue;
      if (vector.GetType().InternalType() == duckdb::PhysicalType::VARCHAR) {
        *reinterpret_cast<duckdb::string_t*>(vector.GetData()) =
            duckdb::string_t(value.bytes().data(), static_cast<uint32_t>(value.bytes().size()));
      } else {
        rows::write(value, vector, 0);
      }
    }
  }

  void start_anew(std::span<const ingest::Input> inputs, rows::RowView row) {
    chunk.Reset();
    for (size_t index = 0; index < row.size(); ++index) {
      // The encoders keep the address of the mask, so it must exist before the first NULL.
      duckdb::FlatVector::Validity(chunk.data[index]).Initialize(1);
      rows::write(row[index], chunk.data[index], 0);
    }
    chunk.SetCardinality(1);
    accepted(encoder.begin(inputs, chunk));
    can_overwrite = !has_nested && encoder.reads_in_place();
  }

  ingest::RowEncoder encoder;
  const bool has_nested;
  duckdb::DataChunk chunk;
  bool can_overwrite = false;
};

struct Emissions::State {
  /// Within `bytes`.
  struct Extent {
    size_t start = 0;
    /// Negative for null.
    int64_t length = -1;
  };
  struct Event {
    /// Among `destinations`.
    size_t destination = 0;
    Timestamp timestamp;
    std::optional<PartitionId> partition;
    Extent key;
    Extent value;
    /// Among `headers`. They end where the next event's begin.
    size_t first_header = 0;
  };
  struct Header {
    Extent key;
    Extent value;
  };

  Extent keep(std::optional<ByteView> part) {
    const Extent extent{bytes.size(), part ? std::ssize(*part) : -1};
    if (part) bytes.append(*part);
    return extent;
  }

  [[nodiscard]] std::optional<ByteView> view(Extent extent) const {
    if (extent.length < 0) return std::nullopt;
    return ByteView(bytes.data() + extent.start, extent.length);
  }

  /// A stream that changes during the transaction keeps its place, and so its order.
  size_t place_of(const streams::StreamHandle& stream) {
    for (size_t place = 0; place < destinations.size(); ++place) {
      if (destinations[place]->id != stream->id) continue;
      if (destinations[place] != stream) destinations[place] = stream;
      return place;
    }
    destinations.push_back(stream);
    return destinations.size() - 1;
  }

  ingest::NewRecord record_of(size_t index, std::vector<record::Header>& listed) const {
    const Event& event = events[index];
    const size_t end = index + 1 < events.size() ? events[index + 1].first_header : headers.size();
    listed.clear();
    for (size_t header = event.first_header; header < end; ++header) {
      listed.push_back({*view(headers[header].key), view(headers[header].value)});
    }
    return {event.timestamp, view(event.key), view(event.value), listed, event.partition};
  }

  [[nodiscard]] std::vector<commits::Events> make_batches(std::optional<StreamId> only) const {
    std::vector<ingest::PartitionedBatches> batches;
    batches.reserve(destinations.size());
    for (const auto& stream : destinations) batches.emplace_back(streams, stream);
    std::vector<record::Header> listed;
    for (size_t index = 0; index < events.size(); ++index) {
      const size_t place = events[index].destination;
      if (!only || destinations[place]->id == *only)
        accepted(batches[place].add(record_of(index, listed)));
    }
    std::vector<commits::Events> made;
    for (size_t place = 0; place < batches.size(); ++place) {
      for (ingest::Encoded& encoded : batches[place].take(true))
        made.push_back({destinations[place], encoded.partition, std::move(encoded.batch)});
    }
    return made;
  }

  streams::Streams& streams;
  const size_t max_bytes = streams.memory().capacity_bytes() / 8;
  std::vector<streams::StreamHandle> destinations;
  std::vector<Event> events;
  std::vector<Header> headers;
  Bytes bytes;
};

Emissions::Emissions(streams::Streams& streams) : state_(std::make_unique<State>(streams)) {}

Emissions::~Emissions() = default;

void Emissions::add(const std::shared_ptr<const Outlet>& outlet, rows::RowView row, Timestamp now) {
  State& state = *state_;
  if (size_bytes() > state.max_bytes) {
    sql::raise(
        sql::Failure{sql::Condition::out_of_memory,
                     "the events of one transaction can take an eighth of the memory at most",
                     "Write them in several transactions, or raise --memory."});
  }
  if (!outlet->encoder) outlet->encoder = std::make_shared<Outlet::Encoder>(state.streams, *outlet);
  Outlet::Encoder& encoder = *outlet->encoder;
  if (encoder.can_overwrite) {
    encoder.overwrite(row);
  } else {
    encoder.start_anew(outlet->inputs, row);
  }
  const ingest::NewRecord record = accepted(encoder.encoder.encode(0, now));
  state.events.push_back({state.place_of(outlet->stream), record.timestamp, record.partition,
                          state.keep(record.key), state.keep(record.value), state.headers.size()});
  for (const auto& [key, value] : record.headers) {
    state.headers.push_back({state.keep(key), state.keep(value)});
  }
}

size_t Emissions::count() const { return state_->events.size(); }

size_t Emissions::count(StreamId stream) const {
  return std::ranges::count(state_->events, stream, [this](const State::Event& event) {
    return state_->destinations[event.destination]->id;
  });
}

size_t Emissions::size_bytes() const {
  return state_->bytes.size() + state_->events.size() * sizeof(State::Event) +
         state_->headers.size() * sizeof(State::Header);
}

void Emissions::truncate(size_t kept) {
  State& state = *state_;
  if (kept >= state.events.size()) return;
  const bool is_large = size_bytes() > kept_event_bytes;
  state.bytes.resize(state.events[kept].key.start);
  state.headers.resize(state.events[kept].first_header);
  state.events.resize(kept);
  if (kept > 0) return;
  state.destinations.clear();
  if (!is_large) return;
  state.bytes.shrink_to_fit();
  state.headers.shrink_to_fit();
  state.events.shrink_to_fit();
}

std::vector<commits::Events> Emissions::take() {
  std::vector<commits::Events> taken = state_->make_batches(std::nullopt);
  truncate(0);
  return taken;
}

std::vector<commits::Events> Emissions::peek(StreamId stream) const {
  return state_->make_batches(stream);
}

}  // namespace weir::tables
