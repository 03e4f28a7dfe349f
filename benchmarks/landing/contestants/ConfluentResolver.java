import com.fasterxml.jackson.databind.ObjectMapper;
import io.apicurio.registry.resolver.ParsedSchemaImpl;
import io.apicurio.registry.resolver.SchemaLookupResult;
import io.apicurio.registry.resolver.SchemaParser;
import io.apicurio.registry.resolver.SchemaResolver;
import io.apicurio.registry.resolver.data.Record;
import io.apicurio.registry.resolver.strategy.ArtifactReference;
import io.apicurio.registry.resolver.strategy.ArtifactReferenceResolverStrategy;
import io.apicurio.registry.rest.client.RegistryClient;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Lets Apicurio's Avro converter read from a registry with Confluent's API, once for each schema. */
public class ConfluentResolver<S, D> implements SchemaResolver<S, D> {
  private final Map<Long, SchemaLookupResult<S>> known = new ConcurrentHashMap<>();
  private SchemaParser<S, D> parser;
  private Object url;

  @Override
  public void configure(Map<String, ?> settings, SchemaParser<S, D> parser) {
    this.parser = parser;
    this.url = settings.get("apicurio.registry.url");
  }

  @Override
  public SchemaLookupResult<S> resolveSchemaByArtifactReference(ArtifactReference reference) {
    return known.computeIfAbsent(reference.getGlobalId(), this::fetch);
  }

  private SchemaLookupResult<S> fetch(long id) {
    try (InputStream answer = URI.create(url + "/schemas/ids/" + id).toURL().openStream()) {
      String text = new ObjectMapper().readTree(answer).get("schema").asText();
      byte[] raw = text.getBytes(StandardCharsets.UTF_8);
      var schema = new ParsedSchemaImpl<S>().setRawSchema(raw).setParsedSchema(parser.parseSchema(raw, Map.of()));
      return SchemaLookupResult.<S>builder().globalId(id).parsedSchema(schema).build();
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  @Override
  public SchemaParser<S, D> getSchemaParser() {
    return parser;
  }

  @Override
  public SchemaLookupResult<S> resolveSchema(Record<D> record) {
    throw new UnsupportedOperationException("A sink writes no messages.");
  }

  @Override
  public void reset() {
    known.clear();
  }

  @Override
  public void setClient(RegistryClient client) {}

  @Override
  public void setArtifactResolverStrategy(ArtifactReferenceResolverStrategy<S, D> strategy) {}

  @Override
  public void close() {}
}
