#include "pgwire/startup.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "dialect/query.hpp"
#include "pgwire/reader.hpp"

namespace weir::pgwire {
namespace {

using sql::Condition;
using sql::Outcome;
using sql::Settings;

constexpr uint32_t protocol_3_0 = 3 << 16;
constexpr uint32_t cancel_request = 80'877'102;
constexpr uint32_t ssl_request = 80'877'103;
constexpr uint32_t gss_request = 80'877'104;

Outcome<void> assign(Settings& settings, std::string_view name, std::string_view value) {
  WEIR_LET(setting, Settings::find(name));
  WEIR_LET(changed, settings.with(setting, value));
  settings = changed;
  return {};
}

/// Words are parted by spaces, unless a backslash comes first.
std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words(1);
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == ' ') {
      words.emplace_back();
    } else {
      words.back() += text[at] == '\\' && at + 1 < text.size() ? text[++at] : text[at];
    }
  }
  std::erase(words, "");
  return words;
}

/// Reads `-c name=value` and `--name=value`, as in PGOPTIONS.
Outcome<void> assign_options(Settings& settings, std::string_view options) {
  bool follows_flag = false;
  for (std::string& word : split_words(options)) {
    const bool is_bare = std::exchange(follows_flag, word == "-c");
    if (follows_flag) continue;
    const size_t equals = word.find('=');
    if (equals == std::string::npos ||
        !(is_bare || word.starts_with("-c") || word.starts_with("--"))) {
      return refuse(Condition::syntax_error, R"(invalid option "{}"; write -c name=value)", word);
    }
    std::string name = word.substr(0, equals).substr(is_bare ? 0 : 2);
    std::ranges::replace(name, '-', '_');
    WEIR_TRY(assign(settings, name, word.substr(equals + 1)));
  }
  return {};
}

Outcome<void> check_identity(std::string_view user, std::string_view database) {
  if (user != sql::default_user) {
    return refuse(Condition::invalid_authorization_specification,
                  R"(role "{}" does not exist; connect as user "{}")", user, sql::default_user);
  }
  if (!database.empty() && database != sql::default_database) {
    return refuse(Condition::invalid_catalog_name,
                  R"(database "{}" does not exist; connect to database "{}")", database,
                  sql::default_database);
  }
  return {};
}

Outcome<Settings> read_parameters(Reader& reader, uint32_t version, Output& output) {
  Settings settings;
  std::string_view user;
  std::string_view database;
  std::vector<std::string_view> unknown_extensions;
  for (std::string_view name = reader.string(); !name.empty(); name = reader.string()) {
    const std::string_view value = reader.string();
    WEIR_TRY(sql::check_utf8(name));
    WEIR_TRY(sql::check_utf8(value));
    if (name == "user") {
      user = value;
    } else if (name == "database") {
      database = value;
    } else if (name.starts_with("_pq_.")) {
      unknown_extensions.push_back(name);
    } else {
      WEIR_TRY(name == "options" ? assign_options(settings, value) : assign(settings, name, value));
    }
  }
  WEIR_TRY(reader.finish());
  if (version > protocol_3_0 || !unknown_extensions.empty()) {
    output.message('v', [&] {
      output.put(protocol_3_0);
      output.put(static_cast<int32_t>(unknown_extensions.size()));
      for (const std::string_view name : unknown_extensions) output.put_string(name);
    });
  }
  WEIR_TRY(check_identity(user, database));
  return settings;
}

}  // namespace

Outcome<std::variant<CancelKey, Settings>> read_startup(Channel& channel) {
  // A client may ask for each of the two kinds of encryption before it starts.
  for (int declined = 0;; ++declined) {
    WEIR_LET(packet, channel.read_startup_packet());
    Reader reader(packet);
    const auto code = reader.integer<uint32_t>();
    if (code == cancel_request) {
      return CancelKey{reader.integer<int32_t>(), reader.integer<int32_t>()};
    }
    if (code >> 16 == 3) return read_parameters(reader, code, channel.output());
    if ((code != ssl_request && code != gss_request) || declined == 2) {
      return refuse(Condition::feature_not_supported,
                    "unsupported frontend protocol {}.{}: the server speaks 3.0", code >> 16,
                    code & 0xffff);
    }
    channel.output().put('N');
    channel.flush();
  }
}

}  // namespace weir::pgwire
