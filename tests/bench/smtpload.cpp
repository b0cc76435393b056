// SMTP load source and checking sink in one process, so that one clock times a message from MAIL FROM to its arrival
// at the next hop. Every body is compared byte for byte on arrival. Both ends are on loopback. Prints one JSON line;
// exits 1 on loss, damage or refusal. SIGINT ends the sending.
//
//   smtpload [--target PORT] [--sink PORT] [OPTION VALUE]...      the options are in the table below
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <strings.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace {

std::map<std::string, long> option = {
    {"--target", 0},          // without it, only receives `count` messages
    {"--sink", 0},            // without it, only sends
    {"--count", 10000},       // messages
    {"--seconds", 0},         // sends no longer than this
    {"--size", 4096},         // of a body
    {"--sessions", 20},       //
    {"--per-connection", 0},  // messages, if limited
    {"--pipeline", 1},        //
    {"--timeout", 120},       // seconds without any progress
    {"--random", 0},          // Message-IDs and recipients
    {"--domains", 0},         // spreads over d0.test, d1.test..., from two senders; the sink then takes all of 127/8
    {"--starttls", 0},        // on both legs; the sink's certificate and key are in ./sink.pem
    {"--disclaimer", 0},      // each body must arrive with an empty line and "Example Ltd" after it
    {"--client", 1},          // sends from 127.0.0.N, and ignores other clients' mail at the sink
};

double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

[[noreturn]] void die(const std::string& why) {
    std::fprintf(stderr, "smtpload: %s\n", why.c_str());
    std::exit(1);
}

enum class Step { greeting, ehlo, starttls, mail, rcpt, data, body, quit, sink_command, sink_body };

struct Connection {
    int fd = -1;
    Step step = Step::greeting;
    std::unique_ptr<SSL, decltype(&SSL_free)> tls{nullptr, SSL_free};
    std::string in, out, recipient;
    size_t written = 0, scanned = 0;
    bool waits_to_write = false;
    long message = -1, sent_here = 0;
};

int poller;
long count, per_connection, domains, accepted, delivered, duplicates, damaged, foreign, handshakes, resumed;
bool pipeline, random_names;
volatile std::sig_atomic_t interrupted;
std::string body, arriving_body, marker;
std::vector<double> started, accept_latency, transit_latency;
std::vector<bool> arrived;
double last_accept, last_arrival, last_progress, sends_until;
SSL_CTX *client_tls, *sink_tls;
SSL_SESSION* last_session;

sockaddr_in loopback(long port, long host = 1) {
    return {
        AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK - 1 + static_cast<uint32_t>(host))}, {}};
}

bool has_more_to_send() {
    return option["--target"] != 0 && std::ssize(started) < count && interrupted == 0 && now() < sends_until;
}

Connection* watch(int fd, Step step) {
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    auto* c = new Connection;
    c->fd = fd;
    c->step = step;
    epoll_event event{EPOLLIN, {c}};
    epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
    return c;
}

void flush(Connection& c) {
    while (c.written < c.out.size()) {
        const auto rest = std::string_view(c.out).substr(c.written);
        const auto n = c.tls ? SSL_write(c.tls.get(), rest.data(), static_cast<int>(rest.size()))
                             : send(c.fd, rest.data(), rest.size(), 0);
        if (n <= 0) break;
        c.written += static_cast<size_t>(n);
    }
    if (c.written == c.out.size()) c.out.clear(), c.written = 0;
    const bool pending = c.tls ? SSL_want_write(c.tls.get()) : !c.out.empty();
    if (pending == c.waits_to_write) return;
    c.waits_to_write = pending;
    epoll_event event{pending ? EPOLLIN | EPOLLOUT : EPOLLIN, {&c}};
    epoll_ctl(poller, EPOLL_CTL_MOD, c.fd, &event);
}

