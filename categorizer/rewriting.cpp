#include "categorizer/rewriting.hpp"

#include <fmt/format.h>

#include <map>

#include "lib/base/text.hpp"
#include "lib/model/message_headers.hpp"

namespace waypost::categorizer {
namespace {

constexpr auto author_headers = words("From", "Sender");
constexpr auto reply_headers = words("Reply-To", "Disposition-Notification-To");
constexpr auto recipient_headers = words("To", "Cc");
constexpr std::size_t max_changes_listed = 5;

// Where in a message an address is. Early recipients are rewritten before resolving, and late ones at delivery.
enum class RewritePoint { sender, early_recipient, late_recipient, author_header, reply_header, recipient_header };

// The session leaves the condition's name as a mark, for its own part of the conditions.
std::string mark_of(const Rewrite& rewrite) {
    return '=' + rewrite.name;
}

bool acts_on(const Rewrite& rewrite, RewritePoint place, std::string_view transport, bool trusted,
             const Recipient& recipient) {
    if (rewrite.condition && !recipient.has_mark(mark_of(rewrite))) return false;
    const bool of_senders = rewrite.of_senders && (trusted || rewrite.strangers);
    const bool everywhere = rewrite.connectors.empty();
    if (!everywhere && std::ranges::none_of(rewrite.connectors, std::bind_front(iequals, transport))) return false;
    switch (place) {
    case RewritePoint::sender: return of_senders && rewrite.envelope;
    case RewritePoint::early_recipient:
    case RewritePoint::late_recipient:
        return rewrite.of_recipients && rewrite.envelope && everywhere == (place == RewritePoint::early_recipient);
    case RewritePoint::author_header: return of_senders && rewrite.headers;
    case RewritePoint::reply_header: return of_senders && rewrite.headers && !rewrite.reply_to;
    case RewritePoint::recipient_header: return rewrite.of_recipients && rewrite.headers;
    }
    return false;
}

// Rewrites the addresses of one message, and records the changes for tracking.
class Rewriter {
public:
    Rewriter(const Rewrites& rewrites, const Recipient& marked, std::string_view transport, bool trusted = false)
        : rewrites_(rewrites), marked_(marked), transport_(transport), trusted_(trusted) {}

    std::optional<Address> change(const Address& address, RewritePoint place, std::string_view what) {
        for (const auto& rewrite : rewrites_.all) {
            auto next = acts_on(rewrite, place, transport_, trusted_, marked_) ? rewrite.of(address) : std::nullopt;
            if (!next) continue;
            if (*next == address) break;
            changes_[&rewrite].push_back(fmt::format("{} <{}> to <{}>", what, address.text(), next->text()));
            last_ = &rewrite;
            return next;
        }
        return std::nullopt;
    }

    void change(std::span<Recipient> recipients, RewritePoint place) {
        for (auto& recipient : recipients)
            if (auto next = change(recipient.address, place, "the recipient")) recipient.readdress(std::move(*next));
    }

    void change_headers(Message& message, std::string_view hostname) {
        MessageHeaders headers(message);
        const auto in = [&](std::span<const std::string_view> names, RewritePoint place) {
            bool changed = false;
            for (const auto& name : names) {
                const auto replace = [&](const Address& address) { return change(address, place, name); };
                changed |= has_rewrite_at(place) && headers.replace_addresses({&name, 1}, hostname, replace);
            }
            return changed;
        };
        bool changed = in(reply_headers, RewritePoint::reply_header);
        const auto* from = headers.find("From");
        const auto author = from != nullptr ? from->value : "";
        const auto authors = addresses_in_header(author, hostname);
        const bool author_changed = in(author_headers, RewritePoint::author_header);
        changed |= author_changed;
        // A smart host that checks From would refuse an unparsable one, so it is rebuilt from the envelope sender.
        if (const auto next =
                authors.empty() ? change(message.sender, RewritePoint::author_header, "From") : std::nullopt) {
            headers.set("From", as_one_mailbox(author, *next));
            if (!message.sender.is_null()) keep_in_reply_to(headers, as_one_mailbox(author, message.sender));
            changed = true;
        } else if (author_changed && !authors.empty() && headers.find("From")->value != author) {
            repair_from(headers, hostname);
            keep_in_reply_to(headers, authors.size() == 1 && author.find('<') != std::string::npos
                                          ? as_one_mailbox(author, authors.front())
                                          : author);
        }
        changed |= in(recipient_headers, RewritePoint::recipient_header);
        if (changed) headers.store_in(message);
    }

    bool has_rewrite_at(RewritePoint place) const {
        return std::ranges::any_of(
            rewrites_.all, [&](auto& rewrite) { return acts_on(rewrite, place, transport_, trusted_, marked_); });
    }

