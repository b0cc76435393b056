// `waypost import exchange`: accepted domains, the organisation's settings, and the order of the other parts.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "lib/base/text.hpp"
#include "lib/mail/address_pattern.hpp"
#include "migration/exchange/export.hpp"

namespace waypost::migration {
namespace exchange {
namespace {

std::vector<Address> exported_recipients(Export& saved, Report& report) {
    std::vector<Address> addresses;
    for (const auto& record : saved.all(Kind::recipient))
        for (const auto& each : record.list("EmailAddresses"))
            if (auto address = istarts_with(each, "smtp:") ? Address::parse(each.substr(5)) : std::nullopt)
                addresses.push_back(std::move(*address));
    if (!saved.all(Kind::recipient).empty()) {
        const auto& first = saved.all(Kind::recipient).front().origin;
        report.converted({first.file, first.line, "recipients"},
                         fmt::format("{} addresses, for the domains' recipients_file", addresses.size()));
    }
    return addresses;
}

// Waypost keeps no Exchange mailbox, so even an authoritative domain's mail goes on by a connector.
void add_domain(Draft& draft, const Record& record, const std::string& pattern, const std::vector<Address>& recipients,
                std::vector<std::string>& patterns) {
    Block* block = add_accepted_domain(draft, pattern, record.origin);
    if (block == nullptr || std::ranges::count(patterns, pattern) > 0) return;
    patterns.push_back(pattern);
    const auto type = record.text("DomainType");
    block->set("type", type == "ExternalRelay" ? "external-relay" : "internal-relay");
    draft.report.converted(record.origin, "a [[domain]]");
    if (type == "ExternalRelay" || type == "InternalRelay") return;
    std::string list;
    const auto matcher = AddressPattern::parse(pattern);
    for (const auto& each : recipients)
        if (matcher && matcher->matches(each)) list += each.text() + '\n';
    if (!list.empty()) {
        block->set("recipients_file", draft.add_file(pattern + "-recipients.txt", {list}).c_str(),
                   "a copy; a [[directory]] would stay current");
    } else if (!recipients.empty()) {
        block->set("type", "authoritative", "it had no recipients");
    } else {
        block->comment =
            "It was authoritative. Until it has a recipients_file or a [[directory]], every recipient is accepted.";
        draft.report.needs_file(record.origin,
                                "its recipients are not in the export, so all are accepted; export with the script, or "
                                "add a [[directory]]");
    }
}

std::vector<std::string> convert_domains(Export& saved, Draft& draft) {
    const auto recipients = exported_recipients(saved, draft.report);
    std::vector<std::string> patterns;
    for (const auto& record : saved.all(Kind::accepted_domain)) {
        auto name = lower(record.text("DomainName"));
        if (record.flag("MatchSubDomains") && !name.starts_with('*')) name.insert(0, "*.");
        const auto before = patterns.size();
        add_domain(draft, record, name, recipients, patterns);
        // In Exchange, *.example.org includes the domain itself.
        if (name.starts_with("*.") && patterns.size() > before &&
            std::ranges::none_of(saved.all(Kind::accepted_domain), [&](auto& each) {
                return &each != &record && iequals(each.text("DomainName"), name.substr(2));
            }))
            add_domain(draft, record, name.substr(2), recipients, patterns);
        record.settle(draft.report, "DomainName DomainType MatchSubDomains", Outcome::converted,
                      "the domain's name and type");
        record.settle(draft.report, "CatchAllRecipientID", Outcome::unsupported,
                      "add a [[mailbox]] for *@DOMAIN with forward_to");
        record.report_rest(draft.report, ".*", "");
    }
    return patterns;
}

// Mail for Exchange's own mailboxes needed no send connector.
void route_own_mailboxes(Export& saved, Draft& draft, const std::vector<std::string>& patterns) {
    std::vector<std::string> waiting;
    const Record* first = nullptr;
    for (const auto& record : saved.all(Kind::accepted_domain)) {
        const auto name = lower(record.text("DomainName"));
        if (record.text("DomainType").ends_with("Relay")) continue;
        for (const auto& each : patterns) {
            const auto has_route = [&](Block& block) {
                return block.kind == "connector" && !block.is_off &&
                       std::ranges::count(block.find("domains")->value.as_array(), json::value(each)) > 0;
            };
            if ((each != name && "*." + each != name && each != "*." + name) ||
                std::ranges::any_of(draft.blocks, has_route) || std::ranges::count(waiting, each) > 0)
                continue;
            waiting.push_back(each);
            if (first == nullptr) first = &record;
        }
    }
    const auto leads_to_tenant = [](Block& block) {
        return block.kind == "connector" && !block.is_off && block.find("preset") != nullptr &&
               std::ranges::count(block.find("domains")->value.as_array(), json::value("*")) > 0;
    };
    if (first == nullptr || std::ranges::any_of(draft.blocks, leads_to_tenant)) return;
    draft
        .add_named("connector", "mailboxes", first->origin,
                   "Exchange delivered these domains itself. Name the server that has the mailboxes now, and enable "
                   "the connector; until then their mail waits in Unreachable.")
        .set("domains", waiting)
        .set("smart_hosts", std::vector<std::string>{"mailboxes.invalid"})
        .set("enabled", false);
    draft.report.needs_file({first->origin.file, first->origin.line, "mailboxes"},
                            "the export cannot say where the mailboxes are from now on; name that server in the "
                            "connector mailboxes, and enable it");
}

void convert_transport_settings(Export& saved, Draft& draft) {
    for (const auto& record : saved.all(Kind::transport_config)) {
        if (const auto size = record.number("MaxReceiveSize")) {
            const auto* own = draft.table("limits").find("message_size");
            if (own == nullptr || parse_size(own->value.as_string()) > size)
                draft.table("limits").set("message_size", exact_size(*size).c_str(), "the organisation's limit",
                                          record.origin_of("MaxReceiveSize"));
        }
        if (!record.text("ExternalPostmasterAddress").empty())
            draft.table("").set("postmaster", record.text("ExternalPostmasterAddress").c_str(), "",
                                record.origin_of("ExternalPostmasterAddress"));
        draft.report.converted(
            record.origin,
            "the size limit and the postmaster; its other settings are about mailboxes and Exchange's own servers");
    }
    for (const auto& record : saved.all(Kind::transport_service)) {
        for (const auto& [key, name] :
             {std::pair{"expiry", "MessageExpirationTimeout"}, {"delay_notice", "DelayNotificationTimeout"}})
            if (const auto time = time_span(record.text(name)))
                draft.table("retry").set(key, exact_duration(*time).c_str(), "", record.origin_of(name));
        draft.report.converted(
            record.origin, "expiry and delay_notice under [retry]; its other settings tune Exchange's own services");
    }
    for (const auto& record : saved.all(Kind::other)) {
        if (record.has("AllowedOOFType")) {
            draft.report.not_needed(record.origin,
                                    "a remote domain is about what mailboxes send, such as automatic replies");
        } else {
            draft.report.unsupported(record.origin,
                                     "is no receive or send connector, accepted domain or transport rule; look for its "
                                     "job in start/migrating.md");
        }
    }
}

}  // namespace
}  // namespace exchange

Draft import_exchange(const std::vector<InputFile>& files, const Target& target) {
    using namespace exchange;
    Export saved;
    std::vector<std::string> names;
    for (const auto& file : files) {
        saved.read(file);
        names.push_back(file.name);
    }
    if (saved.records.empty())
        throw InputError(
            fmt::format("{} has no object of Exchange; see start/from-exchange.md", fmt::join(names, ", ")));
    Draft draft(target, fmt::format("Exchange's {}", fmt::join(names, ", ")));
    for (const auto& [kind, cmdlet] : {std::pair{Kind::receive_connector, "Get-ReceiveConnector"},
                                       {Kind::send_connector, "Get-SendConnector"},
                                       {Kind::accepted_domain, "Get-AcceptedDomain"}})
        if (saved.all(kind).empty())
            draft.report.needs_file({names.front(), 0, cmdlet},
                                    "the export has none of its objects; export with the script, and import again");
    const auto domains = convert_domains(saved, draft);
    convert_receive_connectors(saved, draft);
    convert_send_connectors(saved, draft);
    route_own_mailboxes(saved, draft, domains);
    convert_transport_settings(saved, draft);
    convert_rules(saved, draft, domains);
    return draft;
}

}  // namespace waypost::migration
