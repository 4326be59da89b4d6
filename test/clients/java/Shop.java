import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import java.io.ByteArrayInputStream;
import java.math.BigDecimal;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.SQLIntegrityConstraintViolationException;
import java.sql.SQLTimeoutException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.sql.Types;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;

/** MySQL Connector/J under HikariCP. The argument holds the driver's options. */
final class Shop {
  private static final int CUSTOMERS = 20;

  private Shop() {}

  /** Work on a pooled connection. */
  private interface Work {
    void on(Connection connection) throws SQLException;
  }

  public static void main(String[] args) throws SQLException {
    HikariConfig config = new HikariConfig();
    config.setJdbcUrl("jdbc:mysql://127.0.0.1:" + System.getenv("CARACAL_PORT") + "/shop?" + args[0]);
    config.setUsername("app");
    config.setPassword("app");
    config.setMaximumPoolSize(2);
    try (HikariDataSource pool = new HikariDataSource(config)) {
      List<Work> all =
          List.of(Shop::migrate, Shop::discover, Shop::batch, Shop::change, Shop::transact, Shop::read, Shop::call, Shop::timeOut);
      for (Work work : all) {
        try (Connection connection = pool.getConnection()) {
          work.on(connection);
        }
      }
    }
  }

  private static void migrate(Connection c) throws SQLException {
    update(c, "CREATE TABLE customers (id BIGINT PRIMARY KEY AUTO_INCREMENT, name VARCHAR(40), balance INT DEFAULT 100)");
    update(c, "CREATE TABLE products (id INT PRIMARY KEY, title VARCHAR(40))");
    update(c, "CREATE TABLE orders (id BIGINT PRIMARY KEY AUTO_INCREMENT, customer_id BIGINT NOT NULL, product_id INT,"
        + " total DECIMAL(10,2), FOREIGN KEY (customer_id) REFERENCES customers (id))");
    update(c, "CREATE TABLE notes (id INT PRIMARY KEY, customer_id BIGINT, body BLOB)");
    update(c, "ALTER TABLE customers ADD seen DATETIME(6), ADD INDEX by_name (name)");
    update(c, "CREATE PROCEDURE count_notes(IN extra INT, OUT n INT) SELECT COUNT(*) + extra INTO n FROM notes");
  }

  private static void discover(Connection c) throws SQLException {
    DatabaseMetaData meta = c.getMetaData();
    expect("information_schema|shop", rows(meta.getCatalogs(), "TABLE_CAT"));
    expect("shop customers|shop notes|shop orders|shop products",
        rows(meta.getTables("shop", null, "%", new String[] {"TABLE"}), "TABLE_CAT", "TABLE_NAME"));
    expect("id BIGINT|name VARCHAR|balance INT|seen DATETIME", rows(meta.getColumns("shop", null, "customers", "%"), "COLUMN_NAME", "TYPE_NAME"));
    expect("id", rows(meta.getPrimaryKeys("shop", null, "orders"), "COLUMN_NAME"));
    expect("shop customers customer_id", rows(meta.getImportedKeys("shop", null, "orders"), "PKTABLE_CAT", "PKTABLE_NAME", "FKCOLUMN_NAME"));
    expect("orders", rows(meta.getExportedKeys("shop", null, "customers"), "FKTABLE_NAME"));
    expect("PRIMARY|by_name", rows(meta.getIndexInfo("shop", null, "customers", false, true), "INDEX_NAME"));
    expect("count_notes", rows(meta.getProcedures("shop", null, "%"), "PROCEDURE_NAME"));
  }

  private static void batch(Connection c) throws SQLException {
    update(c, "INSERT INTO products VALUES (?, ?), (?, ?)", 1, "tea", 2, "rice");
    List<Long> ids = LongStream.rangeClosed(1, CUSTOMERS).boxed().toList();
    try (PreparedStatement customers = c.prepareStatement("INSERT INTO customers (name) VALUES (?)", Statement.RETURN_GENERATED_KEYS);
        PreparedStatement orders = c.prepareStatement("INSERT INTO orders (customer_id, product_id, total) VALUES (?, ?, ?)");
        PreparedStatement doubling = c.prepareStatement("UPDATE orders SET total = 2 * total WHERE customer_id = ?")) {
      for (long id : ids) {
        bind(customers, "customer " + id).addBatch();
        bind(orders, id, 1 + id % 2, BigDecimal.valueOf(id)).addBatch();
        bind(doubling, id).addBatch();
      }
      customers.executeBatch();
      expect(String.join("|", ids.stream().map(String::valueOf).toList()), rows(customers.getGeneratedKeys()));
      orders.executeBatch();
      expect(CUSTOMERS, Arrays.stream(doubling.executeBatch()).sum());
    }
  }

