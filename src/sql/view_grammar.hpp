#pragma once

#include "sql/stream_statement.hpp"
#include "views/subscription.hpp"

/// The grammar of materialized views. Each call reads what follows the words that name its part.
namespace weir::sql {

/// All that is left, after AS.
[[nodiscard]] Outcome<ViewQuery> read_view_query(TokenReader& tokens);
[[nodiscard]] Outcome<StreamStatement> read_create_materialized_view(TokenReader& tokens,
                                                                     bool replaces);
[[nodiscard]] Outcome<StreamStatement> read_refresh_view(TokenReader& tokens);

/// SUBSCRIBE, or EXPLAIN of a view or a derived stream.
struct ViewRequest {
  StreamName name;
  /// Absent for EXPLAIN.
  std::optional<views::SubscriptionOptions> subscription;
};
/// Nothing unless `text` is one.
[[nodiscard]] Outcome<std::optional<ViewRequest>> read_view_request(std::string_view text);

}  // namespace weir::sql
