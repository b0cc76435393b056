#include "lib/ldap/connection.hpp"

#include <fmt/format.h>
#include <ldap.h>
#include <openssl/x509.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <mutex>

#include "lib/base/text.hpp"
#include "lib/net/certificate_file.hpp"

namespace waypost {
namespace {

template <auto release>
struct Releaser {
    void operator()(auto* object) const { release(object); }
};
template <class T, auto release>
using LdapPtr = std::unique_ptr<T, Releaser<release>>;

using Url = LdapPtr<LDAPURLDesc, ldap_free_urldesc>;

constexpr std::string_view range_option = ";range=";

Url parse_url(const char* text) {
    LDAPURLDesc* url = nullptr;
    ldap_url_parse(text, &url);
    return Url(url);
}

std::optional<LdapServer> server_in(const Url& url) {
    if (!url || url->lud_host == nullptr || *url->lud_host == '\0') return std::nullopt;
    const std::string_view scheme = url->lud_scheme;
    if ((scheme != "ldap" && scheme != "ldaps") || url->lud_port < 1 || url->lud_port > UINT16_MAX) return std::nullopt;
    return LdapServer{{lower(url->lud_host), static_cast<std::uint16_t>(url->lud_port)}, scheme == "ldaps"};
}

timeval as_timeval(Duration time) {
    return {time / 1s, std::chrono::microseconds(time % 1s).count()};
}

LdapEntry read_entry(LDAP* handle, LDAPMessage* message) {
    LdapEntry entry;
    BerElement* reader = nullptr;
    berval text{}, *values = nullptr;
    if (ldap_get_dn_ber(handle, message, &reader, &text) != LDAP_SUCCESS) return entry;
    entry.dn.assign(text.bv_val, text.bv_len);
    while (ldap_get_attribute_ber(handle, message, reader, &text, &values) == LDAP_SUCCESS && text.bv_val != nullptr) {
        const LdapPtr<berval, ber_memfree> owned(values);
        auto& all = entry.attributes[lower({text.bv_val, text.bv_len})];
        for (; values != nullptr && values->bv_val != nullptr; ++values)
            all.emplace_back(values->bv_val, values->bv_len);
    }
    ber_free(reader, 0);
    return entry;
}

// The URLs are alternatives, so the first valid one is used (RFC 4511 sections 4.1.10 and 4.5.3).
void add_referral(char** urls, LdapQuery query, LdapAnswer& answer) {
    for (; urls != nullptr && *urls != nullptr; ++urls) {
        const auto url = parse_url(*urls);
        const auto server = server_in(url);
        if (!server) continue;
        if (url->lud_dn != nullptr && *url->lud_dn != '\0') query.base = url->lud_dn;
        return answer.referrals.push_back({*server, std::move(query)});
    }
}

void free_strings(char** strings) {
    ldap_memvfree(reinterpret_cast<void**>(strings));
}

std::string next_page_cookie(LDAP* handle, LDAPControl** controls) {
    auto* const paging = ldap_control_find(LDAP_CONTROL_PAGEDRESULTS, controls, nullptr);
    ber_int_t estimate = 0;
    berval cookie{};
    if (paging == nullptr || ldap_parse_pageresponse_control(handle, paging, &estimate, &cookie) != LDAP_SUCCESS)
        return {};
    const LdapPtr<char, ber_memfree> owned(cookie.bv_val);
    return owned ? std::string(cookie.bv_val, cookie.bv_len) : "";
}

// libldap's own timeouts do not cover a server that stops in the middle of a message.
void set_socket_timeouts(LDAP* handle, Duration timeout) {
    int socket = -1;
    ldap_get_option(handle, LDAP_OPT_DESC, &socket);
    const auto limit = as_timeval(timeout);
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) ::setsockopt(socket, SOL_SOCKET, option, &limit, sizeof(limit));
}

// libldap 2.5 applies the handshake timeout only in asynchronous mode, and otherwise spins on a silent server. Later
// versions always apply it, and in asynchronous mode would return before the handshake ends.
int tls_handshake(LDAP* handle) {
    Sockbuf* socket = nullptr;
    ldap_get_option(handle, LDAP_OPT_SOCKBUF, static_cast<void*>(&socket));
    const auto set_asynchronous = [&](void* setting) {
        ldap_set_option(handle, LDAP_OPT_CONNECT_ASYNC, setting);
        ber_sockbuf_ctrl(socket, LBER_SB_OPT_SET_NONBLOCK, setting);
    };
    set_asynchronous(LDAP_VENDOR_VERSION < 20600 ? LDAP_OPT_ON : LDAP_OPT_OFF);
    const bool secured = ldap_install_tls(handle) == LDAP_SUCCESS;
    set_asynchronous(LDAP_OPT_OFF);
    if (secured) return LDAP_SUCCESS;
    int code = LDAP_SUCCESS;
    ldap_get_option(handle, LDAP_OPT_RESULT_CODE, &code);
    return code == LDAP_TIMEOUT ? code : LDAP_CONNECT_ERROR;
}

// libldap initialises itself at the first call, which is not thread-safe.
std::unique_ptr<LDAP, void (*)(LDAP*)> new_handle(const char* url) {
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    LDAP* handle = nullptr;
    if (ldap_initialize(&handle, url) != LDAP_SUCCESS) throw std::runtime_error("libldap cannot be set up");
    return {handle, [](LDAP* open) { ldap_unbind_ext(open, nullptr, nullptr); }};
}

}  // namespace

