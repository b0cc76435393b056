// One SMTP or LMTP connection to a next hop. It does the I/O for the state machines in lib/smtp/.
#pragma once

#include <stop_token>

#include "delivery/host_finder.hpp"
#include "lib/net/stream.hpp"
#include "lib/smtp/client_handshake.hpp"
#include "lib/smtp/transcript.hpp"

namespace waypost::delivery {

class SmtpConnection {
public:
    using Opened = Result<std::unique_ptr<SmtpConnection>, smtp::HostFailure>;

    // Returns a connection that is ready for MAIL. If opportunistic TLS fails, reconnects in plain text. If the host
    // refuses EHLO and hangs up, reconnects with HELO; with `drops_ehlo`, also if it hangs up without a reply.
    static Async<Opened> open(asio::io_context& context, const Settings& settings,
                              std::shared_ptr<const Transport> transport, HostTarget target,
                              smtp::Transcript transcript, std::optional<smtp::ClientCredentials> login = {},
                              bool drops_ehlo = false, std::stop_token abandoned = {});

    SmtpConnection(asio::io_context& context, std::shared_ptr<const Transport> transport, HostTarget target,
                   smtp::Transcript transcript);

    // Sends the commands, if there are any, and reads one reply.
    Async<Result<smtp::Reply>> exchange(std::string_view commands, Duration timeout);
    Async<Result<Done>> write_content(std::string_view bytes);
    Async<Result<std::string>> read_bytes(std::size_t count);  // within the timeout of the last exchange()
    Async<> quit(Duration timeout = 5s);
    void interrupt() { stream_.expires_after(0ms); }

    const smtp::EhloCapabilities& capabilities() const { return capabilities_; }
    std::string_view tls_version() const { return stream_.tls_version(); }
    const std::string& host() const { return target_.host; }
    const std::string& label() const { return target_.label; }
    const std::optional<TlsRequirement>& requirement() const { return target_.requirement; }
    bool has_unread_input() const { return !trim(stream_.input()).empty(); }
    void note(std::string_view text) const { transcript_(smtp::Direction::note, text); }

private:
    std::string without_secrets(std::string_view line) const;
    Async<std::optional<smtp::HostFailure>> start(const Settings& settings, TlsPolicy tls,
                                                  smtp::ClientHandshake handshake);
    Async<Result<Done>> connect();
    Async<std::optional<smtp::HostFailure>> secure(const Settings& settings, TlsPolicy tls);

    std::shared_ptr<const Transport> transport_;
    HostTarget target_;
    smtp::Transcript transcript_;
    net::Stream stream_;
    smtp::EhloCapabilities capabilities_;
    std::vector<std::string> secrets_;  // to keep out of transcripts and errors during a login
};

}  // namespace waypost::delivery
