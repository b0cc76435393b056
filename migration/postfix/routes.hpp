// Turns Postfix's transports into connectors and stores: relayhost, transport_maps, logins and TLS policies.
#pragma once

#include "migration/postfix/installation.hpp"

namespace waypost::migration::postfix {

// Where a "transport:nexthop" leads.
struct Hop {
    enum class Kind { connector, store, error, discard };
    Kind kind = Kind::connector;
    Block* block = nullptr;  // of the connector or store
    std::string reply;       // for an error
    bool is_local = false;   // Postfix's local agent, which reads alias_maps
};

class Routes {
public:
    explicit Routes(const Parameters& main) : main_(main), draft_(main.site.draft) {}

    // For a domain of the class whose transport is the parameter `class_transport`, unless transport_maps has it.
    Hop of_domain(const std::string& pattern, std::string_view class_transport);
    Hop of_transport(std::string_view written, const Origin& origin,
                     std::string_view class_transport = "default_transport");

    void send(const std::string& domain_pattern, const Hop& hop, const Origin& origin);
    void send_by_rule(const std::vector<std::string>& recipients, const Hop& hop, const Origin& origin,
                      bool is_negated = false);

    // Adds the routes of all other mail. Returns the entries of transport_maps that give an address a store.
    std::vector<std::pair<std::string, Hop>> finish(const std::set<std::string>& own_domains,
                                                    const std::set<std::string>& forwarded);
    std::vector<std::string> connector_names() const;
    void complete_domains();  // once nothing more is routed

private:
    struct Variant {  // what sets a connector apart from others with the same next hop
        std::vector<std::string> senders;
        std::string policy;
        auto operator<=>(const Variant&) const = default;
    };

    Hop connector(const std::string& service, const std::string& next_hop, const Origin& origin,
                  const Variant& variant);
    Hop store(const std::string& wish, std::string_view key, const json::value& value, const Origin& origin,
              const std::string& comment);
    Hop mailboxes_of_users(const Origin& origin);
    Hop virtual_mailboxes(const Origin& origin);
    Hop pipe(const Service& service, std::string_view next_hop, const Origin& origin);
    Hop waiting(const Origin& origin, const std::string& why);
    void add_by_sender();
    void add_policies(const Hop& default_hop);
    void add_fallback(const Hop& default_hop);

    const Parameters& main_;
    Draft& draft_;
    std::map<std::tuple<std::string, std::string, Variant>, Block*> connectors_;  // by service and next hop
    std::map<std::string, Block*> stores_;                                        // by destination
    std::set<std::string> routed_;                                                // domain patterns
};

// Fills in a connector's hosts, TLS, login and limits from the parameters of its smtp service.
void describe_connector(Block& connector, const Parameters& smtp, const std::string& next_hop,
                        const std::vector<std::string>& senders, std::string policy);

// `prefix` is such as "smtpd_tls_mandatory". Sets tls_min, tls_max and tls_ciphers where they differ from Waypost's.
void set_tls_options(Block& block, const Parameters& parameters, const std::string& prefix);

// Copies a certificate and its key into one file that the server can read, and returns its name. Reports a missing one.
std::optional<std::string> usable_key_file(const Parameters& parameters, std::string_view name,
                                           const std::vector<std::string>& paths, std::string_view wish);

// A key of a table as an address pattern. A bare name stands for that user in `bare_domains`.
std::vector<std::string> address_patterns(const std::string& key, const std::vector<std::string>& bare_domains);

}  // namespace waypost::migration::postfix
