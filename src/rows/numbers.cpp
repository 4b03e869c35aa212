#include "rows/numbers.hpp"

#include "dialect/decimal.hpp"
#include "rows/vectors.hpp"

namespace weir::rows {

std::optional<ExactType> ExactType::of(const duckdb::LogicalType& type) {
  if (type.HasAlias()) return std::nullopt;
  const bool is_wide = kind_of(type) == Datum::Kind::wide;
  if (type.id() == duckdb::LogicalTypeId::DECIMAL) {
    const sql::Int128 greatest = sql::power_of_ten(duckdb::DecimalType::GetWidth(type)) - 1;
    return ExactType{-greatest, greatest, duckdb::DecimalType::GetScale(type), is_wide};
  }
  if (!type.IsIntegral() || type.id() == duckdb::LogicalTypeId::UHUGEINT) return std::nullopt;
  const size_t bits = 8 * duckdb::GetTypeIdSize(type.InternalType()) - (type.IsSigned() ? 1 : 0);
  const auto greatest = static_cast<sql::Int128>((sql::Unsigned128{1} << bits) - 1);
  return ExactType{type.IsSigned() ? -greatest - 1 : 0, greatest, 0, is_wide};
}

Rescaling::Rescaling(int from_scale, const ExactType& to)
    : to_(to),
      shrinks_(to.scale < from_scale),
      factor_(sql::power_of_ten(std::abs(to.scale - from_scale))) {}

bool Rescaling::is_needless(const ExactType& from, const ExactType& to) {
  return from.scale == to.scale && from.is_wide == to.is_wide && from.least >= to.least &&
         from.greatest <= to.greatest;
}

bool Rescaling::store(sql::Int128 units, Datum& result) const {
  if (!shrinks_) return !__builtin_mul_overflow(units, factor_, &units) && to_.store(units, result);
  const sql::Int128 quotient = units / factor_;
  const sql::Int128 rest = units - quotient * factor_;
  return to_.store(quotient + (rest >= factor_ / 2 ? 1 : rest <= -factor_ / 2 ? -1 : 0), result);
}

}  // namespace weir::rows
