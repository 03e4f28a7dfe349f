import com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility;
import com.fasterxml.jackson.annotation.PropertyAccessor;
import com.fasterxml.jackson.databind.*;
import com.sun.net.httpserver.*;
import java.io.IOException;
import java.net.*;
import java.util.*;
import org.apache.iceberg.catalog.*;
import org.apache.iceberg.exceptions.*;
import org.apache.iceberg.inmemory.InMemoryCatalog;
import org.apache.iceberg.rest.*;
import org.apache.iceberg.rest.requests.*;

/** Routes the REST protocol to Iceberg's own handlers. Takes the warehouse's folder, and prints its port. */
public class IcebergRestCatalog {
  static final InMemoryCatalog CATALOG = new InMemoryCatalog();
  static final ObjectMapper JSON = new ObjectMapper();

  public static void main(String[] arguments) throws IOException {
    CATALOG.initialize("rest", Map.of("warehouse", arguments[0]));
    JSON.setVisibility(PropertyAccessor.FIELD, Visibility.ANY);
    JSON.configure(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES, false);
    JSON.setPropertyNamingStrategy(PropertyNamingStrategies.KEBAB_CASE);
    RESTSerializers.registerAll(JSON);
    System.setProperty("sun.net.httpserver.nodelay", "true");
    var server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    server.createContext("/v1/", IcebergRestCatalog::serve);
    server.start();
    System.out.println(server.getAddress().getPort());
  }

  static void serve(HttpExchange exchange) throws IOException {
    int status = 200;
    Object answer;
    try {
      answer = route(exchange);
    } catch (RuntimeException | IOException error) {
      boolean missing = error instanceof NoSuchTableException || error instanceof NoSuchNamespaceException;
      boolean lost = error instanceof CommitFailedException || error instanceof AlreadyExistsException;
      status = missing ? 404 : lost ? 409 : 400;
      String type = error.getClass().getSimpleName();
      answer = Map.of("error", Map.of("message", error.toString(), "type", type, "code", status));
    }
    byte[] body = exchange.getRequestMethod().equals("HEAD") ? new byte[0] : JSON.writeValueAsBytes(answer);
    exchange.sendResponseHeaders(status, body.length == 0 ? -1 : body.length);
    exchange.getResponseBody().write(body);
    exchange.close();
  }

  static Object route(HttpExchange exchange) throws IOException {
    String[] path = exchange.getRequestURI().getPath().substring("/v1/".length()).split("/");
    byte[] body = exchange.getRequestBody().readAllBytes();
    boolean post = exchange.getRequestMethod().equals("POST");
    if (path[0].equals("config")) return Map.of("defaults", Map.of(), "overrides", Map.of());
    if (path.length == 1 && post) return CatalogHandlers.createNamespace(CATALOG, JSON.readValue(body, CreateNamespaceRequest.class));
    if (path.length == 1) return CatalogHandlers.listNamespaces(CATALOG, Namespace.empty());
    Namespace namespace = Namespace.of(path[1]);
    if (path.length == 2) return CatalogHandlers.loadNamespace(CATALOG, namespace);
    if (path.length == 3 && post) return CatalogHandlers.stageTableCreate(CATALOG, namespace, JSON.readValue(body, CreateTableRequest.class));
    if (path.length == 3) return CatalogHandlers.listTables(CATALOG, namespace);
    TableIdentifier table = TableIdentifier.of(namespace, path[3]);
    if (post) return CatalogHandlers.updateTable(CATALOG, table, JSON.readValue(body, UpdateTableRequest.class));
    if (exchange.getRequestMethod().equals("GET")) return CatalogHandlers.loadTable(CATALOG, table, RESTCatalogProperties.SnapshotMode.ALL);
    CatalogHandlers.dropTable(CATALOG, table);
    return Map.of();
  }
}
