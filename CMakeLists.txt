cmake_minimum_required(VERSION 3.25)

# GCC before 13, which is Debian 12's default, destroys temporaries in co_await expressions twice.
function(handles_coroutines verdict compiler)
    execute_process(COMMAND ${compiler} -dumpversion OUTPUT_VARIABLE version ERROR_QUIET)
    if(NOT version VERSION_GREATER_EQUAL 13)
        set(${verdict} FALSE PARENT_SCOPE)
    endif()
endfunction()
if(NOT DEFINED ENV{CXX} AND NOT CMAKE_TOOLCHAIN_FILE AND NOT CMAKE_CXX_COMPILER)
    find_program(recent_compiler NAMES c++ clang++-19 clang++ VALIDATOR handles_coroutines NO_CACHE)
    if(recent_compiler)
        set(CMAKE_CXX_COMPILER ${recent_compiler})
    endif()
endif()

set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "Flags of a release build")
project(waypost VERSION 0.1.0 LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    message(FATAL_ERROR "GCC before 13 destroys temporaries in co_await expressions twice. "
                        "Use a later GCC, or clang 19, which scripts/install installs.")
endif()
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include(GNUInstallDirs)
include(CTest)
include(CheckPIESupported)
check_pie_supported()
option(WAYPOST_FUZZ "Build waypost-fuzz, with the flags of the fuzz preset" OFF)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
# GCC takes a source that compile_by_folder includes for a header.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
add_compile_options(-fstack-protector-strong -fstack-clash-protection -Werror=format-security)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    add_compile_options(-fcf-protection)
endif()
string(REGEX MATCH "-fsanitize" sanitized "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}")
if(NOT sanitized AND NOT CMAKE_BUILD_TYPE STREQUAL "Debug")  # it needs the optimiser, and bypasses a sanitizer
    add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3)
endif()
add_compile_options(-fno-plt)  # all symbols are bound at the start anyway
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack LINKER:--as-needed)
include_directories(${PROJECT_SOURCE_DIR})

