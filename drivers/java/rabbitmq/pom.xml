<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.github.skewproxy</groupId>
    <artifactId>drivers</artifactId>
    <version>0</version>
  </parent>
  <artifactId>rabbitmq</artifactId>

  <dependencies>
    <dependency>
      <groupId>io.github.skewproxy</groupId>
      <artifactId>contract</artifactId>
      <version>0</version>
    </dependency>
    <dependency>
      <groupId>com.rabbitmq</groupId>
      <artifactId>amqp-client</artifactId>
      <version>${rabbitmq.version}</version>
    </dependency>
  </dependencies>
</project>
