#include <CLI/CLI.hpp>

#include "catalog/catalog.hpp"
#include "cli/admin_commands.hpp"
#include "cli/backup_commands.hpp"
#include "cli/output.hpp"
#include "server/serve.hpp"
#include "server/units.hpp"

namespace weir::cli {
namespace {

constexpr int failure_status = 1;
constexpr int usage_status = 2;

/// Adds an option whose text `parse` turns into the value of `field`.
template <typename Field, typename Parse>
CLI::Option* add_parsed(CLI::App& command, const std::string& name, const char* placeholder,
                        Field& field, Parse parse, const char* help) {
  const auto assign = [&field, parse, name](const std::string& text) {
    auto value = parse(text);
    if (!value) throw CLI::ValidationError(name, value.error().message);
    field = std::move(*value);
  };
  return command.add_option_function<std::string>(name, assign, help)->type_name(placeholder);
}

template <typename Field>
CLI::Option* add_count(CLI::App& command, const std::string& name, Field& field, uint64_t least,
                       uint64_t most, const char* help) {
  const auto parse = [=](std::string_view text) { return server::parse_count(text, least, most); };
  return add_parsed(command, name, "N", field, parse, help);
}

template <typename Field>
CLI::Option* add_text(CLI::App& command, const std::string& name, const char* placeholder,
                      Field& field, const char* help) {
  const auto parse = [](const std::string& text) { return Result<std::string>(text); };
  return add_parsed(command, name, placeholder, field, parse, help);
}

template <typename Field>
CLI::Option* add_choice(CLI::App& command, const std::string& name, Field& field,
                        const std::vector<std::pair<std::string, Field>>& choices,
                        const char* help) {
  std::string names;
  for (const auto& choice : choices) names += (names.empty() ? "" : "|") + choice.first;
  const auto parse = [choices, names](const std::string& text) -> Result<Field> {
    for (const auto& [choice, value] : choices) {
      if (choice == text) return value;
    }
    return fail(ErrorCode::invalid_argument, "'{}' is not one of {}", text, names);
  };
  return add_parsed(command, name, names.c_str(), field, parse, help);
}

Result<std::string> parse_group(const std::string& name) {
  if (!name.empty()) return name;
  return fail(ErrorCode::invalid_argument, "a group's name cannot be empty");
}

Result<std::string> parse_stream(const std::string& name) {
  return catalog::check_stream_name(name).transform([&] { return name; });
}

Result<char> parse_delimiter(const std::string& text) {
  if (text == "tab" || text == "\\t") return '\t';
  if (text.size() == 1 && text.find_first_of("\"\r\n") == std::string::npos) return text[0];
  return fail(ErrorCode::invalid_argument, "'{}' is not `tab`, or one character but a quote", text);
}

void add_repeated(CLI::App& command, const std::string& name, const char* placeholder,
                  std::vector<std::string>& values, const std::string& help) {
  command.add_option(name, values, help + "; may be repeated")
      ->type_name(placeholder)
      ->allow_extra_args(false);
}

CLI::Option* add_settings(CLI::App& command, const std::string& name, auto& changes,
                          const char* help) {
  const auto assign = [&changes, name](const std::vector<std::string>& settings) {
    for (const std::string& setting : settings) {
      const size_t equals = setting.find('=');
      if (equals == 0 || equals == std::string::npos) {
        throw CLI::ValidationError(name, "'" + setting + "' is not of the form NAME=VALUE");
      }
      changes[setting.substr(0, equals)] = setting.substr(equals + 1);
    }
  };
  return command.add_option_function<std::vector<std::string>>(name, assign, help)->type_name("");
}

/// The grammar of the command line, and the values that parsing it leaves.
class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(0, 1);
    app_.set_version_flag("--version", "weir " + std::string(server::version()));
    add_server_option(app_);
    add_serve();
    add_produce();
    add_consume();
    add_sql();
    add_salvage();
    CLI::App& stream = add_noun(app_, "stream", "List, create, configure and delete streams");
    add_stream_lifecycle(stream);
    add_stream_upkeep(stream);
    add_config(stream, Subject::stream);
    CLI::App& group = add_noun(app_, "group", "Inspect and move consumer groups and share groups");
    add_group_verbs(group);
    add_config(group, Subject::group);
    add_backup_commands();
    CLI::App& bench = add_noun(app_, "bench", "Measure this or any Kafka broker");
    add_bench_produce(bench);
    add_bench_consume(bench);
    add_bench_events(bench);
  }

