#include "sql/stream_actions.hpp"

#include <fmt/format.h>

#include <future>

#include "sql/lexer.hpp"
#include "sql_streams/table_names.hpp"

namespace weir::sql {
namespace {

using streams::StreamHandle;
using Notices = std::vector<std::string>;

constexpr std::chrono::milliseconds cancel_check_interval(10);

std::string spelled(const StreamName& name) {
  return fmt::format("{:.249}{}{:.249}", name.schema ? name.schema->text : "",
                     name.schema ? "." : "", name.table.text);
}

/// What a name stands for. Several dropped streams can share one, of which this is the last.
struct Target {
  StreamHandle live;
  StreamHandle dropped;
};

class Actions {
 public:
  explicit Actions(const ActionContext& context) : context_(context) {
    for (StreamHandle& stream : streams_.list_dropped(caller_)) dropped_[stream->name] = stream;
  }

  Outcome<Notices> operator()(const Vacuum& statement) const {
    if (statement.names.empty()) WEIR_TRY(vacuum(nullptr));
    std::vector<StreamHandle> chosen;
    for (const StreamName& name : statement.names) {
      const Target target = resolve(name);
      if (!target.live) return missing(name, target);
      chosen.push_back(target.live);
    }
    for (const StreamHandle& stream : chosen) WEIR_TRY(vacuum(stream));
    return {};
  }

  Outcome<Notices> operator()(const DropStream& statement) const {
    WEIR_TRY(check_writable(DropStream::tag));
    Notices notices;
    std::set<StreamId> chosen;
    for (const StreamName& name : statement.names) {
      const Target target = resolve(name, statement.purges);
      if (statement.purges && target.live && target.dropped) {
        notices.push_back(
            fmt::format(R"(an earlier stream "{}" can still be restored)", spelled(name)));
      }
      if (const auto& stream = target.live || !statement.purges ? target.live : target.dropped) {
        chosen.insert(stream->id);
      } else if (statement.if_exists) {
        notices.push_back(fmt::format(R"(stream "{}" does not exist, skipping)", spelled(name)));
      } else {
        return missing(name, target);
      }
    }
    for (const StreamId stream : chosen) {
      const Status removed = remove(stream, statement.purges);
      // Another client may have dropped it meanwhile.
      if (!removed && statement.if_exists && removed.error().code == ErrorCode::unknown_stream) {
        continue;
      }
      WEIR_TRY(removed.transform_error(to_failure));
    }
    return notices;
  }

  Outcome<Notices> operator()(const PurgeStream& statement) const {
    WEIR_TRY(check_writable(PurgeStream::tag));
    const Target target = resolve(statement.name, true);
    if (!target.dropped) {
      return refuse(Condition::undefined_table, R"(there is no dropped stream "{}" to purge)",
                    spelled(statement.name));
    }
    WEIR_TRY(remove(target.dropped->id, true).transform_error(to_failure));
    return {};
  }

  Outcome<Notices> operator()(const UndropStream& statement) const {
    WEIR_TRY(check_writable(UndropStream::tag));
    const Target target = resolve(statement.name);
    if (!target.dropped) {
      return refuse(target.live ? Condition::duplicate_table : Condition::undefined_table,
                    R"(there is no dropped stream "{}" to restore)", spelled(statement.name));
    }
    const auto restored = streams_.runtime().await<Result<StreamHandle>>(
        [&](auto done) { streams_.restore(caller_, target.dropped->name, std::move(done)); });
    WEIR_TRY(restored.transform_error(to_failure));
    return {};
  }

 private:
  [[nodiscard]] Status remove(StreamId stream, bool purges) const {
    const auto removal = purges ? streams::Removal::purge : streams::Removal::restorable;
    return streams_.runtime().await<Status>(
        [&](auto done) { streams_.remove(caller_, stream, removal, std::move(done)); });
  }

  [[nodiscard]] Target of_topic(const std::string& topic) const {
    return {streams_.find(caller_, topic), dropped_.contains(topic) ? dropped_.at(topic) : nullptr};
  }

  /// A query takes a name in any case. These statements destroy data, so they keep to the name as
  /// written or, if it has no quotes and need not be exact, as PostgreSQL folds it.
  [[nodiscard]] Target resolve(const StreamName& name, bool is_exact = false) const {
    if (name.is_topic) return of_topic(name.table.text);
    // A dropped stream keeps its claim to a name, which must not pass to another meanwhile.
    const sql_streams::StreamFinder live_or_dropped = [&](const std::string& topic) {
      const Target target = of_topic(topic);
      return target.live ? target.live : target.dropped;
    };
    const auto spellings = [&](const StreamName::Part& part) {
      return part.is_quoted || is_exact ? std::vector{part.text}
                                        : std::vector{part.text, to_lower(part.text)};
    };
    for (const std::string& schema :
         name.schema ? spellings(*name.schema) : context_.settings.search_path()) {
      for (const std::string& table : spellings(name.table)) {
        if (const auto stream = sql_streams::find_exactly(live_or_dropped, schema, table)) {
          return of_topic(stream->name);
        }
      }
    }
    return {};
  }

  static std::unexpected<Failure> missing(const StreamName& name, const Target& target) {
    return std::unexpected(Failure{
        .condition = Condition::undefined_table,
        .message = fmt::format(R"(stream "{}" {})", spelled(name),
                               target.dropped ? "has been dropped" : "does not exist"),
        .hint = target.dropped ? "UNDROP STREAM restores it, and PURGE STREAM ends it."
                               : "weir_streams lists the streams. Write the name in their case."});
  }

  [[nodiscard]] Outcome<void> check_writable(std::string_view tag) const {
    for (const auto* name : {"transaction_read_only", "default_transaction_read_only"}) {
      WEIR_LET(setting, Settings::find(name));
      if (context_.settings[setting] != "on") continue;
      return refuse(Condition::read_only_sql_transaction,
                    "cannot execute {} in a read-only transaction", tag);
    }
    return context_.cancel.check();
  }

  [[nodiscard]] Outcome<void> vacuum(StreamHandle stream) const {
    std::promise<Status> promise;
    std::future<Status> outcome = promise.get_future();
    const Pin wanted = streams_.vacuum(caller_, std::move(stream),
                                       [promise = std::move(promise)](Status done) mutable {
                                         promise.set_value(std::move(done));
                                       });
    while (outcome.wait_for(cancel_check_interval) != std::future_status::ready) {
      WEIR_TRY(context_.cancel.check());
    }
    return outcome.get().transform_error(to_failure);
  }

  const ActionContext& context_;
  streams::Streams& streams_ = context_.engine.streams();
  const Caller& caller_ = context_.caller;
  std::map<std::string, StreamHandle> dropped_;
};

}  // namespace

Outcome<Notices> run_stream_statement(const StreamStatement& statement,
                                      const ActionContext& context) {
  return std::visit(Actions(context), statement);
}

}  // namespace weir::sql
