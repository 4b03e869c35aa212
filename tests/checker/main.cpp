// check_history: reads a history on standard input, and exits 1 if it has violations.
#include <iostream>
#include <ranges>

#include "checker/history.hpp"

int main() try {
  std::ios::sync_with_stdio(false);
  const auto history = weir::checker::History::parse(std::cin);
  const auto violations = history.violations();
  for (const std::string& violation : violations | std::views::take(50))
    std::cout << violation << '\n';
  std::cout << history.writes.size() << " writes, " << history.reads.size() << " reads, "
            << violations.size() << " violations\n";
  return violations.empty() ? 0 : 1;
} catch (const std::invalid_argument& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
