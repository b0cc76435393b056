// A body that the categorizer has written. Its file is removed unless the engine takes it.
#pragma once

#include "categorizer/lookup.hpp"

namespace waypost::categorizer {

class NewBody {
public:
    // Gives `message` the content that `write` makes of its present one. Returns null after a lookup error.
    using Writer = std::function<void(const ContentSource& old, const ContentSink& out)>;
    static std::shared_ptr<NewBody> write(Message& message, MessageLookup& lookup, const Writer& write);

    NewBody(Body body, const storage::DataFolder* folder) : body_(std::move(body)), folder_(folder) {}
    NewBody(const NewBody&) = delete;
    NewBody& operator=(const NewBody&) = delete;
    ~NewBody();

    std::int64_t key() const { return body_.key; }
    const Body& take() {
        folder_ = nullptr;
        return body_;
    }

private:
    Body body_;
    const storage::DataFolder* folder_;
};

}  // namespace waypost::categorizer
