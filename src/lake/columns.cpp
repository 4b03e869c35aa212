#include "lake/columns.hpp"

#include <algorithm>
#include <map>

#include "base/encoding.hpp"
#include "lake/additions.hpp"
#include "lake/vectors.hpp"

namespace weir::lake {
namespace {

using typing::Part;

/// The place of a Protobuf message among those at the top of its file, or -1 if it is nested.
int32_t message_of(const typing::Side& side) {
  if (side.definition == nullptr || !side.definition->has_selections()) return 0;
  for (int32_t index = 0;; ++index) {
    // A payload starts with the length of the path to its message, and the path.
    const auto* const selected = side.definition->select(*side.definition, encode(1, index));
    if (selected == side.definition) return index;
    if (selected == nullptr) return -1;
  }
}

Decoding decoding_of(const catalog::Stream& stream, const Columns& columns, const Limits& limits) {
  const typing::Layout& layout = columns.layout;
  Decoding decoding{.value_schema = layout.value.id.value,
                    .key_schema = layout.key.id.value,
                    .value_message = message_of(layout.value),
                    .key_message = message_of(layout.key),
                    .timestamp_unit_ns = layout.options.timestamp_unit_ns,
                    .max_nesting = limits.max_nesting,
                    .is_declared = stream.declaration != nullptr,
                    .is_change_feed = columns.is_change_feed};
  if (layout.value.definition == nullptr) {
    decoding.overflowed = columns.overflowed;
    for (const auto& [key, name, is_struct] : columns.spellings) {
      if (key != name) decoding.respellings.emplace_back(key).append(1, '\0').append(name);
    }
    std::ranges::sort(decoding.respellings);
  }
  if (stream.declaration) {
    for (const auto& [key, expression] : stream.declaration->defaults) {
      if (expression.empty()) decoding.retired_keys.push_back(key);
    }
  }
  return decoding;
}

/// Whether Iceberg reads one as the other, and a declared stream's values stay the same. They do
/// not from REAL to DOUBLE, as the text `0.1` shows.
bool is_promotion(const Field& from, const Field& to) {
  if (from.kind == Kind::int32) return to.kind == Kind::int32 || to.kind == Kind::int64;
  if (from.kind == Kind::int64) return to.kind == Kind::int64;
  return from.kind == Kind::decimal && to.kind == Kind::decimal && from.scale == to.scale &&
         from.precision <= to.precision;
}

/// Works out one step from a schema to the next.
class Evolution {
 public:
  Evolution(const Schema& earlier, const Columns& columns, Decoding decoding)
      : earlier_(earlier), columns_(columns), next_(earlier) {
    ++next_.version;
    next_.columns.clear();
    next_.decoding = std::move(decoding);
    for (const Field& column : earlier.columns) {
      unmatched_.emplace(std::pair(column.is_of_key, ByteView(column.key)), &column);
    }
  }

  Schema run() && {
    for (const Column& column : columns_.columns) add(column);
    if (next_.columns == earlier_.columns && next_.decoding == earlier_.decoding) return earlier_;
    if (!unmatched_.empty()) next_.complete_since = next_.version;
    if (next_.decoding.value_schema != earlier_.decoding.value_schema) {
      next_.decoded_alike_since = next_.version;
    }
    if (!keeps_files()) next_.usable_since = next_.version;
    return std::move(next_);
  }

 private:
  [[nodiscard]] bool is_inferred() const { return columns_.layout.value.definition == nullptr; }
  [[nodiscard]] bool is_protobuf() const {
    return !is_inferred() && columns_.layout.value.definition->format() == schema::Format::protobuf;
  }

