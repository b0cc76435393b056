#include "categorizer/notices.hpp"

#include <fmt/format.h>

#include "lib/model/message_headers.hpp"

namespace waypost::categorizer {
namespace {

bool insists(const Rule* rule) {
    return rule->actions.if_unchangeable != IfUnchangeable::leave;
}

Address author_of(const Message& message) {
    const auto from = MessageHeaders(message).all("From");
    const auto authors = from.empty() ? std::vector<Address>() : addresses_in_header(from.front(), "");
    return authors.empty() ? message.sender : authors.front();
}

std::string impersonated_in(const Message& message, MessageLookup& lookup) {
    if (message.trusted) return "";
    auto from = MessageHeaders(message).all("From");
    from.resize(std::min<std::size_t>(from.size(), 3));
    for (const auto& value : from) {
        const auto name = display_name_in(value);
        const auto address = Address::parse(trim(name));
        const bool is_ours = address && lookup.directory().accepted(address->domain()) != nullptr;
        const auto entry = is_ours ? lookup.find(*address) : lookup.find_person(name);
        if (!entry || !entry->person || entry->person->front().empty()) continue;
        const auto key = entry->address.mailbox_key();
        const bool is_genuine = message.sender_proof == SenderProof::proven && message.sender.mailbox_key() == key;
        if (!is_genuine) return entry->person->front();
    }
    return "";
}

// The outer message has the same headers, apart from those about the content and signatures that would no longer hold.
Wrapping wrapping_of(const Message& message, std::span<const Notice> notices) {
    MessageHeaders headers(message);
    std::erase_if(headers.fields, [](const auto& field) {
        return istarts_with(field.name, "Content-") || iequals(field.name, "MIME-Version") ||
               iequals(field.name, "DKIM-Signature");
    });
    std::string text;
    for (const auto& notice : notices) text += notice.text + "\n\n";
    return wrapping_with(headers.text(), text + "The message itself is attached, unchanged.", message.eight_bit);
}

}  // namespace

std::vector<std::string_view> known_placeholders() {
    std::vector<std::string_view> names{"address", "device", "impersonated"};
    std::ranges::transform(person_fields, std::back_inserter(names), &PersonField::placeholder);
    return names;
}

// Its styles are marked important, so that the mail's own cannot hide it.
NoticeTemplate outside_banner() {
    constexpr std::string_view
        caution = "This message comes from outside the organisation. Be careful with its links and attachments.",
        warning = "The sender uses the name of {impersonated}, but did not send it from inside.",
        shown =
            "display:block !important;visibility:visible !important;opacity:1 !important;\n"
            "font:14px/1.4 sans-serif !important;color:#202020 !important;";
    return {Notice::Place::top, fmt::format("CAUTION: {}\nWARNING: {}", caution, warning),
            fmt::format("<div style=\"{0}\nbackground:#fff4ce !important;border-left:4px solid #c77700;margin:0 0 "
                        "12px;padding:8px 12px\">"
                        "CAUTION: {1}\n<div style=\"{0}font-weight:bold !important\">WARNING: {2}</div></div>",
                        shown, caution, warning)};
}

// A stranger gets nobody's details, since its From header may be forged.
void NoticeAdder::look_up(const std::string& placeholder) {
    auto& value = values_[placeholder];
    if (placeholder == "device" && devices_) value = devices_(message_);
    if (placeholder == "impersonated") value = impersonated_in(message_, lookup_);
    if (placeholder == "address") value = author_of(message_).text();
    const auto* field = std::ranges::find(person_fields, placeholder, &PersonField::placeholder);
    if (field == person_fields.end() || !message_.trusted) return;
    const auto author = author_of(message_);
    const auto entry = author.is_null() ? nullptr : lookup_.find(author);
    for (std::size_t i = 0; i < person_fields.size(); ++i)
        values_[std::string(person_fields.at(i).placeholder)] = entry && entry->person ? entry->person->at(i) : "";
}

std::vector<Notice> NoticeAdder::notices_of(std::span<const Rule* const> rules) {
    std::vector<Notice> notices;
    for (const Rule* rule : rules) {
        for (const auto& each : rule->actions.notices) {
            for (const auto* written : {&each.text, &each.html})
                for (const auto& name : placeholders_in(*written))
                    if (!values_.contains(name)) look_up(name);
            if (auto notice = each.filled_with(values_)) notices.push_back(std::move(*notice));
        }
    }
    return notices;
}

// A stranger could avoid a banner by hiding a copy of it in the message.
Result<ContentEdits> NoticeAdder::edits_for(std::span<const Rule* const> rules, const Message& message) {
    const auto notices = notices_of(rules);
    const NoticeOptions options{.skips_repeats = message.trusted,
                                .refuses_ambiguous = !message.trusted && std::ranges::any_of(rules, insists)};
    Result<ContentEdits> edits = ContentEdits();
    if (!notices.empty())
        lookup_.with_content(message,
                             [&](const ContentSource& content) { edits = edits_adding(notices, content, options); });
    return edits;
}

std::optional<std::string> NoticeAdder::obstacle_to(const Rule& rule) {
    const std::array rules{&rule};
    const auto edits = edits_for(rules, message_);
    return edits ? std::nullopt : std::optional(edits.error().text);
}

NoticeAdder::Added NoticeAdder::add(std::span<const Rule* const> rules, Message& changed) {
    auto edits = edits_for(rules, changed);
    Added added;
    if (edits && edits->empty()) {
        for (const Rule* rule : rules)
            added.remarks.push_back(
                rule->label() + ": no notice was added, since " +
                (notices_of({&rule, 1}).empty() ? "all of its lines lack a value" : "the message has it already"));
        return added;
    }
    if (edits) {
        for (const auto& edit : *edits) changed.eight_bit |= !is_ascii(edit.text);
        return {NewBody::write(changed, lookup_, [&](const ContentSource& old, const ContentSink& out) {
            ContentEditor editor(std::move(*edits));
            old([&](std::string_view piece) { out(editor.add(piece)); });
        })};
    }
    std::vector<const Rule*> insisting;
    std::ranges::copy_if(rules, std::back_inserter(insisting), insists);
    for (const Rule* rule : rules)
        added.remarks.push_back(
            fmt::format("{}: {}, since {}", rule->label(),
                        insists(rule) ? "it was attached to a message with the notice" : "no notice was added",
                        edits.error().text));
    if (insisting.empty()) return added;
    const auto wrapping = wrapping_of(changed, notices_of(insisting));
    const auto wrap = [&](const ContentSource& old, const ContentSink& out) {
        out(wrapping.before);
        old(out);
        out(wrapping.after);
    };
    added.body = NewBody::write(changed, lookup_, wrap);
    return added;
}

}  // namespace waypost::categorizer
