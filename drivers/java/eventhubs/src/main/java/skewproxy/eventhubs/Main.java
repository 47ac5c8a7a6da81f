package skewproxy.eventhubs;

import com.azure.messaging.eventhubs.EventData;
import com.azure.messaging.eventhubs.EventHubClientBuilder;
import com.azure.messaging.eventhubs.EventHubProducerClient;
import com.azure.messaging.eventhubs.EventProcessorClient;
import com.azure.messaging.eventhubs.EventProcessorClientBuilder;
import com.azure.messaging.eventhubs.models.EventContext;
import com.azure.messaging.eventhubs.models.EventPosition;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import skewproxy.contract.Contract;
import skewproxy.contract.Driver;
import skewproxy.contract.Tls;

/** A driver on azure-messaging-eventhubs. It consumes with the processor, which balances partitions. */
public final class Main {
    private static final String CONNECTION = System.getenv("EVENTHUB_CONNECTION_STRING");
    private static final Duration BACKOFF = Duration.ofMillis(500);

    private Main() {
    }

    /** Runs the workload. */
    public static void main(String[] args) throws Exception {
        Tls.trustRun();
        new Contract("azure-messaging-eventhubs", Contract.versionIn("azure-messaging-eventhubs.properties"))
                .role("produce", Main::produce)
                .role("consume", Main::consume)
                .option("balance_interval", "")
                .settings(Main::changed)
                .run(args);
    }

    private static Map<String, String> changed(Driver d) {
        Map<String, String> settings = new TreeMap<>();
        if (d.role().equals("consume")) {
            settings.put("checkpointStore", "written for this driver");
            settings.put("initialPartitionEventPosition", "earliest");
        }
        if (!d.option("balance_interval").isEmpty()) {
            settings.put("loadBalancingUpdateInterval", d.option("balance_interval"));
        }
        return settings;
    }

    private static void produce(Driver d) {
        EventHubClientBuilder builder = new EventHubClientBuilder().connectionString(CONNECTION, d.entity());
        try (EventHubProducerClient producer = builder.buildProducerClient()) {
            for (String id : d.ids()) {
                d.attempt("publish", "send", id, () -> producer.send(List.of(new EventData(id))));
            }
        }
    }

    private static void consume(Driver d) {
        Set<String> checkpointed = ConcurrentHashMap.newKeySet();
        EventProcessorClientBuilder builder = new EventProcessorClientBuilder()
                .connectionString(CONNECTION, d.entity())
                .consumerGroup(EventHubClientBuilder.DEFAULT_CONSUMER_GROUP_NAME)
                .checkpointStore(new BlobStore(System.getenv("AZURE_STORAGE_CONNECTION_STRING"), d.entity()))
                .initialPartitionEventPosition(partition -> EventPosition.earliest())
                .processEvent(context -> handle(d, context, checkpointed))
                .processError(context -> d.error("poll", context.getThrowable()));
        if (!d.option("balance_interval").isEmpty()) {
            builder.loadBalancingUpdateInterval(d.duration("balance_interval"));
        }
        EventProcessorClient processor = builder.buildEventProcessorClient();
        processor.start();
        d.await(checkpointed);
        d.attempt("close", "stop", null, processor::stop);
    }

    private static void handle(Driver d, EventContext context, Set<String> checkpointed) {
        String id = context.getEventData().getBodyAsString();
        boolean going = d.handle(id);
        while (going && !d.attempt("settle", "updateCheckpoint", id, context::updateCheckpoint)) {
            going = d.sleep(BACKOFF);
        }
        if (going) {
            checkpointed.add(id);
        }
    }
}
