<?xml version="1.0" encoding="UTF-8"?>
<!-- The k-NN plugin. This build has no native libraries, so of its engines only Lucene runs. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.indexpipe.stack</groupId>
  <artifactId>opensearch</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.opensearch.plugin</groupId>
      <artifactId>opensearch-knn</artifactId>
      <version>3.5.0.0</version>
      <type>zip</type>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
