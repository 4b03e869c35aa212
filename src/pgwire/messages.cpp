#include "pgwire/messages.hpp"

#include <string>
#include <utility>

namespace weir::pgwire {
namespace {

void write_report(Output& output, char type, std::string_view severity,
                  const sql::Failure& report) {
  const auto field = [&](char code, std::string_view text) {
    output.put(code);
    output.put_string(text);
  };
  output.message(type, [&] {
    field('S', severity);
    field('V', severity);
    field('C', sqlstate(report));
    field('M', report.message);
    if (!report.detail.empty()) field('D', report.detail);
    if (!report.hint.empty()) field('H', report.hint);
    if (report.position > 0) field('P', std::to_string(report.position));
    if (!report.context.empty()) field('W', report.context);
    if (!report.column.empty()) field('c', report.column);
    if (!report.schema.empty()) field('s', report.schema);
    if (!report.table.empty()) field('t', report.table);
    if (!report.constraint.empty()) field('n', report.constraint);
    if (!report.routine.empty()) field('R', report.routine);
    output.put('\0');
  });
}

}  // namespace

void write_error(Output& output, std::string_view severity, const sql::Failure& failure) {
  write_report(output, 'E', severity, failure);
}

void write_notice(Output& output, const sql::Failure& notice) {
  const bool is_warning = notice.condition != sql::Condition::successful_completion;
  const std::string_view usual = is_warning ? "WARNING" : "NOTICE";
  write_report(output, 'N', notice.severity.empty() ? usual : notice.severity, notice);
}

void write_settings(Output& output, const sql::Settings& settings,
                    const std::optional<sql::Settings>& told) {
  if (told == settings) return;
  for (size_t setting = 0; setting < sql::Settings::count(); ++setting) {
    if (!sql::Settings::is_reported(setting)) continue;
    if (told && (*told)[setting] == settings[setting]) continue;
    output.message('S', [&] {
      output.put_string(sql::Settings::name(setting));
      output.put_string(settings[setting]);
    });
  }
}

void write_row_description(Output& output, std::span<const sql::Column> columns,
                           std::span<const Format> formats) {
  output.message('T', [&] {
    output.put(static_cast<int16_t>(columns.size()));
    for (size_t index = 0; index < columns.size(); ++index) {
      const WireType type = wire_type(columns[index].type);
      output.put_string(columns[index].name);
      output.put<int32_t>(0);  // The column's table,
      output.put<int16_t>(0);  // and its number there, are not tracked.
      output.put(type.oid);
      output.put(type.bytes);
      output.put(columns[index].modifier);
      output.put(std::to_underlying(format_at(formats, index)));
    }
  });
}

}  // namespace weir::pgwire
