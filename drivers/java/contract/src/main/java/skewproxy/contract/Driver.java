package skewproxy.contract;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;

/** A workload, and the means to report on it from any thread. */
public final class Driver {
    private static final Duration LOOK_EVERY = Duration.ofMillis(20);

    private final Workload workload;
    private final Map<String, String> options;
    private final CountDownLatch stop;
    private final AtomicLong calls = new AtomicLong();

    /** A call of the SDK that returns nothing. */
    public interface Action {
        /** Makes the call. */
        void run() throws Exception;
    }

    Driver(Workload workload, Map<String, String> defaults, CountDownLatch stop) {
        this.workload = workload;
        this.options = new HashMap<>(defaults);
        this.options.putAll(workload.options);
        this.stop = stop;
    }

    /** The workload's role. */
    public String role() {
        return workload.role;
    }

    /** The queue, topic or hub. */
    public String entity() {
        return workload.entity;
    }

    /** An option's value, or its default. */
    public String option(String name) {
        return options.get(name);
    }

    /** An option that holds a duration, such as 200ms. */
    public Duration duration(String name) {
        return Workload.parseDuration(option(name));
    }

    /** Whether the driver has been told to stop. */
    public boolean stopped() {
        return stop.getCount() == 0;
    }

    /** Whether there is work left after that many messages. */
    public boolean more(int finished) {
        return !stopped() && (workload.count == 0 || finished < workload.count);
    }

    /** Waits while other threads work, until the set of finished ids is large enough or the driver is stopped. */
    public void await(Set<String> finished) {
        while (more(finished.size())) {
            sleep(LOOK_EVERY);
        }
    }

    /** Waits, and returns false if the stop or an interrupt came first. */
    public boolean sleep(Duration time) {
        try {
            return !stop.await(time.toMillis(), TimeUnit.MILLISECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    /** The ids to publish. Asking for the next one waits for the interval. */
    public Iterable<String> ids() {
        return () -> IntStream.iterate(0, n -> more(n) && (n == 0 || sleep(workload.interval)), n -> n + 1)
                .mapToObj(n -> "m" + (n + 1))
                .iterator();
    }

    /** Reports a message as received and works on it. Returns false if the driver was stopped meanwhile. */
    public boolean handle(String id) {
        new Report("received").with("id", id).print();
        return sleep(workload.handler);
    }

    /** Reports the start of a call. The id may be null. */
    public Call start(String op, String name, String id) {
        long number = calls.incrementAndGet();
        new Report("start").with("call", number).with("op", op).with("name", name).with("id", id).print();
        return new Call(number);
    }

    /** Makes a call and reports it. Returns false if it threw, in which case its outcome is unknown. */
    public boolean attempt(String op, String name, String id, Action action) {
        Call call = start(op, name, id);
        try {
            action.run();
        } catch (Exception e) {
            call.unknown(e);
            return false;
        }
        call.ok();
        return true;
    }

    /** Reports a failure that the SDK announced outside any call. */
    public void error(String op, Throwable error) {
        new Report("error").with("op", op).with("error", Report.describe(error)).print();
    }
}
