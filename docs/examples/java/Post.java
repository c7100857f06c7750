// idgen with Hibernate. The connection comes from properties such as hibernate.connection.url.
import javax.persistence.*;
import org.hibernate.Session;
import org.hibernate.cfg.Configuration;

@Entity
@Table(name = "posts")
public class Post {
    // IDENTITY leaves the key to the column's default. The other strategies do not.
    @Id
    @GeneratedValue(strategy = GenerationType.IDENTITY)
    Long id;

    String body;

    public static void main(String[] args) {
        Session session =
            new Configuration().addAnnotatedClass(Post.class).buildSessionFactory().openSession();
        Post post = new Post();
        session.beginTransaction();
        session.persist(post);
        session.getTransaction().commit();
        System.out.println(post.id);
    }
}
