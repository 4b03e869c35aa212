#include "protobuf/descriptors.hpp"

#include <absl/strings/str_cat.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/json/json.h>

#include <algorithm>
#include <charconv>

#include "protobuf/source.hpp"
#include "protobuf/well_known.hpp"
#include "protobuf/wire.hpp"
#include "record/compression.hpp"

namespace weir::protobuf {
namespace {

using library::FieldDescriptor;
using library::FileDescriptorProto;

/// The files that a file imports, at every depth.
class ImportPool {
 public:
  explicit ImportPool(const Limits& limits) : limits_(limits) {}

  Status add_imports_of(const FileDescriptorProto& file, const Imports& given, size_t depth = 0) {
    if (depth > limits_.max_nesting) {
      return fail(ErrorCode::limit_exceeded, "imports nest deeper than {} levels", depth - 1);
    }
    for (const auto* const paths : {&file.dependency(), &file.option_dependency()}) {
      for (const std::string& path : *paths) {
        if (pool.FindFileByName(path) == nullptr) WEIR_TRY(add(path, given, depth + 1));
      }
    }
    return {};
  }

  library::DescriptorPool pool;

 private:
  Status add(const std::string& path, const Imports& given, size_t depth) {
    FileDescriptorProto file;
    const Imports* its_imports = &given;
    if (const auto* const linked =
            library::DescriptorPool::generated_pool()->FindFileByName(path)) {
      linked->CopyTo(&file);
    } else if (const auto reference = given.find(path); reference != given.end()) {
      WEIR_ASSERT(file.ParsePartialFromString(reference->second->serialized));
      its_imports = &reference->second->imports;
    } else if (const std::optional<std::string> text = well_known_file(path)) {
      file = read_source(*text, Limits()).value();
    } else {
      return fail(ErrorCode::invalid_argument,
                  "the import \"{}\" is not among the schema's references", path);
    }
    file.set_name(path);
    WEIR_TRY(add_imports_of(file, *its_imports, depth));
    WEIR_TRY(build_in(pool, file));
    return {};
  }

  Limits limits_;
};

/// Of a file that has been loaded before, and so cannot fail.
FileDescriptorProto reload(const File& file, ImportPool& imports) {
  FileDescriptorProto source;
  WEIR_ASSERT(source.ParsePartialFromString(file.serialized));
  WEIR_ASSERT(imports.add_imports_of(source, file.imports));
  return source;
}

std::vector<ByteView> messages_numbered(uint32_t number, ByteView rest) {
  std::vector<ByteView> found;
  for (Token token; !rest.empty() && take_token(rest, token, 0) == nullptr;) {
    if (token.number == number) found.push_back(token.bytes);
  }
  return found;
}

Parameters parameters_of(const FieldDescriptor& field) {
  constexpr uint32_t field_meta = 1088;
  constexpr uint32_t params = 2;
  Bytes options = field.options().SerializePartialAsString();
  const size_t size = options.size();
  options.append(record::read_padding_bytes, '\0');
  Parameters parameters;
  for (const ByteView meta : messages_numbered(field_meta, {options.data(), size})) {
    for (const ByteView entry : messages_numbered(params, meta)) {
      if (SmallMessage parts; read_small(entry, parts) == nullptr) {
        parameters[std::string(parts[0].bytes)] = parts[1].bytes;
      }
    }
  }
  return parameters;
}

std::string default_text_of(const FieldDescriptor& field) {
  const auto digits = [](auto number) {
    char text[32];
    return std::string(text, std::to_chars(text, std::end(text), number).ptr);
  };
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return digits(field.default_value_int32());
    case FieldDescriptor::CPPTYPE_INT64:
      return digits(field.default_value_int64());
    case FieldDescriptor::CPPTYPE_UINT32:
      return digits(field.default_value_uint32());
    case FieldDescriptor::CPPTYPE_UINT64:
      return digits(field.default_value_uint64());
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return digits(field.default_value_double());
    case FieldDescriptor::CPPTYPE_FLOAT:
      return digits(field.default_value_float());
    case FieldDescriptor::CPPTYPE_BOOL:
      return field.default_value_bool() ? "true" : "false";
    case FieldDescriptor::CPPTYPE_ENUM:
      return std::string(field.default_value_enum()->name());
    case FieldDescriptor::CPPTYPE_STRING:
      return std::string(field.default_value_string());
    default:
      return {};
  }
}

Label label_of(const FieldDescriptor& field) {
  if (field.is_repeated()) return Label::repeated;
  if (field.is_required()) return Label::required;
  return field.has_presence() && field.real_containing_oneof() == nullptr ? Label::optional
                                                                          : Label::none;
}

class ModelBuilder {
 public:
  explicit ModelBuilder(File& file) : file_(file) {}

