#include "receive/smtp_session.hpp"

#include "lib/base/log.hpp"
#include "lib/base/memory_budget.hpp"
#include "lib/mailauth/reverse_name.hpp"
#include "lib/model/ids.hpp"
#include "lib/net/proxy_header.hpp"
#include "lib/net/run_lookups.hpp"
#include "lib/smtp/content_check.hpp"
#include "receive/client_policy.hpp"

namespace waypost::receive {
namespace {

using smtp::ServerSession;

constexpr Duration closing_timeout = 2s;  // for a client to read the last replies of a session
constexpr Duration proxy_timeout = 5s, failed_login_delay = 1s, reverse_lookup_timeout = 5s;

// Commands are parsed in pieces of this size, so that replies to a client that does not read cannot pile up.
constexpr std::size_t command_chunk = 2 * smtp::longest_command, max_unsent = 16_KB;

constexpr std::size_t recipients_without_lease = 20;
const Status not_a_peer{554, "5.7.1", "The certificate names no server of this organisation"};

}  // namespace

class SmtpSession : public std::enable_shared_from_this<SmtpSession> {
public:
    SmtpSession(net::Socket socket, net::NetworkThread& thread, const Ip& client, HostPort address, SmtpServer& server)
        : server_(server),
          thread_(thread),
          stream_(std::move(socket)),
          address_(std::move(address)),
          client_(server.pipeline_.rate_limiter(), client),
          authentication_(server.pipeline_.open_authentication(thread)) {}

    Async<> run() {
        if (!refresh() || (any_contains(listener_->proxies, settings_.client) && !co_await read_proxy_header()))
            co_return;
        transcript_ = server_.protocol_trace_.open(
            {.listener = settings_.listener, .client_ip = settings_.client.text()}, listener_->protocol_log);
        const auto denied = client_.check_connection();
        auto refusal =
            denied ? denied->status
                   : server_.sessions_.enter(this, {settings_.client, settings_.trusted, client_.max_connections()},
                                             settings_.limits.connections, terminator());
        const bool implicit_tls = settings_.tls == smtp::ListenerTls::implicit;
        log::debug(log::receive, "{} connected to listener {}, {}", settings_.client.text(), settings_.listener,
                   settings_.trusted ? "and may relay" : "as a stranger");
        std::string refused_by;
        if (!refusal && !listener_->for_peers)
            if (auto ruled = co_await check_client())
                std::tie(refusal, refused_by) = std::tie(ruled->status, ruled->by);
        bool graceful = false;
        if (refusal && !listener_->for_peers) record_refusal({}, {}, refusal->line(), refused_by);
        // A refused client counts against no connection limit, so its handshake gets a short timeout.
        if (!implicit_tls || co_await start_tls(refusal ? 2s : listener_->for_peers ? 10s : 60s)) {
            if (listener_->for_peers) {  // a server that refuses mail still answers its peers' requests
                mail_refusal_ =
                    std::exchange(refusal, settings_.peer.empty() ? std::optional(not_a_peer) : std::nullopt);
                if (refusal) record_refusal({}, {}, refusal->line());
            }
            if (refusal) {
                transcript_(smtp::Direction::sent, refusal->line());
                output_ = refusal->line() + "\r\n";
            } else {
                session_.emplace(settings_, transcript_);
                if (implicit_tls) session_->secured(stream_.tls_description());
            }
            graceful = (refusal || co_await command_loop()) && co_await flush();
            // Close at once, so that clients refused for lack of room cannot hold descriptors by hanging up slowly.
            if (refusal && refusal->code == 421 && !implicit_tls) graceful = false;
        }
        co_await discard();
        transcript_(smtp::Direction::note, "closed");
        server_.sessions_.leave(this);
        if (milters_) co_await milters_->quit();
        if (graceful) co_await stream_.close_gracefully();
    }

private:
    bool has_rules() const { return rules_ && rules_->is_active(); }
    bool is_stranger() const { return !settings_.trusted && !listener_->for_peers; }

    Async<Refusal> check_client() {
        auto& facts = rules_.emplace(thread_, server_.rules_, receive_settings_->dns).facts;
        facts.client = settings_.client;
        facts.may_log_in = listener_->auth != smtp::ListenerAuth::none;
        facts.talked_early = is_stranger() && listener_->greeting_delay > 0ms && co_await is_early_talker();
        if (facts.talked_early && !rules_->tests_early_talking(settings_))
            co_return PolicyReply{{554, "5.5.0", "Commands were sent before the greeting"}};
        co_return co_await rules_->check_client(settings_);
    }

