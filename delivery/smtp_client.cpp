#include "delivery/smtp_client.hpp"

#include <set>

#include "delivery/data_encoder.hpp"
#include "delivery/seven_bit.hpp"
#include "delivery/signing.hpp"
#include "delivery/tls_requirements.hpp"
#include "lib/base/log.hpp"
#include "lib/mail/reply_pattern.hpp"

namespace waypost::delivery {
namespace {

using smtp::ClientTransaction;

// Reconnect periodically, to pick up a recovered preferred host or a change in DNS.
constexpr Duration max_connection_age = 5min;

// No further host is tried after this, or a domain with many unresponsive hosts could hold a delivery for hours.
constexpr Duration max_search_time = 30min;

}  // namespace

struct SmtpClient::Job {
    const Message& message;
    const std::vector<Recipient>& recipients;
    std::function<void()> on_connected;
    TlsRequirementFinder requirements;
    Steady::time_point started = Steady::now();

    queues::DeliveryResult result;
    std::optional<HostFinder> finder;
    std::deque<HostTarget> slow_targets;
    std::size_t max_recipients = SIZE_MAX;  // per transaction, as learned from the host
    std::set<std::string> failed_hosts;
    std::vector<std::string> failures;
    std::optional<smtp::ClientCredentials> login;
    std::optional<SevenBitResult> seven_bit;  // set at the first host without 8BITMIME
    std::optional<Message> with_signatures;

    const Message& converted() const { return seven_bit && seven_bit->converted ? *seven_bit->converted : message; }
    const Message& outgoing() const { return with_signatures ? *with_signatures : converted(); }

    std::vector<std::size_t> undecided() const {
        std::vector<std::size_t> indexes;
        for (std::size_t i = 0; i < recipients.size(); ++i)
            if (!result.verdicts[i]) indexes.push_back(i);
        return indexes;
    }

    void decide_rest(const Status& status) {
        for (const auto i : undecided()) result.verdicts[i] = {Outcome{status}};
    }

