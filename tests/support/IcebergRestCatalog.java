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

/**
 * Routes the REST protocol to Iceberg's own handlers. Takes the warehouse's folder, and prints its port.
 *
 * <p>A client whose `warehouse` is glue, s3tables or polaris meets the refusals that are reported of that service.
 */
public class IcebergRestCatalog {
  static final InMemoryCatalog CATALOG = new InMemoryCatalog();
  static final Set<String> AMAZONS = Set.of("glue", "s3tables");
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
      missing |= error instanceof NoSuchViewException;
      status = missing ? 404 : lost ? 409 : error instanceof ForbiddenException ? 403 : 400;
      String type = error.getClass().getSimpleName();
      answer = Map.of("error", Map.of("message", error.toString(), "type", type, "code", status));
    }
    byte[] body = exchange.getRequestMethod().equals("HEAD") ? new byte[0] : JSON.writeValueAsBytes(answer);
    exchange.sendResponseHeaders(status, body.length == 0 ? -1 : body.length);
    exchange.getResponseBody().write(body);
    exchange.close();
  }

  static Object route(HttpExchange exchange) throws IOException {
    String[] parts = exchange.getRequestURI().getPath().substring("/v1/".length()).split("/");
    String query = Objects.toString(exchange.getRequestURI().getQuery(), "").toLowerCase();
    if (parts[0].equals("config")) {
      String like = query.startsWith("warehouse=") ? query.substring("warehouse=".length()) : "plain";
      String hasViews = String.valueOf(!AMAZONS.contains(like));
      return Map.of("defaults", Map.of("view-endpoints-supported", hasViews), "overrides", Map.of("prefix", like));
    }
    String like = parts[0], method = exchange.getRequestMethod();
    String[] path = Arrays.copyOfRange(parts, 1, parts.length);
    byte[] body = exchange.getRequestBody().readAllBytes();
    boolean post = method.equals("POST");
    if (post && like.equals("readonly")) throw new ForbiddenException("This principal may only read");
    if (path.length == 1 && post) return CatalogHandlers.createNamespace(CATALOG, JSON.readValue(body, CreateNamespaceRequest.class));
    if (path.length == 1) return CatalogHandlers.listNamespaces(CATALOG, Namespace.empty());
    Namespace namespace = Namespace.of(path[1]);
    if (path.length == 2) return CatalogHandlers.loadNamespace(CATALOG, namespace);
    if (path[2].equals("views")) return view(method, namespace, path, body);
    if (path.length == 3 && post) return create(like, namespace, JSON.readValue(body, CreateTableRequest.class));
    if (path.length == 3) return CatalogHandlers.listTables(CATALOG, namespace);
    TableIdentifier table = TableIdentifier.of(namespace, path[3]);
    if (path.length > 4) return Map.of(); // A report of metrics.
    if (post && new String(body).contains("unwelcome")) throw new BadRequestException("No column may be called unwelcome");
    if (post) return CatalogHandlers.updateTable(CATALOG, table, JSON.readValue(body, UpdateTableRequest.class));
    if (!method.equals("DELETE")) return CatalogHandlers.loadTable(CATALOG, table, RESTCatalogProperties.SnapshotMode.ALL);
    boolean purge = query.contains("purgerequested=true");
    if (purge && like.equals("polaris")) throw new ForbiddenException("Purging is not enabled");
    if (purge ? like.equals("glue") : like.equals("s3tables")) throw new BadRequestException("Wrong purgeRequested");
    CatalogHandlers.dropTable(CATALOG, table);
    return Map.of();
  }

  static Object create(String like, Namespace namespace, CreateTableRequest request) {
    if (request.stageCreate() && AMAZONS.contains(like)) throw new BadRequestException("Staging is not supported");
    if (request.location() == null && like.equals("glue")) throw new BadRequestException("The location is missing");
    if (request.stageCreate()) return CatalogHandlers.stageTableCreate(CATALOG, namespace, request);
    return CatalogHandlers.createTable(CATALOG, namespace, request);
  }

  static Object view(String method, Namespace namespace, String[] path, byte[] body) throws IOException {
    boolean post = method.equals("POST");
    if (path.length == 3 && post) return CatalogHandlers.createView(CATALOG, namespace, JSON.readValue(body, CreateViewRequest.class));
    if (path.length == 3) return CatalogHandlers.listViews(CATALOG, namespace);
    TableIdentifier view = TableIdentifier.of(namespace, path[3]);
    if (post) return CatalogHandlers.updateView(CATALOG, view, JSON.readValue(body, UpdateTableRequest.class));
    if (!method.equals("DELETE")) return CatalogHandlers.loadView(CATALOG, view);
    CatalogHandlers.dropView(CATALOG, view);
    return Map.of();
  }
}