  int run(int count, char** arguments) {
    if (const char* const url = std::getenv("WEIR_SERVER")) server_url_ = url;
    try {
      app_.parse(count, arguments);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      std::string_view reason = error.what();
      if (reason.starts_with("weir: ")) reason.remove_prefix(reason.find(' ') + 1);
      print_message(std::string(reason) + "; see --help");
      return usage_status;
    }
    if (!app_.get_subcommands().empty()) return status_;
    std::cerr << app_.help();
    return usage_status;
  }

 private:
  void add_server_option(CLI::App& command) {
    add_text(command, "--server", "URL", server_url_,
             "The server's HTTP address [WEIR_SERVER, or http://127.0.0.1:8081]");
  }

  CLI::App& add_noun(CLI::App& parent, const char* name, const char* help) {
    CLI::App& noun = *parent.add_subcommand(name, help);
    noun.require_subcommand(1);
    add_server_option(noun);
    return noun;
  }

  CLI::App& add_client(CLI::App& parent, const char* name, const char* help,
                       std::function<Status()> action) {
    CLI::App& command = *parent.add_subcommand(name, help);
    add_server_option(command);
    command.callback([this, action = std::move(action)] {
      const Status outcome = action();
      if (!outcome) print_message(outcome.error().message);
      status_ = outcome ? 0 : failure_status;
    });
    return command;
  }

  void add_serve() {
    CLI::App& command = *app_.add_subcommand("serve", "Run the server");
    command.footer(
        "Each flag is also a variable, like WEIR_DATA_DIR, and a key in the --config file.");
    for (const auto& [name, placeholder, help] : server::describe_flags()) {
      const auto keep = [this, name](const CLI::results_t& values) {
        flags_[name] = values.back();
        return true;
      };
      CLI::Option& option = *command.add_option("--" + name, CLI::callback_t(keep), help);
      option.type_name(placeholder)->take_last();
      if (placeholder.empty()) option.expected(0);
    }
    command.callback([this] { status_ = server::serve(flags_); });
  }

  void add_produce() {
    CLI::App& command =
        add_client(app_, "produce", "Load JSON, CSV, TSV, Parquet or lines, plain or gzipped",
                   [this] { return produce(server_url_, produce_); });
    add_text(command, "STREAM", "", produce_.stream, "Created on first use")->required();
    command.add_option("FILE", produce_.files, "[standard input]")->type_name("");
    add_file_options(command);
    add_table_options(*command.add_option_group("Tables"));
    add_text(command, "--key,--key-field", "FIELD", produce_.key_field,
             "Take each record's key from this top-level field or column");
    add_text(command, "--key-text", "TEXT", produce_.key_text, "The key of every record")
        ->excludes("--key");
    add_text(command, "--timestamp", "FIELD", produce_.timestamp_field,
             "Take each record's timestamp from this field: a date and time, or an epoch number");
    add_choice(command, "--timestamp-unit", produce_.timestamp_places,
               {{"s", 0}, {"ms", 3}, {"us", 6}, {"ns", 9}}, "Of such numbers [by their size]")
        ->needs("--timestamp");
    add_repeated(command, "--header", "NAME=VALUE", produce_.headers, "A header for every record");
    add_count(command, "--partition", produce_.partition, 0, INT32_MAX,
              "Write to this partition [by the key's murmur2 hash, or any]");
    add_text(command, "--compression", "CODEC", produce_.compression,
             "none, gzip, snappy, lz4 or zstd [none]");
    add_parsed(command, "--timeout", "DURATION", produce_.timeout, server::parse_duration,
               "How long to retry a record [30s]");
  }

