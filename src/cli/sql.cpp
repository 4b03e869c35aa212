#include <unistd.h>

#include <csignal>

#include "cli/commands.hpp"
#include "cli/discovery.hpp"
#include "cli/interrupt.hpp"
#include "cli/prompt.hpp"

namespace weir::cli {

Status sql(const std::string& server_url, const SqlOptions& options) {
  WEIR_LET(server, discover(server_url));
  WEIR_LET(connection, SqlConnection::open(server.sql));
  Shell shell(std::move(connection), options);
  catch_interrupts({SIGINT});
  if (options.command) {
    WEIR_TRY(shell.run_script("", *options.command));
  } else if (options.file || isatty(STDIN_FILENO) == 0) {
    WEIR_TRY(shell.run_file(options.file.value_or("-")));
  } else {
    WEIR_TRY(run_prompt(shell, server.sql));
  }
  if (shell.connection().transaction_status() == PQTRANS_INTRANS) {
    print_message("the open transaction is rolled back, as no COMMIT ended it");
  }
  return {};
}

}  // namespace weir::cli
