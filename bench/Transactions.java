import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Obeys lines from standard input, so that one process, with its code compiled, serves every round:
 *
 * <p>"commit BROKER FIRST SECOND PRODUCERS SECONDS SEED" runs transactions of one 100-byte record
 * to each of two streams, and prints how many committed and in how many seconds.
 *
 * <p>"count BROKER STREAM" prints how many committed records the stream has.
 */
public class Transactions {
  static String commit(String broker, List<String> streams, int count, double seconds, long seed)
      throws Exception {
    var producers = new ArrayList<KafkaProducer<byte[], byte[]>>();
    for (int index = 0; index < count; index++) {
      Map<String, Object> settings =
          Map.of("bootstrap.servers", broker, "transactional.id", "bench-" + index);
      var producer =
          new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
      producer.initTransactions();
      for (String stream : streams) producer.partitionsFor(stream);
      producers.add(producer);
    }
    long start = System.nanoTime();
    var jobs = new ArrayList<Callable<Long>>();
    for (var producer : producers) {
      var random = new Random(seed + jobs.size());
      jobs.add(() -> {
        long commits = 0;
        for (; System.nanoTime() - start < seconds * 1e9; commits++) {
          producer.beginTransaction();
          for (String stream : streams) {
            byte[] value = new byte[100];
            random.nextBytes(value);
            producer.send(new ProducerRecord<>(stream, value));
          }
          // Without this, a sender thread that is preempted at the wrong moment sends the commit
          // ahead of the records.
          producer.flush();
          producer.commitTransaction();
        }
        return commits;
      });
    }
    var threads = Executors.newFixedThreadPool(count);
    long commits = 0;
    try {
      for (var outcome : threads.invokeAll(jobs)) commits += outcome.get();
    } finally {
      threads.shutdown();
    }
    double elapsed = (System.nanoTime() - start) / 1e9;
    for (var producer : producers) producer.close();
    return commits + " " + elapsed;
  }

  static String count(String broker, String stream) {
    Map<String, Object> settings = Map.of(
        "bootstrap.servers", broker, "isolation.level", "read_committed", "fetch.max.wait.ms", 10);
    try (var consumer = new KafkaConsumer<>(
             settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
      var partition = new TopicPartition(stream, 0);
      consumer.assign(List.of(partition));
      consumer.seekToBeginning(List.of(partition));
      long end = consumer.endOffsets(List.of(partition)).get(partition);
      long records = 0;
      while (consumer.position(partition) < end)
        records += consumer.poll(Duration.ofMillis(20)).count();
      return Long.toString(records);
    }
  }

  public static void main(String[] arguments) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null;) {
      String[] words = line.split(" ");
      System.out.println(words[0].equals("count")
              ? count(words[1], words[2])
              : commit(words[1], List.of(words[2], words[3]), Integer.parseInt(words[4]),
                    Double.parseDouble(words[5]), Long.parseLong(words[6])));
    }
  }
}
