package skewproxy.servicebus;

import com.azure.messaging.servicebus.ServiceBusMessage;
import com.azure.messaging.servicebus.ServiceBusReceivedMessage;
import com.azure.messaging.servicebus.ServiceBusReceiverClient;
import com.azure.messaging.servicebus.ServiceBusSenderClient;
import com.azure.messaging.servicebus.ServiceBusSessionReceiverClient;
import com.azure.messaging.servicebus.models.DeadLetterOptions;
import com.azure.messaging.servicebus.models.SubQueue;
import java.time.OffsetDateTime;

/**
 * Uses each way of settling and renewing once, and prints what it saw. It is an application for tests, and no
 * driver. Its arguments are an empty queue, and a queue with one message in the session s1.
 */
public final class Tour {
    private Tour() {
    }

    /** Exits with status 1 if the broker refuses a step. */
    public static void main(String[] args) throws InterruptedException {
        System.getProperties().putIfAbsent("org.slf4j.simpleLogger.defaultLogLevel", "warn");
        Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            System.exit(1);
        });
        settle(args[0]);
        readDeadLetter(args[0]);
        useSession(args[1]);
        System.exit(0);
    }

    private static ServiceBusReceivedMessage next(ServiceBusReceiverClient receiver) {
        return receiver.receiveMessages(1).iterator().next();
    }

    private static void settle(String queue) throws InterruptedException {
        try (ServiceBusSenderClient sender = Main.builder().sender().queueName(queue).buildClient();
                ServiceBusReceiverClient receiver = Main.builder().receiver().queueName(queue).buildClient()) {
            sender.sendMessage(new ServiceBusMessage("first"));
            ServiceBusReceivedMessage message = next(receiver);
            long deliveries = message.getDeliveryCount();
            receiver.abandon(message);
            message = next(receiver);
            System.out.println("deliveries added by abandon: " + (message.getDeliveryCount() - deliveries));

            OffsetDateTime lockedUntil = message.getLockedUntil();
            Thread.sleep(20);
            System.out.println("lock extended: " + receiver.renewMessageLock(message).isAfter(lockedUntil));

            receiver.defer(message);
            message = receiver.receiveDeferredMessage(message.getSequenceNumber());
            receiver.complete(message);
            System.out.println("deferred and completed: " + message.getBody());

            sender.sendMessage(new ServiceBusMessage("second"));
            receiver.deadLetter(next(receiver), new DeadLetterOptions().setDeadLetterReason("unreadable"));
            System.out.println("queue empty: " + (receiver.peekMessage() == null));
        }
    }

    private static void readDeadLetter(String queue) {
        try (ServiceBusReceiverClient receiver =
                Main.builder().receiver().queueName(queue).subQueue(SubQueue.DEAD_LETTER_QUEUE).buildClient()) {
            ServiceBusReceivedMessage message = next(receiver);
            receiver.complete(message);
            System.out.println("dead letter: " + message.getBody() + ", " + message.getDeadLetterReason());
        }
    }

    private static void useSession(String queue) {
        try (ServiceBusSessionReceiverClient sessions = Main.builder().sessionReceiver().queueName(queue).buildClient();
                ServiceBusReceiverClient receiver = sessions.acceptSession("s1")) {
            receiver.setSessionState(new byte[] {7});
            receiver.renewSessionLock();
            ServiceBusReceivedMessage message = next(receiver);
            receiver.complete(message);
            System.out.println("session: " + message.getSessionId() + ", state " + receiver.getSessionState()[0]);
        }
    }
}
