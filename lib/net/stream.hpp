// A plain or TLS connection, with an input buffer and one deadline for all operations.
#pragma once

#include "lib/base/text.hpp"
#include "lib/net/asio.hpp"
#include "lib/net/tls.hpp"

namespace waypost::net {

Endpoint tcp_endpoint(const Ip& ip, std::uint16_t port);
Result<Endpoint> unix_endpoint(const std::filesystem::path& path);
Ip address_of(const Endpoint& tcp);

// Failures are worded to follow a host's name: "connection refused", "timed out".
class Stream {
public:
    static constexpr std::size_t idle_buffer = 8_KB, transfer_buffer = 128_KB;

    explicit Stream(Socket socket);
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;

    // Cheap enough to call before every read. A zero timeout cancels the operation in progress.
    void expires_after(Duration timeout);
    bool timed_out() const;

    Async<Result<Done>> connect(Endpoint endpoint, std::optional<Ip> source = {});

    // Both drop buffered plain-text input, which would otherwise be treated as encrypted (RFC 3207 section 6).
    Async<Result<Done>> accept_tls(TlsContext context, TlsOptions options);
    Async<Result<Done>> connect_tls(TlsContext context, std::string host, std::optional<CertificateCheck> check = {},
                                    TlsOptions options = {});
    void remember_tls_session() const;     // call after a read: TLS 1.3 sends its ticket after the handshake
    std::string_view tls_version() const;  // static text; empty in plain text
    std::string tls_description() const;   // version and cipher; empty in plain text

    bool peer_is(const std::string& name) const;  // whether its certificate has exactly this DNS name

    // Appends to input(), which the caller must consume or limit. The buffer grows for a large `max_bytes`.
    Async<Result<Done>> read_more(std::size_t max_bytes = SIZE_MAX);
    std::string_view input() const { return {buffer_.get() + begin_, end_ - begin_}; }
    void keep_last(std::size_t bytes) { begin_ = end_ - bytes; }
    void shrink();  // frees the large buffer after a transfer

    // Call before a read_more() that may wait long: frees the buffer until input arrives.
    Async<Result<Done>> await_input();

    Async<Result<Done>> write(std::string_view bytes);

    // Sends close_notify and drains the input: closing with unread input would reset the connection and lose output.
    Async<> close_gracefully(std::size_t max_discarded = SIZE_MAX);

private:
    struct State;

    void make_room(std::size_t wanted);
    void resize_buffer(std::size_t capacity);
    void begin_tls(const TlsContext& context);
    Async<Result<Done>> run_tls(std::function<int(ssl_st*)> call);
    Result<Done> to_result(const ErrorCode& error) const;

    std::shared_ptr<State> state_;  // the deadline's timer may outlive the stream
    std::unique_ptr<char[]> buffer_;
    std::size_t capacity_ = 0, begin_ = 0, end_ = 0;
};

}  // namespace waypost::net
