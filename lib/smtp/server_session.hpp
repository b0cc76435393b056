// The server side of one SMTP connection (RFC 5321), without I/O.
//
// The driver calls next() until it returns ReadMore, and only then sends output(), so that pipelined commands get their
// replies in one write (RFC 2920 section 3.2).
#pragma once

#include "lib/model/solution.hpp"
#include "lib/smtp/content_check.hpp"
#include "lib/smtp/content_reader.hpp"
#include "lib/smtp/login_exchange.hpp"
#include "lib/smtp/transcript.hpp"

namespace waypost::smtp {

BOOST_DEFINE_ENUM_CLASS(ListenerTls, none, starttls, required, implicit)

BOOST_DEFINE_ENUM_CLASS(ListenerAuth, none, optional, required)

struct SessionSettings {
    std::string hostname, listener;
    Limits limits;
    ListenerTls tls = ListenerTls::none;
    Ip client;
    bool trusted = false;
    ListenerAuth auth = ListenerAuth::none;
    bool auth_without_tls = false;
    std::string user;  // the authenticated user
    std::string peer;  // the client's name, if its certificate shows a server of the organisation
    std::vector<std::string> disabled_extensions;  // by their keywords in capitals
    std::string client_name;                       // the forward-confirmed reverse DNS name of an untrusted client
};

// Requests between servers of the organisation. Each verb takes a size, and that many bytes follow.
enum class PeerVerb { link_state, shadow, command, quota, entries };
constexpr auto names_of(PeerVerb) {
    return words("X-LINK2STATE", "X-SHADOW", "X-COMMAND", "X-QUOTA", "X-ENTRIES");
}

class ServerSession {
public:
    struct ReadMore {};
    struct CheckLogin {  // after this and the next four, the driver must call answer()
        Credentials credentials;
    };
    struct CheckSender {};
    struct CheckRecipient {
        const Address* address;
    };
    struct Commit {};
    struct PeerRequest {
        PeerVerb verb;
        std::string payload;
    };
    struct Content {
        std::string_view bytes;  // valid until the next call
    };
    struct Discard {};  // the content so far
    struct Refused {    // for tracking; the reply is already in the output
        Message message;
        std::vector<std::string> recipients;
        Status status;
        std::string by;  // not sent to the client: the filter that refused, or why a check failed
    };
    struct StartTls {};  // drop unread input, do the TLS handshake, then call secured()
    struct Close {};
    using Action = std::variant<ReadMore, CheckLogin, CheckSender, CheckRecipient, Commit, PeerRequest, Content,
                                Discard, Refused, StartTls, Close>;

    explicit ServerSession(SessionSettings settings, Transcript transcript = {});

    // Removes the bytes that it has processed from the front of `input`.
    Action next(std::string_view& input);
    void answer(const Status& status, std::string refused_by = {});
    void secured(std::string description);
    void close(const Status& status);
    void time_out();

    // New limits, name, trust or login, from the next transaction on.
    void reconfigure(SessionSettings settings) { settings_ = std::move(settings); }

    // After Commit: returns the envelope and the Received header. The caller adds the body.
    Solution submission(std::string id, Time now) const;
    bool has_long_line() const { return transaction_->check.has_long_line(); }

    // Only valid within a transaction. During CheckRecipient, the recipient to check is the last one.
    const Message& message() const { return transaction_->message; }
    const std::vector<Recipient>& recipients() const { return transaction_->recipients; }
    const std::string& greeting() const { return greeting_; }

    const std::string& tls() const { return tls_; }

    bool talked_early() const { return talked_early_; }  // it did not wait for the reply to EHLO (RFC 2920 section 3.1)
    bool sender_lacked_domain() const { return transaction_->sender_lacked_domain; }
    bool recipient_lacked_domain() const { return transaction_->recipient_lacked_domain; }
    std::string& output() { return output_; }
    bool in_transaction() const { return transaction_.has_value(); }
    bool in_content() const { return state_ == State::data || state_ == State::chunk || state_ == State::payload; }

private:
    enum class State {
        command,
        long_line,
        data,
        chunk,
        payload,
        complete,
        login,
        sender,
        recipient,
        commit,
        request,
        closed
    };

    struct Transaction {
        Message message;
        std::vector<Recipient> recipients;
        ContentReader reader;
        ContentCheck check;
        bool chunked = false, sender_lacked_domain = false, recipient_lacked_domain = false;
        bool dropped = false;   // the content is over a limit, and is no longer stored
        bool saw_crlf = false;  // a command of this transaction ended in CRLF
    };

    struct Chunk {
        std::uint64_t size = 0, left = 0;
        bool last = false;
    };

    struct CommandCounts {  // since the last accepted message
        std::size_t errors = 0, recipients = 0, other_commands = 0;
    };

    std::optional<Action> read_command(std::string_view& input);
    std::optional<Action> read_data(std::string_view& input);
    std::optional<Action> read_chunk(std::string_view& input);
    std::optional<Action> read_payload(std::string_view& input);
    std::optional<Action> take_content();
    void conclude();

    void execute(std::string_view line);
    bool exceeds_command_limit(std::string_view verb);
    void hello(std::string_view name, bool extended);
    void mail(std::string_view arguments);
    void rcpt(std::string_view arguments);
    void data();
    void bdat(std::string_view arguments);
    void begin_request(PeerVerb verb, std::string_view size);
    void starttls(std::string_view arguments);
    bool offers(std::string_view extension) const;
    bool offers_auth() const;
    void auth(std::string_view arguments);
    void on_login_step(LoginExchange::Step step);

    void write_line(std::string_view line);
    void reply(const Status& status) { write_line(status.line()); }
    void error(const Status& status);
    void refuse(const Status& status, std::vector<std::string> recipients = {});
    void refuse_message(const Status& status);
    void refuse_excess_content();
    void reset();
    std::string received_header(const Message& message) const;

    SessionSettings settings_;
    Transcript transcript_;
    State state_ = State::command;
    std::string output_, content_;
    std::string greeting_, tls_;
    bool extended_ = false, talked_early_ = false;
    bool crlf_ = false;  // the last command ended in CRLF
    CommandCounts counts_;
    std::optional<LoginExchange> login_;  // set while an AUTH response is expected
    std::size_t failed_logins_ = 0;
    std::optional<Transaction> transaction_;
    Chunk chunk_;
    PeerRequest request_{};

    // Pending actions, which next() returns before it reads more input.
    bool discard_ = false;
    Action pending_;  // none, if ReadMore
};

}  // namespace waypost::smtp
