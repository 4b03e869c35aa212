#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "files/cell_writer.hpp"
#include "files/evidence.hpp"
#include "files/heading.hpp"
#include "files/json.hpp"
#include "files/names.hpp"
#include "files/splitter.hpp"
#include "files/words.hpp"

namespace weir::files {
namespace {

/// Enough to be right about most files, and quickly read.
constexpr size_t first_look_bytes = 2 * mib;
constexpr size_t progress_step_bytes = 256 * kib;

Status check_encoding(const Source& source) {
  if (is_utf8(source.bytes)) return {};
  ByteView rest = source.bytes;
  while (true) {
    const ByteView line = rest.substr(0, rest.find_first_of("\r\n"));
    if (!is_utf8(line)) break;
    rest.remove_prefix(line.size() + 1);
  }
  return fail(
      ErrorCode::invalid_argument,
      "{} line {} is not UTF-8 text; name the file's encoding, as in --encoding windows-1252",
      source.name, 1 + count_line_ends(ByteView(source.bytes.begin(), rest.begin())));
}

/// Keeps track of whether all that it is told is the same.
template <typename Value>
struct Consensus {
  std::optional<Value> value;
  bool is_split = false;

  void hear(std::optional<Value> opinion) {
    if (!opinion || is_split) return;
    is_split = value && value != opinion;
    value = is_split ? std::nullopt : opinion;
  }
};

class DelimitedTable final : public Table {
 public:
  DelimitedTable(const Source& source, const Options& options)
      : source_(source),
        options_(options),
        heading_(find_heading(source.bytes, options)),
        names_(distinct_names(heading_.names)),
        evidence_(names_.size(), Evidence(options)),
        unseen_(heading_.body, heading_.delimiter, heading_.body_line) {
    required_cells_ = heading_.names.size();
    while (heading_.has_header && required_cells_ > 0 &&
           heading_.names[required_cells_ - 1].empty()) {
      --required_cells_;
    }
  }

  [[nodiscard]] const std::string& name() const override { return source_.name; }
  [[nodiscard]] std::string_view unit() const override { return "line"; }
  [[nodiscard]] bool has_seen_all() const override { return unseen_.rest().empty(); }

  Status survey(const Progress& progress) override { return look(SIZE_MAX, progress); }

  Status look(size_t most_bytes, const Progress& progress) {
    // A copy, so that a row that fails is met again.
    Splitter rows = unseen_;
    const Status outcome = for_each_row(rows, most_bytes, progress, [&] {
      for (size_t column = 0; column < std::min(rows.cells().size(), names_.size()); ++column) {
        if (take_cell(rows.cells()[column])) observe(column, rows.line());
      }
      return Status();
    });
    if (outcome) unseen_ = std::move(rows);
    compare_columns();
    return outcome;
  }

  [[nodiscard]] std::vector<Column> columns() const override {
    std::vector<Column> columns;
    columns.reserve(places_.size());
    for (const size_t place : places_) columns.push_back({names_[place], type_of(place)});
    return columns;
  }

  [[nodiscard]] std::optional<size_t> unnamed_width() const override {
    return heading_.has_header ? std::nullopt : std::optional(names_.size());
  }

  Status settle(Binding& binding) const override {
    binding.source = places_[binding.source];
    const Evidence& evidence = evidence_[binding.source];
    const Kind kind = binding.target.type.kind;
    const auto ambiguous = [&](const Example& example, std::string_view readings) {
      return fail(ErrorCode::invalid_argument, "{} line {}: {} in column '{}' {}", name(),
                  example.line, excerpt(example.text), names_[binding.source], readings);
    };
    if (is_numeric(kind)) {
      const std::optional<DecimalMark> mark = mark_of(evidence, kind);
      if (!mark) {
        return ambiguous(evidence.ambiguous_number(),
                         "is ambiguous: it may have a decimal mark or a separator of thousands; "
                         "pass --decimal point or --decimal comma");
      }
      binding.mark = *mark;
    } else if (is_dated(kind)) {
      const std::optional<DateOrder> order = order_of(evidence);
      if (!order) {
        return ambiguous(evidence.ambiguous_date(),
                         "is ambiguous: no date shows the order of day, month and year; pass "
                         "--date-order dmy, mdy or ymd");
      }
      binding.order = *order;
    }
    return {};
  }

