package skewproxy.contract;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.time.Duration;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What a driver is asked to do: the line on its input, with its flags laid over it. */
final class Workload {
    private static final Pattern DURATION = Pattern.compile("(\\d+(?:\\.\\d+)?)(ms|s|m)");
    private static final Map<String, Integer> MILLIS_IN = Map.of("ms", 1, "s", 1000, "m", 60_000);

    int version = 1;
    String role = "consume";
    String entity = System.getenv().getOrDefault("SKEWPROXY_ENTITY", "skewproxy");
    int count;
    Duration handler = Duration.ZERO;
    Duration interval = Duration.ZERO;
    final Map<String, String> options = new TreeMap<>();

    void readLine(String line) {
        JsonObject json = JsonParser.parseString(line).getAsJsonObject();
        version = json.get("version").getAsInt();
        if (version != 1) {
            return;
        }
        role = json.get("role").getAsString();
        entity = json.get("entity").getAsString();
        count = json.get("count").getAsInt();
        handler = Duration.ofMillis(json.get("handler_ms").getAsLong());
        interval = Duration.ofMillis(json.get("interval_ms").getAsLong());
        json.getAsJsonObject("options").asMap().forEach((name, value) -> options.put(name, value.getAsString()));
    }

    /** Takes both "--name value" and "--name=value". */
    void readFlags(String[] args) {
        for (int i = 0; i < args.length; i++) {
            String[] flag = args[i].split("=", 2);
            if (flag.length == 1 && i + 1 == args.length) {
                throw new IllegalArgumentException(flag[0] + " needs a value");
            }
            set(flag[0], flag.length == 2 ? flag[1] : args[++i]);
        }
    }

    private void set(String flag, String value) {
        switch (flag) {
            case "--role" -> role = value;
            case "--entity" -> entity = value;
            case "--count" -> count = Integer.parseInt(value);
            case "--handler" -> handler = parseDuration(value);
            case "--interval" -> interval = parseDuration(value);
            case "--option" -> {
                String[] option = value.split("=", 2);
                if (option.length < 2) {
                    throw new IllegalArgumentException("write --option NAME=VALUE");
                }
                options.put(option[0], option[1]);
            }
            default -> throw new IllegalArgumentException("unknown flag " + flag);
        }
    }

    static Duration parseDuration(String text) {
        Matcher match = DURATION.matcher(text);
        if (!match.matches()) {
            throw new IllegalArgumentException("\"" + text + "\" is not a duration; write it like 200ms or 20s");
        }
        return Duration.ofMillis(Math.round(Double.parseDouble(match.group(1)) * MILLIS_IN.get(match.group(2))));
    }
}
