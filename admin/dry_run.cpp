// `waypost route`: takes an address or a saved message through every step, and sends nothing.
#include "admin/dry_session.hpp"
#include "admin/handlers.hpp"
#include "categorizer/admission.hpp"
#include "lib/mail/headers.hpp"
#include "lib/model/completion.hpp"
#include "lib/model/message_headers.hpp"
#include "lib/smtp/content_check.hpp"
#include "receive/client_policy.hpp"
#include "receive/file_mail.hpp"
#include "storage/queue/bodies.hpp"

namespace waypost::admin {
namespace {

class DryRun {
public:
    explicit DryRun(ApiCall& call) : call_(call), config_(call.config()), categorizer_(call.settings().categorizer) {}

    Row report() {
        if (!call_.find("address") && !call_.has("message")) throw ApiError(400, "give an address, or --message FILE");
        read_client();
        read_content();
        read_envelope();
        if (message_.trusted && call_.has("message"))
            for (auto& change : complete_headers(message_, config_.hostname)) steps_.push_back(std::move(change));
        if (session_) refuse_all(session_->begin());
        for (auto& recipient : std::exchange(solution_.recipients, {}))
            if (is_admitted(recipient)) solution_.recipients.push_back(std::move(recipient));
        if (call_.has("message") && !(config_.submission.milters.empty() && config_.queues.agents.agents.empty()))
            steps_.emplace_back("milters and agents would see it now, and are not run here");
        if (session_ && !solution_.recipients.empty()) refuse_all(session_->end(solution_));
        if (!solution_.recipients.empty()) categorize();

        json::array steps;
        for (const auto& step : steps_) steps.emplace_back(printable(step));
        Row row{{"recipients", std::move(recipients_)}, {"steps", std::move(steps)}};
        row["config_file"] = printable(std::filesystem::absolute(call_.config().file).string());
        if (call_.flag("output")) row["copies"] = std::move(copies_);
        return row;
    }

private:
    void read_client() {
        const auto& listeners = config_.receive.listeners;
        const auto name = call_.find("listener").value_or(listeners.front().name);
        const auto listener = std::ranges::find_if(listeners, [&](auto& each) { return iequals(each.name, name); });
        if (listener == listeners.end()) throw ApiError(404, fmt::format("there is no listener '{}'", printable(name)));
        message_ = {.id = "dry-run", .received = call_.now(), .listener = listener->name, .trusted = true};
        if (call_.find("client")) session_.emplace(call_, *listener, message_, steps_);
        if (!session_ && (call_.find("greeting") || call_.find("login")))
            throw ApiError(400, "a greeting or a login needs --client too");
    }

    void refuse_all(const std::optional<Status>& refusal) {
        if (!refusal) return;
        for (const auto& recipient : std::exchange(solution_.recipients, {}))
            add({.address = recipient.address, .last = {*refusal}}, "");
    }

    void read_content() {
        auto bytes = call_.take("message");
        decode_base64_in_place(bytes);
        auto content =
            value_or_throw(receive::content_of_saved(std::exchange(bytes, {})), 400, "the message cannot be read: ");
        smtp::ContentCheck check;
        check.add(content, config_.submission.limits);
        if (const auto refusal = check.conclude(message_, config_.submission.limits))
            throw ApiError(400, "the message would be refused: " + refusal->line());
        if (check.lacks_headers()) message_.added_headers = "\r\n";
        message_.body = storage::small_body(std::move(content));
        if (!call_.find("size")) return;

        const auto size = parse_size(call_.text("size"));
        if (!size) throw ApiError(400, "the size must be a number of bytes, or such as 10MB");
        message_.added_headers.clear();
        message_.body.size = std::max<std::uint64_t>(*size, message_.body.size);
        if (*size > config_.submission.limits.message_size)
            steps_.push_back("a message of this size is refused, since the limit is " +
                             rough_size(config_.submission.limits.message_size));
    }

    // `message export` writes the X- headers.
    void read_envelope() {
        const MessageHeaders headers(message_);
        const auto in = [&](std::initializer_list<std::string_view> names) {
            std::vector<Address> addresses;
            for (const auto name : names)
                for (const auto& value : headers.all(name))
                    std::ranges::move(addresses_in_header(value, config_.hostname), std::back_inserter(addresses));
            return addresses;
        };
        auto senders = in({headers.find("X-Sender") != nullptr ? "X-Sender" : "From"});
        auto recipients = headers.find("X-Receiver") != nullptr ? in({"X-Receiver"}) : in({"To", "Cc", "Bcc"});
        if (const auto from = call_.find("from"))
            senders = {*from == "<>" || from->empty() ? Address{} : parsed(*from)};
        if (const auto address = call_.find("address")) recipients = {parsed(*address)};
        if (recipients.empty()) throw ApiError(400, "the message names no recipient, so give an address too");

        if (!senders.empty()) message_.sender = senders.front();
        for (auto& address : recipients) solution_.recipients.push_back({std::move(address)});
        if (call_.has("message"))
            steps_.push_back(fmt::format("the message is from <{}> to {}", message_.sender.text(),
                                         fmt::join(address_texts(solution_.recipients), ", ")));
    }

