// Fills in the notices of rules for one message, and adds them to it.
#pragma once

#include "categorizer/new_body.hpp"
#include "categorizer/rule.hpp"

namespace waypost::categorizer {

using DeviceNames = std::function<std::string(const Message&)>;  // empty for a client without a name

std::vector<std::string_view> known_placeholders();
NoticeTemplate outside_banner();

class NoticeAdder {
public:
    NoticeAdder(const Message& message, MessageLookup& lookup, const DeviceNames& devices)
        : message_(message), lookup_(lookup), devices_(devices) {}

    std::optional<std::string> obstacle_to(const Rule& rule);  // such as "it is signed"

    struct Added {
        std::shared_ptr<NewBody> body;     // null if `changed` has stayed as it was
        std::vector<std::string> remarks;  // for tracking, about each rule that could not simply add its notices
    };
    Added add(std::span<const Rule* const> rules, Message& changed);  // a copy of the message, with its edited headers

private:
    std::vector<Notice> notices_of(std::span<const Rule* const> rules);
    void look_up(const std::string& placeholder);
    Result<ContentEdits> edits_for(std::span<const Rule* const> rules, const Message& message);

    const Message& message_;
    MessageLookup& lookup_;
    const DeviceNames& devices_;
    NoticeValues values_;
};

}  // namespace waypost::categorizer
