#include "iceberg/routes.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include "sql_streams/table_names.hpp"

namespace weir::iceberg {
namespace {

using http::Request;
using http::Response;

/// Java's clients take any call that is listed here for granted, and refuse the others themselves.
constexpr std::string_view endpoints = R"([
"GET /v1/{prefix}/namespaces",
"GET /v1/{prefix}/namespaces/{namespace}",
"HEAD /v1/{prefix}/namespaces/{namespace}",
"GET /v1/{prefix}/namespaces/{namespace}/tables",
"GET /v1/{prefix}/namespaces/{namespace}/tables/{table}",
"HEAD /v1/{prefix}/namespaces/{namespace}/tables/{table}",
"POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/metrics",
"GET /v1/{prefix}/namespaces/{namespace}/views"])";

constexpr size_t usual_page_size = 1000;

Response problem(unsigned status, std::string_view type, std::string_view message) {
  return {.status = status,
          .body = fmt::format(R"({{"error":{{"message":{},"type":"{}","code":{}}}}})",
                              http::quoted(message), type, status)};
}

Response refuse_request(unsigned status, std::string_view message) {
  if (status != 405) {
    return problem(status, status < 500 ? "BadRequestException" : "ServiceFailureException",
                   message);
  }
  return problem(status, "UnsupportedOperationException",
                 "this catalog is read-only; change a table by writing to its stream, through "
                 "Kafka or SQL");
}

Response problem(const Error& error) {
  switch (error.code) {
    case ErrorCode::unknown_stream:
      return problem(404, "NoSuchTableException", error.message);
    case ErrorCode::invalid_config:
      return refuse_request(400, error.message);
    case ErrorCode::unavailable:
    case ErrorCode::disk_full:
      return problem(503, "ServiceUnavailableException", error.message);
    default:
      return refuse_request(500, error.message);
  }
}

std::string path_part(const Request& request, std::string_view name) {
  return std::string(*http::find(request.parameters, name));
}

/// Which part of a listing is wanted. A token is the last key of the page before.
struct Paging {
  std::string after;
  size_t limit = SIZE_MAX;

  static std::expected<Paging, Response> of(const Request& request) {
    Paging paging;
    const auto token = http::find(request.query, "pageToken");
    const auto size = http::find(request.query, "pageSize");
    if (token && !absl::WebSafeBase64Unescape(*token, &paging.after)) {
      return std::unexpected(refuse_request(400, "pageToken is not one that this catalog gave"));
    }
    uint32_t limit = usual_page_size;
    if (size && (!absl::SimpleAtoi(*size, &limit) || limit == 0)) {
      return std::unexpected(refuse_request(400, "pageSize must be a whole number above 0"));
    }
    // The protocol gives everything to a client that sends no token.
    if (token) paging.limit = limit;
    return paging;
  }

  [[nodiscard]] Response answer(std::string_view name, const std::vector<std::string>& items,
                                std::string_view last_key) const {
    const std::string token =
        items.size() < limit ? "null" : http::quoted(absl::WebSafeBase64Escape(last_key));
    return {.body = fmt::format(R"({{"{}":[{}],"next-page-token":{}}})", name,
                                absl::StrJoin(items, ","), token)};
  }
};

struct Catalog {
  streams::Streams& streams;
  Service& service;
  /// A JSON object.
  std::string storage;

  [[nodiscard]] sql_streams::TableNames names(const Request& request) const {
    return {streams, request.caller};
  }

  [[nodiscard]] std::expected<void, Response> require(const Request& request,
                                                      const std::string& space) const {
    if (names(request).find_schema(space) == space) return {};
    return std::unexpected(
        problem(404, "NoSuchNamespaceException", fmt::format("there is no namespace '{}'", space)));
  }

  [[nodiscard]] std::expected<streams::StreamHandle, Response> stream_of(
      const Request& request) const {
    const std::string space = path_part(request, "namespace");
    const std::string table = path_part(request, "table");
    const auto find = [&](const std::string& name) { return streams.find(request.caller, name); };
    if (auto stream = sql_streams::find_exactly(find, space, table)) return stream;
    return std::unexpected(problem(404, "NoSuchTableException",
                                   fmt::format("there is no stream '{}' in '{}'", table, space)));
  }

  using Answer = std::expected<Response, Response>;

  [[nodiscard]] Answer config(http::Exchange& /*exchange*/) const {
    return Response{.body = fmt::format(R"({{"defaults":{},"overrides":{{}},"endpoints":{}}})",
                                        storage, endpoints)};
  }

  [[nodiscard]] Answer list_namespaces(http::Exchange& exchange) const {
    const Request& request = exchange.request();
    WEIR_LET(paging, Paging::of(request));
    const std::string parent(http::find(request.query, "parent").value_or(""));
    if (!parent.empty()) {
      WEIR_TRY(require(request, parent));
      return paging.answer("namespaces", {}, {});
    }
    std::vector<std::string> items;
    std::string last;
    for (const std::string& space : names(request).schemas()) {
      if (items.size() == paging.limit) break;
      if (space > paging.after) items.push_back("[" + http::quoted(last = space) + "]");
    }
    return paging.answer("namespaces", items, last);
  }

