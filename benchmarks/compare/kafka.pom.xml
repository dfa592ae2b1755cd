<!-- The released Kafka jars that the comparison runs: the broker and its load tools. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>apogee</groupId>
    <artifactId>compared</artifactId>
    <version>0</version>
    <relativePath>parent.pom.xml</relativePath>
  </parent>
  <artifactId>compared-kafka</artifactId>
  <version>4.4.0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-tools</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>
</project>