void begin_tls(Connection& c, SSL_CTX* context) {
    flush(c);
    c.tls.reset(SSL_new(context));
    SSL_set_fd(c.tls.get(), c.fd);
    if (context == sink_tls) return SSL_set_accept_state(c.tls.get());
    SSL_set_connect_state(c.tls.get());
    if (last_session != nullptr) SSL_set_session(c.tls.get(), last_session);
}

void prepare_tls() {
    client_tls = SSL_CTX_new(TLS_client_method());
    // As most senders choose. A machine that prefers P-384 would measure OpenSSL's slow code for that curve.
    SSL_CTX_set1_groups_list(client_tls, "X25519");
    sink_tls = SSL_CTX_new(TLS_server_method());
    if (SSL_CTX_use_certificate_chain_file(sink_tls, "sink.pem") != 1 ||
        SSL_CTX_use_PrivateKey_file(sink_tls, "sink.pem", SSL_FILETYPE_PEM) != 1)
        die("cannot use sink.pem");
    for (auto* context : {client_tls, sink_tls})
        SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_session_cache_mode(client_tls, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL_STORE);
    SSL_CTX_sess_set_new_cb(client_tls, [](SSL*, SSL_SESSION* session) {
        SSL_SESSION_free(last_session);
        last_session = SSL_SESSION_dup(session);
        return 0;
    });
}

