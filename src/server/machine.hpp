#pragma once

#include <cstdint>
#include <string>

/// What the operating system lets this process use.
namespace weir::server {

/// The machine's memory, or the cgroup's limit if that is less.
[[nodiscard]] uint64_t usable_memory_bytes();
/// The cores that the process may run on, or the cgroup's quota if that is less.
[[nodiscard]] unsigned usable_cores();
[[nodiscard]] std::string host_name();

/// Raises the limit on open files as far as is allowed, and returns it.
uint64_t raise_open_file_limit();

}  // namespace weir::server