    // A client must wait for the greeting (RFC 5321 section 4.3.1), and spam programs seldom do.
    Async<bool> is_early_talker() {
        stream_.expires_after(listener_->greeting_delay);
        waiting_ = true;
        const auto read = co_await stream_.read_more();
        waiting_ = false;
        co_return static_cast<bool>(read);
    }

    Async<bool> read_proxy_header() {
        stream_.expires_after(proxy_timeout);
        auto header = net::parse_proxy_header("");
        while (header && header->missing > 0) {
            const auto read = co_await stream_.read_more(header->missing);
            if (!read && stream_.input().empty() && !stream_.timed_out()) co_return false;  // a health check
            header = read ? net::parse_proxy_header(stream_.input()) : read.error();
        }
        if (!header) {
            record_refusal({}, {}, "the PROXY header is missing or bad: " + header.error().text);
            co_return false;
        }
        stream_.keep_last(0);
        client_.set_proxied_address(header->client);
        identify();
        co_return true;
    }

    // Returns whether the final reply can still be sent to the client.
    Async<bool> command_loop() {
        while (!abandoned_) {
            if (final_reply_ && (urgent_ || !session_->in_transaction()))
                session_->close(*std::exchange(final_reply_, std::nullopt));
            if (!session_->in_transaction()) refresh();
            if (listener_->for_peers && settings_.peer.empty()) {  // a reload has removed the peer
                session_->close(not_a_peer);
                co_return true;
            }
            auto input = stream_.input().substr(0, session_->in_content() ? SIZE_MAX : command_chunk);
            const auto held_back = stream_.input().size() - input.size();
            auto action = session_->next(input);
            stream_.keep_last(input.size() + held_back);
            if (session_->output().size() > max_unsent && !co_await send_replies()) co_return false;

            if (std::holds_alternative<ServerSession::ReadMore>(action)) {
                if (held_back == 0 && !co_await read_more()) co_return false;
            } else if (const auto* content = std::get_if<ServerSession::Content>(&action)) {
                start_transfer();
                if (store(content->bytes)) co_await spill();
            } else if (const auto* login = std::get_if<ServerSession::CheckLogin>(&action)) {
                checking_ = true;
                answer(co_await log_in(login->credentials));
            } else if (std::holds_alternative<ServerSession::CheckSender>(action)) {
                checking_ = true;
                answer(co_await check_sender());
            } else if (const auto* check = std::get_if<ServerSession::CheckRecipient>(&action)) {
                checking_ = true;
                answer(co_await admit(*check->address));
            } else if (std::holds_alternative<ServerSession::Commit>(action)) {
                answer(co_await commit());
            } else if (const auto* request = std::get_if<ServerSession::PeerRequest>(&action)) {
                answer({co_await answer_peer(*request)});
            } else if (std::holds_alternative<ServerSession::Discard>(action)) {
                co_await discard();
            } else if (auto* refused = std::get_if<ServerSession::Refused>(&action)) {
                if (refused->status == smtp::too_large(settings_.limits) && !listener_->for_peers)
                    refused->by = client_.limits().size_limited_by();
                record_refusal(refused->message, std::move(refused->recipients), refused->status.line(), refused->by);
            } else if (std::holds_alternative<ServerSession::StartTls>(action)) {
                if (!co_await send_replies() || !co_await start_tls(1min)) co_return false;
                session_->secured(stream_.tls_description());
            } else {
                co_return true;
            }
        }
        co_return false;
    }

    // A reload applies from the next message on. A session whose listener was removed keeps that listener's settings.
    bool refresh() {
        auto current = server_.settings_();
        if (current == receive_settings_) return true;
        receive_settings_ = std::move(current);
        submission_settings_ = server_.pipeline_.settings();
        const auto& listeners = receive_settings_->listeners;
        auto listener = std::ranges::find(listeners, address_, &ListenerConfig::address);
        if (listener == listeners.end())
            listener = std::ranges::find(listeners, settings_.listener, &ListenerConfig::name);
        if (listener == listeners.end() && !listener_) return false;
        if (listener != listeners.end()) listener_ = {receive_settings_, &*listener};
        identify();
        return true;
    }

