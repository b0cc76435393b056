// Serves SMTP clients: does the I/O for smtp::ServerSession, checks each command, and submits each message.
#pragma once

#include "lib/smtp/protocol_trace.hpp"
#include "receive/logins.hpp"
#include "receive/peer_mail.hpp"
#include "receive/recipient_verifier.hpp"
#include "receive/session_registry.hpp"
#include "receive/session_rules.hpp"
#include "submission/pipeline.hpp"

namespace waypost::receive {

class SmtpServer {
public:
    SmtpServer(Latest<Settings> settings, SessionRegistry& sessions, submission::Pipeline& pipeline,
               storage::BodyFiles& bodies, RecipientVerifier recipients, RuleServices rules, LoginChecker& logins,
               PeerService& peers, smtp::ProtocolTrace& protocol_trace)
        : settings_(std::move(settings)),
          sessions_(sessions),
          pipeline_(pipeline),
          bodies_(bodies),
          recipients_(std::move(recipients)),
          rules_(std::move(rules)),
          logins_(logins),
          peers_(peers),
          protocol_trace_(protocol_trace) {}

    // Runs a session on the socket's thread until the connection ends.
    Async<> serve(net::Socket socket, net::NetworkThread& thread, HostPort listener_address);

private:
    friend class SmtpSession;

    Latest<Settings> settings_;
    SessionRegistry& sessions_;
    submission::Pipeline& pipeline_;
    storage::BodyFiles& bodies_;
    RecipientVerifier recipients_;
    RuleServices rules_;
    LoginChecker& logins_;
    PeerService& peers_;
    smtp::ProtocolTrace& protocol_trace_;
};

}  // namespace waypost::receive
