#include "lib/net/stream.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/write.hpp>
#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include "lib/net/openssl.hpp"
#include "lib/net/socket_bio.hpp"

namespace waypost::net {
namespace {

std::string tls_failure(unsigned long error) {
    if (ERR_GET_REASON(error) == SSL_R_WRONG_VERSION_NUMBER) return "the other side speaks plain text, not TLS";
    const char* reason = ERR_reason_error_string(error);
    return reason != nullptr ? reason : "TLS error";
}

}  // namespace

Endpoint tcp_endpoint(const Ip& ip, std::uint16_t port) {
    const asio::ip::address_v6 address(ip.bytes);
    if (ip.is_v4()) return asio::ip::tcp::endpoint(make_address_v4(asio::ip::v4_mapped, address), port);
    return asio::ip::tcp::endpoint(address, port);
}

Result<Endpoint> unix_endpoint(const std::filesystem::path& path) {
    if (path.native().size() >= sizeof(sockaddr_un::sun_path)) return Error{"the path is too long for a socket"};
    return Endpoint(asio::local::stream_protocol::endpoint(path.native()));
}

Ip address_of(const Endpoint& tcp) {
    asio::ip::tcp::endpoint endpoint;
    std::memcpy(endpoint.data(), tcp.data(), std::min(tcp.size(), endpoint.capacity()));
    const auto address = endpoint.address();
    return {(address.is_v4() ? make_address_v6(asio::ip::v4_mapped, address.to_v4()) : address.to_v6()).to_bytes()};
}

struct Stream::State : std::enable_shared_from_this<State> {
    explicit State(Socket connection) : socket(std::move(connection)), timer(socket.get_executor()) {}

    // Extending the deadline only sets a variable. When the timer fires too early, on_timer() sets it again.
    void set_timer(Steady::time_point when) {
        timer_expiry = when;
        timer.expires_at(when);
        timer.async_wait([weak = weak_from_this()](const ErrorCode& cancelled) {
            if (const auto state = weak.lock(); state && !cancelled) state->on_timer();
        });
    }

    void on_timer() {
        const auto now = Steady::now();
        if (now < deadline) return set_timer(deadline);
        expired = true;
        ErrorCode ignored;
        socket.cancel(ignored);
        set_timer(now + 100ms);  // cancel() misses a composed operation that is between two steps
    }

    void disable_nagle() {
        ErrorCode not_tcp;
        socket.set_option(asio::ip::tcp::no_delay(true), not_tcp);
    }

    Socket socket;
    int descriptor = -1;  // for `tls`
    Owned<SSL> tls{nullptr, SSL_free};
    TlsContext client;
    std::string peer;  // the key in the TLS session cache
    asio::steady_timer timer;
    Steady::time_point deadline, timer_expiry = Steady::time_point::max();
    bool expired = false;
};

Stream::Stream(Socket socket) : state_(std::make_shared<State>(std::move(socket))) {
    if (state_->socket.is_open()) state_->disable_nagle();
}

void Stream::expires_after(Duration timeout) {
    state_->deadline = Steady::now() + timeout;
    state_->expired = false;
    if (state_->deadline < state_->timer_expiry) state_->set_timer(state_->deadline);
}

bool Stream::timed_out() const {
    return state_->expired;
}

Result<Done> Stream::to_result(const ErrorCode& error) const {
    if (!error) return Done{};
    if (timed_out()) return Error{"timed out"};
    if (error == asio::error::eof) return Error{"connection closed"};
    const auto text = error.message();
    return Error{lower(text.substr(0, 1)) + text.substr(1)};
}

Async<Result<Done>> Stream::connect(Endpoint endpoint, std::optional<Ip> source) {
    if (source) {
        const auto own = tcp_endpoint(*source, 0);
        ErrorCode error;
        state_->socket.open(own.protocol(), error);
        if (!error) state_->socket.bind(own, error);
        if (error) co_return Error{fmt::format("source address {}: {}", source->text(), to_result(error).error().text)};
    }
    state_->peer.assign(reinterpret_cast<const char*>(endpoint.data()), endpoint.size());
    const auto [error] = co_await state_->socket.async_connect(endpoint, as_values);
    state_->disable_nagle();
    co_return to_result(error);
}

// OpenSSL uses the socket directly, and frees its buffers between records. Asio's TLS stream always holds 70 KB.
void Stream::begin_tls(const TlsContext& context) {
    keep_last(0);
    state_->descriptor = state_->socket.native_handle();
    state_->tls.reset(SSL_new(context.handle.get()));
    SSL* const ssl = state_->tls.get();
    if (ssl == nullptr) throw std::bad_alloc();
    BIO* const socket = new_socket_bio(state_->descriptor);
    SSL_set_bio(ssl, socket, socket);
    SSL_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS);
    SSL_set_read_ahead(ssl, 1);
}