    void identify() {
        settings_ = client_.identify(*submission_settings_, *listener_);
        settings_.client_name = client_name_.value_or("");
        if (!listener_->for_peers)
            milters_ = server_.pipeline_.open_milters(thread_, submission_settings_, settings_, address_);
        if (receive_settings_->certificate) certificate_ = receive_settings_->certificate;
        if (listener_->for_peers) {
            certificate_ = receive_settings_->peer_certificate;
            for (const auto& name : receive_settings_->peers)
                if (stream_.peer_is(name)) settings_.peer = name;
        }
        if (session_) session_->reconfigure(settings_);
    }

    Async<Status> answer_peer(const ServerSession::PeerRequest& request) {
        server_.sessions_.leave(this);  // a drain waits for every session, and this request may be the drain
        mail_refusal_ = {421, "4.7.0", "Mail needs a connection of its own"};
        const PeerService::Write write = [this](std::string_view piece) {
            return net::start(thread_.context(), send_piece(piece)).get();
        };
        Status status;
        const auto done = co_await net::run_in(server_.peers_.pool_for(request.verb),
                                               [&] { status = server_.peers_.answer(settings_.peer, request, write); });
        co_return done ? status : Status{451, "4.3.0", printable(done.error().text, 400)};
    }

    Async<bool> send_piece(std::string_view piece) {
        session_->output() += fmt::format("350 {}\r\n{}", piece.size(), piece);
        co_return co_await send_replies();
    }

    Async<bool> send_replies() {
        stream_.expires_after(urgent_ ? closing_timeout : settings_.limits.command_timeout);
        replying_ = true;
        const auto written = co_await stream_.write(session_->output());
        replying_ = false;
        session_->output().clear();
        deadline_ = Steady::now() + settings_.limits.command_timeout;
        co_return static_cast<bool>(written);
    }

    Async<bool> read_more() {
        const auto& limits = settings_.limits;
        if (!session_->output().empty() && !co_await send_replies()) co_return false;
        if (final_reply_ && (urgent_ || !session_->in_transaction())) co_return true;
        const bool has_room = lease_transfer_memory();
        if (!has_room) stream_.shrink();
        if (!has_room && body_ && !lease_body_memory()) {
            co_await spill();
            if (body_) body_->free_buffer();
            content_memory_.resize(0);
            if (urgent_) co_return true;
        }

        // The command timeout runs from the last reply, so a trickle of bytes cannot hold a session for ever.
        const auto now = Steady::now();
        const bool transferring = session_->in_content();
        if (transferring) deadline_ = now + limits.command_timeout;
        if (!transferring && !session_->in_transaction()) transfer_deadline_.reset();
        if (transferring) start_transfer();
        const auto left = ceil<Duration>(std::min(deadline_, transfer_deadline_.value_or(deadline_)) - now);
        if (left > 0ms) {
            stream_.expires_after(left);
            waiting_ = true;
            Result<Done> read = Done{};
            if (body_ && !has_room) read = co_await stream_.await_input();
            if (read) read = co_await stream_.read_more(has_room ? SIZE_MAX : net::Stream::idle_buffer);
            waiting_ = false;
            if (read || (final_reply_ && stream_.timed_out() && Steady::now() < deadline_)) co_return true;
            if (!stream_.timed_out()) co_return false;
        }
        session_->time_out();
        co_return true;
    }

    // After the first read, content is read in large pieces and kept in memory only while the memory budget has room.
    bool lease_transfer_memory() {
        const bool wanted = body_ || (session_->in_content() && listener_->for_peers);
        if (!wanted) content_memory_.resize(0);
        return wanted && content_memory_.try_resize((body_ ? body_->memory() : 0) + (2 * net::Stream::transfer_buffer));
    }

    bool lease_body_memory() {
        const std::size_t unleased = body_->is_large() ? 1_KB : net::Stream::idle_buffer;
        return content_memory_.try_resize(body_->memory() - std::min(body_->memory(), unleased));
    }

    void start_transfer() {
        if (!transfer_deadline_) transfer_deadline_ = Steady::now() + settings_.limits.transfer_timeout;
    }

    Async<bool> flush() {
        const auto& output = session_ ? session_->output() : output_;
        stream_.expires_after(closing_timeout);
        co_return static_cast<bool>(co_await stream_.write(output));
    }

