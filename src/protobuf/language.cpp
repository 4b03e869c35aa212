#include "protobuf/language.hpp"

#include <absl/strings/escaping.h>

#include "protobuf/compatibility.hpp"
#include "protobuf/definition.hpp"
#include "protobuf/describe.hpp"
#include "protobuf/descriptors.hpp"
#include "protobuf/message_index.hpp"

namespace weir::protobuf {
namespace {

Result<schema::DefinitionHandle> parse(ByteView text, std::span<const schema::Reference> references,
                                       const Limits& limits) {
  Imports imports;
  for (const schema::Reference& reference : references) {
    if (reference.target->format() != schema::Format::protobuf) {
      return fail(ErrorCode::invalid_argument, "the reference \"{}\" is not a Protobuf schema",
                  reference.name);
    }
    imports[reference.name] = Definition::from(*reference.target).file();
  }
  WEIR_LET(file, load_file(text, std::move(imports), limits));
  WEIR_LET(table, make_table(file->top.empty() ? nullptr : file->top.front(), limits));
  return std::make_shared<const Definition>(file, std::move(table), nullptr);
}

}  // namespace

const schema::Language language{parse, describe};

Definition::Definition(std::shared_ptr<const File> file, Table table, const Definition* first)
    : file_(std::move(file)), table_(std::move(table)), first_(first != nullptr ? *first : *this) {}

const Definition& Definition::from(const schema::Definition& definition) {
  WEIR_ASSERT(definition.format() == schema::Format::protobuf);
  return static_cast<const Definition&>(definition);
}

std::string Definition::normalized_text() const { return sorted_text(*file_); }

std::optional<std::string> Definition::text_as(std::string_view form) const {
  if (form == "serialized") return absl::Base64Escape(file_->serialized);
  return std::nullopt;
}

std::vector<std::string> Definition::objections_to(const schema::Definition& writer) const {
  return find_objections(*file_, *from(writer).file_);
}

const schema::Definition* Definition::select(const schema::Definition& writer,
                                             ByteView payload) const {
  const File& writers_file = *from(writer).file_;
  const Message* const written = take_message_index(writers_file, payload);
  const Message* const message =
      written == nullptr ? nullptr : matching_message(*file_, writers_file, *written);
  if (message == nullptr) return nullptr;
  if (message == first_.table_.message) return &first_;
  const std::scoped_lock lock(first_.mutex_);
  const auto [selection, is_new] = first_.selections_.try_emplace(message);
  if (is_new) {
    if (Result<Table> table = make_table(message, file_->limits)) {
      selection->second = std::make_shared<const Definition>(file_, std::move(*table), &first_);
    }
  }
  return selection->second.get();
}

}  // namespace weir::protobuf
