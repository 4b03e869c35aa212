#include "avro/resolution.hpp"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "avro/wire.hpp"

namespace weir::avro {
namespace {

constexpr size_t max_objections = 100;

bool is_decimal(const Type& type) {
  return type.meaning == Meaning::decimal || type.meaning == Meaning::big_decimal;
}

bool kinds_match(Kind writer, Kind reader) {
  if (writer == Kind::bytes || writer == Kind::string) {
    return reader == Kind::bytes || reader == Kind::string;
  }
  return writer == reader || (writer >= Kind::int32 && writer < reader && reader <= Kind::float64);
}

bool names_match(const Type& writer, const Type& reader) {
  return writer.short_name() == reader.short_name() ||
         std::ranges::contains(reader.aliases, writer.name);
}

bool meanings_match(const Type& writer, const Type& reader) {
  if (writer.meaning == reader.meaning) return true;
  if (is_decimal(writer)) {
    return is_decimal(reader) || (reader.meaning == Meaning::plain && reader.kind == writer.kind);
  }
  return writer.meaning == Meaning::plain || reader.meaning == Meaning::plain ||
         (writer.meaning == Meaning::date && reader.meaning == Meaning::local_timestamp);
}

/// Whether some values of a matching scalar are too large or too fine for the reader's column.
bool is_narrowed(const Type& writer, const Type& reader) {
  if (is_decimal(writer) && reader.meaning == Meaning::decimal) {
    return writer.meaning == Meaning::big_decimal || reader.scale < writer.scale ||
           reader.precision - reader.scale < writer.precision - writer.scale;
  }
  if (writer.meaning != Meaning::plain) {
    return reader.meaning != Meaning::plain && writer.unit_ns % reader.column_unit_ns != 0;
  }
  return reader.meaning == Meaning::plain && reader.is_integer() &&
         (writer.least < reader.least || writer.greatest > reader.greatest);
}

/// Works through a queue, since the pairs of two recursive schemas can chain further than a stack.
class CompatibilityCheck {
 public:
  std::vector<std::string> run(const Type& writer, const Type& reader) && {
    visit(writer, reader, nullptr);
    size_t steps = 0;
    for (; current_ < pairs_.size() && objections_.size() < max_objections; ++current_) {
      const Pair pair = pairs_[current_];
      steps += resolution_steps(*pair.writer, *pair.reader);
      if (steps > max_resolution_steps) return {"the schemas are too intricate to compare"};
      compare(*pair.writer, *pair.reader);
    }
    return std::move(objections_);
  }

 private:
  struct Pair {
    const Type* writer;
    const Type* reader;
    /// The pair that led here, and the reader's field through which it did, if any.
    size_t parent;
    const Field* field;
  };

  void visit(const Type& writer, const Type& reader, const Field* field) {
    // Scalars are shared, and each of their uses deserves an objection of its own.
    if (reader.kind == Kind::record && !seen_.emplace(&writer, &reader).second) return;
    pairs_.push_back({&writer, &reader, current_, field});
  }

  void object(ByteView reason, const Field* field = nullptr) {
    if (objections_.size() == max_objections) return;
    Fault fault;
    fault.set(reason);
    if (field != nullptr) fault.in_field(field->key());
    for (size_t place = current_; place != 0; place = pairs_[place].parent) {
      if (pairs_[place].field != nullptr) fault.in_field(pairs_[place].field->key());
    }
    objections_.push_back(fault.message());
  }

  void compare(const Type& writer, const Type& reader) {
    if (writer.kind == Kind::choice) {
      for (const Type* branch : writer.parts) visit(*branch, reader, nullptr);
    } else if (reader.kind == Kind::choice) {
      const std::optional<size_t> branch = find_branch(writer, reader);
      if (!branch) return object(mismatch(writer, reader));
      visit(writer, *reader.parts[*branch], nullptr);
    } else if (!matches(writer, reader)) {
      object(mismatch(writer, reader));
    } else if (reader.kind == Kind::record) {
      compare_fields(writer, reader);
    } else if (!reader.is_scalar()) {
      visit(*writer.parts[0], *reader.parts[0], nullptr);
    } else if (is_narrowed(writer, reader)) {
      object(absl::StrCat("the reader's ", reader.label(),
                          " cannot hold every value of the writer's ", writer.label()));
    } else {
      for (const std::string& symbol : writer.symbols) {
        if (match_symbol(symbol, reader)) continue;
        object(absl::StrCat("the reader's ", reader.label(), " lacks the writer's symbol ", symbol,
                            " and has no default"));
      }
    }
  }

