package skewproxy.kafka;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.KafkaException;
import skewproxy.contract.Driver;

/** The role transform: one transaction for each input. */
final class Transform {
    private final Driver d;
    private final KafkaConsumer<String, String> consumer;
    private final Transactions transactions;
    private final Set<String> committed = new HashSet<>();
    /** The input of a transaction that did not end well. It may have been committed all the same. */
    private ConsumerRecord<String, String> doubtful;

    private Transform(Driver d) {
        this.d = d;
        this.consumer = Settings.consumer(d);
        this.transactions = new Transactions(d);
    }

    static void run(Driver d) {
        new Transform(d).transform();
    }

    private void transform() {
        consumer.subscribe(List.of(d.entity()));
        while (d.more(committed.size()) && transactions.prepare()) {
            if (doubtful == null) {
                transformBatch();
            } else {
                rewind();
            }
        }
        transactions.close();
        d.attempt("close", "close", null, consumer::close);
    }

    private void transformBatch() {
        for (ConsumerRecord<String, String> input : Consume.poll(d, consumer)) {
            if (!d.more(committed.size()) || !d.handle(input.value())) {
                return;
            }
            if (!commit(input)) {
                doubtful = input;
                return;
            }
            committed.add(input.value());
        }
    }

    private boolean commit(ConsumerRecord<String, String> input) {
        String output = d.option("output").isEmpty() ? d.entity() + "-out" : d.option("output");
        var offsets = Consume.offsetAfter(input);
        if (d.option("strategy").equals("fragile")) {
            return transactions.run(producer -> transactions.send(output, input.value()))
                    && d.attempt("settle", "commitSync", input.value(), () -> consumer.commitSync(offsets));
        }
        return transactions.run(producer -> {
            transactions.send(output, input.value());
            producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
        });
    }

    /** Goes back to the committed offsets, which also show whether the doubtful input is done. */
    private void rewind() {
        try {
            var offsets = consumer.committed(consumer.assignment());
            for (var partition : consumer.assignment()) {
                if (offsets.get(partition) == null) {
                    consumer.seekToBeginning(List.of(partition));
                } else {
                    consumer.seek(partition, offsets.get(partition));
                }
            }
            var own = offsets.get(Consume.partitionOf(doubtful));
            if (own != null && own.offset() > doubtful.offset()) {
                committed.add(doubtful.value());
            }
            doubtful = null;
        } catch (KafkaException e) {
            d.error("poll", e);
        }
    }
}