  [[nodiscard]] bool keeps_files() const {
    const Decoding& before = earlier_.decoding;
    const Decoding& after = next_.decoding;
    const auto fixed = [](const Decoding& one) {
      return std::tuple(one.value_schema == 0, one.key_schema, one.value_message, one.key_message,
                        one.timestamp_unit_ns, one.max_nesting, one.is_declared,
                        one.is_change_feed);
    };
    // What a change event's row shows depends on its other columns.
    if (earlier_.columns.empty() || is_disrupted_ || fixed(before) != fixed(after) ||
        after.is_change_feed) {
      return false;
    }
    if (is_inferred()) return std::ranges::includes(after.respellings, before.respellings);
    if (after.is_declared || before.value_schema == after.value_schema) return true;
    const typing::Layout& layout = columns_.layout;
    const auto definition =
        layout.registry->definition(layout.tenant, registry::SchemaId(before.value_schema));
    return definition && after.value_message == 0 &&
           only_adds_columns(**definition, *layout.value.definition);
  }

  const Field* take_earlier(const Column& column) {
    const bool is_of_key = column.part == Part::key;
    auto found = unmatched_.extract({is_of_key, column.key});
    for (const std::string& key : column.former_keys) {
      if (!found && next_.decoding.is_declared) found = unmatched_.extract({is_of_key, key});
    }
    return found ? found.mapped() : nullptr;
  }

  void add(const Column& column) {
    const Field fresh =
        stored_as(column.name, column.type, is_inferred() && column.part == Part::value);
    Field field = fresh;
    const std::string fallback = column.fallback.IsNull() ? "" : column.fallback.ToString() + ";";
    const Field* const before = take_earlier(column);
    if (before == nullptr) {
      field.known_since = is_null_in_files(column) ? 0 : next_.version;
      // A key's faults count only once it has a column. A retired key is that of a reader which
      // looked the stream up before the earlier schema's change.
      is_disrupted_ |= column.part == Part::key ||
                       std::ranges::contains(earlier_.decoding.retired_keys, column.key);
    } else if (carry_ids(*before, field)) {
      field.known_since = before->fallback == fallback ? before->known_since : next_.version;
      if (before->name != field.name) next_.complete_since = next_.version;
    } else {
      field = fresh;
      field.known_since = next_.version;
    }
    field.key = column.key;
    field.fallback = fallback;
    field.is_of_key = column.part == Part::key;
    give_ids(field);
    next_.columns.push_back(std::move(field));
  }

  [[nodiscard]] bool is_null_in_files(const Column& column) const {
    if (is_inferred()) return !earlier_.decoding.overflowed;
    const bool is_repeated = column.type.InternalType() == duckdb::PhysicalType::LIST;
    return column.fallback.IsNull() && !column.is_required && !(is_protobuf() && is_repeated);
  }

  /// Gives `field` the ids of `before`, but for the parts that are NULL in all of its values. False
  /// if those values do not tell the field's.
  bool carry_ids(const Field& before, Field& field) const {
    if (before.sql_type != field.sql_type && before.sql_type == always_null_) return true;
    field.id = before.id;
    if (before.sql_type != field.sql_type) {
      return next_.decoding.is_declared && is_promotion(before, field);
    }
    if (before.kind != field.kind) return false;
    size_t carried = 0;
    for (Field& child : field.children) {
      const auto found = std::ranges::find(before.children, child.name, &Field::name);
      if (found == before.children.end()) continue;
      if (!carry_ids(*found, child)) return false;
      ++carried;
    }
    return carried == before.children.size() &&
           (carried == field.children.size() || !is_protobuf());
  }

  void give_ids(Field& field) {
    if (field.id == 0) field.id = next_.next_id++;
    for (Field& child : field.children) give_ids(child);
  }

  const std::string always_null_ = duckdb::LogicalType(duckdb::LogicalType::SQLNULL).ToString();
  const Schema& earlier_;
  const Columns& columns_;
  Schema next_;
  std::map<std::pair<bool, ByteView>, const Field*> unmatched_;
  bool is_disrupted_ = false;
};

}  // namespace

Schema evolve(const Schema& earlier, const catalog::Stream& stream, const Columns& columns,
              const Limits& limits) {
  return Evolution(earlier, columns, decoding_of(stream, columns, limits)).run();
}

}  // namespace weir::lake
