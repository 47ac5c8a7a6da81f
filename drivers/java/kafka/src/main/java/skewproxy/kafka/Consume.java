package skewproxy.kafka;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import skewproxy.contract.Driver;

/**
 * The role consume. It commits after each message. A commit that fails is made again after the next poll, if the
 * partition is still this member's.
 */
final class Consume implements ConsumerRebalanceListener {
    private static final Duration POLL = Duration.ofMillis(200);

    private final Driver d;
    private final KafkaConsumer<String, String> consumer;
    private final Map<TopicPartition, List<ConsumerRecord<String, String>>> uncommitted = new HashMap<>();
    private final Set<String> committed = new HashSet<>();

    private Consume(Driver d) {
        this.d = d;
        this.consumer = Settings.consumer(d);
    }

    static void run(Driver d) {
        new Consume(d).consume();
    }

    /** Polls once. After an error it waits briefly, and returns no records. */
    static ConsumerRecords<String, String> poll(Driver d, KafkaConsumer<String, String> consumer) {
        try {
            return consumer.poll(POLL);
        } catch (KafkaException e) {
            d.error("poll", e);
            d.sleep(POLL);
            return ConsumerRecords.empty();
        }
    }

    static TopicPartition partitionOf(ConsumerRecord<?, ?> record) {
        return new TopicPartition(record.topic(), record.partition());
    }

    /** Returns the offset to commit for a record that has been handled. */
    static Map<TopicPartition, OffsetAndMetadata> offsetAfter(ConsumerRecord<?, ?> record) {
        return Map.of(partitionOf(record), new OffsetAndMetadata(record.offset() + 1, record.leaderEpoch(), ""));
    }

    private void consume() {
        consumer.subscribe(List.of(d.entity()), this);
        while (d.more(committed.size())) {
            ConsumerRecords<String, String> records = poll(d, consumer);
            List.copyOf(uncommitted.keySet()).forEach(this::commit);
            for (ConsumerRecord<String, String> record : records) {
                if (!d.more(committed.size()) || !d.handle(record.value())) {
                    break;
                }
                uncommitted.computeIfAbsent(partitionOf(record), partition -> new ArrayList<>()).add(record);
                commit(partitionOf(record));
            }
        }
        d.attempt("close", "close", null, consumer::close);
    }

    private void commit(TopicPartition partition) {
        List<ConsumerRecord<String, String>> handled = uncommitted.get(partition);
        ConsumerRecord<String, String> last = handled.get(handled.size() - 1);
        if (d.attempt("settle", "commitSync", last.value(), () -> consumer.commitSync(offsetAfter(last)))) {
            handled.forEach(record -> committed.add(record.value()));
            uncommitted.remove(partition);
        }
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        partitions.stream().filter(uncommitted::containsKey).toList().forEach(this::commit);
        onPartitionsLost(partitions);
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
        uncommitted.keySet().removeAll(partitions);
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        // The consumer finds the committed offsets itself.
    }
}
