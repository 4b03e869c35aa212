import java.time.Duration;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * A member of the group "g" that reads the topic "t" until its input has a byte. It prints each
 * value as "read N", and its partitions as "has N..." whenever they change.
 */
public class GroupMember {
  public static void main(String[] arguments) throws Exception {
    Map<String, Object> settings = Map.of("bootstrap.servers", arguments[0], "group.id", "g",
        "group.protocol", "consumer", "auto.offset.reset", "earliest", "auto.commit.interval.ms",
        100, "fetch.max.wait.ms", 50, "reconnect.backoff.max.ms", 100);
    var text = new StringDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, text, text)) {
      consumer.subscribe(new SubscriptionPattern("[s-u]"));
      String held = "";
      while (System.in.available() == 0) {
        for (var record : consumer.poll(Duration.ofMillis(20)))
          System.out.println("read " + record.value());
        var now = new StringBuilder("has");
        for (var partition : consumer.assignment()) now.append(' ').append(partition.partition());
        if (!held.contentEquals(now))
          System.out.println(held = now.toString());
      }
    }
  }
}
