// The outbox's targets (webhooks, the alert command and alert mail), and the JSON that is sent to them.
#pragma once

#include "monitor/alerts.hpp"
#include "monitor/outbox.hpp"
#include "receive/local_submitter.hpp"
#include "receive/text_message.hpp"

namespace waypost::monitor {

Outbox::Targets targets_of(const std::shared_ptr<const Settings>& settings, receive::LocalSubmitter& submitter);

// Both turn their argument into JSON, listed under each target that subscribes to that kind of event.
OutboxFile::Bodies bodies_for(const Settings& settings, const Event& event);
OutboxFile::Bodies bodies_for(const Settings& settings, std::span<const AlertTracker::Notice> notices, Time now);

Result<Done> send_own_mail(const Settings& settings, receive::LocalSubmitter& submitter,
                           const receive::TextMessage& mail_text, Priority priority);

}  // namespace waypost::monitor
