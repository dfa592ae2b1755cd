package apogee;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class MqAdminAccessTest extends EndToEnd {
    private MqAdmin mqadmin;

    @Test
    void managesUsersAndRulesAndIsBoundByThem() throws Exception {
        assumeTrue(System.getenv("ROCKETMQ_HOME") == null, "mqadmin would sign with the keys in that home");
        ownDaemon("authenticationEnabled=true", "authorizationEnabled=true",
                "initAuthenticationUser={\"username\":\"admin\",\"password\":\"admin-secret\"}");
        mqadmin = new MqAdmin(daemon().namesrv());
        afterTest(mqadmin::close);
        String all = " -c DefaultCluster";
        String broker = brokerAddress();
        refused("listUser" + all, "not signed");

        signAs("admin");
        mqadmin.expect("createUser -u shop -p first" + all, "success");
        mqadmin.expect("updateUser -u shop -p shop-secret" + all, "success");
        mqadmin.expect("getUser -u shop -b " + broker, "^shop .*Normal enable");
        assertFalse(mqadmin.expect("listUser" + all, "^admin .*Super enable", "^shop ").contains("-secret"));
        mqadmin.expect("createAcl -s User:shop -r Topic:orders*,Group:shop -a Create,Get,Pub -i 127.0.0.0/8 -d Allow" + all, "success");
        mqadmin.expect("updateAcl -s User:shop -r Topic:orders-audit -a All -d Deny" + all, "success");
        mqadmin.expect("getAcl -s User:shop" + all, "Custom Topic:orders\\* .*Pub.*127.0.0.0/8.* Allow", "Topic:orders-audit .*All.* Deny");
        assertFalse(mqadmin.expect("listAcl -r Group:" + all, "User:shop Custom Group:shop").contains("Topic:"));
        mqadmin.expect("copyAcl -f " + broker + " -t " + broker, "success");
        mqadmin.expect("updateKvConfig -s space -k key -v value", "success");

        signAs("shop");
        mqadmin.expect("updateTopic -t orders" + all, "success");
        mqadmin.expect("updateSubGroup -g shop" + all, "success");
        mqadmin.expect("topicStatus -t orders", "broker-a 0 0 0");
        refused("updateTopic -t orders-audit" + all, "no permission for Create");
        refused("updateUser -u shop -t Super" + all, "Super users");

        signAs("admin");
        mqadmin.expect("deleteAcl -s User:shop -r Group:shop" + all, "success");
        assertFalse(mqadmin.expect("getAcl -s User:shop" + all, "Topic:orders").contains("Group:shop"));
        mqadmin.expect("deleteTopic -t orders" + all, "from NameServer success");
        mqadmin.expect("deleteUser -u shop" + all, "success");
        assertFalse(mqadmin.expect("listUser" + all, "^admin ").contains("shop"));
    }

    /** Without ROCKETMQ_HOME, mqadmin takes the word null for that directory. */
    private void signAs(String user) throws IOException {
        Path conf = Files.createDirectories(mqadmin.home().resolve("null/conf"));
        Files.writeString(conf.resolve("tools.yml"), "accessKey: " + user + "\nsecretKey: " + user + "-secret\n");
    }

    private void refused(String command, String cause) throws IOException {
        String printed = mqadmin.run(command);
        assertTrue(printed.contains(cause), printed);
    }
}
