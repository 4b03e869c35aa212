#pragma once

#include <deque>

#include "avro/type.hpp"
#include "schema/sink.hpp"

namespace weir::avro {

struct Step;

/// A field of a record, in the order in which it is read.
struct Member {
  const Step* step = nullptr;
  /// The reader's, or the writer's if the reader has dropped it.
  const Field* field = nullptr;
};

/// How to read one of the writer's values, and where it goes.
struct Step {
  enum class Action : uint8_t {
    /// The common scalars, which need little conversion.
    null,
    boolean,
    integer,
    float64,
    text,
    /// The others, and every scalar that is rendered.
    scalar,
    symbol,
    record,
    array,
    map,
    /// The writer has a union, and `parts` has a step for each branch.
    choice,
    /// The reader has a union that is a struct, and `parts[0]` fills one of its fields.
    variant,
    /// Renders `parts[0]` into a JSON column.
    document,
    /// The types do not resolve, which is a fault only if such a value is met.
    refusal,
  };

  Action action = Action::refusal;
  /// The value is appended to the JSON that is being rendered.
  bool is_rendered = false;
  /// Of an integer: the bytes that its column gives it, the bounds of what the writer may have
  /// encoded, and the factor that brings that to the column's unit.
  uint8_t width = 0;
  int64_t least = 0;
  int64_t greatest = 0;
  int64_t factor = 1;
  /// Null if the value is rendered or only checked.
  schema::Sink* sink = nullptr;

  /// Also an array's item, or a map's key and value.
  std::vector<const Step*> parts;
  std::vector<Member> members;
  /// The reader's fields that the writer lacks. Each reads its default, and has no step if there is
  /// none.
  std::vector<Member> defaults;
  /// For each of the writer's symbols, the reader's, or null.
  std::vector<const std::string*> symbols;
  /// Of a record: how many values it stands for, defaults among them.
  size_t cost = 0;

  const Type* writer = nullptr;
  /// Null if the reader has dropped the field, whose bytes are then only measured.
  const Type* reader = nullptr;
  std::string refusal;
};

/// Compiles the resolution of writers' types to a reader's, for one choice of wanted columns.
class Program {
 public:
  /// The step lasts as long as the program. `sink` is null if nothing is wanted, and is only a
  /// token if the fields of `reader` are the `columns`.
  const Step& compile(const Type& writer, const Type& reader, schema::Sink* sink,
                      schema::Sinks* columns = nullptr);

 private:
  /// Makes a step that is filled in later, since types can recur.
  const Step* plan(const Type& writer, const Type* reader, schema::Sink* sink, bool is_rendered);
  void fill(Step& step);
  void fill_branch(Step& step);
  void fill_record(Step& step);
  void fill_collection(Step& step);
  schema::Sink* part_of(const Step& step, size_t index);

  std::deque<Step> steps_;
  absl::flat_hash_map<std::tuple<const Type*, const Type*, schema::Sink*, bool>, Step*> planned_;
  schema::Sink* root_ = nullptr;
  schema::Sinks* columns_ = nullptr;
};

}  // namespace weir::avro
