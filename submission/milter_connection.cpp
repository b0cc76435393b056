#include "submission/milter_connection.hpp"

#include <fmt/format.h>

#include "lib/milter/changes.hpp"

namespace waypost::submission {
namespace {

// A milter may keep asking for more time, but the client gives up after this (RFC 5321 section 4.5.3.2.6).
constexpr Duration max_progress_time = 10min;
constexpr std::size_t max_changed_bytes = 1_MB;

bool wants_more(const Result<MilterVerdict>& verdict) {
    return verdict && (verdict->kind == VerdictKind::proceed || verdict->kind == VerdictKind::skip);
}

std::size_t body_offset(const Message& message) {
    const auto start = message.start();
    const auto headers = HeaderBlock::of(start).size;
    return headers + (std::string_view(start).substr(headers).starts_with("\r\n") ? 2 : 0);
}

}  // namespace

Async<Result<std::unique_ptr<MilterConnection>>> MilterConnection::open(net::NetworkThread& thread,
                                                                        const Settings& settings,
                                                                        const MilterSettings& milter) {
    std::vector<std::pair<std::string, net::Endpoint>> endpoints;  // label and endpoint
    if (const auto& host = milter.host) {
        const auto resolver = thread.resolver(settings.dns);
        const auto addresses = co_await resolver->addresses_of(host->host);
        if (!addresses) co_return Error{fmt::format("{}: {}", host->text(), addresses.error().text)};
        for (const auto& ip : *addresses)
            endpoints.emplace_back(
                Ip::parse(host->host) ? host->text() : fmt::format("{} [{}]", host->text(), ip.text()),
                net::tcp_endpoint(ip, host->port));
    } else {
        endpoints.emplace_back(milter.socket, *net::unix_endpoint(milter.socket));
    }
    std::vector<std::string> failures;
    for (const auto& [label, endpoint] : endpoints) {
        auto connection = std::make_unique<MilterConnection>(thread.context(), settings, milter);
        connection->stream_.expires_after(milter.timeout);
        const auto connected = co_await connection->stream_.connect(endpoint);
        const auto negotiated = connected ? co_await connection->ask(connection->protocol_.offer()) : connected.error();
        if (negotiated) co_return connection;
        failures.push_back(fmt::format("{} at connect: {}", label, negotiated.error().text));
    }
    co_return Error{fmt::format("{}", fmt::join(failures, "; "))};
}

Async<Result<MilterVerdict>> MilterConnection::ask(MilterProtocol::Request request) {
    return exchange(std::move(request), milter_.timeout, nullptr);
}

Async<Result<MilterVerdict>> MilterConnection::exchange(MilterProtocol::Request request, Duration timeout,
                                                        MilterChanges* changes) {
    const auto began = Steady::now();
    unsent_ += request.bytes;
    stream_.expires_after(timeout);
    if (request.gets_verdict || unsent_.size() >= MilterProtocol::largest_chunk)
        if (const auto sent = co_await stream_.write(std::exchange(unsent_, {})); !sent) co_return sent.error();
    while (request.gets_verdict) {
        auto input = stream_.input();
        auto answer = protocol_.take(input);
        if (!answer) co_return answer.error();
        stream_.keep_last(input.size());
        if (auto* verdict = std::get_if<MilterVerdict>(&*answer)) co_return std::move(*verdict);
        if (std::holds_alternative<MilterProtocol::Incomplete>(*answer)) {
            if (stream_.timed_out()) co_return Error{"timed out"};
            if (const auto read = co_await stream_.read_more(); !read) co_return read.error();
        } else if (std::holds_alternative<MilterProtocol::Progress>(*answer)) {
            if (Steady::now() > began + max_progress_time) co_return Error{"timed out"};
            stream_.expires_after(timeout);
        } else if (changes == nullptr) {
            co_return Error{"asked for a change before the end of the message"};
        } else if (const auto taken = co_await take_change(std::move(*answer), *changes); !taken) {
            co_return taken.error();
        }
    }
    co_return MilterVerdict{};
}

Async<Result<Done>> MilterConnection::take_change(MilterProtocol::Answer answer, MilterChanges& changes) {
    if (auto* change = std::get_if<MilterChange>(&answer)) {
        changes.bytes += sizeof(*change) + change->name.size() + change->value.size();
        if (changes.bytes > max_changed_bytes) co_return Error{"asked for too many changes"};
        changes.list.push_back(std::move(*change));
        co_return Done{};
    }
    co_return co_await net::run_in(bodies_->threads(), [&] {
        if (!changes.body) changes.body.emplace(bodies_->folder(), settings_.limits).add("\r\n");  // ends the headers
        changes.body->add(std::get<MilterProtocol::NewBody>(answer).bytes);
    });
}

Async<Result<MilterVerdict>> MilterConnection::check_content(storage::BodyFiles& bodies, Solution& solution,
                                                             const MilterProtocol::Macros& macros,
                                                             std::vector<std::string>& actions) {
    bodies_ = &bodies;
    const Message& message = solution.message;
    const MessageHeaders headers(message);
    auto verdict = co_await ask(protocol_.data(macros));
    for (const auto& field : headers.fields)
        if (wants_more(verdict) && !is_hidden_from_milters(field, message))
            verdict = co_await ask(protocol_.header(field));
    if (wants_more(verdict)) verdict = co_await ask(protocol_.end_of_headers(macros));
    if (wants_more(verdict) && protocol_.wants_body()) verdict = co_await send_body(message);
    if (!wants_more(verdict)) co_return verdict;

    MilterChanges changes;
    verdict = co_await exchange(protocol_.end_of_message(macros), milter_.content_timeout, &changes);
    if (wants_more(verdict) || (verdict && verdict->kind == VerdictKind::accept))
        if (const auto applied = co_await apply(changes, solution, actions); !applied) verdict = applied.error();
    if (changes.body) std::ignore = co_await net::run_in(bodies_->threads(), [&] { changes.body.reset(); });
    stream_.shrink();
    co_return verdict;
}

Async<Result<MilterVerdict>> MilterConnection::send_body(const Message& message) {
    storage::MessageReader reader(bodies_->folder(), message, MilterProtocol::largest_chunk);
    for (auto to_skip = body_offset(message);;) {
        Result<std::string_view, storage::BodyFault> read = std::string_view();
        const auto read_next = [&] { read = reader.next(); };
        if (reader.blocks()) {
            std::ignore = co_await net::run_in(bodies_->threads(), read_next);
        } else {
            read_next();
        }
        if (!read) co_return Error{read.error().text};
        if (read->empty()) co_return MilterVerdict{};
        auto piece = read->substr(std::min(to_skip, read->size()));
        to_skip -= read->size() - piece.size();
        while (!piece.empty()) {
            const auto chunk = piece.substr(0, MilterProtocol::largest_chunk);
            piece.remove_prefix(chunk.size());
            auto verdict = co_await ask(protocol_.body(chunk));
            if (!verdict || verdict->kind != VerdictKind::proceed) co_return verdict;
        }
    }
}

// Applies all changes or none, so that `on_failure` acts on the original message.
Async<Result<Done>> MilterConnection::apply(MilterChanges& changes, Solution& solution,
                                            std::vector<std::string>& actions) {
    if (changes.list.empty() && !changes.body) co_return Done{};
    Solution changed = solution;
    auto applied_actions = apply_changes(changes.list, milter_.name, settings_.hostname, changed);
    if (!applied_actions) co_return applied_actions.error();
    if (changes.body) {
        Message& message = changed.message;
        message.added_headers = MessageHeaders(message).text();
        message.replaced = 0;
        const auto finished = co_await net::run_in(bodies_->threads(), [&] {
            storage::remove_unstored(bodies_->folder(), std::exchange(message.body, changes.body->finish_body()));
        });
        if (!finished) co_return finished;
        applied_actions->emplace_back("replaced the body");
    }
    solution = std::move(changed);
    actions = std::move(*applied_actions);
    co_return Done{};
}

Async<> MilterConnection::quit() {
    stream_.expires_after(1s);
    std::ignore = co_await stream_.write(unsent_ += MilterProtocol::quit().bytes);
}

Result<Done> probe_milter(const Settings& settings, MilterSettings milter) {
    milter.timeout = std::min<Duration>(milter.timeout, 15s);
    net::NetworkThread thread;
    const auto connection = net::result_of(thread.context(), MilterConnection::open(thread, settings, milter));
    if (!connection) return connection.error();
    net::run_to_end(thread.context(), (*connection)->quit());
    return Done{};
}

}  // namespace waypost::submission
