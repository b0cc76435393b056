#include "lib/http/web_client.hpp"

#include <curl/curl.h>
#include <fmt/format.h>

#include "lib/net/certificate_file.hpp"

namespace waypost {
namespace {

struct Sink {
    std::string& body;
    std::size_t limit;
};

std::size_t collect(const char* bytes, std::size_t /*one*/, std::size_t size, Sink* sink) {
    return sink->body.append(bytes, size).size() > sink->limit ? 0 : size;
}

struct Upload {
    const WebRequest& request;
    std::string_view piece;
    std::exception_ptr failure;
};

std::size_t supply(char* buffer, std::size_t /*one*/, std::size_t room, Upload* upload) {
    try {
        if (upload->piece.empty()) upload->piece = upload->request.body();
    } catch (...) {
        upload->failure = std::current_exception();
        return CURL_READFUNC_ABORT;
    }
    const auto count = upload->piece.copy(buffer, room);
    upload->piece.remove_prefix(count);
    return count;
}

int is_cancelled(Upload* upload, curl_off_t /*to_get*/, curl_off_t /*got*/, curl_off_t /*to_send*/,
                 curl_off_t /*sent*/) {
    return upload->request.cancelled.stop_requested() ? 1 : 0;
}

std::unique_ptr<curl_slist, void (*)(curl_slist*)> list_of(const std::vector<std::string>& lines) {
    curl_slist* list = nullptr;
    for (const auto& line : lines) list = curl_slist_append(list, line.c_str());
    return {list, curl_slist_free_all};
}

}  // namespace

WebClient::WebClient(Settings settings)
    : settings_(std::move(settings)), handle_(curl_easy_init(), curl_easy_cleanup) {}

Result<WebResponse> WebClient::send(const WebRequest& request) {
    auto headers = request.headers;
    headers.emplace_back("Expect:");
    const auto lines = list_of(headers);
    Upload upload{request};
    CURL* const curl = handle_.get();
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, lines.get());
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
    // If a reused connection ends without an answer, curl silently repeats a request that has no content.
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, request.method == "POST" && request.size == 0 ? 1L : 0L);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_cancelled);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &upload);
    if (request.body) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(request.size));
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, supply);
        curl_easy_setopt(curl, CURLOPT_READDATA, &upload);
    }
    auto answer = perform(request.url);
    if (upload.failure) std::rethrow_exception(upload.failure);
    return answer;
}

Result<WebResponse> WebClient::post(const std::string& url, const std::string& body,
                                    const std::vector<std::string>& headers) {
    auto all = headers;
    all.emplace_back("Expect:");
    const auto lines = list_of(all);
    curl_easy_setopt(handle_.get(), CURLOPT_HTTPHEADER, lines.get());
    curl_easy_setopt(handle_.get(), CURLOPT_POSTFIELDS, body.c_str());
    return perform(url);
}

Result<WebResponse> WebClient::get(const std::string& host, const std::vector<Ip>& addresses, std::string_view path) {
    std::vector<std::string> literals;
    literals.reserve(addresses.size());
    for (const auto& ip : addresses) literals.push_back(ip.is_v4() ? ip.text() : '[' + ip.text() + ']');
    const auto pinned = list_of({fmt::format("{}:443:{}", host, fmt::join(literals, ","))});
    curl_easy_setopt(handle_.get(), CURLOPT_RESOLVE, pinned.get());
    curl_easy_setopt(handle_.get(), CURLOPT_PROXY, "");
    return perform(fmt::format("https://{}{}", host, path));
}

Result<WebResponse> WebClient::perform(const std::string& url) {
    CURL* const curl = handle_.get();
    if (curl == nullptr) return Error{"libcurl cannot start"};
    std::array<char, CURL_ERROR_SIZE> error{};
    WebResponse answer;
    Sink sink{answer.body, settings_.longest_answer};
    curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, settings_.nearby ? "https,http" : "https");
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(settings_.timeout.count()));
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 30L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error.data());
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &sink);
    if (settings_.nearby) {
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
        curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    }
    const auto set_pem = [curl](CURLoption option, const net::CertificateFile& file) {
        auto pem = file.pem();
        const curl_blob blob{pem.data(), pem.size(), CURL_BLOB_COPY};
        curl_easy_setopt(curl, option, &blob);
    };
    try {
        const auto& [certificate, key, password] = settings_.own;
        if (!settings_.ca_file.empty()) {
            set_pem(CURLOPT_CAINFO_BLOB, net::CertificateFile::with_authorities(settings_.ca_file));
            curl_easy_setopt(curl, CURLOPT_CAINFO, nullptr);
            curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
        }
        if (!certificate.empty()) {
            set_pem(CURLOPT_SSLCERT_BLOB, net::CertificateFile::with_certificate(certificate, password));
            set_pem(CURLOPT_SSLKEY_BLOB, net::CertificateFile::with_key(key, password));
        }
    } catch (const std::runtime_error& failure) {
        curl_easy_reset(curl);
        return Error{failure.what()};
    }
    const auto code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
    const char* type = nullptr;
    if (curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type) == CURLE_OK && type != nullptr)
        answer.content_type = type;
    if (curl_header* found = nullptr; curl_easy_header(curl, "Retry-After", 0, CURLH_HEADER, -1, &found) == CURLHE_OK)
        answer.retry_after = found->value;
    curl_easy_reset(curl);  // keeps the connection, and drops the pointers to local variables
    if (answer.body.size() > sink.limit) return Error{"the answer has more than " + rough_size(sink.limit)};
    if (code != CURLE_OK) return Error{printable(error[0] != '\0' ? error.data() : curl_easy_strerror(code))};
    return answer;
}

}  // namespace waypost
