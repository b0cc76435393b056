#include "submission/sender_authentication.hpp"

#include "lib/base/log.hpp"
#include "lib/model/completion.hpp"
#include "lib/model/message_headers.hpp"
#include "lib/net/run_lookups.hpp"
#include "storage/queue/bodies.hpp"
#include "submission/repair.hpp"

namespace waypost::submission {
namespace {

// A later parser may skip a malformed header line, and find a From or a result behind it that was not checked here.
void close_headers(Solution& solution, std::vector<TrackingStep>& steps) {
    if (end_headers(solution.message))
        add_step(steps, EventKind::rewrite, solution, "added the missing empty line after the headers");
}

void remove_forged_results(const Settings& settings, Solution& solution, std::vector<TrackingStep>& steps) {
    if (const auto count = remove_results_claiming(settings.authserv_id, solution.message); count > 0)
        add_step(steps, EventKind::rewrite, solution,
                 fmt::format("removed {} in the name of {}", pluralize(count, "forged Authentication-Results header"),
                             settings.authserv_id));
}

}  // namespace

void sanitize_auth_results(const Settings& settings, Solution& solution, std::vector<TrackingStep>& steps) {
    if (!solution.message.trusted) close_headers(solution, steps);
    remove_forged_results(settings, solution, steps);
}

void SenderAuthentication::begin(const Settings& settings, const AuthenticationPolicy& policy, const Ip& client,
                                 const Address& sender, const std::string& greeting) {
    settings_ = &settings;
    policy_ = &policy;
    question_ = {client, sender.is_null() ? "" : sender.identity(), greeting, settings.hostname, wall_clock()};
    listing_.reset();
    spf_.reset();
}

// The codes are those of RFC 7372 section 3.2.
Async<Refusal> SenderAuthentication::check_recipient(const Address& recipient) {
    // A sender who is refused by mistake must be able to reach the postmaster (RFC 5321 section 4.5.1).
    if (settings_->directory->is_postmaster(recipient)) co_return std::nullopt;
    if (!listing_) listing_ = co_await query_block_lists();
    if (*listing_ || !policy_->enforces(Enforce::spf)) co_return *listing_;
    if (auto failure = co_await query_spf()) co_return failure;
    if (spf_->result != SenderResult::fail) co_return std::nullopt;
    auto text = fmt::format("SPF does not let {} send mail of {}", question_.client.text(), spf_->domain);
    if (!spf_->explanation.empty()) text += "; that domain says: " + spf_->explanation;  // RFC 7208 section 8.4
    co_return PolicyReply{{550, "5.7.23", printable(text, 480)}, spf_->reason};
}

Async<Refusal> SenderAuthentication::query_block_lists() {
    const auto& lists = policy_->block_lists;
    if (lists.empty()) co_return std::nullopt;
    net::DnsLookups dns;
    BlockListing listing;
    co_await net::run_lookups(resolver(), dns, [&] { listing = find_listing(dns, lists, question_.client); });
    for (const auto& list : lists) {
        const auto name = list.outage_name();
        const auto failure = std::ranges::find(listing.failures, &list, [](auto& each) { return each.first; });
        if (failure == listing.failures.end()) {
            outages_.answered(name);
        } else if (outages_.failed(name, failure->second, wall_clock())) {
            log::warning(log::receive, "{} is passed over: {}", name, failure->second);
        }
    }
    if (listing.list == nullptr) co_return std::nullopt;
    co_return PolicyReply{
        {554, "5.7.1", fmt::format("Listed by {}: {}", listing.list->label(), question_.client.text())},
        "the list answered " + listing.code.text()};
}

Async<Refusal> SenderAuthentication::query_spf() {
    net::DnsLookups dns;
    if (!spf_) co_await net::run_lookups(resolver(), dns, [&] { spf_ = check_spf(dns, question_); });
    if (spf_->result != SenderResult::temperror) co_return std::nullopt;
    co_return PolicyReply{{451, "4.7.24", "SPF cannot be checked just now; try again later"}, spf_->reason};
}

SenderProof SenderAuthentication::proof() const {
    return spf_ && spf_->result == SenderResult::pass ? SenderProof::proven : SenderProof::none;
}

Async<Result<SenderVerdicts>> SenderAuthentication::verify(const Message& message) {
    const MessageHeaders headers(message);
    const auto authors = author_domains(headers.all("From"));
    DkimVerifier verifier(headers.text(), message.received);
    SenderVerdicts verdicts;
    net::DnsLookups dns;
    co_await net::run_lookups(resolver(), dns, [&] {
        verifier.expect_keys(dns);
        for (const auto& author : authors) dns.expect("_dmarc." + author, net::DnsType::txt);
        verdicts.spf = spf_ ? *spf_ : check_spf(dns, question_);
    });

    const auto read_all = [&] {
        storage::MessageReader reader(folder_, message);
        for (bool more = true; more;) {
            const auto piece = reader.next();
            if (!piece) throw std::runtime_error(piece.error().text);
            verifier.add(*piece);
            more = !piece->empty();
        }
        verdicts.dkim = verifier.finish(dns);
    };
    if (!verifier.needs_message()) {
        verdicts.dkim = verifier.finish(dns);
    } else if (const auto read = co_await net::run_in(verifiers_, read_all); !read) {
        co_return read.error();
    }

    co_await net::run_lookups(resolver(), dns,
                              [&] { verdicts.dmarc = check_dmarc(dns, authors, verdicts.spf, verdicts.dkim); });
    co_return verdicts;
}

Async<Refusal> SenderAuthentication::check_message(Solution& solution, std::vector<TrackingStep>& steps) {
    close_headers(solution, steps);
    const auto verdicts = co_await verify(solution.message);
    if (!verdicts)
        co_return PolicyReply{{451, "4.3.0", "The message could not be checked; try again later"},
                              verdicts.error().text};
    solution.message.sender_proof = verdicts->proof_of(solution.message.sender);
    remove_forged_results(*settings_, solution, steps);
    // The header goes above Received (RFC 8601 section 4.1).
    solution.message.added_headers.insert(0, verdicts->header(settings_->authserv_id));
    add_step(steps, EventKind::filter, solution, verdicts->summary());
    co_return enforce_dmarc(*verdicts, solution, steps);
}

// RFC 9989 section 7.2.
Refusal SenderAuthentication::enforce_dmarc(const SenderVerdicts& verdicts, Solution& solution,
                                            std::vector<TrackingStep>& steps) const {
    const auto& dmarc = verdicts.dmarc;
    const bool refuses = dmarc.asked == DmarcPolicy::reject && policy_->enforces(Enforce::dmarc);
    const bool holds = dmarc.asked != DmarcPolicy::none && policy_->enforces(Enforce::dmarc_quarantine);
    if (!refuses && !holds) return std::nullopt;
    if (dmarc.result == SenderResult::temperror)
        return PolicyReply{{451, "4.7.26", "DMARC cannot be checked just now; try again later"}, verdicts.summary()};
    const auto failure =
        dmarc.domain.empty() ? "DMARC cannot pass, since " + dmarc.reason : "DMARC fails for " + dmarc.domain;
    if (refuses) return PolicyReply{{550, "5.7.26", failure}, verdicts.summary()};
    hold(solution, std::string(held_by_sender_checks), failure, steps);
    return std::nullopt;
}

}  // namespace waypost::submission
