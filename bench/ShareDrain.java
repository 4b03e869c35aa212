import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * For each line "BROKER GROUP TOPIC MEMBERS RECORDS" of standard input, has share consumers accept
 * that many records, and prints the seconds from the first to the last. Their settings are the
 * defaults, but for the limit on a fetch's bytes that share_client.py explains.
 */
public class ShareDrain {
  final AtomicLong received = new AtomicLong();
  final AtomicLong began = new AtomicLong();
  final AtomicLong ended = new AtomicLong();

  void consume(String[] words, long records) {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", words[0], "group.id", words[1], "fetch.max.bytes", 256_000);
    try (var consumer = new KafkaShareConsumer<>(
             settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
      consumer.setAcknowledgementCommitCallback((offsets, failure) -> {
        if (failure != null)
          failure.printStackTrace();
      });
      consumer.subscribe(List.of(words[2]));
      while (received.get() < records) {
        int count = consumer.poll(Duration.ofMillis(100)).count();
        if (count == 0)
          continue;
        began.compareAndSet(0, System.nanoTime());
        if (received.addAndGet(count) >= records)
          ended.set(System.nanoTime());
      }
      consumer.commitSync();
    }
  }

  public static void main(String[] arguments) {
    var threads = Executors.newCachedThreadPool();
    for (var input = new java.util.Scanner(System.in); input.hasNextLine();) {
      String[] words = input.nextLine().split(" ");
      long records = Long.parseLong(words[4]);
      var drain = new ShareDrain();
      var members = new ArrayList<CompletableFuture<Void>>();
      for (int member = 0; member < Integer.parseInt(words[3]); member++) {
        members.add(CompletableFuture.runAsync(() -> drain.consume(words, records), threads));
      }
      members.forEach(CompletableFuture::join);
      System.out.println(drain.received + " " + (drain.ended.get() - drain.began.get()) / 1e9);
    }
    threads.shutdown();
  }
}
