package skewproxy.contract;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.function.Function;

/** The driver contract for Java, as docs/drivers.md gives it. Describe the driver, and then call {@link #run}. */
public final class Contract {
    private final String sdk;
    private final String version;
    private final Map<String, Role> roles = new HashMap<>();
    private final Map<String, String> options = new HashMap<>();
    private final CountDownLatch stop = new CountDownLatch(1);
    private final boolean driven = "1".equals(System.getenv("SKEWPROXY_DRIVER"));
    private Function<Driver, Map<String, ?>> settings = driver -> Map.of();

    /** What a driver does for one role. */
    public interface Role {
        /** Returns when the workload is done or the driver is stopped. */
        void run(Driver driver) throws Exception;
    }

    /** Begins the description of a driver on one SDK. */
    public Contract(String sdk, String version) {
        this.sdk = sdk;
        this.version = version;
    }

    /** Reads the key "version" from a properties file in an SDK's jar. */
    public static String versionIn(String resource) throws IOException {
        try (InputStream in = ClassLoader.getSystemResourceAsStream(resource)) {
            Properties properties = new Properties();
            properties.load(in);
            return properties.getProperty("version");
        }
    }

    /** Adds a role. */
    public Contract role(String name, Role role) {
        roles.put(name, role);
        return this;
    }

    /** Adds an option, with its default. */
    public Contract option(String name, String value) {
        options.put(name, value);
        return this;
    }

    /** Says what the driver changes from the SDK's defaults for a workload. */
    public Contract settings(Function<Driver, Map<String, ?>> changed) {
        settings = changed;
        return this;
    }

    /** Does the workload, and ends the process. */
    public void run(String[] args) {
        System.getProperties().putIfAbsent("org.slf4j.simpleLogger.defaultLogLevel", "warn");
        CompletableFuture<Integer> status = new CompletableFuture<>();
        // A signal would end the JVM at once, with a status of its own. This makes it a request to stop.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            stop.countDown();
            Runtime.getRuntime().halt(status.join());
        }));
        try {
            work(readWorkload(args));
            new Report("done").print();
            status.complete(0);
        } catch (Unsupported e) {
            new Report("unsupported").with("reason", e.getMessage()).print();
            status.complete(driven ? 0 : 1);
        } catch (Exception | Error e) {
            e.printStackTrace();
            status.complete(1);
        }
        System.exit(status.join());
    }

    private Workload readWorkload(String[] args) throws IOException {
        Workload workload = new Workload();
        if (driven) {
            BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
            workload.readLine(input.readLine());
            new Thread(() -> stopAtEndOf(input)).start();
        }
        workload.readFlags(args);
        return workload;
    }

    private void stopAtEndOf(BufferedReader input) {
        try {
            input.transferTo(Writer.nullWriter());
        } catch (IOException e) {
            e.printStackTrace();
        }
        stop.countDown();
    }

    private void work(Workload workload) throws Exception {
        Driver driver = new Driver(workload, options, stop);
        Report ready = new Report("ready").with("sdk", sdk).with("version", version);
        try {
            check(workload);
            ready.with("settings", settings.apply(driver));
        } finally {
            ready.print();
        }
        roles.get(workload.role).run(driver);
    }

    private void check(Workload workload) {
        if (workload.version != 1) {
            throw new Unsupported("contract version " + workload.version);
        }
        for (String name : workload.options.keySet()) {
            if (!options.containsKey(name)) {
                throw new Unsupported("option " + name);
            }
        }
        if (!roles.containsKey(workload.role)) {
            throw new Unsupported("role " + workload.role);
        }
    }
}
