#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rows/type.hpp"
#include "state/ids.hpp"

/// Tables and what goes with them, on keyed state.
namespace weir::tables {

/// Of a table, an index, a sequence, a routine or a trigger. It also names a space and a counter,
/// for the object's own use.
using ObjectId = state::SpaceId;

/// The spaces of the server's own state.
namespace own_space {
/// Its counter gives out the ids.
constexpr state::SpaceId definitions(1);
/// The workflows have those from here up to `first_id`.
constexpr state::SpaceId workflows(16);
constexpr state::SpaceId first_id(1024);
}  // namespace own_space

/// A table or a stream.
struct RelationId {
  bool is_stream = false;
  uint64_t value = 0;

  friend auto operator<=>(const RelationId&, const RelationId&) = default;
};

/// Names are stored as PostgreSQL folds them. Expressions are stored as SQL text.
struct Named {
  ObjectId id;
  std::string schema;
  std::string name;
  std::string comment;
};

struct Column : rows::Field {
  enum class Generation : uint8_t { none, identity_by_default, identity_always, stored };

  bool is_not_null = false;
  /// Empty for NULL. A serial or identity column's calls `nextval`, and a stored column's is its
  /// formula.
  std::string default_expression;
  Generation generation = Generation::none;
  std::string comment;
};

struct Index {
  struct Part {
    /// Absent for an expression.
    std::optional<size_t> column;
    std::string expression;
    bool is_descending = false;
  };

  ObjectId id;
  std::string name;
  /// Where its entries are. Those of the primary key are the rows.
  state::SpaceId space;
  std::vector<Part> parts;
  bool is_unique = false;
  bool are_nulls_distinct = true;
  /// It was written as PRIMARY KEY or UNIQUE.
  bool is_constraint = false;
  /// Of a partial index.
  std::string predicate;
  std::string comment;
};

struct Check {
  std::string name;
  std::string expression;
};

struct ForeignKey {
  enum class Action : uint8_t { no_action, restrict, cascade, set_null, set_default };

  std::string name;
  std::vector<size_t> columns;
  ObjectId parent;
  /// Those of a unique index of the parent, each beside its column here.
  std::vector<size_t> parent_columns;
  Action on_delete = Action::no_action;
  Action on_update = Action::no_action;
};

/// What makes a table a window. It has the stream's columns, and no primary key.
struct Window {
  StreamId stream;
  /// Absent if it counts rows. Otherwise the time's column, and the sizes are in microseconds.
  std::optional<size_t> time_column;
  int64_t size = 0;
  int64_t slide = 0;
  /// For its frame, and for the list of its rows by time.
  state::SpaceId frame_space;
};

struct Table : Named {
  /// A table without a primary key has one more, `_row`, a BIGINT from the table's counter. It
  /// comes last, and `*` leaves it out.
  std::vector<Column> columns;
  bool has_hidden_key = false;
  /// The primary key comes first.
  std::vector<Index> indexes;
  std::vector<Check> checks;
  std::vector<ForeignKey> foreign_keys;
  /// Where it lives unless it is partitioned.
  state::LaneId lane;
  /// The columns of PARTITION BY HASH. Every unique index has them.
  std::vector<size_t> partition_key;
  /// The stream of its changes.
  std::optional<StreamId> published_as;
  std::optional<Window> window;

  [[nodiscard]] size_t visible_count() const { return columns.size() - (has_hidden_key ? 1 : 0); }
  [[nodiscard]] RelationId relation() const { return {false, id.value}; }
};

/// Its counter is the last value given.
struct Sequence : Named {
  int64_t start = 1;
  int64_t increment = 1;
  int64_t least = 1;
  int64_t greatest = INT64_MAX;
  bool cycles = false;
  /// The table and column that it goes with.
  std::optional<ObjectId> owner;
  std::string owner_column;
  /// `smallint`, `integer` or `bigint`.
  std::string type = "bigint";
};

/// A function or a procedure.
struct Routine : Named {
  enum class Language : uint8_t { plpgsql, sql };
  enum class Returns : uint8_t { nothing, value, set, trigger };
  enum class Volatility : uint8_t { immutable, stable, is_volatile };
  struct Parameter : rows::Field {
    enum class Mode : uint8_t { in, inout };
    Mode mode = Mode::in;
    std::string default_expression;
  };

