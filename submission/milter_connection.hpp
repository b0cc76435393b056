// One connection to a milter: the I/O for MilterProtocol. Its constructor's arguments must outlive it.
#pragma once
#include "categorizer/replacement.hpp"
#include "lib/milter/protocol.hpp"
#include "lib/model/solution.hpp"
#include "lib/net/network.hpp"
#include "lib/net/stream.hpp"
#include "storage/queue/body_files.hpp"
#include "submission/settings.hpp"

namespace waypost::submission {

using VerdictKind = MilterVerdict::Kind;

class MilterConnection {
public:
    // Connects and negotiates the protocol options.
    static Async<Result<std::unique_ptr<MilterConnection>>> open(net::NetworkThread& thread, const Settings& settings,
                                                                 const MilterSettings& milter);
    MilterConnection(asio::io_context& context, const Settings& settings, const MilterSettings& milter)
        : settings_(settings), milter_(milter), stream_(net::Socket(context)) {}

    const MilterProtocol& protocol() const { return protocol_; }

    // A request that expects no verdict may be buffered and sent with the next one.
    Async<Result<MilterVerdict>> ask(MilterProtocol::Request request);

    // Sends the headers and body. If the milter accepts the message, applies its changes and lists them in `actions`.
    Async<Result<MilterVerdict>> check_content(storage::BodyFiles& bodies, Solution& solution,
                                               const MilterProtocol::Macros& macros, std::vector<std::string>& actions);
    Async<> quit();

private:
    struct MilterChanges {
        std::vector<MilterChange> list;
        std::size_t bytes = 0;
        std::optional<categorizer::ReplacementBody> body;
    };

    Async<Result<MilterVerdict>> exchange(MilterProtocol::Request request, Duration timeout, MilterChanges* changes);
    Async<Result<Done>> take_change(MilterProtocol::Answer answer, MilterChanges& changes);
    Async<Result<MilterVerdict>> send_body(const Message& message);
    Async<Result<Done>> apply(MilterChanges& changes, Solution& solution, std::vector<std::string>& actions);

    storage::BodyFiles* bodies_ = nullptr;  // set by check_content()
    const Settings& settings_;
    const MilterSettings& milter_;
    net::Stream stream_;
    MilterProtocol protocol_;
    std::string unsent_;
};

// Connects and negotiates on an event loop of its own, for `waypost probe`.
Result<Done> probe_milter(const Settings& settings, MilterSettings milter);

}  // namespace waypost::submission
