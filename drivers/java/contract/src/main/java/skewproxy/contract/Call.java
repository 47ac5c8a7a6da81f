package skewproxy.contract;

import java.util.concurrent.atomic.AtomicBoolean;

/** A call of the SDK that has started. Only its first outcome is reported. */
public final class Call {
    private final long number;
    private final AtomicBoolean ended = new AtomicBoolean();

    Call(long number) {
        this.number = number;
    }

    /** The call succeeded. */
    public void ok() {
        end("ok", null);
    }

    /** The SDK says that the call had no effect. */
    public void failed(Throwable error) {
        end("failed", Report.describe(error));
    }

    /** The call may or may not have taken effect. */
    public void unknown(Throwable error) {
        end("unknown", Report.describe(error));
    }

    private void end(String outcome, String error) {
        if (!ended.getAndSet(true)) {
            new Report("end").with("call", number).with("outcome", outcome).with("error", error).print();
        }
    }
}
