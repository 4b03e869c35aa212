#include "protobuf/compatibility.hpp"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>

#include "protobuf/wire.hpp"

namespace weir::protobuf {
namespace {

constexpr size_t max_objections = 100;

/// The types of one family can read each other's bytes.
Type family_of(Type type) {
  switch (type) {
    case Type::int32:
    case Type::uint32:
    case Type::uint64:
    case Type::boolean:
    case Type::enumeration:
      return Type::int64;
    case Type::sint32:
      return Type::sint64;
    case Type::bytes:
      return Type::string;
    case Type::sfixed32:
      return Type::fixed32;
    case Type::sfixed64:
      return Type::fixed64;
    default:
      return type;
  }
}

bool is_native_map(const Field& field) { return field.is_map && field.message->is_map_entry; }

ByteView type_name(const Field& field) {
  constexpr ByteView names[] = {"",         "double",   "float",   "int64",  "uint64",
                                "int32",    "fixed64",  "fixed32", "bool",   "string",
                                "",         "",         "bytes",   "uint32", "an enum",
                                "sfixed32", "sfixed64", "sint32",  "sint64"};
  if (is_native_map(field)) return "a map";
  if (field.is_group) return "a group";
  return field.message != nullptr ? field.message->name : names[static_cast<size_t>(field.type)];
}

ByteView label_name(Label label) {
  constexpr ByteView names[] = {"", "optional", "required", "repeated"};
  return names[static_cast<size_t>(label)];
}

class Comparison {
 public:
  std::vector<std::string> run(const File& reader, const File& writer) {
    if (reader.package != writer.package) {
      object("the package", "PACKAGE_CHANGED", "is \"", reader.package, "\" for the reader and \"",
             writer.package, "\" for the writer");
    }
    for (const auto& [name, written] : writer.by_name) {
      if (const auto read = reader.by_name.find(name); read != reader.by_name.end()) {
        compare_later(*read->second, *written);
      } else {
        object("message " + name, "MESSAGE_REMOVED", "is missing from the reader's schema");
      }
    }
    for (; !pending_.empty(); pending_.pop_front()) {
      compare_fields(*pending_.front().first, *pending_.front().second);
      compare_oneofs(*pending_.front().first, *pending_.front().second);
    }
    return std::move(objections_);
  }

 private:
  using Pair = std::pair<const Message*, const Message*>;

  template <typename... Words>
  void object(ByteView subject, ByteView code, const Words&... words) {
    if (objections_.size() == max_objections) return;
    objections_.push_back(absl::StrCat(subject, " ", words..., " (", code, ")"));
  }

  static std::string subject_of(const Message& message, const Field& field) {
    return absl::StrCat("field ", message.name, ".", field.name, " = ", field.number);
  }

  void compare_later(const Message& read, const Message& written) {
    if (seen_.emplace(&read, &written).second) pending_.emplace_back(&read, &written);
  }

  void compare_fields(const Message& read, const Message& written) {
    for (const Field& field : read.fields) {
      if (const Field* const earlier = written.find(field.number)) {
        compare_types(subject_of(read, field), field, *earlier);
      } else if (field.label == Label::required) {
        object(subject_of(read, field), "REQUIRED_FIELD_ADDED",
               "is required, and the writer's schema lacks it");
      }
    }
    for (const Field& field : written.fields) {
      if (field.label == Label::required && read.find(field.number) == nullptr) {
        object(subject_of(written, field), "REQUIRED_FIELD_REMOVED",
               "is required, and the reader's schema lacks it");
      }
    }
  }

  void compare_types(const std::string& subject, const Field& read, const Field& written) {
    const auto differ = [&](ByteView code, ByteView reader, ByteView writer) {
      object(subject, code, "is ", reader, " for the reader and ", writer, " for the writer");
    };
    if ((read.message == nullptr) != (written.message == nullptr) ||
        is_native_map(read) != is_native_map(written) || read.is_group != written.is_group) {
      differ("FIELD_KIND_CHANGED", type_name(read), type_name(written));
    } else if (is_native_map(read)) {
      compare_types("the key of " + subject, read.message->fields[0], written.message->fields[0]);
      compare_types("the value of " + subject, read.message->fields[1], written.message->fields[1]);
    } else if (read.message != nullptr && read.message->name == written.message->name) {
      compare_later(*read.message, *written.message);
    } else if (read.message != nullptr) {
      differ("FIELD_NAMED_TYPE_CHANGED", type_name(read), type_name(written));
    } else if (family_of(read.type) != family_of(written.type)) {
      differ("FIELD_SCALAR_KIND_CHANGED", type_name(read), type_name(written));
    } else if (read.label != written.label && read.label != Label::none &&
               written.label != Label::none && wire_of(read.type) != Wire::sized) {
      differ("FIELD_NUMERIC_LABEL_CHANGED", label_name(read.label), label_name(written.label));
    }
  }

  void compare_oneofs(const Message& read, const Message& written) {
    struct Origins {
      int outside = 0;
      int inside = 0;
    };
    std::vector<Origins> origins(read.oneofs.size());
    const absl::flat_hash_set<ByteView> kept(read.oneofs.begin(), read.oneofs.end());
    for (const Field& field : written.fields) {
      const Field* const now = read.find(field.number);
      const int oneof = now == nullptr ? -1 : now->oneof;
      if (oneof >= 0) ++(field.oneof < 0 ? origins[oneof].outside : origins[oneof].inside);
      if (field.oneof < 0) continue;
      const std::string& name = written.oneofs[field.oneof];
      if (kept.contains(name) && (oneof < 0 || read.oneofs[oneof] != name)) {
        object(subject_of(written, field), "ONEOF_FIELD_REMOVED",
               "is missing from the reader's oneof ", name);
      }
    }
    for (size_t oneof = 0; oneof < origins.size(); ++oneof) {
      const auto [outside, inside] = origins[oneof];
      if (outside == 0 || outside + inside == 1) continue;
      object(absl::StrCat("oneof ", read.name, ".", read.oneofs[oneof]),
             outside > 1 ? "MULTIPLE_FIELDS_MOVED_TO_ONEOF" : "FIELD_MOVED_TO_EXISTING_ONEOF",
             "has fields that the writer can set together");
    }
  }

  std::vector<std::string> objections_;
  absl::flat_hash_set<Pair> seen_;
  std::deque<Pair> pending_;
};

}  // namespace

std::vector<std::string> find_objections(const File& reader, const File& writer) {
  return Comparison().run(reader, writer);
}

}  // namespace weir::protobuf
