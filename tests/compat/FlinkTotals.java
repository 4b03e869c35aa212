import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.Optional;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Two jobs that turn payments into totals (see payments.py): "route" keys payments by account, and
 * "add" reads what that has committed. Arguments: the broker, a folder for state, and the job.
 */
public class FlinkTotals {
  static String account(String record) {
    return record.split(",")[1];
  }

  static class Add extends RichMapFunction<String, String> {
    private transient ValueState<long[]> state;

    @Override
    public void open(OpenContext context) {
      state = getRuntimeContext().getState(new ValueStateDescriptor<>("total", long[].class));
    }

    @Override
    public String map(String payment) throws IOException {
      String[] paid = payment.split(",");
      long[] before = Optional.ofNullable(state.value()).orElse(new long[2]);
      long[] total = {before[0] + 1, before[1] + Long.parseLong(paid[2])};
      state.update(total);
      return "%s,%s,%d,%d".formatted(paid[0], paid[1], total[0], total[1]);
    }
  }

  static DataStream<String> read(StreamExecutionEnvironment flink, String broker, String topic) {
    var source = KafkaSource.<String>builder()
                     .setBootstrapServers(broker)
                     .setTopics(topic)
                     .setGroupId("flink-" + topic)
                     .setProperty("isolation.level", "read_committed")
                     .setValueOnlyDeserializer(new SimpleStringSchema())
                     .build();
    return flink.fromSource(source, WatermarkStrategy.noWatermarks(), topic).uid(topic);
  }

  static void write(
      DataStream<String> records, String broker, String topic, TransactionNamingStrategy naming) {
    var format = KafkaRecordSerializationSchema.<String>builder()
                     .setTopic(topic)
                     .setKeySerializationSchema(
                         (String record) -> account(record).getBytes(StandardCharsets.UTF_8))
                     .setValueSerializationSchema(new SimpleStringSchema())
                     .build();
    var sink = KafkaSink.<String>builder()
                   .setBootstrapServers(broker)
                   .setRecordSerializer(format)
                   .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                   .setTransactionalIdPrefix("flink-" + topic)
                   .setTransactionNamingStrategy(naming)
                   .build();
    records.sinkTo(sink).uid(topic);
  }

  /** Each run has its own folder of checkpoints, and numbers them on from the one it restored. */
  static Optional<Path> latestCheckpoint(Path folder) throws IOException {
    try (var files = Files.walk(folder)) {
      return files.filter(file -> file.endsWith("_metadata"))
          .map(Path::getParent)
          .max(Comparator.comparing(
              checkpoint -> Long.valueOf(checkpoint.getFileName().toString().replace("chk-", ""))));
    }
  }

  static Configuration settings(Path checkpoints) throws IOException {
    var settings = new Configuration();
    for (String key : new String[] {"rest.address", "rest.bind-address", "jobmanager.rpc.address",
             "jobmanager.bind-host", "taskmanager.host", "taskmanager.bind-host"}) {
      settings.setString(key, "127.0.0.1");
    }
    settings.setString("rest.bind-port", "0");
    settings.setString("restart-strategy.type", "fixed-delay");
    settings.setString("restart-strategy.fixed-delay.attempts", "20");
    settings.setString("execution.checkpointing.interval", "1 s");
    settings.setString("execution.checkpointing.dir", checkpoints.toUri().toString());
    settings.setString(
        "execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION");
    latestCheckpoint(checkpoints)
        .ifPresent(
            latest -> settings.setString("execution.state-recovery.path", latest.toString()));
    return settings;
  }

  public static void main(String[] arguments) throws Exception {
    String broker = arguments[0];
    Path checkpoints = Files.createDirectories(Path.of(arguments[1]));
    var flink = StreamExecutionEnvironment.createLocalEnvironment(2, settings(checkpoints));
    // One sink finds its abandoned transactions by probing ids, and the other by listing them.
    if (arguments[2].equals("route")) {
      write(read(flink, broker, "payments"), broker, "routed",
          TransactionNamingStrategy.INCREMENTING);
    } else {
      var totals = read(flink, broker, "routed").keyBy(FlinkTotals::account).map(new Add());
      write(totals.uid("add"), broker, "totals", TransactionNamingStrategy.POOLING);
    }
    flink.execute(arguments[2]);
  }
}
