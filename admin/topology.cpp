// `waypost topology`: the link table, plus this server's local view of its own group. Also `topology ignore` and
// `takeover`, which deal with a server that does not answer.
#include "admin/handlers.hpp"
#include "admin/health/health.hpp"
#include "cluster/cluster.hpp"

namespace waypost::admin {
namespace {

using routing::Advertisement;
using routing::AdvertKind;
using routing::GroupRecord;

std::string_view state_of(bool up) {
    return up ? "up" : "down";
}

json::array names_in(const GroupRecord& group, AdvertKind kind) {
    std::set<std::string> names;
    for (const auto& advert : group.adverts)
        if (advert.kind == kind) names.insert(advert.name);
    return json_list(names);
}

class TopologyReport {
public:
    explicit TopologyReport(const ApiCall& call)
        : topology_(call.config().organization.topology),
          state_(call.control() != nullptr ? call.control()->cluster_state()
                                           : cluster::ClusterState::stored_for(call.config().organization)),
          overview_(call),
          health_(health_of(call, overview_)) {}

    Row report() const {
        json::array groups, servers;
        const auto* own = state_.table.find(topology_.group);
        groups.push_back(describe(own != nullptr && !own->deleted ? *own : unpublished()));
        for (const auto* group : state_.table.live())
            if (group->name != topology_.group && !topology_.is_alone()) groups.push_back(describe(*group));
        for (const auto& server : topology_.servers) {
            const auto contact = state_.contacts.find(server.name);
            servers.push_back({{"name", server.name},
                               {"group", server.group},
                               {"address", server.address.text()},
                               {"error", text_or_null(contact == state_.contacts.end() ? "" : contact->second.error)}});
        }
        return {{"server", topology_.server},
                {"group", topology_.group},
                {"digest", state_.table.digest()},
                {"route_computations", state_.route_computations},
                {"etcd_error", text_or_null(state_.etcd_error)},
                {"groups", std::move(groups)},
                {"servers", std::move(servers)},
                {"shadow_copies", copies()},
                {"without_copy", state_.without_copy}};
    }

private:
    GroupRecord unpublished() const {
        GroupRecord record{.name = topology_.group, .version = {0, 0, 0}, .adverts = topology_.adverts};
        for (const auto& name : topology_.members_of(topology_.group)) record.members.push_back({name, false});
        return record;
    }

    json::value describe(const GroupRecord& group) const {
        const bool cut_off = group.name == topology_.group && !state_.etcd_error.empty();
        const auto reachable = reachable_groups();
        json::array members, connectors;
        for (const auto& member : group.members) {
            const auto reason = disconnect_reason(member, group.name == topology_.group);
            members.push_back(
                {{"name", member.name},
                 {"connected", reason.empty()},
                 {"draining", member.draining},
                 {"reason", text_or_null(reason)},
                 {"doubt",
                  text_or_null(reason.empty() ? doubt_about(member.name, reachable.contains(group.name)) : "")}});
        }
        std::map<std::pair<AdvertKind, std::string>, std::vector<const Advertisement*>> by_name;
        for (const auto& advert : group.adverts)
            if (advert.enabled && (advert.kind == AdvertKind::group || advert.kind == AdvertKind::send))
                by_name[{advert.kind, advert.name}].push_back(&advert);
        for (const auto& [name, adverts] : by_name) connectors.push_back(describe(adverts));
        return {{"name", group.name},
                {"version", group.version.text()},
                {"epoch", group.epoch},
                {"master", text_or_null(cut_off ? "" : group.master)},
                {"members", std::move(members)},
                {"connectors", std::move(connectors)},
                {"domains", names_in(group, AdvertKind::domain)},
                {"stores", names_in(group, AdvertKind::store)}};
    }

    bool is_up(const Advertisement& advert) const {
        const auto* link = advert.server == topology_.server ? state_.link_monitor.find(advert.name) : nullptr;
        return advert.up && (link == nullptr || link->up());
    }

    std::set<std::string> reachable_groups() const {
        std::set reached{topology_.group};
        for (std::vector waiting{topology_.group}; !waiting.empty();) {
            const auto* group = state_.table.find(waiting.back());
            waiting.pop_back();
            for (const auto& advert : group != nullptr ? std::span(group->adverts) : std::span<const Advertisement>())
                if (advert.kind == AdvertKind::group && is_up(advert) && reached.insert(advert.to).second)
                    waiting.push_back(advert.to);
        }
        return reached;
    }

