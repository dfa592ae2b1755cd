package apogee;

import java.util.List;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Configuration;

/** The base of a test class that runs Spring Boot applications. */
abstract class SpringEndToEnd extends EndToEnd {
    @Configuration(proxyBeanMethods = false)
    @EnableAutoConfiguration
    static class Application {}

    /** Runs an application with the starter and some beans until the test ends. Each property is key=value. */
    ConfigurableApplicationContext application(List<Class<?>> beans, String... properties) {
        // Spring Boot sets up logging for the whole JVM, so applications start one at a time.
        synchronized (SpringEndToEnd.class) {
            ConfigurableApplicationContext context = new SpringApplicationBuilder(Application.class)
                    .sources(beans.toArray(Class<?>[]::new))
                    .properties("rocketmq.name-server=" + daemon().namesrv(), "rocketmq.producer.group=" + name(),
                            "rocketmq.producer.instance-name=" + name(), "rocketmq.producer.send-message-timeout=" + PATIENCE.toMillis(),
                            "spring.main.banner-mode=off", "logging.level.root=warn")
                    .properties(properties)
                    .run();
            afterTest(context::close);
            return context;
        }
    }
}
