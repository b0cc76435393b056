#include "migration/comparison.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "lib/base/sorting.hpp"
#include "lib/net/run_lookups.hpp"

namespace waypost::migration {
namespace {

constexpr std::size_t max_groups = 20'000, max_devices = 100'000;

// Without the addresses and names in it, so that like replies are counted together.
std::string kind_of_reply(std::string_view reply) {
    static const RE2 particulars(R"((: | for | )<?[^\s<>]+@[^\s<>]+>?| ?<[^>]*>:?| ?\S*\[[^\]]*\],?|;.*)");
    auto text = printable(reply, 300);
    RE2::GlobalReplace(&text, particulars, "");
    return text;
}

// Other refusals came from checks that the comparison skips, such as block lists and greylisting.
bool is_about_envelope(std::string_view reply) {
    static const RE2 known(
        R"((?i)^\d\d\d$|relay|user unknown|access denied|not owned|not logged in|fully-qualified|5\.1\.1|not authenticated|5\.7\.54)");
    return RE2::PartialMatch({reply.data(), reply.size()}, known);
}

std::string text_of(const OldDelivery& delivery) {
    if (delivery.is_mailbox || delivery.is_discarded) return delivery.is_mailbox ? "a mailbox" : "discarded";
    const auto& host = delivery.host.empty() ? delivery.ip : delivery.host;
    return delivery.port == 0 || delivery.port == 25 ? host : HostPort{host, delivery.port}.text();
}

std::string text_of(const Verdict::Way& way) {
    if (!way.hop) return way.otherwise;
    const Transport& transport = *way.hop->transport;
    if (transport.is_store()) return "store " + transport.name;
    return fmt::format("connector {} ({})", transport.name,
                       transport.type == DeliveryType::dns ? "by MX" : way.hop->text());
}

bool is_same_way(const OldDelivery& old, const Verdict::Way& way) {
    if (!way.hop || old.is_discarded) return old.is_discarded && way.otherwise.starts_with("discarded");
    if (old.is_mailbox || way.hop->transport->is_store()) return old.is_mailbox && way.hop->transport->is_store();
    return std::ranges::any_of(way.hop->transport->hosts, [&](const HostPort& host) {
        return (iequals(host.host, old.host) || host.host == old.ip) && (old.port == 0 || old.port == host.port);
    });
}

}  // namespace

void Comparison::add(const Observation& seen) {
    if (seen.recipient.empty()) {
        ++without_addresses_;
        return note_device(seen, {});
    }
    const auto verdict = policy_.decide(seen.session, seen.recipient, seen.delivery != nullptr);
    if (!seen.is_repeat) {
        ++recipients_;
        compare_decisions(seen, verdict);
        note_device(seen, verdict);
    }
    if (seen.delivery != nullptr && !verdict.refusal) compare_ways(seen, verdict);
}

void Comparison::count(GroupKey key, const Group& group) {
    if (groups_.size() >= max_groups && !groups_.contains(key))
        key = {key.change, "(others)", "", "(various)", "(various)"};
    const auto [found, is_new] = groups_.try_emplace(std::move(key), group);
    if (!is_new) found->second.count += group.count;
}

void Comparison::compare_decisions(const Observation& seen, const Verdict& verdict) {
    const OldSession& session = seen.session;
    if (verdict.refusal.has_value() != seen.refusal.empty()) return void(++same_);
    if (!verdict.refusal && !policy_.skipped().empty() && !is_about_envelope(seen.refusal))
        return void(++not_compared_);
    // Strangers are many, and one is like another.
    const auto ip = Ip::parse(session.client);
    const bool is_one_of_many =
        ip && !IpNetwork{*ip}.is_private() && !verdict.is_relayed && verdict.named_client.empty();
    const auto client = !session.login.empty() ? ""
                        : !ip                  ? "(this machine)"
                        : is_one_of_many       ? "(the Internet)"
                                               : session.client;
    count({verdict.refusal ? Change::refused : Change::accepted, client, printable(session.login),
           verdict.refusal ? "accepted" : kind_of_reply(seen.refusal),
           verdict.refusal ? kind_of_reply(verdict.refusal->line()) : "accepted"},
          {1, session.sender, std::string(seen.recipient.substr(0, 256))});
}

void Comparison::compare_ways(const Observation& seen, const Verdict& verdict) {
    const OldDelivery& old = *seen.delivery;
    const Group example{1, seen.session.sender, std::string(seen.recipient.substr(0, 256))};
    // A Unix user's mailbox may be logged under any of the local domains, and any address with its +tag.
    const auto user_of = [](std::string_view address) { return address.substr(0, address.find_first_of("+@")); };
    const auto way = std::ranges::find_if(verdict.ways, [&](const Verdict::Way& each) {
        const auto& text = each.address.text();
        return iequals(user_of(text), user_of(old.address)) &&
               (old.is_mailbox || iequals(split_once(text, '@').second, split_once(old.address, '@').second));
    });
    if (way == verdict.ways.end()) {
        if (verdict.ways.empty() ||
            (old.is_mailbox && std::ranges::any_of(verdict.ways, std::bind_front(is_same_way, std::cref(old)))))
            return;
        return count({Change::rerouted, "", "", printable(old.address),
                      verdict.ways.front().address.text() + (verdict.ways.size() > 1 ? " and others" : "")},
                     example);
    }
    if (is_same_way(old, *way)) return;
    const auto* transport = way->hop ? way->hop->transport.get() : nullptr;
    const bool is_by_mx = transport != nullptr && !old.is_mailbox && !old.is_discarded &&
                          (transport->type == DeliveryType::dns || transport->by_mx);
    const auto port = !is_by_mx ? 0 : transport->by_mx ? transport->hosts.front().port : transport->port;
    if (!is_by_mx || (old.port != 0 && old.port != port))
        return count({Change::rerouted, "", "", printable(text_of(old)), text_of(*way)}, example);
    const ByMx key{transport->by_mx ? transport->hosts.front().host : way->hop->domain, old.host, text_of(*way)};
    if (key.domain == old.host) return;
    if (by_mx_.size() >= max_groups && !by_mx_.contains(key)) return void(++ways_not_compared_);
    if (const auto [found, is_new] = by_mx_.try_emplace(key, example); !is_new) ++found->second.count;
}

void Comparison::note_device(const Observation& seen, const Verdict& verdict) {
    const auto ip = Ip::parse(seen.session.client);
    const bool has_relayed = verdict.is_relayed && seen.refusal.empty();
    if (!ip || !seen.session.login.empty() || !seen.refusal.empty() || seen.session.is_from_filter) return;
    if ((!has_relayed && !IpNetwork{*ip}.is_private() && !devices_.contains(*ip)) ||
        (devices_.size() >= max_devices && !devices_.contains(*ip)))
        return;
    auto& device = devices_[*ip];
    const auto& name = seen.session.client_name.empty() ? seen.session.greeting : seen.session.client_name;
    if (device.name.empty() && !name.starts_with('[')) device.name = name.substr(0, 64);
    device.named_client = verdict.named_client;
    ++device.count;
    device.refused += verdict.refusal ? 1 : 0;
    device.has_relayed |= has_relayed;
}

void Comparison::settle_ways_by_mx() {
    std::vector<std::pair<ByMx, Group>> all(by_mx_.begin(), by_mx_.end());
    sort_stably(all, [](const auto& each) { return UINT64_MAX - each.second.count; });
    std::map<std::string, net::DnsAnswer> answers;
    for (const auto& [key, group] : all)
        if (answers.size() < net::DnsLookups::max_questions) answers[key.domain];
    if (!answers.empty())
        net::run_lookups_now(config_.delivery.dns, [&](net::DnsLookups& dns) {
            for (const auto& [domain, answer] : answers) dns.expect(domain, net::DnsType::mx);
            for (auto& [domain, answer] : answers) answer = dns.ask(domain, net::DnsType::mx);
        });
    for (const auto& [key, group] : all) {
        const auto& answer = answers[key.domain];
        if (answer.failed() || answer.kind == net::DnsAnswer::Kind::no_such_domain) {
            ways_not_compared_ += group.count;
        } else if (std::ranges::count(answer.mail_hosts, key.old_host, &net::MxRecord::host) == 0) {
            count({Change::rerouted, "", "", printable(key.old_host), key.now}, group);
        }
    }
}

json::array Comparison::devices() const {
    json::array list;
    std::set<std::string> names;
    for (const auto& [ip, device] : devices_) {
        // A name comes from the client, so it keeps only characters that are safe in a spreadsheet and a shell.
        auto name = device.named_client.empty() ? lower(device.name) : device.named_client;
        std::erase_if(name, [](char c) { return !is_letter_or_digit(c) && c != '.' && c != '-' && c != '_'; });
        if (name.empty() || !is_letter(name.front()) || (!names.insert(name).second && device.named_client.empty()))
            name = "device-" + ip.text();
        std::ranges::replace(name, ':', '-');
        list.push_back({{"name", name},
                        {"address", ip.text()},
                        {"recipients", device.has_relayed || without_addresses_ > 0 ? "any" : "internal"},
                        {"recipient_count", device.count},
                        {"refused_count", device.refused}});
    }
    return list;
}

json::object Comparison::conclude() {
    settle_ways_by_mx();
    std::vector<std::pair<GroupKey, Group>> sorted(groups_.begin(), groups_.end());
    sort_stably(sorted, [](const auto& each) { return UINT64_MAX - each.second.count; });
    std::array<json::array, 3> lists;
    for (const auto& [key, group] : sorted)
        lists.at(static_cast<std::size_t>(key.change))
            .push_back({{"count", group.count},
                        {"client", key.client},
                        {"login", key.login},
                        {"before", key.before},
                        {"now", key.now},
                        {"sender", printable(group.sender)},
                        {"recipient", printable(group.recipient)}});
    return {{"recipient_count", recipients_},
            {"same_count", same_},
            {"not_compared_count", not_compared_},
            {"ways_not_compared_count", ways_not_compared_},
            {"without_addresses_count", without_addresses_},
            {"refused", std::move(lists[0])},
            {"newly_accepted", std::move(lists[1])},
            {"routed_elsewhere", std::move(lists[2])},
            {"devices", devices()},
            {"skipped", json_list(policy_.skipped())}};
}

}  // namespace waypost::migration
