// Requests to Microsoft Graph, with tokens, paging and Retry-After. Calls block. Not thread-safe.
#pragma once

#include "lib/auth/account.hpp"
#include "lib/base/json.hpp"
#include "lib/graph/mailbox_limits.hpp"
#include "lib/http/web_client.hpp"

namespace waypost::graph {

struct Endpoint {
    std::string url = "https://graph.microsoft.com/v1.0";
    Path ca_file;
    Duration timeout = 3min;
    std::shared_ptr<SmartHostAccount> account;
};

struct ApiError {
    static constexpr long no_answer = 0, no_token = 1, throttled = 429;

    long status = no_answer;
    std::string code;  // such as ErrorAccessDenied
    std::string text;  // the whole story, for people
    Duration retry_after{};

    static ApiError in(const WebResponse& response, Time now);
};

using Answer = Result<json::value, ApiError>;

class Api {
public:
    // With `limits`, requests count against that mailbox. The arguments must outlive it.
    Api(const Endpoint& endpoint, std::stop_token cancelled, MailboxLimits* limits = nullptr);

    Duration patience = 2s;  // a longer Retry-After is returned as an error

    // `path` follows the endpoint's URL, or is a link that Graph has given.
    Answer call(std::string_view method, const std::string& path, std::string_view body = {},
                std::string_view type = "application/json");
    Answer send_mail(const std::string& path, std::string_view body = {}, std::string_view type = "application/json");
    bool sleep(Duration time);  // returns false if it was cancelled
    Answer upload(const std::string& session_url, std::string_view bytes, std::uint64_t offset, std::uint64_t total);

    // Visits each item of each page while `visit` returns true. Returns the last page that was read.
    Answer list(std::string path, const std::function<bool(const JsonFields&)>& visit);

private:
    Answer send(const WebRequest& request, bool with_token);
    Answer send_once(WebRequest request, bool with_token);
    Result<std::string, ApiError> token();

    const Endpoint& endpoint_;
    std::stop_token cancelled_;
    MailboxLimits* limits_;
    long last_status_ = 0;
    WebClient client_;
};

}  // namespace waypost::graph
