#include "backup/report_json.hpp"

#include <nlohmann/json.hpp>

namespace weir::backup {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const Damage& damage) {
  Json json{{"object", damage.object},
            {"problem", damage.problem},
            {"derived", damage.is_derived},
            {"affects", Json::array()},
            {"affects_more", damage.has_more_losses}};
  for (const Loss& loss : damage.losses) {
    json["affects"].push_back({{"stream", loss.stream.empty() ? Json() : Json(loss.stream)},
                               {"stream_id", loss.stream_id.value},
                               {"partition", loss.partition.value},
                               {"first_offset", loss.first_offset.value},
                               {"last_offset", loss.last_offset.value}});
  }
  return json;
}

Damage damage_of(const Json& json) {
  Damage damage{
      json.at("object"), json.at("problem"), json.at("derived"), {}, json.at("affects_more")};
  for (const Json& loss : json.at("affects")) {
    damage.losses.push_back(
        {StreamId(loss.at("stream_id").get<uint64_t>()),
         loss.at("stream").is_null() ? "" : loss.at("stream").get<std::string>(),
         PartitionId(loss.at("partition").get<int32_t>()),
         Offset(loss.at("first_offset").get<int64_t>()),
         Offset(loss.at("last_offset").get<int64_t>())});
  }
  return damage;
}

}  // namespace

std::string to_json(const Report& report) {
  Json json{{"objects", report.objects},
            {"bytes", report.bytes},
            {"pages", report.pages},
            {"batches", report.batches},
            {"damage", Json::array()}};
  for (const Damage& damage : report.damage) json["damage"].push_back(json_of(damage));
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::optional<Report> parse_report(std::string_view json) try {
  const Json parsed = Json::parse(json);
  Report report{parsed.at("objects"), parsed.at("bytes"), parsed.at("pages"), parsed.at("batches")};
  for (const Json& damage : parsed.at("damage")) report.damage.push_back(damage_of(damage));
  return report;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace weir::backup
