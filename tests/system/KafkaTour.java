import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.InvalidRecordException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Uses Apache Kafka's own clients against a broker, and prints what it saw. */
public class KafkaTour {
  static final List<String> CODECS = List.of("none", "gzip", "snappy", "lz4", "zstd");
  static final int RECORDS = 2000;
  static String broker;

  static Map<String, Object> settings(Object... pairs) {
    Map<String, Object> all = new HashMap<>(Map.of("bootstrap.servers", broker));
    for (int i = 0; i < pairs.length; i += 2) all.put((String) pairs[i], pairs[i + 1]);
    return all;
  }

  static KafkaProducer<String, String> producer(Object... pairs) {
    return new KafkaProducer<>(settings(pairs), new StringSerializer(), new StringSerializer());
  }

  static KafkaConsumer<String, String> consumer(Object... pairs) {
    return new KafkaConsumer<>(settings(pairs), new StringDeserializer(), new StringDeserializer());
  }

  static void produce(String codec) {
    try (var producer = producer("compression.type", codec)) {
      for (int n = 0; n < RECORDS; n++) {
        producer.send(new ProducerRecord<>("java-" + codec, 0, 5000L - n, "key", "value " + n));
      }
    }
  }

  static void consume(KafkaConsumer<String, String> consumer) {
    consumer.subscribe(CODECS.stream().map(codec -> "java-" + codec).toList());
    Map<String, Integer> inOrder = new HashMap<>();
    for (int seen = 0; seen < RECORDS * CODECS.size();) {
      for (var record : consumer.poll(Duration.ofSeconds(1))) {
        seen++;
        int next = inOrder.getOrDefault(record.topic(), 0);
        if (record.value().equals("value " + next))
          inOrder.put(record.topic(), next + 1);
      }
    }
    consumer.commitSync();
    for (String codec : CODECS) {
      System.out.println(codec + " read " + inOrder.get("java-" + codec) + " in order");
    }
  }

  static void lookUp(Admin admin, KafkaConsumer<String, String> consumer) throws Exception {
    var partition = new TopicPartition("java-lz4", 0);
    var first = consumer.offsetsForTimes(Map.of(partition, 1500L)).get(partition);
    var greatest = admin.listOffsets(Map.of(partition, OffsetSpec.maxTimestamp())).all().get();
    System.out.printf("first at 1500 is offset %d, greatest timestamp at offset %d%n",
        first.offset(), greatest.get(partition).offset());
    var group = admin.describeConsumerGroups(List.of("tour")).all().get().get("tour");
    var offsets = admin.listConsumerGroupOffsets("tour").partitionsToOffsetAndMetadata().get();
    System.out.printf("group %s with %d member, committed %d%n", group.groupState(),
        group.members().size(),
        offsets.values().stream().mapToLong(offset -> offset.offset()).sum());
  }

  /** Each record is a batch, several are in flight, and every fourth expects a wrong offset. */
  static void appendConditionally() throws InterruptedException {
    var sent = new ArrayList<Future<RecordMetadata>>();
    try (var producer = producer("batch.size", 0)) {
      for (int n = 0; n < 12; n++) {
        var record = new ProducerRecord<>("tour", 0, "key", "value".repeat(20));
        if (n % 4 == 0)
          record.headers().add("weir-expected-offset", "999".getBytes())
        ;
        sent.add(producer.send(record));
      }
    }
    var outcomes = new ArrayList<Object>();
    for (var outcome : sent) {
      try {
        outcomes.add(outcome.get().offset());
      } catch (ExecutionException failure) {
        outcomes.add(failure.getCause() instanceof InvalidRecordException ? "refused" : failure);
      }
    }
    System.out.println("conditional " + outcomes);
  }

  static void printFailure(String what, Future<?> outcome) throws InterruptedException {
    try {
      outcome.get();
    } catch (ExecutionException failure) {
      boolean saysWhy = failure.getMessage().contains("not support");
      System.out.println(what + " " + (saysWhy ? "not supported" : failure));
    }
  }

  public static void main(String[] arguments) throws Exception {
    broker = arguments[0];
    try (Admin admin = Admin.create(settings())) {
      System.out.println("brokers " + admin.describeCluster().nodes().get().size());
      admin.createTopics(List.of(new NewTopic("tour", 3, (short) 3))).all().get();
      CODECS.forEach(KafkaTour::produce);
      try (var consumer = consumer("group.id", "tour", "auto.offset.reset", "earliest",
               "fetch.max.bytes", 10_000, "fetch.max.wait.ms", 10)) {
        consume(consumer);
        lookUp(admin, consumer);
      }
      appendConditionally();
      printFailure("ACLs", admin.describeAcls(AclBindingFilter.ANY).values());
      admin.deleteConsumerGroups(List.of("tour")).all().get();
      admin.deleteTopics(List.of("tour")).all().get();
      var groups = admin.listGroups().all().get().stream().map(group -> group.groupId());
      var topics = admin.listTopics().names().get().stream();
      System.out.printf("groups left %s, topics left %s%n", groups.filter("tour" ::equals).toList(),
          topics.filter("tour" ::equals).toList());
    }
  }
}
