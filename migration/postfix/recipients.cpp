#include "migration/postfix/recipients.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include "lib/base/sorting.hpp"
#include "lib/mail/address_pattern.hpp"
#include "migration/postfix/conditions.hpp"
#include "migration/postfix/syntax.hpp"

namespace waypost::migration::postfix {
namespace {

// ADDRESS_CLASS_README. A domain that is in several lists has the first class.
struct AddressClass {
    std::string_view domains, transport, recipients;
};
constexpr AddressClass local_class{"mydestination", "local_transport", "local_recipient_maps"},
    alias_class{"virtual_alias_domains"},
    mailbox_class{"virtual_mailbox_domains", "virtual_transport", "virtual_mailbox_maps"},
    relay_class{"relay_domains", "relay_transport", "relay_recipient_maps"};

struct OldDomain {
    std::string name;
    const AddressClass* of;
    Hop hop{Hop::Kind::error};
    bool takes_all = false, has_directory = false;
    bool is_unknown = false;            // its table of recipients is missing
    std::vector<std::string> accepted;  // for a connector
};

struct OldRecipient {
    std::vector<std::string> targets;
    std::string store;
    std::string owner;  // a Unix user, who is the same in all local domains
    Origin origin;
    bool is_virtual = false;
    bool is_unlisted = false;  // an alias that local_recipient_maps lacks, so only another alias leads to it
};

class RecipientConverter {
public:
    RecipientConverter(const Parameters& main, Routes& routes)
        : main_(main), routes_(routes), draft_(main.site.draft) {}

    OwnDomains convert() {
        read_domains();
        add_directories("virtual_alias_maps", {true, "", own_.all}, nullptr);
        for (const auto* each : {&local_class, &mailbox_class, &relay_class}) read_valid_recipients(*each);
        read_aliases();
        read_virtual_aliases();
        read_relocated();
        add_local_targets();
        add_postmasters();
        std::set<std::string> forwarded;
        for (const auto& [address, recipient] : recipients_)
            if (recipient.is_virtual && recipient.store.empty()) forwarded.insert(address);
        for (const auto& domain : domains_) write_domain(domain);
        for (const auto& [address, hop] : routes_.finish({own_.all.begin(), own_.all.end()}, forwarded))
            recipients_[address].store = Draft::name_of(*hop.block);
        write_recipients();
        own_.with_aliases = own_.all;
        for (const auto& [address, recipient] : recipients_)
            if (domain_of(address) != nullptr &&
                std::ranges::any_of(recipient.targets, [&](auto& each) { return domain_of(each) == nullptr; }))
                own_.with_aliases.push_back(address);
        if (!unlisted_.empty())
            draft_
                .add_named("rule", "domains-unknown", main_.origin(unlisted_.front()->domains),
                           "A list of your domains could not be read. So that their mail does not bounce, strangers' "
                           "mail for other domains is deferred until you add them and remove this rule.")
                .set("trusted", false)
                .set("not_recipient", own_.with_aliases)
                .set("reject", "451 4.3.5 This domain is not set up here");
        return own_;
    }

private:
    OldDomain* domain_of(std::string_view address) {
        const auto domain = address.substr(address.rfind('@') + 1);
        auto found = by_name_.find(domain);
        for (auto dot = domain.find('.'); found == by_name_.end() && dot != std::string_view::npos;
             dot = domain.find('.', dot + 1))
            found = by_name_.find('*' + std::string(domain.substr(dot)));
        return found == by_name_.end() ? nullptr : found->second;
    }

    static std::string store_of(const OldDomain& domain) {
        return domain.hop.kind == Hop::Kind::store ? Draft::name_of(*domain.hop.block) : "";
    }

