#include "delivery/graph_delivery.hpp"

#include <fmt/format.h>

#include <numeric>

#include "delivery/graph_headers.hpp"
#include "delivery/graph_upload.hpp"
#include "lib/http/url.hpp"
#include "lib/model/ids.hpp"

namespace waypost::delivery {
namespace {

enum class ErrorScope {
    recipient,
    message_for_good,
    message_for_now,
    mailbox_unusable,
    mailbox_for_now,
    pace,
    login,
    service
};

ErrorScope scope_of(const graph::ApiError& error) {
    using enum ErrorScope;
    const auto is_any = [&](auto... codes) { return ((error.code == codes) || ...); };
    if (is_any("ErrorInvalidRecipients", "ErrorInvalidSmtpAddress")) return recipient;
    if (is_any("ErrorQuotaExceeded", "ErrorExceededMessageLimit", "ErrorSubmissionQuotaExceeded",
               "ErrorMessageSubmissionBlocked", "ErrorAccountSuspend"))
        return mailbox_for_now;
    if (error.status == 413 || is_any("ErrorMessageSizeExceeded", "ErrorAttachmentSizeLimitExceeded",
                                      "ErrorMimeContentConversionFailed", "ErrorMimeContentInvalid"))
        return message_for_good;
    if (error.status == graph::ApiError::throttled) return pace;
    if (error.status == graph::ApiError::no_token || error.status == 401) return login;
    if (error.status == 403 || (error.status == 404 && error.code != "ErrorItemNotFound")) return mailbox_unusable;
    return error.status / 100 == 4 ? message_for_now : service;
}

std::string about_draft(const graph::ApiError& error) {
    return "mail over 3 MB needs a draft, and " + error.text;
}

class GraphAttempt {
public:
    GraphAttempt(const BlockingDelivery& job, GraphMailboxes& mailboxes)
        : job_(job),
          mailboxes_(mailboxes),
          connector_(job.settings.graph.at(job.transport.name)),
          mailbox_(first_choice()) {}

    queues::DeliveryResult run() {
        waiting_.emplace_back(job_.recipients.size());
        std::iota(waiting_.back().begin(), waiting_.back().end(), 0);
        try {
            while (!waiting_.empty() && result_.failure.empty()) {
                auto some = std::move(waiting_.back());
                waiting_.pop_back();
                if (const auto sent = send_to(some); sent) {
                    mailboxes_.set_used(job_.transport.name, mailbox_);
                    decide(some, {250, "2.0.0",
                                  fmt::format("handed over to Microsoft 365, from the mailbox {}", mailbox_.text())});
                } else {
                    handle(sent.error(), std::move(some));
                }
            }
        } catch (const storage::UnreadableBody& fault) {
            (fault.damaged ? result_.damage : result_.failure) = fault.what();
        } catch (const std::system_error& failure) {
            result_.failure = failure.what();
        }
        result_.interrupted = job_.interrupted.stop_requested();
        return std::move(result_);
    }

private:
    using Indexes = std::vector<std::size_t>;

    bool is_own_mailbox() const { return mailbox_.mailbox_key() != connector_.user.mailbox_key(); }

    // A stranger's From proves nothing, so such mail never goes out as one of the tenant's people.
    Address first_choice() const {
        const bool may_use_own = !connector_.send_as.empty() && job_.message.trusted && !job_.message.is_system_mail();
        const auto author = may_use_own ? author_of(job_.message) : Address{};
        return !author.is_null() && any_matches(connector_.send_as, author) &&
                       !mailboxes_.is_unusable(job_.transport.name, author)
                   ? author
                   : connector_.user;
    }

    Result<Done, GraphRefusal> send_to(const Indexes& some) {
        const auto limits = mailboxes_.limits_of(mailbox_);
        const Time now = wall_clock();
        if (const auto wait = limits->reserve(some.size(), now))
            return GraphRefusal{{graph::ApiError::throttled, "", wait->reason, wait->time}};
        std::vector<Address> addresses;
        for (const auto index : some) addresses.push_back(job_.recipients[index].address);
        const auto mark = fmt::format("{}-{}", job_.message.id, next_serial());
        auto hold = job_.bodies.crash_watch().hold(job_.message.id);
        const auto message = addressed_for_graph(job_.message, addresses, mailbox_, mark);
        hold.reset();
        graph::Api api(connector_.endpoint, job_.interrupted, limits.get());
        auto sent = GraphUpload{connector_,    api, mailbox_, mark, storage::content_of(job_.bodies.folder(), message),
                                message.size()}
                        .send();
        if (!sent) limits->give_back(some.size(), now);
        if (!sent && exists(connector_.drafts / (mark + ".draft"))) mailboxes_.hasten_cleanup(job_.transport.name);
        return sent;
    }

