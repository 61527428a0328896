import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URI;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.*;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.*;

/** Takes a JSON Web Token, or a signed URL as Amazon MSK does, if it was signed with the listener's secret. */
public class TokenChecker implements AuthenticateCallbackHandler {
  private record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
      implements OAuthBearerToken {}

  private String secret;

  public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {
    secret = (String) entries.get(0).getOptions().get("secret");
  }

  public void handle(Callback[] callbacks) {
    for (Callback callback : callbacks) {
      if (callback instanceof OAuthBearerValidatorCallback login) {
        String token = login.tokenValue();
        if (isValid(token)) {
          login.token(new Token(token, Set.of(), System.currentTimeMillis() + 900_000, "bearer", null));
        } else {
          login.error("invalid_token", null, null);
        }
      }
    }
  }

  private boolean isValid(String token) {
    try {
      return token.contains(".") ? isSignedJwt(token) : isSignedUrl(token);
    } catch (GeneralSecurityException | RuntimeException malformed) {
      return false;
    }
  }

  private boolean isSignedJwt(String token) throws GeneralSecurityException {
    int dot = token.lastIndexOf('.');
    byte[] signature = Base64.getUrlDecoder().decode(token.substring(dot + 1));
    return Arrays.equals(signature, hmac(secret.getBytes(UTF_8), token.substring(0, dot)));
  }

  private boolean isSignedUrl(String token) throws GeneralSecurityException {
    URI url = URI.create(new String(Base64.getUrlDecoder().decode(token), UTF_8));
    Map<String, String> query = new TreeMap<>();
    for (String parameter : url.getRawQuery().split("&")) {
      String[] pair = parameter.split("=", 2);
      query.put(pair[0], URLDecoder.decode(pair[1], UTF_8));
    }
    String signature = query.remove("X-Amz-Signature");
    query.remove("User-Agent");
    String[] credential = query.get("X-Amz-Credential").split("/", 2);
    String scope = credential[1];
    StringJoiner canonical = new StringJoiner("&");
    query.forEach((name, value) -> canonical.add(name + "=" + URLEncoder.encode(value, UTF_8)));
    String request = String.join("\n", "GET", "/", canonical.toString(), "host:" + url.getHost(), "", "host", sha256(""));
    byte[] key = ("AWS4" + secret).getBytes(UTF_8);
    for (String part : scope.split("/")) {
      key = hmac(key, part);
    }
    String signed = String.join("\n", "AWS4-HMAC-SHA256", query.get("X-Amz-Date"), scope, sha256(request));
    return HexFormat.of().formatHex(hmac(key, signed)).equals(signature)
        && scope.endsWith("/kafka-cluster/aws4_request")
        && query.get("Action").equals("kafka-cluster:Connect")
        && credential[0].startsWith("ASIA") == query.containsKey("X-Amz-Security-Token");
  }

  private static String sha256(String text) throws GeneralSecurityException {
    return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8)));
  }

  private static byte[] hmac(byte[] key, String text) throws GeneralSecurityException {
    Mac mac = Mac.getInstance("HmacSHA256");
    mac.init(new SecretKeySpec(key, "HmacSHA256"));
    return mac.doFinal(text.getBytes(UTF_8));
  }

  public void close() {}
}