    void read_domains() {
        for (const auto* each : {&local_class, &alias_class, &mailbox_class, &relay_class}) {
            for (const auto& name : domains_in(main_, each->domains)) {
                if (by_name_.contains(name)) continue;
                auto& domain = *(by_name_[name] = &domains_.emplace_back(name, each));
                if (each != &alias_class) domain.hop = routes_.of_domain(name, each->transport);
                own_.all.push_back(name);
                if (each == &local_class) locals_.push_back(name);
            }
            const auto& findings = draft_.report.findings();
            if (const auto found = findings.find(main_.origin(each->domains));
                found != findings.end() && found->second.outcome >= Outcome::needs_file)
                unlisted_.push_back(each);
            if (main_.is_set(each->domains))
                main_.converted(each->domains,
                                main_.get(each->domains).empty() ? "no [[domain]] of that kind" : "[[domain]] entries");
        }
        // The first is the one that a user's mailbox is named after.
        const auto& origin = main_.site.derived.at("myorigin");
        sort_stably(locals_, [&](auto& each) { return each != origin; });
        own_.of_bare_names = locals_;
        if (std::ranges::count(locals_, origin) == 0) own_.of_bare_names.push_back(origin);
    }

    void add_directories(std::string_view name, const DirectoryUse& use, const AddressClass* of) {
        for (const auto* table : main_.tables(name)) {
            const bool is_remote = table->kind == Table::Kind::ldap || table->kind == Table::Kind::socketmap;
            const bool works =
                is_remote && !use.domains.empty() && add_directory(main_, *table, main_.origin(name), use);
            for (auto& domain : domains_) {
                domain.has_directory |= works && domain.of == of;
                const bool depends = of == nullptr ? domain.of == &alias_class : domain.of == of;
                // The stock aliases file decides about few names, and is often left behind.
                domain.is_unknown |= depends && (is_remote ? !works : !table->is_readable() && of != &local_class);
                has_remote_aliases_ |= works && of == nullptr;
            }
        }
    }

    // The addresses that a key stands for. "*@DOMAIN" is a catch-all.
    static std::vector<std::string> addresses_of(const std::string& key, const std::vector<std::string>& bare_domains) {
        auto addresses = address_patterns(key, bare_domains);
        if (key.starts_with('@') && !addresses.empty()) addresses = {'*' + key};
        return addresses;
    }

    void accept(const std::string& address, const Origin& origin, OldDomain& domain) {
        if (address == "*@" + domain.name) domain.takes_all = true;
        if (domain.hop.kind == Hop::Kind::connector) domain.accepted.push_back(address);
        if (domain.hop.kind == Hop::Kind::store)
            recipients_.try_emplace(address,
                                    OldRecipient{{},
                                                 store_of(domain),
                                                 domain.hop.is_local ? std::string(split_once(address, '@').first) : "",
                                                 origin});
    }

    void read_valid_recipients(const AddressClass& of) {
        DirectoryUse use;
        for (auto& domain : domains_) {
            if (domain.of != &of) continue;
            use.store = store_of(domain);
            use.domains.push_back(domain.name);
        }
        if (use.domains.empty() && std::ranges::count(unlisted_, &of) > 0) {
            const auto* service = main_.site.service(split_once(main_.get(of.transport), ':').first, "unix");
            for (const auto& origin : {main_.origin(of.recipients), main_.origin(of.transport),
                                       service != nullptr && service->command == "pipe" ? service->origin : Origin()})
                if (origin.line > 0)
                    draft_.report.needs_file(origin, fmt::format("is converted once {} can be read", of.domains));
            return;
        }
        if (use.domains.empty()) return main_.not_needed(of.recipients, "no domain is of that class");
        main_.converted(of.recipients, "the recipients that those domains accept");
        add_directories(of.recipients, use, &of);
        const auto tables = main_.tables(of.recipients);
        bool takes_all = tables.empty() || main_.get("smtpd_reject_unlisted_recipient") == "no";
        for (const auto* table : tables) {
            takes_all |= table->kind == Table::Kind::constant || table->kind == Table::Kind::expressions;
            if (table->kind == Table::Kind::expressions)
                main_.unsupported(
                    of.recipients,
                    table->name + " cannot list recipients, so all are accepted; add a rule with not_recipient");
            if (table->kind != Table::Kind::keys && table->kind != Table::Kind::passwd) continue;
            for (const auto& entry : table->entries)
                for (const auto& address :
                     addresses_of(entry.key, &of == &local_class ? locals_ : std::vector<std::string>()))
                    if (auto* domain = domain_of(address); domain != nullptr && domain->of == &of)
                        accept(address, entry.origin, *domain);
        }
        for (auto& domain : domains_)
            if (domain.of == &of && (takes_all || (domain.is_unknown && &of == &relay_class))) {
                if (domain.name.starts_with('*')) domain.takes_all = true;
                if (!domain.name.starts_with('*')) accept("*@" + domain.name, main_.origin(of.domains), domain);
                domain.is_unknown = false;
            }
    }

