#pragma once

#include <initializer_list>

namespace weir::cli {

/// From now on, one of these signals breaks a blocking call and sets `is_interrupted`. Another that
/// comes while that is still set ends the process.
void catch_interrupts(std::initializer_list<int> signals);

[[nodiscard]] bool is_interrupted();
void clear_interrupt();

}  // namespace weir::cli
