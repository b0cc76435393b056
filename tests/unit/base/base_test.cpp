#include "tests/unit/catch.hpp"
#include "tests/unit/fixtures.hpp"

namespace waypost::test {
namespace {

TEST_CASE("printable text cannot drive a terminal or start a line") {
    CHECK(printable("a\r\nb\tc é") == "a  b c é");
    CHECK(printable("\x1b[2J \xff \xc2\x9b \xe2\x80\xa8") == "\uFFFD[2J \uFFFD \uFFFD \uFFFD");
    CHECK(printable("aéé", 4) == "aé");
    CHECK(printable("a\xc3") == "a\uFFFD");
}

TEST_CASE("text is measured, cut and wrapped in columns") {
    CHECK(display_width("a日本") == 5);
    CHECK(cut_to_width("a日本", 5) == "a日本");
    CHECK(cut_to_width("a日本", 4) == "a日…");
    CHECK(wrap("one two three unbreakable", 7) == Strings{"one two", "three", "unbreakable"});
}

TEST_CASE("words are compared, quoted and suggested") {
    CHECK(fold_case("ÉA") == fold_case("éa"));
    CHECK(trim(" \t\r\n").empty());
    CHECK(shell_word("mx/a.example") == "mx/a.example");
    CHECK(shell_word("it's") == R"("it's")");
    for (const std::string special : {"$", "`", "\"", "\\", "!"})
        CHECK(shell_word("it's" + special) == R"('it'\''s)" + special + "'");
    CHECK(suggestion("hostnmae", words("data_dir", "hostname")) == "; did you mean 'hostname'?");
    CHECK(suggestion("zebra", words("data_dir", "hostname")).empty());
}

TEST_CASE("sizes are read and written in powers of 1024") {
    CHECK(parse_size("256KB") == 256_KB);
    CHECK(parse_size("1.5 mb") == 1536_KB);
    CHECK(parse_size("17") == 17U);
    for (const auto* bad : {"", "MB", "-1", "1.5", "5XB", "99999999TB"}) CHECK_FALSE(parse_size(bad));
    CHECK(exact_size(1536_KB) == "1536KB");
    CHECK(rough_size(1536_KB) == "1.5 MB");
}

TEST_CASE("durations are read and written") {
    CHECK(parse_duration("250ms") == 250ms);
    CHECK(parse_duration("1h30m") == 90min);
    CHECK(parse_duration("2 days") == 48h);
    for (const auto* bad : {"", "5", "m", "-1s", "1.5h", "4000000000d"}) CHECK_FALSE(parse_duration(bad));
    CHECK(exact_duration(90min) == "90m");
    CHECK(rough_duration(48h) == "2 days");
    CHECK(rough_duration(-5s) == "0 seconds");
}

TEST_CASE("times are read and written in UTC") {
    CHECK(rfc3339(noon + 7ms) == "2030-01-15T12:00:00.007Z");
    CHECK(rfc5322(noon) == "Tue, 15 Jan 2030 12:00:00 +0000");
    CHECK(parse_time("2030-01-15") == noon - 12h);
    CHECK(parse_time("2030-01-15T12:00:00.250Z") == noon + 250ms);
    CHECK_FALSE(parse_time("2030-02-30"));
    for (const auto* text : {"2030-01-15 12:00", "2030-01-15T12:00Z", "2030-01-15T13:00+01:00"}) {
        CAPTURE(text);
        CHECK(parse_time(text) == noon);
    }
}

TEST_CASE("networks match by prefix, and a mapped client as IPv4") {
    const auto [network, ip, expected] = GENERATE(table<std::string, std::string, bool>({
        {"192.0.2.0/25", "192.0.2.127", true},
        {"192.0.2.0/25", "192.0.2.128", false},
        {"192.0.2.1", "::ffff:192.0.2.1", true},
        {"0.0.0.0/0", "2001:db8::1", false},
        {"::/0", "192.0.2.1", false},
        {"2001:db8::/32", "2001:db8:1::1", true},
    }));
    CAPTURE(network, ip);
    CHECK(IpNetwork::parse(network).value().contains(Ip::parse(ip).value()) == expected);
    CHECK(IpNetwork::parse(network).value().text() == network);
}

TEST_CASE("hosts, ports and networks are checked") {
    CHECK(HostPort::parse("[2001:db8::1]:587").value().text() == "[2001:db8::1]:587");
    CHECK(HostPort::parse("2001:db8::1", 25) == HostPort{"2001:db8::1", 25});
    for (const auto* bad : {"mx", "mx:0", "mx:65536", ":25", "[::1", "[::1]25"}) CHECK_FALSE(HostPort::parse(bad));
    for (const auto* bad : {"192.0.2.0/33", "192.0.2.0/", "192.0.2", "::/129"}) CHECK_FALSE(IpNetwork::parse(bad));
}

}  // namespace
}  // namespace waypost::test
