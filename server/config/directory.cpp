#include "server/config/parts.hpp"

namespace waypost::server {
namespace {

using namespace values;
using categorizer::Directory;
using categorizer::DomainType;
using categorizer::Entry;

void read_domain(Section& section, Directory& directory) {
    categorizer::AcceptedDomain domain{section.require("name", domains())};
    if (domain.name.text() == "*")
        section.fail("name", "cannot be \"*\": anyone could then send mail anywhere through this server");
    if (std::ranges::count(directory.domains, domain.name.text(), [](auto& d) { return d.name.text(); }) > 0)
        section.fail("name", "is that of another domain");
    section.read("type", domain.type, word<DomainType>());
    directory.domains.push_back(std::move(domain));
}

std::string read_store(Section& section, const routing::Table& table, const Address& mailbox) {
    if (table.stores.empty())
        section.fail(section.has("store") ? "store" : "address",
                     "needs a [[store]] to keep its mail in, or else forward_to");
    std::string wanted = table.stores.front()->name;
    section.read("store", wanted, name());
    const auto store = table.store(wanted);
    if (!store) {
        std::vector<std::string_view> known;
        known.reserve(table.stores.size());
        for (const auto& each : table.stores) known.emplace_back(each->name);
        section.fail("store",
                     fmt::format("names \"{}\", but there is no such store{}", wanted, suggestion(wanted, known)));
    }
    const auto folder = mailbox.local_part();
    if (store->type == DeliveryType::maildir &&
        (folder.find('/') != std::string::npos || folder.find_first_not_of('.') == std::string::npos))
        section.fail("address", "cannot be the name of a Maildir folder");
    return store->name;
}

void add_entry(Section& section, Config& config, Directory& directory, Entry entry) {
    constexpr std::size_t most_warnings = 20;
    std::vector<Address> aliases;
    section.read_list("aliases", aliases, address());
    const Address own = entry.address;
    if (const auto taken = directory.add(std::move(entry), aliases))
        section.fail(*taken == own ? "address" : "aliases",
                     fmt::format("has {}, which another mailbox or group has too", taken->text()));
    const auto type = directory.type_of(own.domain());
    if ((type && type != DomainType::external_relay) || config.warnings.size() >= most_warnings) return;
    config.warnings.push_back(
        fmt::format("{} {} {}", section.place_of("address"), own.text(),
                    type ? "has no effect, since all mail for an external-relay domain goes on by connector"
                         : "is in no [[domain]], so only clients that may relay can send to it"));
}

Entry read_mailbox(Section& section, const routing::Table& table) {
    Entry mailbox{section.require("address", address())};
    section.read_list("forward_to", mailbox.targets, address());
    bool keep_copy = false;
    if (!mailbox.targets.empty()) section.read("keep_copy", keep_copy, flag());
    if (keep_copy || mailbox.targets.empty()) mailbox.store = read_store(section, table, mailbox.address);
    return mailbox;
}

}  // namespace

void read_directory(Section& top, Config& config) {
    const auto directory = std::make_shared<Directory>();
    directory->hostname = config.hostname;
    directory->postmaster = top.find("postmaster", address());
    top.each("domain", "name type", [&](Section& section) { read_domain(section, *directory); });
    top.each("mailbox", "address store aliases forward_to keep_copy", [&](Section& section) {
        add_entry(section, config, *directory, read_mailbox(section, config.queues.categorizer.table));
    });
    top.each("group", "address members aliases", [&](Section& section) {
        Entry group{.address = section.require("address", address()), .is_group = true};
        section.read_list("members", group.targets, address());
        add_entry(section, config, *directory, std::move(group));
    });
    for (const auto& domain : directory->domains) {
        const auto own = Address::parse("postmaster@" + domain.name.text());
        if (directory->postmaster || domain.type != DomainType::authoritative ||
            (own && directory->find(*own) != nullptr))
            continue;
        config.warnings.push_back(fmt::format("{} is not set, so mail for postmaster@{} waits in Unreachable",
                                              top.place_of("postmaster"), domain.name.text()));
        break;
    }
    if (directory->postmaster && !directory->check(*directory->postmaster, true).ok())
        config.warnings.push_back(top.place_of("postmaster") +
                                  " is no mailbox, alias or group, so the postmaster's mail will bounce");
    config.queues.categorizer.directory = directory;
}

}  // namespace waypost::server
