#include "delivery/connection.hpp"

#include <fmt/format.h>

#include <numeric>

namespace waypost::delivery {

using smtp::ClientHandshake;
using smtp::HostFailure;

SmtpConnection::SmtpConnection(asio::io_context& context, std::shared_ptr<const Transport> transport, HostTarget target,
                               smtp::Transcript transcript)
    : transport_(std::move(transport)),
      target_(std::move(target)),
      transcript_(std::move(transcript)),
      stream_(net::Socket(context)) {}

Async<SmtpConnection::Opened> SmtpConnection::open(asio::io_context& context, const Settings& settings,
                                                   std::shared_ptr<const Transport> transport, HostTarget target,
                                                   smtp::Transcript transcript,
                                                   std::optional<smtp::ClientCredentials> login, bool drops_ehlo,
                                                   std::stop_token abandoned) {
    using enum HostFailure::HangUp;
    bool skip_ehlo = false;
    const bool upgrades = target.requirement && transport->tls == TlsPolicy::opportunistic;
    for (TlsPolicy tls = upgrades ? TlsPolicy::required : transport->tls;; tls = TlsPolicy::none) {
        auto connection = std::make_unique<SmtpConnection>(context, transport, target, transcript);
        ClientHandshake handshake(transport->ehlo_name.empty() ? settings.hostname : transport->ehlo_name,
                                  transport->type == DeliveryType::lmtp, tls);
        if (skip_ehlo) handshake.skip_ehlo();
        if (login) handshake.log_in_as(*login);
        if (login) connection->secrets_ = {login->secret};
        const std::stop_callback on_abandon(abandoned, [own = connection.get()] { own->interrupt(); });
        auto failure = co_await connection->start(settings, tls, std::move(handshake));
        if (!failure) co_return connection;
        if (target.requirement && failure->cause == Cause::tls_failed)
            failure->text += " (by " + target.requirement->by + ')';
        connection->note("failed " + failure->text);
        if (abandoned.stop_requested()) co_return *failure;
        if (failure->awaits_quit) co_await connection->quit(1s);
        skip_ehlo = failure->hang_up == after_refusing_ehlo || (failure->hang_up == at_ehlo && drops_ehlo);
        if (!skip_ehlo && (failure->cause != Cause::tls_failed || tls != TlsPolicy::opportunistic)) co_return *failure;
    }
}

// Never falls back to another source address, since the host may authorise this server by its address.
Async<Result<Done>> SmtpConnection::connect() {
    stream_.expires_after(transport_->timeouts.connect);
    const auto& sources = transport_->source_addresses;
    if (sources.empty()) co_return co_await stream_.connect(target_.endpoint);
    const auto source = std::ranges::find(sources, net::address_of(target_.endpoint).is_v4(), &Ip::is_v4);
    if (source == sources.end()) co_return Error{"`source_address` has no address of that family"};
    co_return co_await stream_.connect(target_.endpoint, *source);
}

Async<std::optional<HostFailure>> SmtpConnection::start(const Settings& settings, TlsPolicy tls,
                                                        ClientHandshake handshake) {
    note("connecting to " + label());
    if (const auto connected = co_await connect(); !connected)
        co_return HostFailure{Cause::connect_failed, "at connect: " + connected.error().text};
    if (tls == TlsPolicy::implicit)
        if (auto failure = co_await secure(settings, tls)) co_return failure;

    for (ClientHandshake::Step step = ClientHandshake::Send{};;) {
        if (const auto* send = std::get_if<ClientHandshake::Send>(&step)) {
            if (!send->hidden.empty()) secrets_.insert(secrets_.begin(), send->hidden);
            auto reply = co_await exchange(send->command, transport_->timeouts.command);
            if (reply && reply->code >= 400)
                for (auto& line : reply->lines) line = without_secrets(line);
            step = reply ? handshake.on_reply(*reply) : handshake.on_no_reply(without_secrets(reply.error().text));
        } else if (std::holds_alternative<ClientHandshake::StartTls>(step)) {
            if (auto failure = co_await secure(settings, tls)) co_return failure;
            step = handshake.secured();
        } else if (auto* failure = std::get_if<HostFailure>(&step)) {
            if (stream_.timed_out()) failure->hang_up = HostFailure::HangUp::other;
            co_return *failure;
        } else {
            capabilities_ = handshake.capabilities();
            capabilities_.peer = transport_->is_peer();
            secrets_.clear();
            stream_.remember_tls_session();
            co_return std::nullopt;
        }
    }
}

Async<std::optional<HostFailure>> SmtpConnection::secure(const Settings& settings, TlsPolicy tls) {
    stream_.expires_after(transport_->timeouts.connect);
    auto check = target_.requirement ? target_.requirement->check : std::nullopt;
    const auto by = check ? ", verified by " + target_.requirement->by : "";
    if (!check && !transport_->tls_names.empty()) check = {transport_->tls_names};
    // Where plain text is acceptable, an old TLS version is still better (RFC 7435 section 3).
    const net::TlsOptions options{
        .oldest = transport_->tls_min.value_or(tls == TlsPolicy::opportunistic ? TlsVersion::v1_0 : TlsVersion::v1_2),
        .ciphers = transport_->tls_ciphers};
    const auto done = co_await stream_.connect_tls(settings.tls_for(*transport_), target_.host, check, options);
    if (!done) co_return HostFailure{Cause::tls_failed, "at the TLS handshake: " + done.error().text};
    note("TLS is on: " + stream_.tls_description() + by);
    co_return std::nullopt;
}

std::string SmtpConnection::without_secrets(std::string_view line) const {
    return std::accumulate(secrets_.begin(), secrets_.end(), std::string(line), with_secret_hidden);
}

Async<Result<smtp::Reply>> SmtpConnection::exchange(std::string_view commands, Duration timeout) {
    const auto transcribe = [this](smtp::Direction direction, std::string_view lines) {
        const auto hidden = secrets_.empty() ? "" : without_secrets(lines);
        for (auto rest = secrets_.empty() ? lines : hidden; !rest.empty(); rest = split_once(rest, '\n').second)
            transcript_(direction, trim(split_once(rest, '\n').first));
    };
    stream_.expires_after(timeout);
    if (!commands.empty()) {
        transcribe(smtp::Direction::sent, commands);
        if (const auto written = co_await stream_.write(commands); !written) co_return written.error();
    }
    for (;;) {
        auto input = stream_.input();
        auto taken = smtp::take_reply(input);
        if (!taken) co_return taken.error();
        if (auto& reply = *taken) {
            transcribe(smtp::Direction::received, stream_.input().substr(0, stream_.input().size() - input.size()));
            stream_.keep_last(input.size());
            co_return std::move(*reply);
        }
        if (const auto read = co_await stream_.read_more(); !read) co_return read.error();
    }
}

Async<Result<Done>> SmtpConnection::write_content(std::string_view bytes) {
    stream_.expires_after(transport_->timeouts.data_block);
    return stream_.write(bytes);
}

Async<Result<std::string>> SmtpConnection::read_bytes(std::size_t count) {
    while (stream_.input().size() < count)
        if (const auto read = co_await stream_.read_more(); !read) co_return read.error();
    std::string bytes(stream_.input().substr(0, count));
    stream_.keep_last(stream_.input().size() - count);
    co_return bytes;
}

Async<> SmtpConnection::quit(Duration timeout) {
    if (co_await exchange("QUIT\r\n", timeout)) co_await stream_.close_gracefully();
    note("closed");
}

}  // namespace waypost::delivery
