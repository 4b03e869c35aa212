#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <nlohmann/json.hpp>

#include "api/parts.hpp"

namespace weir::api {
namespace {

using Document = nlohmann::ordered_json;

/// The JSON Schemas that routes name as their shapes.
constexpr std::string_view shapes = R"json({
"Object": {"type": "object"},
"Text": {"description": "A schema's own text"},
"Bytes": {"description": "Stored bytes, as they are"},
"Number": {"type": "integer"},
"Numbers": {"type": "array", "items": {"type": "integer"}},
"Names": {"type": "array", "items": {"type": "string"}},
"Ready": {"type": "object", "required": ["ready"], "properties": {"ready": {"const": true}}},
"Server": {"type": "object", "required": ["version", "kafka", "sql", "max_batch_bytes"],
  "properties": {"version": {"type": "string"}, "kafka": {"type": "string"},
    "sql": {"type": "string"}, "max_batch_bytes": {"type": "integer"}}},
"Error": {"type": "object", "required": ["error"], "properties": {
  "error": {"type": "string"},
  "line": {"type": "integer", "description": "The line of the body where a bad record starts"},
  "sqlstate": {"type": "string"}, "hint": {"type": "string"}, "column": {"type": "string"},
  "position": {"type": "integer", "description": "The character of the SQL, counted from 1"}}},

"Streams": {"type": "object", "required": ["streams"], "properties": {
  "more": {"type": "boolean", "description": "Present if there is another page"}, "streams": {
  "type": "array", "items": {"type": "object", "required": ["name", "partitions", "configs"],
    "properties": {"name": {"type": "string"}, "partitions": {"type": "integer"},
      "configs": {"type": "object", "additionalProperties": {"type": "string"}},
      "key_schema": {"type": "integer"}, "value_schema": {"type": "integer"}}}}}},
"Documents": {"description": "A JSON array, or JSON lines: a record for each value"},
"Appended": {"type": "object", "required": ["count", "partitions"], "properties": {
  "count": {"type": "integer"},
  "partitions": {"type": "array", "items": {"type": "object",
    "required": ["partition", "first_offset", "last_offset", "count"],
    "additionalProperties": {"type": "integer"}}},
  "triggers": {"type": "array", "description": "With wait=true: what the triggers did",
    "items": {"$ref": "#/components/schemas/Activity"}},
  "pending": {"type": "boolean", "description": "The wait ended before the triggers did"}}},
"Activity": {"type": "object", "required": ["name", "fired", "paused", "errors"], "properties": {
  "name": {"type": "string"}, "fired": {"type": "integer"}, "paused": {"type": "boolean"},
  "errors": {"type": "array", "items": {"type": "object",
    "required": ["id", "partition", "offset", "sqlstate", "message"], "properties": {
      "id": {"type": ["integer", "null"], "description": "In weir_errors; null if it paused"},
      "partition": {"type": "integer"}, "offset": {"type": "integer"},
      "sqlstate": {"type": "string"}, "message": {"type": "string"}}}}}},
"Page": {"type": "object", "required": ["records", "cursor", "more"], "properties": {
  "records": {"type": "array", "items": {"$ref": "#/components/schemas/Record"}},
  "cursor": {"type": "string", "description": "Where the next page starts"},
  "more": {"type": "boolean", "description": "Whether the page stopped short of the end"}}},
"Record": {"type": "object", "required": ["partition", "offset", "timestamp", "headers"],
  "properties": {"partition": {"type": "integer"}, "offset": {"type": "integer"},
    "timestamp": {"type": "integer", "description": "Milliseconds since 1970"},
    "key": {}, "key_base64": {"type": "string"}, "value": {}, "value_base64": {"type": "string"},
    "headers": {"type": "array", "items": {"type": "object", "required": ["key"]}},
    "error": {"type": "string", "description": "Why its schema does not decode it"}}},
"Statement": {"type": "object", "required": ["sql"], "additionalProperties": false, "properties": {
  "sql": {"type": "string"},
  "parameters": {"type": "array", "description": "The values of $1, $2 and so on"},
  "numbers_as_strings": {"type": "boolean", "description": "Quotes bigint and numeric values"}}},
"Result": {"type": "object", "required": ["columns", "rows", "command", "notices"], "properties": {
  "columns": {"type": "array", "items": {"type": "object", "required": ["name", "type"],
    "additionalProperties": {"type": "string"}}},
  "rows": {"type": "array", "items": {"type": "array"}},
  "command": {"type": "string", "description": "PostgreSQL's tag, such as INSERT 0 3"},
  "notices": {"$ref": "#/components/schemas/Names"}}},

"RegistryError": {"type": "object", "required": ["error_code", "message"],
  "properties": {"error_code": {"type": "integer"}, "message": {"type": "string"}}},
"Proposal": {"type": "object", "required": ["schema"], "properties": {
  "schema": {"type": "string"}, "schemaType": {"enum": ["AVRO", "PROTOBUF", "JSON"]},
  "references": {"type": "array", "items": {"type": "object",
    "required": ["name", "subject", "version"], "properties": {"name": {"type": "string"},
      "subject": {"type": "string"}, "version": {"type": "integer"}}}},
  "id": {"type": "integer"}, "version": {"type": "integer"}}},
"Registered": {"type": "object", "required": ["id", "version", "guid"], "properties": {
  "id": {"type": "integer"}, "version": {"type": "integer"}, "guid": {"type": "string"}}},
"Schema": {"$ref": "#/components/schemas/Proposal", "required": ["guid", "schemaType"],
  "properties": {"guid": {"type": "string"}, "maxId": {"type": "integer"}}},
"Version": {"$ref": "#/components/schemas/Schema", "required": ["subject", "version", "id"],
  "properties": {"subject": {"type": "string"}, "deleted": {"type": "boolean"}}},
"Versions": {"type": "array", "items": {"$ref": "#/components/schemas/Version"}},
"Places": {"type": "array", "items": {"type": "object", "required": ["subject", "version"],
  "properties": {"subject": {"type": "string"}, "version": {"type": "integer"}}}},
"Ids": {"type": "array", "items": {"type": "object", "required": ["context", "id"],
  "properties": {"context": {"type": "string"}, "id": {"type": "integer"}}}},
"Compatibility": {"type": "object", "required": ["is_compatible"], "properties": {
  "is_compatible": {"type": "boolean"}, "messages": {"$ref": "#/components/schemas/Names"}}},
"Level": {"enum": ["NONE", "BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FORWARD_TRANSITIVE",
  "FULL", "FULL_TRANSITIVE"]},
"Config": {"type": "object", "properties": {
  "compatibilityLevel": {"$ref": "#/components/schemas/Level"}, "normalize": {"type": "boolean"}}},
"ConfigUpdate": {"type": "object", "properties": {
  "compatibility": {"$ref": "#/components/schemas/Level"}, "normalize": {"type": "boolean"}}},
"Mode": {"type": "object", "required": ["mode"], "properties": {
  "mode": {"enum": ["READWRITE", "READONLY", "READONLY_OVERRIDE", "IMPORT"]}}}
})json";

