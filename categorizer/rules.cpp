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
    if (!actions.edits()) return;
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
    RuleApplier(const Message& message, Resolution& resolution, MessageLookup& lookup, RuleOptions options)
        : message_(message),
          resolution_(resolution),
          lookup_(lookup),
          options_(options),
          forked_(!options.ruled.empty()) {
        open_.push_back({std::exchange(resolution.recipients, {})});
    }

    // Returns whether the rule matched any recipient.
    bool apply(const Rule& rule) {
        const RecipientTest test(rule, resolution_, lookup_);
        if (is_plain_miss(rule, test)) return false;
        const auto done = already_applied(rule, test);
        // The other server's report could not name the members of this server's groups.
        if (!done.empty() && !resolution_.leads_to.empty() && !rule.actions.journal.empty() &&
            rule.mode == RuleMode::enforce && facts_of({}).of_message(rule) == Truth::yes)
            add_archives(rule);
        // A policy service has left its mark only if it answered OK.
        const bool needs_mark = rule.needs_session() || rule.actions.policy_service;
        const auto is_selected = [&](const Recipient& each) {
            return (!needs_mark || each.has_mark(rule.name)) && test(each.address) &&
                   (!rule.actions.is_banner || lookup_.directory().accepted(each.address.domain()) != nullptr) &&
                   (done.empty() || !done.contains(each.address.mailbox_key()));
        };
        std::vector<Recipient> everyone;
        if (!rule.when.all_recipients.empty() || !rule.unless.all_recipients.empty())
            for (const auto& branch : open_) std::ranges::copy(branch.recipients, std::back_inserter(everyone));
        const auto truth_for = [&](const RuleBranch& branch) {
            const bool is_spared = branch.is_accepted || (branch.is_permitted && !rule.needs_content());
            if ((is_spared && rule.actions.is_check()) || std::ranges::none_of(branch.recipients, is_selected))
                return Truth::no;
            facts_of(branch).recipients = everyone;
            const Truth truth = facts_->of_message(rule);
            facts_->recipients = {};
            return truth;
        };
        std::vector<std::pair<Truth, std::string>> verdicts;
        for (const auto& branch : open_) {
            const Truth truth = truth_for(branch);
            if (truth != Truth::no) verdicts.resize(open_.size(), {Truth::no, ""});
            if (truth != Truth::no)
                verdicts[static_cast<std::size_t>(&branch - open_.data())] = {truth, facts_->evidence};
        }
        if (verdicts.empty()) return false;
        facts_.reset();
        auto verdict = verdicts.begin();
        for (auto& branch : std::exchange(open_, {})) {
            const auto& [truth, evidence] = *verdict++;
            if (truth == Truth::no) {
                open_.push_back(std::move(branch));
            } else {
                apply_to(std::move(branch), rule, is_selected, truth == Truth::failed ? evidence : "");
            }
        }
        return true;
    }

    // Also removes duplicates: a redirect or blind copy may name someone who gets the message anyway.
    RuleResult finish() {
        append(result_.branches, open_);
        if (!result_.branches.empty() || !result_.discarded.empty()) result_.rejects_all = nullptr;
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
    // Most rules miss, and most mail is still in one branch.
    bool is_plain_miss(const Rule& rule, const RecipientTest& test) {
        if (open_.size() != 1 || !options_.ruled.empty() || rule.needs_session() || rule.actions.policy_service ||
            rule.actions.is_banner)
            return false;
        const RuleBranch& branch = open_.front();
        if (branch.is_accepted || branch.is_permitted) return false;
        if (std::ranges::none_of(branch.recipients, std::cref(test), &Recipient::address)) return true;
        facts_of(branch).recipients = branch.recipients;
        const Truth truth = facts_->of_message(rule);
        facts_->recipients = {};
        return truth == Truth::no;
    }

    // A message whose content cannot be read is held, since passing it would let any attachment evade the rule.
    void apply_to(RuleBranch branch, const Rule& rule, const auto& is_selected, const std::string& unreadable) {
        std::vector<Recipient> selected, others;
        std::ranges::partition_copy(branch.recipients, std::back_inserter(selected), std::back_inserter(others),
                                    std::cref(is_selected));
        add_step(rule, unreadable, selected);
        if (rule.mode == RuleMode::audit) return open_.push_back(std::move(branch));
        if (!others.empty()) {
            forked_ = true;
            open_.push_back({std::move(others), branch.changed, branch.connector, branch.hold, branch.is_accepted,
                             branch.is_permitted, branch.notices});
        }
        branch.recipients = std::move(selected);
        if (unreadable.empty()) return act(rule, std::move(branch));
        branch.hold = Suspension{.by = rule.label(), .reason = unreadable};
        open_.push_back(std::move(branch));
    }

    // The decoded headers are kept from one rule to the next, until a rule matches.
    Facts& facts_of(const RuleBranch& branch) {
        const Message& message = branch.changed ? *branch.changed : message_;
        return facts_ && &facts_->message == &message ? *facts_ : facts_.emplace(Moment::data, message, lookup_);
    }

    std::unordered_set<std::string> already_applied(const Rule& rule, const RecipientTest& is_selected) {
        std::unordered_set<std::string> keys;
        for (const auto& each : options_.ruled)
            if (is_selected(each.address) && (!rule.needs_session() || each.has_mark(rule.name)))
                keys.merge(resolution_.reached_through({each.address.mailbox_key()}));
        if (!keys.empty() && rule.stop && rule.mode == RuleMode::enforce && facts_of({}).of_message(rule) == Truth::yes)
            stopped_.insert(keys.begin(), keys.end());
        keys.insert(stopped_.begin(), stopped_.end());
        return keys;
    }

    void add_step(const Rule& rule, const std::string& unreadable, const std::vector<Recipient>& selected) {
        const bool verdict = unreadable.empty();
        auto phrases = verdict ? rule.actions.phrases() : std::vector{"hold it: " + unreadable};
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

    void add_archives(const Rule& rule) {
        for (const auto& address : rule.actions.journal)
            if (std::ranges::count(result_.archives, address) == 0) result_.archives.push_back(address);
    }

    void act(const Rule& rule, RuleBranch branch) {
        const Actions& actions = rule.actions;
        if (!branch.changed) branch.changed = message_;
        edit(actions, *branch.changed);
        add_archives(rule);
        if (!actions.notices.empty()) branch.notices.push_back(&rule);
        if (!actions.connector.empty()) branch.connector = actions.connector;
        if (!actions.bcc.empty())  // without DSNs, which would reveal the blind copy to the sender
            copies_.push_back({.recipients = resolve_added({.notify = Notify::never()}, actions.bcc),
                               .changed = branch.changed,
                               .notices = branch.notices});
        branch.is_accepted |= actions.accept;
        branch.is_permitted |= actions.policy_service.has_value();
        auto reply = actions.reject;
        if (const auto obstacle =
                actions.may_reject_unchangeable() ? options_.notices->obstacle_to(rule) : std::nullopt)
            reply = {550, "5.7.1", "A notice must be added to the message, but " + *obstacle};
        if (reply && (reply->permanent() || options_.can_defer)) {
            result_.rejected_whole = !forked_ && !rule.names_recipients();
            if (result_.rejected.empty()) std::tie(result_.rejects_all, result_.refusal) = std::pair(&rule, *reply);
            return end(branch, result_.rejected,
                       {reply->code, reply->enhanced, fmt::format("{} ({})", reply->text, rule.label())});
        }
        if (actions.reject) branch.hold = Suspension{.by = rule.label(), .reason = actions.reject->text};
        if (actions.discard) return end(branch, result_.discarded, {550, "5.7.1", "discarded by rule " + rule.name});
        if (!actions.redirect.empty()) {
            const Recipient& first = branch.recipients.front();
            branch.recipients = resolve_added({.address = first.address,
                                               .original = first.original,
                                               .notify = first.notify,
                                               .given = first.given,
                                               .marks = first.marks},
                                              actions.redirect);
            forked_ = true;
        }
        if (actions.hold) branch.hold = Suspension{.by = rule.label(), .reason = *actions.hold};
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
    RuleOptions options_;
    std::optional<Facts> facts_;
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
    add(reject.has_value(), "reject it: " + reject.value_or(Status{}).text);
    add(accept, "accept it");
    add(policy_service.has_value(), "do as its policy service says");
    add(discard, "discard it");
    add(hold.has_value(), "hold it: " + hold.value_or(""));
    add(!redirect.empty(), "redirect it to " + listed(redirect));
    add(!bcc.empty(), "send a blind copy to " + listed(bcc));
    for (const auto& name : remove_headers) add(true, "remove the header " + name);
    for (const auto& header : set_headers) add(true, "set the header " + header.name);
    add(!tag_subject.empty(), "tag the subject with " + tag_subject);
    for (const auto& notice : notices)
        add(true, is_banner                            ? "add the banner for outside mail"
                  : notice.place == Notice::Place::top ? "prepend a notice"
                                                       : "append a notice");
    add(!journal.empty(), "send a journal report to " + listed(journal));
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
                       MessageLookup& lookup, RuleOptions options) {
    RuleApplier applier(message, resolution, lookup, options);
    for (const auto& rule : rules) {
        const bool on = rule.mode != RuleMode::off;
        if ((on && applier.apply(rule)) || !options.report_misses) continue;
        resolution.steps.push_back(
            {EventKind::rule, {}, fmt::format("rule {} {}", rule.name, on ? "does not apply" : "is off")});
    }
    return applier.finish();
}

}  // namespace waypost::categorizer
