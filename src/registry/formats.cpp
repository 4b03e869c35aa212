#include "avro/language.hpp"
#include "json_schema/language.hpp"
#include "protobuf/language.hpp"
#include "registry/service.hpp"

namespace weir::registry {

const schema::Language& language_of(schema::Format format) {
  switch (format) {
    case schema::Format::avro:
      return avro::language;

    case schema::Format::protobuf:
      return protobuf::language;

    case schema::Format::json:
      break;
  }
  return json_schema::language;
}

}  // namespace weir::registry
