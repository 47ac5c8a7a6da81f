package skewproxy.streams;

import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;

/**
 * A Kafka Streams application, and no driver. It counts the words in the values of $SKEWPROXY_ENTITY, which takes a
 * repartition topic and a state store, and writes the counts to that name with "-counts" after it. It also reads
 * that topic and prints each count, so under exactly_once_v2 it prints only what was committed.
 *
 * <p>Each argument is a Streams setting, as NAME=VALUE.
 */
public final class Main {
    private Main() {
    }

    /** Runs until a signal, or until Streams gives up. */
    public static void main(String[] args) throws IOException {
        System.getProperties().putIfAbsent("org.slf4j.simpleLogger.defaultLogLevel", "warn");
        KafkaStreams streams = new KafkaStreams(topology(System.getenv("SKEWPROXY_ENTITY")), settings(args));
        streams.setStateListener((state, before) -> {
            if (state == KafkaStreams.State.ERROR) {
                Runtime.getRuntime().halt(1);
            }
        });
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }

    private static Topology topology(String input) {
        String output = input + "-counts";
        StreamsBuilder builder = new StreamsBuilder();
        builder.<String, String>stream(input)
                .flatMapValues(text -> List.of(text.split(" ")))
                .groupBy((key, word) -> word)
                .count()
                .toStream()
                .mapValues(count -> count.toString())
                .to(output);
        builder.<String, String>stream(output).foreach((word, count) -> System.out.println(word + "=" + count));
        return builder.build();
    }

    private static Properties settings(String[] args) throws IOException {
        Map<String, String> env = System.getenv();
        Properties settings = new Properties();
        settings.put("application.id", "word-count");
        settings.put("bootstrap.servers", env.get("KAFKA_BOOTSTRAP_SERVERS"));
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        // The default folder would carry one run's state into the next.
        String runDir = env.get("SKEWPROXY_RUN_DIR");
        settings.put("state.dir", runDir != null ? runDir : Files.createTempDirectory("word-count").toString());
        for (String arg : args) {
            String[] setting = arg.split("=", 2);
            settings.put(setting[0], setting[1]);
        }
        return settings;
    }
}
