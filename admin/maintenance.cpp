// Commands for the server as a whole.
#include "admin/handlers.hpp"

namespace waypost::admin {

void reload(ApiCall& call) {
    const auto warnings = call.server().reload();
    call.answer({{"file", printable(call.server().config()->file.string())}, {"warnings", json_list(warnings)}});
}

void list_log_levels(ApiCall& call) {
    call.server();
    for (const auto name : names_of(log::Component{}))
        call.emit({{"component", name}, {"level", name_of(log::level_of(*named<log::Component>(name)))}});
}

void set_log_level(ApiCall& call) {
    call.server();
    const auto components = names_of(log::Component{});
    const auto level = named<log::Level>(lower(call.text("level")));
    if (!level)
        throw ApiError(400, fmt::format("the level must be one of {}", fmt::join(names_of(log::Level{}), ", ")));
    const auto chosen = lower(call.find("component").value_or("all"));
    if (chosen != "all" && !named<log::Component>(chosen))
        throw ApiError(400, fmt::format("the component must be all, or one of {}", fmt::join(components, ", ")));
    for (const auto name : components)
        if (chosen == "all" || chosen == name) log::set_level(*named<log::Component>(name), *level);
    list_log_levels(call);
}

}  // namespace waypost::admin
