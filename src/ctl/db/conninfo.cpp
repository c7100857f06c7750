#include "ctl/db/conninfo.h"

#include <libpq-fe.h>

namespace idgen::ctl {
namespace {

bool is_uri(const std::string& conninfo) {
    return conninfo.starts_with("postgresql://") || conninfo.starts_with("postgres://");
}

bool is_bare_name(const std::string& conninfo) {
    return !conninfo.empty() && !is_uri(conninfo) && conninfo.find('=') == std::string::npos;
}

// libpq ends a URI's user and password at the first slash. It then takes a password with a slash in
// it for a port and a database's name, and repeats them in its errors.
bool has_stray_at_sign(const std::string& uri) {
    const size_t at_sign = uri.find('@', uri.find('/', uri.find("//") + 2));
    return at_sign < uri.find('?');
}

}  // namespace

bool may_hold_password(std::string text) {
    text = lower(replace_all(text, " ", ""));
    const auto has = [&](const char* part) { return text.find(part) != std::string::npos; };
    return text.find('@', text.find(':')) != std::string::npos || has("password=") ||
           has("password:") || has("pwd=");
}

std::string to_conninfo(const Keywords& keywords) {
    Strings pairs;
    for (const auto& [keyword, value] : keywords) {
        pairs.push_back(
            compose("%s='%s'", keyword, replace_all(replace_all(value, "\\", "\\\\"), "'", "\\'")));
    }
    return join(pairs, " ");
}

void refuse_password() {
    throw Misuse("a connection string must not hold a password",
                 "Put it in the password file (~/.pgpass), a service file or PGPASSWORD.");
}

Keywords parse_conninfo(const std::string& conninfo) {
    const char* hint = "Write 'host=HOST port=PORT dbname=NAME' or postgresql://HOST:PORT/NAME.";
    // A database's name is written to the server's log if there is no such database.
    if (is_uri(conninfo) ? has_stray_at_sign(conninfo)
                         : conninfo.find("://") < conninfo.find('=') ||
                               (is_bare_name(conninfo) && may_hold_password(conninfo))) {
        throw Misuse("invalid connection string, which is not shown in case it holds a password",
                     hint);
    }
    if (is_bare_name(conninfo)) {
        return {{"dbname", conninfo}};
    }

    char* complaint = nullptr;
    const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
        PQconninfoParse(conninfo.c_str(), &complaint), PQconninfoFree);
    if (!options) {
        // libpq quotes what it cannot parse.
        const bool quotable =
            complaint != nullptr && !is_uri(conninfo) && !may_hold_password(conninfo);
        const std::string reason = quotable ? ": " + trim(complaint) : "";
        PQfreemem(complaint);
        throw Misuse("invalid connection string" + reason, hint);
    }

    Keywords keywords;
    for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; option++) {
        if (option->val == nullptr) {
            continue;
        }
        // The star is libpq's mark on every kind of secret. Errors and logs repeat the others.
        static const std::set<std::string> repeated = {"dbname", "host", "port", "user"};
        if (*option->dispchar == '*' ||
            (repeated.contains(option->keyword) && may_hold_password(option->val))) {
            refuse_password();
        }
        keywords[option->keyword] = option->val;
    }
    return keywords;
}

bool server_is_running(const std::string& conninfo) {
    Keywords keywords = parse_conninfo(conninfo);
    keywords["connect_timeout"] = "2";
    return PQping(to_conninfo(keywords).c_str()) == PQPING_OK;
}

std::string storable_conninfo(const std::string& conninfo) {
    const Keywords keywords = parse_conninfo(conninfo);
    return is_bare_name(conninfo) ? to_conninfo(keywords) : conninfo;
}

std::string client_conninfo(const std::string& conninfo, const std::string& application) {
    Keywords keywords = parse_conninfo(conninfo);
    const char* default_name = std::getenv("PGDATABASE");  // libpq expands no URI there
    if (!keywords.contains("dbname") && default_name != nullptr &&
        may_hold_password(default_name)) {
        refuse_password();
    }
    keywords["application_name"] = application;
    keywords.erase("client_encoding");
    keywords.insert({{"keepalives_idle", "30"},
                     {"keepalives_interval", "10"},
                     {"tcp_user_timeout", Text(static_cast<int>(outage_timeout() * 1000)).value}});
    if (std::getenv("PGCONNECT_TIMEOUT") == nullptr) {
        keywords.insert({"connect_timeout", "10"});
    }
    return to_conninfo(keywords);
}

}  // namespace idgen::ctl
