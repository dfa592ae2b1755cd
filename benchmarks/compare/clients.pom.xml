<!-- The Java clients that TimedClients.java calls. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>apogee</groupId>
    <artifactId>compared</artifactId>
    <version>0</version>
    <relativePath>parent.pom.xml</relativePath>
  </parent>
  <artifactId>timed-clients</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-client-java</artifactId>
      <version>5.2.2</version>
    </dependency>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-client</artifactId>
      <version>5.5.1</version>
    </dependency>
  </dependencies>
</project>