find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)
find_package(OpenSSL 3 REQUIRED)
find_package(SQLite3 3.40 REQUIRED)
find_package(tl-expected REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(CLI11 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(argon2 REQUIRED IMPORTED_TARGET libargon2)
pkg_check_modules(crypt REQUIRED IMPORTED_TARGET libcrypt)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(expat REQUIRED IMPORTED_TARGET expat)
pkg_check_modules(glib REQUIRED IMPORTED_TARGET glib-2.0)
pkg_check_modules(idn2 REQUIRED IMPORTED_TARGET libidn2)
pkg_check_modules(ldap REQUIRED IMPORTED_TARGET ldap)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)

# Compiles the sources of each folder as one unit, so that headers are parsed and templates made once and not for each
# file. Names that are local to a file must therefore differ within its folder.
function(compile_by_folder target)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
        cmake_path(GET source PARENT_PATH folder)
        cmake_path(RELATIVE_PATH folder)
        string(MAKE_C_IDENTIFIER ${folder} group)
        set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
    endforeach()
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

# scripts/linting/folders.py checks which folder may include which.
set(source_patterns lib storage routing categorizer queues delivery submission receive cluster public_folders monitor
    config admin migration server cli)
list(TRANSFORM source_patterns APPEND /*.cpp)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${source_patterns})
list(FILTER sources EXCLUDE REGEX "/cli/main\\.cpp$")
add_library(waypost-core STATIC ${sources})
compile_by_folder(waypost-core)
# Asio would allocate each coroutine frame by aligned_alloc(), which is slower than new.
target_compile_definitions(waypost-core
    PUBLIC BOOST_ASIO_NO_DEPRECATED BOOST_ASIO_DISABLE_STD_ALIGNED_ALLOC BOOST_ASIO_DISABLE_BOOST_ALIGN)
target_link_libraries(waypost-core
    PUBLIC Boost::json fmt::fmt OpenSSL::SSL Threads::Threads tl::expected
    PRIVATE CLI11::CLI11 PkgConfig::argon2 PkgConfig::crypt PkgConfig::curl PkgConfig::expat PkgConfig::glib
            PkgConfig::idn2 PkgConfig::ldap PkgConfig::re2 PkgConfig::xxhash PkgConfig::zlib resolv spdlog::spdlog
            SQLite::SQLite3 tomlplusplus::tomlplusplus)
set_property(SOURCE lib/base/version.cpp PROPERTY COMPILE_DEFINITIONS WAYPOST_VERSION="${PROJECT_VERSION}")

file(GLOB pages CONFIGURE_DEPENDS admin/console/web/* docs/openapi.yaml)
add_custom_command(OUTPUT pages.cpp DEPENDS ${pages} admin/console/pages.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} "-DFILES=${pages}" -DOUTPUT=pages.cpp -P ${PROJECT_SOURCE_DIR}/admin/console/pages.cmake)
set_property(SOURCE ${PROJECT_BINARY_DIR}/pages.cpp PROPERTY COMPILE_OPTIONS -Wno-overlength-strings)
target_sources(waypost-core PRIVATE ${PROJECT_BINARY_DIR}/pages.cpp)

add_executable(waypost cli/main.cpp)
target_link_libraries(waypost PRIVATE waypost-core)
# Most of what one thread allocates another frees, which the C library's allocator is slow at.
find_library(mimalloc mimalloc)
if(mimalloc AND NOT sanitized)
    target_link_libraries(waypost PRIVATE ${mimalloc})
endif()

set(generated ${PROJECT_BINARY_DIR}/share)
add_custom_command(TARGET waypost POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
    COMMAND waypost manual > ${generated}/waypost.8
    COMMAND waypost completion > ${generated}/waypost)

install(TARGETS waypost)
install(FILES ${generated}/waypost.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
install(FILES ${generated}/waypost DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES etc/sample.toml etc/dovecot-public-folders.conf etc/dovecot-2.4-public-folders.conf
        etc/prometheus-alerts.yml etc/grafana-dashboard.json README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs/ TYPE DOC)
install(FILES etc/fail2ban-filter.conf etc/Export-ExchangeForWaypost.ps1 DESTINATION ${CMAKE_INSTALL_DATADIR}/waypost)
install(PROGRAMS etc/certbot-deploy-hook DESTINATION ${CMAKE_INSTALL_DATADIR}/waypost)
include(etc/debian/package.cmake)

file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/*.cpp)

find_package(Catch2 QUIET)
if(BUILD_TESTING AND NOT Catch2_FOUND)
    message(STATUS "Catch2 is not installed, so the unit tests are left out")
elseif(BUILD_TESTING)
    file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS tests/unit/*.cpp)
    add_executable(waypost-tests ${unit_tests} ${fuzz_targets})
    compile_by_folder(waypost-tests)
    target_compile_definitions(waypost-tests PRIVATE WAYPOST_FUZZ_SEEDS="${PROJECT_SOURCE_DIR}/tests/fuzz/seeds")
    target_link_libraries(waypost-tests PRIVATE waypost-core Catch2::Catch2)
    # Test code gains nothing from the optimiser, and compiles in half the time without it.
    target_compile_options(waypost-tests PRIVATE -O0 -U_FORTIFY_SOURCE)
    # But these would give the linker slow copies of the templates that the simulation of folder stores lives in.
    file(GLOB folder_tests tests/unit/public_folders/*.cpp)
    set_property(SOURCE ${folder_tests} PROPERTY COMPILE_OPTIONS -O2)
    add_test(NAME unit COMMAND waypost-tests)

    add_executable(fill-queue tests/bench/fill_queue.cpp)
    target_link_libraries(fill-queue PRIVATE waypost-core)
    add_executable(fill-tracking tests/bench/fill_tracking.cpp)
    target_link_libraries(fill-tracking PRIVATE waypost-core)
    add_executable(route-bench tests/bench/route_bench.cpp)
    target_link_libraries(route-bench PRIVATE waypost-core)
endif()

if(WAYPOST_FUZZ)
    # Coverage of the checks themselves would only cost time.
    set_property(SOURCE ${fuzz_targets} PROPERTY COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
    add_executable(waypost-fuzz ${fuzz_targets})
    target_link_options(waypost-fuzz PRIVATE -fsanitize=fuzzer)
    target_link_libraries(waypost-fuzz PRIVATE waypost-core)
endif()
