package skewproxy.kafka;

import java.io.IOException;
import skewproxy.contract.Contract;

/** A driver on Apache Kafka's own client, kafka-clients. */
public final class Main {
    private Main() {
    }

    /** Runs the workload. */
    public static void main(String[] args) throws IOException {
        new Contract("kafka-clients", Contract.versionIn("kafka/kafka-version.properties"))
                .role("produce", Produce::run)
                .role("consume", Consume::run)
                .role("transform", Transform::run)
                .option("group", "skewproxy")
                .option("protocol", "") // "consumer" is KIP-848
                .option("assignor", "") // "cooperative", for the classic protocol
                .option("idempotent", "true")
                .option("transactional", "false")
                .option("per_transaction", "1") // how many messages a producer's transaction holds
                .option("output", "")
                .option("in_flight", "")
                .option("flush", "")
                .option("forbidden", "")
                .option("sasl", "") // PLAIN or SCRAM-SHA-256
                .option("timeout", "") // request.timeout.ms, as a duration
                .option("strategy", "sound") // with "fragile", transform commits offsets outside the transaction
                .settings(Settings::changed)
                .run(args);
    }
}
