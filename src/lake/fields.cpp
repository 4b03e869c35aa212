#include "lake/fields.hpp"

#include <utility>

namespace weir::lake {

Field field_of(SystemField system) {
  const auto field = [&](const char* name, Kind kind) {
    return Field{.id = std::to_underlying(system), .name = name, .kind = kind};
  };
  switch (system) {
    case SystemField::partition:
      return field("_partition", Kind::int32);
    case SystemField::offset:
      return field("_offset", Kind::int64);
    case SystemField::timestamp:
      return field("_timestamp", Kind::timestamp_with_zone);
    case SystemField::error:
      return field("_error", Kind::string);
    case SystemField::key:
      return field("_key", Kind::binary);
    case SystemField::is_live:
      return field("_is_live", Kind::boolean);
    case SystemField::op:
      return field("_op", Kind::string);
    case SystemField::time:
      return field("_time", Kind::int64);
    case SystemField::commit_time:
      return field("_commit_time", Kind::int64);
    case SystemField::arrival:
      return field("_arrival", Kind::int64);
  }
  std::unreachable();
}

}  // namespace weir::lake