    // Returns nothing, with a report, if one is no address.
    std::optional<std::vector<std::string>> targets_of(const Table::Entry& entry) {
        std::vector<std::string> targets;
        auto list = entry.value;
        RE2::GlobalReplace(&list, R"([^,<]*<([^>]*)>|\([^)]*\))", R"( \1 )");
        for (auto word : words_of(list)) {
            if (word.starts_with('\\')) word.remove_prefix(1);
            const auto address = Address::parse(word, main_.site.derived.at("myorigin"));
            if (!address) {
                draft_.report.unsupported(
                    entry.origin, fmt::format("{} is no address, so the line was left out", printable(word, 100)));
                return std::nullopt;
            }
            targets.push_back(domain_of(address->domain()) != nullptr ? address->mailbox_key() : address->text());
        }
        if (targets.empty()) draft_.report.not_needed(entry.origin, "has no target, so it is left out");
        return targets.empty() ? std::nullopt : std::optional(targets);
    }

    void read_aliases() {
        auto domains = locals_;
        std::erase_if(domains, [&](auto& each) { return !domain_of(each)->hop.is_local; });
        if (domains.empty())
            return main_.not_needed("alias_maps luser_relay", "no domain is delivered by Postfix's local agent");
        main_.converted("alias_maps", "mailboxes that forward, and groups");
        std::set<std::string> seen;
        std::string special;
        for (const auto* table : main_.tables("alias_maps")) {
            if (table->kind != Table::Kind::keys && table->is_readable())
                main_.unsupported("alias_maps",
                                  table->name + " cannot be listed; use a [[directory]] or a [[rewrite]]");
            for (const auto& entry : table->kind == Table::Kind::keys ? table->entries : std::vector<Table::Entry>()) {
                if (!seen.insert(entry.key).second) continue;
                if (RE2::PartialMatch(entry.value, R"((^|,)\s*"?([|/]|:include:))")) {
                    special += add_special_alias(entry, domains);
                } else if (const auto targets = targets_of(entry)) {
                    for (const auto& address : address_patterns(entry.key, domains))
                        add_alias(address, *targets, entry);
                }
            }
        }
        if (!special.empty())
            draft_.table("").set("aliases_file", draft_.add_file("special-aliases", {special, true}).c_str(),
                                 "the aliases with commands and included files", main_.origin("alias_maps"));
        const auto catch_all = main_.get("luser_relay");
        if (catch_all.empty()) return;
        const auto targets = main_.site.main.at("luser_relay").value.find('$') == std::string::npos
                                 ? targets_of({"", catch_all, main_.origin("luser_relay")})
                                 : std::nullopt;
        if (!targets)
            return main_.unsupported("luser_relay",
                                     "make the domain an internal-relay, with a connector for the other recipients");
        for (const auto& domain : domains)
            if (domain_of(domain)->takes_all)
                recipients_["*@" + domain] = {*targets, "", "", main_.origin("luser_relay")};
        main_.converted("luser_relay", "a catch-all mailbox");
    }

    void add_alias(const std::string& address, std::vector<std::string> targets, const Table::Entry& entry) {
        const auto own = std::ranges::remove_if(targets, [&](auto& each) {
            return split_once(each, '@').first == entry.key &&
                   std::ranges::count(locals_, split_once(each, '@').second) > 0;
        });
        const auto store = own.empty() ? "" : store_of(*domain_of(address));
        targets.erase(own.begin(), own.end());
        const bool is_listed = recipients_.contains(address) || domain_of(address)->takes_all ||
                               entry.key == "postmaster" || domain_of(address)->hop.kind != Hop::Kind::store;
        if (!targets.empty() || !store.empty())
            recipients_[address] = {targets, store, entry.key, entry.origin, false, !is_listed};
    }