  void compare_fields(const Type& writer, const Type& reader) {
    const std::vector<std::optional<size_t>> sources = match_fields(writer, reader);
    for (size_t index = 0; index < sources.size(); ++index) {
      const Field& field = reader.fields[index];
      if (sources[index]) {
        visit(*writer.fields[*sources[index]].type, *field.type, &field);
      } else if (!field.default_value) {
        object("the writer lacks it, and the reader gives it no default", &field);
      }
    }
  }

  std::vector<Pair> pairs_;
  size_t current_ = 0;
  absl::flat_hash_set<std::pair<const Type*, const Type*>> seen_;
  std::vector<std::string> objections_;
};

}  // namespace

bool matches(const Type& writer, const Type& reader) {
  return kinds_match(writer.kind, reader.kind) && writer.fixed_bytes == reader.fixed_bytes &&
         (!reader.is_named() || names_match(writer, reader)) && meanings_match(writer, reader);
}

std::optional<size_t> find_branch(const Type& writer, const Type& reader) {
  std::optional<size_t> best;
  for (size_t index = 0; index < reader.parts.size(); ++index) {
    const Type& branch = *reader.parts[index];
    if (!matches(writer, branch)) continue;
    if (branch.kind == writer.kind && branch.name == writer.name) return index;
    if (!best) best = index;
  }
  return best;
}

std::string mismatch(const Type& writer, const Type& reader) {
  if (reader.kind == Kind::choice) {
    return "the reader's union has no branch for the writer's " + writer.label();
  }
  const bool is_renamed = writer.kind == reader.kind && !names_match(writer, reader);
  return absl::StrCat("the writer's ", writer.label(), " cannot be read as ", reader.label(),
                      is_renamed ? ", which has no alias for that name" : "");
}

size_t resolution_steps(const Type& writer, const Type& reader) {
  size_t steps = 1 + writer.fields.size() + writer.symbols.size() + writer.parts.size();
  if (writer.kind == Kind::choice) return steps;
  steps += reader.aliases.size();
  for (const Type* part : reader.parts) steps += 1 + part->aliases.size();
  for (const Field& field : reader.fields) steps += 1 + field.aliases.size();
  return steps;
}

std::vector<std::optional<size_t>> match_fields(const Type& writer, const Type& reader) {
  std::vector<std::optional<size_t>> sources(reader.fields.size());
  std::vector<bool> is_taken(writer.fields.size());
  const auto take = [&](size_t index, const std::string& name) {
    const auto place = writer.places.find(name);
    if (sources[index] || place == writer.places.end() || is_taken[place->second]) return;
    sources[index] = place->second;
    is_taken[place->second] = true;
  };
  // Aliases come first: a renamed field keeps its values even if a new one has taken its old name.
  for (size_t index = 0; index < sources.size(); ++index) {
    const Field& field = reader.fields[index];
    if (writer.places.contains(field.name)) continue;
    for (const std::string& alias : field.aliases) take(index, alias);
  }
  for (size_t index = 0; index < sources.size(); ++index) take(index, reader.fields[index].name);
  return sources;
}

std::optional<size_t> match_symbol(const std::string& symbol, const Type& reader) {
  const auto place = reader.places.find(symbol);
  return place != reader.places.end() ? place->second : reader.default_symbol;
}

std::vector<std::string> find_objections(const Type& writer, const Type& reader) {
  return CompatibilityCheck().run(writer, reader);
}

}  // namespace weir::avro
