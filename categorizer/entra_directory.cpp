#include "categorizer/entra_directory.hpp"

#include "lib/base/log.hpp"
#include "lib/graph/advice.hpp"

namespace waypost::categorizer {
namespace {

constexpr Duration entra_retry = 30s;

std::string first_delta_query(std::size_t kind) {
    constexpr auto properties =
        words("displayName,givenName,surname,jobTitle,department,companyName,businessPhones,mobilePhone", "members",
              "displayName");
    return fmt::format("/{}/delta?$select=mail,proxyAddresses,{}", EntraCopy::kinds.at(kind), properties.at(kind));
}

// Returns whether anything has changed. Graph forgets a delta link after a week, and may at any time.
Result<bool, graph::ApiError> follow_changes(graph::Api& api, std::size_t kind, EntraCopy::Collection& collection) {
    bool has_changed = false;
    const auto read_from = [&](const std::string& link) {
        return api.list(link, [&](const JsonFields& item) {
            collection.apply(item);
            return has_changed = true;
        });
    };
    auto last_page = collection.delta_link.empty() ? graph::ApiError{410} : read_from(collection.delta_link);
    if (!last_page && (last_page.error().status == 410 || last_page.error().status == 400)) {
        collection = {};
        has_changed = true;
        last_page = read_from(first_delta_query(kind));
    }
    if (!last_page) return last_page.error();
    collection.delta_link = JsonFields(*last_page).text("@odata.deltaLink");
    if (collection.delta_link.empty()) return graph::ApiError{.text = "Graph's list ended before it was complete"};
    return has_changed;
}

}  // namespace

std::string EntraDirectory::source() const {
    return settings_.endpoint.account->oauth()->token_url + ' ' + settings_.endpoint.url;
}

std::optional<FoundEntry> EntraDirectory::cached(const Address& address) const {
    const auto current = current_.get();
    if (!current) return std::nullopt;
    const auto found = current->index.find(address.mailbox_key());
    if (found == current->index.end()) return FoundEntry();
    const auto& [id, object, kind] = found->second;
    using enum DirectoryEntry::Home;
    const bool is_group = kind == EntraCopy::groups;
    return std::make_shared<const DirectoryEntry>(DirectoryEntry{.address = *Address::parse(object->mail),
                                                                 .is_group = is_group,
                                                                 .directory = settings_.name,
                                                                 .dn = *id,
                                                                 .home = !settings_.resolve ? unresolved
                                                                         : is_group         ? none
                                                                         : kind == 0        ? mailbox
                                                                                            : elsewhere,
                                                                 .expanded_elsewhere = is_group && !settings_.resolve,
                                                                 .person = {current, &object->person}});
}

std::optional<AddressList> EntraDirectory::cached_members(const DirectoryEntry& /*group*/) const {
    return std::nullopt;  // a large group takes too long for the engine's thread
}

EntraDirectory::Indexed::Indexed(EntraCopy own) : copy(std::move(own)) {
    for (const auto& [id, user] : copy.collections.front().objects)
        for (auto& spelling : spellings_of(user.mail.empty() ? "" : user.person.front()))
            by_name.emplace(std::move(spelling), user.mail);
}

std::optional<FoundEntry> EntraDirectory::cached_person(std::span<const std::string> spellings) const {
    const auto current = current_.get();
    if (!current) return std::nullopt;
    for (const auto& each : spellings)
        if (const auto found = current->by_name.find(each); found != current->by_name.end())
            if (const auto address = Address::parse(found->second)) return cached(*address);
    return FoundEntry();
}

Result<FoundEntry> EntraDirectory::find_person(std::span<const std::string> spellings) {
    if (const auto loaded = load(); !loaded) return loaded.error();
    return *cached_person(spellings);
}

Result<FoundEntry> EntraDirectory::find(const Address& address) {
    if (const auto loaded = load(); !loaded) return loaded.error();
    return *cached(address);
}

Result<AddressList> EntraDirectory::members(const DirectoryEntry& group) {
    if (const auto loaded = load(); !loaded) return loaded.error();
    return std::make_shared<const std::vector<Address>>(current_.get()->copy.members_of(group.dn));
}

Result<Done> EntraDirectory::load() {
    const std::lock_guard lock(load_mutex_);
    try {
        auto stored =
            !current_.get() && exists(settings_.file) ? EntraCopy::parse(read_file(settings_.file)) : std::nullopt;
        if (stored && stored->source == source()) current_.set(std::make_shared<const Indexed>(std::move(*stored)));
    } catch (const std::system_error& failure) {
        return Error{failure.what()};
    }
    if (current_.get()) return Done{};
    return Error{outage().value_or(Outage{"the server has not read it yet"}).error};
}

Result<Done, graph::ApiError> EntraDirectory::update() {
    const auto before = current_.get();
    auto copy = before ? before->copy : EntraCopy{source()};
    graph::Api api(settings_.endpoint, {});
    api.patience = 10s;
    bool has_changed = false;
    for (std::size_t kind = 0; kind < EntraCopy::kinds.size(); ++kind) {
        const auto changed = follow_changes(api, kind, copy.collections.at(kind));
        if (!changed) return changed.error();
        has_changed |= *changed;
    }
    if (copy.collections.front().objects.empty())
        return graph::ApiError{.text = "Graph lists no user, which cannot be right"};
    const auto after = std::make_shared<const Indexed>(std::move(copy));
    current_.set(after);
    try {
        make_folders(settings_.file.parent_path());
        if (has_changed) replace_file(settings_.file, after->copy.text());
    } catch (const std::system_error& failure) {
        return graph::ApiError{.text = failure.what()};
    }
    return Done{};
}

bool EntraDirectory::claim_check(Time now) {
    Time due = next_check_;
    return due != never && (due <= now || due > now + settings_.refresh + 24h) &&
           next_check_.compare_exchange_strong(due, never);
}

bool EntraDirectory::check() {
    const bool had_copy = current_.get() != nullptr;
    std::ignore = load();
    const auto updated = update();
    if (updated) outages_.answered(settings_.name);
    if (!updated && outages_.failed(settings_.name, updated.error().text, wall_clock()))
        log::warning(log::categorizer, "directory {} cannot be read: {}", settings_.name, updated.error().text);
    next_check_ =
        wall_clock() +
        (updated ? settings_.refresh : std::max(std::min(settings_.refresh, entra_retry), updated.error().retry_after));
    return !had_copy && current_.get();
}

Result<Done> EntraDirectory::probe() const {
    graph::Api api(settings_.endpoint, {});
    for (std::size_t kind = 0; kind < EntraCopy::kinds.size(); ++kind) {
        const auto page = api.call("GET", first_delta_query(kind));
        const auto advice = page ? "" : graph::advice_on(page.error().text);
        if (!page) return Error{advice.empty() ? page.error().text : fmt::format("{} ({})", advice, page.error().text)};
    }
    return Done{};
}

}  // namespace waypost::categorizer