  void add_file_options(CLI::App& command) {
    using enum files::Format;
    add_choice(command, "--format", produce_.reading.format,
               {{"auto", automatic},
                {"lines", lines},
                {"json", json},
                {"jsonl", json},
                {"csv", csv},
                {"tsv", tsv},
                {"parquet", parquet}},
               "lines takes any text as it is; json refuses what is not JSON [auto]");
    add_text(command, "--encoding", "NAME", produce_.reading.encoding,
             "Such as windows-1252 or UTF-16 [UTF-8]");
  }

  void add_table_options(CLI::App& command) {
    using enum files::DateOrder;
    using enum files::DecimalMark;
    files::Options& reading = produce_.reading;
    add_parsed(command, "--delimiter", "CHARACTER", reading.delimiter, parse_delimiter,
               "Between cells [a comma, semicolon, tab or bar, whichever fits]");
    add_count(command, "--skip", reading.skipped_lines, 0, INT32_MAX,
              "The lines above the header [those of a title]");
    add_count(command, "--skip-last", reading.footer_lines, 0, INT32_MAX,
              "The lines of totals or notes below the rows [0]");
    command.add_flag("--no-header", reading.lacks_header, "The first row holds values");
    add_choice(command, "--decimal", reading.decimal_mark,
               {{"point", point}, {"comma", comma}, {".", point}, {",", comma}},
               "The decimal mark [as the numbers show]");
    add_choice(command, "--date-order", reading.date_order,
               {{"dmy", dmy}, {"mdy", mdy}, {"ymd", ymd}}, "[as the dates show]");
    add_repeated(command, "--null", "TEXT", reading.nulls, "A cell that stands for NULL");
    add_settings(command, "--type", reading.types, "A column's SQL type; may be repeated")
        ->type_name("COLUMN=TYPE")
        ->allow_extra_args(false);
    add_repeated(command, "--ignore", "COLUMN", reading.ignored_columns, "A column to leave out");
    add_text(command, "--stream-format", "FORMAT", produce_.stream_format,
             "Of a new stream: json, json_schema, avro or protobuf [json]");
    add_count(command, "--partitions", produce_.partition_count, 1, INT32_MAX,
              "Of a new stream [the server's --default-partitions]");
  }

  void add_consume() {
    CLI::App& command = add_client(app_, "consume", "Print a stream's records, one a line",
                                   [this] { return consume(server_url_, consume_); });
    add_text(command, "STREAM", "", consume_.stream, "The stream to read")->required();
    add_parsed(command, "--from", "WHERE", consume_.from, StartPosition::parse,
               "start, end, an offset, -10 for the last ten, -1h, or an ISO 8601 time [start]");
    add_parsed(command, "--to", "WHERE", consume_.to, StartPosition::parse,
               "Stop before this place, given as for --from [the end]");
    command.add_flag("-f,--follow", consume_.follow, "Wait for new records at the end");
    add_count(command, "-n,--max", consume_.max_records, 1, INT64_MAX, "Stop after this many");
    add_count(command, "--partition", consume_.partition, 0, INT32_MAX, "Read this partition only");
    add_parsed(command, "--group", "NAME", consume_.group, parse_group,
               "Share the stream with this consumer group, and resume where it left off")
        ->excludes("--partition");
    command.add_flag("--uncommitted", consume_.uncommitted,
                     "Print the records of open and aborted transactions too");
    command.add_flag("--json", consume_.json, "Print offsets, timestamps, keys and headers too");
    command.add_flag("--raw", consume_.raw, "Print the stored bytes, and decode no schema");
  }

