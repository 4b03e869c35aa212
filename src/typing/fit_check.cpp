#include "typing/fit_check.hpp"

#include <fmt/format.h>

#include <list>
#include <mutex>

#include "record/compression.hpp"
#include "schema/column.hpp"

namespace weir::typing {
namespace {

/// Making a check costs more than using it on a small batch, so those used last are kept.
class CheckPool {
 public:
  CheckPool(streams::Streams& streams, const registry::Service& registry)
      : streams_(streams), registry_(registry) {}

  Result<std::vector<streams::Misfit>> misfits(const catalog::Stream& stream,
                                               const record::Batch& batch, size_t most) {
    WEIR_LET(borrowed, borrow(stream));
    record::Decompressor decompressor;
    WEIR_LET(records,
             decompressor.records_of(batch, streams_.options().limits.max_decompressed_bytes));
    std::vector<streams::Misfit> found;
    Bytes padded;
    record::Record record;
    record::Cursor cursor(batch, records);
    for (int32_t index = 0; found.size() < most && cursor.next(record); ++index) {
      // A request's buffer may end with its last batch.
      if (records.end() - record.headers.begin() <
          static_cast<ptrdiff_t>(record::read_padding_bytes)) {
        copy_with_padding(record, padded);
      }
      if (auto fault = borrowed.front().check.fault(record))
        found.push_back({index, std::move(*fault)});
    }
    const std::scoped_lock lock(mutex_);
    idle_.splice(idle_.begin(), borrowed);
    if (idle_.size() > max_idle) idle_.pop_back();
    return found;
  }

 private:
  static constexpr size_t max_idle = 128;

  struct Kept {
    /// A stream gets a new one whenever it is altered or configured.
    catalog::DeclarationHandle declaration;
    FitCheck check;
  };

  static void copy_with_padding(record::Record& record, Bytes& to) {
    const size_t key_bytes = record.key.value_or("").size();
    to.assign(record.key.value_or("")).append(record.value.value_or(""));
    to.append(record::read_padding_bytes, '\0');
    if (record.key) record.key = ByteView(to).substr(0, key_bytes);
    if (record.value) record.value = ByteView(to).substr(key_bytes, record.value->size());
  }

  /// A list of one.
  Result<std::list<Kept>> borrow(const catalog::Stream& stream) {
    std::list<Kept> borrowed;
    {
      const std::scoped_lock lock(mutex_);
      const auto found = std::ranges::find(idle_, stream.declaration, &Kept::declaration);
      if (found != idle_.end()) borrowed.splice(borrowed.end(), idle_, found);
    }
    if (borrowed.empty()) {
      WEIR_LET(layout, layout_of(streams_, registry_, stream));
      borrowed.emplace_back(stream.declaration, FitCheck(layout, stream.config));
    }
    return borrowed;
  }

  streams::Streams& streams_;
  const registry::Service& registry_;
  std::mutex mutex_;
  std::list<Kept> idle_;
};

}  // namespace

FitCheck::FitCheck(const Layout& layout, const catalog::StreamConfig& config) {
  const bool is_feed = config.envelope != catalog::StreamConfig::Envelope::none;
  Layout strict = layout;
  // A change feed's envelope gains fields with each release of its writer.
  strict.options.is_strict = !is_feed;
  const std::span<const schema::Wanted> none;
  if (layout.key.definition != nullptr) keys_.emplace(strict, Part::key, none);
  if (layout.key.definition != nullptr && config.compacts) {
    key_frame_.assign(frame_bytes, '\0');
    store_big_endian(key_frame_.data() + 1, layout.key.id.value);
  }
  if (layout.value.definition == nullptr) return;
  values_.emplace(strict, Part::value, none);
  if (config.compacts || is_feed) return;
  const auto columns = layout.value.definition->columns();
  const auto required = std::ranges::find(columns, true, &schema::Column::is_required);
  if (required != columns.end()) required_ = &required->key;
}

std::optional<std::string> FitCheck::fault(const record::Record& record) {
  if (keys_) {
    if (const auto fault = keys_->read(record, 0)) return fmt::format("in its key, {}", *fault);
  }
  if (record.key && !record.key->starts_with(key_frame_)) {
    return fmt::format(
        "its key must start with the id of the stream's own key schema, {}, since a "
        "compacted stream tells keys apart by their bytes; set use.latest.version",
        load_big_endian<int32_t>(key_frame_.data() + 1));
  }
  if (!record.value && required_ != nullptr) {
    return fmt::format(R"(it has no value, and field "{}" is required)", *required_);
  }
  if (!values_) return std::nullopt;
  return values_->read(record, 0).transform([](ByteView fault) { return std::string(fault); });
}

streams::SchemaCheck make_schema_check(streams::Streams& streams,
                                       const registry::Service& registry) {
  return std::bind_front(&CheckPool::misfits, std::make_shared<CheckPool>(streams, registry));
}

}  // namespace weir::typing
