#include "streams/salvage.hpp"

#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/output.hpp"
#include "commits/log.hpp"
#include "record/compression.hpp"
#include "typing/record_json.hpp"

namespace weir::cli {

Status salvage(const std::string& data_directory, const std::string& report_path) {
  Output output;
  typing::RecordJson json({});
  record::Decompressor decompressor;
  std::vector<record::Header> headers;
  std::string line;
  const auto print = [&](const streams::LostBatch& lost) -> Status {
    WEIR_LET(records, decompressor.records_of(lost.batch));
    record::Cursor cursor(lost.batch, records);
    for (record::Record record; cursor.next(record);) {
      headers.clear();
      record::for_each_header(record, [&](record::Header header) { headers.push_back(header); });
      line.clear();
      WEIR_TRY(json.append_record(lost.partition, record, headers, line));
      output.write(fmt::format("{{\"stream\":{},{}{}{}\n", json_string(lost.stream),
                               lost.is_undecided ? "\"undecided\":true," : "",
                               commits::is_emitted(lost.batch) ? "\"emitted\":true," : "",
                               std::string_view(line).substr(1)));
    }
    return output.is_full() ? output.flush() : Status();
  };
  const Status visited =
      streams::visit_lost_batches(system_disk(), data_directory, report_path, print);
  WEIR_TRY(output.flush());
  return visited;
}

}  // namespace weir::cli
