<?php
// Usage: php sign_up.php pdo|IDENTITY|SEQUENCE
// Makes its tables. Then, for each line of input, it signs a user up with a first post, on one
// connection, and prints the id that it believes the user to have, or the error.

use Doctrine\ORM\Mapping as ORM;

require 'Doctrine/ORM/autoload.php';
require 'Symfony/Component/Cache/autoload.php';

define('STRATEGY', $argv[1]);

#[ORM\Entity, ORM\Table(name: 'users')]
class User
{
    #[ORM\Id, ORM\Column(type: 'integer'), ORM\GeneratedValue(strategy: STRATEGY)]
    public $id;
    #[ORM\Column(type: 'string')]
    public $name;
}

#[ORM\Entity, ORM\Table(name: 'posts')]
class Post
{
    #[ORM\Id, ORM\Column(type: 'integer'), ORM\GeneratedValue(strategy: STRATEGY)]
    public $id;
    #[ORM\ManyToOne(targetEntity: User::class)]
    public $user;
}

function with_pdo()
{
    $db = new PDO('pgsql:');
    $db->exec('CREATE TABLE users (id serial PRIMARY KEY, name text);
        CREATE TABLE posts (id serial PRIMARY KEY, user_id integer REFERENCES users)');
    $user = $db->prepare('INSERT INTO users (name) VALUES (?)');
    return function ($name) use ($db, $user) {
        $user->execute([$name]);
        $id = $db->lastInsertId();
        $db->prepare('INSERT INTO posts (user_id) VALUES (?)')->execute([$id]);
        return $id;
    };
}

function with_doctrine()
{
    $config = Doctrine\ORM\ORMSetup::createAttributeMetadataConfiguration([], true);
    $where = ['driver' => 'pdo_pgsql', 'dbname' => getenv('PGDATABASE'), 'user' => getenv('PGUSER')];
    $db = Doctrine\DBAL\DriverManager::getConnection($where, $config);
    $manager = new Doctrine\ORM\EntityManager($db, $config);
    $classes = array_map([$manager, 'getClassMetadata'], [User::class, Post::class]);
    (new Doctrine\ORM\Tools\SchemaTool($manager))->createSchema($classes);
    return function ($name) use ($manager) {
        $post = new Post();
        $post->user = new User();
        $post->user->name = $name;
        $manager->persist($post->user);
        $manager->persist($post);
        $manager->flush();
        return $post->user->id;
    };
}

$sign_up = STRATEGY === 'pdo' ? with_pdo() : with_doctrine();
while ($name = fgets(STDIN)) {
    try {
        echo $sign_up(trim($name)), "\n";
    } catch (Exception $error) {
        echo strtr($error->getMessage(), "\n", ' '), "\n";
    }
}
