#include "categorizer/early_rules.hpp"

namespace waypost::categorizer {
namespace {

const Status cannot_check{451, "4.4.3", "The mail cannot be checked just now; try again later"};

// How far the rules have got with one final recipient.
struct Standing {
    const Address* address = nullptr;  // null before RCPT
    bool is_settled = false;
    bool may_be_spared = false;    // by an earlier rule that cannot be decided yet
    std::string failed_exception;  // an earlier rule might have spared it, but its lookup failed
    EarlyAnswer answer;
};

bool spares(const Rule& rule) {
    return rule.actions.accept || rule.stop || !rule.actions.redirect.empty();
}

void follow_service(Standing& standing, const Rule& rule, const PolicyAnswers& answers) {
    using enum PolicyAnswer::Kind;
    const auto found = answers.find(&rule);
    if (found == answers.end()) {
        standing.answer.asks = &rule;
        standing.is_settled = true;
        return;
    }
    const auto& [kind, status, text] = found->second;
    if (kind == refuse || kind == defer_if_permitted)
        standing.answer = {status, rule.policy_outage() + (text.empty() ? "" : ": " + text)};
    if (kind == defer_if_refused) standing.failed_exception = rule.policy_outage();
    standing.answer.is_accepted = kind == accept;
    standing.is_settled = kind == refuse || kind == accept || kind == discard;
}

void advance(Standing& standing, const Rule& rule, Truth truth, const std::string& evidence,
             const PolicyAnswers& answers) {
    const Actions& actions = rule.actions;
    const auto by = rule.label() + (evidence.empty() ? "" : ": " + evidence);
    if (truth == Truth::open || (actions.policy_service && standing.address == nullptr)) {
        standing.may_be_spared |= spares(rule) || actions.policy_service;
    } else if (actions.policy_service && truth == Truth::yes) {
        follow_service(standing, rule, answers);
    } else if (actions.reject || actions.policy_service) {
        if (standing.may_be_spared || (truth == Truth::failed && standing.address == nullptr)) return;
        const bool is_sure = truth == Truth::yes && standing.failed_exception.empty();
        standing.answer = {is_sure ? *actions.reject : cannot_check,
                           truth == Truth::yes && !is_sure ? standing.failed_exception : by};
        standing.is_settled = true;
    } else if (truth == Truth::failed) {
        if (spares(rule)) standing.failed_exception = by;
    } else {
        standing.answer.is_accepted = actions.accept;
        standing.is_settled = actions.accept || actions.discard || rule.stop;
        standing.may_be_spared = true;  // after a redirect, later rules see other recipients
    }
}

}  // namespace

bool affects_answer(const Rule& rule) {
    return rule.mode == RuleMode::enforce &&
           (spares(rule) || rule.actions.reject || rule.actions.discard || rule.actions.policy_service);
}

EarlyAnswer answer_early(std::span<const Rule* const> rules, Facts& facts, const Resolution* resolution,
                         const PolicyAnswers& answers) {
    std::vector<Standing> standings;
    for (const auto& recipient :
         resolution != nullptr ? std::span(resolution->recipients) : std::span<const Recipient>())
        standings.push_back({&recipient.address});
    if (standings.empty()) standings.push_back({resolution != nullptr ? &facts.session->recipient : nullptr});

    for (const Rule* rule : rules) {
        if (std::ranges::all_of(standings, &Standing::is_settled)) break;
        const bool must_wait = rule->needs_content() || (resolution == nullptr && rule->names_recipients());
        if ((must_wait && rule->actions.reject) || !affects_answer(*rule)) continue;
        facts.evidence.clear();
        Truth truth = facts.of_message(*rule);
        if (truth == Truth::no) continue;
        if (resolution == nullptr && rule->names_recipients()) truth = Truth::open;
        std::optional<RecipientTest> test;
        if (resolution != nullptr) test.emplace(*rule, *resolution, facts.lookup);
        std::optional<Truth> whole;  // DNS is asked only for a rule that can decide something
        for (auto& standing : standings) {
            if (standing.is_settled || (test && !(*test)(*standing.address))) continue;
            if (rule->actions.reject && (standing.may_be_spared || truth == Truth::open)) continue;
            if (!whole) whole = std::min(truth, facts.of_session(*rule));
            if (*whole != Truth::no) advance(standing, *rule, *whole, facts.evidence, answers);
        }
    }

    const auto all_are = [&](const auto& test) { return std::ranges::all_of(standings, test, &Standing::answer); };
    if (const auto asking = std::ranges::find_if(standings, [](auto& each) { return each.answer.asks != nullptr; });
        asking != standings.end())
        return {.asks = asking->answer.asks};
    // A deferral of any member defers the address, since nothing can be deferred after the 250.
    for (const auto& standing : standings)
        if (standing.answer.refusal && !standing.answer.refusal->permanent()) return standing.answer;
    if (all_are([](const EarlyAnswer& each) { return each.refusal.has_value(); })) return standings.front().answer;
    return {.is_accepted = all_are([](const EarlyAnswer& each) { return each.is_accepted; })};
}

}  // namespace waypost::categorizer
