#include "circuits/exchange.hpp"

#include <crc32c/crc32c.h>

#include <algorithm>
#include "state/key_sort.hpp"

namespace weir::circuits {
namespace {

/// Room for more than this is given back after a step.
constexpr size_t max_idle_outbox_bytes = 4 * mib;

}  // namespace

Bytes at_time(ByteView prefix, int64_t time) {
  Bytes key(prefix);
  rows::append_key(rows::Datum(time), duckdb::LogicalType::BIGINT, false, key);
  return key;
}

size_t part_for(ByteView key, size_t part_count) {
  return part_count == 1 ? 0 : crc32c::Crc32c(key.data(), key.size()) % part_count;
}

Exchange::Exchange(Part& part, const Layout& layout, bool is_central)
    : part_(part),
      layout_(layout),
      codec_({layout.row_types().begin(), layout.row_types().end()}),
      outboxes_(is_central ? 1 : part.count) {}

void Exchange::add(const Batch& batch) {
  reader_.open(batch.rows);
  for (size_t place = 0; place < batch.size(); ++place) {
    const rows::RowView row = reader_.row(place);
    bytes_.clear();
    for (const size_t column : layout_.key)
      rows::append_key(row[column], layout_.types[column], false, bytes_);
    const auto key_size = static_cast<uint32_t>(bytes_.size());
    for (const auto& [column, is_descending, has_nulls_first] : layout_.sort) {
      if (has_nulls_first) bytes_ += row[column].is_null() == *has_nulls_first ? '\x01' : '\x02';
      rows::append_key(row[column], layout_.types[column], is_descending, bytes_);
    }
    const auto row_start = static_cast<uint32_t>(bytes_.size());
    codec_.encode(row.first(layout_.width), bytes_);
    add({bytes_, key_size, row_start, batch.weights[place],
         std::ranges::any_of(layout_.strict,
                             [&](size_t column) { return row[column].is_null(); })});
  }
}

void Exchange::add(const Change& change) {
  Outbox& outbox = outboxes_[part_for(change.key(), outboxes_.size())];
  outbox.bytes.append(change.bytes);
  outbox.changes.push_back(change);
  ++pending_;
  part_.hold(change.bytes.size() + 3 * sizeof change);
}

Changes Exchange::append_from(const Exchange& source) {
  if (part_.index >= source.outboxes_.size()) return gathered_;
  const Outbox& outbox = source.outboxes_[part_.index];
  const char* next = outbox.bytes.data();
  for (Change change : outbox.changes) {
    change.bytes = {next, change.bytes.size()};
    next += change.bytes.size();
    gathered_.push_back(change);
  }
  return gathered_;
}

Changes Exchange::consolidate() {
  std::vector<state::Headed<const Change*>> order;
  order.reserve(gathered_.size());
  for (const Change& change : gathered_) order.emplace_back(state::head_of(change.bytes), &change);
  state::sort_by_key(std::span(order), [](const Change* change) { return change->bytes; });
  std::vector<Change> merged;
  merged.reserve(order.size());
  for (const auto& [lead, change] : order) {
    if (merged.empty() || merged.back().bytes != change->bytes) {
      merged.push_back(*change);
    } else {
      merged.back().weight += change->weight;
      if (merged.back().weight == 0) merged.pop_back();
    }
  }
  gathered_ = std::move(merged);
  return gathered_;
}

void Exchange::reset() {
  for (Outbox& outbox : outboxes_) {
    if (outbox.bytes.size() + outbox.changes.size() * sizeof(Change) > max_idle_outbox_bytes) {
      std::ignore = std::exchange(outbox, Outbox());
    }
    outbox.bytes.clear();
    outbox.changes.clear();
  }
  pending_ = 0;
  gathered_ = std::vector<Change>();
}

}  // namespace weir::circuits
