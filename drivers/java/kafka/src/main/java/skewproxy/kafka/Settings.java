package skewproxy.kafka;

import java.util.Map;
import java.util.TreeMap;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.security.plain.PlainLoginModule;
import org.apache.kafka.common.security.scram.ScramLoginModule;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import skewproxy.contract.Driver;
import skewproxy.contract.Tls;

/** Makes the clients, with the fewest changes to their defaults that a workload allows. */
final class Settings {
    private Settings() {
    }

    static KafkaProducer<String, String> producer(Driver d) {
        return new KafkaProducer<>(connecting(d, forProducer(d)), new StringSerializer(), new StringSerializer());
    }

    static KafkaConsumer<String, String> consumer(Driver d) {
        Map<String, Object> config = connecting(d, forConsumer(d));
        config.put("group.id", d.option("group"));
        return new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
    }

    /** Returns the changes that bear on how the clients behave. */
    static Map<String, Object> changed(Driver d) {
        Map<String, Object> all = new TreeMap<>();
        if (!d.role().equals("consume")) {
            all.putAll(forProducer(d));
        }
        if (!d.role().equals("produce")) {
            all.putAll(forConsumer(d));
        }
        return all;
    }

    private static Map<String, Object> forBoth(Driver d) {
        Map<String, Object> config = new TreeMap<>();
        if (!d.option("timeout").isEmpty()) {
            config.put("request.timeout.ms", Long.toString(d.duration("timeout").toMillis()));
        }
        return config;
    }

    private static Map<String, Object> forProducer(Driver d) {
        Map<String, Object> config = forBoth(d);
        if (d.role().equals("transform") || d.option("transactional").equals("true")) {
            config.put("transactional.id", "skewproxy-" + System.getenv().getOrDefault("SKEWPROXY_CLIENT", "0"));
        }
        if (d.option("idempotent").equals("false")) {
            config.put("enable.idempotence", "false");
        }
        return config;
    }

    private static Map<String, Object> forConsumer(Driver d) {
        Map<String, Object> config = forBoth(d);
        config.put("auto.offset.reset", "earliest");
        config.put("enable.auto.commit", "false");
        if (d.role().equals("transform")) {
            config.put("isolation.level", "read_committed");
        }
        if (!d.option("protocol").isEmpty()) {
            config.put("group.protocol", d.option("protocol"));
        }
        if (d.option("assignor").equals("cooperative")) {
            config.put("partition.assignment.strategy", CooperativeStickyAssignor.class.getName());
        }
        return config;
    }

    /** Adds the address, and what TLS and SASL need. */
    private static Map<String, Object> connecting(Driver d, Map<String, Object> config) {
        String mechanism = d.option("sasl");
        config.put("bootstrap.servers", System.getenv("KAFKA_BOOTSTRAP_SERVERS"));
        String transport = Tls.CA_FILE == null ? "PLAINTEXT" : "SSL";
        config.put("security.protocol", mechanism.isEmpty() ? transport : "SASL_" + transport);
        if (Tls.CA_FILE != null) {
            config.put("ssl.truststore.type", "PEM");
            config.put("ssl.truststore.location", Tls.CA_FILE);
        }
        if (!mechanism.isEmpty()) {
            Class<?> login = mechanism.equals("PLAIN") ? PlainLoginModule.class : ScramLoginModule.class;
            config.put("sasl.mechanism", mechanism);
            config.put("sasl.jaas.config", login.getName() + " required username=skewproxy password=skewproxy;");
        }
        return config;
    }
}