    void decide(const Indexes& some, const Status& status) {
        for (const auto index : some) result_.verdicts[index] = {Outcome{status}};
    }

    // Graph refuses the whole message for one bad address, and does not always say which.
    void isolate_recipient(const GraphRefusal& error, Indexes some) {
        const auto is_named = [&](std::size_t index) {
            return error.text.find('\'' + job_.recipients[index].address.text() + '\'') != std::string::npos;
        };
        const auto named = std::ranges::find_if(some, is_named);
        if (some.size() == 1) return decide(some, {550, "5.1.3", error.text});
        if (named != some.end()) {
            decide({*named}, {550, "5.1.3", error.text});
            some.erase(named);
            return waiting_.push_back(std::move(some));
        }
        const auto middle = some.begin() + std::ssize(some) / 2;
        waiting_.insert(waiting_.end(), {Indexes(some.begin(), middle), Indexes(middle, some.end())});
    }

    // What concerns a sender's own mailbox must not hold up the queue.
    void handle(const GraphRefusal& error, Indexes some) {
        using enum ErrorScope;
        const auto scope = scope_of(error);
        const auto text = fmt::format("for the mailbox {}, {}", mailbox_.text(), error.text);
        if (scope == recipient) return isolate_recipient(error, std::move(some));
        if (scope == message_for_good)
            return decide(some, error.code.starts_with("ErrorMime") ? Status{554, "5.6.0", error.text}
                                                                    : Status{552, "5.3.4", error.text});
        if (scope == mailbox_unusable && is_own_mailbox()) {
            if (!error.is_of_draft) mailboxes_.set_unusable(job_.transport.name, mailbox_);
            mailbox_ = connector_.user;
            return waiting_.push_back(std::move(some));
        }
        if (error.is_of_draft && error.status == 403 && scope == mailbox_unusable)
            return decide(some, {451, "4.7.0", about_draft(error)});
        if (scope == message_for_now || (is_own_mailbox() && (scope == mailbox_for_now || scope == pace)))
            return decide(some, {451, "4.3.0", text});
        result_.failure = scope == service || scope == login ? error.text : text;
        result_.cause = scope == login || scope == mailbox_unusable  ? Cause::auth_failed
                        : error.status == graph::ApiError::no_answer ? Cause::connect_failed
                                                                     : Cause::remote_deferred;
        if (scope == pace) result_.pause = error.retry_after;
    }

    const BlockingDelivery& job_;
    GraphMailboxes& mailboxes_;
    const GraphConnector& connector_;
    Address mailbox_;
    queues::DeliveryResult result_ = job_.failure("");
    std::vector<Indexes> waiting_;
};

}  // namespace

queues::DeliveryResult deliver_by_graph(const BlockingDelivery& job, GraphMailboxes& mailboxes) {
    return GraphAttempt(job, mailboxes).run();
}

// Graph checks the permission before the content, so "no base64" proves the permission.
bool probe_graph(const GraphConnector& connector, const std::function<void(const ProbeStep&)>& on_step) {
    auto endpoint = connector.endpoint;
    endpoint.timeout = std::min<Duration>(endpoint.timeout, 15s);
    graph::Api api(endpoint, {});
    const auto host = host_in_url(endpoint.url);
    const auto refusal_of = [&](std::string_view action) -> std::optional<graph::ApiError> {
        const auto answer = api.call("POST", graph_path_of(connector.user) + std::string(action), "!", "text/plain");
        return answer || answer.error().status == 400 ? std::nullopt : std::optional(answer.error());
    };
    if (const auto error = refusal_of("/sendMail")) {
        on_step({host,
                 scope_of(*error) == ErrorScope::login         ? "login"
                 : error->status == graph::ApiError::no_answer ? "connect"
                                                               : "mail",
                 false, error->text});
        return false;
    }
    on_step({host, "login", true, "has a token, and may send from " + connector.user.text()});
    const auto error = refusal_of("/messages");
    on_step({host, "draft", !error, error ? about_draft(*error) : "may make drafts, for mail over 3 MB"});
    on_step({host, "ready", true, "would take mail"});
    return true;
}

}  // namespace waypost::delivery