    // A server that has stopped cannot publish that, so its group's record goes on listing it as connected.
    std::string doubt_about(const std::string& member, bool is_group_reachable) const {
        if (member == topology_.server) return health_.running ? "" : "it is not running";
        if (const auto contact = state_.contacts.find(member);
            contact != state_.contacts.end() && !contact->second.error.empty())
            return "it does not answer: " + contact->second.error;
        return is_group_reachable ? "" : "no working link leads to its group";
    }

    std::string disconnect_reason(const routing::GroupMember& member, bool is_own_group) const {
        if (member.name == topology_.server && !state_.etcd_error.empty())
            return "it cannot use etcd: " + state_.etcd_error;
        const auto found = state_.contacts.find(member.name);
        const auto contact = found == state_.contacts.end() ? cluster::PeerContact{} : found->second;
        if (!contact.etcd_error.empty() && (!member.connected || !state_.etcd_error.empty()))
            return "it cannot use etcd: " + contact.etcd_error;
        if (is_own_group && member.connected && !state_.etcd_error.empty()) return "that cannot be known without etcd";
        if (member.connected) return "";
        return "it has no lease in etcd" + (contact.error.empty() ? "" : ", and does not answer: " + contact.error);
    }

    json::value describe(const std::vector<const Advertisement*>& adverts) const {
        const Advertisement& first = *adverts.front();
        json::array servers;
        std::uint64_t flaps = 0;
        bool up = false;
        const monitor::Problem* problem = nullptr;
        for (const Advertisement* advert : adverts) {
            const auto* link = advert->server == topology_.server ? state_.link_monitor.find(advert->name) : nullptr;
            up |= advert->up;
            if (advert->server == topology_.server) problem = health_.failure_of(advert->name);
            flaps += link != nullptr ? link->flaps : advert->flaps;
            servers.push_back({{"name", advert->server},
                               {"state", state_of(advert->up)},
                               {"seen", text_or_null(link != nullptr ? state_of(link->up()) : "")},
                               {"since", storage::to_json(link != nullptr ? link->since : never)},
                               {"error", text_or_null(link != nullptr ? link->error : "")}});
        }
        return {{"name", first.name},
                {"state", state_of(up)},
                {"kind", name_of(first.kind)},
                {"to", text_or_null(first.to)},
                {"cost", first.cost},
                {"domains", json_list(first.domains)},
                {"hosts", json_list(first.hosts)},
                {"flaps", flaps},
                {"problem", text_or_null(problem != nullptr ? problem->explanation : "")},
                {"servers", std::move(servers)}};
    }

    json::array copies() const {
        json::array held;
        if (topology_.is_alone()) return held;
        for (const auto& [owner, queue] : overview_.copy_queues())
            held.push_back({{"server", owner}, {"message_count", queue->totals.count}, {"size", queue->totals.bytes}});
        return held;
    }

    const routing::LocalTopology& topology_;
    cluster::ClusterState state_;
    QueueOverview overview_;
    monitor::HealthSnapshot health_;
};

}  // namespace

void topology(ApiCall& call) {
    call.answer(TopologyReport(call).report());
}

void ignore_in_topology(ApiCall& call) {
    const auto name = lower(trim(call.text("name")));
    const auto state = call.server().cluster_state();
    const auto topology = state.with_retired(call.config().organization.topology);
    const auto& paths = call.settings().categorizer.table.paths;
    auto awaited = paths ? paths->groups_without_record() : std::set<std::string>();
    if (const auto* own = state.table.find(topology.group); own != nullptr && !topology.is_alone())
        for (const auto& member : own->members)
            if (topology.is_unlisted_member(member.name)) awaited.insert(member.name);
    if (!awaited.contains(name))
        throw ApiError(404, fmt::format("no mail waits to hear from '{}'{}{}", printable(name, 255),
                                        awaited.empty() ? "" : "; it waits for ", fmt::join(awaited, ", ")));
    call.server().cluster().ignore(name);
    call.answer({{"name", name}});
}

void take_over(ApiCall& call) {
    const auto& settings = call.config().organization;
    const auto* owner = settings.topology.find(trim(call.text("name")));
    if (owner == nullptr || std::ranges::count(settings.other_members(), owner->name) == 0)
        throw ApiError(
            404, fmt::format("'{}' is not another member of this server's group", printable(call.text("name"), 255)));
    const auto taken = call.server().cluster().held_copies().take_over_from(owner->name, call.user());
    if (!taken) throw ApiError(409, taken.error().text);
    call.outcome = pluralize(*taken, "message");
    call.answer({{"name", owner->name}, {"count", *taken}});
}

}  // namespace waypost::admin