std::optional<LdapServer> LdapServer::parse(const std::string& url) {
    const auto parsed = parse_url(url.c_str());
    if (parsed && parsed->lud_dn != nullptr && *parsed->lud_dn != '\0') return std::nullopt;
    return server_in(parsed);
}

std::string LdapServer::text() const {
    return (implicit_tls ? "ldaps://" : "ldap://") + address.text();
}

std::optional<LdapQuery> LdapQuery::in_url(const std::string& url) {
    const auto parsed = parse_url(url.c_str());
    if (!parsed || parsed->lud_dn == nullptr) return std::nullopt;
    LdapQuery query{parsed->lud_dn, static_cast<Scope>(std::clamp(parsed->lud_scope, 0, 2))};
    if (parsed->lud_filter != nullptr) query.filter = parsed->lud_filter;
    return query;
}

std::span<const std::string> LdapEntry::values(std::string_view attribute) const {
    const auto found = attributes.find(lower(attribute));
    return found == attributes.end() ? std::span<const std::string>() : found->second;
}

std::string escape_for_filter(std::string_view value) {
    std::string copy(value);
    berval plain{copy.size(), copy.data()}, escaped{};
    if (ldap_bv2escaped_filter_value(&plain, &escaped) != 0) throw std::bad_alloc();
    const LdapPtr<char, ber_memfree> owned(escaped.bv_val);
    return owned ? owned.get() : "";
}

std::string filter_with(std::string filter, std::string_view escaped, std::string_view user, std::string_view domain) {
    for (auto at = filter.find('%'); at != std::string::npos; at = filter.find('%', at)) {
        const char letter = filter[at + 1];
        const auto value = letter == 's' ? escaped : letter == 'u' ? user : domain;
        const bool is_known = letter == 's' || ((letter == 'u' || letter == 'd') && !value.empty());
        if (is_known) filter.replace(at, 2, value);
        at += is_known ? value.size() : 1;
    }
    return filter;
}

bool is_valid_filter(const std::string& filter) {
    const auto handle = new_handle(nullptr);
    std::string copy = filter;
    berval encoded{};
    const bool valid = ldap_create_assertion_control_value(handle.get(), copy.data(), &encoded) == LDAP_SUCCESS;
    ber_memfree(encoded.bv_val);
    return valid;
}

LdapConnection::LdapConnection(const LdapSettings& settings, LdapServer server)
    : handle_(new_handle(("ldap://" + server.address.text()).c_str())),
      server_(std::move(server)),
      timeout_(settings.timeout),
      page_size_(settings.page_size) {
    const int version = LDAP_VERSION3;
    const auto timeout = as_timeval(timeout_);
    ldap_set_option(handle_.get(), LDAP_OPT_PROTOCOL_VERSION, &version);
    ldap_set_option(handle_.get(), LDAP_OPT_NETWORK_TIMEOUT, &timeout);
    ldap_set_option(handle_.get(), LDAP_OPT_TIMEOUT, &timeout);
    ldap_set_option(handle_.get(), LDAP_OPT_RESTART, LDAP_OPT_ON);
    ldap_set_option(handle_.get(), LDAP_OPT_REFERRALS, LDAP_OPT_OFF);  // libldap would follow them anywhere
}

