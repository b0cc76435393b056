#include "migration/postfix/routes.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include <ranges>

#include "lib/base/sorting.hpp"
#include "lib/mail/address_pattern.hpp"
#include "migration/postfix/conditions.hpp"
#include "migration/postfix/syntax.hpp"

namespace waypost::migration::postfix {
namespace {

constexpr auto dovecot_socket = "/run/dovecot/lmtp";

void append_to(Block& block, std::string_view key, const std::string& text) {
    if (block.find(key) == nullptr) block.set(key, json::value(json::array()));
    block.find(key)->value.as_array().emplace_back(text);
}

// transport(5): the domain, then its parents with a leading dot, then *.
const Table::Entry* transport_of(const Parameters& main, const std::string& pattern) {
    const bool matches_parents = matches_subdomains(main, "transport_maps");
    const auto domain = pattern.substr(pattern.starts_with('*') ? 1 : 0);
    std::vector<std::string> keys{domain};
    for (auto dot = domain.find('.'); dot != std::string::npos; dot = domain.find('.', dot + 1))
        keys.push_back(domain.substr(matches_parents ? dot + 1 : dot));
    keys.emplace_back("*");
    for (const auto& key : keys)
        for (const auto* table : main.tables("transport_maps"))
            if (table->kind == Table::Kind::keys || (table->kind == Table::Kind::constant && key == domain))
                if (const auto* entry = table->find(key)) return entry;
    return nullptr;
}

}  // namespace

std::vector<std::string> address_patterns(const std::string& key, const std::vector<std::string>& bare_domains) {
    std::vector<std::string> patterns;
    if (Pattern::is_expression(key) || key == "<>" || key.find('@') != std::string::npos) {
        patterns.push_back(key.starts_with('@') ? key.substr(1) : key);
    } else {
        for (const auto& domain : bare_domains) patterns.push_back(fmt::format("{}@{}", key, domain));
    }
    // In a table a * is only itself.
    if (!Pattern::is_expression(key) && key.find('*') != std::string::npos) patterns.clear();
    std::erase_if(patterns, [](const std::string& each) { return !AddressPattern::parse(each); });
    return patterns;
}

Hop Routes::of_domain(const std::string& pattern, std::string_view class_transport) {
    if (const auto* entry = transport_of(main_, pattern))
        return of_transport(entry->value, entry->origin, class_transport);
    auto hop = of_transport("", main_.origin(class_transport), class_transport);
    // A gateway is its domains' MX, so without the table their mail would come back.
    if (class_transport == "relay_transport" && hop.kind == Hop::Kind::connector &&
        hop.block->find("smart_hosts") == nullptr &&
        !std::ranges::all_of(main_.tables("transport_maps"), &Table::is_readable))
        return waiting(main_.origin("transport_maps"), "");
    return hop;
}

Hop Routes::of_transport(std::string_view written, const Origin& origin, std::string_view class_transport) {
    const auto standard = main_.get(class_transport);
    auto [name, next_hop] = split_once(written, ':');
    if (name.empty()) {
        name = split_once(standard, ':').first;
        if (next_hop.empty()) next_hop = split_once(standard, ':').second;
    }
    const Service* service = main_.site.service(name, "unix");
    const std::string command(service != nullptr ? service->command : name == "relay" ? "smtp" : name);
    if (service != nullptr) draft_.report.converted(service->origin, "is the way of some mail");
    if (written.empty()) main_.converted(class_transport, "is the way of those domains' mail");

    if (command == "smtp") {
        // A table entry that names a transport and no next hop bypasses the relay host (transport(5)).
        const bool takes_relayhost = next_hop.empty() && split_once(written, ':').first.empty() &&
                                     (class_transport == "default_transport" || class_transport == "relay_transport");
        if (takes_relayhost)
            main_.converted("relayhost", main_.get("relayhost").empty() ? "a connector delivers by MX"
                                                                        : "a connector's smart_hosts");
        const bool is_plain =
            name == "relay" && (service == nullptr || std::ranges::all_of(service->overrides, [](auto& each) {
                                    return each.first == "syslog_name" || each.second.value.empty();
                                }));
        return connector(is_plain ? "smtp" : std::string(name),
                         takes_relayhost ? main_.get("relayhost") : std::string(next_hop),
                         takes_relayhost && main_.is_set("relayhost") ? main_.origin("relayhost") : origin, {});
    }
    if (command == "lmtp") {
        const bool is_socket = next_hop.starts_with("unix:");
        auto address = is_socket ? main_.service_address(next_hop)
                                 : std::string(next_hop.substr(next_hop.starts_with("inet:") ? 5 : 0));
        if (!is_socket && HostPort::parse(address, 24)) address = HostPort::parse(address, 24)->text();
        RE2::Replace(&address, R"(^\[([^:]*)\]:?(\d*)$)", R"(\1:\2)");
        auto hop = store("mailboxes", "lmtp", (address.ends_with(':') ? address + "24" : address).c_str(), origin,
                         is_socket ? "Waypost's user must be able to reach this socket." : "");
        if (main_.is_set(std::string(name) + "_destination_recipient_limit")) {
            hop.block->set("max_recipients", main_.number(std::string(name) + "_destination_recipient_limit"));
            main_.converted(std::string(name) + "_destination_recipient_limit", "the store's max_recipients");
        }
        return hop;
    }
    if (command == "local") return mailboxes_of_users(origin);
    if (command == "virtual") return virtual_mailboxes(origin);
    if (command == "pipe" && service != nullptr) return pipe(*service, next_hop, origin);
    if (command == "discard") return {Hop::Kind::discard};
    if (command == "error" || command == "retry") {
        const bool defers = name == "retry" || next_hop.starts_with("4.");
        return {Hop::Kind::error, nullptr,
                fmt::format("{} {}", defers ? 450 : 550, next_hop.empty() ? "Address is undeliverable" : next_hop)};
    }
    return waiting(origin, fmt::format("the transport {} is not in master.cf, or is of no known kind", name));
}

Hop Routes::connector(const std::string& service, const std::string& next_hop, const Origin& origin,
                      const Variant& variant) {
    Block*& block = connectors_[{service, next_hop, variant}];
    if (block != nullptr) return {Hop::Kind::connector, block};
    std::string host;
    RE2::PartialMatch(next_hop, R"(([\w.-]+))", &host);
    block = &draft_.add_named("connector",
                              service != "smtp" && service != "relay" ? service
                              : host.empty()                          ? "internet"
                                                                      : host,
                              origin);
    block->set("domains", json::value(json::array())).set("senders", variant.senders);
    describe_connector(*block, Parameters(main_.site, main_.site.service(service, "unix")), next_hop, variant.senders,
                       variant.policy);
    const auto limit = [&](std::string_view what, std::string_view key, const auto& convert) {
        const auto own = fmt::format("{}_destination_{}", service, what);
        const auto name = main_.is_set(own) ? own : fmt::format("default_destination_{}", what);
        if (!main_.is_set(name) || main_.get(name).starts_with('0')) return;
        block->set(key, convert(name), "", main_.origin(name));
        main_.converted(name, fmt::format("a connector's {}", key));
    };
    const auto count = [&](const std::string& name) { return json::value(main_.number(name)); };
    limit("concurrency_limit", "max_connections", count);
    limit("recipient_limit", "max_recipients", count);
    limit("rate_delay", next_hop.empty() ? "site_rate" : "message_rate",
          [&](const std::string& name) { return json::value("1/" + exact_duration(main_.duration(name))); });
    return {Hop::Kind::connector, block};
}

Hop Routes::store(const std::string& wish, std::string_view key, const json::value& value, const Origin& origin,
                  const std::string& comment) {
    Block*& block = stores_[serialize(value)];
    if (block == nullptr) block = &draft_.add_named("store", wish, origin, comment).set(key, value);
    return {Hop::Kind::store, block};
}

Hop Routes::mailboxes_of_users(const Origin& origin) {
    const auto transport = main_.get("mailbox_transport");
    const auto* service = main_.site.service(split_once(transport, ':').first, "unix");
    if (!transport.empty() && !transport.starts_with(':') && !transport.starts_with("local") &&
        (service == nullptr || service->command != "local")) {
        auto hop = of_transport(transport, main_.origin("mailbox_transport"), "local_transport");
        main_.converted("mailbox_transport", "is where the Unix users' mail goes");
        hop.is_local = true;
        return hop;
    }
    auto hop = store("users", "lmtp", dovecot_socket, origin,
                     "Waypost never writes as another user, so Dovecot fills the Unix users' mailboxes. See \"Unix "
                     "users\" in jobs/recipients.md.");
    const auto command = main_.get("mailbox_command");
    if (!command.empty() && command.find("dovecot") == std::string::npos)
        main_.unsupported("mailbox_command",
                          "no command runs as the recipient; the mail goes to Dovecot, where Sieve can do its job");
    main_.converted("mailbox_command home_mailbox mail_spool_directory mailbox_size_limit",
                    "the mail goes to Dovecot by LMTP, which needs the mailboxes' place and quota");
    hop.is_local = true;
    return hop;
}

Hop Routes::virtual_mailboxes(const Origin& origin) {
    const auto base = main_.get("virtual_mailbox_base");
    const auto is_as_ours = [](const Table::Entry& entry) {
        const auto [user, domain] = split_once(entry.key, '@');
        return domain.empty() || entry.value == fmt::format("{}/{}/", domain, user);
    };
    const bool fits =
        !base.empty() && std::ranges::all_of(main_.tables("virtual_mailbox_maps"), [&](const Table* table) {
            return table->kind == Table::Kind::keys && std::ranges::all_of(table->entries, is_as_ours);
        });
    main_.converted(
        "virtual_mailbox_base",
        fits ? "a store's maildir" : "the mailboxes are not Maildirs at DOMAIN/USER/, so Dovecot fills them");
    return fits ? store("mailboxes", "maildir", base.c_str(), origin, "Set run_as to the owner of these Maildirs.")
                : store("mailboxes", "lmtp", dovecot_socket, origin, "Dovecot fills the mailboxes under " + base + '.');
}

Hop Routes::pipe(const Service& service, std::string_view next_hop, const Origin& origin) {
    const auto first = std::ranges::find_if(service.arguments, [](auto& each) { return each.starts_with("argv="); });
    if (first == service.arguments.end()) return waiting(service.origin, "has no argv=");
    if (RE2::PartialMatch(*first, "/(dovecot-lda|dovecot/deliver)$"))
        return store(service.name, "lmtp", dovecot_socket, service.origin,
                     "Dovecot's LMTP server takes the place of its delivery command.");
    const std::map<std::string, std::string> placeholders{
        {"sender", "{sender}"},
        {"recipient", "{recipient}"},
        {"original_recipient", "{original}"},
        {"user", "{user}"},
        {"mailbox", "{user}"},
        {"extension", "{extension}"},
        {"domain", "{domain}"},
        {"queue_id", "{id}"},
        {"nexthop", next_hop.empty() ? "{domain}" : std::string(next_hop)}};
    json::array command;
    std::string unknown;
    for (auto word = first; word != service.arguments.end(); ++word) {
        const auto argument = expand(word == first ? word->substr(5) : *word, [&](const std::string& name) {
            if (!placeholders.contains(name)) unknown = name;
            return placeholders.contains(name) ? placeholders.at(name) : "";
        });
        command.emplace_back(argument.value_or(*word));
    }
    if (!unknown.empty()) return waiting(service.origin, fmt::format("a store's command is not told ${{{}}}", unknown));
    draft_.report.converted(service.origin, "a store's command, which runs as Waypost's user");
    return store(service.name, "command", command, origin,
                 "The command runs as Waypost's user, once for each recipient.");
}

// Mail that cannot go the old way must not go another.
Hop Routes::waiting(const Origin& origin, const std::string& why) {
    if (!why.empty())
        draft_.report.unsupported(origin, why + "; its mail waits until you give it a connector or a store");
    Block*& block = connectors_[{"", "", {}}];
    if (block == nullptr)
        block = &draft_
                     .add_named("connector", "undecided", origin,
                                "The way of this mail could not be converted, so it waits in Unreachable.")
                     .set("domains", json::value(json::array()))
                     .set("enabled", false);
    return {Hop::Kind::connector, block};
}

void Routes::send(const std::string& domain_pattern, const Hop& hop, const Origin& origin) {
    if (!routed_.insert(domain_pattern).second) return;
    if (hop.kind == Hop::Kind::connector) return append_to(*hop.block, "domains", domain_pattern);
    if (hop.kind == Hop::Kind::store && !domain_pattern.starts_with('*')) {
        draft_.add("mailbox", origin)
            .set("address", ("*@" + domain_pattern).c_str())
            .set("store", Draft::name_of(*hop.block).c_str());
    } else if (hop.kind == Hop::Kind::store) {
        append_to(*waiting(origin, "a store takes named domains, and not " + domain_pattern).block, "domains",
                  domain_pattern);
    } else {
        send_by_rule({domain_pattern}, hop, origin);
    }
}

void Routes::send_by_rule(const std::vector<std::string>& recipients, const Hop& hop, const Origin& origin,
                          bool is_negated) {
    // An error and a discard are final, so they must spare what Postfix finds first: addresses, then longer domains.
    const auto& own = recipients.front();
    const bool is_domain = own.find('@') == std::string::npos && !Pattern::is_expression(own);
    const bool is_final = hop.kind != Hop::Kind::connector && (is_domain || Pattern::is_expression(own));
    auto spared = is_negated ? recipients : std::vector<std::string>();
    for (const auto& each : routed_)
        if (is_final && each != own && covers(own, each)) spared.push_back(each);
    bool is_earlier = is_final;
    for (const auto* table : main_.tables("transport_maps"))
        for (const auto& entry : table->entries) {
            is_earlier &= is_domain || entry.origin != origin;
            const bool is_address = entry.key.find('@') != std::string::npos && (!is_domain || covers(own, entry.key));
            if (is_earlier && !entry.is_negated && (table->kind == Table::Kind::expressions || is_address) &&
                AddressPattern::parse(entry.key))
                spared.push_back(entry.key);
        }
    auto& rule = draft_.add_named("rule", "route", origin, "From " + origin.file + '.')
                     .set("recipient", is_negated ? std::vector<std::string>() : recipients)
                     .set("not_recipient", spared);
    if (hop.kind == Hop::Kind::connector) rule.set("connector", Draft::name_of(*hop.block).c_str());
    if (hop.kind == Hop::Kind::discard) rule.set("discard", true);
    if (hop.kind == Hop::Kind::error) rule.set("reject", hop.reply.c_str());
    rule.limits_relaying = hop.kind != Hop::Kind::connector;
}

std::vector<std::pair<std::string, Hop>> Routes::finish(const std::set<std::string>& own_domains,
                                                        const std::set<std::string>& forwarded) {
    routed_.insert(own_domains.begin(), own_domains.end());
    std::vector<std::pair<std::string, Hop>> stored;
    std::vector<std::pair<std::string, const Table::Entry*>> by_domain;
    std::vector<std::pair<const Table::Entry*, std::vector<std::string>>> by_address;
    for (const auto* table : main_.tables("transport_maps")) {
        if (table->kind != Table::Kind::keys && table->kind != Table::Kind::expressions &&
            table->kind != Table::Kind::constant && table->is_readable())
            main_.unsupported("transport_maps", table->name + " cannot choose routes; write a connector for each");
        if (table->kind != Table::Kind::keys && table->kind != Table::Kind::expressions) continue;
        for (const auto& entry : table->entries) {
            const auto pattern = entry.key.starts_with('.') ? '*' + entry.key : entry.key;
            if (entry.value.find('$') != std::string::npos || !AddressPattern::parse(pattern)) {
                draft_.report.unsupported(
                    entry.origin,
                    "is no plain domain, address or expression with a fixed route; write a rule with a connector");
            } else if (table->kind == Table::Kind::keys && pattern.find('@') == std::string::npos) {
                by_domain.emplace_back(pattern, &entry);
                if (!pattern.starts_with('*') && matches_subdomains(main_, "transport_maps"))
                    by_domain.emplace_back("*." + pattern, &entry);
            } else if (!forwarded.contains(pattern)) {
                const auto same =
                    std::ranges::find(by_address, entry.value, [](auto& each) { return each.first->value; });
                const bool merges = same != by_address.end() && table->kind == Table::Kind::keys;
                (merges ? *same : by_address.emplace_back(&entry, std::vector<std::string>()))
                    .second.push_back(pattern);
            }
        }
    }
    main_.converted("transport_maps", "connectors, stores and rules");
    sort_stably(by_domain,
                [](auto& each) { return std::pair(each.first.starts_with('*'), SIZE_MAX - each.first.size()); });
    for (const auto& [pattern, entry] : by_domain)
        if (pattern != "*" && !routed_.contains(pattern))
            send(pattern, of_transport(entry->value, entry->origin), entry->origin);
    // Of two rules the later one chooses the connector, and of two entries the earlier.
    for (const auto& [entry, recipients] : by_address | std::views::reverse) {
        const Hop hop = of_transport(entry->value, entry->origin);
        if (hop.kind != Hop::Kind::store) send_by_rule(recipients, hop, entry->origin, entry->is_negated);
        for (const auto& each : hop.kind == Hop::Kind::store ? recipients : std::vector<std::string>()) {
            if (Pattern::is_expression(each))
                send_by_rule({each}, waiting(entry->origin, "a store takes named addresses"), entry->origin,
                             entry->is_negated);
            if (!Pattern::is_expression(each)) stored.emplace_back(each, hop);
        }
    }
    const Hop default_hop = of_domain("*", "default_transport");
    add_policies(default_hop);
    send("*", default_hop, main_.origin("default_transport"));
    add_fallback(default_hop);
    add_by_sender();
    return stored;
}

// A policy is looked up by the next hop, which without a relay host is the recipient's domain.
void Routes::add_policies(const Hop& default_hop) {
    if (default_hop.kind != Hop::Kind::connector || default_hop.block->find("smart_hosts") != nullptr) return;
    for (const auto* table : main_.tables("smtp_tls_policy_maps")) {
        if (table->kind == Table::Kind::socketmap) {
            default_hop.block->set("mta_sts", true, "in place of the policy daemon");
        } else if (table->kind != Table::Kind::keys && table->is_readable()) {
            main_.unsupported("smtp_tls_policy_maps",
                              table->name + " cannot be listed; write a connector for each policy");
        }
        for (const auto& entry : table->kind == Table::Kind::keys ? table->entries : std::vector<Table::Entry>()) {
            const auto pattern = entry.key.starts_with('.') ? '*' + entry.key : entry.key;
            if (pattern.find_first_of("[:") == std::string::npos && !routed_.contains(pattern))
                send(pattern, connector("smtp", "", entry.origin, {{}, entry.value}), entry.origin);
        }
    }
}

void Routes::add_fallback(const Hop& default_hop) {
    const auto relay = main_.get("smtp_fallback_relay");
    if (relay.empty() || default_hop.kind != Hop::Kind::connector) return;
    if (default_hop.block->find("smart_hosts") == nullptr)
        return main_.unsupported("smtp_fallback_relay",
                                 "mail by MX waits for its own hosts; give troublesome domains a connector");
    Block& fallback = *connector("smtp", relay, main_.origin("smtp_fallback_relay"), {}).block;
    if (&fallback != default_hop.block) append_to(fallback.set("cost", 2), "domains", "*");
    main_.converted("smtp_fallback_relay", "a connector with a higher cost");
}

void Routes::add_by_sender() {
    const auto standard = main_.get("default_transport");
    const std::string service(split_once(standard, ':').first);
    auto relayhost = standard.find(':') != std::string::npos ? std::string(split_once(standard, ':').second)
                                                             : main_.get("relayhost");
    const bool has_own_logins = main_.flag("smtp_sender_dependent_authentication");
    main_.converted("smtp_sender_dependent_authentication", "a connector for each login");
    std::set<std::string> seen;
    // An address may have its own login at the relay host of its domain.
    const auto relay_for = [&](const std::string& key) {
        for (const auto& each : {key, key.substr(std::min(key.find('@'), key.size()))})
            for (const auto* table : main_.tables("sender_dependent_relayhost_maps"))
                if (const auto value = table->value_of(each); !value.empty())
                    return iequals(value, "dunno") ? relayhost : value;
        return relayhost;
    };
    for (const std::string_view name :
         {"sender_dependent_default_transport_maps", "sender_dependent_relayhost_maps", "smtp_sasl_password_maps"}) {
        const bool is_login = name == "smtp_sasl_password_maps";
        if (is_login && !has_own_logins) continue;
        if (!is_login) main_.converted(name, "connectors with senders");
        for (const auto* table : main_.tables(name)) {
            const bool is_listed =
                table->kind == Table::Kind::keys || (table->kind == Table::Kind::expressions && !is_login);
            if (!is_listed && !is_login && table->is_readable())
                main_.unsupported(name, table->name + " cannot be listed; write connectors with senders");
            for (const auto& entry : is_listed ? table->entries : std::vector<Table::Entry>()) {
                const auto senders = address_patterns(
                    entry.key, is_login ? std::vector<std::string>() : std::vector{main_.site.derived.at("myorigin")});
                if (senders.empty() && !is_login)
                    draft_.report.not_needed(entry.origin, "is no address or @domain, so it matched no sender");
                if (senders.empty() || !seen.insert(entry.key).second) continue;
                auto [own, next_hop] = name == "sender_dependent_default_transport_maps"
                                           ? split_once(entry.value, ':')
                                           : std::pair<std::string_view, std::string_view>();
                if (own.empty() || iequals(own, "dunno")) own = service;
                const auto* defined = main_.site.service(own, "unix");
                if (entry.is_negated || (!is_login && entry.value.find('$') != std::string::npos)) {
                    draft_.report.unsupported(entry.origin, "has no fixed route; write a connector with senders");
                } else if (defined != nullptr ? defined->command != "smtp" : own != "smtp" && own != "relay") {
                    draft_.report.unsupported(entry.origin, "is no SMTP transport; write a rule with that sender");
                } else {
                    if (defined != nullptr) draft_.report.converted(defined->origin, "a connector with senders");
                    append_to(
                        *connector(std::string(own), next_hop.empty() ? relay_for(entry.key) : std::string(next_hop),
                                   entry.origin, {senders})
                             .block,
                        "domains", "*");
                }
            }
        }
    }
}

void Routes::complete_domains() {
    const auto has_domains = [](const auto& each) { return !each.second->find("domains")->value.as_array().empty(); };
    const bool is_one = std::ranges::count_if(connectors_, has_domains) == 1;
    for (const auto& each : connectors_) {
        auto& domains = *each.second->find("domains");
        if (is_one && std::ranges::count(domains.value.as_array(), json::value("*")) > 0)
            domains.value = json::array{"*"};
        if (!has_domains(each))
            domains = {"domains", json::array{"by-rule.invalid"}, "it takes only the mail that a rule gives it"};
    }
}

std::vector<std::string> Routes::connector_names() const {
    std::vector<std::string> names;
    names.reserve(connectors_.size());
    for (const auto& [key, block] : connectors_) names.push_back(Draft::name_of(*block));
    return names;
}

}  // namespace waypost::migration::postfix
