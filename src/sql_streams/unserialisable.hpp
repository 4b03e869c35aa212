#pragma once

#include <duckdb/function/function.hpp>

namespace weir::sql_streams {

/// Optimizers copy and compare plans by serialising them. Without this refusal they would take two
/// calls of a scalar or table function for the same, although their bind data differ.
template <typename Function>
void refuse_serialising(Function& function) {
  function.serialize = [](duckdb::Serializer&, const duckdb::optional_ptr<duckdb::FunctionData>,
                          const Function& refused) {
    throw duckdb::NotImplementedException("%s cannot be serialised", refused.name);
  };
  function.deserialize = [](duckdb::Deserializer&,
                            Function& refused) -> duckdb::unique_ptr<duckdb::FunctionData> {
    throw duckdb::NotImplementedException("%s cannot be deserialised", refused.name);
  };
  if constexpr (requires { function.verify_serialization; }) function.verify_serialization = false;
}

}  // namespace weir::sql_streams
