#include "sql/stream_definition.hpp"

#include <fmt/format.h>

#include <mutex>

#include "base/log.hpp"
#include "ddl/statement.hpp"
#include "dialect/lexer.hpp"
#include "sql/declared_columns.hpp"
#include "sql/stream_lookup.hpp"
#include "sql/stream_options.hpp"
#include "streams/listing.hpp"
#include "typing/layout.hpp"

namespace weir::sql {
namespace {

using catalog::Declaration;
using registry::SchemaId;
using typing::Part;

/// The catalog and the registry are changed one after the other, so two statements must not
/// interleave.
std::mutex definition_mutex;

bool is_feed(const catalog::StreamConfig& config) {
  return config.envelope != catalog::StreamConfig::Envelope::none;
}

Outcome<void> check_fits_feed(const ColumnDefinition& column) {
  if (!column.is_required && column.default_expression.empty()) return {};
  return refuse(
      Condition::feature_not_supported,
      R"(column "{}" of a change feed cannot have NOT NULL or DEFAULT: its rows are its source's)",
      column.name);
}

/// The subjects of one stream.
class StreamSubjects {
 public:
  StreamSubjects(const Services& services, const Caller& caller, std::string stream)
      : services_(services), caller_(caller), stream_(std::move(stream)) {}

  /// Those that are not deleted, oldest first.
  [[nodiscard]] Result<std::vector<const schema::Definition*>> versions(Part part,
                                                                        bool only_declared) const {
    std::vector<const schema::Definition*> found;
    for (const registry::Version& version :
         services_.registry.versions(caller_.tenant, subject(part))) {
      if (version.is_deleted || (only_declared && !version.is_declared)) continue;
      WEIR_LET(definition, services_.registry.definition(caller_.tenant, version.id));
      found.push_back(definition);
    }
    return found;
  }

  /// Registers a schema that has these columns, and can read what `current` wrote, if there is one.
  [[nodiscard]] Result<SchemaId> declare(Part part, schema::Format format,
                                         std::span<const schema::Column> columns,
                                         const schema::Definition* current = nullptr) const {
    WEIR_LET(all, versions(part, false));
    if (current != nullptr && !std::ranges::contains(all, current)) all.push_back(current);
    std::vector<schema::DefinitionHandle> earlier;
    for (const schema::Definition* one : all) {
      if (one->format() == format) earlier.push_back(one->shared_from_this());
    }
    const schema::Language& language = registry::language_of(format);
    WEIR_LET(text,
             language.describe(part == Part::key ? stream_ + "_key" : stream_, columns, earlier));
    if (current != nullptr) {
      WEIR_LET(next, language.parse(text, {}, services_.streams.options().limits));
      if (const auto objections = next->objections_to(*current); !objections.empty()) {
        return fail(ErrorCode::invalid_argument,
                    "the stream's format could not read its stored records: {}",
                    objections.front());
      }
    }
    return publish(part, format, std::move(text), current != nullptr);
  }

  [[nodiscard]] Result<SchemaId> publish(Part part, schema::Format format, std::string text,
                                         bool is_checked) const {
    return services_.streams.runtime().await<Result<SchemaId>>([&](auto done) {
      services_.registry.declare(caller_, {subject(part), format, std::move(text), is_checked},
                                 std::move(done));
    });
  }

  /// Soft-deletes those that a declaration has had a part in.
  [[nodiscard]] Status retire() const {
    for (const Part part : {Part::key, Part::value}) {
      WEIR_LET(declared, versions(part, true));
      if (declared.empty()) continue;
      WEIR_TRY(services_.streams.runtime().await<Status>(
          [&](auto done) { services_.registry.retire(caller_, subject(part), std::move(done)); }));
    }
    return {};
  }

 private:
  [[nodiscard]] std::string subject(Part part) const { return typing::subject_of(stream_, part); }