    // An aliases file applies at this server's own names, so the other local domains forward to it.
    std::string add_special_alias(const Table::Entry& entry, const std::vector<std::string>& domains) {
        const auto& hostname = main_.site.derived.at("myhostname");
        if (RE2::PartialMatch(entry.value, R"((^|,)\s*"?/([^d]|d[^e]))")) {
            draft_.report.unsupported(entry.origin,
                                      "mail is not appended to files; give it a [[mailbox]] in a Maildir store");
            return "";
        }
        auto targets = entry.value;
        if (std::string included; RE2::PartialMatch(targets, R"(:include:\s*([^\s,"]+))", &included)) {
            auto list = main_.site.read(included, entry.origin);
            if (main_.site.locate(included) != Path(included))
                targets.replace(targets.find(included), included.size(),
                                draft_.add_file(entry.key + "-members.txt", {list.value_or(""), false, !list}));
        }
        for (const auto& domain : domains) {
            const auto address = fmt::format("{}@{}", entry.key, domain);
            recipients_.erase(address);
            if (domain != hostname && domain != split_once(hostname, '.').first && domain != "localhost" &&
                domain != "localhost.localdomain")
                recipients_[address] = {{fmt::format("{}@{}", entry.key, hostname)}, "", entry.key, entry.origin};
        }
        special_names_.insert(entry.key);
        return fmt::format("{}: {}\n", entry.key, targets);
    }

    void read_virtual_aliases() {
        main_.converted("virtual_alias_maps", "mailboxes that forward, groups and rewrites");
        // An address wins over a bare name, in whichever table it is.
        for (const bool is_bare : {false, true})
            for (const auto* table : main_.tables("virtual_alias_maps"))
                for (const auto& entry : table->entries) {
                    if (table->kind == Table::Kind::keys && (entry.key.find('@') == std::string::npos) == is_bare)
                        add_virtual(entry);
                    if ((table->kind == Table::Kind::expressions || table->kind == Table::Kind::constant) && !is_bare)
                        add_rewrite(entry, entry.key);
                }
        // A catch-all also takes the mail of real users who have no line of their own.
        std::erase_if(recipients_, [&](const auto& each) {
            const auto all = recipients_.find("*@" + std::string(split_once(each.first, '@').second));
            return !each.second.is_virtual && all != recipients_.end() && all->second.is_virtual &&
                   std::ranges::count(all->second.targets, each.first) == 0;
        });
    }

    void add_virtual(const Table::Entry& entry) {
        if (by_name_.contains(entry.key)) return;  // it only declares the domain
        if (entry.value.starts_with('@')) {
            for (const auto& pattern : address_patterns(entry.key, own_.of_bare_names)) add_rewrite(entry, pattern);
            if (auto* domain = domain_of(entry.key); domain != nullptr && entry.key.starts_with('@'))
                domain->is_unknown = false;
            return;
        }
        const auto addresses = addresses_of(entry.key, own_.of_bare_names);
        if (addresses.empty()) return draft_.report.not_needed(entry.origin, "is no address, so it matched no mail");
        const auto all_targets = targets_of(entry);
        for (const auto& address : all_targets ? addresses : std::vector<std::string>()) {
            if (!aliased_.insert(address).second) continue;
            auto targets = *all_targets;
            auto* domain = domain_of(address);
            if (std::erase_if(targets, std::bind_front(iequals, std::string_view(address))) == 0) {
                recipients_[address] = {targets, "", "", entry.origin, true};
                continue;
            }
            if (domain != nullptr) accept(address, entry.origin, *domain);
            if (const auto kept = recipients_.find(address); kept != recipients_.end()) {
                std::ranges::copy(targets, std::back_inserter(kept->second.targets));
                kept->second.owner = targets.empty() ? kept->second.owner : "";
                kept->second.is_virtual = true;
            } else if (!targets.empty()) {
                draft_.add_named("rule", "copy", entry.origin).set("recipient", address.c_str()).set("bcc", targets);
            }
        }
    }

