#pragma once

#include "base/log.hpp"
#include "iceberg/options.hpp"
#include "lake_builder/builder.hpp"
#include "net/address.hpp"
#include "server/serve.hpp"
#include "streams/streams.hpp"
#include "tables/database.hpp"

namespace weir::server {

struct Settings {
  /// The defaults, some of which depend on the machine.
  Settings();

  net::Address kafka_listen{"127.0.0.1", 9092};
  net::Address sql_listen{"127.0.0.1", 5433};
  net::Address http_listen{"127.0.0.1", 8081};
  /// An empty host or a port of 0 stands for the listener's own. The port is Kafka's.
  net::Address advertise;
  bool creates_on_first_use = true;
  bool insecure = false;
  size_t memory_bytes = 0;
  log::Level log_level = log::Level::info;
  streams::Options storage;
  tables::Limits tables;
  lake_builder::Options parquet;
  iceberg::Options iceberg;
};

/// Takes each setting from its flag, or else its `WEIR_*` variable, or else the file that the
/// `config` flag or variable names.
[[nodiscard]] Result<Settings> resolve_settings(const Flags& flags);

}  // namespace weir::server