    Address parsed(const std::string& written) const {
        const auto address = Address::parse(trim(written), config_.hostname);
        if (!address) throw ApiError(400, fmt::format("'{}' is not a mail address", printable(written)));
        return *address;
    }

    bool is_admitted(Recipient& recipient) {
        const auto& domain = recipient.address.domain();
        const auto type = categorizer_.directory->type_of(domain);
        auto step = type ? fmt::format("{} is an accepted domain of type {}", domain, name_of(*type))
                         : domain + " is no accepted domain, so only clients that may relay can send to it";
        if (std::ranges::count(steps_, step) == 0) steps_.push_back(std::move(step));

        if (const auto refusal = session_ ? session_->check(recipient) : std::nullopt) {
            add({.address = recipient.address, .last = {*refusal}}, "");
            return false;
        }
        categorizer::MessageLookup lookup(*categorizer_.directory, categorizer_.table.paths.get(),
                                          categorizer::LookupMode::blocking, &config_.folder);
        categorizer::Facts facts(categorizer::Moment::rcpt, message_, lookup);
        categorizer_.rewrites.mark({&recipient, 1}, facts);
        auto [status, callout] = admit(lookup, categorizer_.rewrites, message_, recipient, wall_clock());
        if (const auto& lookup_error = lookup.lookup_error()) status = {451, "4.4.3", lookup_error->text};
        if (callout && status.ok())
            steps_.push_back(
                fmt::format("{} would be asked whether it knows {}", callout->host.text(), callout->address.text()));
        if (status.ok() && session_) session_->admitted(recipient);
        if (status.ok()) return true;
        const bool needs_sender = status.enhanced == "5.7.2" && message_.sender.is_null();
        steps_.push_back(fmt::format("RCPT gets {}{}", status.line(), needs_sender ? "; --from names the sender" : ""));
        add({.address = recipient.address, .last = {status}}, "");
        return false;
    }

    void categorize() {
        auto partition = categorizer_.partition_blocking(solution_, config_.folder, &steps_);
        if (!partition) {
            steps_.push_back("it would wait in Submission, because " + partition.error().text);
            for (const auto& recipient : solution_.recipients)
                add({.address = recipient.address, .last = {{451, "4.4.3", partition.error().text}}}, submission_queue);
            return;
        }
        for (auto& part : partition->parts) deliver(std::move(part));
        if (partition->journal) add_copy(partition->journal->solution);
        for (const auto* ended : {&partition->failed, &partition->rejected, &partition->discarded})
            for (const auto& recipient : *ended) add(recipient, "");
    }

    void deliver(categorizer::Partition::Part part) {
        const auto hop = categorizer_.table.hop_of(part.queue);
        const auto& sandbox = call_.settings().sandbox;
        Solution outgoing{.message = part.changed.value_or(message_)};
        for (auto& recipient : part.recipients) {
            if (part.hold) recipient.last.status.text = fmt::format("held by {}: {}", part.hold->by, part.hold->reason);
            if (hop && sandbox &&
                !sandbox->permits(categorizer_.rewrites.at_delivery(recipient, hop->transport->name))) {
                recipient.last.status.text = sandbox->redirect_to
                                                 ? "redirected by the sandbox to " + sandbox->redirect_to->text()
                                                 : "discarded by the sandbox";
                steps_.push_back(
                    fmt::format("mail for {} is {}", recipient.address.text(), recipient.last.status.text));
            } else {
                outgoing.recipients.push_back(recipient);
            }
            add(recipient, part.queue);
        }
        if (outgoing.recipients.empty()) return;
        for (const auto& step :
             hop ? categorizer_.rewrites.at_delivery(outgoing, hop->transport->name, config_.hostname)
                 : std::vector<TrackingStep>())
            steps_.push_back(fmt::format("on the way out of queue {}, {}", part.queue, step.detail));
        add_copy(outgoing);
    }

    void add_copy(const Solution& solution) {
        constexpr std::size_t most_copies = 10;
        if (!call_.flag("output") || copies_.size() == most_copies) return;
        const auto content = base64(solution.message.start());
        auto same = std::ranges::find_if(
            copies_, [&](const json::value& each) { return each.at("message").as_string() == content; });
        if (same == copies_.end())
            same = &copies_.emplace_back(Row{{"recipients", json::array()}, {"message", content}});
        for (const auto& address : address_texts(solution.recipients))
            same->at("recipients").as_array().emplace_back(address);
    }

    void add(const Recipient& recipient, std::string_view queue) {
        const auto& status = recipient.last.status;
        recipients_.push_back(
            {{"address", recipient.address.text()},
             {"queue", text_or_null(queue)},
             {"error", text_or_null(status.permanent() ? status.enhanced + " " + status.text : status.text)}});
    }

    ApiCall& call_;
    const config::Config& config_;
    const categorizer::Categorizer& categorizer_;
    Solution solution_;
    Message& message_ = solution_.message;
    std::vector<std::string> steps_;
    json::array recipients_, copies_;
    std::optional<DrySession> session_;
};

}  // namespace

void route(ApiCall& call) {
    call.answer(DryRun(call).report());
}

}  // namespace waypost::admin
