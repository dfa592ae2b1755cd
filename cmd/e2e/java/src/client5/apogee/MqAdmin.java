package apogee;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.regex.Pattern;
import org.apache.rocketmq.tools.command.MQAdminStartup;

/** The real mqadmin. It prints to System.out and sets system properties, so it gets a JVM of its own, which runs one command after another. */
final class MqAdmin {
    private static final String END = "-- end of the command --";
    private static final Pattern STACK_TRACE = Pattern.compile("(?m)^\\tat ");

    private final String namesrv;
    private final Path home;
    private final Process process;
    private final PrintWriter commands;
    private final BufferedReader output;

    /** What it is asked and prints goes to the file "transcript" in its home, which is under the temporary directory. */
    MqAdmin(String namesrv) throws IOException {
        this.namesrv = namesrv;
        home = Files.createTempDirectory(Files.createDirectories(Path.of(System.getProperty("java.io.tmpdir"))), "mqadmin");
        process = new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "java").toString(), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
                "-Duser.home=" + home, "-Drocketmq.namesrv.addr=" + namesrv, "-cp", System.getProperty("java.class.path"), Shell.class.getName())
                .directory(home.toFile()).redirectErrorStream(true).start();
        commands = new PrintWriter(process.getOutputStream(), true, UTF_8);
        output = process.inputReader(UTF_8);
        // The first call loads Netty within a fixed timeout of a few seconds, which a busy machine exceeds. So it is one that does not count.
        run("topicRoute -t TBW102");
    }

    /** The working directory. */
    Path home() {
        return home;
    }

    /** Runs a command whose words are separated by spaces, and returns what it prints with each run of spaces as one. */
    String run(String command) throws IOException {
        commands.println(command + " -n " + namesrv);
        StringBuilder printed = new StringBuilder();
        for (String line = output.readLine(); !END.equals(line); line = output.readLine()) {
            assertNotNull(line, () -> "mqadmin ended during " + command + ":\n" + printed);
            printed.append(line).append('\n');
        }
        Files.writeString(home.resolve("transcript"), "$ " + command + "\n" + printed, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        return printed.toString().replaceAll(" +", " ");
    }

    /** Requires a command to print a match for each pattern, and no exception. */
    String expect(String command, String... patterns) throws IOException {
        String printed = run(command);
        assertFalse(STACK_TRACE.matcher(printed).find(), () -> command + " failed:\n" + printed);
        for (String pattern : patterns) {
            assertTrue(matches(printed, pattern), () -> command + " did not print " + pattern + ":\n" + printed);
        }
        return printed;
    }

    /** Repeats a command until it prints a match. */
    void await(String command, String pattern) {
        EndToEnd.await(command + " to print " + pattern).until(() -> run(command), printed -> matches(printed, pattern));
    }

    void close() {
        process.destroyForcibly().onExit().join();
    }

    private static boolean matches(String printed, String pattern) {
        return Pattern.compile(pattern, Pattern.MULTILINE).matcher(printed).find();
    }

    /** The main class of that JVM. */
    static final class Shell extends MQAdminStartup {
        public static void main(String[] args) {
            new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines().forEach(line -> {
                SUB_COMMANDS.clear(); // some keep a client that they have shut down
                main0(line.split(" "), null);
                System.out.println("\n" + END);
            });
            System.exit(0);
        }
    }
}
