#include "sql_streams/erasure_scan.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/entry_lookup_info.hpp>
#include <duckdb/parser/keyword_helper.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>

#include "sql_streams/scan.hpp"
#include "sql_streams/stream_database.hpp"

namespace weir::sql_streams {
namespace {

/// The plain scans of every record, from which the public forms select.
constexpr const char* with_after = "after";
constexpr const char* with_before = "before";
constexpr const char* with_key_fields = "key";

std::string as_literal(const std::string& text) {
  return duckdb::KeywordHelper::WriteQuoted(text, '\'');
}
std::string as_identifier(const std::string& name) {
  return duckdb::KeywordHelper::WriteQuoted(name, '"');
}

/// The same stream, but a column that both the key's schema and the value have is the key's.
struct TableWithKeyFields {
  explicit TableWithKeyFields(StreamTable& original)
      : statement(original.statement().shared_from_this()) {
    TableShape shape = original.shape();
    const schema::Definition& keys = *shape.layout.key.definition;
    duckdb::CreateTableInfo info(original.schema, original.name);
    for (StreamColumn& column : shape.columns) {
      const auto field = std::ranges::find(keys.columns(), column.key, &schema::Column::key);
      if (keys.is_record() && field != keys.columns().end()) {
        column.type = field->type;
        column.part = typing::Part::key;
        column.index = static_cast<size_t>(field - keys.columns().begin());
      }
      info.columns.AddColumn({column.name, column.type});
    }
    table = std::make_unique<StreamTable>(original.schema, info, *statement, original.source(),
                                          std::move(shape));
  }

