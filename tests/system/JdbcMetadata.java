import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;

/** Prints what pgJDBC's metadata says of the schema `shop`, at each URL given. */
public class JdbcMetadata {
  public static void main(String[] arguments) throws SQLException {
    for (String url : arguments) {
      try (Connection connection = DriverManager.getConnection(url)) {
        describe(connection.getMetaData());
      }
      System.out.println("end");
    }
  }

  static void describe(DatabaseMetaData all) throws SQLException {
    print(all.getTables(null, "shop", "%", null), "TABLE_NAME TABLE_TYPE REMARKS");
    print(all.getColumns(null, "shop", "orders", "%"),
        "COLUMN_NAME TYPE_NAME COLUMN_SIZE IS_NULLABLE IS_AUTOINCREMENT IS_GENERATEDCOLUMN "
            + "REMARKS");
    print(all.getPrimaryKeys(null, "shop", "lines"), "COLUMN_NAME KEY_SEQ PK_NAME");
    String keys =
        "PKTABLE_NAME PKCOLUMN_NAME FKCOLUMN_NAME UPDATE_RULE DELETE_RULE FK_NAME PK_NAME";
    print(all.getImportedKeys(null, "shop", "lines"), keys);
    print(all.getExportedKeys(null, "shop", "orders"), keys);
    print(all.getIndexInfo(null, "shop", "orders", false, true),
        "INDEX_NAME NON_UNIQUE ORDINAL_POSITION COLUMN_NAME ASC_OR_DESC");
    print(all.getBestRowIdentifier(null, "shop", "lines", 0, false), "COLUMN_NAME TYPE_NAME");
    print(all.getFunctions(null, "shop", "%"), "FUNCTION_NAME FUNCTION_TYPE REMARKS");
    print(all.getProcedures(null, "shop", "%"), "PROCEDURE_NAME");
    print(all.getProcedureColumns(null, "shop", "pay", "%"), "COLUMN_NAME COLUMN_TYPE TYPE_NAME");
    print(all.getFunctionColumns(null, "shop", "price", "%"), "COLUMN_NAME COLUMN_TYPE TYPE_NAME");
  }

  static void print(ResultSet rows, String columns) throws SQLException {
    while (rows.next()) {
      for (String column : columns.split(" ")) System.out.print(rows.getString(column) + "|");
      System.out.println();
    }
  }
}
