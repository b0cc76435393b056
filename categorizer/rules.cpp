#include "categorizer/rules.hpp"

#include <fmt/format.h>

#include "categorizer/conditions.hpp"
#include "lib/base/text.hpp"
#include "lib/mail/encoded_words.hpp"
#include "lib/mail/headers.hpp"
#include "lib/model/message_headers.hpp"

namespace waypost::categorizer {
namespace {

void append(auto& all, auto&& more) {
    std::ranges::move(more, std::back_inserter(all));
}

std::string listed(const std::vector<Address>& addresses) {
    std::string list;
    for (const auto& address : addresses) list += (list.empty() ? "" : ", ") + address.text();
    return list;
}

void tag_subject(MessageHeaders& headers, const std::string& tag) {
    const auto* field = headers.find("Subject");
    const std::string written(field != nullptr ? trim(field->value) : "");
    const auto subject = decode_header(unfold(written));
    if (subject.find(tag) != std::string::npos) return;  // or each reply in a thread would add another tag
    headers.set("Subject", trim(is_ascii(tag) ? tag + ' ' + written : encode_header(tag + ' ' + subject)));
}

void edit(const Actions& actions, Message& message) {
    if (actions.priority) message.priority = *actions.priority;
    if (actions.remove_headers.empty() && actions.set_headers.empty() && actions.tag_subject.empty()) return;
    MessageHeaders headers(message);
    for (const auto& name : actions.remove_headers)
        std::erase_if(headers.fields, [&](const auto& field) {
            return name.ends_with('*') ? istarts_with(field.name, split_once(name, '*').first)
                                       : iequals(field.name, name);
        });
    for (const auto& [name, value] : actions.set_headers)
        headers.set(name, is_ascii(value) ? value : encode_header(value));
    if (!actions.tag_subject.empty()) tag_subject(headers, actions.tag_subject);
    headers.store_in(message);
}

class RuleApplier {
public:
    RuleApplier(const Message& message, Resolution& resolution, MessageLookup& lookup, std::span<const Recipient> ruled)
        : message_(message), resolution_(resolution), lookup_(lookup), ruled_(ruled), forked_(!ruled.empty()) {
        open_.push_back({std::exchange(resolution.recipients, {})});
    }

    // Returns whether the rule matched any recipient.
    bool apply(const Rule& rule) {
        const RecipientTest test(rule, resolution_);
        const auto done = already_applied(rule, test);
        const auto is_selected = [&](const Recipient& each) {
            return test(each) && (done.empty() || !done.contains(each.address.mailbox_key()));
        };
        bool matched = false;
        for (auto& branch : std::exchange(open_, {})) {
            std::vector<Recipient> selected, others;
            std::ranges::partition_copy(branch.recipients, std::back_inserter(selected), std::back_inserter(others),
                                        std::cref(is_selected));
            const auto verdict = selected.empty() ? Result<bool>(false) : matches(rule, message_of(branch), lookup_);
            const bool applies = !verdict || *verdict;
            if (applies) add_step(rule, verdict, selected);
            matched |= applies;
            if (!applies || rule.mode == RuleMode::audit) {
                open_.push_back(std::move(branch));
                continue;
            }
            if (!others.empty()) {
                forked_ = true;
                open_.push_back({std::move(others), branch.changed, branch.connector, branch.hold});
            }
            branch.recipients = std::move(selected);
            if (verdict) {
                act(rule, std::move(branch));
            } else {
                branch.hold =
                    Suspension{.by = std::string(held_by_rule) + rule.name, .reason = unreadable(verdict.error())};
                open_.push_back(std::move(branch));
            }
        }
        return matched;
    }

    // Also removes duplicates: a redirect or blind copy may name someone who gets the message anyway.
    RuleResult finish() {
        append(result_.branches, open_);
        append(result_.branches, copies_);
        if (!added_) return std::move(result_);
        std::unordered_set<std::string> seen;
        for (auto& branch : result_.branches) {
            std::erase_if(branch.recipients, [&](const Recipient& r) {
                return !seen.insert(r.mailbox.empty() ? r.address.identity() : r.address.mailbox_key()).second;
            });
        }
        return std::move(result_);
    }

private:
    std::unordered_set<std::string> already_applied(const Rule& rule, const RecipientTest& is_selected) {
        std::unordered_set<std::string> keys;
        for (const auto& each : ruled_)
            if (is_selected(each)) keys.merge(resolution_.reached_through(each.address));
        if (!keys.empty() && rule.stop && rule.mode == RuleMode::enforce)
            if (const auto verdict = matches(rule, message_, lookup_); verdict && *verdict)
                stopped_.insert(keys.begin(), keys.end());
        keys.insert(stopped_.begin(), stopped_.end());
        return keys;
    }

    // Such a message is held, since passing it would let any attachment evade the rule.
    static std::string unreadable(const Error& why) { return "its attachments cannot be told, because " + why.text; }

    const Message& message_of(const RuleBranch& branch) const { return branch.changed ? *branch.changed : message_; }

