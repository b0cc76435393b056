#include "categorizer/categorizer.hpp"

#include <fmt/format.h>

#include "categorizer/remote_directory.hpp"
#include "lib/base/text.hpp"
#include "routing/paths.hpp"

namespace waypost::categorizer {
namespace {

constexpr std::size_t max_steps = 500;

routing::Route route_by_rule(const routing::RoutingTable& table, const std::string& name,
                             const routing::RouteQuery& query) {
    const auto* connector = table.connector(name);
    if (connector == nullptr || !connector->enabled)
        return routing::Unreachable{
            fmt::format("a rule chose connector {}, which is {}", name, connector == nullptr ? "gone" : "disabled")};
    if (query.size <= connector->max_message_size) return connector->hop_to(query.domain);
    return Status{552, "5.3.4",
                  fmt::format("the message has {}, and connector {} takes at most {}", rough_size(query.size), name,
                              rough_size(connector->max_message_size))};
}

std::vector<Recipient> everyone_in(const RuleResult& ruled, const Resolution& resolution) {
    std::vector<Recipient> all;
    for (const auto& branch : ruled.branches) std::ranges::copy(branch.recipients, std::back_inserter(all));
    for (const auto* ended : {&ruled.rejected, &ruled.discarded, &resolution.failed})
        std::ranges::copy(*ended, std::back_inserter(all));
    return all;
}

bool has_valid_maildir_name(const Recipient& recipient) {
    if (recipient.bound_for.empty()) return is_maildir_name(recipient.address);
    const auto [folder, domain] = split_once(recipient.mailbox, '@');
    return recipient.mailbox.find('/') == std::string::npos && folder.find_first_not_of('.') != std::string::npos &&
           canonical_domain(domain.substr(domain.rfind('@') + 1));
}

}  // namespace

bool is_maildir_name(const Address& mailbox) {
    const auto folder = mailbox.local_part();
    return folder.find('/') == std::string::npos && folder.find_first_not_of('.') != std::string::npos;
}

std::string_view Categorizer::destination_of(const Recipient& recipient) const {
    if (!recipient.bound_for.empty()) return recipient.bound_for;
    if (!recipient.mailbox.empty()) {
        const auto* remote = directory->remote_named(recipient.directory);
        // An alias may lead to a mailbox in an external-relay domain, for which find() returns nothing.
        const auto* mailbox = remote == nullptr ? directory->find(recipient.address) : nullptr;
        if (remote != nullptr && !remote->scope().store.empty()) return remote->scope().store;
        if (mailbox != nullptr && !mailbox->store.empty()) return mailbox->store;
    }
    const auto& domain = recipient.address.domain();
    const bool elsewhere = table.is_remote_domain(domain) && directory->type_of(domain) != DomainType::authoritative;
    return elsewhere ? to_home_domain : to_connector;
}

routing::Route Categorizer::route(const Recipient& recipient, const RuleBranch& branch, const Solution& solution,
                                  std::vector<std::string>* steps) const {
    const Address& address = recipient.address;
    const auto destination = destination_of(recipient);
    const auto store = table.store(destination);
    const bool is_maildir = store && store->type == DeliveryType::maildir;
    const bool is_folder = destination == to_folder;
    const auto* forced = table.connector(!handover.empty() && !is_maildir ? handover : solution.redirect);
    if (forced != nullptr && forced->enabled && !is_folder) return forced->hop_to(address.domain());
    if (is_maildir && (!recipient.directory.empty() || !recipient.bound_for.empty()) &&
        !has_valid_maildir_name(recipient))
        return Status{553, "5.1.3", fmt::format("{} cannot be the name of a Maildir folder", address.text())};
    const bool is_mailbox = destination != to_connector && destination != to_home_domain;
    if (is_mailbox && steps != nullptr)
        steps->push_back(is_folder ? address.text() + " is an address of the public folders"
                                   : fmt::format("{} is a mailbox in store {}", address.text(), destination));
    const bool by_rule = !branch.connector.empty() && !(is_folder && solution.message.is_system_mail());
    if (store && !by_rule) return NextHop{store};

    const auto type = directory->type_of(address.domain());
    if (!by_rule && destination == to_connector && directory->is_postmaster(address) && recipient.directory.empty() &&
        (!type || type == DomainType::authoritative))
        return routing::Unreachable{
            "no connector or mailbox takes the postmaster's mail: set `postmaster` in the configuration"};
    const Message& message = branch.changed ? *branch.changed : solution.message;
    const auto transit = routing::TransitMetadata::parse(message.transit);
    const routing::RouteQuery query{address.domain(),
                                    transit ? transit->size : message.size(),
                                    message.sender,
                                    message.priority,
                                    message.is_system_mail(),
                                    recipient.bound_for == to_connector,
                                    transit ? std::span(transit->hops) : std::span<const routing::TransitHop>()};
    if (by_rule) return route_by_rule(table, branch.connector, query);
    std::vector<std::string> own;
    auto* const route_steps = steps != nullptr ? &own : nullptr;
    auto where = is_folder                       ? table.route_to_folder(recipient.mailbox, query, route_steps)
                 : is_mailbox                    ? table.route_to_store(destination, query, route_steps)
                 : destination == to_home_domain ? table.route_to_domain(query, route_steps)
                                                 : table.route(query, route_steps);
    for (const auto& step : own) steps->push_back(fmt::format("for {}, {}", address.text(), step));
    // The previous server found a route, so the link tables disagree. That must not cause an NDR.
    if (const auto* failure = std::get_if<Status>(&where); failure != nullptr && transit)
        return routing::Unreachable{failure->text};
    return where;
}

void Categorizer::prepare_for_peer(Solution& solution, Time now) const {
    auto transit = routing::TransitMetadata::of(solution.message);
    transit.add(table.paths->hop_at(now));
    transit.transfer =
        fmt::format("{} {} {}", solution.message.id, solution.part, solution.queued.time_since_epoch() / 1ms);
    solution.message.transit = transit.text();
    for (auto& recipient : solution.recipients) recipient.bound_for = std::string(destination_of(recipient));
}

void Categorizer::add_parts(RuleBranch branch, const Solution& solution, Partition& result,
                            std::vector<std::string>* steps) const {
    if (branch.connector.empty()) branch.connector = solution.connector;
    std::map<std::pair<std::string, std::string>, std::vector<Recipient>>
        by_queue;  // and by marks, which choose rewrites
    const auto add = [&](std::string_view queue, Recipient& recipient) {
        by_queue[{std::string(queue), recipient.marks}].push_back(std::move(recipient));
    };
    for (auto& recipient : std::exchange(branch.recipients, {})) {
        if (branch.hold) {
            add(submission_queue, recipient);
            continue;
        }
        const bool explains = steps != nullptr && steps->size() < max_steps;
        auto where = route(recipient, branch, solution, explains ? steps : nullptr);
        if (const auto* hop = std::get_if<NextHop>(&where)) {
            recipient.last = {};
            add(hop->queue(), recipient);
        } else if (auto* unreachable = std::get_if<routing::Unreachable>(&where)) {
            recipient.last = {{451, "4.4.4", std::move(unreachable->reason)}};
            add(unreachable_queue, recipient);
        } else {
            recipient.last = {std::get<Status>(where)};
            result.failed.push_back(std::move(recipient));
        }
    }
    for (auto& [key, recipients] : by_queue) {
        const auto size = recipients.size() > max_solution_size ? bulk_size : max_solution_size;
        for (std::span rest(recipients); !rest.empty(); rest = rest.subspan(std::min(size, rest.size()))) {
            auto& part = result.parts.emplace_back(branch, key.first);
            const auto slice = rest.first(std::min(size, rest.size()));
            part.recipients.assign(std::make_move_iterator(slice.begin()), std::make_move_iterator(slice.end()));
        }
    }
}

Categorized Categorizer::partition(const Solution& solution, MessageLookup& lookup, std::vector<std::string>* steps,
                                   bool can_defer) const {
    const Message& message = solution.message;
    Partition result;
    std::vector<Recipient> rewritten;
    if (!rewrites.all.empty()) rewritten = solution.recipients;
    if (Facts facts(Moment::data, message, lookup); solution.queue == submission_queue && message.body.text)
        rewrites.mark(rewritten, facts);
    if (!solution.categorized) rewrites.before_resolving(rewritten, result.steps);
    // Only a domain's authoritative server knows its former addresses, its groups' members, and who may send to them.
    const auto is_resolved_here = [&](const Recipient& each) { return directory->is_home_of(each); };
    const bool resolves_here = std::ranges::any_of(solution.recipients, is_resolved_here);
    for (auto& each : rewritten)
        if (is_resolved_here(each) && !lookup.find(each.address)) rewrites.before_resolving({&each, 1}, result.steps);
    const auto& given = rewritten.empty() ? solution.recipients : rewritten;

    auto resolution = resolve(lookup, given, !solution.categorized || resolves_here ? &message : nullptr);
    RuleResult ruled;
    NoticeAdder notices(message, lookup, devices);
    // Rules never apply to a DSN or a journal report, so that they cannot hide a failure or a message.
    if ((solution.categorized && !resolves_here) || rules.empty() || message.source == Source::dsn ||
        message.source == Source::journal) {
        ruled.branches.push_back({std::move(resolution.recipients)});
    } else {
        ruled = apply_rules(
            rules, message, resolution, lookup,
            {steps != nullptr, can_defer, std::span(given).first(resolves_here ? given.size() : 0), &notices});
    }
    if (!can_defer && !ruled.archives.empty())
        result.journal =
            make_journal_report(message, {given, everyone_in(ruled, resolution), resolution}, ruled.archives, lookup);
    for (auto& branch : ruled.branches) {
        if (can_defer || branch.notices.empty() || branch.recipients.empty()) continue;
        auto [body, remarks] = notices.add(branch.notices, *branch.changed);
        if (body) result.new_bodies.push_back(std::move(body));
        for (auto& remark : remarks)
            resolution.steps.push_back({EventKind::rule, address_texts(branch.recipients), std::move(remark)});
    }
    if (lookup.lookup_error()) return *lookup.lookup_error();

    std::ranges::move(resolution.steps, std::back_inserter(result.steps));
    if (steps != nullptr) std::ranges::transform(result.steps, std::back_inserter(*steps), &TrackingStep::detail);
    result.rejects_all = ruled.rejects_all;
    result.refusal = std::move(ruled.refusal);
    result.discarded = std::move(ruled.discarded);
    if (ruled.rejected_whole) {  // the NDR then lists the original addresses, and hides their expansion
        result.rejected = given;
        for (auto& recipient : result.rejected) recipient.last = ruled.rejected.front().last;
    } else {
        result.rejected = std::move(ruled.rejected);
        result.failed = std::move(resolution.failed);
        result.expanded = std::move(resolution.expanded);
    }
    // The sender's address may be forged, and the mail can no longer be refused.
    for (auto& recipient : message.trusted ? std::span<Recipient>() : result.rejected)
        recipient.notify = Notify::never();
    for (auto& branch : ruled.branches) add_parts(std::move(branch), solution, result, steps);
    if (message.source == Source::journal &&
        !result.failed.empty()) {  // nobody would learn of its failure, so it waits
        for (auto& recipient : result.failed) recipient.last = {{451, "4.4.4", recipient.last.status.text}};
        result.parts.push_back({{std::exchange(result.failed, {})}, std::string(unreachable_queue)});
    }
    return result;
}

Categorized Categorizer::partition(const Solution& solution) const {
    MessageLookup lookup(*directory, table.paths.get(), LookupMode::cache_only);
    return partition(solution, lookup, nullptr);
}

Categorized Categorizer::partition_blocking(const Solution& solution, const storage::DataFolder& folder,
                                            std::vector<std::string>* steps, std::stop_token cancelled) const {
    MessageLookup lookup(*directory, table.paths.get(), LookupMode::blocking, &folder, std::move(cancelled));
    return partition(solution, lookup, steps);
}

bool Categorizer::is_in_place(const Solution& solution) const {
    const auto again = partition(solution);
    const auto same = [&](const Recipient& a, const Recipient& b) {
        return a.address == b.address && a.mailbox == b.mailbox &&
               (solution.queue != unreachable_queue || a.last == b.last);
    };
    return again && again->failed.empty() && again->parts.size() == 1 && again->parts[0].queue == solution.queue &&
           std::ranges::equal(again->parts[0].recipients, solution.recipients, same);
}

}  // namespace waypost::categorizer
