package skewproxy.kafka;

import java.util.Iterator;
import java.util.concurrent.Semaphore;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import skewproxy.contract.Call;
import skewproxy.contract.Driver;

/** The role produce. */
final class Produce {
    private Produce() {
    }

    static void run(Driver d) {
        if (d.option("transactional").equals("true")) {
            inTransactions(d);
        } else {
            plainly(d);
        }
    }

    private static void plainly(Driver d) {
        String limit = d.option("in_flight");
        Semaphore slots = new Semaphore(limit.isEmpty() ? Integer.MAX_VALUE : Integer.parseInt(limit));
        KafkaProducer<String, String> producer = Settings.producer(d);
        for (String id : d.ids()) {
            slots.acquireUninterruptibly();
            Call call = d.start("publish", "send", id);
            try {
                producer.send(new ProducerRecord<>(d.entity(), id), (stored, error) -> {
                    if (error == null) {
                        call.ok();
                    } else {
                        call.unknown(error); // an earlier try may have been stored
                    }
                    slots.release();
                });
            } catch (KafkaException e) {
                call.failed(e);
                slots.release();
            }
            if (id.equals("m1") && !d.option("forbidden").isEmpty()) {
                producer.send(new ProducerRecord<>(d.option("forbidden"), "x1"));
            }
        }
        if (!d.option("flush").equals("close")) {
            producer.flush();
        }
        d.attempt("close", "close", null, producer::close);
    }

    private static void inTransactions(Driver d) {
        int size = Integer.parseInt(d.option("per_transaction"));
        try (Transactions transactions = new Transactions(d)) {
            for (Iterator<String> ids = d.ids().iterator(); !d.stopped() && ids.hasNext();) {
                transactions.run(producer -> {
                    for (int n = 0; n < size && ids.hasNext(); n++) {
                        transactions.send(d.entity(), ids.next());
                    }
                });
            }
        }
    }
}
