<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.github.skewproxy</groupId>
    <artifactId>drivers</artifactId>
    <version>0</version>
  </parent>
  <artifactId>eventhubs</artifactId>

  <dependencies>
    <dependency>
      <groupId>io.github.skewproxy</groupId>
      <artifactId>contract</artifactId>
      <version>0</version>
    </dependency>
    <dependency>
      <groupId>com.azure</groupId>
      <artifactId>azure-messaging-eventhubs</artifactId>
      <version>${eventhubs.version}</version>
    </dependency>
    <dependency>
      <groupId>com.azure</groupId>
      <artifactId>azure-storage-blob</artifactId>
      <version>${blob.version}</version>
    </dependency>
  </dependencies>
</project>
