// Reads domains, mailboxes, groups and aliases.
#include "categorizer/admission.hpp"
#include "config/lists.hpp"
#include "config/smart_host.hpp"
#include "storage/queue/bodies.hpp"

namespace waypost::config {
namespace {

using categorizer::Directory;
using categorizer::DirectoryEntry;
using categorizer::DomainType;

constexpr std::size_t max_warnings = 20;

void read_domain(Section& section, Directory& directory) {
    categorizer::AcceptedDomain domain{section.require("name", domains())};
    if (domain.name.text() == "*")
        section.fail("name", "cannot be \"*\": anyone could then send mail anywhere through this server");
    section.read("type", domain.type, word<DomainType>());
    if (section.has("recipients_file")) domain.recipients = read_recipients_file(section, "recipients_file");
    const auto is_own = [&](std::string_view key) {
        return domain.name.specificity(key.substr(key.rfind('@') + 1)) > 0;
    };
    if (domain.recipients && std::ranges::none_of(*domain.recipients, is_own))
        section.fail("recipients_file", "has no address in this domain, so all mail for it would be refused");
    domain.callout = section.find("callout", host(25));
    if (domain.recipients && domain.callout) section.fail("callout", "cannot go with recipients_file");
    if ((domain.recipients || domain.callout) && domain.type == DomainType::authoritative)
        section.fail(domain.callout ? "callout" : "recipients_file",
                     "needs type = \"internal-relay\" or \"external-relay\"");
    if (!directory.add(std::move(domain))) section.fail("name", "is that of another domain");
}

void read_callout(Section& section, Config& config, KeyLoading keys) {
    auto& callout = config.delivery.callout;
    section.read("timeout", callout.timeout, duration());
    section.read("cache", callout.cache, duration(0ms));
    section.read("negative_cache", callout.negative_cache, duration(0ms));
    section.read("keep", callout.keep, duration(0ms));
    section.read("tls", callout.tls, word<TlsPolicy>());
    auto transport = callout.transport_to({});
    read_outgoing_tls(section, config, transport, keys);
    callout.sender = section.find("sender", address()).value_or(Address{});
}

std::string store_of(Section& section, const Config& config, const Address& mailbox) {
    const auto& table = config.queues.categorizer.table;
    if (table.stores.empty() && (config.organization.topology.is_alone() || !section.has("store")))
        section.fail(section.has("store") ? "store" : "address",
                     "needs a [[store]] to keep its mail in, or else forward_to");
    auto name = read_store(section, config);
    if (const auto store = table.store(name);
        store && store->type == DeliveryType::maildir && !categorizer::is_maildir_name(mailbox))
        section.fail("address", "cannot be the name of a Maildir folder");
    return name;
}

void add_entry(Section& section, Config& config, Directory& directory, DirectoryEntry entry) {
    std::vector<Address> aliases;
    section.read_list("aliases", aliases, address());
    const Address own = entry.address;
    if (const auto taken = directory.add(std::move(entry), aliases))
        section.fail(*taken == own ? "address" : "aliases",
                     fmt::format("has {}, which another mailbox or group has too", taken->text()));
    const auto type = directory.type_of(own.domain());
    if ((type && type != DomainType::external_relay) || config.warnings.size() >= max_warnings) return;
    config.warnings.push_back(
        fmt::format("{} {} {}", section.place_of("address"), own.text(),
                    type ? "has no effect, since all mail for an external-relay domain goes on by connector"
                         : "is in no [[domain]], so only clients that may relay can send to it"));
}

DirectoryEntry read_mailbox(Section& section, const Config& config) {
    DirectoryEntry mailbox{section.require("address", address())};
    section.read_list("forward_to", mailbox.targets, address());
    categorizer::Person person;
    for (std::size_t i = 0; i < person.size(); ++i)
        person.at(i) = section.find(categorizer::person_fields.at(i).placeholder, text()).value_or("");
    if (person != categorizer::Person())
        mailbox.person = std::make_shared<const categorizer::Person>(std::move(person));
    bool keep_copy = false;
    if (!mailbox.targets.empty()) section.read("keep_copy", keep_copy, flag());
    if (keep_copy || mailbox.targets.empty()) mailbox.store = store_of(section, config, mailbox.address);
    return mailbox;
}

void read_aliases(Section& top, Config& config, Directory& directory) {
    auto aliases = read_aliases_file(top, "aliases_file", directory);
    std::ranges::copy(aliases.warnings, std::back_inserter(config.warnings));
    storage::Checksum checksum;
    checksum.add(aliases.text);
    config.queues.fingerprint = fmt::format("{} ", checksum.value());
    if (aliases.commands.empty()) return;
    auto& table = config.queues.categorizer.table;
    if (table.store(alias_store) || table.connector(alias_store) != nullptr)
        top.fail(
            "aliases_file",
            fmt::format("has commands, whose queue is {}; rename the store or connector of that name", alias_store));
    table.stores.push_back(
        std::make_shared<const Transport>(Transport{.name = std::string(alias_store),
                                                    .type = DeliveryType::command,
                                                    .path = top.folder(),
                                                    .max_connections = 8,
                                                    .timeouts = config.organization.topology.to_peers.timeouts,
                                                    .retry = config.queues.retry,
                                                    .alias_commands = std::move(aliases.commands)}));
}

}  // namespace

void add_mailbox(Section& section, Config& config, Directory& directory) {
    add_entry(section, config, directory, read_mailbox(section, config));
}

void read_directory(Section& top, Config& config, KeyLoading keys) {
    const auto directory = std::make_shared<Directory>();
    directory->hostname = config.hostname;
    directory->postmaster = top.find("postmaster", address());
    top.each("domain", "name type recipients_file callout",
             [&](Section& section) { read_domain(section, *directory); });
    top.table("callout", "timeout cache negative_cache keep tls ca_file sender",
              [&](Section& section) { read_callout(section, config, keys); });
    std::string mailbox_keys = "address store aliases forward_to keep_copy";
    for (const auto& field : categorizer::person_fields) (mailbox_keys += ' ') += field.placeholder;
    top.each("mailbox", mailbox_keys, [&](Section& section) { add_mailbox(section, config, *directory); });
    top.each("group", "address members aliases senders trusted_only", [&](Section& section) {
        DirectoryEntry group{.address = section.require("address", address()), .is_group = true};
        section.read_list("members", group.targets, address());
        if (section.has("senders")) section.read_some("senders", group.senders.emplace().patterns, addresses());
        section.read("trusted_only", group.trusted_only, flag());
        add_entry(section, config, *directory, std::move(group));
    });
    read_remote_directories(top, config, *directory, keys);
    if (top.has("aliases_file")) read_aliases(top, config, *directory);
    read_srs(top, config, *directory, keys);
    for (const auto& domain : directory->domains()) {
        const auto own = Address::parse("postmaster@" + domain.name.text());
        if (directory->postmaster || domain.type != DomainType::authoritative || !directory->remotes.empty() ||
            (own && directory->find(*own) != nullptr))
            continue;
        config.warnings.push_back(fmt::format("{} is not set, so mail for postmaster@{} waits in Unreachable",
                                              top.place_of("postmaster"), domain.name.text()));
        break;
    }
    config.queues.categorizer.directory = directory;
    if (directory->postmaster) warn_of_unknown(config, top.place_of("postmaster"), {*directory->postmaster});
    for (const auto& entry : directory->entries()) warn_of_unknown(config, entry.address.text(), entry.targets);
}

void warn_of_unknown(Config& config, std::string_view source, const std::vector<Address>& targets) {
    if (config.folder_store) return;  // any target may be a public folder's address
    const Directory& directory = *config.queues.categorizer.directory;
    for (const auto& target : targets) {
        const auto type = directory.type_of(target.domain());
        const bool is_local = type ? type == DomainType::authoritative : target.domain() == directory.hostname;
        if (is_local && directory.find(target) == nullptr && !directory.is_postmaster(target) &&
            directory.remotes_for(target.domain()).empty() && config.warnings.size() < max_warnings)
            config.warnings.push_back(
                fmt::format("{} leads to {}, which is no mailbox, alias or group", source, target.text()));
    }
}

}  // namespace waypost::config