Document body_of(const http::Route& route, std::string_view shape, std::string_view description) {
  Document body;
  body["description"] = description;
  body["content"][route.family.content_type]["schema"]["$ref"] =
      "#/components/schemas/" + std::string(shape);
  return body;
}

Document parameter_of(std::string_view name, std::string_view place, std::string_view type) {
  Document parameter;
  parameter["name"] = name;
  parameter["in"] = place;
  parameter["required"] = place == "path";
  parameter["schema"]["type"] = type;
  return parameter;
}

Document operation_of(const http::Route& route) {
  Document operation;
  operation["summary"] = route.summary;
  operation["tags"].push_back(route.family.name);
  for (const std::string_view segment : absl::StrSplit(route.path, '/')) {
    if (!segment.starts_with('{')) continue;
    operation["parameters"].push_back(
        parameter_of(segment.substr(1, segment.size() - 2), "path", "string"));
  }
  for (const auto& [name, type, description, is_header] : route.parameters) {
    Document parameter = parameter_of(name, is_header ? "header" : "query", type);
    parameter["description"] = description;
    operation["parameters"].push_back(std::move(parameter));
  }
  if (!route.request_shape.empty()) {
    operation["requestBody"] = body_of(route, route.request_shape, route.request_shape);
    operation["requestBody"]["required"] = true;
  }
  if (!route.response_shape.empty()) {
    operation["responses"]["200"] = body_of(route, route.response_shape, "Success");
  }
  operation["responses"]["default"] = body_of(route, route.family.error_shape, "Failure");
  return operation;
}

}  // namespace

std::string describe(const http::Routes& routes, std::string_view version) {
  Document document;
  document["openapi"] = "3.1.0";
  document["info"]["title"] = "Weir";
  document["info"]["version"] = version;
  for (const http::Route& route : routes.all()) {
    document["paths"][route.path][absl::AsciiStrToLower(route.method)] = operation_of(route);
  }
  document["components"]["schemas"] = Document::parse(shapes);
  return document.dump() + '\n';
}

}  // namespace weir::api
