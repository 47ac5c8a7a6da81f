package skewproxy.rabbitmq;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.MessageProperties;
import com.rabbitmq.client.ShutdownSignalException;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.concurrent.TimeoutException;
import skewproxy.contract.Call;
import skewproxy.contract.Driver;

/** The role produce. The SDK never sends a message again, so this does, until it is confirmed. */
final class Produce {
    /** The SDK has no default for this. RabbitMQ's tutorial on confirms passes five seconds. */
    private static final Duration CONFIRM_TIMEOUT = Duration.ofSeconds(5);

    private final Driver d;
    private final Connection connection;
    private Channel channel;
    private volatile String returned;

    private Produce(Driver d, Connection connection) {
        this.d = d;
        this.connection = connection;
    }

    static void run(Driver d, Connection connection) throws InterruptedException {
        Produce producer = new Produce(d, connection);
        for (String id : d.ids()) {
            while (!d.stopped() && !producer.publish(id)) {
                d.sleep(Main.BACKOFF);
            }
        }
    }

    private boolean publish(String id) throws InterruptedException {
        if (!open()) {
            return false;
        }
        Call call = d.start("publish", "basicPublish", id);
        try {
            returned = null;
            AMQP.BasicProperties properties = MessageProperties.PERSISTENT_BASIC.builder().messageId(id).build();
            channel.basicPublish("", d.entity(), true, properties, id.getBytes(StandardCharsets.UTF_8));
            if (channel.waitForConfirms(CONFIRM_TIMEOUT.toMillis()) && returned == null) {
                call.ok();
                return true;
            }
            call.failed(new IOException(returned == null ? "nacked" : returned));
        } catch (TimeoutException e) {
            call.unknown(e);
            // Every later wait on this channel would wait for the missing confirm too.
            Main.discard(d, channel);
            channel = null;
        } catch (IOException | ShutdownSignalException e) {
            call.unknown(e);
        }
        return false;
    }

    /** Returns whether there is a channel to publish on now. */
    private boolean open() {
        if (channel != null && !Main.closedByBroker(channel)) {
            return channel.isOpen();
        }
        Main.discard(d, channel);
        channel = null;
        try {
            channel = connection.createChannel();
            channel.addReturnListener(message -> returned = message.getReplyText());
            channel.confirmSelect();
            return true;
        } catch (IOException | ShutdownSignalException e) {
            d.error("connect", e);
            Main.discard(d, channel);
            channel = null;
            return false;
        }
    }
}
