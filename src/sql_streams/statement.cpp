#include "sql_streams/statement.hpp"

#include <duckdb/main/client_context_state.hpp>

#include "sql_streams/table_access.hpp"

namespace weir::sql_streams {
namespace {

constexpr const char* state_name = "weir_streams";

struct ContextState final : duckdb::ClientContextState {
  void QueryBegin(duckdb::ClientContext& /*context*/) override { running = current; }

  std::shared_ptr<Statement> current;
  /// A result that is still being fetched may point at this one's catalog entries.
  std::shared_ptr<Statement> running;
  bool allows_parquet = true;
};

}  // namespace

void throw_error(const duckdb::ClientContext& context, const Error& error) {
  if (context.interrupted) throw duckdb::InterruptException();
  const bool missing = error.code == ErrorCode::unknown_stream;
  throw duckdb::Exception(missing ? duckdb::ExceptionType::CATALOG : duckdb::ExceptionType::IO,
                          error.message);
}

void Statement::begin(duckdb::ClientContext& context, std::shared_ptr<Statement> statement) {
  const auto state = context.registered_state->GetOrCreate<ContextState>(state_name);
  if (!state->allows_parquet) statement->lake_ = nullptr;
  state->current = std::move(statement);
}

void Statement::allow_parquet(duckdb::ClientContext& context, bool is_allowed) {
  context.registered_state->GetOrCreate<ContextState>(state_name)->allows_parquet = is_allowed;
}

void Statement::end(duckdb::ClientContext& context) {
  if (const auto state = context.registered_state->Get<ContextState>(state_name)) {
    state->current.reset();
    state->running.reset();
  }
}

Statement* Statement::current(duckdb::ClientContext& context) {
  const auto state = context.registered_state->Get<ContextState>(state_name);
  return state ? state->current.get() : nullptr;
}

Source Statement::source(duckdb::ClientContext& context, streams::StreamHandle stream) {
  const std::scoped_lock lock(mutex_);
  if (access_) {
    cut_ = access_->cut_for(stream->id);
    for (std::string& notice : access_->notices_on(stream->id)) notices_.insert(std::move(notice));
  }
  if (!cut_) cut_ = value_or_throw(context, take_cut(streams_));
  return {&streams_,
          caller_,
          std::move(stream),
          *cut_,
          [&context] { return context.interrupted.load(); },
          staged_,
          {},
          true};
}

duckdb::SchemaCatalogEntry& Statement::schema(const std::string& name, const SchemaMaker& make) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<duckdb::SchemaCatalogEntry>& entry = schemas_[name];
  if (!entry) entry = make();
  return *entry;
}

void Statement::keep(Pin owned) {
  const std::scoped_lock lock(mutex_);
  kept_.push_back(std::move(owned));
}

void Statement::note_undecodable(const std::string& stream, uint64_t count) {
  const std::scoped_lock lock(mutex_);
  // A stream that is scanned twice has no more bad records than one that is scanned once.
  undecodable_[stream] = std::max(undecodable_[stream], count);
}

void Statement::note_overflow(const std::string& stream) {
  note("stream \"" + stream + "\" has more keys than max_inferred_columns (" +
       std::to_string(streams_.options().limits.max_inferred_columns) +
       ") or a key over 1 KiB long; those keys are only in _value");
}

void Statement::note(std::string notice) {
  const std::scoped_lock lock(mutex_);
  notices_.insert(std::move(notice));
}

std::vector<std::string> Statement::take_notices() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> notices;
  for (const auto& [stream, count] : std::exchange(undecodable_, {})) {
    notices.push_back(std::to_string(count) + (count == 1 ? " record" : " records") +
                      " read from stream \"" + stream +
                      "\" did not decode; select _error and _value to see why");
  }
  for (const std::string& notice : std::exchange(notices_, {})) notices.push_back(notice);
  return notices;
}

}  // namespace weir::sql_streams