  [[nodiscard]] std::vector<std::string> remarks(std::span<const Binding> bindings) const override {
    std::vector<std::string> remarks;
    if (const int64_t last = heading_.last_title_line; last > 0) {
      remarks.push_back(fmt::format(
          "{}: skipped the title on line {}{}; --skip N says how many lines lie above the header",
          name(), heading_.first_title_line,
          last > heading_.first_title_line ? fmt::format(" to line {}", last) : ""));
    }
    if (!heading_.has_header && !options_.lacks_header && !names_.empty()) {
      remarks.push_back(fmt::format("{} has no header; if line {} is one, pass --skip {}", name(),
                                    heading_.body_line, heading_.body_line - 1));
    }
    for (const Binding& binding : bindings) remark_on(binding, remarks);
    if (ends_with_totals()) {
      remarks.push_back(fmt::format(
          "{}: the last row looks like totals, and was loaded; --skip-last 1 leaves it out",
          name()));
    }
    return remarks;
  }

  Status read(std::span<const Binding> bindings, const RowSink& sink,
              const Progress& progress) override {
    std::vector<Field> fields(names_.size());
    size_t fixed_bytes = 2;
    for (const Binding& binding : bindings) {
      fields[binding.source] = {&binding, ',' + json_string(binding.target.name) + ':'};
      fixed_bytes += fields[binding.source].key.size() + max_written_bytes(0);
    }
    Splitter rows(heading_.body, heading_.delimiter, heading_.body_line);
    Bytes object;
    const Status outcome = for_each_row(rows, SIZE_MAX, progress, [&]() -> Status {
      const size_t room = fixed_bytes + max_written_bytes(rows.row_text().size());
      if (object.size() < room) object.resize(room);
      WEIR_LET(end, write_row(object.data(), rows, fields));
      return sink(ByteView(object.data(), end), rows.line());
    });
    if (outcome) unseen_ = std::move(rows);
    compare_columns();
    return outcome;
  }

 private:
  struct Field {
    const Binding* binding = nullptr;
    std::string key;
  };

  Status for_each_row(Splitter& rows, size_t most_bytes, const Progress& progress, auto visit) {
    const size_t start_bytes = rows.rest().size();
    for (size_t reported_bytes = 0;;) {
      const size_t done_bytes = start_bytes - rows.rest().size();
      if (done_bytes > most_bytes) return {};
      if (done_bytes - reported_bytes > progress_step_bytes) {
        reported_bytes = done_bytes;
        WEIR_TRY(progress(1 - static_cast<double>(rows.rest().size()) / source_.bytes.size()));
      }
      const Splitter::Step step = rows.next();
      if (step == Splitter::Step::end) return {};
      if (step != Splitter::Step::row || rows.cells().size() != names_.size()) {
        WEIR_TRY(check_shape(rows, step));
      }
      last_row_ = rows.row_text();
      WEIR_TRY(visit());
    }
  }

  [[nodiscard]] Status check_shape(const Splitter& rows, Splitter::Step step) const {
    const auto refuse = [&](std::string_view reason) {
      return fail(ErrorCode::invalid_argument, "{} line {}: {}", name(), rows.line(), reason);
    };
    if (step == Splitter::Step::unclosed_quote) {
      return refuse("a quote opens a cell and is not closed; close it, and double any inside it");
    }
    if (step == Splitter::Step::too_many_cells) {
      return refuse(fmt::format("it has over {} cells", Splitter::max_cells));
    }
    const std::span<const Cell> cells = rows.cells();
    const auto is_empty = [](const Cell& cell) { return cell.text.empty(); };
    if (cells.size() >= required_cells_ &&
        std::ranges::all_of(cells.subspan(std::min(cells.size(), names_.size())), is_empty)) {
      return {};
    }
    return refuse(
        fmt::format("it has {} cell{} where the {} has {}; mend it, or check --delimiter, --skip "
                    "and --skip-last",
                    cells.size(), cells.size() == 1 ? "" : "s",
                    heading_.has_header ? "header" : "first row", required_cells_));
  }

