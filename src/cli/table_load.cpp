#include <absl/strings/str_join.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "cli/copy_writer.hpp"
#include "cli/interrupt.hpp"
#include "cli/output.hpp"
#include "cli/wire_types.hpp"
#include "files/format.hpp"
#include "files/names.hpp"
#include "files/plan.hpp"

namespace weir::cli {
namespace {

using State = files::Destination::State;

files::Progress progress_on(ProgressBar& bar, const files::Table& table) {
  bar.show(table.name(), 0);
  return [&](double share) -> Status {
    if (is_interrupted()) return fail(ErrorCode::unavailable, "interrupted");
    bar.show(table.name(), share);
    return {};
  };
}

/// Loads on the strength of each table's first rows, which saves a pass, and starts again if the
/// rest prove them wrong.
class TableLoad {
 public:
  TableLoad(const Load& load, SqlConnection& connection)
      : load_(load), options_(load.options), connection_(connection) {}

  Status run() {
    WEIR_TRY(open_tables());
    WEIR_TRY(look_at_stream());
    Status outcome = attempt();
    if (!outcome && is_overtaken_) {
      WEIR_TRY(look_at_stream());
      outcome = attempt();
    }
    if (outcome || !was_hasty_ || was_interrupted_ || connection_.is_lost()) return outcome;
    WEIR_TRY(survey());
    WEIR_LET(plan, make_plan());
    if (plan == plan_) return outcome;
    WEIR_TRY(look_at_stream());
    return attempt();
  }

 private:
  Status open_tables() {
    for (const files::Source& source : load_.sources) {
      const bool is_parquet =
          files::find_format(source.name, source.bytes, options_.reading) == files::Format::parquet;
      const files::Options& reading = options_.reading;
      if (is_parquet &&
          (reading.skipped_lines || reading.footer_lines > 0 || !reading.nulls.empty())) {
        return fail(ErrorCode::invalid_argument,
                    "{} is Parquet, which --skip, --skip-last and --null do not apply to",
                    source.name);
      }
      WEIR_LET(table, is_parquet ? files::open_parquet(source)
                                 : files::open_delimited(source, options_.reading));
      tables_.push_back(std::move(table));
    }
    return {};
  }

  Status look_at_stream() {
    destination_ = {.name = options_.stream};
    WEIR_LET(facts, find_stream(connection_, options_.stream));
    if (!facts) return {};
    if (options_.stream_format.value_or(facts->format) != facts->format ||
        options_.partition_count.value_or(facts->partition_count) != facts->partition_count) {
      return fail(
          ErrorCode::stream_exists,
          "'{}' exists with another format or count of partitions; drop --stream-format and "
          "--partitions, which are for a new stream",
          options_.stream);
    }
    destination_.state = facts->format.empty() ? State::inferred : State::declared;
    WEIR_LET(head, connection_.query(fmt::format("FROM {} LIMIT 0", quote_name(options_.stream))));
    for (int column = 0; column < PQnfields(head.get()); ++column) {
      const char* const name = PQfname(head.get(), column);
      if (files::is_system_column(name)) continue;
      destination_.columns.push_back({name, {kind_of(PQftype(head.get(), column))}});
    }
    return {};
  }

  Status survey() {
    ProgressBar bar("checking");
    for (const auto& table : tables_) WEIR_TRY(table->survey(progress_on(bar, *table)));
    return {};
  }

  [[nodiscard]] Result<files::Plan> make_plan() const {
    return files::make_plan(tables_, destination_, options_.reading);
  }

  Status attempt() {
    was_hasty_ = !std::ranges::all_of(tables_, &files::Table::has_seen_all);
    WEIR_LET(plan, make_plan());
    plan_ = std::move(plan);
    if (plan_.columns.empty()) {
      print_message(no_records);
      return {};
    }
    WEIR_TRY(resolve(options_.key_field, "--key", "; --key-text gives every record one key"));
    WEIR_TRY(resolve(options_.timestamp_field, "--timestamp", ""));
    const bool creates = destination_.state == State::missing;
    if (creates) WEIR_TRY(create_stream());
    const Result<int64_t> count = copy_tables();
    if (count) {
      report(*count);
      return {};
    }
    if (creates) remove_stream();
    return std::unexpected(count.error());
  }

