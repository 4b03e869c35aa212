import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.InvalidRecordException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Runs clients that increment the counter in a stream until standard input ends. Each then prints
 * its name, the increments that were acknowledged and those that were refused.
 */
public class ConditionalCounter {
  static volatile boolean stopping;

  static String count(String broker, String topic, String name) throws Exception {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", broker, "linger.ms", 0, "reconnect.backoff.max.ms", 100,
            "retry.backoff.max.ms", 100, "auto.offset.reset", "earliest");
    long next = 0, counter = 0, accepted = 0, refused = 0;
    try (var producer =
             new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        var consumer =
            new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.assign(List.of(new TopicPartition(topic, 0)));
      while (!stopping) {
        var record = new ProducerRecord<>(topic, name, Long.toString(counter + 1));
        record.headers().add("weir-expected-offset", Long.toString(next).getBytes())
        ;
        try {
          if (producer.send(record).get().offset() != next)
            throw new AssertionError("elsewhere");
          accepted++;
        } catch (ExecutionException failure) {
          if (!(failure.getCause() instanceof InvalidRecordException))
            throw failure;
          refused++;
        }
        for (long tried = next; next == tried;) {
          for (var seen : consumer.poll(Duration.ofSeconds(1))) {
            next = seen.offset() + 1;
            counter = Long.parseLong(seen.value());
          }
        }
      }
    }
    return name + " " + accepted + " " + refused;
  }

  public static void main(String[] arguments) throws Exception {
    var threads = Executors.newCachedThreadPool();
    var reports = new ArrayList<Future<String>>();
    for (String name : List.of(arguments).subList(2, arguments.length)) {
      Callable<String> client = () -> count(arguments[0], arguments[1], name);
      reports.add(threads.submit(client));
    }
    System.in.readAllBytes();
    stopping = true;
    threads.shutdown();
    for (var report : reports) System.out.println(report.get());
  }
}
