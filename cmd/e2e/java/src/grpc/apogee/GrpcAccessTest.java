package apogee;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.PrintWriter;
import java.io.StringWriter;
import org.apache.rocketmq.client.apis.ClientConfigurationBuilder;
import org.apache.rocketmq.client.apis.StaticSessionCredentialsProvider;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class GrpcAccessTest extends GrpcEndToEnd {
    private String password = "shop-secret";

    @Override
    ClientConfigurationBuilder configure() {
        return super.configure().setCredentialProvider(new StaticSessionCredentialsProvider("shop", password));
    }

    @BeforeEach
    void startWithOneNormalUser() throws Exception {
        ownDaemon("authenticationEnabled=true", "authorizationEnabled=true", "initAuthenticationUser=admin:admin-secret");
        apogee(password, "user", "create", "shop");
        apogee("", "acl", "grant", "shop", "Pub,Sub", "Topic:orders", "Group:shop");
    }

    @Test
    void aUserMayDoWhatItsRulesAllowAndNoMore() throws Exception {
        Producer producer = sender("orders");
        producer.send(draft("orders", "allowed").build());
        SimpleConsumer consumer = simple("shop", "orders", FilterExpression.SUB_ALL);
        consumer.ack(expect(consumer::receive, "allowed").getFirst());
        assertRefused("no permission", () -> producer.send(draft("payroll", "forbidden").build()));

        apogee("", "acl", "grant", "shop", "Pub", "Topic:orders");
        producer.send(draft("orders", "no longer readable").build());
        assertRefused("no permission for Sub", () -> consumer.receive(1, INVISIBLE));
    }

    @Test
    void aWrongPasswordOrNoneIsRefused() {
        password = "wrong";
        assertRefused("with that password", () -> sender("orders"));
        assertRefused("not signed", () -> producerOf("orders").setClientConfiguration(super.configure().build()).build());
    }

    private static void assertRefused(String cause, Executable call) {
        StringWriter causes = new StringWriter();
        assertThrows(Exception.class, call).printStackTrace(new PrintWriter(causes));
        assertTrue(causes.toString().contains("response-code=40100") && causes.toString().contains(cause), causes::toString);
    }
}