// Retries an OpenSSL call each time the socket becomes ready, until the call succeeds or fails.
Async<Result<Done>> Stream::run_tls(std::function<int(ssl_st*)> call) {
    SSL* const ssl = state_->tls.get();
    for (bool has_waited = false;; has_waited = true) {
        ERR_clear_error();
        errno = 0;
        const int result = call(ssl), os_error = errno;
        const int ssl_error = SSL_get_error(ssl, result);
        if (ssl_error == SSL_ERROR_WANT_READ || ssl_error == SSL_ERROR_WANT_WRITE) {
            const auto event = ssl_error == SSL_ERROR_WANT_READ ? Socket::wait_read : Socket::wait_write;
            if (const auto [error] = co_await state_->socket.async_wait(event, as_values); error)
                co_return to_result(error);
        } else if (ssl_error == SSL_ERROR_NONE) {
            if (!has_waited) co_await asio::post(state_->socket.get_executor(), awaited);  // yield
            co_return Done{};
        } else if (ssl_error == SSL_ERROR_SSL) {
            co_return Error{tls_failure(ERR_get_error())};
        } else {
            const bool has_cause = ssl_error == SSL_ERROR_SYSCALL && os_error != 0;
            co_return to_result(has_cause ? ErrorCode(os_error, boost::system::system_category()) : asio::error::eof);
        }
    }
}

Async<Result<Done>> Stream::accept_tls(TlsContext context, TlsOptions options) {
    begin_tls(context);
    options.apply_to(state_->tls.get());
    return run_tls(SSL_accept);
}

Async<Result<Done>> Stream::connect_tls(TlsContext context, std::string host, std::optional<CertificateCheck> check,
                                        TlsOptions options) {
    begin_tls(context);
    if (check && !check->names.front().starts_with('.')) host = check->names.front();
    SSL* const ssl = state_->tls.get();
    if (options.oldest != TlsVersion::v1_2 || !options.ciphers.empty()) options.apply_to(ssl);
    state_->peer += options.ciphers;
    if (options.oldest < TlsVersion::v1_2) {
        SSL_set_options(ssl, SSL_OP_LEGACY_SERVER_CONNECT);  // hosts from before RFC 5746
        state_->peer += "old ";                              // so that no stricter connection resumes its session
    }
    SSL_set1_host(ssl, host.c_str());  // a name or an address
    if (!Ip::parse(host)) SSL_set_tlsext_host_name(ssl, host.data());
    if (check) {
        check->apply_to(ssl);  // no session is resumed, since that would skip the check
    } else {
        state_->client = context;
        context.resume(ssl, state_->peer += host);
    }
    auto done = co_await run_tls(SSL_connect);
    const auto verdict = SSL_get_verify_result(ssl);
    if (!done && SSL_get_verify_mode(ssl) != SSL_VERIFY_NONE && verdict != X509_V_OK)
        co_return Error{fmt::format("certificate not accepted: {}", X509_verify_cert_error_string(verdict))};
    co_return done;
}

void Stream::remember_tls_session() const {
    if (state_->client.handle) state_->client.remember(state_->tls.get(), state_->peer);
}

std::string_view Stream::tls_version() const {
    return state_->tls ? SSL_get_version(state_->tls.get()) : "";
}