  void add_sql() {
    CLI::App& command = add_client(app_, "sql", "Run SQL from a prompt, a file or standard input",
                                   [this] { return sql(server_url_, sql_); });
    add_text(command, "-c,--command", "SQL", sql_.command, "Run these statements");
    add_text(command, "-f,--file", "FILE", sql_.file, "Run this file's statements")->excludes("-c");
    using enum ResultFormat;
    add_choice(command, "--format", sql_.format, {{"table", table}, {"csv", csv}, {"json", json}},
               "json prints an object for each row [table]");
    command.add_flag_callback(
               "--csv", [this] { sql_.format = csv; }, "As --format csv")
        ->excludes("--format");
    command.add_flag_callback(
               "--json", [this] { sql_.format = json; }, "As --format json")
        ->excludes("--csv", "--format");
    command.add_flag("--verbatim", sql_.is_verbatim,
                     "In CSV, put no apostrophe before text that a spreadsheet would run");
    command.add_flag("-x,--expanded", sql_.is_expanded, "Give each column of a table a line");
    command.add_flag("--timing", sql_.is_timed, "Say how long each statement took");
  }

  /// A verb with a subject takes its name as the first argument.
  CLI::App& add_verb(CLI::App& noun, const char* name, const char* help, AdminCommand action,
                     std::optional<Subject> subject) {
    CLI::App& command = add_client(noun, name, help, [this, action, subject] {
      admin_.subject = subject.value_or(Subject::stream);
      return administer(server_url_, action, admin_);
    });
    if (subject == Subject::stream) add_stream_name(command, "STREAM", "")->required();
    if (subject == Subject::group) {
      add_parsed(command, "GROUP", "", admin_.group, parse_group, "")->required();
    }
    return command;
  }

  CLI::Option* add_stream_name(CLI::App& command, const char* name, const char* help) {
    return add_parsed(command, name, *name == '-' ? "NAME" : "", admin_.stream, parse_stream, help);
  }

  CLI::App& with_json(CLI::App& command) {
    command.add_flag_callback(
        "--json", [this] { admin_.format = ResultFormat::json; },
        "Print a JSON object for each row");
    return command;
  }

  CLI::Option* add_partition(CLI::App& command) {
    return add_count(command, "--partition", admin_.partition, 0, INT32_MAX, "This partition only");
  }

  void add_position(CLI::App& command, const char* name) {
    add_parsed(command, name, "WHERE", admin_.position, StartPosition::parse,
               "earliest, latest, an offset, -10 for the last ten, -1h, or an ISO 8601 time")
        ->required();
    command.add_flag("--dry-run", admin_.dry_run, "Print the offsets, and change nothing");
  }

  void add_stream_lifecycle(CLI::App& noun) {
    CLI::App& list = with_json(add_verb(noun, "list", "List streams", list_streams, {}));
    list.add_flag("--deleted", admin_.deleted, "List those that can be restored instead");
    add_text(list, "--prefix", "TEXT", admin_.prefix, "Only those whose names start with this");
    add_count(list, "-n,--max", admin_.limit, 1, INT64_MAX, "Stop after this many");
    with_json(add_verb(noun, "describe", "Show a stream's retention and partitions",
                       describe_stream, Subject::stream));
    CLI::App& create = add_verb(noun, "create", "Create a stream", create_stream, Subject::stream);
    add_count(create, "-p,--partitions", admin_.partition_count, 1, INT32_MAX,
              "[the server's --default-partitions]");
    add_settings(create, "-c,--config", admin_.changes, "A topic config; may be repeated")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
    CLI::App& remove =
        add_verb(noun, "delete", "Delete a stream, which can be restored for a while",
                 delete_stream, Subject::stream);
    remove.add_flag("--purge", admin_.purge, "For good");
    remove.add_flag("--cascade", admin_.cascade, "Also drop its triggers and windows, for good");
    add_verb(noun, "purge", "Remove a deleted stream for good", purge_stream, Subject::stream);
    add_verb(noun, "restore", "Bring a deleted stream back", restore_stream, Subject::stream);
  }

