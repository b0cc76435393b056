#include "migration/offline_policy.hpp"

#include <fmt/format.h>

#include "categorizer/admission.hpp"
#include "categorizer/early_rules.hpp"
#include "migration/report.hpp"
#include "storage/queue/bodies.hpp"

namespace waypost::migration {
namespace {

using categorizer::Flaw;
using categorizer::Rule;

bool is_of_greeting(Flaw flaw) {
    return flaw >= Flaw::no_greeting && flaw <= Flaw::own_greeting;
}

bool is_in_log(Flaw flaw) {
    return flaw > Flaw::no_greeting && flaw != Flaw::unknown_greeting && flaw != Flaw::unknown_sender_domain &&
           flaw != Flaw::unknown_recipient_domain;
}

bool can_be_tested(const Rule& rule) {
    const auto needs_dns = [](const categorizer::Conditions& each) {
        return !each.lists.empty() || !each.client_names.empty();
    };
    return !rule.needs_content() && !rule.actions.policy_service && !needs_dns(rule.when) && !needs_dns(rule.unless) &&
           std::ranges::all_of(rule.unless.flaws, is_in_log) &&
           (rule.when.flaws.empty() || std::ranges::any_of(rule.when.flaws, is_in_log));
}

bool needs_greeting(const Rule& rule) {
    return !rule.when.greetings.empty() || !rule.unless.greetings.empty() ||
           std::ranges::any_of(rule.unless.flaws, is_of_greeting);
}

}  // namespace

OfflinePolicy::OfflinePolicy(const config::Config& config) : config_(config), categorizer_(config.queues.categorizer) {
    auto& rules = categorizer_.rules;
    std::erase_if(rules, [](const Rule& rule) { return rule.mode != categorizer::RuleMode::enforce; });
    for (const auto& rule : rules)
        if (!can_be_tested(rule) || !std::ranges::all_of(rule.when.flaws, is_in_log)) skipped_.push_back(rule.label());
    std::erase_if(rules, std::not_fn(can_be_tested));
    for (auto& rule : rules) {
        std::erase_if(rule.when.flaws, std::not_fn(is_in_log));
        rule.known_kinds.reset();
        all_rules_.push_back(&rule);
        if (!needs_greeting(rule)) rules_without_greeting_.push_back(&rule);
    }
    if (!config.receive.auth.users_file.empty()) logins_ = read_users(config.receive.auth.users_file);
    if (const auto& managed = config.receive.auth.managed_logins) logins_.insert(managed->begin(), managed->end());
    for (const auto& milter : config.submission.milters) skipped_.push_back(milter.label());
    for (const auto& listener : config.receive.listeners)
        if (!listener.enforce.empty() || !listener.block_lists.empty() || listener.greeting_delay > 0ms)
            skipped_.push_back("the sender checks of listener " + listener.name);
    for (const auto& domain : categorizer_.directory->domains())
        if (domain.callout) skipped_.push_back("the callout for " + domain.name.text());
}

// A trial often runs on other ports, so without the old port the first listener stands in for port 25.
const receive::ListenerConfig* OfflinePolicy::listener_for(const OldSession& session, const Ip& client) const {
    const auto rank = [&](const receive::ListenerConfig& each) {
        const auto own = *Ip::parse(each.address.host);
        const bool is_for_filter =
            own.is_loopback() && each.address.port > 1024 && &each != config_.receive.listeners.data();
        return std::tuple(
            !each.for_peers, session.is_from_filter ? is_for_filter : each.address.port == session.port,
            Ip::parse(session.server) == own,
            session.server.empty() || each.address.host == "0.0.0.0" || each.address.host == "::",
            session.login.empty() ? each.auth != smtp::ListenerAuth::required : each.auth != smtp::ListenerAuth::none,
            client.is_loopback() || !own.is_loopback(), own.is_v4() == client.is_v4());
    };
    return &*std::ranges::max_element(config_.receive.listeners, {}, rank);
}

std::optional<Status> OfflinePolicy::check_session(const OldSession& session, Message& message,
                                                   const Recipient& recipient, categorizer::MessageLookup& lookup,
                                                   Verdict& verdict) {
    const Ip ip = *Ip::parse(session.client);
    const auto& listener = *listener_for(session, ip);
    const auto own = *Ip::parse(listener.address.host);
    if (own.is_loopback() && !ip.is_loopback() && listener.address.port == session.port)
        return Status{554, "5.4.4", fmt::format("listener {} is only for this machine", listener.name)};
    if (!session.login.empty() && listener.auth == smtp::ListenerAuth::none)
        return Status{503, "5.5.1", fmt::format("listener {} offers no login", listener.name)};
    receive::ClientPolicy client(limiter_, ip);
    message.listener = listener.name;
    message.client_ip = ip.text();
    client.identify(config_.submission, listener);
    if (const auto* named = client.named_client()) verdict.named_client = named->name;
    if (const auto refusal = client.check_connection()) return refusal->status;
    if (!session.login.empty()) {
        message.user = canonical_login(session.login);
        const auto& auth = config_.receive.auth;
        if (!auth.has_service() && message.user != "unknown" && !logins_.contains(message.user))
            return Status{535, "5.7.8", "the login is not in the file of users"};
        receive::LoginIdentity identity{.login = message.user, .names = {message.user}};
        if (const auto address = Address::parse(message.user)) identity.addresses = {*address};
        client.set_identity(std::move(identity));
    }
    message.trusted = client.identify(config_.submission, listener).trusted;
    if (const auto refusal = client.check_envelope(message.sender, recipient.address)) return refusal->status;
    if (all_rules_.empty()) return std::nullopt;

    categorizer::SessionFacts facts{.client = ip, .greeting = session.greeting, .recipient = recipient.address};
    facts.sender_lacked_domain = !session.sender.empty() && session.sender.find('@') == std::string::npos;
    categorizer::Facts known(categorizer::Moment::rcpt, message, lookup, &facts);
    const auto resolution = resolve(lookup, {{categorizer_.rewrites.before_resolving(recipient)}}, nullptr);
    auto answer = answer_early(session.greeting.empty() ? rules_without_greeting_ : all_rules_, known, &resolution, {});
    if (answer.refusal) answer.refusal->text += fmt::format(" ({})", answer.by);
    return answer.refusal;
}

void OfflinePolicy::find_ways(const Solution& solution, categorizer::MessageLookup& lookup, Verdict& verdict) const {
    const auto partition = categorizer_.partition(solution, lookup, nullptr);
    if (!partition) return;
    for (const auto& part : partition->parts)
        for (const auto& each : part.recipients)
            verdict.ways.push_back({each.address, part.hold ? std::nullopt : categorizer_.table.hop_of(part.queue),
                                    part.hold ? "held by " + part.hold->by : "waiting in " + part.queue});
    for (const auto& each : partition->discarded) verdict.ways.push_back({each.address, {}, each.last.status.text});
    for (const auto* ended : {&partition->failed, &partition->rejected})
        for (const auto& each : *ended)
            verdict.ways.push_back({each.address, {}, "returned with " + each.last.status.enhanced});
    if (partition->parts.empty() && partition->discarded.empty() && !verdict.ways.empty())
        verdict.refusal = (partition->rejected.empty() ? partition->failed : partition->rejected).front().last.status;
}

Verdict OfflinePolicy::decide(const OldSession& session, std::string_view recipient, bool needs_ways) {
    Verdict verdict;
    const auto from = session.sender.empty() ? Address() : Address::parse(session.sender, config_.hostname);
    const auto to = Address::parse(recipient, config_.hostname);
    if (!from || !to) return {Status{501, from ? "5.1.3" : "5.1.7", "the address is not valid"}};
    Solution solution{.message = {.sender = *from}, .recipients = {{*to}}};
    Message& message = solution.message;
    message.trusted = true;
    message.body = storage::small_body("\r\n");
    categorizer::MessageLookup lookup(*categorizer_.directory, nullptr, categorizer::LookupMode::blocking,
                                      &config_.folder);
    verdict.is_relayed = !is_internal(*categorizer_.directory, *to);
    if (Ip::parse(session.client)) {
        verdict.refusal = check_session(session, message, solution.recipients.front(), lookup, verdict);
        const auto status =
            verdict.refusal
                ? Status()
                : admit(lookup, categorizer_.rewrites, message, solution.recipients.front(), wall_clock()).status;
        if (!verdict.refusal && !status.ok()) verdict.refusal = status;
    } else {
        message.source = Source::sendmail;
    }
    if (!verdict.refusal && (needs_ways || session.client.empty())) find_ways(solution, lookup, verdict);
    if (const auto& error = lookup.lookup_error()) throw InputError(error->text);
    return verdict;
}

}  // namespace waypost::migration