std::string Stream::tls_description() const {
    if (!state_->tls) return {};
    const SSL* const ssl = state_->tls.get();
    return fmt::format("{} {}", SSL_get_version(ssl), SSL_get_cipher_name(ssl));
}

bool Stream::peer_is(const std::string& name) const {
    return state_->tls && has_exact_name(SSL_get0_peer_certificate(state_->tls.get()), name);
}

void Stream::resize_buffer(std::size_t capacity) {
    auto resized = std::make_unique_for_overwrite<char[]>(capacity);
    std::ranges::copy(input(), resized.get());
    buffer_ = std::move(resized);
    capacity_ = capacity;
    end_ -= std::exchange(begin_, 0);
}

// If the last read filled the buffer, a transfer is in progress and the buffer grows.
void Stream::make_room(std::size_t wanted) {
    const auto unread = input();
    if (capacity_ == 0) return resize_buffer(idle_buffer);
    if (unread.size() == capacity_ || (end_ == capacity_ && capacity_ < std::min(wanted, transfer_buffer)))
        return resize_buffer(std::max(transfer_buffer, 2 * capacity_));
    std::memmove(buffer_.get(), unread.data(), unread.size());
    end_ -= std::exchange(begin_, 0);
}

void Stream::shrink() {
    if (capacity_ > idle_buffer && input().size() < idle_buffer) resize_buffer(idle_buffer);
}

Async<Result<Done>> Stream::await_input() {
    if (!input().empty()) co_return Done{};
    buffer_.reset();
    capacity_ = begin_ = end_ = 0;
    if (state_->tls) {
        char first = 0;
        co_return co_await run_tls([&](SSL* ssl) { return SSL_peek(ssl, &first, 1); });
    }
    const auto [error] = co_await state_->socket.async_wait(Socket::wait_read, as_values);
    co_return to_result(error);
}

Async<Result<Done>> Stream::read_more(std::size_t max_bytes) {
    make_room(max_bytes);
    const auto room = asio::buffer(buffer_.get() + end_, std::min(max_bytes, capacity_ - end_));
    if (state_->tls) {
        co_return co_await run_tls([&](SSL* ssl) {
            std::size_t size = 0;
            const int result = SSL_read_ex(ssl, room.data(), room.size(), &size);
            end_ += size;
            return result;
        });
    }
    const auto [error, size] = co_await state_->socket.async_read_some(room, as_values);
    end_ += size;
    co_return to_result(error);
}

Async<Result<Done>> Stream::write(std::string_view bytes) {
    if (bytes.empty()) co_return Done{};
    if (state_->tls) {
        std::size_t written = 0;
        co_return co_await run_tls([&](SSL* ssl) { return SSL_write_ex(ssl, bytes.data(), bytes.size(), &written); });
    }
    // Most writes fit the socket's buffer, and need no round through the event loop.
    const auto sent = ::send(state_->socket.native_handle(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) co_return to_result({errno, boost::system::system_category()});
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(sent, 0)));
    if (bytes.empty()) co_return Done{};
    // Asio's default would hand the kernel 64 KB at a time.
    const auto all = [](const ErrorCode& error, std::size_t) -> std::size_t { return error ? 0 : SIZE_MAX; };
    const auto [error, size] = co_await async_write(state_->socket, asio::buffer(bytes), all, as_values);
    co_return to_result(error);
}

Async<> Stream::close_gracefully(std::size_t max_discarded) {
    expires_after(1s);
    if (state_->tls) {
        SSL_set_shutdown(state_->tls.get(), SSL_RECEIVED_SHUTDOWN);  // do not wait for the peer's close_notify
        std::ignore = co_await run_tls(SSL_shutdown);
        state_->tls.reset();
    }
    ErrorCode ignored;
    state_->socket.shutdown(Socket::shutdown_send, ignored);
    std::size_t discarded = 0;
    do {
        discarded += input().size();
        keep_last(0);
    } while (discarded < max_discarded && co_await read_more() && !timed_out());
}

}  // namespace waypost::net