    void add_step(const Rule& rule, const Result<bool>& verdict, const std::vector<Recipient>& selected) {
        auto phrases = verdict ? rule.actions.phrases() : std::vector{"hold it: " + unreadable(verdict.error())};
        if (verdict && rule.stop) phrases.emplace_back("apply no later rule");
        auto concerned = address_texts(selected);
        if (verdict && rule.mode == RuleMode::enforce)
            for (const auto* added : {&rule.actions.redirect, &rule.actions.bcc})
                std::ranges::transform(*added, std::back_inserter(concerned), &Address::text);
        resolution_.steps.push_back(
            {EventKind::rule, std::move(concerned),
             fmt::format("rule {}{} {}", rule.name,
                         rule.mode == RuleMode::audit ? " (audit) would" : " matched:", fmt::join(phrases, "; "))});
    }

    void act(const Rule& rule, RuleBranch branch) {
        const Actions& actions = rule.actions;
        if (!branch.changed) branch.changed = message_;
        edit(actions, *branch.changed);
        if (!actions.connector.empty()) branch.connector = actions.connector;
        if (!actions.bcc.empty())  // without DSNs, which would reveal the blind copy to the sender
            copies_.push_back({resolve_added({.notify = Notify::never()}, actions.bcc), branch.changed});
        if (actions.reject) {
            result_.rejected_whole = !forked_ && rule.when.recipients.empty() && rule.unless.recipients.empty();
            return end(branch, result_.rejected,
                       {550, "5.7.1", fmt::format("{} (rule {})", *actions.reject, rule.name)});
        }
        if (actions.discard) return end(branch, result_.discarded, {550, "5.7.1", "discarded by rule " + rule.name});
        if (!actions.redirect.empty()) {
            const Recipient& first = branch.recipients.front();
            branch.recipients = resolve_added(
                {.address = first.address, .original = first.original, .notify = first.notify, .given = first.given},
                actions.redirect);
            forked_ = true;
        }
        if (actions.hold)
            branch.hold = Suspension{.by = std::string(held_by_rule) + rule.name, .reason = *actions.hold};
        (rule.stop ? result_.branches : open_).push_back(std::move(branch));
    }

    static void end(RuleBranch& branch, std::vector<Recipient>& ended, const Status& status) {
        for (auto& recipient : branch.recipients) recipient.last = {status};
        append(ended, branch.recipients);
    }

    std::vector<Recipient> resolve_added(const Recipient& model, const std::vector<Address>& addresses) {
        std::vector<Recipient> given(addresses.size(), model);
        for (std::size_t i = 0; i < given.size(); ++i) {
            if (model.address.is_null()) given[i].address = addresses[i];
            given[i].readdress(addresses[i]);
        }
        auto more = resolve(lookup_, given, nullptr);
        append(resolution_.steps, more.steps);
        append(resolution_.failed, more.failed);
        resolution_.leads_to.merge(more.leads_to);
        added_ = true;
        return std::move(more.recipients);
    }

    const Message& message_;
    Resolution& resolution_;
    MessageLookup& lookup_;
    std::span<const Recipient> ruled_;
    std::unordered_set<std::string> stopped_;  // by a rule on the other server
    std::vector<RuleBranch> open_, copies_;
    RuleResult result_;
    bool forked_, added_ = false;
};

}  // namespace

std::vector<std::string> Actions::phrases() const {
    std::vector<std::string> all;
    const auto add = [&](bool given, std::string phrase) {
        if (given) all.push_back(std::move(phrase));
    };
    add(reject.has_value(), "reject it: " + reject.value_or(""));
    add(discard, "discard it");
    add(hold.has_value(), "hold it: " + hold.value_or(""));
    add(!redirect.empty(), "redirect it to " + listed(redirect));
    add(!bcc.empty(), "send a blind copy to " + listed(bcc));
    for (const auto& name : remove_headers) add(true, "remove the header " + name);
    for (const auto& header : set_headers) add(true, "set the header " + header.name);
    add(!tag_subject.empty(), "tag the subject with " + tag_subject);
    add(priority.has_value(), fmt::format("give it {} priority", name_of(priority.value_or(Priority::normal))));
    add(!connector.empty(), "use connector " + connector);
    return all;
}

const Rule* rule_copying_to(const std::vector<Rule>& rules, const std::string& mailbox_key) {
    const auto found = std::ranges::find_if(rules, [&](const Rule& rule) {
        return rule.mode == RuleMode::enforce &&
               std::ranges::count(rule.actions.bcc, mailbox_key, &Address::mailbox_key) > 0;
    });
    return found == rules.end() ? nullptr : &*found;
}

RuleResult apply_rules(const std::vector<Rule>& rules, const Message& message, Resolution& resolution,
                       MessageLookup& lookup, bool report_misses, std::span<const Recipient> ruled) {
    RuleApplier applier(message, resolution, lookup, ruled);
    for (const auto& rule : rules) {
        const bool on = rule.mode != RuleMode::off;
        if ((on && applier.apply(rule)) || !report_misses) continue;
        resolution.steps.push_back(
            {EventKind::rule, {}, fmt::format("rule {} {}", rule.name, on ? "does not apply" : "is off")});
    }
    return applier.finish();
}

}  // namespace waypost::categorizer
