package apogee;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.broker.BrokerStartup;
import org.apache.rocketmq.namesrv.NamesrvStartup;
import org.apache.rocketmq.store.ha.DefaultHAService;
import org.apache.rocketmq.store.ha.HAService;

/** The real name server and broker, in one process of their own that listens only on loopback. */
public final class RocketMQ implements AutoCloseable {
    private final Ports ports = Ports.reserve();
    private final Path home;
    private final String namesrv;
    private final Process process;

    /** Takes the place of the replication service, which would listen on every address. */
    public static final class NoReplication extends DefaultHAService {
        @Override
        public void start() {}

        @Override
        public void shutdown() {}
    }

    /** The arguments are the name server's settings file and the broker's. */
    public static void main(String[] files) {
        ProcessHandle.current().parent().ifPresent(test -> test.onExit().thenRun(() -> Runtime.getRuntime().halt(1)));
        NamesrvStartup.main0(new String[] {"-c", files[0]});
        BrokerStartup.main(new String[] {"-c", files[1]});
    }

    RocketMQ(Path home) throws IOException {
        this.home = home;
        namesrv = "127.0.0.1:" + ports.namesrv();
        Path namesrvFile = Files.write(home.resolve("namesrv.conf"), List.of("bindAddress=127.0.0.1", "listenPort=" + ports.namesrv()));
        Files.write(settings(), List.of("brokerName=broker-a", "bindAddress=127.0.0.1", "brokerIP1=127.0.0.1", "brokerIP2=127.0.0.1",
                "listenPort=" + ports.broker(), "namesrvAddr=" + namesrv, "storePathRootDir=" + store(), "mappedFileSizeCommitLog=65536",
                "mappedFileSizeConsumeQueue=2000", "mappedFileSizeTimerLog=1048576", "maxHashSlotNum=1000", "maxIndexNum=4000",
                "messageDelayLevel=1s 1h", "transactionTimeOut=100", "transactionCheckInterval=1000", "transactionCheckMax=1000",
                "recallMessageEnable=true", "waitTimeMillsInSendQueue=10000", "osPageCacheBusyTimeOutMills=10000"));
        Path services = Files.createDirectories(home.resolve("classes/META-INF/service"));
        Files.writeString(services.resolve(HAService.class.getName()), NoReplication.class.getName());

        ProcessBuilder java = new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.home=" + home, "-Djava.io.tmpdir=" + home,
                "--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
                "--add-opens=java.base/jdk.internal.ref=ALL-UNNAMED",
                "-cp", home.resolve("classes") + File.pathSeparator + System.getProperty("java.class.path"),
                RocketMQ.class.getName(), namesrvFile.toString(), settings().toString());
        java.environment().put("ROCKETMQ_HOME", home.toString());
        java.environment().put("NAMESRV_ADDR", namesrv);
        process = java.redirectErrorStream(true).redirectOutput(home.resolve("output").toFile()).start();
    }

    void awaitReady() throws IOException {
        Path output = home.resolve("output");
        EndToEnd.await("RocketMQ to start").atMost(Duration.ofMinutes(2))
                .until(() -> !process.isAlive() || Files.readString(output).matches("(?s).*The broker\\[.*boot success.*"));
        assertTrue(process.isAlive(), Files.readString(output));
    }

    String namesrv() {
        return namesrv;
    }

    Path settings() {
        return home.resolve("broker.conf");
    }

    Path store() {
        return home.resolve("store");
    }

    /** Sends SIGTERM and waits. */
    void stop() {
        process.destroy();
        process.onExit().orTimeout(90, TimeUnit.SECONDS).join();
    }

    /** kill -9. */
    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
        ports.close();
    }
}
