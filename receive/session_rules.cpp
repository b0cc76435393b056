#include "receive/session_rules.hpp"

#include "lib/base/log.hpp"
#include "lib/mailauth/reverse_name.hpp"
#include "lib/model/ids.hpp"
#include "lib/net/run_lookups.hpp"
#include "submission/repair.hpp"

namespace waypost::receive {
namespace {

using categorizer::Facts;
using categorizer::LookupMode;
using categorizer::MessageLookup;
using categorizer::Moment;
using categorizer::PolicyAnswer;
using categorizer::Rule;
using categorizer::Truth;

Message envelope_of(const smtp::SessionSettings& session) {
    return {.listener = session.listener, .client_ip = session.client.text(), .trusted = session.trusted};
}

// A reply is ASCII, and has at most 512 bytes (RFC 5321 sections 2.4 and 4.5.3.1.5).
PolicyReply refusal_by(std::string by, Status status) {
    std::string text;
    for (const char c : status.text)
        if (const auto byte = static_cast<unsigned char>(c); byte < 0x80 || byte >= 0xC0) text += byte < 0x80 ? c : '?';
    status.text = text.substr(0, 490);
    return {std::move(status), std::move(by)};
}

}  // namespace

void SessionRules::select_rules(Moment moment, const Message& message) {
    categorizer_ = services_.categorizer();
    open_.clear();
    MessageLookup lookup(*categorizer_->directory, nullptr, LookupMode::cache_only);
    Facts known(moment, message, lookup, &facts);
    const auto consider = [&](const Rule& rule) {
        if (rule.mode == categorizer::RuleMode::off ||
            !(affects_answer(rule) || rule.needs_session() || rule.actions.edits() ||
              rule.actions.may_reject_unchangeable()))
            return;
        const bool needs_lookup =
            rule.kinds().envelope && (!rule.when.sender_groups.empty() || !rule.unless.sender_groups.empty());
        if (needs_lookup || known.of_message(rule) != Truth::no) open_.push_back(&rule);
    };
    std::ranges::for_each(categorizer_->rules, consider);
    for (const auto& rewrite : categorizer_->rewrites.all)
        if (rewrite.condition && (rewrite.of_recipients || rewrite.condition->needs_session()))
            open_.push_back(&*rewrite.condition);
    const auto matters = [](const Rule* rule) {
        return rule->actions.may_reject_unchangeable() || rule->needs_session() || rule->actions.reject ||
               rule->actions.accept || rule->actions.policy_service || rule->is_of_rewrite();
    };
    if (std::ranges::none_of(open_, matters)) open_.clear();
}

bool SessionRules::tests_early_talking(const smtp::SessionSettings& session) {
    select_rules(Moment::connect, envelope_of(session));
    return std::ranges::any_of(open_, [](const Rule* rule) {
        return rule->mode == categorizer::RuleMode::enforce &&
               std::ranges::count(rule->when.flaws, categorizer::Flaw::early_talker) > 0;
    });
}

// `work` runs again whenever an answer was missing, so it must have no side effects.
Async<Refusal> SessionRules::run(Work work) {
    const auto paths = services_.paths();
    std::optional<categorizer::LookupError> error;
    const auto run_in_mode = [&](LookupMode mode) {
        MessageLookup lookup(*categorizer_->directory, paths.get(), mode, &services_.folder);
        facts.list_errors.clear();
        work(lookup);
        error = lookup.lookup_error();
    };
    run_in_mode(LookupMode::cache_only);
    for (bool blocks = false; facts.dns.has_pending() || (error && !std::exchange(blocks, true));) {
        if (facts.dns.has_pending()) co_await net::run_lookups(thread_.resolver(dns_settings_), facts.dns, [] {});
        if (!blocks) run_in_mode(LookupMode::cache_only);
        if (blocks) std::ignore = co_await net::run_in(services_.lookups, [&] { run_in_mode(LookupMode::blocking); });
    }
    facts.dns.end_run();
    for (const auto& [name, text] : facts.list_errors) note_outage(name, text);
    if (!error) co_return std::nullopt;
    co_return PolicyReply{{451, "4.4.3", "The mail cannot be checked just now; try again later"}, error->text};
}

void SessionRules::note_outage(const std::string& name, const std::string& error) {
    if (error.empty()) {
        services_.outages.answered(name);
    } else if (services_.outages.failed(name, error, wall_clock())) {
        log::warning(log::receive, "{} fails: {}", name, error);
    }
}

Async<Refusal> SessionRules::decide(Moment moment, const Message& message, Recipient* recipient) {
    const auto marks = recipient != nullptr ? recipient->marks : "";
    auto failure = co_await run([&](MessageLookup& lookup) {
        Facts known(moment, message, lookup, &facts);
        if (recipient == nullptr) return void(answer_ = answer_early(open_, known, nullptr, answers_));
        recipient->marks = marks;
        const auto add_marks = [&](bool of_rewrites) {
            for (const Rule* rule : open_)
                if (rule->needs_session() && rule->is_of_rewrite() == of_rewrites && !rule->actions.policy_service &&
                    (!answer_.is_accepted || !rule->actions.is_check() || rule->needs_content()) &&
                    known.of_session(*rule) == Truth::yes)
                    recipient->add_mark(rule->name);
        };
        answer_ = {};
        add_marks(true);
        categorizer_->rewrites.mark({recipient, 1}, known);
        categorizer::Resolution resolution;
        if (std::ranges::any_of(open_, &Rule::names_recipients))
            resolution = resolve(lookup, {{categorizer_->rewrites.before_resolving(*recipient)}}, nullptr);
        answer_ = answer_early(open_, known, &resolution, answers_);
        if (!answer_.refusal) add_marks(false);
    });
    if (failure || !answer_.refusal) co_return failure;
    co_return refusal_by(answer_.by, *answer_.refusal);
}

// A greeting can refuse only with 554 or 421 (RFC 5321 section 4.3.2).
Async<Refusal> SessionRules::check_client(const smtp::SessionSettings& session) {
    const auto message = envelope_of(session);
    select_rules(Moment::connect, message);
    if (!is_active()) co_return std::nullopt;
    auto refusal = co_await decide(Moment::connect, message, nullptr);
    if (refusal) refusal->status.code = refusal->status.permanent() ? 554 : 421;
    co_return refusal;
}

Async<Refusal> SessionRules::check_sender(const Message& message, const std::string& tls) {
    if (std::exchange(has_begun_, true)) facts.dns = {};
    select_rules(Moment::mail, message);
    marks_.clear();
    effects_.clear();
    answers_.clear();
    answer_ = {};
    instance_.clear();
    if (!is_active()) co_return std::nullopt;
    tls_ = tls;
    co_return co_await decide(Moment::mail, message, nullptr);
}

Async<Refusal> SessionRules::check_recipient(const Message& message, Recipient& recipient) {
    if (facts.dns.is_half_full()) facts.dns = {};
    facts.recipient = recipient.address;
    answers_.clear();
    return decide(Moment::rcpt, message, &recipient);
}

Async<Refusal> SessionRules::ask_services(const Message& message, Recipient& recipient) {
    while (const Rule* rule = answer_.asks) {
        std::string request;
        if (instance_.empty()) instance_ = new_message_id();
        co_await run([&](MessageLookup&) { request = request_about(message, recipient); });
        const auto& answer = answers_[rule] =
            co_await policy_client_.ask(dns_settings_, *rule->actions.policy_service, request);
        note_outage(rule->policy_outage(), answer.kind == PolicyAnswer::Kind::refuse ? answer.text : "");
        if (answer.kind == PolicyAnswer::Kind::accept) recipient.add_mark(rule->name);
        if (auto refusal = co_await decide(Moment::rcpt, message, &recipient)) co_return refusal;
    }
    co_return std::nullopt;
}

std::string SessionRules::request_about(const Message& message, const Recipient& recipient) {
    const auto or_unknown = [](const std::string& name) { return name.empty() ? "unknown" : name; };
    const auto& pointers = facts.dns.ask(facts.client.reverse_name(), net::DnsType::ptr).texts;
    const auto [protocol, cipher] = split_once(tls_, ' ');
    const std::vector<categorizer::PolicyAttribute> attributes{
        {"protocol_state", "RCPT"},
        {"protocol_name", "ESMTP"},
        {"helo_name", facts.greeting},
        {"queue_id", ""},
        {"sender", message.sender.text()},
        {"recipient", recipient.address.text()},
        {"recipient_count", "0"},
        {"client_address", message.client_ip},
        {"client_name", or_unknown(reverse_name(facts.dns, facts.client))},
        {"reverse_client_name", or_unknown(pointers.empty() ? "" : pointers.front())},
        {"instance", instance_},
        {"sasl_method", message.user.empty() ? "" : "plain"},
        {"sasl_username", message.user},
        {"size", "0"},
        {"encryption_protocol", std::string(protocol)},
        {"encryption_cipher", std::string(cipher)}};
    return categorizer::policy_request(attributes);
}

void SessionRules::keep(const Recipient& recipient) {
    using enum PolicyAnswer::Kind;
    if (!recipient.marks.empty()) marks_[recipient.address.text()] = recipient.marks;
    for (const auto& [rule, answer] : answers_) {
        const auto is_same = [&text = answer.text](const auto& each) { return each.second.text == text; };
        if ((answer.kind == prepend || answer.kind == hold || answer.kind == discard) && effects_.size() < 20 &&
            std::ranges::none_of(effects_, is_same))
            effects_.emplace_back(rule->label(), answer);
    }
}

// A quick test, so that most mail is spared a second run of all rules. An edit or a redirect may make a later
// rule match.
bool SessionRules::may_reject(const Solution& solution, MessageLookup& lookup) const {
    Facts known(Moment::data, solution.message, lookup);
    known.recipients = solution.recipients;
    std::optional<categorizer::Resolution> resolution;
    const auto concerns_anyone = [&](const Rule& rule) {
        if (!rule.names_recipients() || !categorizer_->rewrites.all.empty()) return true;
        if (!resolution) resolution = resolve(lookup, solution.recipients, nullptr);
        return std::ranges::any_of(resolution->recipients, categorizer::RecipientTest(rule, *resolution, lookup),
                                   &Recipient::address);
    };
    bool is_changed = false;
    return std::ranges::any_of(open_, [&](const Rule* rule) {
        const auto& actions = rule->actions;
        const bool rejects = actions.reject || actions.may_reject_unchangeable();
        const bool changes = actions.edits() || !actions.redirect.empty();
        if (rule->mode != categorizer::RuleMode::enforce || !(rejects || changes)) return false;
        if (rule->needs_session() &&
            std::ranges::none_of(solution.recipients, [&](auto& each) { return each.has_mark(rule->name); }))
            return false;
        const bool holds = is_changed || (known.of_message(*rule) == Truth::yes && concerns_anyone(*rule));
        is_changed |= holds && changes;
        return holds && rejects;
    });
}

Async<Refusal> SessionRules::check_message(Solution& solution, std::vector<TrackingStep>& steps) {
    using enum PolicyAnswer::Kind;
    for (auto& recipient : marks_.empty() ? std::span<Recipient>() : solution.recipients)
        if (const auto found = marks_.find(recipient.address.text()); found != marks_.end())
            recipient.marks = found->second;
    for (const auto& [rule, answer] : effects_) {
        if (answer.kind == prepend) solution.message.added_headers.insert(0, answer.text + "\r\n");
        if (answer.kind == hold) submission::hold(solution, rule, answer.text, steps);
        if (answer.kind != discard) continue;
        submission::add_step(steps, EventKind::remove, solution, fmt::format("discarded by {}: {}", rule, answer.text));
        solution.recipients.clear();
        co_return std::nullopt;
    }
    const Rule* rejecting = nullptr;
    Status reply;
    auto failure = co_await run([&](MessageLookup& lookup) {
        rejecting = nullptr;
        if (!may_reject(solution, lookup)) return;
        if (const auto partition = categorizer_->partition(solution, lookup, nullptr, true))
            std::tie(rejecting, reply) = std::pair(partition->rejects_all, partition->refusal);
    });
    if (failure || rejecting == nullptr) co_return failure;
    co_return refusal_by(rejecting->label(), reply);
}

}  // namespace waypost::receive
