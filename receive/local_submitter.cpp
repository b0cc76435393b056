#include "receive/local_submitter.hpp"

#include "lib/base/log.hpp"
#include "lib/model/ids.hpp"
#include "lib/net/sha256.hpp"
#include "submission/repair.hpp"

namespace waypost::receive {
namespace {

using submission::MailSource;

constexpr auto closed = "the server is draining or stopping";

LocalSubmitter::SubmitError unstored(const std::string& error) {
    return {.text = "the message cannot be stored: " + error};
}

MailSource source_of(const Message& message) {
    switch (message.source) {
    case Source::api: return MailSource::api;
    case Source::alert: return MailSource::alert;
    case Source::replay: return MailSource::replay;
    default: return MailSource::file;
    }
}

bool has_local_client(MailSource source) {
    return source != MailSource::alert && source != MailSource::replay;
}

storage::ClientRecord client_of(const Message& message, Time now) {
    return {.user = message.user,
            .listener = std::string(name_of(message.source)),
            .trusted = true,
            .first_seen = now,
            .last_seen = now};
}

}  // namespace

submission::SubmitRequest LocalSubmitter::prepare(FileMail mail) const {
    submission::SubmitRequest prepared{source_of(mail.solution.message), pipeline_.settings(), std::move(mail.solution),
                                       std::make_shared<storage::BodyWriter>(folder_)};
    Message& message = prepared.solution.message;
    message.id = new_message_id();
    message.received = wall_clock();
    message.added_headers = fmt::format(
        "Received: by {} (Waypost, from {}) id {};\r\n\t{}\r\n", prepared.settings->hostname,
        message.user.empty() ? name_of(message.source) : message.user, message.id, rfc5322(message.received));
    prepared.body->write(mail.content);
    LongLineCheck lines;
    lines.add(mail.content);
    prepared.has_long_line = lines.found();
    if (!has_local_client(prepared.source)) return prepared;
    if (sessions_.is_blocked_user(message.user))
        submission::hold(prepared.solution, "a block", message.user + " is blocked", prepared.steps);
    prepared.client = client_of(message, message.received);
    return prepared;
}

std::future<submission::SubmitResult> LocalSubmitter::start(submission::SubmitRequest mail) {
    return net::start(thread_.context(), run(std::move(mail)));
}

void LocalSubmitter::record_refusal(const Message& message, std::vector<std::string> recipients,
                                    const std::string& detail) const {
    const Time now = wall_clock();
    std::optional<storage::ClientRecord> client;
    if (has_local_client(source_of(message))) {
        client = client_of(message, now);
        client->refusals = 1;
        client->last_refusal = printable(detail, 500);
        if (!message.sender.is_null()) client->senders = {message.sender.text()};
    }
    pipeline_.record_refusal(event_for(message, {EventKind::reject, std::move(recipients), printable(detail)}, "", now),
                             std::move(client));
}

// Milters see local mail as coming from 127.0.0.1, as they do under Postfix. A stranger's exported mail must not
// look local, or a milter might sign it.
Async<submission::SubmitResult> LocalSubmitter::run(submission::SubmitRequest mail) {
    const Message message = mail.solution.message;
    const auto limits =
        submission::SenderPolicyChecker::of_local_sender(*mail.settings, pipeline_.rate_limiter(), message);
    const Ip loopback = *Ip::parse("127.0.0.1");
    const smtp::SessionSettings session{.hostname = mail.settings->hostname,
                                        .listener = std::string(name_of(message.source)),
                                        .client = message.trusted ? loopback : *Ip::parse("0.0.0.0"),
                                        .trusted = message.trusted,
                                        .client_name = message.trusted ? "localhost" : "unknown"};
    const auto milters = pipeline_.open_milters(thread_, mail.settings, session, HostPort{loopback.text()});
    mail.limits = &limits;
    mail.milters = milters.get();
    auto result = co_await pipeline_.submit(mail);
    if (milters) co_await milters->quit();
    co_return result;
}

LocalSubmitter::Outcome LocalSubmitter::submit(FileMail mail, const std::optional<IdempotencyKey>& key) {
    try {
        return key ? submit_once(std::move(mail), *key) : submit_new(std::move(mail));
    } catch (const std::runtime_error& failure) {
        return unstored(failure.what());
    }
}

LocalSubmitter::Outcome LocalSubmitter::submit_new(FileMail mail, const std::string& receipt_key,
                                                   const std::string& fingerprint) {
    const Message message = mail.solution.message;
    const auto recipients = address_texts(mail.solution.recipients);
    if (message.source != Source::alert || driver_.is_storage_down())
        if (const auto refusal = pipeline_.check_capacity(message.origin())) return SubmitError{.text = refusal->by};
    if (message.source != Source::alert && !sessions_.is_open()) return SubmitError{.text = closed};
    auto prepared = prepare(std::move(mail));
    prepared.receipt_key = receipt_key;
    prepared.receipt_outcome = fingerprint + ' ' + prepared.solution.message.id;
    // A drain that began during the checks would not wait for this message, so refuse it.
    if (message.source != Source::alert)
        prepared.after_checks = [this] {
            return sessions_.is_open() ? Refusal() : PolicyReply{{421, "4.3.2", closed}};
        };
    const auto result = start(std::move(prepared)).get();
    if (result) return Queued{result->id};
    const PolicyReply& refusal = result.error();
    record_refusal(message, recipients,
                   fmt::format("{} ({}){}{}", refusal.status.line(), name_of(message.source),
                               refusal.by.empty() ? "" : "; ", refusal.by));
    return SubmitError{refusal.status.permanent() ? 403U : 503U, refusal.text()};
}

LocalSubmitter::Outcome LocalSubmitter::submit_once(FileMail mail, const IdempotencyKey& key) {
    const auto name = hex(net::Sha256::of(key.name)), receipt_key = "api " + name;
    const bool is_imported = mail.solution.message.source == Source::replay;
    auto& keys = is_imported ? imported_ : keys_;
    const Duration key_life = is_imported ? std::chrono::days(365) : 48h;
    const std::lock_guard lock(by_key_.at(std::hash<std::string>()(name) % by_key_.size()));
    auto outcome = keys.find(name, wall_clock() - key_life).value_or("");  // "FINGERPRINT ID"
    const bool is_moved = !outcome.empty();
    const auto error = is_moved ? "" : driver_.commit([&](queues::Engine& engine) {
        if (const auto* receipt = engine.receipts().find(receipt_key)) outcome = receipt->outcome;
    });
    const bool repeated = !outcome.empty();
    if (repeated && split_once(outcome, ' ').first != key.fingerprint)
        return SubmitError{409, "that idempotency key was used for another message"};
    if (!error.empty()) return unstored(error);
    if (!repeated) {
        auto queued = submit_new(std::move(mail), receipt_key, key.fingerprint);
        if (!queued) return queued;
        outcome = key.fingerprint + ' ' + queued->id;
    }
    try {
        if (!is_moved) keys.add(name, outcome, wall_clock(), key_life);
        driver_.submit([receipt_key](queues::Engine& engine) { engine.receipts().erase(receipt_key); });
    } catch (const DatabaseError& failure) {
        log::warning(log::storage, "an idempotency key stays with the queue: {}", failure.what());
    }
    return Queued{std::string(split_once(outcome, ' ').second), repeated};
}

}  // namespace waypost::receive