  /// Puts a cell in `reading_`, unless it holds no value.
  bool take_cell(const Cell& cell) {
    const ByteView text = cell.is_quoted ? trim(cell.text) : cell.text;
    if (text.empty() ||
        (!options_.nulls.empty() && (!cell.is_quoted || heading_.quotes_every_cell) &&
         std::ranges::contains(options_.nulls, text))) {
      return false;
    }
    reading_.reset(text);
    return true;
  }

  void observe(size_t column, int64_t line) {
    if (!evidence_[column].is_closed()) evidence_[column].observe(reading_, line);
  }

  Result<char*> write_row(char* out, const Splitter& rows, std::span<const Field> fields) {
    const bool is_unseen = rows.rest().size() < unseen_.rest().size();
    char* const start = out;
    const Cell absent;
    for (size_t column = 0; column < fields.size(); ++column) {
      const Cell& cell = column < rows.cells().size() ? rows.cells()[column] : absent;
      const bool has_value = take_cell(cell);
      if (has_value && is_unseen) observe(column, rows.line());
      const auto& [binding, key] = fields[column];
      if (binding == nullptr) continue;
      out = words::put(out, key);
      const Kind kind = binding->target.type.kind;
      if (kind == Kind::text && (has_value || is_blank_text(cell))) {
        out = write_string(out, cell.text);
      } else {
        out = has_value ? write_value(out, reading_, *binding) : words::put(out, "null");
      }
      if (out == nullptr) {
        const bool has_digits = std::ranges::any_of(cell.text, absl::ascii_isdigit);
        return fail(ErrorCode::invalid_argument,
                    "{} line {}: {} in column '{}' is not {}; mend it, or {}", name(), rows.line(),
                    excerpt(cell.text), names_[column], describe(kind),
                    has_digits ? "give the column another type, by --type or ALTER STREAM ... "
                                 "ALTER COLUMN ... TYPE"
                               : "if it stands for no value, pass --null " + excerpt(cell.text));
      }
    }
    if (out == start) ++out;
    *start = '{';
    *out++ = '}';
    return out;
  }

  /// Whether a cell without a value is nonetheless text, as `""` is beside cells without quotes.
  [[nodiscard]] bool is_blank_text(const Cell& cell) const {
    if (!cell.is_quoted || !trim(cell.text).empty()) return false;
    return !cell.text.empty() ||
           (!heading_.quotes_every_cell && !std::ranges::contains(options_.nulls, ""));
  }

  /// Draws what one column can learn from the others, and which of them are kept.
  void compare_columns() {
    marks_ = {};
    orders_ = {};
    places_.clear();
    bool keeps_empty = false;
    for (size_t place = names_.size(); place-- > 0;) {
      const Evidence& evidence = evidence_[place];
      const std::optional<DecimalMark> mark = evidence.decimal_mark();
      const Kind kind = evidence.type(mark.value_or(DecimalMark::point)).kind;
      if (is_numeric(kind)) marks_.hear(mark);
      if (is_dated(kind)) orders_.hear(evidence.date_order());
      if (kind == Kind::unknown && heading_.names[place].empty() && !keeps_empty) continue;
      places_.push_back(place);
      // Without names, columns go by their places.
      keeps_empty = !heading_.has_header;
    }
    std::ranges::reverse(places_);
  }

  [[nodiscard]] std::optional<DecimalMark> mark_of(const Evidence& evidence,
                                                   Kind target = Kind::unknown) const {
    if (const std::optional<DecimalMark> own = evidence.decimal_mark()) return own;
    const Example example = evidence.ambiguous_number();
    if (!example) return DecimalMark::point;
    const bool has_point = example.text.contains('.');
    if (has_point && heading_.delimiter == ',' && marks_.value == DecimalMark::comma) return {};
    if (marks_.value) return marks_.value;
    if (marks_.is_split && heading_.delimiter != ',') return {};
    // Those who put points between thousands also put them in dates, and save with semicolons.
    const bool may_be_thousands = heading_.delimiter == ';' || evidence.has_bare_integers() ||
                                  target == Kind::integer ||
                                  std::ranges::any_of(evidence_, &Evidence::has_dotted_dates);
    return has_point && !may_be_thousands ? std::optional(DecimalMark::point) : std::nullopt;
  }