  void add_stream_upkeep(CLI::App& noun) {
    CLI::App& grow = add_verb(noun, "add-partitions", "Give a stream more partitions",
                              add_partitions, Subject::stream);
    add_count(grow, "COUNT", admin_.partition_count, 1, INT32_MAX / 2, "How many to add")
        ->type_name("")
        ->required();
    CLI::App& trim = with_json(add_verb(noun, "trim", "Delete a stream's oldest records for good",
                                        trim_stream, Subject::stream));
    add_position(trim, "--before");
    add_partition(trim);
    trim.add_flag("--allow-empty", admin_.allows_empty, "Let a time delete all of a partition");
    trim.footer("A time goes by the records' own timestamps, and not by their arrival.");
    CLI::App& tidy = add_verb(noun, "vacuum", "Apply retention and compaction now", vacuum, {});
    add_stream_name(tidy, "STREAM", "[all]");
    tidy.add_flag("--full", admin_.full, "Also leave no stored byte of any removed record");
  }

  void add_group_verbs(CLI::App& noun) {
    with_json(add_verb(noun, "list", "List groups with their lag", list_groups, {}));
    with_json(add_verb(noun, "describe", "Show a group's offsets, lag and members", describe_group,
                       Subject::group));
    CLI::App& reset = with_json(
        add_verb(noun, "reset", "Move a group that has no members", reset_group, Subject::group));
    add_position(reset, "--to");
    add_stream_name(reset, "--stream", "[every stream in which the group has offsets]");
    add_partition(reset)->needs("--stream");
    add_choice(reset, "--create", admin_.creates,
               {{"consumer", GroupKind::consumer}, {"share", GroupKind::share}},
               "Make a group of this kind if there is none")
        ->needs("--stream");
    add_verb(noun, "delete", "Delete a group that has no members", delete_group, Subject::group);
    CLI::App& forget = add_verb(noun, "delete-offsets", "Delete a group's offsets in a stream",
                                delete_offsets, Subject::group);
    add_stream_name(forget, "STREAM", "")->required();
    add_partition(forget);
  }

  void add_config(CLI::App& parent, Subject subject) {
    CLI::App& noun = add_noun(parent, "config", "Get, set and unset configs");
    with_json(add_verb(noun, "get", "Print configs", get_configs, subject))
        .add_option("NAME", admin_.config_names, "[all]")
        ->type_name("");
    add_settings(
        add_verb(noun, "set", "Set configs: all of them, or none", change_configs, subject),
        "SETTING", admin_.changes, "NAME=VALUE")
        ->required();
    add_verb(noun, "unset", "Return configs to their defaults", change_configs, subject)
        .add_option("NAME", admin_.config_names)
        ->type_name("")
        ->required();
  }

  void add_salvage() {
    CLI::App& command =
        add_client(app_, "salvage", "Print the records that an adoption of tier 2 left behind",
                   [this] { return salvage(fenced_directory_, adoption_report_); });
    command.remove_option(command.get_option("--server"));
    add_text(command, "DATA_DIR", "", fenced_directory_, "Of the former owner")->required();
    add_text(command, "REPORT", "", adoption_report_, "The new owner's adoption.txt")->required();
  }

  void add_backup_commands() {
    CLI::App& verifying = add_client(app_, "verify", "Check every checksum and reference",
                                     [this] { return verify(server_url_, backup_); });
    CLI::Option* const place =
        add_text(verifying, "PLACE", "", backup_.place,
                 "A backup, a tier 2 or a stopped server's data directory [the running server]");
    add_text(verifying, "--tier2", "PLACE", backup_.tier2, "The data directory's")->needs(place);

    CLI::App& copying = add_client(app_, "backup", "Copy a running server, or update its copy",
                                   [this] { return back_up(server_url_, backup_); });
    add_text(copying, "DEST", "", backup_.place, "A directory, or s3://bucket/prefix")->required();

    CLI::App& restoring = add_client(app_, "restore", "Make a data directory from a backup",
                                     [this] { return restore(backup_); });
    restoring.remove_option(restoring.get_option("--server"));
    add_text(restoring, "BACKUP", "", backup_.place, "What `weir backup` has made")->required();
    add_text(restoring, "--data-dir", "DIR", backup_.data_directory, "Must be empty [./weir-data]")
        ->envname("WEIR_DATA_DIR");
    add_text(restoring, "--tier2", "PLACE", backup_.tier2,
             "Must be empty [a folder in the data directory]")
        ->envname("WEIR_TIER2");

    for (CLI::App* const command : {&copying, &restoring})
      command->add_flag("--allow-damage", backup_.allows_damage, "List damage, and go on");
    for (CLI::App* const command : {&verifying, &copying, &restoring})
      command->add_flag("--json", backup_.json, "Print the outcome as a JSON object");
  }

