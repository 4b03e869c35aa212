import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import org.apache.kafka.connect.source.ExactlyOnceSupport;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** A source that counts into the topic "numbers" for ever, and a sink that appends to a file. */
public class NumberConnectors {
  public static class Source extends SourceConnector {
    @Override
    public String version() {
      return "1";
    }

    @Override
    public ConfigDef config() {
      return new ConfigDef();
    }

    @Override
    public ExactlyOnceSupport exactlyOnceSupport(Map<String, String> settings) {
      return ExactlyOnceSupport.SUPPORTED;
    }

    @Override
    public void start(Map<String, String> settings) {}

    @Override
    public Class<? extends Task> taskClass() {
      return Counter.class;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int most) {
      return List.of(Map.of());
    }

    @Override
    public void stop() {}
  }

  public static class Counter extends SourceTask {
    private static final Map<String, String> PARTITION = Map.of("counter", "only");
    private long next;

    @Override
    public String version() {
      return "1";
    }

    @Override
    public void start(Map<String, String> settings) {
      Map<String, Object> offset = context.offsetStorageReader().offset(PARTITION);
      next = offset == null ? 0 : (Long) offset.get("next");
    }

    @Override
    public List<SourceRecord> poll() throws InterruptedException {
      Thread.sleep(10);
      String number = Long.toString(next++);
      return List.of(new SourceRecord(
          PARTITION, Map.of("next", next), "numbers", Schema.STRING_SCHEMA, number));
    }

    @Override
    public void stop() {}
  }

  public static class Sink extends SinkConnector {
    private Map<String, String> settings;

    @Override
    public String version() {
      return "1";
    }

    @Override
    public ConfigDef config() {
      return new ConfigDef();
    }

    @Override
    public void start(Map<String, String> settings) {
      this.settings = settings;
    }

    @Override
    public Class<? extends Task> taskClass() {
      return Appender.class;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int most) {
      return List.of(settings);
    }

    @Override
    public void stop() {}
  }

  public static class Appender extends SinkTask {
    private Path file;

    @Override
    public String version() {
      return "1";
    }

    @Override
    public void start(Map<String, String> settings) {
      file = Path.of(settings.get("file"));
    }

    @Override
    public void put(Collection<SinkRecord> records) {
      var lines = records.stream().map(record -> (String) record.value()).toList();
      try {
        Files.write(file, lines, StandardOpenOption.APPEND);
      } catch (IOException failure) {
        throw new UncheckedIOException(failure);
      }
    }

    @Override
    public void stop() {}
  }
}
