#include "categorizer/conditions.hpp"

#include "categorizer/flaws.hpp"
#include "lib/base/text.hpp"
#include "lib/mail/encoded_words.hpp"
#include "lib/mailauth/authentication_results.hpp"

namespace waypost::categorizer {
namespace {

// Joins conditions with "and", and runs no test once the result is settled. Negated ones want `false`.
class Conjunction {
public:
    Conjunction(Moment now, bool wanted) : now_(now), wanted_(wanted) {}

    template <class Test>
    void add(bool is_set, Moment known_at, const Test& test) {
        if (!is_set || truth == Truth::no) return;
        if (now_ < known_at) return join(Truth::open);
        if constexpr (std::is_same_v<decltype(test()), bool>) {
            join(truth_of(test() == wanted_));
        } else {
            const Truth found = test();
            join(found == Truth::yes || found == Truth::no ? truth_of((found == Truth::yes) == wanted_) : found);
        }
    }

    Truth truth = Truth::yes;

private:
    void join(Truth other) { truth = std::min(truth, other); }

    Moment now_;
    bool wanted_;
};

bool any_pattern_matches(const std::vector<Pattern>& patterns, std::string_view text) {
    return std::ranges::any_of(patterns, [&](const Pattern& pattern) { return pattern.matches(text); });
}

std::unordered_set<std::string> reached_from(const AddressSet& set, const Resolution& resolution) {
    std::vector<std::string> named;
    for (const auto& [from, to] : resolution.leads_to)
        if (set.has_key(from)) named.push_back(from);
    return resolution.reached_through(std::move(named));
}

}  // namespace

Truth Facts::of_message(const Rule& rule) {
    // A stranger who logs in becomes trusted.
    const bool may_change = moment == Moment::connect && session->may_log_in && !message.trusted;
    Truth truth = !rule.trusted ? Truth::yes : may_change ? Truth::open : truth_of(*rule.trusted == message.trusted);
    const auto kinds = rule.kinds();
    const auto add = [&](bool is_set, Truth (Facts::*test)(const Conditions&, bool)) {
        if (is_set && truth != Truth::no) truth = std::min(truth, (this->*test)(rule.when, true));
        if (is_set && truth != Truth::no && kinds.exceptions)
            truth = std::min(truth, (this->*test)(rule.unless, false));
    };
    add(kinds.envelope, &Facts::of_envelope);
    if (kinds.content && moment < Moment::data) return std::min(truth, Truth::open);
    add(kinds.content, &Facts::of_content);
    return truth;
}

Truth Facts::of_session(const Rule& rule) {
    if (!rule.needs_session()) return Truth::yes;
    const Truth truth = of_session(rule.when, true);
    return truth == Truth::no ? truth : std::min(truth, of_session(rule.unless, false));
}

Truth Facts::of_envelope(const Conditions& conditions, bool wanted) {
    Conjunction all(moment, wanted);
    all.add(!conditions.listeners.empty(), Moment::connect, [&] {
        const auto name = message.listener.empty() ? name_of(message.source) : std::string_view(message.listener);
        return std::ranges::any_of(conditions.listeners, std::bind_front(iequals, name));
    });
    all.add(!conditions.clients.empty(), Moment::connect, [&] {
        if (!client_) client_ = Ip::parse(message.client_ip);
        return *client_ && conditions.clients.contains(**client_);
    });
    all.add(!conditions.logins.empty(), Moment::mail, [&] { return conditions.logins.contains(message.user); });
    all.add(!conditions.senders.empty(), Moment::mail, [&] {
        if (!sender_key_) sender_key_ = message.sender.mailbox_key();
        return conditions.senders.contains(message.sender, *sender_key_);
    });
    all.add(!conditions.sender_groups.empty(), Moment::mail,
            [&] { return lookup.is_member(message.sender, conditions.sender_groups); });
    return all.truth;
}

Truth Facts::of_content(const Conditions& conditions, bool wanted) {
    Conjunction all(moment, wanted);
    all.add(conditions.larger_than.has_value(), Moment::data, [&] { return message.size() > *conditions.larger_than; });
    all.add(!conditions.all_recipients.empty(), Moment::data, [&] {
        return std::ranges::all_of(recipients, [&](const Recipient& each) {
            return conditions.all_recipients.contains(each.address, each.address.mailbox_key());
        });
    });
    all.add(!conditions.subjects.empty(), Moment::data, [&] {
        return std::ranges::any_of(subjects(),
                                   [&](const auto& text) { return any_pattern_matches(conditions.subjects, text); });
    });
    all.add(!conditions.headers.empty(), Moment::data,
            [&] { return std::ranges::any_of(conditions.headers, std::bind_front(&Facts::has_header, this)); });
    for (const auto& test : conditions.results) {
        all.add(true, Moment::data, [&] {
            const auto found = results_of(test.first, conditions.authserv_id);
            if (found.empty()) return !wanted;  // if the check never ran, the condition is neither true nor false
            return std::ranges::find_first_of(found, test.second) != found.end();
        });
    }
    all.add(!conditions.bodies.empty(), Moment::data, [&] { return has_words(conditions.bodies); });
    all.add(!conditions.attachments.empty(), Moment::data, [&] { return has_attachment(conditions.attachments); });
    return all.truth;
}

Truth Facts::of_session(const Conditions& conditions, bool wanted) {
    Conjunction all(moment, wanted);
    all.add(!conditions.greetings.empty(), Moment::mail,
            [&] { return conditions.greetings.contains(greeted_name(*session)); });
    all.add(!conditions.flaws.empty(), Moment::connect, [&] { return has_any_flaw(*this, conditions.flaws); });
    all.add(!conditions.client_names.empty(), Moment::connect,
            [&] { return has_client_name(*this, conditions.client_names); });
    all.add(!conditions.lists.empty(), Moment::connect,
            [&] { return is_listed(*this, conditions.lists, conditions.score); });
    return all.truth;
}

const MessageHeaders& Facts::headers() {
    return headers_ ? *headers_ : headers_.emplace(message);
}

const std::vector<std::string>& Facts::subjects() {
    if (!subjects_.empty()) return subjects_;
    for (const auto& value : headers().all("Subject")) subjects_.push_back(decode_header(value));
    if (subjects_.empty()) subjects_.emplace_back();
    return subjects_;
}

bool Facts::has_header(const Conditions::Header& wanted) {
    const auto& fields = headers().fields;
    lines_.resize(fields.size());
    for (std::size_t i = 0; i < fields.size(); ++i) {
        const auto& name = fields[i].name;
        if (!wanted.name.empty() && !iequals(name, wanted.name)) continue;
        if (!wanted.value) return true;
        if (lines_[i].empty()) lines_[i] = name + ": " + decode_header(fields[i].unfolded());
        if (wanted.value->matches(std::string_view(lines_[i]).substr(wanted.name.empty() ? 0 : name.size() + 2)))
            return true;
    }
    return false;
}

Truth Facts::has_words(const std::vector<Pattern>& patterns) {
    const auto& text = lookup.body_text(message);
    if (text) return truth_of(any_pattern_matches(patterns, *text));
    evidence = "its text cannot be read, because " + text.error().text;
    return Truth::failed;
}

Truth Facts::has_attachment(const std::vector<Pattern>& patterns) {
    const auto& names = lookup.attachment_names(message);
    if (!names) {
        evidence = "its attachments cannot be told, because " + names.error().text;
        return Truth::failed;
    }
    return truth_of(std::ranges::any_of(*names, [&](std::string_view name) {
        return any_pattern_matches(patterns,
                                   name.substr(0, name.find_last_not_of(". ") + 1));  // as Windows would save the file
    }));
}

std::vector<SenderResult> Facts::results_of(SenderCheck wanted, std::string_view authserv_id) {
    std::vector<SenderResult> found;
    for (const auto& value : headers().all(results_header)) {
        const auto stated = ParsedAuthResults::in(value);
        for (const auto& [check, result] : stated.results)
            if (check == wanted && stated.authserv_id == authserv_id) found.push_back(result);
    }
    return found;
}

RecipientTest::RecipientTest(const Rule& rule, const Resolution& resolution, MessageLookup& lookup)
    : rule_(rule), lookup_(lookup) {
    if (resolution.leads_to.empty()) return;
    if (!rule.when.recipients.empty()) reached_when_ = reached_from(rule.when.recipients, resolution);
    if (!rule.unless.recipients.empty()) reached_unless_ = reached_from(rule.unless.recipients, resolution);
}

bool RecipientTest::operator()(const Address& address) const {
    if (!rule_.names_recipients()) return true;
    const Conditions &when = rule_.when, &unless = rule_.unless;
    return (when.recipients.empty() || has(when.recipients, reached_when_, address)) &&
           (unless.recipients.empty() || !has(unless.recipients, reached_unless_, address)) &&
           (when.recipient_groups.empty() || lookup_.is_member(address, when.recipient_groups)) &&
           (unless.recipient_groups.empty() || !lookup_.is_member(address, unless.recipient_groups));
}

bool RecipientTest::has(const AddressSet& set, const Keys& reached, const Address& address) const {
    const auto& key = lookup_.key_of(address);
    if (set.contains(address, key) || (reached && reached->contains(key))) return true;
    const auto untagged = key.find('+') != std::string::npos ? Address::parse(keys_for(address)[1]) : std::nullopt;
    return untagged && set.contains(*untagged, untagged->mailbox_key());
}

}  // namespace waypost::categorizer