    Async<bool> start_tls(Duration timeout) {
        stream_.expires_after(std::min(settings_.limits.command_timeout, timeout));
        waiting_ = true;
        const auto done = co_await stream_.accept_tls(certificate_->current(), listener_->tls_options);
        waiting_ = false;
        const auto outcome =
            done ? "TLS is on: " + stream_.tls_description() : "the TLS handshake failed: " + done.error().text;
        transcript_(smtp::Direction::note, outcome);
        if (!done) record_refusal({}, {}, outcome);
        if (done && listener_->for_peers) identify();
        deadline_ = Steady::now() + settings_.limits.command_timeout;
        co_return static_cast<bool>(done);
    }

    void answer(PolicyReply decision) {
        checking_ = false;
        session_->answer(decision.status, std::move(decision.by));
    }

    Async<PolicyReply> log_in(const smtp::Credentials& credentials) {
        auto checked = co_await server_.logins_.check(receive_settings_->auth, settings_.client, credentials);
        if (checked && !server_.sessions_.log_in(this, checked->names))
            checked = PolicyReply{{535, "5.7.1", "An administrator has blocked this login"}, "login " + checked->login};
        if (!checked) {
            co_await asio::steady_timer(thread_.context(), failed_login_delay).async_wait(net::as_values);
            co_return checked.error();
        }
        client_.set_identity(std::move(*checked));
        identify();
        co_return PolicyReply{{235, "2.7.0", "Logged in"}};
    }

    Async<PolicyReply> check_sender() {
        if (mail_refusal_) co_return PolicyReply{*mail_refusal_};
        const auto origin = settings_.user.empty() ? settings_.client.text() : settings_.user;
        if (auto refusal = server_.pipeline_.check_capacity(origin)) co_return *refusal;
        if (listener_->for_peers) {
            auto transit = admit_transit(session_->message(), *server_.peers_.paths(), wall_clock());
            if (!transit) co_return PolicyReply{transit.error()};
            transit_ = std::move(*transit);
        }
        if (server_.pipeline_.pressure().treatment_of(origin) == submission::BackPressure::Treatment::slow)
            co_await asio::steady_timer(thread_.context(), submission_settings_->back_pressure.delay)
                .async_wait(net::as_values);
        if (!settings_.user.empty())
            if (auto refusal = co_await server_.logins_.recheck(server_.settings_(), client_.identity()))
                co_return *refusal;
        if (auto refusal = client_.limits().check_sender(session_->message().sender)) co_return *refusal;
        if (rules_) {
            auto& facts = rules_->facts;
            facts.greeting = session_->greeting();
            facts.has_tls = !session_->tls().empty();
            facts.talked_early |= session_->talked_early();
            facts.sender_lacked_domain = session_->sender_lacked_domain();
            if (auto refusal = co_await rules_->check_sender(session_->message(), session_->tls())) co_return *refusal;
        }
        if (auto refusal = client_.limits().count_message()) co_return *refusal;
        const auto use = is_stranger() ? MemoryUse::strangers : MemoryUse::trusted_clients;
        content_memory_ = MemoryLease(use);
        recipient_memory_ = MemoryLease(use);
        if (is_stranger() && !client_name_) co_await look_up_client_name();
        if (is_stranger())
            authentication_.begin(*submission_settings_, *listener_, settings_.client, session_->message().sender,
                                  session_->greeting());
        if (milters_) {
            id_ = new_message_id();
            if (auto refusal = co_await milters_->begin(session_->message(), id_, session_->greeting()))
                co_return *refusal;
        }
        co_return PolicyReply{{250, "2.1.0", "Sender OK"}};
    }

    Async<> look_up_client_name() {
        net::DnsLookups dns;
        co_await net::run_lookups(
            thread_.resolver(receive_settings_->dns), dns, [&] { client_name_ = reverse_name(dns, settings_.client); },
            reverse_lookup_timeout);
        identify();
    }

