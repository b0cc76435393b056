#include "lib/http/server.hpp"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>

#include <set>

#include "lib/base/memory_budget.hpp"
#include "lib/http/url.hpp"
#include "lib/net/descriptors.hpp"
#include "lib/net/semaphore.hpp"
#include "lib/net/stream.hpp"

namespace waypost {
namespace {

namespace http = boost::beast::http;
using RequestParser = http::request_parser<http::string_body>;

constexpr std::size_t max_clients = 64, max_clients_per_address = 32;
constexpr std::size_t max_body_size = 96_MB;  // a million ids from a pipe, or a saved message in base64
constexpr std::size_t small_request = 64_KB;

// The header and body timeouts cover the whole transfer, or slow clients could occupy every slot.
constexpr Duration header_timeout = 10s, body_timeout = 60s, write_timeout = 60s;

HttpRequest head_of(const http::request<http::string_body>& parsed) {
    HttpRequest request{parsed.method_string(), url_unescaped(split_once(parsed.target(), '?').first),
                        form_in_url(parsed.target())};
    for (const auto& field : parsed) {  // RFC 9110 section 5.3
        auto& value = request.headers[lower(field.name_string())];
        value.append(value.empty() ? "" : ", ").append(field.value());
    }
    return request;
}

// The body ends with the connection (RFC 9112 section 6.3).
std::string response_head(unsigned status, std::string_view content_type, std::string_view headers) {
    return fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\n{}Connection: close\r\n\r\n", status,
                       std::string_view(obsolete_reason(http::int_to_status(status))), content_type, headers);
}

std::string error_response(unsigned status, std::string_view text, const std::string& headers = {}) {
    const auto body = fmt::format("{{\"error\":\"{}\"}}\n", text);
    return response_head(status, "application/json", fmt::format("{}Content-Length: {}\r\n", headers, body.size())) +
           body;
}

// The HttpResponse functions run on the handler's thread, and block while the server's thread writes.
class HttpConnection final : public HttpResponse {
public:
    HttpConnection(asio::io_context& context, net::Socket socket, bool is_tcp)
        : context_(context),
          poll_entry_{socket.native_handle(), static_cast<short>(is_tcp ? POLLRDHUP : 0)},
          stream(std::move(socket)) {
        parser.header_limit(60_KB);
        parser.body_limit(max_body_size);
    }

    void begin(unsigned status) override { write(response_head(status, content_type, headers)); }
    bool write(std::string_view bytes) override { return net::start(context_, send(bytes)).get(); }

    // Over TCP a disconnect looks like a half-close. HTTP clients do not half-close, so both count as abandoned.
    bool abandoned() override { return ::poll(&poll_entry_, 1, 0) > 0; }

    Async<bool> send(std::string_view bytes) {
        stream.expires_after(write_timeout);
        co_return bytes.empty() || static_cast<bool>(co_await stream.write(bytes));
    }

    // Parses the head, or the next piece of the body.
    Async<Result<Done>> parse_more() {
        for (;;) {
            net::ErrorCode error = http::error::need_more;
            const auto input = stream.input();
            if (!input.empty()) stream.keep_last(input.size() - parser.put(asio::buffer(input), error));
            if (!error) co_return Done{};
            if (error != http::error::need_more) co_return Error{error.message()};
            if (auto read = co_await stream.read_more(); !read) co_return read;
        }
    }

    // A large body needs a memory lease for itself and for the handler's copies. The largest bodies run one at a time.
    Async<bool> reserve_body_memory() {
        const auto size =
            parser.content_length().value_or(parser.get().body().size() > small_request ? max_body_size : 0);
        if (size <= small_request || memory_.size() > 0) co_return true;
        for (Duration waited{}; !memory_.try_resize(std::min<std::uint64_t>(4 * size, share_of(MemoryUse::requests)));
             waited += 20ms) {
            if (waited > body_timeout) co_return false;
            co_await asio::steady_timer(context_, 20ms).async_wait(net::as_values);
        }
        parser.get().body().reserve(size);
        stream.expires_after(body_timeout);
        co_return true;
    }

private:
    asio::io_context& context_;
    pollfd poll_entry_;
    MemoryLease memory_{MemoryUse::requests};

public:
    net::Stream stream;
    RequestParser parser;
};

}  // namespace

class HttpServer::Impl {
public:
    Impl(const std::string& thread_name, const net::Endpoint& endpoint, const std::string& label,
         std::optional<HttpAccess> access, Handler handler)
        : access_(std::move(access)), handler_(std::move(handler)), handlers_(thread_name, max_clients) {
        try {
            acceptor_.open(endpoint.protocol());
            acceptor_.set_option(net::Acceptor::reuse_address(true));
            // Linux creates the socket file with the descriptor's mode, so other users never have access.
            if (!access_ && ::fchmod(acceptor_.native_handle(), 0600) != 0) throw_file_error("listen on", label);
            acceptor_.bind(endpoint);
            acceptor_.listen();
        } catch (const boost::system::system_error& failure) {
            throw std::system_error(failure.code().value(), std::generic_category(), "cannot listen on " + label);
        }
        net::spawn(context_, accept_all());
        thread_ = std::jthread([this, thread_name] {
            name_this_thread(thread_name);
            context_.run();
        });
    }

