package skewproxy.contract;

/** Thrown by a role that can't do its workload. */
public final class Unsupported extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** The reason goes into the report. */
    public Unsupported(String reason) {
        super(reason);
    }
}
