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

/// Tells a column from any other that its table has had, whatever their names.
struct Lineage {
  /// Empty while that is its name.
  std::string origin;
  /// How often a formula has given it new values.
  uint32_t conversions = 0;

  void fields(this auto& self, auto& visit) { visit(self.origin, self.conversions); }
};

struct Column : rows::Field {
  enum class Generation : uint8_t { none, identity_by_default, identity_always, stored };

  bool is_not_null = false;
  /// Empty for NULL. A serial or identity column's calls `nextval`, and a stored column's is its
  /// formula.
  std::string default_expression;
  Generation generation = Generation::none;
  std::string comment;
  Lineage lineage;

  [[nodiscard]] const std::string& origin() const {
    return lineage.origin.empty() ? name : lineage.origin;
  }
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

/// Where a table's changes wait for the views that read it; see `capture.hpp`.
struct Capture {
  state::SpaceId space;
  /// One that is no longer needed loses its name, and keeps its place.
  std::vector<rows::Field> columns;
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
  std::optional<Capture> capture;
  /// It has the rows of the materialized view of its id, in derived spaces.
  bool is_view = false;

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

/// A materialized view, which has the id of its table, or the query of a derived stream.
struct View {
  /// How its rows are stored.
  enum class Form : uint8_t {
    /// No two are equal in the columns of the primary key, which may be NULL.
    keyed,
    /// There is at most one, whose hidden key is 0.
    single,
    /// The primary key is all the columns and the hidden one, which numbers equal rows from 0.
    bag,
    /// None is ever taken back, and the hidden key counts them.
    log,
  };
  /// By which a stream's records hide each other.
  struct Rules {
    bool compacts = false;
    bool is_change_feed = false;
    std::string dedupe_column;
    int64_t dedupe_window_ms = 0;

    friend bool operator==(const Rules&, const Rules&) = default;
  };
  struct Watermark {
    std::string column;
    std::chrono::microseconds delay{0};
    std::chrono::microseconds idle_time{0};
  };
  /// A table, a view or a stream, as it was when the query was written.
  struct Input {
    struct Column : rows::Field {
      /// Its name in a stream's records.
      std::string key;
      bool is_used = false;
    };
    struct Spelling {
      std::string key;
      std::string name;
      bool is_struct = false;
    };

    RelationId relation;
    std::string schema;
    std::string name;
    std::vector<Column> columns;
    /// The names of a table's primary key.
    std::vector<std::string> key;
    /// Of a stream's fields. Empty unless some differ in case alone.
    std::vector<Spelling> spellings;
    Rules rules;
    std::optional<Watermark> watermark;

    /// Null if there is none.
    [[nodiscard]] const Column* find(std::string_view column) const;
    /// Whether the table still has the name, the key and the columns that are used.
    [[nodiscard]] bool is_served_by(const Table& table) const;
  };

  ObjectId id;
  std::string query;
  std::vector<std::string> search_path;
  std::string time_zone;
  std::vector<Input> inputs;
  /// Those that the query goes through, by their names in the catalog.
  std::vector<std::string> plain_views;
  std::vector<rows::Field> columns;
  /// What the query itself calls them.
  std::vector<std::string> result_names;
  bool emits_on_close = false;
  /// How often it is recomputed. Zero if it is incremental.
  std::chrono::microseconds interval{0};
  /// The stream that gets its rows, if it has no table.
  std::optional<StreamId> target;

  Form form = Form::bag;
  state::LaneId lane;
  /// The family of its rows and state, which is new each time that it is built.
  ObjectId build;
  uint32_t space_count = 0;
  uint32_t part_count = 1;
  /// See `circuits::Plan::state_form`.
  std::string state_form;
  /// The family of what it has for those who follow its changes. It lasts while the columns do.
  ObjectId audience;

  /// The first spaces of `build`, and those of `audience`.
  enum Space : uint8_t { rows_space, record_space, owed_space, first_operator_space };
  enum AudienceSpace : uint8_t { untold_space, log_space, audience_space_count };
  [[nodiscard]] state::Place place(Space space) const {
    return {state::derived_space(build, space), lane};
  }
  [[nodiscard]] state::Place place(AudienceSpace space) const {
    return {state::derived_space(audience, space), lane};
  }

  [[nodiscard]] bool is_scheduled() const { return interval.count() > 0; }
  /// Null unless it reads that.
  [[nodiscard]] const Input* input(RelationId relation) const;
};

using ViewHandle = std::shared_ptr<const View>;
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
  std::map<ObjectId, ViewHandle> views;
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
  [[nodiscard]] std::vector<ViewHandle> views_on(RelationId input) const;
  /// The one whose target it is, or null.
  [[nodiscard]] ViewHandle view_into(StreamId stream) const;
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
