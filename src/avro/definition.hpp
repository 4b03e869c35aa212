#pragma once

#include "avro/parser.hpp"
#include "schema/column.hpp"
#include "schema/definition.hpp"

namespace weir::avro {

class Definition final : public schema::Definition {
 public:
  [[nodiscard]] static Result<schema::DefinitionHandle> parse(
      ByteView text, std::span<const schema::Reference> references, const Limits& limits);
  /// `definition` must be Avro's.
  [[nodiscard]] static const Definition& of(const schema::Definition& definition);

  [[nodiscard]] const Type& root() const { return *graph_.root; }
  [[nodiscard]] size_t max_nesting() const { return max_nesting_; }

  [[nodiscard]] schema::Format format() const override { return schema::Format::avro; }
  [[nodiscard]] const std::string& text() const override { return text_; }
  [[nodiscard]] std::string normalized_text() const override;
  /// Knows `resolved`, which spells out the types of references.
  [[nodiscard]] std::optional<std::string> text_as(std::string_view form) const override;
  [[nodiscard]] std::vector<std::string> objections_to(
      const schema::Definition& writer) const override;

  [[nodiscard]] std::span<const schema::Column> columns() const override { return columns_; }
  [[nodiscard]] bool is_record() const override { return !root().fields.empty(); }
  [[nodiscard]] std::span<const schema::Schema::Spelling> spellings() const override {
    return spellings_;
  }

  [[nodiscard]] std::unique_ptr<schema::PayloadDecoder> make_decoder(
      std::span<const schema::Wanted> columns, const schema::DecodeOptions& options) const override;
  [[nodiscard]] std::unique_ptr<schema::PayloadEncoder> make_encoder() const override;

 private:
  Status import(const schema::Reference& reference);
  Status lay_out_columns();
  /// Gives each column its field's default, unless the column cannot hold it.
  Status read_fallbacks();

  /// They own the imported types.
  std::vector<schema::DefinitionHandle> references_;
  Names imported_;
  Graph graph_;
  size_t max_nesting_ = 0;
  std::string text_;
  std::vector<schema::Column> columns_;
  std::vector<schema::Schema::Spelling> spellings_;
};

/// As `schema::Language::describe`.
[[nodiscard]] Result<std::string> describe(std::string_view name,
                                           std::span<const schema::Column> columns,
                                           std::span<const schema::DefinitionHandle> earlier);

}  // namespace weir::avro