    void add_rewrite(const Table::Entry& entry, const std::string& pattern) {
        auto to = entry.value;
        RE2::GlobalReplace(&to, R"(\$[{(](\d)[})])", R"($\1)");
        if (entry.is_negated || words_of(to).size() != 1)
            return draft_.report.unsupported(entry.origin,
                                             "a [[rewrite]] has a pattern and one target; rewrite to a [[group]]");
        if (to.find('@') == std::string::npos) to += '@' + main_.site.derived.at("myorigin");
        std::vector<std::string> earlier;
        const auto matcher = *AddressPattern::parse(pattern);
        const auto is_earlier = [&](const std::string& address) {
            const auto parsed = Address::parse(address);
            return parsed && !address.starts_with('*') && matcher.matches(*parsed);
        };
        std::ranges::copy_if(aliased_, std::back_inserter(earlier), is_earlier);
        for (const auto* table : main_.tables("virtual_alias_maps"))
            for (const auto& each : table->entries)
                if (entry.key.starts_with('@') && !aliased_.contains(each.key) && is_earlier(each.key))
                    earlier.push_back(each.key);
        draft_.add("rewrite", entry.origin, "From virtual_alias_maps.")
            .set("recipient", pattern.c_str())
            .set("not_recipient", earlier)
            .set("to", to.c_str())
            .set("headers", false);
        rewritten_to_.push_back(lower(to));
    }

    void read_relocated() {
        for (const auto* table : main_.tables("relocated_maps"))
            for (const auto& entry : table->kind == Table::Kind::keys ? table->entries : std::vector<Table::Entry>())
                if (const auto patterns = address_patterns(entry.key, own_.of_bare_names); !patterns.empty())
                    draft_.add_named("rule", "moved", entry.origin)
                        .set("recipient", patterns)
                        .set("reject", ("550 5.1.6 User has moved to " + entry.value).c_str());
        main_.converted("relocated_maps", "rules that reject");
    }

    // A local name that an alias leads to is a Unix user, even if this machine has no such account.
    void add_local_targets() {
        auto targets = rewritten_to_;
        for (const auto& [address, recipient] : recipients_)
            if (!recipient.is_unlisted) std::ranges::copy(recipient.targets, std::back_inserter(targets));
        for (std::size_t i = 0; i < targets.size(); ++i)
            if (const auto found = recipients_.find(targets[i]);
                found != recipients_.end() && std::exchange(found->second.is_unlisted, false))
                std::ranges::copy(found->second.targets, std::back_inserter(targets));
        std::erase_if(recipients_, [](const auto& each) { return each.second.is_unlisted; });
        for (const auto& target : targets) {
            auto* domain = domain_of(target);
            const auto name = std::string(split_once(target, '@').first);
            if (domain == nullptr || !domain->hop.is_local || special_names_.contains(name) ||
                name.find_first_of("$+") != std::string::npos)
                continue;
            if (!name.empty() && !recipients_.contains(target)) accept(target, main_.origin("alias_maps"), *domain);
        }
    }

    // Waypost accepts mail for the postmaster of each domain (RFC 5321 section 4.5.1), so it needs somewhere to go.
    void add_postmasters() {
        const auto& origin = main_.site.derived.at("myorigin");
        std::vector<std::string> known{"postmaster@" + origin, "root@" + origin};
        for (const auto& domain : domains_)
            known.insert(known.end(), {"postmaster@" + domain.name, "root@" + domain.name});
        std::erase_if(known, [&](auto& each) { return !recipients_.contains(each); });
        for (const auto& domain : domains_) {
            const auto own = "postmaster@" + domain.name;
            if (domain.name.starts_with('*') || domain.hop.kind == Hop::Kind::connector || domain.is_unknown ||
                domain.has_directory || recipients_.contains(own) || recipients_.contains("*@" + domain.name) ||
                (domain.of == &local_class && special_names_.contains("postmaster")))
                continue;
            if (known.empty())
                return draft_.report.needs_file(
                    {"main.cf", 0, "postmaster"},
                    "no alias names the postmaster, whose mail would wait; set postmaster at the top of the file");
            recipients_[own] = {{known.front()}, "", "", main_.origin(domain.of->domains)};
        }
    }