  /// Gives a flag's column the spelling that it has in the records.
  Status resolve(std::optional<std::string>& column, std::string_view flag,
                 std::string_view advice) const {
    if (!column) return {};
    const std::optional<size_t> place = files::ColumnIndex(plan_.columns).find(*column);
    if (!place) {
      return fail(ErrorCode::invalid_argument,
                  "there is no column '{}', which {} names, among {}{}", *column, flag,
                  files::list_names(plan_.columns), advice);
    }
    column = plan_.columns[*place].name;
    return {};
  }

  Status create_stream() {
    std::vector<std::string> columns;
    columns.reserve(plan_.columns.size());
    for (const auto& [name, type] : plan_.columns) {
      columns.push_back(quote_name(name) + ' ' + type.sql);
    }
    const Result<Rows> outcome = connection_.query(fmt::format(
        "CREATE STREAM {} ({}) WITH (format = {}{})", quote_text(options_.stream),
        absl::StrJoin(columns, ", "), quote_text(options_.stream_format.value_or("json")),
        options_.partition_count ? fmt::format(", partitions = {}", *options_.partition_count)
                                 : ""));
    if (outcome) return {};
    is_overtaken_ = outcome.error().code == ErrorCode::stream_exists;
    return fail(outcome.error().code, "cannot create stream '{}': {}", options_.stream,
                outcome.error().message);
  }

  /// Unless somebody else has written to it meanwhile.
  void remove_stream() {
    const Result<Rows> first =
        connection_.query(fmt::format("SELECT 1 FROM {} LIMIT 1", quote_name(options_.stream)));
    if (first && PQntuples(first->get()) == 0 &&
        connection_.query(fmt::format("DROP STREAM {} PURGE", quote_text(options_.stream)))) {
      return;
    }
    print_message(fmt::format("the new stream '{}' is left in place", options_.stream));
  }

  Result<int64_t> copy_tables() {
    CopyWriter writer(connection_, options_);
    const Status outcome = write_tables(writer).and_then([&] { return writer.commit(); });
    was_interrupted_ = is_interrupted();
    clear_interrupt();
    return outcome.transform([&] { return writer.committed(); });
  }

  Status write_tables(CopyWriter& writer) {
    ProgressBar bar;
    std::optional<Stamp> shared;
    if (!options_.key_field && !options_.timestamp_field) shared = Stamp{options_.key_text};
    for (const auto& [table, bindings] : std::views::zip(tables_, plan_.bindings)) {
      CopyWriter::Place place{table->name(), table->unit()};
      const auto write = [&](ByteView object, int64_t number) -> Status {
        place.number = number;
        if (shared) return writer.write(object, *shared, place);
        const Result<Stamp> stamp = stamp_of(object, options_);
        if (stamp) return writer.write(object, *stamp, place);
        return fail(stamp.error().code, "{} {} {} {}", place.file, place.unit, number,
                    stamp.error().message);
      };
      WEIR_TRY(table->read(bindings, write, progress_on(bar, *table)));
    }
    if (make_plan().value_or(files::Plan()) == plan_) return {};
    return fail(ErrorCode::concurrent_change, "a file changed while it was read");
  }

  void report(int64_t count) const {
    for (const auto& [table, bindings] : std::views::zip(tables_, plan_.bindings)) {
      for (const std::string& remark : table->remarks(bindings)) print_message(remark);
    }
    const bool is_new = destination_.state == State::missing;
    if (count == 0) {
      print_message(is_new ? "the input has no rows, so the new stream is empty" : no_records);
    } else if (isatty(STDERR_FILENO) != 0) {
      print_message(fmt::format("loaded {} row{} into {}'{}'", count, count == 1 ? "" : "s",
                                is_new ? "the new stream " : "", options_.stream));
    }
  }

  const Load& load_;
  ProduceOptions options_;
  SqlConnection& connection_;
  std::vector<std::unique_ptr<files::Table>> tables_;
  files::Destination destination_;
  /// These are of the last attempt.
  files::Plan plan_;
  bool was_hasty_ = false;
  bool was_interrupted_ = false;
  /// Somebody else created the stream first.
  bool is_overtaken_ = false;
};

}  // namespace

Status load_tables(const Load& load, SqlConnection& connection) {
  return TableLoad(load, connection).run().or_else(nothing_stored);
}

}  // namespace weir::cli
