import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;

/**
 * Runs each line of its input as Flink SQL. For each it prints one line: the seconds taken, then
 * the rows, separated by tabs and with commas between their fields. Its arguments are settings, as
 * name=value.
 */
public class FlinkSql {
  static Configuration settings(String[] arguments) {
    var settings = new Configuration();
    for (String key : new String[] {"rest.address", "rest.bind-address", "jobmanager.rpc.address",
             "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host"}) {
      settings.setString(key, "127.0.0.1");
    }
    settings.setString("rest.bind-port", "0");
    String cores = String.valueOf(Runtime.getRuntime().availableProcessors());
    settings.setString("parallelism.default", cores);
    settings.setString("taskmanager.numberOfTaskSlots", cores);
    settings.setString("taskmanager.memory.managed.size", "512m");
    settings.setString("pipeline.object-reuse", "true");
    for (String argument : arguments) {
      settings.setString(argument.split("=")[0], argument.split("=")[1]);
    }
    return settings;
  }

  public static void main(String[] arguments) throws Exception {
    var flink = TableEnvironment.create(
        EnvironmentSettings.newInstance().withConfiguration(settings(arguments)).build());
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String statement; (statement = input.readLine()) != null;) {
      long start = System.nanoTime();
      List<String> rows = new ArrayList<>();
      var result = flink.executeSql(statement);
      if (statement.startsWith("CREATE")) {
        result.await();
      } else {
        try (var results = result.collect()) {
          results.forEachRemaining(row -> {
            List<String> fields = new ArrayList<>();
            for (int place = 0; place < row.getArity(); place++) {
              fields.add(String.valueOf(row.getField(place)));
            }
            rows.add(String.join(",", fields));
          });
        }
      }
      System.out.println((System.nanoTime() - start) / 1e9 + "\t" + String.join("\t", rows));
    }
    // Threads of Flink would keep the process alive.
    System.exit(0);
  }
}
