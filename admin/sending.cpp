// Submits a message through the API, given either whole or as a subject and a text.
#include "admin/handlers.hpp"
#include "lib/mail/address_list.hpp"
#include "lib/mail/headers.hpp"
#include "lib/net/sha256.hpp"
#include "receive/local_submitter.hpp"
#include "receive/text_message.hpp"

namespace waypost::admin {
namespace {

Address address_in(std::string_view written, std::string_view argument) {
    const auto address = Address::parse(trim(written));
    if (!address)
        throw ApiError(400, fmt::format("{} has '{}', which is no address", argument, printable(written, 200)));
    return *address;
}

bool is_base64(std::string_view text) {
    const auto digits = text.substr(0, text.find_last_not_of('=') + 1);
    return !digits.empty() && text.size() % 4 == 0 && text.size() - digits.size() < 3 &&
           std::ranges::all_of(digits, [](char c) { return is_letter_or_digit(c) || c == '+' || c == '/'; });
}

std::string whole_message(ApiCall& call) {
    auto bytes = call.take("message");
    std::erase_if(bytes, [](char c) { return c == '\r' || c == '\n'; });
    if (!is_base64(bytes)) throw ApiError(400, "message must be a whole message in base64");
    decode_base64_in_place(bytes);
    return bytes;
}

void submit_and_answer(ApiCall& call, receive::FileMail mail,
                       const std::optional<receive::LocalSubmitter::IdempotencyKey>& key) {
    const auto queued = call.server().submitter().submit(std::move(mail), key);
    if (!queued) throw ApiError(queued.error().http_status, queued.error().text);
    call.outcome = (queued->repeated ? "already queued as " : "queued as ") + queued->id;
    call.answer({{"id", queued->id}, {"repeated", queued->repeated}});
}

std::string content_of(ApiCall& call, const std::vector<Address>& recipients) {
    if (call.has("message") == (call.has("subject") || call.has("text")))
        throw ApiError(400, "give either message, or subject and text");
    if (!call.has("message"))
        return receive::TextMessage{address_in(call.text("from"), "from"), recipients, call.take("subject"),
                                    call.take("text")}
            .content();
    return value_or_throw(receive::content_of_saved(whole_message(call)), 400, "the message is unusable: ");
}

Address sender_of(const ApiCall& call, std::string_view content) {
    if (const auto given = call.find("from")) return *given == "<>" ? Address() : address_in(*given, "from");
    const auto from = HeaderBlock::of(content).first("From");
    auto authors = addresses_in_header(from, "");
    if (authors.empty()) authors = encoded_addresses_in(from);
    if (authors.size() != 1) throw ApiError(400, "from is missing, and the message has no From with one address");
    return authors.front();
}

}  // namespace

void send_message(ApiCall& call) {
    for (const auto* name : {"subject", "text"})
        if (call.has(name) && call.arguments().at(name).kind != Argument::Kind::text)
            throw ApiError(400, fmt::format("{} must be a string", name));
    std::vector<Address> recipients;
    const auto listed = call.list("to");
    if (const auto limit = call.config().submission.limits.recipients; listed.size() > limit)
        throw ApiError(400, "the message cannot be sent: it has more than " + pluralize(limit, "recipient"));
    recipients.reserve(listed.size());
    for (const auto written : listed) recipients.push_back(address_in(written, "to"));
    const auto content = content_of(call, recipients);
    receive::DroppedMail given{.sender = '<' + sender_of(call, content).text() + '>',
                               .recipients_in_headers = !call.has("to"),
                               .content = content};
    for (const auto& recipient : recipients) given.recipients.push_back('<' + recipient.text() + '>');
    std::optional<receive::LocalSubmitter::IdempotencyKey> key;
    if (const auto name = call.find("idempotency_key")) {
        if (name->empty() || name->size() > 255) throw ApiError(400, "an idempotency key has 1 to 255 bytes");
        key = {call.user() + '\n' + *name, hex(net::Sha256::of(given.envelope_line() + content))};
    }
    auto mail =
        receive::MailFileParser{call.config().hostname, call.config().submission.limits}.dropped(given, call.user());
    if (!mail) throw ApiError(400, "the message cannot be sent: " + mail.error().text);
    mail->solution.message.source = Source::api;
    submit_and_answer(call, std::move(*mail), key);
}

// The old server has accepted the message, so this one's limits must not refuse it.
void import_message(ApiCall& call) {
    auto limits = call.config().submission.limits;
    limits.message_size = limits.recipients = limits.hops = UINT32_MAX;
    auto mail = value_or_throw(
        receive::MailFileParser{call.config().hostname, limits}.saved(whole_message(call), Source::replay), 400,
        "the message cannot be imported: ");
    if (call.flag("suspend")) {
        mail.solution.status = QueueStatus::suspended;
        mail.solution.suspension = Suspension{call.user(), call.now(), "it was on hold in the old queue"};
    }
    submit_and_answer(call, std::move(mail), {{"import\n" + call.text("identity"), "import"}});
}

}  // namespace waypost::admin
