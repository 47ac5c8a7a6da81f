package skewproxy.contract;

import com.google.gson.Gson;
import java.util.LinkedHashMap;
import java.util.Map;

/** One line of a driver's output. */
final class Report {
    private static final Gson GSON = new Gson();

    private final Map<String, Object> fields = new LinkedHashMap<>();

    Report(String event) {
        fields.put("event", event);
    }

    /** A null value is left out. */
    Report with(String name, Object value) {
        fields.put(name, value);
        return this;
    }

    /** System.out writes a line in one piece and flushes it, so threads can't mix theirs. */
    void print() {
        System.out.println(GSON.toJson(fields));
    }

    /** Names an error without its package, and skips wrappers that say nothing themselves. */
    static String describe(Throwable error) {
        Throwable cause = error.getCause();
        if (cause != null && (error.getMessage() == null || error.getMessage().equals(cause.toString()))) {
            return describe(cause);
        }
        return error.getClass().getSimpleName() + ": " + error.getMessage();
    }
}