  const Services& services_;
  const Caller& caller_;
  const std::string stream_;
};

/// Respells the option `dedupe` as its column is spelled.
Outcome<void> settle_dedupe(DeclaredColumns& columns, StreamOptions& options) {
  if (options.config.dedupe_column.empty() || options.config.dedupe_column == "_key") return {};
  WEIR_LET(column, columns.find(options.config.dedupe_column).transform_error([](Failure failure) {
    failure.hint = "The option dedupe names it.";
    return failure;
  }));
  for (catalog::Setting& setting : options.config.settings) {
    if (setting.name == "weir.dedupe") setting.value = column->key;
  }
  for (auto& [action, setting] : options.change.changes) {
    if (setting.name == "weir.dedupe") setting.value = column->key;
  }
  return {};
}

Outcome<void> check_watermark(DeclaredColumns& columns, const catalog::StreamConfig& config) {
  const std::string& name = config.watermark_column;
  if (name.empty() || name == "_timestamp") return {};
  WEIR_LET(column, columns.find(name).transform_error([](Failure failure) {
    failure.hint = "The stream's watermark names it.";
    return failure;
  }));
  if (column->type == duckdb::LogicalType::TIMESTAMP ||
      column->type == duckdb::LogicalType::TIMESTAMP_TZ)
    return {};
  return refuse(Condition::datatype_mismatch,
                R"(column "{}" is no timestamp, so it cannot have the watermark)", name);
}

Outcome<catalog::DeclarationHandle> declare_new(const StreamSubjects& subjects,
                                                DeclaredColumns& columns,
                                                const StreamOptions& options) {
  const StreamOptions::Encoding& encoding = options.encoding;
  Declaration declaration{.is_plain = encoding.is_plain,
                          .timestamp_unit = encoding.timestamp_unit,
                          .defaults = columns.defaults()};
  std::vector<schema::Column> keys;
  for (const std::string& name : encoding.key_columns) {
    WEIR_LET(column, columns.find(name));
    if (std::ranges::contains(declaration.key_columns, column->key)) {
      return refuse(Condition::duplicate_column, R"(column "{}" is in the key twice)", name);
    }
    declaration.key_columns.push_back(column->key);
    keys.push_back(*column);
  }
  if (encoding.key_format && keys.empty()) {
    return refuse(Condition::invalid_parameter_value, "key_format needs key = 'column'");
  }
  if (is_feed(options.config) && (!encoding.is_plain || encoding.key_format)) {
    return refuse(Condition::feature_not_supported,
                  "a change feed that uses the schema registry brings its own columns; leave out "
                  "the columns and the formats");
  }
  // An earlier stream of this name may have left its subjects behind.
  WEIR_TRY(subjects.retire().transform_error(to_failure));
  const auto values = is_feed(options.config) ? columns.enveloped() : columns.columns();
  WEIR_LET(value_id,
           subjects.declare(Part::value, encoding.format, values).transform_error(to_failure));
  declaration.value_schema = value_id.value;
  if (encoding.key_format) {
    WEIR_LET(key_id,
             subjects.declare(Part::key, *encoding.key_format, keys).transform_error(to_failure));
    declaration.key_schema = key_id.value;
  }
  return std::make_shared<Declaration>(std::move(declaration));
}

bool has_had_records(streams::Streams& streams, const Caller& caller,
                     const streams::StreamHandle& stream) {
  std::vector<streams::PartitionRef> partitions;
  partitions.reserve(stream->partition_count());
  for (int32_t index = 0; index < stream->partition_count(); ++index) {
    partitions.push_back({stream.get(), PartitionId(index)});
  }
  const auto held = streams.runtime().await<std::vector<Result<streams::Holding>>>(
      [&](auto done) { streams.offsets(caller, partitions, std::move(done)); });
  return !std::ranges::all_of(held, [](const auto& one) { return one && one->end == Offset(0); });
}

/// Removes a stream whose creation is rolled back, unless somebody else has written to it.
void undo_creation(const Services& services, const Caller& caller, StreamId id) {
  const streams::StreamHandle stream = services.streams.find(caller, id);
  if (!stream || has_had_records(services.streams, caller, stream)) return;
  // A record may arrive just now, so it stays restorable, unless UNDROP would then take it for an
  // earlier stream of its name.
  const bool shadows = streams::find_dropped(services.streams, caller, stream->name) != nullptr;
  const Status removed = drop_stream(services, caller, *stream, shadows);
  if (removed) return;
  log::warning("cannot roll back CREATE STREAM",
               {{"stream", stream->name}, {"error", removed.error().message}});
}

/// Records are placed and compacted by the bytes of their keys, which must not change.
Outcome<void> check_spares_key(const ColumnChange& change, const catalog::Stream& stream,
                               DeclaredColumns& columns) {
  using enum ColumnChange::Kind;
  if (is_feed(stream.config)) WEIR_TRY(check_fits_feed(change.column));
  if (is_feed(stream.config) && change.kind == rename) {
    return refuse(Condition::feature_not_supported, "a change feed's columns cannot be renamed");
  }
  if (change.kind != drop && change.kind != rename && change.kind != retype) return {};
  const auto column = columns.find(change.column.name);
  if (!column || !std::ranges::contains(stream.declaration->key_columns, (*column)->key)) return {};
  const bool keeps_digits =
      change.kind == retype && stream.declaration->key_schema == 0 && (*column)->type.IsIntegral();
  if (keeps_digits) {
    DeclaredColumns trial = columns;
    WEIR_TRY(trial.apply(change));
    if ((*trial.find(change.column.name))->type.IsIntegral()) return {};
  }
  return refuse(Condition::dependent_objects_still_exist,
                R"(column "{}" is in the stream's key, whose bytes must not change)",
                (*column)->key);
}

Outcome<void> check_spares_listeners(const ColumnChange& change, const catalog::Stream& stream,
                                     const ActionContext& context) {
  using enum ColumnChange::Kind;
  if (change.kind != drop && change.kind != rename && change.kind != retype) return {};
  const std::string listener = ddl::listener_needing(*context.tables.definitions(), stream.id,
                                                     change.column.name, change.kind == retype);
  if (listener.empty()) return {};
  return std::unexpected(
      Failure{Condition::dependent_objects_still_exist,
              fmt::format(R"(column "{:.200}" cannot change because {} depends on it)",
                          change.column.name, listener),
              "Drop or replace that first."});
}

/// The stream's declaration once its columns have been changed.
Outcome<catalog::DeclarationHandle> redeclare(const AlterStream& statement,
                                              const ActionContext& context,
                                              const catalog::Stream& stream, StreamOptions& options,
                                              std::vector<std::string>& notices) {
  const Services& services = context.engine.services();
  if (is_feed(options.config) != is_feed(stream.config)) {
    return refuse(Condition::feature_not_supported,
                  "the envelope of a stream with declared columns cannot change");
  }
  const StreamSubjects subjects(services, context.caller, stream.name);
  Declaration declaration = *stream.declaration;
  WEIR_LET(current,
           services.registry.definition(context.caller.tenant, SchemaId(declaration.value_schema))
               .transform_error(to_failure));
  DeclaredColumns columns(context.runner);
  columns.resume(*current, declaration.defaults, is_feed(stream.config));
  for (const ColumnChange& change : statement.changes) {
    WEIR_TRY(check_spares_key(change, stream, columns));
    WEIR_TRY(check_spares_listeners(change, stream, context));
    WEIR_TRY(columns.apply(change));
  }
  WEIR_TRY(settle_dedupe(columns, options));
  WEIR_TRY(check_watermark(columns, options.config));
  notices = columns.take_notices();
  if (statement.changes.empty()) return stream.declaration;
  const auto values = is_feed(stream.config) ? columns.enveloped() : columns.columns();
  WEIR_LET(id, subjects.declare(Part::value, current->format(), values, current)
                   .transform_error(to_failure));
  declaration.value_schema = id.value;
  declaration.defaults = columns.defaults();
  return std::make_shared<Declaration>(std::move(declaration));
}

}  // namespace

Outcome<StatementEffects> carry_out(const CreateStream& statement, const ActionContext& context) {
  const Services& services = context.engine.services();
  streams::Streams& streams = services.streams;
  const std::scoped_lock lock(definition_mutex);
  const StreamLookup lookup(context);
  WEIR_LET(placed, lookup.place(statement.name));
  const std::string name = StreamLookup::catalog_name(placed);
  const auto exists = [&]() -> Outcome<StatementEffects> {
    const std::string message =
        fmt::format(R"(relation "{}" already exists)", spelled(statement.name));
    if (statement.if_not_exists) return StatementEffects{{message + ", skipping"}};
    return std::unexpected(Failure{Condition::duplicate_table, message});
  };
  const auto check_claim = [&]() -> Outcome<void> {
    if (!streams.find(context.caller, streams::Object::Kind::table, name)) return {};
    return std::unexpected(Failure{
        Condition::duplicate_table,
        fmt::format(R"(relation "{}" already exists)", spelled(statement.name)),
        "A transaction that creates, renames or drops a table of that name has not ended."});
  };
  if (lookup.names_table(placed)) return exists();
  WEIR_TRY(check_claim());
  if (lookup.resolve(placed).live || lookup.find_view(placed)) return exists();

  WEIR_LET(options, interpret_options(statement.options, {}, context.runner));
  const int32_t partitions = options.partitions.value_or(streams.options().default_partitions);
  // Another session may have taken the name since.
  const auto refused = [&](Failure failure) -> Outcome<StatementEffects> {
    WEIR_TRY(check_claim());
    if (failure.condition == Condition::duplicate_table || lookup.find_view(placed))
      return exists();
    return std::unexpected(std::move(failure));
  };
  if (const Status allowed = streams.check_create(context.caller, name, partitions); !allowed)
    return refused(to_failure(allowed.error()));
  DeclaredColumns columns(context.runner);
  for (const ColumnDefinition& column : statement.columns) {
    if (is_feed(options.config)) WEIR_TRY(check_fits_feed(column));
    WEIR_TRY(columns.add(column));
  }
  const StreamSubjects subjects(services, context.caller, name);
  Outcome<catalog::DeclarationHandle> declaration;
  if (!statement.columns.empty()) {
    WEIR_TRY(settle_dedupe(columns, options));
    WEIR_TRY(check_watermark(columns, options.config));
    declaration = declare_new(subjects, columns, options);
  } else if (!options.encoding_option.empty()) {
    return refuse(Condition::invalid_table_definition,
                  R"(option "{}" needs the stream's columns; without them they come from the )"
                  "schema registry, or are inferred",
                  options.encoding_option);
  }

  const auto created = declaration.and_then([&](const catalog::DeclarationHandle& declared) {
    return streams.runtime()
        .await<Result<streams::StreamHandle>>([&](auto done) {
          streams.create(context.caller, name, partitions, options.config.settings, std::move(done),
                         declared);
        })
        .transform_error(to_failure);
  });
  if (created) {
    return StatementEffects{
        columns.take_notices(),
        std::bind_front(undo_creation, std::cref(services), context.caller, (*created)->id)};
  }
  // What stays is retired by the next attempt, and no other stream takes its columns from it.
  if (!statement.columns.empty()) std::ignore = subjects.retire();
  return refused(created.error());
}

Outcome<StatementEffects> carry_out(const AlterStream& statement, const ActionContext& context) {
  streams::Streams& streams = context.engine.streams();
  const std::scoped_lock lock(definition_mutex);
  const StreamLookup::Target target = StreamLookup(context).resolve(statement.name);
  if (!target.live && statement.if_exists) {
    return StatementEffects{
        {fmt::format(R"(stream "{}" does not exist, skipping)", spelled(statement.name))}};
  }
  if (!target.live) return StreamLookup::missing(statement.name, target);
  const catalog::Stream& stream = *target.live;
  for (const StreamOption& option : statement.options) {
    if (!is_encoding_option(option.name)) continue;
    return refuse(Condition::feature_not_supported,
                  R"(option "{}" cannot change, since stored records depend on it)", option.name);
  }
  if (!statement.changes.empty() && !stream.declaration) {
    return refuse(
        Condition::wrong_object_type,
        R"(stream "{}" has no declared columns: they come from its subject in the schema )"
        "registry, or are inferred",
        stream.name);
  }
  WEIR_LET(options, interpret_options(statement.options, stream.config, context.runner));
  const auto wait = [&](auto start) {
    return streams.runtime().await<Status>(start).transform_error(to_failure);
  };
  const auto grow = [&](bool only_checks) -> Outcome<void> {
    if (options.partitions.value_or(stream.partition_count()) == stream.partition_count())
      return {};
    return wait([&](auto done) {
      streams.add_partitions(context.caller, stream.id, *options.partitions, only_checks,
                             std::move(done));
    });
  };
  WEIR_TRY(grow(true));
  if (options.partitions > stream.partition_count() &&
      (options.config.compacts || is_feed(options.config)) &&
      has_had_records(streams, context.caller, target.live)) {
    return refuse(Condition::object_not_in_prerequisite_state,
                  R"(more partitions would move the keys of stream "{}", and each would then show )"
                  "twice; create another stream, and fill it with INSERT ... SELECT",
                  stream.name);
  }

  StatementEffects effects;
  if (stream.declaration) {
    WEIR_LET(declaration, redeclare(statement, context, stream, options, effects.notices));
    if (*declaration != *stream.declaration) {
      WEIR_TRY(wait([&](auto done) {
        streams.declare(context.caller, stream.id, stream.declaration, declaration,
                        std::move(done));
      }));
    }
  }
  if (!options.change.changes.empty()) {
    WEIR_TRY(wait([&](auto done) {
      streams.configure(context.caller, stream.id, options.change, std::move(done));
    }));
  }
  WEIR_TRY(grow(false));
  return effects;
}

Status drop_stream(const Services& services, const Caller& caller, const catalog::Stream& stream,
                   bool purges) {
  const std::scoped_lock lock(definition_mutex);
  const auto removal = purges ? streams::Removal::purge : streams::Removal::restorable;
  WEIR_TRY(services.streams.runtime().await<Status>(
      [&](auto done) { services.streams.remove(caller, stream.id, removal, std::move(done)); }));
  if (!stream.declaration || services.streams.find(caller, stream.name)) return {};
  return StreamSubjects(services, caller, stream.name).retire();
}

Status register_again(const Services& services, const Caller& caller,
                      const catalog::Stream& stream) {
  if (!stream.declaration) return {};
  const std::scoped_lock lock(definition_mutex);
  const StreamSubjects subjects(services, caller, stream.name);
  WEIR_LET(layout, typing::layout_of(services.streams, services.registry, stream));
  for (const Part part : {Part::key, Part::value}) {
    const schema::Definition* const definition = layout.side(part).definition;
    WEIR_LET(listed, subjects.versions(part, false));
    if (definition == nullptr || std::ranges::contains(listed, definition)) continue;
    WEIR_TRY(subjects.publish(part, definition->format(), definition->text(), true));
  }
  return {};
}

}  // namespace weir::sql