  std::shared_ptr<Statement> statement;
  std::unique_ptr<StreamTable> table;
};

/// What a key without a schema says of a column: it is the text of the stream's one key column, or
/// a JSON object, perhaps in Kafka Connect's wrapper.
std::string column_from_key(const streams::Stream& stream, const StreamColumn& column) {
  std::string name = as_identifier(column.name);
  if (column.type.IsNested() || column.type.IsJSONType()) return name;
  const std::string member = "/" + absl::StrReplaceAll(column.key, {{"~", "~0"}, {"/", "~1"}});
  const std::string key = "decode(_key, 'replace')";
  const auto extract = [&](const std::string& path) {
    return absl::StrCat("json_extract_string(try_cast(", key, " AS JSON), ", as_literal(path), ")");
  };
  std::string text =
      absl::StrCat("coalesce(", extract(member), ", ", extract("/payload" + member), ")");
  if (stream.declaration && stream.declaration->key_columns.size() == 1) {
    if (stream.declaration->key_columns.front() != column.key) return name;
    text = key;
  }
  return absl::StrCat("try_cast(", text, " AS ", column.type.ToString(), ") AS ", name);
}

struct Form {
  const char* scan;
  const char* condition;
};

std::optional<Form> form_of(const StreamTable& table, const std::string& name) {
  const TableShape& shape = table.shape();
  const bool is_feed = shape.is_change_feed;
  if (name == stored_rows && has_versions(*table.source().stream)) {
    return Form{with_after,
                is_feed ? "_op IN ('c', 'r', 'u') OR _error IS NOT NULL" : "_value IS NOT NULL"};
  }
  if (name == stored_removals) {
    const bool has_fields = shape.layout.key.definition != nullptr && !shape.columns.empty();
    return Form{has_fields ? with_key_fields : with_after,
                is_feed ? "_op = 'd' OR (_op IS NULL AND _error IS NULL)" : "_value IS NULL"};
  }
  if (name == stored_befores) {
    return Form{with_before, is_feed ? "_op IN ('u', 'd')" : "false"};
  }
  return std::nullopt;
}

duckdb::unique_ptr<duckdb::TableRef> select_form(duckdb::ClientContext& context,
                                                 duckdb::TableFunctionBindInput& call) {
  const std::string schema = call.inputs[0].ToString();
  const std::string name = call.inputs[1].ToString();
  const std::string wanted = call.inputs[2].ToString();
  const StreamTable& table = find_erased_table(context, schema, name);
  const std::optional<Form> form = form_of(table, wanted);
  if (!form) return nullptr;

  const TableShape& shape = table.shape();
  const bool reads_keys = wanted == stored_removals && shape.layout.key.definition == nullptr;
  std::vector<std::string> columns;
  columns.reserve(shape.columns.size());
  for (const StreamColumn& column : shape.columns) {
    columns.push_back(reads_keys ? column_from_key(*table.source().stream, column)
                                 : as_identifier(column.name));
  }
  for (const ByteView system : reserved_names(shape.is_change_feed)) columns.emplace_back(system);
  duckdb::Parser parser;
  parser.ParseQuery(absl::StrCat("SELECT ", absl::StrJoin(columns, ", "), " FROM ",
                                 erasure_scan_name, "(", as_literal(schema), ", ", as_literal(name),
                                 ", '", form->scan, "') WHERE ", form->condition));
  return duckdb::make_uniq<duckdb::SubqueryRef>(
      duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::SelectStatement>(
          std::move(parser.statements.front())));
}

duckdb::unique_ptr<duckdb::FunctionData> bind_erasure_scan(
    duckdb::ClientContext& context, duckdb::TableFunctionBindInput& call,
    duckdb::vector<duckdb::LogicalType>& types, duckdb::vector<std::string>& names) {
  StreamTable& found =
      find_erased_table(context, call.inputs[0].ToString(), call.inputs[1].ToString());
  const std::string wanted = call.inputs[2].ToString();
  const bool has_fields = found.shape().layout.key.definition != nullptr;
  const auto keyed = wanted == with_key_fields && has_fields
                         ? std::make_shared<TableWithKeyFields>(found)
                         : nullptr;
  StreamTable& table = keyed ? *keyed->table : found;
  types = table.GetTypes();
  names = table.GetColumns().GetColumnNames();
  auto plan = duckdb::make_uniq<ScanPlan>(table, ScanPlan::Purpose::history);
  plan->image = wanted == with_before ? Image::before : Image::after;
  // Parquet has the columns as `history` gives them.
  if (keyed || found.shape().is_change_feed) plan->reads_parquet = false;
  // A plan keeps its table alive through its statement.
  if (keyed) plan->statement = std::shared_ptr<Statement>(keyed, keyed->statement.get());
  return plan;
}

}  // namespace

duckdb::TableFunction erasure_scan_function() {
  duckdb::TableFunction function = scan_function();
  function.name = erasure_scan_name;
  function.arguments.assign(3, duckdb::LogicalType::VARCHAR);
  function.bind_replace = select_form;
  function.bind = bind_erasure_scan;
  function.get_bind_info = nullptr;
  function.get_virtual_columns = [](duckdb::ClientContext&,
                                    duckdb::optional_ptr<duckdb::FunctionData> plan) {
    return plan->Cast<ScanPlan>().table.GetVirtualColumns();
  };
  return function;
}

bool has_versions(const streams::Stream& stream) {
  return stream.config.compacts || is_change_feed(stream);
}

StreamTable& find_erased_table(duckdb::ClientContext& context, const std::string& schema,
                               const std::string& table) {
  const duckdb::EntryLookupInfo lookup(duckdb::CatalogType::TABLE_ENTRY, table);
  auto entry = duckdb::Catalog::GetEntry(context, schema.empty() ? "" : sql::database_name, schema,
                                         lookup, duckdb::OnEntryNotFound::RETURN_NULL);
  auto* const found = dynamic_cast<StreamTable*>(entry.get());
  if (found == nullptr) throw duckdb::CatalogException::MissingEntry(lookup, "");
  if (found->shape().defect) throw duckdb::BinderException(*found->shape().defect);
  return *found;
}

}  // namespace weir::sql_streams
