// idgen with JDBC. Usage: java -cp postgresql.jar Jdbc.java URL
import java.sql.*;

public class Jdbc {
    public static void main(String[] args) throws SQLException {
        try (Connection db = DriverManager.getConnection(args[0]);
             PreparedStatement insert =
                 db.prepareStatement("INSERT INTO posts (body) VALUES (?)", new String[] {"id"})) {
            for (String body : new String[] {"one", "two"}) {
                insert.setString(1, body);
                insert.addBatch();
            }
            insert.executeBatch();
            for (ResultSet keys = insert.getGeneratedKeys(); keys.next();)
                System.out.println(keys.getLong("id"));
        }
    }
}