    void write_domain(const OldDomain& domain) {
        const auto origin = main_.origin(domain.of->domains);
        auto& block = draft_.add("domain", origin).set("name", domain.name.c_str());
        if (domain.is_unknown) unknown_.push_back(domain.name);
        if (&domain == &domains_.back() && !unknown_.empty())
            draft_
                .add_named("rule", "recipients-unknown", origin,
                           "The table of these domains' recipients could not be read. So that none bounces, all mail "
                           "is deferred until you add them and remove this rule.")
                .set("recipient", unknown_)
                .set("reject", "451 4.3.5 The recipients of this domain are not set up yet");
        if (domain.of == &alias_class || (domain.hop.kind == Hop::Kind::store && !domain.name.starts_with('*'))) return;
        routes_.send(domain.name, domain.hop, origin);
        if (domain.has_directory || domain.hop.kind == Hop::Kind::error ||
            (!domain.takes_all && domain.accepted.empty()))
            return;
        if (resolved_here_.empty())
            for (const auto& [address, recipient] : recipients_)
                resolved_here_.insert(std::string(split_once(address, '@').second));
        const bool resolves = has_remote_aliases_ || std::ranges::any_of(resolved_here_, [&](auto& each) {
                                  return covers(domain.name, each);
                              });
        block.set("type", resolves ? "internal-relay" : "external-relay");
        if (!domain.takes_all)
            block.set("recipients_file", draft_
                                             .add_file(domain.name + "-recipients.txt",
                                                       {fmt::format("{}\n", fmt::join(domain.accepted, "\n"))})
                                             .c_str());
    }

    // Addresses with the same fate become one entry with aliases.
    void write_recipients() {
        std::map<std::tuple<std::vector<std::string>, std::string, std::string>, std::vector<std::string>> groups;
        for (const auto& [address, recipient] : recipients_) {
            const bool is_own = address.starts_with('*') || (!recipient.store.empty() && recipient.owner.empty());
            auto& same = groups[{recipient.targets, recipient.store,
                                 is_own                    ? address
                                 : recipient.store.empty() ? ""
                                                           : recipient.owner}];
            const bool leads = !locals_.empty() && address.ends_with('@' + locals_.front());
            same.insert(leads && same.size() < 100 && (same.empty() || !same.front().ends_with('@' + locals_.front()))
                            ? same.begin()
                            : same.end(),
                        address);
        }
        for (const auto& [fate, addresses] : groups) {
            const auto& [targets, store, owner] = fate;
            const bool is_group = store.empty() && targets.size() > 1 && !addresses.front().starts_with('*');
            auto& block = draft_.add(is_group ? "group" : "mailbox", recipients_.at(addresses.front()).origin)
                              .set("address", addresses.front().c_str())
                              .set("aliases", std::vector(addresses.begin() + 1, addresses.end()))
                              .set(is_group ? "members" : "forward_to", targets);
            if (!store.empty()) block.set("store", store.c_str());
            if (!store.empty() && !targets.empty()) block.set("keep_copy", true);
        }
    }

    const Parameters& main_;
    Routes& routes_;
    Draft& draft_;
    OwnDomains own_;
    std::deque<OldDomain> domains_;
    std::map<std::string, OldDomain*, std::less<>> by_name_;
    std::vector<std::string> locals_, rewritten_to_, unknown_;
    std::map<std::string, OldRecipient> recipients_;
    std::set<std::string> aliased_, special_names_, resolved_here_;
    std::vector<const AddressClass*> unlisted_;  // whose domains are not all known
    bool has_remote_aliases_ = false;
};

}  // namespace

OwnDomains convert_recipients(const Parameters& main, Routes& routes) {
    return RecipientConverter(main, routes).convert();
}

}  // namespace waypost::migration::postfix
