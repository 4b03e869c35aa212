import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.AbortTransactionSpec;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Uses transactions as applications and administrators do, and prints what it finds. */
public class TransactionTour {
  static final TopicPartition INPUT = new TopicPartition("input", 0);
  static final TopicPartition OUTPUT = new TopicPartition("output", 0);
  static String server;

  static KafkaProducer<String, String> producer() {
    Map<String, Object> settings = Map.of("bootstrap.servers", server, "transactional.id", "tour");
    var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
    producer.initTransactions();
    return producer;
  }

  static void begin(KafkaProducer<String, String> producer, String topic, String value) {
    producer.beginTransaction();
    producer.send(new ProducerRecord<>(topic, value));
    producer.flush();
  }

  static void attempt(String name, Runnable action) {
    try {
      action.run();
      System.out.println(name + " succeeded");
    } catch (KafkaException refusal) {
      System.out.println(name + " " + refusal.getClass().getSimpleName());
    }
  }

  /** Copies each committed input, and aborts the copy of "c". */
  static void copy(KafkaProducer<String, String> producer) {
    Map<String, Object> settings = Map.of("bootstrap.servers", server, "group.id", "copier",
        "isolation.level", "read_committed", "auto.offset.reset", "earliest", "enable.auto.commit",
        false, "fetch.max.wait.ms", 10);
    try (var consumer =
             new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(INPUT.topic()));
      var seen = new ArrayList<String>();
      while (!seen.contains("c")) {
        for (var record : consumer.poll(Duration.ofSeconds(1))) {
          seen.add(record.value());
          begin(producer, OUTPUT.topic(), record.value());
          producer.sendOffsetsToTransaction(
              Map.of(INPUT, new OffsetAndMetadata(record.offset() + 1)), consumer.groupMetadata());
          if (record.value().equals("c")) {
            producer.abortTransaction();
          } else {
            producer.commitTransaction();
          }
        }
      }
      long offset = consumer.committed(consumer.assignment()).get(INPUT).offset();
      System.out.println("consumed " + seen + " and committed " + offset);
    }
  }

  static void administer(Admin admin, KafkaProducer<String, String> producer) throws Exception {
    begin(producer, OUTPUT.topic(), "stuck");
    var listing = admin.listTransactions().all().get().iterator().next();
    var described = admin.describeTransactions(List.of("tour")).description("tour").get();
    System.out.println(listing.transactionalId() + " " + listing.state() + " in epoch "
        + described.producerEpoch() + " " + described.topicPartitions());
    var state = admin.describeProducers(List.of(OUTPUT))
                    .partitionResult(OUTPUT)
                    .get()
                    .activeProducers()
                    .get(0);
    System.out.println("open from " + state.currentTransactionStartOffset().getAsLong());
    var abort = new AbortTransactionSpec(OUTPUT, state.producerId(), (short) state.producerEpoch(),
        state.coordinatorEpoch().orElse(0));
    admin.abortTransaction(abort).all().get();
    attempt("commit after an administrator's abort", producer::commitTransaction);
  }

  public static void main(String[] arguments) throws Exception {
    server = arguments[0];
    try (var admin = Admin.create(Map.of("bootstrap.servers", server)); var producer = producer()) {
      for (String value : List.of("a", "aborted", "b", "c")) {
        begin(producer, INPUT.topic(), value);
        if (value.equals("aborted")) {
          producer.abortTransaction();
        } else {
          producer.commitTransaction();
        }
      }
      copy(producer);
      administer(admin, producer);
      try (var fenced = producer()) {
        begin(fenced, OUTPUT.topic(), "fenced");
        admin.fenceProducers(List.of("tour")).all().get();
        attempt("commit after fencing", fenced::commitTransaction);
      }
    }
  }
}