  bool is_procedure = false;
  Language language = Language::plpgsql;
  /// The IN and INOUT ones. A name may be empty.
  std::vector<Parameter> inputs;
  /// For a procedure, whose CALL also has an argument for each OUT parameter: which are inputs.
  std::vector<bool> argument_is_input;
  Returns returns = Returns::nothing;
  /// The columns of what it gives: its OUT and INOUT parameters, those of RETURNS TABLE or of a
  /// table's row type, or else one that has no name.
  std::vector<rows::Field> outputs;
  /// Whether the outputs are variables of the body.
  bool are_outputs_variables = false;
  bool is_strict = false;
  Volatility volatility = Volatility::is_volatile;
  std::string body;
  /// The names in the body are looked up here, whoever calls it.
  std::vector<std::string> search_path;
};

enum class Operation : uint8_t { insert = 1, update = 2, erase = 4, truncate = 8 };
/// Some of those, as bits.
using Operations = uint8_t;

/// Its schema is its source's, or else its function's.
struct Trigger : Named {
  enum class Timing : uint8_t { before, after, after_commit, after_slide, every };
  enum class State : uint8_t {
    /// It fires for what transactions write, as they write it.
    live,
    paused,
    /// It reads all its inputs from where they are stored, until it has caught up.
    behind,
  };

  Timing timing = Timing::after;
  /// Absent for `every`.
  std::optional<RelationId> source;
  Operations operations = 0;
  /// Of UPDATE OF.
  std::vector<std::string> updated_columns;
  bool is_for_each_row = false;
  std::string condition;
  /// Of REFERENCING.
  std::string old_table;
  std::string new_table;
  ObjectId function;
  std::vector<std::string> arguments;
  std::chrono::microseconds interval{0};
  bool pauses_on_error = false;
  State state = State::live;
  /// Rises each time that it is told to start from the beginning of its stream.
  uint32_t rewinds = 0;
  /// The session's at CREATE, for when no session causes it.
  std::string time_zone;
};

using TableHandle = std::shared_ptr<const Table>;
using SequenceHandle = std::shared_ptr<const Sequence>;
using RoutineHandle = std::shared_ptr<const Routine>;
using TriggerHandle = std::shared_ptr<const Trigger>;

/// All that one tenant has defined. Once shared it never changes: a definition is made on a copy.
/// A look-up prefers the exact case, and otherwise takes the only name that differs in case alone.
/// The first look-up indexes the names, so a copy must be changed before anything is looked up in
/// it.
struct Definitions {
  std::map<ObjectId, TableHandle> tables;
  std::map<ObjectId, SequenceHandle> sequences;
  std::map<ObjectId, RoutineHandle> routines;
  std::map<ObjectId, TriggerHandle> triggers;
  /// For a stream with no schema, the columns that it had when it last got a trigger or a window.
  std::map<StreamId, std::vector<rows::Field>> inferred_columns;

  /// These give null if there is none.
  [[nodiscard]] TableHandle find_table(std::string_view schema, std::string_view name) const;
  [[nodiscard]] SequenceHandle find_sequence(std::string_view schema, std::string_view name) const;
  [[nodiscard]] std::vector<RoutineHandle> find_routines(std::string_view schema,
                                                         std::string_view name) const;
  /// In order of their names, whatever their state.
  [[nodiscard]] std::vector<TriggerHandle> triggers_on(RelationId source) const;
  [[nodiscard]] std::vector<TableHandle> windows_on(StreamId stream) const;
  /// Whether it has a trigger or a window.
  [[nodiscard]] bool is_watched(StreamId stream) const;
  /// The table that has the index.
  [[nodiscard]] TableHandle find_index(std::string_view schema, std::string_view name) const;
  /// Those that have a foreign key to it, each once.
  [[nodiscard]] std::vector<TableHandle> children_of(ObjectId parent) const;
  /// Those with this very name, on any source.
  [[nodiscard]] std::vector<TriggerHandle> triggers_named(std::string_view name) const;

  /// Made when it is first needed, by any thread. A copy starts without it.
  class Directory {
   public:
    struct Entries;
    Directory() = default;
    Directory(const Directory& /*other*/) {}
    Directory& operator=(const Directory& other);
    ~Directory();
    [[nodiscard]] const Entries& of(const Definitions& definitions) const;

   private:
    mutable std::atomic<const Entries*> entries_ = nullptr;
  };
  Directory directory;
};
using DefinitionsHandle = std::shared_ptr<const Definitions>;

}  // namespace weir::tables