  private static void change(Connection c) throws SQLException {
    LocalDateTime seen = LocalDateTime.of(2024, 2, 29, 12, 30, 15, 250_000_000);
    expect(1, update(c, "UPDATE customers SET name = ?, seen = ? WHERE id = ?", "it's \\ six", seen, 6));
    expect(1, update(c, "UPDATE customers SET seen = ? WHERE id = ?", seen, 6)); // found, though not changed
    try (PreparedStatement s = c.prepareStatement("SELECT name, seen FROM customers WHERE id = ?");
        ResultSet r = bind(s, 6).executeQuery()) {
      expect(true, r.next());
      expect("it's \\ six", r.getString(1));
      expect(seen, r.getObject(2, LocalDateTime.class));
      expect("shop", r.getMetaData().getCatalogName(1));
    }
    update(c, "INSERT INTO notes VALUES (?, ?, ?)", 1, 6, new ByteArrayInputStream(new byte[] {0, -1, '\''}));
    expect(2, update(c, "DELETE FROM orders WHERE total > ?", 36));
    try {
      update(c, "INSERT INTO customers (id) VALUES (?)", 7);
      throw new AssertionError("a duplicate key was accepted");
    } catch (SQLIntegrityConstraintViolationException e) {
      expect(1062, e.getErrorCode());
    }
  }

  /** Leaves its settings for the pool to put back. */
  private static void transact(Connection c) throws SQLException {
    c.setAutoCommit(false);
    c.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
    update(c, "UPDATE customers SET balance = balance - 30 WHERE id = ?", 1);
    update(c, "UPDATE customers SET balance = balance + 30 WHERE id = ?", 2);
    Savepoint paid = c.setSavepoint();
    update(c, "DELETE FROM orders");
    c.rollback(paid);
    c.commit();
    update(c, "UPDATE customers SET balance = 0");
    c.rollback();
    c.setReadOnly(true);
    expect("70|130|100", query(c, "SELECT balance FROM customers WHERE id <= ? ORDER BY id", 3));
    c.commit();
  }

  private static void read(Connection c) throws SQLException {
    expect("1 REPEATABLE-READ", query(c, "SELECT @@autocommit, @@transaction_isolation"));
    expect("rice 9 162.00|tea 9 180.00", query(c, "SELECT p.title, COUNT(*), SUM(o.total) FROM orders o"
        + " JOIN products p ON p.id = o.product_id WHERE o.total > ? GROUP BY p.title ORDER BY SUM(o.total)", 0));
    expect("it's \\ six 00FF27", query(c, "SELECT c.name, HEX(n.body) FROM notes n JOIN customers c ON c.id = n.customer_id"));
    // A fetch size opens a cursor if the options allow one, and its least value streams the rows.
    for (int fetchSize : new int[] {3, Integer.MIN_VALUE}) {
      try (PreparedStatement s = c.prepareStatement("SELECT id FROM customers WHERE id > ? ORDER BY id DESC")) {
        s.setFetchSize(fetchSize);
        expect("20|19|18|17|16|15|14|13", rows(bind(s, 12).executeQuery()));
        s.setMaxRows(2);
        expect("20|19", rows(s.executeQuery()));
        s.setMaxRows(0); // the driver's cache would keep it
      }
    }
  }

  private static void call(Connection c) throws SQLException {
    try (CallableStatement s = c.prepareCall("{call count_notes(?, ?)}")) {
      s.setInt(1, 10);
      s.registerOutParameter(2, Types.INTEGER);
      s.execute();
      expect(11, s.getInt(2));
    }
  }

  /** The driver sends KILL QUERY over a second connection. */
  private static void timeOut(Connection pooled) throws SQLException {
    Connection c = pooled.unwrap(Connection.class); // the pool would close it
    try (PreparedStatement s = c.prepareStatement("SELECT id FROM customers WHERE SLEEP(?) = 0")) {
      s.setQueryTimeout(1);
      bind(s, 600).executeQuery().close();
      throw new AssertionError("the statement was not cancelled");
    } catch (SQLException e) {
      // For a server-side statement the driver passes on the server's error.
      expect(true, e instanceof SQLTimeoutException || e.getErrorCode() == 1317);
      expect("20", query(c, "SELECT COUNT(*) FROM customers"));
    }
  }

  private static PreparedStatement bind(PreparedStatement s, Object... values) throws SQLException {
    for (int i = 0; i < values.length; i++) {
      s.setObject(i + 1, values[i]);
    }
    return s;
  }

  private static int update(Connection c, String sql, Object... values) throws SQLException {
    try (PreparedStatement s = c.prepareStatement(sql)) {
      return bind(s, values).executeUpdate();
    }
  }

  private static String query(Connection c, String sql, Object... values) throws SQLException {
    try (PreparedStatement s = c.prepareStatement(sql)) {
      return rows(bind(s, values).executeQuery());
    }
  }

  /** Returns the named columns, or all, with spaces between cells and bars between rows. */
  private static String rows(ResultSet result, String... columns) throws SQLException {
    try (result) {
      List<String> rows = new ArrayList<>();
      while (result.next()) {
        List<String> cells = new ArrayList<>();
        for (String column : columns) {
          cells.add(result.getString(column));
        }
        for (int i = 1; columns.length == 0 && i <= result.getMetaData().getColumnCount(); i++) {
          cells.add(result.getString(i));
        }
        rows.add(String.join(" ", cells));
      }
      return String.join("|", rows);
    }
  }

  private static void expect(Object want, Object got) {
    if (!want.equals(got)) {
      throw new AssertionError("got " + got + ", want " + want);
    }
  }
}
