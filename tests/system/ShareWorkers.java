import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Members of one share group that do what each record's value says, until standard input ends. Each
 * delivery is printed as the record's key and its delivery count.
 */
public class ShareWorkers {
  static volatile boolean stops = false;

  static AcknowledgeType verdict(String order, short count, boolean isRenewed) {
    return switch (order) {
      case "reject" -> AcknowledgeType.REJECT;
      case "fail" -> AcknowledgeType.RELEASE;
      case "retry" -> count == 1 ? AcknowledgeType.RELEASE : AcknowledgeType.ACCEPT;
      case "renew" -> isRenewed ? AcknowledgeType.ACCEPT : AcknowledgeType.RENEW;
      default -> AcknowledgeType.ACCEPT;
    };
  }

  static void work(String[] arguments, String mode) {
    Map<String, Object> settings = Map.of("bootstrap.servers", arguments[0], "group.id",
        arguments[1], "share.acknowledgement.mode", "explicit", "share.acquire.mode", mode,
        "max.poll.records", 70, "fetch.max.wait.ms", 20);
    Set<String> renewed = new HashSet<>();
    try (var consumer = new KafkaShareConsumer<>(
             settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(arguments[2]));
      while (!stops) {
        for (var record : consumer.poll(Duration.ofMillis(50))) {
          short count = record.deliveryCount().get();
          boolean isRenewed = renewed.contains(record.key());
          if (!isRenewed)
            System.out.println(record.key() + " " + count);
          AcknowledgeType verdict = verdict(record.value(), count, isRenewed);
          if (verdict == AcknowledgeType.RENEW)
            renewed.add(record.key());
          consumer.acknowledge(record, verdict);
        }
        for (var failure : consumer.commitSync().values()) {
          if (failure.isPresent())
            throw failure.get();
        }
      }
    }
  }

  public static void main(String[] arguments) throws Exception {
    var threads = Executors.newCachedThreadPool();
    var workers = new ArrayList<CompletableFuture<Void>>();
    for (String mode : List.of("batch_optimized", "record_limit", "record_limit")) {
      workers.add(CompletableFuture.runAsync(() -> work(arguments, mode), threads));
    }
    System.in.readAllBytes();
    stops = true;
    threads.shutdown();
    workers.forEach(CompletableFuture::join);
  }
}