    Async<PolicyReply> admit(const Address& recipient) {
        // The client sends the rest in another transaction (RFC 5321 section 4.5.3.1.10).
        const auto count = session_->recipients().size();
        if (count > recipients_without_lease && !recipient_memory_.try_resize(count * 1_KB))
            co_return PolicyReply{{452, "4.5.3", "Too many recipients just now"}, "the memory budget is used up"};
        if (transit_) co_return PolicyReply{{250, "2.1.5", "Recipient OK"}};
        if (auto refusal = client_.limits().check_recipient(recipient)) co_return *refusal;
        Recipient marked{recipient};
        if (has_rules()) {
            rules_->facts.recipient_lacked_domain = session_->recipient_lacked_domain();
            if (auto refusal = co_await rules_->check_recipient(session_->message(), marked)) co_return *refusal;
        }
        if (is_stranger() && !(has_rules() && rules_->is_accepted()))
            if (auto refusal = co_await authentication_.check_recipient(recipient)) co_return *refusal;
        auto decision = co_await server_.recipients_.check(thread_, session_->message(), marked);
        if (is_stranger() && decision.status.enhanced == "5.7.2") {  // a restricted group needs a proven sender
            if (auto failure = co_await authentication_.query_spf()) co_return *failure;
            Message message = session_->message();
            message.sender_proof = authentication_.proof();
            decision = co_await server_.recipients_.check(thread_, message, marked);
        }
        if (decision.status.ok() && has_rules())
            if (auto refusal = co_await rules_->ask_services(session_->message(), marked)) co_return *refusal;
        if (decision.status.ok()) decision = client_.limits().count_recipients(1).value_or(std::move(decision));
        if (decision.status.ok() && milters_)
            decision = (co_await milters_->add_recipient(recipient)).value_or(decision);
        if (decision.status.ok() && has_rules()) rules_->keep(marked);
        co_return decision;
    }

    // Returns whether to spill. After a write error the content is read and dropped, and refused at its end.
    bool store(std::string_view content) {
        if (!storage_error_.empty()) return false;
        if (!body_) body_ = std::make_shared<storage::BodyWriter>(server_.bodies_.folder());
        body_->append(content);
        return body_->wants_spill();
    }

    Async<> spill() {
        const auto spilled = co_await net::run_in(server_.bodies_.threads(), [this] { body_->spill(); });
        if (spilled) co_return;
        storage_error_ = spilled.error().text;
        std::ignore = co_await net::run_in(server_.bodies_.threads(), [this] { body_.reset(); });
    }

    submission::MailSource source() const {
        using enum submission::MailSource;
        if (listener_->for_peers) return peer;
        return !settings_.trusted ? stranger : settings_.user.empty() ? trusted_host : login;
    }

    Async<PolicyReply> commit() {
        if (!settings_.user.empty())
            if (auto refusal = co_await server_.logins_.recheck(server_.settings_(), client_.identity()))
                co_return *refusal;
        if (urgent_ && milters_) co_return PolicyReply{*final_reply_};
        store("");
        submission::SubmitRequest mail{
            .source = source(),
            .settings = submission_settings_,
            .solution = session_->submission(milters_ ? id_ : new_message_id(), wall_clock()),
            .body = body_,
            .body_error = storage_error_,
            .has_long_line = session_->has_long_line(),
            .limits = &client_.limits(),
            .authentication = is_stranger() && listener_->verify_senders ? &authentication_ : nullptr,
            .milters = milters_.get(),
            .rules = has_rules() ? &*rules_ : nullptr};
        mail.solution.message.tls = stream_.tls_version();
        if (is_stranger()) mail.solution.message.sender_proof = authentication_.proof();
        if (transit_) {
            mail.accept_records.transfer = transfer_key(*transit_, mail.solution.recipients);
            resume_transit(mail.solution, *transit_, settings_.peer, mail.steps);
        } else {
            mail.client = client_.client_record(&*session_);
        }
        checking_ = mail.authentication != nullptr || mail.milters != nullptr || mail.rules != nullptr;
        mail.after_checks = [this] {
            return std::exchange(checking_, false) && urgent_ ? Refusal(PolicyReply{*final_reply_}) : std::nullopt;
        };
        const auto accepted = co_await server_.pipeline_.submit(mail);
        if (!accepted) co_return accepted.error();
        co_return PolicyReply{
            {250, "2.0.0", "Queued as " + accepted->id + (transit_ ? " on " + receive_settings_->server : "")}};
    }

    Async<> discard() {
        if (body_ && body_->is_large())
            std::ignore = co_await net::run_in(server_.bodies_.threads(), [this] { body_.reset(); });
        body_.reset();
        storage_error_.clear();
        if (session_ && session_->in_transaction()) co_return;
        transfer_deadline_.reset();
        recipient_memory_.resize(0);
    }

