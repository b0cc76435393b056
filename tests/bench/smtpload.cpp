// SMTP load source and checking sink in one process, so that one clock times a message from
// MAIL FROM to its arrival at the next hop. Every body is compared byte for byte on arrival.
// Both ends are on 127.0.0.1. Prints one JSON line; exits 1 on loss, damage or refusal.
//
//   smtpload --target PORT --sink PORT [--count N] [--size BYTES] [--sessions N]
//            [--per-connection N] [--pipeline 0|1] [--timeout SECONDS]
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <strings.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace {

std::map<std::string, long> option = {{"--target", 0},    {"--sink", 0},          {"--count", 10000},
                                      {"--size", 4096},   {"--sessions", 20},     {"--pipeline", 1},
                                      {"--timeout", 120}, {"--per-connection", 0}};

double now() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

[[noreturn]] void die(const std::string& why) {
    std::fprintf(stderr, "smtpload: %s\n", why.c_str());
    std::exit(1);
}

enum class Step { greeting, ehlo, mail, rcpt, data, body, quit, sink_command, sink_body };

struct Connection {
    int fd = -1;
    Step step = Step::greeting;
    std::string in, out;
    size_t written = 0, scanned = 0;
    bool waits_to_write = false;
    long message = -1, sent_here = 0;
};

int poller;
long count, per_connection, next_message, accepted, delivered, duplicates, damaged;
bool pipeline;
std::string body;
std::vector<double> started, accept_latency, transit_latency;
std::vector<bool> arrived;
double last_accept, last_arrival;

sockaddr_in loopback(long port) {
    return {AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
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
        const auto n = send(c.fd, c.out.data() + c.written, c.out.size() - c.written, MSG_NOSIGNAL);
        if (n <= 0) break;
        c.written += static_cast<size_t>(n);
    }
    const bool pending = c.written < c.out.size();
    if (!pending) c.out.clear(), c.written = 0;
    if (pending == c.waits_to_write) return;
    c.waits_to_write = pending;
    epoll_event event{pending ? EPOLLIN | EPOLLOUT : EPOLLIN, {&c}};
    epoll_ctl(poller, EPOLL_CTL_MOD, c.fd, &event);
}

void dial() {
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    const auto address = loopback(option["--target"]);
    if (connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 && errno != EINPROGRESS)
        die("cannot connect to the target port");
    watch(fd, Step::greeting);
}

constexpr std::string_view rcpt_line = "RCPT TO:<to@example.net>\r\n", marker = "\r\nX-Load-Id: ";

void begin_message(Connection& c) {
    if (next_message == count || (per_connection > 0 && c.sent_here == per_connection)) {
        c.out += "QUIT\r\n";
        c.step = Step::quit;
        return;
    }
    c.message = next_message++;
    started[c.message] = now();
    c.out += "MAIL FROM:<from@example.com>\r\n";
    if (pipeline) c.out.append(rcpt_line).append("DATA\r\n");
    c.step = Step::mail;
}

// Returns false once the session is over.
bool on_reply(Connection& c, std::string_view line) {
    if (line.ends_with("PIPELINING")) pipeline = option["--pipeline"] != 0;
    if (line.size() > 3 && line[3] == '-') return true;
    if (line[0] != '2' && line[0] != '3') die("refused: " + std::string(line));
    switch (c.step) {
    case Step::greeting: c.out += "EHLO load.example.com\r\n", c.step = Step::ehlo; break;
    case Step::ehlo: begin_message(c); break;
    case Step::mail: c.out += pipeline ? "" : rcpt_line, c.step = Step::rcpt; break;
    case Step::rcpt: c.out += pipeline ? "" : "DATA\r\n", c.step = Step::data; break;
    case Step::data: {
        const auto id = std::to_string(c.message);
        c.out.append("From: <from@example.com>\r\nTo: <to@example.net>\r\nSubject: load\r\n")
            .append("Date: Thu, 1 Jan 2026 00:00:00 +0000\r\nMessage-ID: <" + id + "@example.com>")
            .append(marker)
            .append(id)
            .append("\r\n\r\n")
            .append(body)
            .append(".\r\n");
        c.step = Step::body;
        break;
    }
    case Step::body:
        last_accept = now();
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
    const long id = at < split ? std::atol(message.data() + at + marker.size()) : -1;
    if (id < 0 || id >= count || message.substr(split + 4) != body) return void(++damaged);
    if (arrived[id]) return void(++duplicates);
    arrived[id] = true;
    last_arrival = now();
    transit_latency.push_back(last_arrival - started[id]);
    ++delivered;
}

bool on_command(Connection& c, std::string_view line) {
    const auto is = [&](const char* verb) { return line.size() >= 4 && strncasecmp(&line.front(), verb, 4) == 0; };
    if (is("EHLO"))
        c.out += "250-sink.example.net\r\n250-PIPELINING\r\n250-8BITMIME\r\n250 SIZE\r\n";
    else if (is("DATA"))
        c.out += "354 go\r\n", c.step = Step::sink_body, c.scanned = 0;
    else if (is("QUIT"))
        c.out += "221 bye\r\n";
    else
        c.out += "250 ok\r\n";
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
    const auto n = recv(c->fd, buffer, sizeof buffer, 0);
    bool open = n > 0 || (n < 0 && errno == EAGAIN);
    if (!open && c->step < Step::quit) die("the server closed or refused a connection");
    if (n > 0) c->in.append(buffer, static_cast<size_t>(n)), open = consume(*c);
    flush(*c);
    if (open) return;
    if (c->step == Step::quit && next_message < count) dial();
    close(c->fd);
    delete c;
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
    if (option["--target"] == 0 || option["--sink"] == 0) die("--target and --sink are required");
    count = option["--count"], per_connection = option["--per-connection"];
    started.resize(count), arrived.resize(count);

    // Base64-like lines, as incompressible as an attachment.
    constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    while (static_cast<long>(body.size()) < option["--size"]) {
        for (int i = 0; i < 76; ++i) body += alphabet[random() % 64];
        body += "\r\n";
    }

    poller = epoll_create1(0);
    const int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), on = 1;
    const auto address = loopback(option["--sink"]);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) || listen(listener, 4096))
        die("cannot listen on the sink port");
    epoll_event event{EPOLLIN, {nullptr}};
    epoll_ctl(poller, EPOLL_CTL_ADD, listener, &event);

    const double begin = now(), deadline = begin + static_cast<double>(option["--timeout"]);
    for (long i = 0; i < option["--sessions"]; ++i) dial();
    while ((accepted < count || delivered + damaged < count) && now() < deadline) {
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
    std::printf(
        "{\"accepted\":%ld,\"delivered\":%ld,\"duplicates\":%ld,\"damaged\":%ld,\"accepted_per_s\":%.1f,"
        "\"relayed_per_s\":%.1f,\"accept_p50_ms\":%.2f,\"accept_p99_ms\":%.2f,\"transit_p50_ms\":%.2f,"
        "\"transit_p99_ms\":%.2f}\n",
        accepted, delivered, duplicates, damaged, static_cast<double>(accepted) / (last_accept - begin),
        static_cast<double>(delivered) / (last_arrival - begin), milliseconds(accept_latency, .5),
        milliseconds(accept_latency, .99), milliseconds(transit_latency, .5), milliseconds(transit_latency, .99));
    return delivered == count && duplicates == 0 && damaged == 0 ? 0 : 1;
}
