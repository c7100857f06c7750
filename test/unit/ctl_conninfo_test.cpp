#include <gtest/gtest.h>

#include "ctl/db/conninfo.h"
#include "ctl/util/error.h"

namespace idgen::ctl {
namespace {

// The message of the usage error that a connection string gets, or "" if it is accepted.
std::string complaint(const std::string& conninfo) {
    try {
        parse_conninfo(conninfo);
        return "";
    } catch (const Error& error) {
        EXPECT_EQ(error.code, Exit::usage);
        return error.what();
    }
}

TEST(Conninfo, TakesWhatPsqlTakes) {
    const Keywords expected = {{"host", "db1"}, {"port", "5433"}, {"dbname", "my app"}};
    EXPECT_EQ(parse_conninfo("host=db1 port = 5433 dbname='my app'"), expected);
    EXPECT_EQ(parse_conninfo("postgresql://db1:5433/my%20app"), expected);
    EXPECT_EQ(parse_conninfo("my app"), (Keywords{{"dbname", "my app"}}));
    EXPECT_EQ(parse_conninfo(""), Keywords{});
}

TEST(Conninfo, RefusesEverySecretWithoutRepeatingIt) {
    for (const char* conninfo : {"password=sesame", "sslpassword=sesame", "postgres://u:sesame@h/d",
                                 "postgres:///d?pass%77ord=sesame"}) {
        EXPECT_EQ(complaint(conninfo), "a connection string must not hold a password") << conninfo;
    }
    EXPECT_EQ(complaint("postgres://u:sesame@[/d"), "invalid connection string");
}

TEST(Conninfo, RefusesAMistypedPasswordWithoutRepeatingIt) {
    for (const char* conninfo :
         {"postgresql+psycopg2://u:sesame@h/d", "jdbc:postgresql://u:sesame@h/d?ssl=true",
          "postgres:/u:sesame@h/d", " postgres://u:sesame@h/d", "POSTGRES://u:sesame@h/d",
          "u:sesame@h/d", "postgres://u:sesame/x@h/d", "postgres://u:1/sesame@h/d",
          "dbname=postgres://u:sesame@h/d", "host=u:sesame@h", "host=h;Password=sesame",
          "dbname=d,pwd=sesame", "host=h password=open sesame", "password: sesame"}) {
        EXPECT_NE(complaint(conninfo), "") << conninfo;
        EXPECT_EQ(complaint(conninfo).find("sesame"), std::string::npos) << conninfo;
    }
}

TEST(Conninfo, TakesColonsAndAtSignsThatHideNoPassword) {
    for (const char* conninfo :
         {"postgres://u@h:5432/d", "postgres://h:5432/d?user=u@server", "postgres://h/a%40b",
          "host=::1 user=u@server passfile=/p", "host=/run/a:b application_name=job:1@h", "a@b"}) {
        EXPECT_EQ(complaint(conninfo), "") << conninfo;
    }
}

TEST(Conninfo, NamesAnUnknownKeyword) {
    EXPECT_NE(complaint("hots=db1").find("hots"), std::string::npos);
}

TEST(Conninfo, IsStoredAsTypedUnlessItIsABareName) {
    EXPECT_EQ(storable_conninfo("host = db1"), "host = db1");
    EXPECT_EQ(storable_conninfo(R"(it's \ here)"), R"(dbname='it\'s \\ here')");
}

TEST(Conninfo, ForAClientKeepsTheUsersValues) {
    const std::string application = R"(x' host='elsewhere \)";
    const Keywords keywords = parse_conninfo(client_conninfo(
        R"(dbname='a\'b' connect_timeout=3 keepalives_idle=5 client_encoding=LATIN1)",
        application));
    EXPECT_EQ(keywords.at("dbname"), "a'b");
    EXPECT_EQ(keywords.at("application_name"), application);
    EXPECT_EQ(keywords.at("connect_timeout"), "3");
    EXPECT_EQ(keywords.at("keepalives_idle"), "5");
    EXPECT_TRUE(keywords.contains("keepalives_interval"));
    EXPECT_EQ(keywords.at("tcp_user_timeout"), "60000");
    EXPECT_FALSE(keywords.contains("host"));
    EXPECT_FALSE(keywords.contains("client_encoding"));
}

}  // namespace
}  // namespace idgen::ctl
