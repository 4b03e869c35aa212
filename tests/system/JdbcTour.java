import java.sql.Array;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Types;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/** Prints what pgJDBC learns of shop.everything at the URL given, and copies it to shop.jdbc. */
public class JdbcTour {
  static final Map<String, Class<?>> TIME_CLASSES =
      Map.of("date", LocalDate.class, "time", LocalTime.class, "timetz", OffsetTime.class,
          "timestamp", LocalDateTime.class, "timestamptz", OffsetDateTime.class);

  public static void main(String[] arguments) throws SQLException {
    try (Connection connection = DriverManager.getConnection(arguments[0])) {
      introspect(connection.getMetaData());
      connection.setAutoCommit(false);
      // The driver switches to binary formats at a statement's fifth run.
      var query = connection.prepareStatement(
          "SELECT * FROM shop.everything WHERE id = ANY(?) ORDER BY id");
      query.setFetchSize(3);
      query.setArray(1, connection.createArrayOf("int4", new Integer[] {0, 1, 2, 3, null}));
      List<List<Object>> rows = null;
      for (int run = 0; run < 7; run++) rows = print(query.executeQuery());
      describe(query.executeQuery());
      write(connection, rows);
      connection.commit();
    }
  }

  static void introspect(DatabaseMetaData catalog) throws SQLException {
    System.out.println(catalog.getMaxTableNameLength() + " " + catalog.getUserName());
    System.out.println(catalog.getSQLKeywords().contains("ilike"));
    print(catalog.getSchemas(null, "shop"));
    print(catalog.getTables(null, "shop", "%l%", new String[] {"VIEW"}));
    print(catalog.getTables(null, null, "every%", null));
    print(catalog.getColumns(null, "shop", "everything", "%"));
    print(catalog.getColumns(null, "shop", "labels", null));
    print(catalog.getPrimaryKeys(null, "shop", "everything"));
    print(catalog.getImportedKeys(null, "shop", "everything"));
    print(catalog.getExportedKeys(null, "shop", "everything"));
    print(catalog.getIndexInfo(null, "shop", "everything", false, false));
    print(catalog.getBestRowIdentifier(null, "shop", "everything", 0, true));
    print(catalog.getFunctions(null, "shop", "%"));
    print(catalog.getProcedures(null, "shop", "%"));
    print(catalog.getUDTs(null, "shop", "%", new int[] {Types.DISTINCT}));
    Set<String> wanted = Set.of("int8", "_int8", "numeric", "text", "timestamptz", "json");
    Set<String> types = new TreeSet<>();
    for (ResultSet type = catalog.getTypeInfo(); type.next();) {
      String name = type.getString("TYPE_NAME");
      if (wanted.contains(name))
        types.add(name + " " + type.getInt("DATA_TYPE"));
    }
    System.out.println(types);
  }

  static void describe(ResultSet rows) throws SQLException {
    var columns = rows.getMetaData();
    for (int column = 1; column <= columns.getColumnCount(); column++) {
      System.out.printf("%s %s %d %d%n", columns.getColumnLabel(column),
          columns.getColumnTypeName(column), columns.getPrecision(column),
          columns.getScale(column));
    }
  }

  static List<List<Object>> print(ResultSet result) throws SQLException {
    var columns = result.getMetaData();
    List<List<Object>> rows = new ArrayList<>();
    while (result.next()) {
      List<Object> row = new ArrayList<>();
      for (int column = 1; column <= columns.getColumnCount(); column++) {
        Class<?> time = TIME_CLASSES.get(columns.getColumnTypeName(column));
        Object value = time == null ? result.getObject(column) : result.getObject(column, time);
        row.add(value);
        Object shown = value instanceof Array array ? array.getArray() : value;
        System.out.print(Arrays.deepToString(new Object[] {shown}));
      }
      System.out.println();
      rows.add(row);
    }
    return rows;
  }

  static void write(Connection connection, List<List<Object>> rows) throws SQLException {
    int width = rows.get(0).size();
    var insert = connection.prepareStatement("INSERT INTO shop.jdbc VALUES (?"
        + ", ?".repeat(width - 1) + ")");
    for (int round = 0; round < 7; round++) {
      for (List<Object> row : rows) {
        insert.setInt(1, (Integer) row.get(0) + 10 * round);
        for (int column = 1; column < width; column++)
          insert.setObject(column + 1, row.get(column));
        insert.addBatch();
      }
      System.out.println(Arrays.toString(insert.executeBatch()));
    }
  }
}