  void build(const library::FileDescriptor& source) {
    file_.package = source.package();
    for (int index = 0; index < source.message_type_count(); ++index) {
      file_.top.push_back(message_of(source.message_type(index)));
    }
    // A list of what is still to do, since a chain of messages can be too long for the stack.
    while (!unfilled_.empty()) {
      const library::Descriptor* const next = unfilled_.back();
      unfilled_.pop_back();
      Message& message = *messages_.at(next);
      fill(*next, message);
      if (next->file() == &source && !message.is_map_entry) file_.by_name[message.name] = &message;
    }
    for (Message& message : file_.messages) hand_types_to_map_values(message);
    for (Message& message : file_.messages) {
      for (Field& field : message.fields) find_meaning(field);
    }
  }

 private:
  Message* message_of(const library::Descriptor* source) {
    Message*& message = messages_[source];
    if (message == nullptr) {
      message = &file_.messages.emplace_back();
      unfilled_.push_back(source);
    }
    return message;
  }

  const Enum* enum_of(const library::EnumDescriptor* source) {
    Enum*& found = enums_[source];
    if (found != nullptr) return found;
    found = &file_.enums.emplace_back();
    for (int index = 0; index < source->value_count(); ++index) {
      const library::EnumValueDescriptor& value = *source->value(index);
      found->names.try_emplace(value.number(), value.name());
      found->numbers.try_emplace(value.name(), value.number());
    }
    return found;
  }

  Field field_of(const FieldDescriptor& source, bool is_in_map_entry) {
    const bool is_group = source.type() == FieldDescriptor::TYPE_GROUP;
    const library::OneofDescriptor* const oneof = source.real_containing_oneof();
    return {
        .name = std::string(source.name()),
        .number = static_cast<uint32_t>(source.number()),
        .type = is_group ? Type::message : static_cast<Type>(source.type()),
        .label = label_of(source),
        .is_group = is_group,
        .is_packed = source.is_packed(),
        .is_map = source.is_map(),
        .has_presence = source.has_presence() && !is_in_map_entry,
        .declares_default = source.has_default_value(),
        .oneof = oneof == nullptr ? -1 : oneof->index(),
        .message = source.message_type() == nullptr ? nullptr : message_of(source.message_type()),
        .enumeration = source.enum_type() == nullptr ? nullptr : enum_of(source.enum_type()),
        .default_text = default_text_of(source),
        .parameters = parameters_of(source),
    };
  }

  void fill(const library::Descriptor& source, Message& message) {
    const size_t package_bytes = source.file()->package().size();
    message.name = source.full_name().substr(package_bytes == 0 ? 0 : package_bytes + 1);
    file_.full_names[&message] = source.full_name();
    message.is_map_entry = source.options().map_entry();
    for (int index = 0; index < source.field_count(); ++index) {
      message.fields.push_back(field_of(*source.field(index), message.is_map_entry));
    }
    for (int index = 0; index < source.real_oneof_decl_count(); ++index) {
      message.oneofs.emplace_back(source.oneof_decl(index)->name());
    }
    for (int index = 0; index < source.reserved_range_count(); ++index) {
      const auto& range = *source.reserved_range(index);
      message.reserved.emplace_back(range.start, range.end - 1);
    }
    for (int index = 0; index < source.nested_type_count(); ++index) {
      message.nested.push_back(message_of(source.nested_type(index)));
    }
    for (const Field& field : message.fields) {
      message.wire_order.push_back(&field);
      if (field.parameter(parameter::role) == "nulls" && field.is_repeated() &&
          field.message != nullptr && !field.is_map) {
        message.nulls = &field;
      }
    }
    std::ranges::sort(message.wire_order, {}, [&](const Field* field) {
      return field == message.nulls ? 0 : field->number;
    });
    for (size_t place = 0; place < message.wire_order.size(); ++place) {
      message.place_in_wire_order[message.wire_order[place]->number] = place;
    }
  }