    void add_steps(const std::vector<std::string>& recipients, std::vector<TrackingStep>& steps) const {
        for (const auto& [rewrite, changes] : changes_) {
            const auto shown = std::span(changes).first(std::min(changes.size(), max_changes_listed));
            const auto rest = changes.size() - shown.size();
            steps.push_back({EventKind::rewrite, recipients,
                             fmt::format("rewrite {} changed {}{}", rewrite->name, fmt::join(shown, ", "),
                                         rest > 0 ? fmt::format(" and {} more", rest) : "")});
        }
    }

private:
    // Repairs a From such as "Lee, Ann <ann@example.com>", or one whose authors were all rewritten to one address.
    static void repair_from(MessageHeaders& headers, std::string_view hostname) {
        const auto value = headers.find("From")->value;
        const auto authors = addresses_in_header(value, hostname);
        if (authors.empty() || std::ranges::count(authors, authors.front()) != std::ssize(authors)) return;
        if (authors.size() > 1 || value.find('<') != std::string::npos)
            headers.set("From", as_one_mailbox(value, authors.front()));
    }

    void keep_in_reply_to(MessageHeaders& headers, std::string_view author) {
        const auto* given = headers.find("Reply-To");
        if (!last_->reply_to || (given != nullptr && !trim(given->value).empty())) return;
        headers.set("Reply-To", trim(author));
        changes_[last_].emplace_back("kept the old From in Reply-To");
    }

    const Rewrites& rewrites_;
    const Recipient& marked_;  // all recipients of a solution have the same marks
    std::string_view transport_;
    bool trusted_;
    std::map<const Rewrite*, std::vector<std::string>> changes_;
    const Rewrite* last_ = nullptr;
};

}  // namespace

std::optional<Address> Rewrite::of(const Address& address) const {
    // A DSN with a sender could itself bounce (RFC 5321 section 4.5.5), so only the pattern "<>" matches a null sender.
    const auto pattern = std::ranges::find_if(
        patterns, [&](auto& each) { return each.matches(address) && (!address.is_null() || each.exact()); });
    if (pattern == patterns.end()) return std::nullopt;
    const auto* expression = pattern->expression();
    const auto filled = expression != nullptr ? expression->fill_in(to, address.identity()).value_or("") : to;
    const auto& written = address.text();
    return Address::parse(filled.starts_with('@') ? written.substr(0, written.rfind('@')) + filled : filled);
}

void Rewrites::mark(std::span<Recipient> recipients, Facts& facts) const {
    const Resolution unresolved;
    for (const auto& rewrite : all) {
        if (!rewrite.condition || facts.of_message(*rewrite.condition) != Truth::yes) continue;
        const Rule& condition = *rewrite.condition;
        const RecipientTest test(condition, unresolved, facts.lookup);
        for (auto& recipient : recipients)
            if (test(recipient.given.is_null() ? recipient.address : recipient.given) &&
                (!condition.needs_session() || recipient.has_mark(condition.name)))
                recipient.add_mark(mark_of(rewrite));
    }
}

Address Rewrites::before_resolving(const Recipient& recipient) const {
    return Rewriter(*this, recipient, "")
        .change(recipient.address, RewritePoint::early_recipient, "")
        .value_or(recipient.address);
}

void Rewrites::before_resolving(std::span<Recipient> recipients, std::vector<TrackingStep>& steps) const {
    for (auto& recipient : recipients) {
        Rewriter rewriter(*this, recipient, "");
        const auto given = recipient.address.text();
        rewriter.change({&recipient, 1}, RewritePoint::early_recipient);
        rewriter.add_steps({given, recipient.address.text()}, steps);
    }
}

Address Rewrites::at_delivery(const Recipient& recipient, std::string_view transport) const {
    return Rewriter(*this, recipient, transport)
        .change(recipient.address, RewritePoint::late_recipient, "")
        .value_or(recipient.address);
}

std::vector<TrackingStep> Rewrites::at_delivery(Solution& solution, std::string_view transport,
                                                std::string_view hostname) const {
    const Recipient marked{.marks = solution.recipients.empty() ? "" : solution.recipients.front().marks};
    Rewriter rewriter(*this, marked, transport, solution.message.trusted);
    const auto as_queued = address_texts(solution.recipients);
    Message& message = solution.message;
    auto sender = rewriter.change(message.sender, RewritePoint::sender, "the sender");
    rewriter.change(solution.recipients, RewritePoint::late_recipient);
    if (rewriter.has_rewrite_at(RewritePoint::author_header) || rewriter.has_rewrite_at(RewritePoint::recipient_header))
        rewriter.change_headers(message, hostname);
    if (sender) message.sender = std::move(*sender);
    std::vector<TrackingStep> steps;
    rewriter.add_steps(as_queued, steps);
    return steps;
}

}  // namespace waypost::categorizer
