#include "avro/definition.hpp"

#include <algorithm>

#include "avro/language.hpp"
#include "avro/resolution.hpp"
#include "avro/text.hpp"
#include "avro/wire.hpp"

namespace weir::avro {
namespace {

using duckdb::LogicalType;

constexpr size_t max_expanded_fields = 5'000;

/// Expands types into those of columns. Each call returns nothing once it has set the fault.
class Expansion {
 public:
  Expansion(size_t max_nesting, std::vector<schema::Schema::Spelling>& spellings, Fault& fault)
      : max_nesting_(max_nesting), spellings_(spellings), fault_(fault) {}

  std::optional<LogicalType> column_of(const Type& declared) {
    const Type& type = declared.without_null();
    if (type.is_scalar()) return type.column;
    if (type.kind == Kind::choice && type.parts.empty()) return LogicalType::VARCHAR;
    if (type.kind == Kind::record && (type.fields.empty() || is_open(type))) {
      return LogicalType::JSON();
    }
    if (type.kind == Kind::record || type.kind == Kind::choice) {
      auto fields = fields_of(type);
      if (!fields) return {};
      return schema::make_struct_type(std::move(*fields), spellings_);
    }
    if (!enter(type)) return {};
    std::optional<LogicalType> column = collection_of(type);
    open_.pop_back();
    return column;
  }

  /// Of a record, or of a union with several branches.
  std::optional<duckdb::child_list_t<LogicalType>> fields_of(const Type& type) {
    if (!enter(type)) return {};
    duckdb::child_list_t<LogicalType> fields;
    const auto add = [&](ByteView key, const Type& field) {
      std::optional<LogicalType> column = count_field() ? column_of(field) : std::nullopt;
      if (!column) return fault_.in_field(key);
      fields.emplace_back(key, std::move(*column));
      return true;
    };
    for (const Field& field : type.fields) {
      if (!add(field.key(), *field.type)) return {};
    }
    for (const Type* branch : type.parts) {
      if (branch->kind != Kind::null && !add(branch->short_name(), *branch)) return {};
    }
    open_.pop_back();
    return fields;
  }

 private:
  [[nodiscard]] bool is_open(const Type& type) const { return std::ranges::contains(open_, &type); }

  bool enter(const Type& type) {
    if (open_.size() == max_nesting_) {
      return fault_.set(
          absl::StrCat("types are nested deeper than max_nesting (", max_nesting_, ")"));
    }
    open_.push_back(&type);
    return type.kind == Kind::record || type.kind == Kind::choice || count_field();
  }

  bool count_field() {
    return ++field_count_ <= max_expanded_fields ||
           fault_.set(absl::StrCat("the schema expands to over ", max_expanded_fields, " fields"));
  }

  std::optional<LogicalType> collection_of(const Type& type) {
    const Type& part = *type.parts[0];
    if (type.meaning == Meaning::entries) {
      const auto fields = fields_of(part);
      if (!fields) return {};
      return LogicalType::MAP((*fields)[0].second, (*fields)[1].second);
    }
    const std::optional<LogicalType> item = column_of(part);
    if (!item) return {};
    return type.kind == Kind::map ? LogicalType::MAP(LogicalType::VARCHAR, *item)
                                  : LogicalType::LIST(*item);
  }

  const size_t max_nesting_;
  std::vector<schema::Schema::Spelling>& spellings_;
  Fault& fault_;
  std::vector<const Type*> open_;
  size_t field_count_ = 0;
};

bool is_required(const Type& type) { return type.kind != Kind::null && !type.null_branch(); }

std::vector<std::string> former_keys_of(const Field& field) {
  const Json* given = field.properties.find("weir.aliases");
  if (given == nullptr) return field.aliases;
  std::vector<std::string> keys;
  keys.reserve(given->items.size());
  for (const Json& key : given->items) keys.push_back(key.text);
  return keys;
}

}  // namespace

const schema::Language language{&Definition::parse, &describe};

Result<schema::DefinitionHandle> Definition::parse(ByteView text,
                                                   std::span<const schema::Reference> references,
                                                   const Limits& limits) {
  auto definition = std::make_shared<Definition>();
  definition->max_nesting_ = limits.max_nesting;
  for (const schema::Reference& reference : references) WEIR_TRY(definition->import(reference));
  WEIR_LET(graph, parse_graph(text, definition->imported_, limits.max_nesting));
  definition->graph_ = std::move(graph);
  WEIR_TRY(definition->lay_out_columns());
  WEIR_TRY(definition->read_fallbacks());
  definition->text_ = to_text(definition->root(), definition->imported_);
  return definition;
}

const Definition& Definition::of(const schema::Definition& definition) {
  WEIR_ASSERT(definition.format() == schema::Format::avro);
  return static_cast<const Definition&>(definition);
}

Status Definition::import(const schema::Reference& reference) {
  if (reference.target->format() != schema::Format::avro) {
    return fail(ErrorCode::invalid_argument, "the reference \"{}\" is not an Avro schema",
                reference.name);
  }
  references_.push_back(reference.target);
  for (const auto& [name, type] : of(*reference.target).graph_.names) {
    const Type* first = imported_.emplace(name, type).first->second;
    if (first != type && to_text(*first, {}) != to_text(*type, {})) {
      return fail(ErrorCode::invalid_argument,
                  "the reference \"{}\" defines the type \"{}\" differently from an earlier one",
                  reference.name, name);
    }
  }
  return {};
}

Status Definition::lay_out_columns() {
  Fault fault;
  Expansion expansion(max_nesting_, spellings_, fault);
  if (!is_record()) {
    if (auto type = expansion.column_of(root())) {
      columns_.push_back({"value", *type, is_required(root()), duckdb::Value(*type)});
    }
  } else if (const auto fields = expansion.fields_of(root())) {
    for (const auto& [key, type] : *fields) {
      const Field& field = root().fields[columns_.size()];
      columns_.push_back(
          {key, type, is_required(*field.type), duckdb::Value(type), former_keys_of(field)});
    }
  }
  if (columns_.empty()) return fail(ErrorCode::limit_exceeded, "{}", fault.message());
  return {};
}

std::string Definition::normalized_text() const { return to_text(root(), imported_, true); }

std::optional<std::string> Definition::text_as(std::string_view form) const {
  if (form != "resolved") return std::nullopt;
  return to_text(root(), {});
}

std::vector<std::string> Definition::objections_to(const schema::Definition& writer) const {
  return find_objections(of(writer).root(), root());
}

}  // namespace weir::avro
