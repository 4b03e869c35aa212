import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.OffsetDateTime;

/** Prints what pgJDBC reads from the stream `events` at the URL given. */
public class JdbcQueries {
  public static void main(String[] arguments) throws SQLException {
    try (Connection connection = DriverManager.getConnection(arguments[0])) {
      repeatPrepared(connection);
      fetchInBatches(connection);
      try {
        connection.createStatement().execute("SELECT 1 / 0");
      } catch (SQLException error) {
        System.out.println(error.getSQLState());
      }
      connection.rollback();
      connection.setTransactionIsolation(Connection.TRANSACTION_SERIALIZABLE);
      System.out.println(
          connection.getTransactionIsolation() == Connection.TRANSACTION_SERIALIZABLE);
    }
  }

  static void repeatPrepared(Connection connection) throws SQLException {
    var query = connection.prepareStatement(
        "SELECT name, id * 3 + ?, ?::date, ?::timestamp, \"at\", tags, ?, ?"
        + " FROM events WHERE id = ? AND name <> ? AND \"at\" < ?");
    for (int id = 1; id < 9; id++) {
      query.setBigDecimal(1, new BigDecimal("0.750"));
      query.setDate(2, Date.valueOf("0044-03-15"));
      query.setTimestamp(3, Timestamp.valueOf("2024-07-01 12:00:00.5"));
      query.setBytes(4, new byte[] {-1});
      query.setBoolean(5, true);
      query.setInt(6, id);
      query.setString(7, "other");
      query.setObject(8, OffsetDateTime.parse("2025-01-01T00:00:00+02:00"));
      var row = query.executeQuery();
      row.next();
      System.out.printf("%s %s %s %s %s %s %d %b%n", row.getString(1), row.getBigDecimal(2),
          row.getDate(3), row.getTimestamp(4), row.getObject(5, OffsetDateTime.class),
          ((Long[]) row.getArray(6).getArray())[0], row.getBytes(7)[0] & 255, row.getBoolean(8));
    }
  }

  static void fetchInBatches(Connection connection) throws SQLException {
    connection.setAutoCommit(false);
    connection.setReadOnly(true);
    var statement = connection.createStatement();
    statement.setFetchSize(64);
    var rows = statement.executeQuery("SELECT * FROM range(1000)");
    int count = 0;
    while (rows.next() && rows.getLong(1) == count && connection.isValid(10)) count++;
    System.out.println("fetched " + count);
  }
}