void dial() {
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    const auto own = loopback(0, option["--client"]), address = loopback(option["--target"]);
    if (option["--client"] != 1 && bind(fd, reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0)
        die("cannot use the client's address");
    if (connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 && errno != EINPROGRESS)
        die("cannot connect to the target port");
    watch(fd, Step::greeting);
}

std::string name_or(std::string fixed) {
    return random_names ? std::to_string(random()) + std::to_string(random()) : std::move(fixed);
}

void begin_message(Connection& c) {
    if (!has_more_to_send() || (per_connection > 0 && c.sent_here == per_connection)) {
        c.out += "QUIT\r\n";
        c.step = Step::quit;
        return;
    }
    c.message = std::ssize(started);
    started.push_back(now());
    c.recipient =
        name_or("to") + (domains > 0 ? "@d" + std::to_string(c.message / 2 % domains) + ".test" : "@example.net");
    c.out += domains > 0 && c.message % 2 == 1 ? "MAIL FROM:<odd@example.com>\r\n" : "MAIL FROM:<from@example.com>\r\n";
    if (pipeline) c.out += "RCPT TO:<" + c.recipient + ">\r\nDATA\r\n";
    c.step = Step::mail;
}

// Returns false once the session is over.
bool on_reply(Connection& c, std::string_view line) {
    if (line.ends_with("PIPELINING")) pipeline = option["--pipeline"] != 0;
    if (line.size() > 3 && line[3] == '-') return true;
    if (line[0] != '2' && line[0] != '3') die("refused: " + std::string(line));
    switch (c.step) {
    case Step::starttls: begin_tls(c, client_tls); [[fallthrough]];
    case Step::greeting: c.out += "EHLO load.example.com\r\n", c.step = Step::ehlo; break;
    case Step::ehlo:
        if (client_tls != nullptr && !c.tls) {
            c.out += "STARTTLS\r\n", c.step = Step::starttls;
        } else {
            begin_message(c);
        }
        break;
    case Step::mail: c.out += pipeline ? "" : "RCPT TO:<" + c.recipient + ">\r\n", c.step = Step::rcpt; break;
    case Step::rcpt: c.out += pipeline ? "" : "DATA\r\n", c.step = Step::data; break;
    case Step::data: {
        const auto id = std::to_string(c.message);
        c.out.append("From: <from@example.com>\r\nTo: <" + c.recipient + ">\r\nSubject: load\r\n")
            .append("Date: Thu, 1 Jan 2026 00:00:00 +0000\r\nMessage-ID: <" + name_or(id) + "@example.com>")
            .append(marker)
            .append(id)
            .append("\r\n\r\n")
            .append(body)
            .append(".\r\n");
        c.step = Step::body;
        break;
    }
    case Step::body:
        last_progress = last_accept = now();
        accept_latency.push_back(last_accept - started[c.message]);
        ++accepted, ++c.sent_here;
        begin_message(c);
        break;
    default: return false;
    }
    return true;
}

void on_arrival(std::string_view message) {
    const auto at = message.find(marker), split = message.find("\r\n\r\n");
    if (at > split) return void(++foreign);
    const long id = std::atol(message.data() + at + marker.size());
    if (id < 0 || id > 1'000'000'000 || message.substr(split + 4) != arriving_body) return void(++damaged);
    if (id >= std::ssize(arrived)) arrived.resize(id + 1);
    if (arrived[id]) return void(++duplicates);
    arrived[id] = true;
    last_progress = last_arrival = now();
    if (id < std::ssize(started)) transit_latency.push_back(last_arrival - started[id]);
    ++delivered;
}

bool on_command(Connection& c, std::string_view line) {
    const auto is = [&](const char* verb) { return line.size() >= 4 && strncasecmp(&line.front(), verb, 4) == 0; };
    if (is("EHLO")) {
        if (c.tls) ++handshakes, resumed += SSL_session_reused(c.tls.get());
        c.out += "250-sink.example.net\r\n250-PIPELINING\r\n250-8BITMIME\r\n";
        c.out += sink_tls != nullptr && !c.tls ? "250-STARTTLS\r\n250 SIZE\r\n" : "250 SIZE\r\n";
    } else if (is("STAR")) {
        c.out += "220 go\r\n";
        begin_tls(c, sink_tls);
    } else if (is("DATA")) {
        if (sink_tls != nullptr && !c.tls) die("mail came without TLS");
        c.out += "354 go\r\n", c.step = Step::sink_body, c.scanned = 0;
    } else {
        c.out += is("QUIT") ? "221 bye\r\n" : "250 ok\r\n";
    }
    return !is("QUIT");
}

bool consume(Connection& c) {
    std::string_view rest = c.in;
    bool open = true;
    while (open) {
        if (c.step == Step::sink_body) {
            const auto* end =
                static_cast<const char*>(memmem(rest.data() + c.scanned, rest.size() - c.scanned, "\r\n.\r\n", 5));
            if (end == nullptr) {
                c.scanned = rest.size() > 4 ? rest.size() - 4 : 0;
                break;
            }
            const auto length = static_cast<size_t>(end - rest.data());
            on_arrival(rest.substr(0, length + 2));
            rest.remove_prefix(length + 5);
            c.out += "250 ok\r\n";
            c.step = Step::sink_command;
            continue;
        }
        const auto end = rest.find("\r\n");
        if (end == rest.npos) break;
        const auto line = rest.substr(0, end);
        rest.remove_prefix(end + 2);
        open = c.step == Step::sink_command ? on_command(c, line) : on_reply(c, line);
    }
    c.in.erase(0, c.in.size() - rest.size());
    return open;
}

void on_ready(Connection* c) {
    static char buffer[1 << 18];
    const auto n = c->tls ? SSL_read(c->tls.get(), buffer, sizeof buffer) : recv(c->fd, buffer, sizeof buffer, 0);
    bool open =
        n > 0 || (n < 0 && (c->tls ? SSL_want(c->tls.get()) != SSL_NOTHING && errno != ECONNRESET : errno == EAGAIN));
    if (!open && c->step < Step::quit) die("the server closed or refused a connection");
    if (n > 0) c->in.append(buffer, static_cast<size_t>(n)), open = consume(*c);
    flush(*c);
    if (open) return;
    if (c->tls) SSL_shutdown(c->tls.get());
    if (c->step == Step::quit && has_more_to_send()) dial();
    close(c->fd);
    delete c;
}

int open_sink() {
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), on = 1;
    auto address = loopback(option["--sink"]);
    if (domains > 0) address.sin_addr.s_addr = INADDR_ANY;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (setsockopt(listener, SOL_SOCKET, SO_BINDTODEVICE, "lo", 2) ||
        bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) || listen(listener, 4096))
        die("cannot listen on the sink port");
    epoll_event event{EPOLLIN, {nullptr}};
    epoll_ctl(poller, EPOLL_CTL_ADD, listener, &event);
    return listener;
}