    ~Impl() {
        handlers_.stop();
        context_.stop();
    }

private:
    Async<> accept_all() {
        for (;;) {
            co_await slots_.acquire();
            net::Socket socket(context_);
            net::Endpoint from;
            const auto [error] = co_await acceptor_.async_accept(socket, from, net::as_values);
            if (!error) {
                net::spawn(context_, serve(std::move(socket), access_ ? net::address_of(from) : Ip{}));
                continue;
            }
            slots_.release();
            if (error.value() == EMFILE || error.value() == ENFILE)
                spare_.reject_next_connection(
                    acceptor_.native_handle(),
                    error_response(503,
                                   "the server can take neither mail nor commands: Too many open "
                                   "files. Raise its limit with prlimit"));
            co_await asio::steady_timer(context_, 10ms).async_wait(net::as_values);
        }
    }

    // Loopback is exempt from the per-address limit, since all local callers, and a proxy's clients, share one address.
    Async<> serve(net::Socket socket, Ip from) {
        const auto entry = addresses_.insert(from);
        ucred caller{};
        socklen_t size = sizeof caller;
        if (access_ ? from.is_loopback() || addresses_.count(from) <= max_clients_per_address
                    : ::getsockopt(socket.native_handle(), SOL_SOCKET, SO_PEERCRED, &caller, &size) == 0) {
            HttpConnection connection(context_, std::move(socket), access_.has_value());
            const auto error = co_await answer(connection, {caller.uid, caller.pid}, from);
            if (co_await connection.send(error)) co_await connection.stream.close_gracefully(4_MB);
            release_buffer(connection.parser.get().body());  // of a request that was cut short
        }
        release_free_memory();
        addresses_.erase(entry);
        slots_.release();
    }

    // Returns an error response for the caller to send, or an empty string if there is nothing more to send.
    Async<std::string> answer(HttpConnection& connection, UnixPeer caller, Ip from) {
        auto& parser = connection.parser;
        connection.stream.expires_after(header_timeout);
        if (const auto tls = access_ ? access_->tls() : std::nullopt;
            tls && !co_await connection.stream.accept_tls(*tls, {}))
            co_return "";
        auto parsed = co_await connection.parse_more();
        if (!parsed && !parser.got_some()) co_return "";  // a browser's spare connection, or a port check
        auto request = parsed ? head_of(parser.get()) : HttpRequest();
        request.client = from;
        bool admitted = !parsed || !access_;
        if (!admitted)
            std::ignore = co_await net::run_in(handlers_, [&] { admitted = access_->admits(request, connection); });
        if (!admitted) co_return "";
        if (iequals(request.header("expect"), "100-continue"))
            co_await connection.send("HTTP/1.1 100 Continue\r\n\r\n");
        connection.stream.expires_after(body_timeout);
        while (parsed && !parser.is_done()) {
            if (!co_await connection.reserve_body_memory())
                co_return error_response(503, "too many large requests at once; try again later", connection.headers);
            parsed = co_await connection.parse_more();
        }
        if (!parsed) co_return error_response(400, "bad HTTP request: " + parsed.error().text, connection.headers);
        request.body = std::move(parser.get().body());
        std::ignore = co_await net::run_in(handlers_, [&] {
            handler_(request, caller, connection);
            release_buffer(request.body);
            release_free_memory();
        });
        co_return "";
    }

    const std::optional<HttpAccess> access_;  // for TCP
    const Handler handler_;
    asio::io_context context_{1};
    net::Acceptor acceptor_{context_};
    net::Semaphore slots_{context_, max_clients};
    net::SpareDescriptor spare_;
    std::multiset<Ip> addresses_;  // of the connected clients
    ThreadPool handlers_;
    std::jthread thread_;
};

HttpServer::HttpServer(const Path& socket, Handler handler) {
    const SocketPath address(socket);
    ::unlink(socket.c_str());
    impl_ =
        std::make_unique<Impl>("admin", *net::unix_endpoint(address.path), socket, std::nullopt, std::move(handler));
}

HttpServer::HttpServer(const std::string& thread_name, const HostPort& address, HttpAccess access, Handler handler)
    : impl_(std::make_unique<Impl>(thread_name, net::tcp_endpoint(*Ip::parse(address.host), address.port),
                                   address.text(), std::move(access), std::move(handler))) {}

HttpServer::~HttpServer() = default;

}  // namespace waypost
