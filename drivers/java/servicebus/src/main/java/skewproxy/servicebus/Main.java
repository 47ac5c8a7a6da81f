package skewproxy.servicebus;

import com.azure.messaging.servicebus.ServiceBusClientBuilder;
import com.azure.messaging.servicebus.ServiceBusErrorContext;
import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusProcessorClient;
import com.azure.messaging.servicebus.ServiceBusReceivedMessageContext;
import com.azure.messaging.servicebus.ServiceBusSenderClient;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import skewproxy.contract.Contract;
import skewproxy.contract.Driver;
import skewproxy.contract.Tls;

/** A driver on azure-messaging-servicebus. It consumes with the processor, which renews locks and reconnects. */
public final class Main {
    private Main() {
    }

    /** Runs the workload. */
    public static void main(String[] args) throws Exception {
        Tls.trustRun();
        new Contract("azure-messaging-servicebus", Contract.versionIn("azure-messaging-servicebus.properties"))
                .role("produce", Main::produce)
                .role("consume", Main::consume)
                .option("session", "")
                .settings(d -> d.role().equals("consume") ? Map.of("disableAutoComplete", true) : Map.of())
                .run(args);
    }

    static ServiceBusClientBuilder builder() {
        return new ServiceBusClientBuilder().connectionString(System.getenv("SERVICEBUS_CONNECTION_STRING"));
    }

    private static void produce(Driver d) {
        try (ServiceBusSenderClient sender = builder().sender().queueName(d.entity()).buildClient()) {
            for (String id : d.ids()) {
                ServiceBusMessage message = new ServiceBusMessage(id).setMessageId(id);
                d.attempt("publish", "sendMessage", id, () -> sender.sendMessage(message));
            }
        }
    }

    private static void consume(Driver d) {
        Set<String> completed = ConcurrentHashMap.newKeySet();
        try (ServiceBusProcessorClient processor = processor(d, context -> {
            String id = context.getMessage().getBody().toString();
            if (d.handle(id) && d.attempt("settle", "complete", id, context::complete)) {
                completed.add(id);
            }
        })) {
            processor.start();
            d.await(completed);
        }
    }

    /** A session processor takes whichever session has messages, and a workload has only one. */
    private static ServiceBusProcessorClient processor(Driver d, Consumer<ServiceBusReceivedMessageContext> handle) {
        Consumer<ServiceBusErrorContext> report = context -> d.error("poll", context.getException());
        if (d.option("session").isEmpty()) {
            return builder().processor().queueName(d.entity()).disableAutoComplete()
                    .processMessage(handle).processError(report).buildProcessorClient();
        }
        return builder().sessionProcessor().queueName(d.entity()).disableAutoComplete()
                .processMessage(handle).processError(report).buildProcessorClient();
    }
}