Result<LdapConnection> LdapConnection::open(const LdapSettings& settings, const LdapServer& server) {
    std::string password;
    try {
        password = settings.password.read();
    } catch (const std::runtime_error& failure) {
        return Error{failure.what()};
    }
    LdapConnection connection(settings, server);
    LDAP* const handle = connection.handle_.get();
    const auto failed = [&](std::string_view stage, int code) {
        return Error{fmt::format("at {}: {}", stage, connection.fault(code).text)};
    };
    if (server.implicit_tls || settings.start_tls)
        if (const auto prepared = connection.prepare_tls(settings.ca_file); !prepared) return prepared.error();

    if (ldap_connect(handle) != LDAP_SUCCESS) return Error{"at connect: refused, timed out, or no such host"};
    set_socket_timeouts(handle, settings.timeout);
    if (!server.implicit_tls && settings.start_tls)
        if (const int code =
                ldap_extended_operation_s(handle, LDAP_EXOP_START_TLS, nullptr, nullptr, nullptr, nullptr, nullptr);
            code != LDAP_SUCCESS)
            return failed("STARTTLS", code);
    if (server.implicit_tls || settings.start_tls)
        if (const int code = tls_handshake(handle); code != LDAP_SUCCESS) return failed("the TLS handshake", code);
    berval secret{password.size(), password.data()};
    const int code = ldap_sasl_bind_s(handle, settings.bind_dn.c_str(), nullptr, &secret, nullptr, nullptr, nullptr);
    if (code != LDAP_SUCCESS) return failed("bind", code);
    return connection;
}

Result<bool> LdapConnection::is_password_of(const std::string& dn, std::string password) {
    if (password.empty() || dn.empty()) return false;
    berval secret{password.size(), password.data()};
    const int code = ldap_sasl_bind_s(handle_.get(), dn.c_str(), nullptr, &secret, nullptr, nullptr, nullptr);
    if (code == LDAP_SUCCESS || code == LDAP_INVALID_CREDENTIALS || code == LDAP_INAPPROPRIATE_AUTH)
        return code == LDAP_SUCCESS;
    return Error{"at bind: " + fault(code).text};
}

// The options are set on the handle, so that neither ldap.conf nor the environment can weaken them.
Result<Done> LdapConnection::prepare_tls(const Path& ca_file) {
    // libldap reads only PEM, and only by a path.
    const auto as_pem = File::adopt(::memfd_create("authorities", MFD_CLOEXEC), ca_file);
    try {
        if (!ca_file.empty()) as_pem.write(net::CertificateFile::with_authorities(ca_file).pem());
    } catch (const std::runtime_error& failure) {
        return Error{failure.what()};
    }
    const Path authorities =
        ca_file.empty() ? X509_get_default_cert_file() : fmt::format("/proc/self/fd/{}", as_pem.descriptor());
    const int verify = LDAP_OPT_X_TLS_HARD, as_server = 0;
    ldap_set_option(handle_.get(), LDAP_OPT_X_TLS_REQUIRE_CERT, &verify);
    ldap_set_option(handle_.get(), LDAP_OPT_X_TLS_CACERTFILE, authorities.c_str());
    if (ldap_set_option(handle_.get(), LDAP_OPT_X_TLS_NEWCTX, &as_server) == LDAP_OPT_SUCCESS) return Done{};
    return Error{fmt::format("the certificate authorities in {} cannot be read", authorities.string())};
}

Result<LdapAnswer, LdapError> LdapConnection::search(std::span<const LdapQuery> queries) {
    std::vector<int> requests;
    std::string cookie;
    for (const auto& query : queries) {
        const auto request = send(query, cookie);
        if (!request) return request.error();
        requests.push_back(*request);
    }
    LdapAnswer answer;
    for (std::size_t i = 0; i < queries.size(); ++i) {
        for (Result<int, LdapError> request = requests[i];; request = send(queries[i], cookie)) {
            if (!request) return request.error();
            if (const auto page = receive(*request, queries[i], answer, cookie); !page) return page.error();
            if (cookie.empty()) break;
        }
    }
    for (auto& entry : answer.entries)
        if (const auto completed = complete_ranges(entry); !completed) return completed.error();
    return answer;
}

Result<int, LdapError> LdapConnection::send(const LdapQuery& query, std::string& cookie) {
    auto names = query.attributes;
    std::vector<char*> attributes(names.size() + 1);
    std::ranges::transform(names, attributes.begin(), [](std::string& name) { return name.data(); });

    std::array<LDAPControl*, 2> controls{};
    berval position{cookie.size(), cookie.data()};
    if (query.scope != LdapQuery::Scope::base && !query.first_match_only)  // RFC 2696
        ldap_create_page_control(handle_.get(), static_cast<ber_int_t>(page_size_), &position, 0, controls.data());
    const LdapPtr<LDAPControl, ldap_control_free> paging(controls[0]);

    int request = 0;
    const int code = ldap_search_ext(handle_.get(), query.base.c_str(), static_cast<int>(query.scope),
                                     query.filter.c_str(), attributes.data(), 0, paging ? controls.data() : nullptr,
                                     nullptr, nullptr, LDAP_NO_LIMIT, &request);
    if (code != LDAP_SUCCESS) return fault(code);
    return request;
}

