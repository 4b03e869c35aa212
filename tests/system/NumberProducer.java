import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Obeys the lines "send FIRST END", "flush" and "retries", and answers each with the retries. */
public class NumberProducer {
  static long retries(Producer<?, ?> producer) {
    return producer.metrics()
        .values()
        .stream()
        .filter(metric -> metric.metricName().group().equals("producer-metrics"))
        .filter(metric -> metric.metricName().name().equals("record-retry-total"))
        .mapToLong(metric -> ((Number) metric.metricValue()).longValue())
        .sum();
  }

  public static void main(String[] arguments) throws Exception {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", arguments[0], "batch.size", 200, "delivery.timeout.ms", 31_000);
    var input = new BufferedReader(new InputStreamReader(System.in));
    var sent = new ArrayList<Future<?>>();
    try (var producer =
             new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
      for (String line; (line = input.readLine()) != null;) {
        String[] words = line.split(" ");
        if (words[0].equals("send")) {
          for (int n = Integer.parseInt(words[1]); n < Integer.parseInt(words[2]); n++) {
            sent.add(producer.send(new ProducerRecord<>(arguments[1], Integer.toString(n))));
          }
        } else if (words[0].equals("flush")) {
          for (var outcome : sent) outcome.get();
        }
        System.out.println(retries(producer));
      }
    }
  }
}
