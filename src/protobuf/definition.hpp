#pragma once

#include <mutex>

#include "protobuf/columns.hpp"
#include "schema/definition.hpp"

namespace weir::protobuf {

/// A file, with the columns of one of its messages.
class Definition final : public schema::Definition {
 public:
  /// `first` is the definition of the file's first message, which owns the others, or null for it.
  Definition(std::shared_ptr<const File> file, Table table, const Definition* first);

  /// `definition` has this format.
  static const Definition& from(const schema::Definition& definition);

  [[nodiscard]] const std::shared_ptr<const File>& file() const { return file_; }
  [[nodiscard]] const Table& table() const { return table_; }

  [[nodiscard]] schema::Format format() const override { return schema::Format::protobuf; }
  [[nodiscard]] const std::string& text() const override { return file_->text; }
  [[nodiscard]] std::string normalized_text() const override;
  [[nodiscard]] std::optional<std::string> text_as(std::string_view form) const override;
  [[nodiscard]] std::vector<std::string> objections_to(
      const schema::Definition& writer) const override;
  [[nodiscard]] std::span<const schema::Column> columns() const override { return table_.columns; }
  [[nodiscard]] bool is_record() const override { return table_.is_record; }
  [[nodiscard]] std::span<const schema::Schema::Spelling> spellings() const override {
    return table_.spellings;
  }
  [[nodiscard]] const schema::Definition* select(const schema::Definition& writer,
                                                 ByteView payload) const override;
  [[nodiscard]] bool has_selections() const override { return file_->by_name.size() > 1; }
  [[nodiscard]] std::unique_ptr<schema::PayloadDecoder> make_decoder(
      std::span<const schema::Wanted> columns, const schema::DecodeOptions& options) const override;
  [[nodiscard]] std::unique_ptr<schema::PayloadEncoder> make_encoder() const override;

 private:
  std::shared_ptr<const File> file_;
  Table table_;
  const Definition& first_;

  mutable std::mutex mutex_;
  /// Null for a message whose columns are refused.
  mutable absl::flat_hash_map<const Message*, std::shared_ptr<const Definition>> selections_;
};

}  // namespace weir::protobuf