    void record_fault(const storage::BodyFault& fault) {
        if (fault.damaged) result.damage = fault.text;
        if (!fault.damaged) decide_rest({451, "4.3.0", fault.text});
    }
};

bool SmtpClient::can_be_reused(const NextHop& hop) const {
    if (!connection_ || hop.transport != hop_.transport || Steady::now() >= connected_at_ + max_connection_age)
        return false;
    return hop.domain == hop_.domain || std::ranges::binary_search(hop.best_hosts, connection_->host());
}

Async<queues::DeliveryResult> SmtpClient::deliver(const Message& message, const std::vector<Recipient>& recipients,
                                                  std::function<void()> on_connected) {
    Job job{message, recipients, std::move(on_connected),
            TlsRequirementFinder(shared_.sts_policies, thread_.resolver(settings_->dns), *settings_, hop_)};
    job.result.verdicts.resize(recipients.size());
    if (abandoned_.stop_requested()) abandoned_ = {};
    if (connection_ && hop_.transport->has_tls_policies() && tls_checked_for_ != hop_.domain)
        co_await recheck_tls_policy(job);
    while (job.result.damage.empty() && job.result.unanswering_peer.empty() && !job.undecided().empty()) {
        if (shared_.stopping || abandoned_.stop_requested()) {
            job.result.interrupted = true;
            break;
        }
        if (!connection_ && !(co_await fetch_login(job) && co_await connect(job))) break;
        const bool needs_7bit = !connection_->capabilities().eight_bit && hop_.transport->eight_bit != EightBit::send;
        if (needs_7bit && !job.seven_bit && !co_await prepare_for_7bit(job)) break;
        if (!settings_->dkim.empty() && !job.with_signatures && !co_await sign(job)) break;
        if (!abandoned_.stop_requested()) co_await transact(job);
    }
    job.result.interrupted |= abandoned_.stop_requested();
    if (const auto& refusal = job.result.host_refusal;
        refusal && !job.result.failure.empty() && is_listed(refusal->status, hop_.transport->pace_on))
        job.result.pause = 1s;
    if (job.outgoing().body.key != message.body.key) shared_.bodies.discard(job.outgoing().body);
    co_return std::move(job.result);
}

// Domains that share a mail host need not share a policy.
Async<> SmtpClient::recheck_tls_policy(Job& job) {
    const auto requirement = co_await job.requirements.for_host(connection_->host());
    if (!requirement || (*requirement && *requirement != connection_->requirement())) co_await disconnect();
    tls_checked_for_ = hop_.domain;
}

Async<std::optional<HostTarget>> SmtpClient::next_target(Job& job) {
    if (!job.finder) {
        job.finder.emplace(hop_, thread_.resolver(settings_->dns), *settings_);
        job.slow_targets.clear();
    }
    while (auto target = co_await job.finder->next()) {
        if (!shared_.slow_hosts.contains(target->label, Steady::now())) co_return target;
        job.slow_targets.push_back(std::move(*target));
    }
    if (job.slow_targets.empty()) co_return std::nullopt;
    auto target = std::move(job.slow_targets.front());
    job.slow_targets.pop_front();
    co_return target;
}

// Runs before connecting, so that no connection sits idle while a token is fetched.
Async<bool> SmtpClient::fetch_login(Job& job) {
    SmartHostAccount* const account = settings_->account_of(*hop_.transport);
    if (account == nullptr || job.login) co_return true;
    std::optional<Result<smtp::ClientCredentials>> answer;
    for (Duration pause = 0ms; !answer; pause = 50ms) {
        co_await asio::steady_timer(context(), pause).async_wait(net::as_values);
        std::ignore = co_await net::run_in(shared_.logins, [&] { answer = account->login(wall_clock()); });
    }
    auto& login = *answer;
    if (login) {
        job.login = std::move(*login);
        co_return true;
    }
    job.result.cause = Cause::auth_failed;
    log_connectivity(job.result.failure = login.error().text);
    co_return false;
}

Async<bool> SmtpClient::connect(Job& job) {
    std::vector<std::string> forbidden;  // hosts ruled out by TLS policy; listed after those that were tried
    while (!job.finder || job.failures.empty() || Steady::now() < job.started + max_search_time) {
        auto target = co_await next_target(job);
        if (abandoned_.stop_requested()) co_return false;
        if (!target) break;
        if (job.failed_hosts.contains(target->label)) continue;
        auto requirement = co_await job.requirements.for_host(target->host);
        if (!requirement) {
            log_connectivity(forbidden.emplace_back(target->label + ' ' + requirement.error().text));
            continue;
        }
        target->requirement = std::move(*requirement);
        const Transport& transport = *hop_.transport;
        auto transcript = shared_.protocol_trace.open(
            {.connector = transport.name, .queue = hop_.queue(), .host = target->label}, transport.protocol_log);
        const auto began = Steady::now();
        // One hang-up may be a restart, and is no reason to do without TLS and DSN.
        const bool drops_ehlo = shared_.ehlo_droppers.find(target->label, wall_clock()).has_value();
        auto opened =
            co_await SmtpConnection::open(context(), *settings_, hop_.transport, *target, std::move(transcript),
                                          job.login, drops_ehlo, abandoned_.get_token());
        if (!opened) {
            if (abandoned_.stop_requested()) co_return false;
            if (job.login && opened.error().cause == Cause::auth_failed)
                settings_->account_of(transport)->was_refused();
            if (opened.error().hang_up == smtp::HostFailure::HangUp::at_ehlo)
                shared_.ehlo_droppers.put(target->label, true, wall_clock(), 24h);
            shared_.slow_hosts.failed(target->label, began, Steady::now());
            record_host_failure(job, target->label, opened.error());
            continue;
        }
        shared_.slow_hosts.answered(target->label);
        connection_ = std::move(*opened);
        transactions_ = 0;
        tls_checked_for_ = hop_.domain;
        connected_at_ = Steady::now();
        log_connectivity("connected to " + target->label);
        job.on_connected();
        co_return true;
    }
    for (const auto& error : job.finder->errors()) log_connectivity(error);
    if (const auto status = job.finder->permanent_failure(); status && job.failures.empty() && forbidden.empty()) {
        job.decide_rest(*status);
        co_return false;
    }
    if (job.failures.empty()) job.result.cause = forbidden.empty() ? Cause::dns_failed : Cause::tls_failed;
    std::ranges::move(forbidden, std::back_inserter(job.failures));
    std::ranges::copy(job.finder->errors(), std::back_inserter(job.failures));
    job.result.failure = printable(fmt::format("{}", fmt::join(job.failures, "; ")), 4_KB);
    co_return false;
}

// Returns whether the message can be sent.
Async<bool> SmtpClient::prepare_for_7bit(Job& job) {
    SevenBitResult& made = job.seven_bit.emplace();
    job.with_signatures.reset();
    std::ignore = co_await net::run_in(shared_.bodies.threads(), [&] {
        made = make_seven_bit(shared_.bodies, job.message, hop_.transport->eight_bit);
    });
    if (made.converted) connection_->note("converted " + job.message.id + " to 7 bits");
    if (made.refusal) job.decide_rest(*made.refusal);
    job.result.damage = made.damage;
    co_return !made.refusal && made.damage.empty();
}

// Returns whether the message can be sent. Mail is not signed for a store, or for a peer, which may yet rewrite it.
Async<bool> SmtpClient::sign(Job& job) {
    const Transport& transport = *hop_.transport;
    if (transport.is_peer() || transport.is_store()) co_return true;
    auto selectors = selectors_for(settings_->dkim, job.converted(), transport.name);
    if (selectors.empty()) co_return true;
    if (transport.replaces_id_and_date) {  // one signature, of the kind that every receiver can verify
        const auto rsa =
            std::ranges::find_if(selectors, [](const auto* each) { return each->key->algorithm().starts_with("rsa"); });
        selectors = {rsa != selectors.end() ? *rsa : selectors.front()};
    }
    Result<Message, storage::BodyFault> made = storage::BodyFault{"the message cannot be signed"};
    std::ignore = co_await net::run_in(shared_.signers, [&] {
        made = with_signatures(shared_.bodies, job.converted(), selectors, transport.replaces_id_and_date);
    });
    if (made) job.with_signatures = std::move(*made);
    if (!made) job.record_fault(made.error());
    co_return static_cast<bool>(made);
}

Async<> SmtpClient::transact(Job& job) {
    auto indexes = job.undecided();
    indexes.resize(std::min(indexes.size(), job.max_recipients));
    std::vector<const Recipient*> recipients;
    recipients.reserve(indexes.size());
    for (const auto i : indexes) recipients.push_back(&job.recipients[i]);
    const Timeouts& timeouts = hop_.transport->timeouts;
    ClientTransaction transaction(job.outgoing(), recipients, connection_->capabilities(), *hop_.transport);
    transaction.set_host_name(connection_->label());
    if (transactions_ > 0) transaction.mark_connection_reused();

    bool truncated = false;
    for (auto step = transaction.start(); !std::holds_alternative<ClientTransaction::Finished>(step);) {
        const auto* send = std::get_if<ClientTransaction::Send>(&step);
        const auto sent = send != nullptr ? Done{} : co_await send_content(job);
        truncated = !sent;
        if (truncated && sent.error().text.empty()) break;
        // A host that hangs up during the content has often sent a reply first.
        const auto timeout = truncated                          ? Duration(1s)
                             : transaction.awaits_final_reply() ? timeouts.data_end
                                                                : timeouts.command;
        const auto reply =
            co_await connection_->exchange(send != nullptr ? std::string_view(send->commands) : "", timeout);
        if (!reply || (truncated && reply->code < 400)) {
            transaction.on_no_reply(truncated ? sent.error().text : reply.error().text);
            break;
        }
        step = transaction.on_reply(*reply);
        if (truncated && !std::holds_alternative<ClientTransaction::Finished>(step))
            transaction.on_no_reply(sent.error().text);
        if (truncated) break;
    }

    job.result.tls = connection_->tls_version();
    bool all_judged = true;
    for (std::size_t i = 0; i < indexes.size(); ++i) {
        auto& verdict = job.result.verdicts[indexes[i]] = transaction.verdicts()[i];
        if (verdict) verdict->hop_offers_dsn = connection_->capabilities().dsn;
        all_judged &= verdict.has_value();
    }
    // Two kinds of lost connection are not failures: a host may close one that is idle or has carried many messages, or
    // hang up on too many recipients. The recipients that it had accepted are then retried at once by themselves.
    const auto& failure = transaction.host_failure();
    const bool lost = failure && failure->cause == Cause::connect_failed;
    const bool stale = transactions_++ > 0 && lost && !transaction.began();
    const bool too_many =
        !all_judged && transaction.accepted() > 0 && (!failure || (lost && transaction.at_rcpt_stage()));
    if (too_many) job.max_recipients = transaction.accepted();
    if (failure && !stale && !too_many && !abandoned_.stop_requested()) {
        job.result.in_transaction |= transaction.began();
        record_host_failure(job, connection_->label(), *failure);
        if (lost) job.result.failed_envelope = {job.outgoing().sender, recipients.front()->address};
    }
    // Try no other host, since only this peer can detect a duplicate. A duplicate shadow copy is harmless.
    if (lost && !failure->reply && !truncated && transaction.awaits_final_reply() && hop_.transport->is_peer() &&
        !is_shadow_queue(hop_.transport->name)) {
        job.result.unanswering_peer = connection_->host();
        job.result.failure = printable(fmt::to_string(fmt::join(job.failures, "; ")), 4_KB);
    }
    // Unsolicited input would be mistaken for the reply to the next message.
    if (truncated || !transaction.reusable() || connection_->has_unread_input()) {
        connection_->note("closed");
        if (!job.failed_hosts.contains(connection_->label())) job.finder.reset();
        connection_.reset();
    }
}

// An error without text means a local fault or an interruption. The final dot is then withheld.
Async<Result<Done>> SmtpClient::send_content(Job& job) {
    for (DataEncoder encoder(shared_.bodies, job.outgoing()); !encoder.is_last();) {
        if (encoder.blocks()) {
            std::ignore = co_await net::run_in(shared_.bodies.threads(), [&encoder] { encoder.advance(); });
        } else {
            encoder.advance();
        }
        if (const auto& fault = encoder.fault()) {
            job.record_fault(*fault);
            co_return Error{};
        }
        const bool was_dot_sent = final_dot_sent.exchange(final_dot_sent || encoder.is_last());
        if (shared_.stopping || abandoned_.stop_requested()) {
            final_dot_sent = was_dot_sent;
            co_return Error{};
        }
        if (auto written = co_await connection_->write_content(encoder.piece()); !written) co_return written;
    }
    connection_->note(fmt::format("sent {} ({} bytes)", job.message.id, job.message.size()));
    co_return Done{};
}

void SmtpClient::record_host_failure(Job& job, const std::string& label, const smtp::HostFailure& failure) const {
    // The cause from a host that was reached takes precedence over a connection failure.
    if (job.failures.empty() || failure.cause != Cause::connect_failed) job.result.cause = failure.cause;
    job.failed_hosts.insert(label);
    if (failure.reply) job.result.host_refusal = Outcome{*failure.reply, label};
    log_connectivity(job.failures.emplace_back(label + " " + failure.text));
}

void SmtpClient::log_connectivity(std::string_view text) const {
    log::debug(log::delivery, "queue {}: {}", hop_.queue(), text);
    if (settings_->connectivity_log) log::write_to("connectivity", hop_.queue(), text);
}

void SmtpClient::interrupt() {
    if (connection_) connection_->interrupt();
}

void SmtpClient::abandon() {
    if (final_dot_sent) return;
    abandoned_.request_stop();
    interrupt();
}

Async<> SmtpClient::disconnect() {
    if (!connection_) co_return;
    log_connectivity(fmt::format("left {} after {}", connection_->label(), pluralize(transactions_, "transaction")));
    co_await connection_->quit();
    connection_.reset();
}

}  // namespace waypost::delivery
