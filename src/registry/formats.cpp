#include "avro/language.hpp"
#include "protobuf/language.hpp"
#include "registry/service.hpp"

namespace weir::registry {
namespace {

constexpr schema::Language unknown_language{
    [](auto...) -> Result<schema::DefinitionHandle> {
      return fail(ErrorCode::unsupported, "this version of Weir cannot read schemas of that type");
    },
    [](auto...) -> Result<std::string> {
      return fail(ErrorCode::unsupported, "this version of Weir cannot write schemas of that type");
    }};

}  // namespace

const schema::Language& language_of(schema::Format format) {
  switch (format) {
    case schema::Format::avro:
      return avro::language;

    case schema::Format::protobuf:
      return protobuf::language;

    case schema::Format::json:
      break;
  }
  return unknown_language;
}

}  // namespace weir::registry
