#include "lib/graph/api.hpp"

#include <curl/curl.h>
#include <fmt/format.h>

#include "lib/http/url.hpp"

namespace waypost::graph {
namespace {

constexpr int max_tries = 6;
constexpr std::size_t max_pages = 100'000;

// Seconds, which Graph sometimes gives with a fraction, or a date (RFC 9110 section 10.2.3).
Duration duration_in(const std::string& retry_after, Time now) {
    constexpr double longest = 24 * 3600;
    auto seconds = parse_number<double>(trim(retry_after));
    if (const auto date = seconds ? -1 : curl_getdate(retry_after.c_str(), nullptr); date >= 0)
        seconds = static_cast<double>(date - (now.time_since_epoch() / 1s));
    if (!seconds || !std::isfinite(*seconds)) return {};
    return ceil<Duration>(std::chrono::duration<double>(std::clamp(*seconds, 0.05, longest)));
}

WebRequest request_with(std::string_view method, std::string url, std::string_view body, std::string_view type) {
    WebRequest request{.method = std::string(method), .url = std::move(url), .size = body.size()};
    if (method == "GET") return request;
    request.headers = {fmt::format("Content-Type: {}", type)};
    request.body = [body]() mutable { return std::exchange(body, {}); };
    return request;
}

}  // namespace

ApiError ApiError::in(const WebResponse& response, Time now) {
    const auto body = JsonFields::parse(response.body);
    const auto error = JsonFields(body).object("error");
    ApiError found{response.status, printable(error.text("code"), 100), "", duration_in(response.retry_after, now)};
    const auto said = printable(error.text("message"), 400);
    found.text = fmt::format("Graph answered {}{}{}{}{}", response.status, found.code.empty() ? "" : " ", found.code,
                             said.empty() ? "" : ": ", said);
    if (response.status == throttled && found.retry_after == 0ms) found.retry_after = 30s;
    if (response.status != throttled && response.status != 503) found.retry_after = {};
    return found;
}

Api::Api(const Endpoint& endpoint, std::stop_token cancelled, MailboxLimits* limits)
    : endpoint_(endpoint),
      cancelled_(std::move(cancelled)),
      limits_(limits),
      client_({.ca_file = endpoint.ca_file, .timeout = endpoint.timeout, .longest_answer = 16_MB}) {}

Answer Api::call(std::string_view method, const std::string& path, std::string_view body, std::string_view type) {
    const auto url = path.starts_with('/') ? endpoint_.url + path : path;
    if (!url.starts_with("https://") || host_in_url(url) != host_in_url(endpoint_.url))
        return ApiError{.text = "Graph gave a link to another host, which must not get the token"};
    return send(request_with(method, url, body, type), true);
}

// Anything but 202 may be the page of a proxy, and no mail was sent.
Answer Api::send_mail(const std::string& path, std::string_view body, std::string_view type) {
    auto answer = call("POST", path, body, type);
    if (!answer || last_status_ == 202) return answer;
    return ApiError{502, "",
                    fmt::format("{} answered {} where Graph answers 202; check api_url and any proxy",
                                host_in_url(endpoint_.url), last_status_)};
}

// The URL of an upload session has its own authorisation, and refuses a token.
Answer Api::upload(const std::string& session_url, std::string_view bytes, std::uint64_t offset, std::uint64_t total) {
    auto request = request_with("PUT", session_url, bytes, "application/octet-stream");
    request.headers.push_back(fmt::format("Content-Range: bytes {}-{}/{}", offset, offset + bytes.size() - 1, total));
    return send(request, false);
}

Answer Api::list(std::string path, const std::function<bool(const JsonFields&)>& visit) {
    for (std::size_t pages = 0; pages < max_pages; ++pages) {
        auto page = call("GET", path);
        if (!page) return page;
        const JsonFields fields(*page);
        if (!fields.value("value").is_array()) return ApiError{.text = "Graph's answer is no list"};
        for (const auto& item : fields.list("value"))
            if (!visit(JsonFields(item))) return page;
        path = fields.text("@odata.nextLink");
        if (path.empty()) return page;
    }
    return ApiError{.text = "Graph's list does not end"};
}

// Only a request that Graph has refused is sent again, so nothing happens twice.
Answer Api::send(const WebRequest& request, bool with_token) {
    bool has_new_token = !with_token;
    for (int tries = 1;; ++tries) {
        auto answer = send_once(request, with_token);
        if (answer) return answer;
        const ApiError& error = answer.error();
        if (error.status == 401 && !std::exchange(has_new_token, true)) {
            endpoint_.account->was_refused();
        } else if (error.retry_after == 0ms || error.retry_after > patience || tries == max_tries ||
                   !sleep(error.retry_after)) {
            return answer;
        }
    }
}

Answer Api::send_once(WebRequest request, bool with_token) {
    request.cancelled = cancelled_;
    const auto bearer = with_token ? token() : std::string();
    if (!bearer) return bearer.error();
    if (with_token) request.headers.push_back("Authorization: Bearer " + *bearer);
    if (const auto wait = limits_ != nullptr ? limits_->enter(request.size) : std::nullopt)
        return ApiError{ApiError::throttled, "", wait->reason, wait->time};
    const auto response = client_.send(request);
    Answer answer = ApiError{.text = response ? "" : host_in_url(request.url) + ": " + response.error().text};
    if (response && response->status / 100 == 2) {
        answer = JsonFields::parse(response->body);
        last_status_ = response->status;
    } else if (response) {
        auto error = ApiError::in(*response, wall_clock());
        error.text = with_secret_hidden(std::move(error.text), *bearer);
        if (limits_ != nullptr && error.retry_after > 0ms) limits_->hold(error.retry_after, error.text);
        answer = std::move(error);
    }
    if (limits_ != nullptr) limits_->leave();
    return answer;
}

Result<std::string, ApiError> Api::token() {
    for (;;) {
        if (auto login = endpoint_.account->login(wall_clock())) {
            if (!*login) return ApiError{ApiError::no_token, "", login->error().text};
            return std::move((*login)->secret);
        }
        if (!sleep(20ms)) return ApiError{.text = "the server is stopping"};
    }
}

bool Api::sleep(Duration time) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, cancelled_, time, [] { return false; });
    return !cancelled_.stop_requested();
}

}  // namespace waypost::graph
