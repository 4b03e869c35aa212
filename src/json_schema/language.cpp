#include "json_schema/language.hpp"

#include "json_schema/compatibility.hpp"
#include "json_schema/decoder.hpp"
#include "json_schema/description.hpp"
#include "json_schema/encoder.hpp"
#include "json_schema/linker.hpp"
#include "json_schema/mapping.hpp"
#include "json_schema/validator.hpp"

namespace weir::json_schema {
namespace {

class JsonDefinition final : public schema::Definition {
 public:
  static Result<schema::DefinitionHandle> parse(ByteView text,
                                                std::span<const schema::Reference> references,
                                                const Limits& limits) {
    // A level of a value takes two in its schema, or four if it is in a union with null.
    WEIR_LET(document, Document::parse(text, 4 * limits.max_nesting + 4));
    auto definition = std::make_shared<JsonDefinition>();
    definition->document_ = std::move(document);
    definition->max_nesting_ = limits.max_nesting;
    WEIR_TRY(definition->complete(references));
    return definition;
  }

  static Result<std::string> describe(std::string_view name,
                                      std::span<const schema::Column> columns,
                                      std::span<const schema::DefinitionHandle> earlier) {
    const bool follows = !earlier.empty() && earlier.back()->format() == schema::Format::json;
    return describe_columns(name, columns, follows ? &of(*earlier.back()).root() : nullptr);
  }

  [[nodiscard]] schema::Format format() const override { return schema::Format::json; }
  [[nodiscard]] const std::string& text() const override { return text_; }
  [[nodiscard]] std::string normalized_text() const override {
    return text_of(root(), Style::sorted);
  }
  [[nodiscard]] std::optional<std::string> text_as(std::string_view /*form*/) const override {
    return std::nullopt;
  }

  [[nodiscard]] std::vector<std::string> objections_to(const Definition& writer) const override {
    return find_objections(root(), of(writer).root());
  }

  [[nodiscard]] std::span<const schema::Column> columns() const override { return columns_; }
  [[nodiscard]] bool is_record() const override { return mapping_.is_record; }
  [[nodiscard]] std::span<const schema::Schema::Spelling> spellings() const override {
    return mapping_.spellings;
  }

  [[nodiscard]] std::unique_ptr<schema::PayloadDecoder> make_decoder(
      std::span<const schema::Wanted> wanted, const schema::DecodeOptions& options) const override {
    return make_row_decoder(mapping_.row, {is_record(), max_nesting_, this}, wanted, options);
  }

  [[nodiscard]] std::unique_ptr<schema::PayloadEncoder> make_encoder() const override {
    auto encoder = make_row_encoder(mapping_.row, is_record(), max_nesting_);
    if (says_only_columns_) return encoder;
    return make_validating_encoder(std::move(encoder), make_check());
  }

  [[nodiscard]] TextCheck make_check() const {
    return says_only_columns_ ? TextCheck() : make_validator(root(), max_nesting_);
  }

 private:
  static const JsonDefinition& of(const Definition& definition) {
    WEIR_ASSERT(definition.format() == schema::Format::json);
    return static_cast<const JsonDefinition&>(definition);
  }

  [[nodiscard]] const Node& root() const { return document_->root; }

  Status complete(std::span<const schema::Reference> references) {
    std::vector<Import> imports;
    for (const auto& [name, target] : references) {
      if (target->format() != schema::Format::json) {
        return fail(ErrorCode::invalid_argument, "the reference {} is not a JSON schema",
                    quote(name));
      }
      imports.push_back({name, &of(*target).root(), &of(*target).addresses_});
      references_.push_back(target);
    }
    WEIR_LET(addresses, link(document_->root, imports));
    addresses_ = std::move(addresses);
    WEIR_LET(mapping, map_schema(root(), *this, max_nesting_));
    mapping_ = std::move(mapping);
    columns_.assign(mapping_.row.parts.begin(), mapping_.row.parts.end());
    text_ = text_of(root());
    if (root().find("additionalProperties") != nullptr) {
      const Result<std::string> own = describe_columns(root().string("title"), columns_, &root());
      says_only_columns_ = own && *own == text_;
    }
    return {};
  }

  std::unique_ptr<Document> document_;
  /// The document points into them.
  std::vector<schema::DefinitionHandle> references_;
  Addresses addresses_;
  Mapping mapping_;
  std::vector<schema::Column> columns_;
  std::string text_;
  size_t max_nesting_ = 0;
  /// Then whatever has the columns' types is valid.
  bool says_only_columns_ = false;
};

}  // namespace

const schema::Language language{&JsonDefinition::parse, &JsonDefinition::describe};

TextCheck make_text_check(const schema::Definition& definition) {
  return dynamic_cast<const JsonDefinition&>(definition).make_check();
}

}  // namespace weir::json_schema