  /// `map<K, V>` has nowhere else to put its values' options.
  static void hand_types_to_map_values(const Message& message) {
    for (const Field& field : message.fields) {
      if (!field.is_map) continue;
      Field& value = const_cast<Message*>(field.message)->fields[1];
      for (const char* const key : {parameter::type, parameter::precision, parameter::scale}) {
        if (field.parameters.contains(key)) value.parameters[key] = field.parameter(key);
      }
    }
  }

  void find_meaning(Field& field) const {
    if (field.message == nullptr) return;
    const Message& message = *field.message;
    field.meaning = meaning_of(file_.full_names.at(&message), message);
    if (field.is_map || field.meaning != Meaning::record) return;
    if (field.parameter(parameter::type) == "INTERVAL") field.meaning = Meaning::interval;
    field.is_map = field.parameter(parameter::entries) == "true" && field.is_repeated() &&
                   message.fields.size() == (message.nulls == nullptr ? 2 : 3) &&
                   message.fields[0].number == 1 && message.fields[1].number == 2;
  }

  File& file_;
  absl::flat_hash_map<const library::Descriptor*, Message*> messages_;
  absl::flat_hash_map<const library::EnumDescriptor*, Enum*> enums_;
  std::vector<const library::Descriptor*> unfilled_;
};

}  // namespace

Result<std::shared_ptr<const File>> load_file(ByteView text, Imports imports,
                                              const Limits& limits) {
  WEIR_LET(source, read_source(text, limits));
  ImportPool pool(limits);
  WEIR_TRY(pool.add_imports_of(source, imports));
  WEIR_LET(stored, write_source(source, pool.pool, limits));

  // Built from what is stored, so that it is the same after a restart.
  WEIR_LET(stored_source, read_source(stored, limits));
  BuiltFile built(pool.pool);
  WEIR_LET(descriptor, built.build(stored_source));
  FileDescriptorProto resolved;
  descriptor->CopyTo(&resolved);

  auto file = std::make_shared<File>();
  file->text = std::move(stored);
  file->serialized = resolved.SerializePartialAsString();
  file->imports = std::move(imports);
  file->limits = limits;
  ModelBuilder(*file).build(*descriptor);
  return file;
}

std::string sorted_text(const File& file) {
  ImportPool imports(file.limits);
  FileDescriptorProto source = reload(file, imports);
  sort_declarations(source);
  return write_source(source, imports.pool, file.limits).value_or(file.text);
}

struct JsonEncoder::State {
  const File& file;
  ImportPool imports;
  library::DynamicMessageFactory factory;
};

JsonEncoder::JsonEncoder(const File& file)
    : state_(new State{file, ImportPool(file.limits), library::DynamicMessageFactory()}) {
  WEIR_ASSERT(build_in(state_->imports.pool, reload(file, state_->imports)));
}

JsonEncoder::~JsonEncoder() = default;

Status JsonEncoder::append(const Message& message, ByteView json, Bytes& to) {
  const library::Descriptor* const descriptor =
      state_->imports.pool.FindMessageTypeByName(state_->file.full_names.at(&message));
  const std::unique_ptr<library::Message> parsed(state_->factory.GetPrototype(descriptor)->New());
  if (const absl::Status read = library::json::JsonStringToMessage(json, parsed.get());
      !read.ok()) {
    return fail(ErrorCode::unfit_record, "{}", read.message());
  }
  if (!parsed->IsInitialized()) {
    return fail(ErrorCode::unfit_record, "it lacks {}", parsed->InitializationErrorString());
  }
  library::io::StringOutputStream stream(&to);
  library::io::CodedOutputStream output(&stream);
  // Equal keys must be equal bytes.
  output.SetSerializationDeterministic(true);
  WEIR_ASSERT(parsed->SerializeToCodedStream(&output));
  return {};
}

}  // namespace weir::protobuf
