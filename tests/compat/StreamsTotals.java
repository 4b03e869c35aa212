import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Materialized;

/** Turns payments into totals (see payments.py). Arguments: the broker, and a folder for state. */
public class StreamsTotals {
  static String add(String account, String payment, String total) {
    String[] paid = payment.split(",");
    String[] before = total.split(",");
    return "%s,%s,%d,%d".formatted(paid[0], account, Long.parseLong(before[2]) + 1,
        Long.parseLong(before[3]) + Long.parseLong(paid[2]));
  }

  public static void main(String[] arguments) {
    var builder = new StreamsBuilder();
    builder.<String, String>stream("payments")
        .groupBy((key, payment) -> payment.split(",")[1])
        .aggregate(() -> ",,0,0", StreamsTotals::add, Materialized.as("totals"))
        .toStream()
        .to("totals");

    var settings = new Properties();
    settings.put("bootstrap.servers", arguments[0]);
    settings.put("state.dir", arguments[1]);
    settings.put("application.id", "streams-totals");
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.StringSerde.class);
    // With no cache, each payment has its own total.
    settings.put("statestore.cache.max.bytes", 0);
    // Transactions stay open long enough to be killed, and the killed are soon replaced.
    settings.putAll(Map.of("commit.interval.ms", 500, "session.timeout.ms", 6000,
        "heartbeat.interval.ms", 500, "repartition.purge.interval.ms", 1000));

    var streams = new KafkaStreams(builder.build(), settings);
    streams.setStateListener((now, before) -> {
      if (now == KafkaStreams.State.ERROR)
        Runtime.getRuntime().halt(1);
    });
    streams.start();
  }
}
