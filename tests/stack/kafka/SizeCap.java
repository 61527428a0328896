import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.AlterConfigPolicy;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Holds topics with "capped" in their names to messages of 8 MiB, as hosted brokers hold all. */
public class SizeCap implements CreateTopicPolicy, AlterConfigPolicy {
  private static void check(String topic, Map<String, String> settings) {
    if (topic.contains("capped") && Long.parseLong(settings.getOrDefault("max.message.bytes", "0")) > 8 << 20) {
      throw new PolicyViolationException("max.message.bytes must be at most 8388608");
    }
  }

  public void validate(CreateTopicPolicy.RequestMetadata request) {
    check(request.topic(), request.configs());
  }

  public void validate(AlterConfigPolicy.RequestMetadata request) {
    check(request.resource().name(), request.configs());
  }

  public void configure(Map<String, ?> settings) {}

  public void close() {}
}
