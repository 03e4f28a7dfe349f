import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.*;
import java.util.*;
import org.apache.iceberg.*;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.expressions.ExpressionParser;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.*;
import org.apache.iceberg.util.ByteBuffers;
import org.apache.iceberg.util.JsonUtil;

/** Takes pairs of a metadata file and a filter (JSON, or empty). Prints the rows of each as a line of JSON. */
public class IcebergReader {
  public static void main(String[] arguments) throws Exception {
    for (int i = 0; i < arguments.length; i += 2) {
      Table table = new BaseTable(new StaticTableOperations(arguments[i], new LocalFiles()), "table");
      var filter = arguments[i + 1].isEmpty() ? Expressions.alwaysTrue() : ExpressionParser.fromJson(arguments[i + 1]);
      List<Map<String, Object>> rows = new ArrayList<>();
      try (var records = IcebergGenerics.read(table).where(filter).build()) {
        for (Record record : records) {
          Map<String, Object> row = new LinkedHashMap<>();
          table.schema().columns().forEach(column -> row.put(column.name(), plain(record.getField(column.name()))));
          rows.add(row);
        }
      }
      System.out.write(JsonUtil.mapper().writeValueAsBytes(rows));
      System.out.println();
    }
  }

  /** Dates and times become counts, floats their bits as doubles, decimals text, and bytes hexadecimal. */
  static Object plain(Object value) {
    if (value instanceof List<?> list) return list.stream().map(IcebergReader::plain).toList();
    if (value instanceof Float number) return plain(number.doubleValue());
    if (value instanceof Double number) return Double.doubleToLongBits(number);
    if (value instanceof BigDecimal number) return number.toPlainString();
    if (value instanceof ByteBuffer bytes) return HexFormat.of().formatHex(ByteBuffers.toByteArray(bytes));
    if (value instanceof LocalDate day) return day.toEpochDay();
    if (value instanceof LocalTime time) return time.toNanoOfDay() / 1000;
    if (value instanceof LocalDateTime moment) return plain(moment.atOffset(ZoneOffset.UTC));
    if (value instanceof OffsetDateTime moment) return moment.toEpochSecond() * 1_000_000 + moment.getNano() / 1000;
    return value;
  }

  static class LocalFiles implements FileIO {
    public InputFile newInputFile(String path) {
      return Files.localInput(path);
    }

    public OutputFile newOutputFile(String path) {
      throw new UnsupportedOperationException();
    }

    public void deleteFile(String path) {
      throw new UnsupportedOperationException();
    }
  }
}