  void add_target_options(CLI::App& command) {
    add_parsed(command, "--broker", "HOST:PORT", target_.broker, net::Address::parse,
               "Any broker's Kafka address, in place of --server");
    add_text(command, "--stream", "NAME", target_.stream, "[bench]");
    add_count(command, "--connections", target_.connections, 1, 10'000, "[1]");
  }

  void add_seed_option(CLI::App& command) {
    add_count(command, "--seed", writes_.workload.seed, 0, UINT64_MAX, "Fixes the data [1]");
  }

  void add_bench_produce(CLI::App& bench) {
    CLI::App& command = add_client(bench, "produce", "Measure writes, and print JSON",
                                   [this] { return bench_produce(server_url_, target_, writes_); });
    add_target_options(command);
    add_count(command, "--partitions", writes_.partitions, 1, 100'000, "Of the stream [1]");
    add_count(command, "--records-per-request", writes_.records_per_request, 1, 1'000'000,
              "Spread over the partitions [2400]");
    add_count(command, "--in-flight", writes_.in_flight, 1, 1'000,
              "Unanswered requests on each connection [5]");
    add_count(command, "--rate", writes_.records_per_second, 1, 1'000'000'000,
              "Send this many records a second, and time each request from when it was due")
        ->excludes("--in-flight");
    command.add_flag("--conditional", writes_.is_conditional,
                     "Name the offset that each batch must get");
    add_parsed(command, "--duration", "DURATION", writes_.duration, server::parse_duration,
               "Stop after this long [5s, without --records]");
    add_count(command, "--records", writes_.max_records, 1, INT64_MAX,
              "Stop with the request that reaches this many");
    add_count(command, "--record-bytes", writes_.workload.record_bytes, 1, 64 * mib, "[100]");
    command
        .add_flag_callback(
            "--events", [this] { writes_.workload.shape = load::Shape::events; },
            "Send JSON events in place of random text")
        ->excludes("--record-bytes");
    add_seed_option(command);
  }

  void add_bench_consume(CLI::App& bench) {
    CLI::App& command = add_client(bench, "consume", "Measure reads, and print JSON",
                                   [this] { return bench_consume(server_url_, target_, reads_); });
    add_target_options(command);
    add_choice(command, "--from", reads_.at_tail, {{"start", false}, {"end", true}}, "[start]");
    add_parsed(command, "--duration", "DURATION", reads_.duration, server::parse_duration,
               "Follow the end for this long [5s], or repeat the read from the start [once]");
  }

  void add_bench_events(CLI::App& bench) {
    CLI::App& command = add_client(bench, "events", "Print the JSON events, one a line", [this] {
      return bench_events(event_count_, writes_.workload.seed);
    });
    command.remove_option(command.get_option("--server"));
    add_count(command, "--records", event_count_, 1, INT64_MAX, "[1000]");
    add_seed_option(command);
  }

  CLI::App app_{"Weir stores streams durably and answers SQL over them.", "weir"};
  int status_ = 0;
  std::string server_url_ = "http://127.0.0.1:8081";
  server::Flags flags_;
  ProduceOptions produce_;
  ConsumeOptions consume_;
  SqlOptions sql_;
  std::string fenced_directory_;
  std::string adoption_report_;
  AdminOptions admin_;
  BackupOptions backup_;
  load::Target target_;
  load::ProduceLoad writes_;
  load::ConsumeLoad reads_;
  int64_t event_count_ = 1'000;
};

}  // namespace
}  // namespace weir::cli

int main(int count, char** arguments) { return weir::cli::CommandLine().run(count, arguments); }
