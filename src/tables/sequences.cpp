#include "tables/sequences.hpp"

#include <algorithm>

#include "dialect/duckdb_errors.hpp"
#include "dialect/pg_catalog.hpp"
#include "tables/transaction.hpp"

namespace weir::tables {
namespace {

/// A counter stands before its next value, and may have to stand outside the range of 64 bits. It
/// then wraps round, to where no value of the sequence is, unless the sequence has nearly all.
int64_t position_before(int64_t value, const Sequence& sequence) {
  return static_cast<int64_t>(static_cast<uint64_t>(value) -
                              static_cast<uint64_t>(sequence.increment));
}

int64_t value_after(int64_t last, const Sequence& sequence) {
  const auto holds = [&](int64_t value) {
    return value >= sequence.least && value <= sequence.greatest;
  };
  int64_t next = 0;
  const bool has_wrapped = __builtin_add_overflow(last, sequence.increment, &next);
  if (holds(next) && !(has_wrapped && holds(last))) return next;
  const bool rises = sequence.increment > 0;
  if (sequence.cycles) return rises ? sequence.least : sequence.greatest;
  sql::raise(sql::refuse(sql::Condition::sequence_generator_limit_exceeded,
                         R"(nextval: reached {} value of sequence "{}" ({}))",
                         rises ? "maximum" : "minimum", sequence.name,
                         rises ? sequence.greatest : sequence.least));
}

template <typename Find>
auto find_written(std::string_view text, std::span<const std::string> search_path, Find find) {
  const std::optional<sql::WrittenName> written = sql::read_relation_name(text);
  if (!written) sql::raise(sql::refuse(sql::Condition::invalid_name, "invalid name syntax"));
  if (written->schema) search_path = {&*written->schema, 1};
  decltype(find("", "")) found;
  for (const std::string& schema : search_path) {
    found = find(schema, written->name);
    if (found) break;
  }
  return found;
}

}  // namespace

SequenceHandle sequence_named(const Definitions& definitions, std::string_view text,
                              std::span<const std::string> search_path) {
  SequenceHandle found = find_written(text, search_path, [&](auto&& schema, auto&& name) {
    return definitions.find_sequence(schema, name);
  });
  if (found) return found;
  sql::raise(
      sql::refuse(sql::Condition::undefined_table, R"(relation "{:.300}" does not exist)", text));
}

int64_t next_value(Transaction& transaction, const Sequence& sequence) {
  transaction.check_writable("nextval()");
  const int64_t value =
      transaction.database().store().update_counter(sequence.id, [&](std::optional<int64_t> last) {
        return last ? value_after(*last, sequence) : sequence.start;
      });
  transaction.sequence_values[sequence.id] = value;
  transaction.last_sequence_value = value;
  return value;
}

int64_t current_value(Transaction& transaction, const Sequence& sequence) {
  const auto found = transaction.sequence_values.find(sequence.id);
  if (found != transaction.sequence_values.end()) return found->second;
  sql::raise(sql::refuse(sql::Condition::object_not_in_prerequisite_state,
                         R"(currval of sequence "{}" is not yet defined in this session)",
                         sequence.name));
}

int64_t last_value(Transaction& transaction) {
  if (transaction.last_sequence_value) return *transaction.last_sequence_value;
  sql::raise(sql::refuse(sql::Condition::object_not_in_prerequisite_state,
                         "lastval is not yet defined in this session"));
}

void set_value(Transaction& transaction, const Sequence& sequence, int64_t value, bool is_called) {
  transaction.check_writable("setval()");
  if (value < sequence.least || value > sequence.greatest) {
    sql::raise(sql::refuse(sql::Condition::numeric_value_out_of_range,
                           R"(setval: value {} is out of bounds for sequence "{}" ({}..{}))", value,
                           sequence.name, sequence.least, sequence.greatest));
  }
  const int64_t position = is_called ? value : position_before(value, sequence);
  transaction.database().store().update_counter(sequence.id,
                                                [&](std::optional<int64_t>) { return position; });
  if (is_called) transaction.sequence_values[sequence.id] = value;
}

std::optional<std::string> serial_sequence(const Definitions& definitions, std::string_view table,
                                           std::string_view column,
                                           std::span<const std::string> search_path) {
  const TableHandle owner = find_written(table, search_path, [&](auto&& schema, auto&& name) {
    return definitions.find_table(schema, name);
  });
  if (!owner) return std::nullopt;
  if (!std::ranges::contains(owner->columns, column, &Column::name)) {
    sql::raise(sql::refuse(sql::Condition::undefined_column,
                           R"(column "{:.300}" of relation "{}" does not exist)", column,
                           owner->name));
  }
  for (const auto& [id, sequence] : definitions.sequences) {
    if (sequence->owner != owner->id || sequence->owner_column != column) continue;
    return sql::quote_identifier(sequence->schema) + "." + sql::quote_identifier(sequence->name);
  }
  return std::nullopt;
}

}  // namespace weir::tables
