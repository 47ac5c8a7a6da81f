package skewproxy.kafka;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.TimeoutException;
import skewproxy.contract.Call;
import skewproxy.contract.Driver;

/**
 * Runs transactions as KafkaProducer's documentation says. A commit or an abort that times out is repeated.
 * After any other error it aborts, and if that fails too, the producer is finished and a new one is made.
 */
final class Transactions implements AutoCloseable {
    private static final Duration BACKOFF = Duration.ofMillis(500);

    private final Driver d;
    private final List<Call> publishes = new ArrayList<>();
    private KafkaProducer<String, String> producer;
    private String lastId;

    Transactions(Driver d) {
        this.d = d;
    }

    /** Makes the producer if there is none, which ends any earlier one's transaction. Returns false at the stop. */
    boolean prepare() {
        while (producer == null && !d.stopped()) {
            producer = Settings.producer(d);
            if (!d.attempt("transact", "initTransactions", null, producer::initTransactions)) {
                discard();
                d.sleep(BACKOFF);
            }
        }
        return producer != null;
    }

    /** Runs the body in a transaction, and returns whether that is known to be committed. */
    boolean run(Consumer<KafkaProducer<String, String>> body) {
        if (!prepare()) {
            return false;
        }
        publishes.clear();
        try {
            producer.beginTransaction();
            body.accept(producer);
            end("commitTransaction", lastId, producer::commitTransaction);
        } catch (KafkaException | IllegalStateException e) {
            abort(e);
            return false;
        }
        publishes.forEach(Call::ok);
        return true;
    }

    /** Sends a message in the transaction. Its call ends when the transaction does. */
    void send(String topic, String id) {
        lastId = id;
        publishes.add(d.start("publish", "send", id));
        producer.send(new ProducerRecord<>(topic, id));
    }

    private void abort(RuntimeException cause) {
        try {
            end("abortTransaction", null, producer::abortTransaction);
            publishes.forEach(call -> call.failed(cause));
        } catch (KafkaException | IllegalStateException e) {
            publishes.forEach(call -> call.unknown(cause));
            discard();
        }
    }

    private void end(String name, String id, Runnable decision) {
        while (true) {
            Call call = d.start("transact", name, id);
            try {
                decision.run();
                call.ok();
                return;
            } catch (KafkaException | IllegalStateException e) {
                call.unknown(e);
                if (!(e instanceof TimeoutException) || d.stopped()) {
                    throw e;
                }
                d.sleep(BACKOFF);
            }
        }
    }

    private void discard() {
        producer.close(Duration.ZERO);
        producer = null;
    }

    @Override
    public void close() {
        if (producer != null) {
            d.attempt("close", "close", null, producer::close);
        }
    }
}
