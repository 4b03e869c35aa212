import java.util.ArrayList;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerGroupMetadata;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Runs random transactions over the streams "a" and "b" until it is sent a byte, and prints them
 * for the history checker. Each commits its own number as an offset of the group "java".
 */
public class TransactionWriter {
  @SuppressWarnings("removal")
  public static void main(String[] arguments) throws Exception {
    Map<String, Object> settings = Map.of("bootstrap.servers", arguments[0], "transactional.id",
        "java", "linger.ms", 0, "retry.backoff.ms", 5, "retry.backoff.max.ms", 20,
        "reconnect.backoff.ms", 5, "reconnect.backoff.max.ms", 20);
    var random = new Random(Long.parseLong(arguments[1]));
    var group = new ConsumerGroupMetadata("java");
    try (var producer =
             new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
      producer.initTransactions();
      for (int number = 0; System.in.available() == 0; number++) {
        producer.beginTransaction();
        var ids = new ArrayList<String>();
        var sent = new ArrayList<Future<RecordMetadata>>();
        for (int count = 2 + random.nextInt(3); count > 0; count--) {
          ids.add("java-" + number + "-" + count);
          String value = "{\"id\":\"" + ids.get(ids.size() - 1) + "\"}";
          sent.add(producer.send(
              new ProducerRecord<>(count % 2 == 0 ? "a" : "b", random.nextInt(3), "java", value)));
        }
        producer.sendOffsetsToTransaction(
            Map.of(new TopicPartition("a", 0), new OffsetAndMetadata(number)), group);
        for (int index = 0; index < ids.size(); index++) {
          RecordMetadata place = sent.get(index).get();
          System.out.println("write " + ids.get(index) + " " + place.topic() + "/"
              + place.partition() + " java acknowledged " + place.offset());
        }
        boolean commits = random.nextInt(4) > 0;
        if (commits) {
          producer.commitTransaction();
        } else {
          producer.abortTransaction();
        }
        System.out.println(
            "transaction " + (commits ? "committed " : "aborted ") + String.join(" ", ids));
      }
    }
  }
}