LdapConnection::Step LdapConnection::receive(int request, const LdapQuery& query, LdapAnswer& answer,
                                             std::string& cookie) {
    LDAP* const handle = handle_.get();
    for (;;) {
        auto timeout = as_timeval(timeout_);
        LDAPMessage* message = nullptr;
        const int kind = ldap_result(handle, request, LDAP_MSG_ONE, &timeout, &message);
        const LdapPtr<LDAPMessage, ldap_msgfree> owned(message);
        if (kind <= 0) return fault(kind == 0 ? LDAP_TIMEOUT : LDAP_SERVER_DOWN);
        if (kind == LDAP_RES_SEARCH_ENTRY) {
            answer.entries.push_back(read_entry(handle, message));
            continue;
        }

        int code = LDAP_OTHER;
        char** urls = nullptr;
        LDAPControl** controls = nullptr;
        if (kind == LDAP_RES_SEARCH_REFERENCE) {
            ldap_parse_reference(handle, message, &urls, nullptr, 0);
        } else {
            ldap_parse_result(handle, message, &code, nullptr, nullptr, &urls, &controls, 0);
        }
        const LdapPtr<char*, free_strings> owned_urls(urls);
        const LdapPtr<LDAPControl*, ldap_controls_free> owned_controls(controls);
        add_referral(urls, query, answer);
        if (kind != LDAP_RES_SEARCH_RESULT) continue;

        cookie = next_page_cookie(handle, controls);
        const bool absent =
            query.scope == LdapQuery::Scope::base && (code == LDAP_NO_SUCH_OBJECT || code == LDAP_INVALID_DN_SYNTAX);
        if (code == LDAP_SUCCESS || code == LDAP_REFERRAL || absent) return Done{};
        auto refusal = fault(code);
        refusal.text = fmt::format("at a search of {}: {}", printable(query.base), refusal.text);
        return refusal;
    }
}

// Active Directory returns a long list as "member;range=0-1499", and the rest on request. The last range ends in *.
LdapConnection::Step LdapConnection::complete_ranges(LdapEntry& entry) {
    const auto is_range = [](const auto& attribute) { return attribute.first.find(range_option) != std::string::npos; };
    for (std::map<std::string, std::size_t> next_wanted;;) {
        const auto found = std::ranges::find_if(entry.attributes, is_range);
        if (found == entry.attributes.end()) return Done{};
        auto range = entry.attributes.extract(found);
        const auto name = range.key().substr(0, range.key().find(range_option));
        std::ranges::move(range.mapped(), std::back_inserter(entry.attributes[name]));

        const auto last = parse_number<std::size_t>(std::string_view(range.key()).substr(range.key().rfind('-') + 1));
        if (!last || *last < next_wanted[name]) continue;
        next_wanted[name] = *last + 1;
        const LdapQuery rest{.base = entry.dn, .attributes = {fmt::format("{}{}{}-*", name, range_option, *last + 1)}};
        std::string no_cookie;
        LdapAnswer more;
        const auto request = send(rest, no_cookie);
        if (!request) return request.error();
        if (auto received = receive(*request, rest, more, no_cookie); !received) return received;
        for (auto& part : more.entries) entry.attributes.merge(part.attributes);
    }
}

LdapError LdapConnection::fault(int code) const {
    char* diagnostic = nullptr;
    ldap_get_option(handle_.get(), LDAP_OPT_DIAGNOSTIC_MESSAGE, static_cast<void*>(&diagnostic));
    const LdapPtr<char, ldap_memfree> owned(diagnostic);
    std::string text = lower(ldap_err2string(code));
    const std::string_view detail = owned ? diagnostic : "";
    if (code == LDAP_SERVER_DOWN) {
        text = "connection closed";
    } else if (detail == "(unknown error code)") {  // libldap's only text when GnuTLS rejects a certificate
        text = "certificate not accepted: it has expired, or no trusted authority has signed it";
    } else if (!detail.empty()) {
        text += fmt::format(" ({})", printable(detail, 300));
    }
    const bool lost = code == LDAP_BUSY || code == LDAP_UNAVAILABLE || (code < 0 && code != LDAP_FILTER_ERROR);
    return {std::move(text), lost};
}

}  // namespace waypost
