#include "cli/backup_commands.hpp"

#include <absl/strings/numbers.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <csignal>

#include "backup/offline.hpp"
#include "backup/report_json.hpp"
#include "backup/restoring.hpp"
#include "cli/discovery.hpp"
#include "cli/held_point.hpp"
#include "cli/json.hpp"
#include "cli/output.hpp"
#include "cli/progress_bar.hpp"

namespace weir::cli {
namespace {

using backup::Report;

/// Runs `work` with a progress bar, which is gone when it returns.
auto with_progress(std::string_view activity, const auto& work) {
  ProgressBar bar(activity);
  return work(backup::Progress([&](std::string_view object, double share) {
    bar.show(object, share);
    return Status();
  }));
}

std::string counted(uint64_t count, std::string_view one, std::string_view several) {
  return fmt::format("{} {}", count, count == 1 ? one : several);
}

std::string objects_and_bytes(uint64_t objects, uint64_t bytes) {
  return fmt::format("{} ({:.1f} MiB)", counted(objects, "object", "objects"),
                     static_cast<double>(bytes) / mib);
}

std::string utc_text(Timestamp time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(time.value),
                          absl::UTCTimeZone());
}

std::string list_damage(const Report& report) {
  std::string text;
  for (const backup::Damage& damage : report.damage) {
    text += fmt::format("{}: {}{}\n", damage.object, damage.problem,
                        damage.is_derived ? "; the server rebuilds it, and no record is lost" : "");
    for (const backup::Loss& loss : damage.losses) {
      text += fmt::format("  stream {}, partition {}, offsets {} to {}\n",
                          loss.stream.empty() ? fmt::format("#{}", loss.stream_id) : loss.stream,
                          loss.partition, loss.first_offset, loss.last_offset);
    }
    if (damage.has_more_losses) text += "  and more\n";
  }
  return text;
}

/// `members` go at the start of the JSON, and each ends with a comma.
Status print_outcome(const Report& report, bool json, std::string_view members,
                     std::string_view summary) {
  Output output;
  output.write(json ? backup::to_json(report).insert(1, members) + '\n'
                    : list_damage(report).append(summary));
  return output.flush();
}

Result<Report> verify_running(const std::string& server_url, const backup::Progress& progress) {
  WEIR_TRY(discover(server_url));
  LineCall call(server_url, "/v1/verify");
  while (true) {
    WEIR_LET(line, call.next_line());
    if (double share = 0; absl::SimpleAtod(json_member(line, "progress").value_or(""), &share)) {
      WEIR_TRY(progress(json_member(line, "object").value_or(""), share));
    } else if (auto report = backup::parse_report(line)) {
      return std::move(*report);
    } else {
      return fail(ErrorCode::unavailable, "{}",
                  json_member(line, "error").value_or("the server's answer is not a report"));
    }
  }
}

std::string damage_count(const Report& report) {
  return counted(report.damage.size(), "object is", "objects are") + " damaged or missing";
}

}  // namespace

Status verify(const std::string& server_url, const BackupOptions& options) {
  WEIR_LET(report, with_progress("checking", [&](const backup::Progress& progress) {
             return options.place ? backup::verify_place(*options.place, options.tier2, progress)
                                  : verify_running(server_url, progress);
           }));
  WEIR_TRY(print_outcome(
      report, options.json, "",
      fmt::format("checked {}, {} and {}{}\n", objects_and_bytes(report.objects, report.bytes),
                  counted(report.pages, "index page", "index pages"),
                  counted(report.batches, "batch", "batches"),
                  report.damage.empty() ? ": no damage" : "")));
  if (report.damage.empty()) return {};
  return fail(ErrorCode::damaged, "{}", damage_count(report));
}

Status back_up(const std::string& server_url, const BackupOptions& options) {
  // Each would end the process where the failing call can report an error instead.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  WEIR_LET(place, backup::Place::open(options.place.value_or("")));
  WEIR_TRY(discover(server_url));
  WEIR_LET(origin, HeldPoint::hold(server_url, place.location()));
  WEIR_LET(taken, with_progress("copying", [&](const backup::Progress& progress) {
             return backup::take_backup(*origin, place.location(), options.allows_damage, progress);
           }));
  const std::string time = utc_text(origin->point().time);
  const std::string summary = fmt::format(
      "backed up all that was acknowledged before {} to {}\nit holds {}; copied {}, removed {}\n",
      time, place.location(), objects_and_bytes(taken.report.objects, taken.report.bytes),
      objects_and_bytes(taken.copied_objects, taken.copied_bytes), taken.removed_objects);
  WEIR_TRY(print_outcome(
      taken.report, options.json,
      fmt::format(
          R"("finished":{},"time":"{}","copied_objects":{},"copied_bytes":{},"removed_objects":{},)",
          taken.is_finished, time, taken.copied_objects, taken.copied_bytes, taken.removed_objects),
      taken.is_finished ? summary : ""));
  if (taken.is_finished) return {};
  return fail(ErrorCode::damaged,
              "no backup was made, and any earlier one stands, because {} on the server; "
              "--allow-damage copies what there is",
              damage_count(taken.report));
}

Status restore(const BackupOptions& options) {
  std::signal(SIGXFSZ, SIG_IGN);
  WEIR_LET(restored, with_progress("restoring", [&](const backup::Progress& progress) {
             return backup::restore_backup({options.place.value_or(""), options.data_directory,
                                            options.tier2, options.allows_damage},
                                           progress);
           }));
  const std::string time = utc_text(restored.time);
  return print_outcome(
      restored.report, options.json, fmt::format(R"("time":"{}",)", time),
      fmt::format("restored {} that was acknowledged before {}, in {}\n"
                  "start it with: weir serve --data-dir {}{}\n",
                  restored.report.damage.empty() ? "all" : "what is left of all", time,
                  objects_and_bytes(restored.report.objects, restored.report.bytes),
                  options.data_directory,
                  options.tier2.empty() ? "" : " --tier2 " + options.tier2));
}

}  // namespace weir::cli
