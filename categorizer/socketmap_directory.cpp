#include "categorizer/socketmap_directory.hpp"

#include "lib/base/log.hpp"
#include "lib/mail/address_list.hpp"

namespace waypost::categorizer {
namespace {

constexpr std::size_t longest_reply = 1_MB;
constexpr Duration check_interval = 2s;

// Both directions use netstrings: "5:hello,".
Result<std::string> exchange_netstrings(net::ServiceConnection& connection, std::string_view map,
                                        std::string_view key) {
    const auto written = connection.write(fmt::format("{}:{} {},", map.size() + 1 + key.size(), map, key));
    auto prefix = written ? connection.read_until(":", 10) : written.error();
    if (!prefix) return prefix;
    const auto size = parse_number<std::size_t>(split_once(*prefix, ':').first);
    if (!size || *size > longest_reply) return Error{"its answer is no netstring of at most 1 MB"};
    auto reply = connection.read(*size + 1);
    if (reply && !reply->ends_with(',')) return Error{"its answer is no netstring"};
    if (reply) reply->pop_back();
    return reply;
}

}  // namespace

Result<FoundEntry> SocketmapDirectory::entry_in(std::string_view reply, const Address& address,
                                                const Settings& settings) {
    const auto [status, data] = split_once(reply, ' ');
    if (status == "NOTFOUND") return FoundEntry();
    if (status != "OK") return Error{"it answered " + printable(reply, 200)};
    DirectoryEntry entry{.address = address, .directory = settings.name};
    const auto home = settings.store.empty() ? DirectoryEntry::Home::unresolved : DirectoryEntry::Home::mailbox;
    if (settings.content == MapContent::recipients) {
        entry.home = home;
    } else {
        std::string list(trim(data));
        if (list.starts_with('@')) list.insert(0, address.local_part());  // the same name in another domain
        if (list.find(',') == std::string::npos) std::ranges::replace(list, ' ', ',');
        entry.targets = addresses_in_header(list, address.domain());
        if (entry.targets.empty() || !mistyped_address_in(list).empty())
            return Error{
                fmt::format("its alias for {} is no list of addresses: {}", address.text(), printable(data, 200))};
        if (std::erase_if(entry.targets, [&](auto& each) { return each.mailbox_key() == address.mailbox_key(); }) > 0)
            entry.home = home;
        entry.is_group = entry.targets.size() > 1 && !entry.keeps_mail();
    }
    return std::make_shared<const DirectoryEntry>(std::move(entry));
}

std::optional<FoundEntry> SocketmapDirectory::cached(const Address& address) const {
    const auto key = address.mailbox_key();
    const auto known = known_.find(key, wall_clock());
    return known ? known : unknown_.find(key, wall_clock());
}

// "@domain" is a catch-all. It is not tried for an address with a +tag, since the caller tries it without the tag next.
Result<FoundEntry> SocketmapDirectory::find(const Address& address) {
    if (const auto down = outage()) return Error{down->error};
    const auto key = address.mailbox_key();
    auto reply = ask(key);
    if (reply && reply->starts_with("NOTFOUND") && key.find('+') == std::string::npos)
        reply = ask('@' + address.domain());
    if (!reply) {
        if (outages_.failed(settings_.name, reply.error().text, wall_clock()))
            log::warning(log::categorizer, "directory {} is down: {}", settings_.name, reply.error().text);
        return reply.error();
    }
    auto entry = entry_in(*reply, address, settings_);
    if (entry && *entry) known_.put(key, *entry, wall_clock(), settings_.cache, 1 + (*entry)->targets.size());
    if (entry && !*entry) unknown_.put(key, nullptr, wall_clock(), settings_.negative_cache);
    return entry;
}

// The server may have closed an idle connection, so a failure on one is tried again.
Result<std::string> SocketmapDirectory::ask(std::string_view key) {
    std::unique_lock lock(mutex_);
    const bool is_reused = !idle_.empty();
    Result<net::ServiceConnection> connection = Error{};
    if (is_reused) {
        connection = std::move(idle_.back());
        idle_.pop_back();
    }
    lock.unlock();
    auto reply = is_reused ? exchange_netstrings(*connection, settings_.map, key) : Error{};
    if (!reply) {
        connection = net::ServiceConnection::open(settings_.address, settings_.dns, settings_.timeout);
        reply = connection ? exchange_netstrings(*connection, settings_.map, key) : connection.error();
    }
    lock.lock();
    if (reply) idle_.push_back(std::move(*connection));
    return reply;
}

bool SocketmapDirectory::claim_check(Time now) {
    const std::lock_guard lock(mutex_);
    if (!outage() || next_check_ == never || (now < next_check_ && now + check_interval >= next_check_)) return false;
    next_check_ = never;
    return true;
}

bool SocketmapDirectory::check() {
    const auto answer = probe();
    if (!answer) outages_.failed(settings_.name, answer.error().text, wall_clock());
    if (answer) log::info(log::categorizer, "directory {} answers again", settings_.name);
    const std::lock_guard lock(mutex_);
    next_check_ = wall_clock() + check_interval;
    return answer && outages_.answered(settings_.name);
}

Result<Done> SocketmapDirectory::probe() const {
    auto connection = net::ServiceConnection::open(settings_.address, settings_.dns, settings_.timeout);
    const auto reply =
        connection ? exchange_netstrings(*connection, settings_.map, "probe@waypost.invalid") : connection.error();
    if (!reply) return reply.error();
    if (!reply->starts_with("OK") && !reply->starts_with("NOTFOUND"))
        return Error{"it answered " + printable(*reply, 200)};
    return Done{};
}

}  // namespace waypost::categorizer
