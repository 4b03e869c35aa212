#pragma once

#include <cstdint>

/// The sets of ACL operations that describe requests report. There are no users, so every caller
/// may do all that applies to a kind of resource.
namespace weir::kafka {

namespace operation {
constexpr int32_t read = 1 << 3;
constexpr int32_t write = 1 << 4;
constexpr int32_t create = 1 << 5;
constexpr int32_t remove = 1 << 6;
constexpr int32_t alter = 1 << 7;
constexpr int32_t describe = 1 << 8;
constexpr int32_t cluster_action = 1 << 9;
/// Describing configs, and altering them.
constexpr int32_t configure = 1 << 10 | 1 << 11;
constexpr int32_t idempotent_write = 1 << 12;
}  // namespace operation

constexpr int32_t group_operations =
    operation::read | operation::remove | operation::describe | operation::configure;
constexpr int32_t topic_operations =
    group_operations | operation::write | operation::create | operation::alter;
constexpr int32_t cluster_operations = operation::create | operation::alter | operation::describe |
                                       operation::cluster_action | operation::configure |
                                       operation::idempotent_write;

}  // namespace weir::kafka
