#include "sql/view_grammar.hpp"

#include <absl/strings/numbers.h>

#include "dialect/embedded_query.hpp"
#include "dialect/token_reader.hpp"
#include "sql/stream_grammar.hpp"

namespace weir::sql {
namespace {

/// Consumes the endings of a view's query, if nothing else is left.
bool accept_query_end(TokenReader& tokens, ViewQuery& query, bool& has_data) {
  TokenReader ahead = tokens;
  const bool emits_on_close = ahead.accept("emit on window close");
  const bool is_empty = !ahead.accept("with data") && ahead.accept("with no data");
  if (ahead.token().kind != Token::Kind::end) return false;
  tokens = ahead;
  query.emits_on_close = emits_on_close;
  has_data = !is_empty;
  return true;
}

std::unexpected<Failure> refuse_no_data() {
  return refuse(Condition::feature_not_supported,
                "WITH NO DATA is not supported, as a view is always filled");
}

}  // namespace

Outcome<ViewQuery> read_view_query(TokenReader& tokens) {
  ViewQuery query;
  const std::string_view first = tokens.token().text;
  std::string_view last;
  bool has_data = true;
  while (!accept_query_end(tokens, query, has_data)) last = tokens.advance().text;
  if (last.empty()) return tokens.unexpected_token();
  if (!has_data) return refuse_no_data();
  query.text.assign(first.begin(), last.end());
  return query;
}

Outcome<StreamStatement> read_create_materialized_view(TokenReader& tokens, bool replaces) {
  CreateMaterializedView view{.replaces = replaces,
                              .if_not_exists = !replaces && tokens.accept("if not exists")};
  WEIR_LET(name, read_stream_name(tokens));
  view.name = std::move(name);
  if (tokens.accept("(")) {
    do {
      if (tokens.token().kind > Token::Kind::quoted_name) return tokens.unexpected_token();
      view.column_names.push_back(tokens.advance().value());
    } while (tokens.accept(","));
    if (!tokens.accept(")")) return tokens.unexpected_token();
  }
  if (tokens.accept("with")) WEIR_TRY(read_stream_options(tokens, true, view.options));
  if (!tokens.accept("as")) return tokens.unexpected_token();
  WEIR_LET(query, read_view_query(tokens));
  view.query = std::move(query);
  return view;
}

Outcome<StreamStatement> read_refresh_view(TokenReader& tokens) {
  tokens.accept("concurrently");
  WEIR_LET(name, read_stream_name(tokens));
  if (!tokens.accept("with data") && tokens.accept("with no data")) return refuse_no_data();
  return RefreshView{std::move(name), tokens.accept("force")};
}

Outcome<std::optional<ViewRequest>> read_view_request(std::string_view text) {
  TokenReader tokens(text);
  const bool subscribes = tokens.accept("subscribe");
  if (!subscribes && !tokens.accept("explain materialized view") &&
      !tokens.accept("explain stream"))
    return std::nullopt;
  if (subscribes) tokens.accept("to");
  WEIR_LET(name, read_stream_name(tokens));
  ViewRequest request{std::move(name)};
  if (subscribes) {
    views::SubscriptionOptions& options = request.subscription.emplace();
    if (tokens.accept("after")) {
      if (!absl::SimpleAtoi(tokens.token().text, &options.after.emplace()))
        return tokens.unexpected_token();
      tokens.advance();
    }
    options.marks_progress = tokens.accept("with progress");
  }
  WEIR_TRY(expect_end(tokens));
  return request;
}

}  // namespace weir::sql
