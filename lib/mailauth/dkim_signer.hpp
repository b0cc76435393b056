// Signs one message with DKIM (RFC 6376 section 5). The input must be exactly what the next hop will receive.
#pragma once

#include "lib/mailauth/dkim_canonical.hpp"
#include "lib/mailauth/dkim_key.hpp"
#include "lib/model/message.hpp"

namespace waypost {

struct DkimSelector {
    std::string domain, name;
    std::optional<DkimKey> key;  // loaded only by the server and `doctor`
    bool enabled = true;
    std::vector<std::string> connectors;  // all, if empty

    std::string record_name() const { return dkim_record_name(name, domain); }
};

// Returns the selectors of the From domain or its nearest parent, or else of the envelope sender's domain. Mail from
// untrusted clients gets none.
std::vector<const DkimSelector*> selectors_for(std::span<const DkimSelector> all, const Message& message,
                                               std::string_view connector);

class DkimSigner {
public:
    explicit DkimSigner(bool skips_id_and_date = false) : skips_id_and_date_(skips_id_and_date) {}

    void add(std::string_view piece) { body_.add(collector_.body_in(piece)); }

    // Returns one header per selector, or none if the message has no From. Throws std::runtime_error.
    std::string finish(std::span<const DkimSelector* const> selectors, Time now);

private:
    bool skips_id_and_date_;
    HeaderCollector collector_;
    BodyHash body_{Canonicalization::relaxed};
};

}  // namespace waypost
