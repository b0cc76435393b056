#pragma once

#include "model/event.hpp"
#include "queues/settings.hpp"
#include "queues/workers.hpp"
#include "storage/crash_watch.hpp"

namespace waypost::queues {

// What every part of the engine sees of the world.
struct Context {
    Clock now;
    std::shared_ptr<const Settings> settings;
    Workers& workers;
    storage::CrashWatch& crash_watch;
    std::function<void(Event)> on_event;

    void record(EventKind kind, const Solution& solution, std::string detail) const {
        record(kind, solution, solution.recipients, std::move(detail));
    }

    void record(EventKind kind, const Solution& solution, std::span<const Recipient> recipients,
                std::string detail) const {
        std::vector<std::string> addresses;
        for (const auto& recipient : recipients) addresses.push_back(recipient.address.text());
        record(kind, solution, std::move(addresses), std::move(detail));
    }

    void record(EventKind kind, const Solution& solution, std::vector<std::string> addresses,
                std::string detail) const {
        const Message& message = solution.message;
        on_event({now(), kind, message.id, message.message_id, message.sender.text(), message.subject,
                  message.client_ip, std::move(addresses), solution.queue, std::move(detail)});
    }
};

}  // namespace waypost::queues
