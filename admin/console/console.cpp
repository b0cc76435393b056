#include "admin/console/console.hpp"

#include "admin/console/pages.hpp"

namespace waypost::admin {
namespace {

// Trusted Types are required and no policy is allowed, so the browser refuses to turn any string into markup.
constexpr std::string_view security_headers =
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src "
    "'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
    "trusted-types 'none'\r\n"
    "X-Content-Type-Options: nosniff\r\nReferrer-Policy: no-referrer\r\nCache-Control: no-store\r\n"
    "Cross-Origin-Opener-Policy: same-origin\r\nCross-Origin-Resource-Policy: same-origin\r\n";

bool refuse(HttpResponse& response, unsigned status, std::string_view text) {
    response.begin(status);
    response.write(serialize(json::object{{"error", printable(text)}}) + '\n');
    return false;
}

constexpr std::string_view session_path = "/session";

std::string_view secret_of(const HttpRequest& request) {
    const auto [scheme, secret] = split_once(request.header("authorization"), ' ');
    return iequals(scheme, "Bearer") ? trim(secret) : "";
}

bool needs_token(const HttpRequest& request) {
    return request.path.starts_with("/api/") || request.path == "/metrics";
}

// Prevents DNS rebinding: such a page still sends its own host name. An IP address cannot be rebound.
bool is_own_host(const config::Config& config, std::string_view header) {
    const auto given = HostPort::parse(header, 80);
    if (!given) return false;
    const auto name = canonical_domain(given->host).value_or("");
    return Ip::parse(given->host) || name == "localhost" || name == config.hostname ||
           std::ranges::count(config.console->names, name) > 0;
}

bool is_from_another_site(const HttpRequest& request) {
    const auto site = request.header("sec-fetch-site"), origin = request.header("origin");
    if (!site.empty()) return site != "same-origin" && site != "none";
    return !origin.empty() && !iequals(origin.substr(origin.rfind('/') + 1), request.header("host"));
}

void serve_page(const HttpRequest& request, HttpResponse& response) {
    static const std::map<Path, std::string_view> types{{".html", "text/html; charset=utf-8"},
                                                        {".js", "text/javascript; charset=utf-8"},
                                                        {".css", "text/css; charset=utf-8"},
                                                        {".svg", "image/svg+xml"},
                                                        {".yaml", "text/plain; charset=utf-8"}};
    const auto name = request.path == "/" ? "index.html" : split_once(request.path, '/').second;
    const auto all = pages();
    const auto page = std::ranges::find(all, name, &ConsolePage::name);
    const auto type = types.find(Path(name).extension());
    if (page == all.end() || type == types.end() || (request.method != "GET" && request.method != "HEAD"))
        return void(refuse(response, 404, "there is no such page"));
    response.content_type = type->second;
    response.headers += fmt::format("Content-Length: {}\r\n", page->content.size());
    response.begin(200);
    if (request.method == "GET") response.write(page->content);
}

}  // namespace

Console::Console(const HostPort& address, const Snapshot<config::Config>& config, admin::Api& api)
    : address_(address),
      config_(config),
      api_(api),
      server_("console", address, {std::bind_front(&Console::tls, this), std::bind_front(&Console::admits, this)},
              [this](HttpRequest& request, const UnixPeer&, HttpResponse& response) { answer(request, response); }) {}

std::optional<net::TlsContext> Console::tls() const {
    const auto config = config_.get();
    if (!config->console || !config->console->uses_tls) return std::nullopt;
    return config->console->certificate->current();
}

bool Console::admits(const HttpRequest& request, HttpResponse& response) {
    const auto config = config_.get();
    response.headers = security_headers;
    if (!config->console || config->console->address != address_)
        return refuse(response, 503, "the console has been turned off or has moved");
    if (!is_own_host(*config, request.header("host")))
        return refuse(response, 403, "the console does not know that host name; `names` under [console] adds one");
    if (!needs_token(request) && request.path != session_path) {
        serve_page(request, response);
        return false;
    }
    if (is_from_another_site(request)) return refuse(response, 403, "the request comes from another site");
    if (request.path != session_path) return authenticate(request, response).has_value();
    // Anyone may send this request, so its body must be small.
    const auto length = request.header("content-length");
    return (!request.headers.contains("transfer-encoding") &&
            (length.empty() || parse_number<std::size_t>(length).value_or(SIZE_MAX) <= 8_KB)) ||
           refuse(response, 413, "a sign-in needs a Content-Length of at most 8 KB");
}

Api::Caller Console::caller_of(const HttpRequest& request) {
    const auto config = config_.get();
    const auto secret = secret_of(request);
    if (secret.empty())
        throw ApiError(401, "a token is needed, as Authorization: Bearer TOKEN; `waypost token create` makes one");
    if (auto caller = config->console ? sessions_.find(*config->console, secret, request.method != "GET", wall_clock())
                                      : std::nullopt)
        return *caller;
    std::optional<Token> token;
    try {
        token = find_token(*config->entry_file->read(), secret);
    } catch (const std::runtime_error& failure) {
        log::error(log::admin, "the tokens cannot be read: {}", failure.what());
        throw ApiError(503, "the tokens cannot be read; the server's log says why");
    }
    if (!token)
        throw ApiError(401, config->console && config->console->logins.directory
                                ? "that token is not known, or the session has ended"
                                : "that token is not known");
    if (wall_clock() >= token->expires) throw ApiError(401, "that token has expired");
    return {"token:" + token->name, token->role};
}

// If the caller is not known, sends the error response and returns nullopt.
std::optional<Api::Caller> Console::authenticate(const HttpRequest& request, HttpResponse& response) {
    try {
        return caller_of(request);
    } catch (const ApiError& refusal) {
        if (refusal.status == 401) response.headers += "WWW-Authenticate: Bearer\r\n";  // RFC 6750 section 3
        refuse(response, refusal.status, refusal.what());
        return std::nullopt;
    }
}

json::object Console::serve_session(const HttpRequest& request) {
    const auto config = config_.get();
    if (!config->console) throw ApiError(503, "the console has been turned off");
    if (request.method == "DELETE")
        if (const auto user = sessions_.end(secret_of(request))) api_.audit(*user, "sign out", "", "done");
    if (request.method != "POST") return {{"has_directory", config->console->logins.directory != nullptr}};
    const auto body = JsonFields::parse(request.body);
    const smtp::Credentials given{.user = JsonFields(body).text("user"), .password = JsonFields(body).text("password")};
    try {
        const auto [secret, caller, expires] = sessions_.start(*config->console, request.client, given, wall_clock());
        api_.audit(caller.user, "sign in", fmt::format("from={} role={}", request.client.text(), name_of(*caller.role)),
                   "done");
        return {{"token", secret}, {"role", name_of(*caller.role)}, {"expires", rfc3339(expires)}};
    } catch (const ApiError& refusal) {
        // Not audited: a stranger must not be able to make the server sync its disk.
        log::info(log::admin, "a sign-in from {} as {} failed: {}", request.client.text(), printable(given.user, 100),
                  refusal.what());
        throw;
    }
}

void Console::answer(HttpRequest& request, HttpResponse& response) {
    if (request.path == session_path) {
        try {
            const auto body = serialize(serve_session(request)) + '\n';
            response.begin(200);
            return void(response.write(body));
        } catch (const ApiError& refusal) {
            return void(refuse(response, refusal.status, refusal.what()));
        }
    }
    const auto caller = authenticate(request, response);  // again, because reading the body may have taken a minute
    if (!caller) return;
    if (request.path == "/metrics") request.path = "/api/v1/metrics";
    log::debug(log::admin, "{} {} by {}", request.method, request.path, caller->user);
    api_.handle_for(request, *caller, response);
}

}  // namespace waypost::admin
