package skewproxy.contract;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Trust in the certificate authority of a run with TLS. Java reads no environment variable for that. */
public final class Tls {
    /** The authority's PEM file, or null when the run has no TLS. */
    public static final String CA_FILE = System.getenv("SKEWPROXY_CA_FILE");

    private Tls() {
    }

    /** Makes the authority the only one that the JVM's default context trusts, if the run has one. */
    public static void trustRun() throws IOException, GeneralSecurityException {
        if (CA_FILE == null) {
            return;
        }
        KeyStore roots = KeyStore.getInstance(KeyStore.getDefaultType());
        roots.load(null);
        try (InputStream pem = Files.newInputStream(Path.of(CA_FILE))) {
            roots.setCertificateEntry("skewproxy", CertificateFactory.getInstance("X.509").generateCertificate(pem));
        }
        TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(roots);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(null, trust.getTrustManagers(), null);
        SSLContext.setDefault(context);
    }
}
