// One bound connection to an LDAP server (RFC 4511), through libldap. Calls block; the timeout applies to each step.
#pragma once

#include <map>

#include "lib/base/ip.hpp"
#include "lib/base/pattern.hpp"
#include "lib/base/result.hpp"
#include "lib/base/secret.hpp"
#include "lib/base/time.hpp"

struct ldap;

namespace waypost {

struct LdapServer {
    HostPort address;
    bool implicit_tls = false;

    static std::optional<LdapServer> parse(const std::string& url);  // ldap://HOST[:PORT] or ldaps://
    std::string text() const;
    auto operator<=>(const LdapServer&) const = default;
};

struct LdapSettings {
    std::vector<LdapServer> servers;
    bool start_tls = true;  // on ldap://
    Path ca_file;           // the system's, if empty
    std::string bind_dn;
    Secret password;                      // never empty: that is an unauthenticated bind (RFC 4513 section 5.1.2)
    std::vector<Pattern> referral_hosts;  // hosts besides `servers` that may be sent the password
    Duration timeout = 10s;
    std::size_t connections = 4, page_size = 500;
};

struct LdapQuery {
    enum class Scope { base, one, subtree };  // numbered as in RFC 4511 section 4.5.1

    std::string base;
    Scope scope = Scope::base;
    std::string filter = "(objectClass=*)";
    std::vector<std::string> attributes;
    bool first_match_only = false;  // once an entry is found, referrals are not followed

    static std::optional<LdapQuery> in_url(const std::string& url);  // RFC 4516
};

struct LdapEntry {
    std::string dn;
    std::map<std::string, std::vector<std::string>> attributes;  // by lower-case name

    std::span<const std::string> values(std::string_view attribute) const;
};

struct LdapAnswer {
    struct Referral {
        LdapServer server;
        LdapQuery query;
    };

    std::vector<LdapEntry> entries;
    std::vector<Referral> referrals;
};

struct LdapError {
    std::string text;
    bool connection_lost = true;  // otherwise the server refused this one request
};

std::string escape_for_filter(std::string_view value);  // RFC 4515 section 3
std::string filter_with(std::string filter, std::string_view escaped, std::string_view user = {},
                        std::string_view domain = {});  // for %s, %u and %d
bool is_valid_filter(const std::string& filter);

class LdapConnection {
public:
    static Result<LdapConnection> open(const LdapSettings& settings, const LdapServer& server);

    // Pipelines the queries, and fetches all pages and attribute ranges. If the base entry does not exist, a query with
    // base scope finds nothing, and any other query fails.
    Result<LdapAnswer, LdapError> search(std::span<const LdapQuery> queries);

    // Binds as `dn` to test the password. The connection must not be used afterwards.
    Result<bool> is_password_of(const std::string& dn, std::string password);

    const LdapServer& server() const { return server_; }

private:
    using Step = Result<Done, LdapError>;

    LdapConnection(const LdapSettings& settings, LdapServer server);

    Result<Done> prepare_tls(const Path& ca_file);
    Result<int, LdapError> send(const LdapQuery& query, std::string& cookie);
    Step receive(int request, const LdapQuery& query, LdapAnswer& answer, std::string& cookie);
    Step complete_ranges(LdapEntry& entry);
    LdapError fault(int code) const;

    std::unique_ptr<ldap, void (*)(ldap*)> handle_;
    LdapServer server_;
    Duration timeout_;
    std::size_t page_size_;
};

}  // namespace waypost
