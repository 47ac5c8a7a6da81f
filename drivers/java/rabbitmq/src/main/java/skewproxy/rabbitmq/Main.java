package skewproxy.rabbitmq;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Connection;
import com.rabbitmq.client.ConnectionFactory;
import com.rabbitmq.client.ShutdownSignalException;
import com.rabbitmq.client.impl.ClientVersion;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.TimeoutException;
import javax.net.ssl.SSLContext;
import skewproxy.contract.Contract;
import skewproxy.contract.Driver;
import skewproxy.contract.Tls;

/**
 * A driver on RabbitMQ's amqp-client. By default the SDK recovers a lost connection, with its channels and
 * consumers. It leaves three things to the application: the first connection, a channel that the broker closes,
 * and a consumer that the broker cancels.
 */
public final class Main {
    static final Duration BACKOFF = Duration.ofMillis(500);

    private Main() {
    }

    /** What a role does with its connection. */
    private interface Work {
        void run(Driver d, Connection connection) throws Exception;
    }

    /** Runs the workload. */
    public static void main(String[] args) {
        new Contract("amqp-client", ClientVersion.VERSION)
                .role("produce", d -> connected(d, Produce::run))
                .role("consume", d -> connected(d, Consume::run))
                .settings(d -> d.role().equals("produce") ? Map.of("waitForConfirms", "5000 ms") : Map.of())
                .run(args);
    }

    private static void connected(Driver d, Work work) throws Exception {
        ConnectionFactory factory = new ConnectionFactory();
        if (Tls.CA_FILE != null) {
            Tls.trustRun();
            factory.useSslProtocol(SSLContext.getDefault());
        }
        factory.setUri(System.getenv("AMQP_URL"));
        Connection connection = connect(d, factory);
        if (connection != null) {
            work.run(d, connection);
            d.attempt("close", "close", null, connection::close);
        }
    }

    /** Returns null if the stop comes first. */
    private static Connection connect(Driver d, ConnectionFactory factory) {
        do {
            try {
                return factory.newConnection();
            } catch (IOException | TimeoutException | ShutdownSignalException e) {
                d.error("connect", e);
            }
        } while (d.sleep(BACKOFF));
        return null;
    }

    /** Whether the broker closed this channel alone. The SDK does not open such a channel again. */
    static boolean closedByBroker(Channel channel) {
        ShutdownSignalException reason = channel.getCloseReason();
        return reason != null && !reason.isHardError();
    }

    /** Gives a channel up, so that the SDK does not recover it with the connection. */
    static void discard(Driver d, Channel channel) {
        try {
            if (channel != null) {
                channel.abort();
            }
        } catch (IOException | ShutdownSignalException e) {
            d.error("close", e);
        }
    }
}
