#include "dialect/time_windows.hpp"

#include "dialect/duckdb_errors.hpp"
#include "dialect/kernels.hpp"
#include "dialect/system_catalog.hpp"

namespace weir::sql {
namespace {

constexpr int64_t max_hops = 10'000;

int64_t window_length(const duckdb::interval_t& interval) {
  if (const std::optional<int64_t> length = fixed_length(interval); length > 0) return *length;
  raise(refuse(Condition::invalid_parameter_value,
               "a window's size, slide or gap must be above zero, and in days or smaller units"));
}

int64_t moved_time(int64_t time, int64_t shift) {
  int64_t moved = 0;
  if (!__builtin_add_overflow(time, shift, &moved) && moved > -INT64_MAX && moved < INT64_MAX)
    return moved;
  raise(refuse(Condition::datetime_field_overflow, "timestamp out of range"));
}

int64_t start_of_window(int64_t time, int64_t size) {
  const int64_t rest = time % size;
  return moved_time(time, rest < 0 ? -rest - size : -rest);
}

template <int64_t (*Compute)(int64_t, int64_t)>
void by_time_and_length(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/,
                        duckdb::Vector& result) {
  fill(
      arguments, result,
      [](int64_t time, const duckdb::interval_t& size) {
        return Compute(time, window_length(size));
      },
      Operand<int64_t>(arguments.data[0], arguments.size()),
      Operand<duckdb::interval_t>(arguments.data[1], arguments.size()));
}

void hop_starts(duckdb::DataChunk& arguments, duckdb::ExpressionState& /*state*/,
                duckdb::Vector& result) {
  std::vector<int64_t> starts;
  const auto list_for = [&](int64_t time, const duckdb::interval_t& given_slide,
                            const duckdb::interval_t& given_size) {
    const int64_t slide = window_length(given_slide);
    const int64_t size = window_length(given_size);
    if (size / slide > max_hops) {
      raise(refuse(Condition::invalid_parameter_value,
                   "a hopping window's size can be {} slides at most", max_hops));
    }
    const size_t first = starts.size();
    for (int64_t start = start_of_window(time, slide); time - start < size;
         start = moved_time(start, -slide))
      starts.push_back(start);
    return duckdb::list_entry_t(first, starts.size() - first);
  };
  fill(arguments, result, list_for, Operand<int64_t>(arguments.data[0], arguments.size()),
       Operand<duckdb::interval_t>(arguments.data[1], arguments.size()),
       Operand<duckdb::interval_t>(arguments.data[2], arguments.size()));
  duckdb::ListVector::Reserve(result, starts.size());
  std::ranges::copy(starts,
                    reinterpret_cast<int64_t*>(duckdb::ListVector::GetEntry(result).GetData()));
  duckdb::ListVector::SetListSize(result, starts.size());
}

void refuse_marker(duckdb::DataChunk& /*arguments*/, duckdb::ExpressionState& /*state*/,
                   duckdb::Vector& /*result*/) {
  raise(refuse(Condition::feature_not_supported, "this function is for the server's own use"));
}

}  // namespace

std::optional<int64_t> fixed_length(const duckdb::interval_t& interval) {
  constexpr int64_t day = duckdb::Interval::MICROS_PER_DAY;
  constexpr int64_t longest = 365'250 * day;
  const Int128 length = Int128{interval.days} * day + interval.micros;
  if (interval.months != 0 || length > longest || length < -longest) return std::nullopt;
  return static_cast<int64_t>(length);
}

void install_time_windows(const SystemCatalog& catalog) {
  using duckdb::LogicalType;
  const auto add = [&](const char* name, const duckdb::scalar_function_t& compute) {
    const bool hops = std::string_view(name) == hop_starts_function;
    duckdb::ScalarFunctionSet set(name);
    for (const LogicalType time : {LogicalType::TIMESTAMP, LogicalType::TIMESTAMP_TZ}) {
      duckdb::ScalarFunction function({time, LogicalType::INTERVAL},
                                      hops ? LogicalType::LIST(time) : time, compute);
      if (hops) function.arguments.emplace_back(LogicalType::INTERVAL);
      function.SetFallible();
      set.AddFunction(std::move(function));
    }
    catalog.add(duckdb::CreateScalarFunctionInfo(std::move(set)));
  };
  add(window_start_function, by_time_and_length<start_of_window>);
  add(window_end_function, by_time_and_length<moved_time>);
  add(hop_starts_function, hop_starts);
  add(session_gap_function, refuse_marker);
  duckdb::ScalarFunction clock(clock_function, {}, LogicalType::TIMESTAMP_TZ, refuse_marker);
  clock.SetVolatile();
  catalog.add(std::move(clock));
}

bool can_change(const duckdb::BoundFunctionExpression& call) {
  const std::string& name = call.function.name;
  if (name == "error") return false;
  return call.function.GetStability() != duckdb::FunctionStability::CONSISTENT ||
         name.starts_with("current_local") || (name == "age" && call.children.size() == 1);
}

}  // namespace weir::sql