  [[nodiscard]] Answer load_namespace(http::Exchange& exchange) const {
    const std::string space = path_part(exchange.request(), "namespace");
    WEIR_TRY(require(exchange.request(), space));
    if (exchange.request().method == "HEAD") return Response{.status = 204};
    return Response{
        .body = fmt::format(R"({{"namespace":[{}],"properties":{{}}}})", http::quoted(space))};
  }

  [[nodiscard]] Answer list_tables(http::Exchange& exchange) const {
    const Request& request = exchange.request();
    const std::string space = path_part(request, "namespace");
    WEIR_TRY(require(request, space));
    WEIR_LET(paging, Paging::of(request));
    const auto tables = names(request).tables(space, {paging.after, paging.limit});
    std::vector<std::string> items;
    items.reserve(tables.size());
    for (const sql_streams::NamedStream& named : tables) {
      items.push_back(fmt::format(R"({{"namespace":[{}],"name":{}}})", http::quoted(space),
                                  http::quoted(named.table)));
    }
    return paging.answer("identifiers", items, tables.empty() ? "" : tables.back().table);
  }

  [[nodiscard]] Answer list_views(http::Exchange& exchange) const {
    WEIR_TRY(require(exchange.request(), path_part(exchange.request(), "namespace")));
    return Paging().answer("identifiers", {}, {});
  }

  [[nodiscard]] Answer load_table(http::Exchange& exchange) const {
    const Request& request = exchange.request();
    WEIR_LET(stream, stream_of(request));
    if (request.method == "HEAD") return Response{.status = 204};
    const auto is_abandoned = std::make_shared<std::atomic<bool>>(false);
    const Pin watch = exchange.when_abandoned([is_abandoned] { *is_abandoned = true; });
    const Result<Loaded> loaded = service.load(stream, [&] { return is_abandoned->load(); });
    if (!loaded) return problem(loaded.error());
    const std::string tag = http::quoted(loaded->location.substr(loaded->location.rfind('/') + 1));
    if (http::find(request.headers, "if-none-match") == tag) {
      return Response{.status = 304, .headers = {{"ETag", tag}}};
    }
    return Response{.body = fmt::format(R"({{"metadata-location":{},"metadata":{}}})",
                                        http::quoted(loaded->location), loaded->metadata),
                    .headers = {{"ETag", tag}}};
  }

  [[nodiscard]] Answer accept_metrics(http::Exchange& exchange) const {
    WEIR_TRY(stream_of(exchange.request()));
    return Response{.status = 204};
  }
};

std::string object_json(const http::Fields& fields) {
  const auto format = [](std::string* to, const http::Field& field) {
    *to += http::quoted(field.name) + ":" + http::quoted(field.value);
  };
  return "{" + absl::StrJoin(fields, ",", format) + "}";
}

}  // namespace

void add_routes(http::Routes& routes, streams::Streams& streams, Service& service,
                const http::Fields& storage) {
  const auto catalog = std::make_shared<const Catalog>(streams, service, object_json(storage));
  const auto to = [&](Catalog::Answer (Catalog::*handle)(http::Exchange&) const) -> http::Handler {
    return [catalog, handle](http::Exchange& exchange) {
      Catalog::Answer answer = (*catalog.*handle)(exchange);
      return std::move(answer ? *answer : answer.error());
    };
  };
  const auto read = [&](std::string_view path, std::string_view summary, auto handle,
                        std::vector<http::Parameter> parameters = {}) {
    return http::Route{"GET", path, summary, std::move(parameters), "", "Object", to(handle)};
  };
  const http::Parameter token{"pageToken", "string", "Empty for the first page"};
  const http::Parameter size{"pageSize", "integer", "The most names in a page"};
  std::vector<http::Route> all{
      read("/iceberg/v1/config", "Gives the catalog's settings", &Catalog::config),
      read("/iceberg/v1/namespaces", "Lists the namespaces", &Catalog::list_namespaces,
           {token, size, {"parent", "string", "A namespace, which has none inside it"}}),
      read("/iceberg/v1/namespaces/{namespace}", "Describes a namespace", &Catalog::load_namespace),
      read("/iceberg/v1/namespaces/{namespace}/tables", "Lists the streams", &Catalog::list_tables,
           {token, size}),
      read("/iceberg/v1/namespaces/{namespace}/tables/{table}",
           "Publishes a stream, and gives its table's metadata", &Catalog::load_table,
           {{"If-None-Match", "string", "The ETag of metadata that the client has", true}}),
      read("/iceberg/v1/namespaces/{namespace}/views", "Lists no views", &Catalog::list_views),
      {"POST",
       "/iceberg/v1/namespaces/{namespace}/tables/{table}/metrics",
       "Takes an engine's report, and keeps nothing of it",
       {},
       "Object",
       "",
       to(&Catalog::accept_metrics)}};
  // Other writes have the path of a read, and are refused for their method.
  for (const char* path : {"/iceberg/v1/namespaces/{namespace}/properties",
                           "/iceberg/v1/namespaces/{namespace}/register",
                           "/iceberg/v1/tables/rename", "/iceberg/v1/transactions/commit"}) {
    all.push_back({"POST",
                   path,
                   "Is refused, as the catalog is read-only",
                   {},
                   "Object",
                   "",
                   [](http::Exchange&) { return refuse_request(405, {}); }});
  }
  routes.add({.name = "Iceberg", .refuse = refuse_request, .error_shape = "Object"},
             std::move(all));
}

}  // namespace weir::iceberg