    void record_refusal(const Message& message, std::vector<std::string> recipients, std::string_view reason,
                        std::string_view by = {}) const {
        const auto detail = fmt::format("{} (listener {}){}{}", reason, settings_.listener, by.empty() ? "" : "; ", by);
        auto event = event_for(message, {EventKind::reject, std::move(recipients), detail}, "", wall_clock());
        event.client_ip = settings_.client.text();
        event.listener = settings_.listener;
        event.user = client_.identity().login;
        event.trusted = settings_.trusted;
        event.from_peer = listener_->for_peers;
        auto seen = client_.client_record(session_ ? &*session_ : nullptr);
        seen.refusals = 1;
        seen.last_refusal = printable(fmt::format("{}{}{}", reason, by.empty() ? "" : "; ", by), 500);
        if (!message.sender.is_null()) seen.senders = {message.sender.text()};
        server_.pipeline_.record_refusal(std::move(event), std::move(seen));
    }

    SessionRegistry::Terminate terminator() {
        return [weak = weak_from_this(), &thread = thread_](const Status& reply, SessionRegistry::When when) {
            asio::post(thread.context(), [weak, reply, when] {
                if (const auto self = weak.lock()) self->terminate(reply, when == SessionRegistry::When::at_once);
            });
        };
    }

    // Interrupts socket I/O and waits for a milter, LDAP or a callout, but never a commit, which still gets its reply.
    void terminate(const Status& reply, bool urgent) {
        final_reply_ = reply;
        urgent_ |= urgent;
        if (waiting_ && (urgent_ || !session_ || !session_->in_transaction())) stream_.expires_after(0ms);
        if (replying_ && urgent_) stream_.expires_after(closing_timeout);
        if (checking_ && urgent_ && !std::exchange(abandoned_, true))
            net::spawn(thread_.context(), send_final_reply(shared_from_this(), reply));
    }

    // Runs while the command loop waits for a milter, LDAP or a callout. That loop then exits without using the stream.
    static Async<> send_final_reply(std::shared_ptr<SmtpSession> self, Status reply) {
        self->transcript_(smtp::Direction::sent, reply.line());
        const auto replies = std::exchange(self->session_->output(), {}) + reply.line() + "\r\n";
        self->stream_.expires_after(closing_timeout);
        if (co_await self->stream_.write(replies)) co_await self->stream_.close_gracefully();
    }

    SmtpServer& server_;
    net::NetworkThread& thread_;
    net::Stream stream_;
    HostPort address_;

    std::shared_ptr<const Settings> receive_settings_;
    std::shared_ptr<const submission::Settings> submission_settings_;
    std::shared_ptr<const ListenerConfig> listener_;
    std::shared_ptr<net::RenewingTls> certificate_;
    ClientPolicy client_;
    submission::SenderAuthentication authentication_;
    smtp::SessionSettings settings_;
    std::optional<SessionRules> rules_;  // not for a peer

    smtp::Transcript transcript_;
    std::optional<ServerSession> session_;
    std::string output_;                            // used if there is no session_
    std::unique_ptr<submission::Milters> milters_;  // null if none applies
    std::string id_;                                // of the message; assigned at MAIL if there are milters
    std::shared_ptr<storage::BodyWriter> body_;
    std::string storage_error_;
    MemoryLease content_memory_{MemoryUse::trusted_clients}, recipient_memory_{MemoryUse::trusted_clients};
    std::optional<std::string> client_name_;  // once it has been looked up

    Steady::time_point deadline_;
    std::optional<Steady::time_point> transfer_deadline_;
    std::optional<routing::TransitMetadata> transit_;  // of a peer's message
    std::optional<Status> final_reply_, mail_refusal_;
    bool urgent_ = false, abandoned_ = false;
    bool waiting_ = false, replying_ = false, checking_ = false;  // what terminate() has to interrupt
};

Async<> SmtpServer::serve(net::Socket socket, net::NetworkThread& thread, HostPort listener_address) {
    net::ErrorCode gone;
    const auto peer = socket.remote_endpoint(gone);
    if (gone) co_return;
    const auto session = std::make_shared<SmtpSession>(std::move(socket), thread, net::address_of(peer),
                                                       std::move(listener_address), *this);
    co_await session->run();
}

}  // namespace waypost::receive
