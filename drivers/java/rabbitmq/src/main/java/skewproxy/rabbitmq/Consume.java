package skewproxy.rabbitmq;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.Delivery;
import com.rabbitmq.client.ShutdownSignalException;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import skewproxy.contract.Driver;

/** The role consume, with manual acknowledgements. */
final class Consume {
    private static final Duration LOOK_EVERY = Duration.ofMillis(50);

    private final Driver d;
    private final Connection connection;
    private final Set<String> settled = ConcurrentHashMap.newKeySet();
    private Channel channel;
    private volatile boolean subscribed;

    private Consume(Driver d, Connection connection) {
        this.d = d;
        this.connection = connection;
    }

    static void run(Driver d, Connection connection) {
        new Consume(d, connection).consume();
    }

    private void consume() {
        while (d.more(settled.size())) {
            if (connection.isOpen() && (!subscribed || Main.closedByBroker(channel))) {
                subscribe();
            }
            d.sleep(subscribed ? LOOK_EVERY : Main.BACKOFF);
        }
    }

    private void subscribe() {
        Main.discard(d, channel);
        try {
            Channel own = connection.createChannel();
            channel = own;
            subscribed = true;
            own.queueDeclare(d.entity(), true, false, false, null);
            own.basicConsume(d.entity(), false, (tag, delivery) -> handle(own, delivery), tag -> subscribed = false);
        } catch (IOException | ShutdownSignalException e) {
            subscribed = false;
            d.error("subscribe", e);
        }
    }

    private void handle(Channel from, Delivery delivery) {
        String id = new String(delivery.getBody(), StandardCharsets.UTF_8);
        long tag = delivery.getEnvelope().getDeliveryTag();
        if (d.handle(id) && d.attempt("settle", "basicAck", id, () -> from.basicAck(tag, false))) {
            settled.add(id);
        }
    }
}
