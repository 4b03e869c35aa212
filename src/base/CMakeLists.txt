weir_module(base PUBLIC fmt::fmt Threads::Threads PRIVATE Boost::headers Crc32c::crc32c spdlog::spdlog)