  [[nodiscard]] std::optional<DateOrder> order_of(const Evidence& evidence) const {
    if (const std::optional<DateOrder> own = evidence.date_order()) return own;
    if (!evidence.ambiguous_date()) return DateOrder::dmy;
    if (orders_.value || orders_.is_split) return orders_.value;
    return evidence.has_dotted_dates() ? std::optional(DateOrder::dmy) : std::nullopt;
  }

  [[nodiscard]] ColumnType type_of(size_t place) const {
    const Evidence& evidence = evidence_[place];
    // Beside numbers with points, `1,2` between commas is more likely a list.
    if (heading_.delimiter == ',' && marks_.is_split &&
        evidence.decimal_mark() == DecimalMark::comma) {
      return ColumnType::named("VARCHAR");
    }
    return evidence.type(mark_of(evidence).value_or(DecimalMark::point));
  }

  void remark_on(const Binding& binding, std::vector<std::string>& remarks) const {
    const Evidence& evidence = evidence_[binding.source];
    const std::string& column = names_[binding.source];
    const Kind kind = binding.target.type.kind;
    if (const Example odd = evidence.odd_cell(); odd && kind == Kind::text) {
      remarks.push_back(fmt::format(
          "{}: column '{}' is text because of {} on line {}; --null and --type can change that",
          name(), column, excerpt(odd.text), odd.line));
    }
    if (is_numeric(kind)) remark_on_numbers(binding, remarks);
    if (const Example& short_year = evidence.short_year(); short_year && is_dated(kind)) {
      Moment moment;
      WEIR_ASSERT(parse_moment(short_year.text, moment));
      const Day day = moment.day(binding.order).value_or(Day());
      remarks.push_back(fmt::format(
          "{}: column '{}' has two-digit years, read as 1969 to 2068, so {} is {}-{:02}-{:02}",
          name(), column, excerpt(short_year.text), day.year, day.month, day.day));
    }
  }

  void remark_on_numbers(const Binding& binding, std::vector<std::string>& remarks) const {
    const Evidence& evidence = evidence_[binding.source];
    const auto remark = [&](std::string_view text) {
      remarks.push_back(fmt::format("{}: column '{}' {}", name(), names_[binding.source], text));
    };
    if (const Example open = evidence.ambiguous_number()) {
      remark(fmt::format("has numbers like {}, read with a decimal {}; --decimal can change that",
                         excerpt(open.text),
                         binding.mark == DecimalMark::point ? "point" : "comma"));
    }
    if (const Example& rounded = evidence.rounded_number()) {
      remark(fmt::format("has {} on line {}, which a spreadsheet may have rounded",
                         excerpt(rounded.text), rounded.line));
    }
    if (evidence.has_codes()) remark("is a number, so it keeps no leading zeros or plus signs");
  }

  [[nodiscard]] bool ends_with_totals() const {
    Splitter last(last_row_, heading_.delimiter, 0);
    if (last.next() != Splitter::Step::row) return false;
    const std::string label = absl::AsciiStrToLower(last.cells().front().text);
    if (label.empty()) {
      // If it is the only row that lacks a first cell.
      return evidence_.front().count() + 1 ==
             std::ranges::max(evidence_ | std::views::transform(&Evidence::count));
    }
    return std::ranges::contains(std::array{"total", "totals", "grand total", "sum", "summe",
                                            "gesamt", "totaal", "totale", "somme", "suma"},
                                 label.substr(0, label.find(':')));
  }

  const Source& source_;
  const Options& options_;
  const Heading heading_;
  const std::vector<std::string> names_;
  /// A row may lack the cells that no name stands over.
  size_t required_cells_ = 0;
  std::vector<Evidence> evidence_;
  Splitter unseen_;
  ByteView last_row_;
  Reading reading_;
  /// Where each of `columns` is among a row's cells.
  std::vector<size_t> places_;
  Consensus<DecimalMark> marks_;
  Consensus<DateOrder> orders_;
};

}  // namespace

Result<std::unique_ptr<Table>> open_delimited(const Source& source, const Options& options) {
  WEIR_TRY(check_encoding(source));
  auto table = std::make_unique<DelimitedTable>(source, options);
  WEIR_TRY(table->look(first_look_bytes, [](double) { return Status(); }));
  return table;
}

}  // namespace weir::files