double milliseconds(std::vector<double>& samples, double quantile) {
    if (samples.empty()) return 0;
    std::sort(samples.begin(), samples.end());
    return 1e3 * samples[static_cast<size_t>(quantile * static_cast<double>(samples.size() - 1))];
}

}  // namespace

int main(int argc, char** argv) {
    for (int i = 1; i < argc; i += 2) {
        if (!option.contains(argv[i]) || i + 1 == argc) die(std::string("bad option ") + argv[i]);
        option[argv[i]] = std::atol(argv[i + 1]);
    }
    const bool sends = option["--target"] != 0, receives = option["--sink"] != 0;
    if (!sends && !receives) die("--target or --sink is required");
    count = option["--count"], per_connection = option["--per-connection"], domains = option["--domains"];
    random_names = option["--random"] != 0;
    marker = "\r\nX-Load-" + std::to_string(option["--client"]) + ": ";
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGINT, [](int) { interrupted = 1; });
    if (option["--starttls"] != 0) prepare_tls();

    // Base64-like lines, as incompressible as an attachment.
    constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    while (static_cast<long>(body.size()) < option["--size"]) {
        for (int i = 0; i < 76; ++i) body += alphabet[random() % 64];
        body += "\r\n";
    }
    arriving_body = option["--disclaimer"] != 0 ? body + "\r\nExample Ltd\r\n" : body;

    poller = epoll_create1(0);
    const int listener = receives ? open_sink() : -1;
    const double begin = last_progress = now(), timeout = static_cast<double>(option["--timeout"]);
    sends_until = begin + (option["--seconds"] > 0 ? static_cast<double>(option["--seconds"]) : 1e9);
    const auto is_complete = [&] {
        const long expected = sends ? std::ssize(started) : count;
        return !has_more_to_send() && accepted == std::ssize(started) && (!receives || delivered + damaged >= expected);
    };
    for (long i = 0; sends && i < option["--sessions"]; ++i) dial();
    while (!is_complete() && now() < last_progress + timeout) {
        epoll_event ready[256];
        const int n = epoll_wait(poller, ready, 256, 200);
        for (int i = 0; i < n; ++i) {
            if (ready[i].data.ptr != nullptr) {
                on_ready(static_cast<Connection*>(ready[i].data.ptr));
                continue;
            }
            for (int fd; (fd = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) {
                auto* c = watch(fd, Step::sink_command);
                c->out = "220 sink.example.net ESMTP\r\n";
                flush(*c);
            }
        }
    }
    const auto rate = [&](long messages, double end) {
        return messages == 0 ? 0 : static_cast<double>(messages) / (end - begin);
    };
    std::printf(
        "{\"accepted\":%ld,\"delivered\":%ld,\"duplicates\":%ld,\"damaged\":%ld,\"foreign\":%ld,\"handshakes\":%ld,"
        "\"resumed\":%ld,\"accepted_per_s\":%.1f,\"relayed_per_s\":%.1f,\"accept_p50_ms\":%.2f,\"accept_p99_ms\":%.2f,"
        "\"accept_max_ms\":%.2f,\"transit_p50_ms\":%.2f,\"transit_p99_ms\":%.2f,\"transit_max_ms\":%.2f}\n",
        accepted, delivered, duplicates, damaged, foreign, handshakes, resumed, rate(accepted, last_accept),
        rate(delivered, last_arrival), milliseconds(accept_latency, .5), milliseconds(accept_latency, .99),
        milliseconds(accept_latency, 1), milliseconds(transit_latency, .5), milliseconds(transit_latency, .99),
        milliseconds(transit_latency, 1));
    return is_complete() && duplicates == 0 && damaged == 0 ? 0 : 1;
}
