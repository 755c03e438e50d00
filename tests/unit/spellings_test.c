/* Times, durations and sizes as people write them. A bad one has a part of its message. */
#include <string.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/size.h"
#include "base/when.h"
#include "base/zone.h"
#include "testing.h"

#define MONDAY_NOON_IN_DENVER 1803927600

static void expect(const char *const row[2], bool ok, const char *result,
                   const struct failure *failure)
{
    if (ok ? strcmp(result, row[1]) != 0
           : row[1][0] != '!' || !strstr(failure->message, row[1] + 1))
        fail_msg("%s gave %s, not %s", row[0], ok ? result : failure->message, row[1]);
}

TEST(times)
{
    static const char *const rows[][2] = {
        {"2027-04-01", "2027-04-01T06:00:00Z"},
        {" 2027/4/1  9:00 ", "2027-04-01T15:00:00Z"},
        {"2027-04-01t15:00:00.999z", "2027-04-01T15:00:00Z"},
        {"2027-04-01 17:00 +0200", "2027-04-01T15:00:00Z"},
        {"1 April 2027, 3pm", "2027-04-01T21:00:00Z"},
        {"Thu, Apr 1st, 2027 12:00 AM", "2027-04-01T06:00:00Z"},
        {"01.04.2027 24:00", "2027-04-02T06:00:00Z"},
        {"25/04/2027", "2027-04-25T06:00:00Z"},
        {"04/25/2027", "2027-04-25T06:00:00Z"},
        {"20270401", "2027-04-01T06:00:00Z"},
        {"1806591600", "2027-04-01T15:00:00Z"},
        {"1806591600.987654321", "2027-04-01T15:00:00Z"},
        {"NOW", "2027-03-01T19:00:00Z"},
        {"now+90m", "2027-03-01T20:30:00Z"},
        {"tomorrow at 15:00", "2027-03-02T22:00:00Z"},
        {"monday", "2027-03-08T07:00:00Z"},
        {"Never", "never"},
        {"2027-03-14 02:30", "2027-03-14T09:30:00Z"},
        {"2027-11-07 01:30", "2027-11-07T07:30:00Z"},
        {"Thu 2027-04-01 09:00 MDT", "2027-04-01T15:00:00Z"},
        {"2027-11-07 01:30 MST", "2027-11-07T08:30:00Z"},
        {"2027-04-01 17:00 Europe/Oslo", "2027-04-01T15:00:00Z"},
        {"2027-04-01 17:00 UTC +02:00", "2027-04-01T15:00:00Z"},
        {"Thu Apr  1 15:00:00 UTC 2027", "2027-04-01T15:00:00Z"},
        {"Thu Apr  1 09:00:00 AM MDT 2027", "2027-04-01T15:00:00Z"},
        {"Thu Apr  1 18:00:00 +03 2027", "2027-04-01T15:00:00Z"},
        {"Thu  1 Apr 09:00:00 MDT 2027", "2027-04-01T15:00:00Z"},
        {"Thu 01 Apr 2027 09:00:00 AM MDT", "2027-04-01T15:00:00Z"},
        {"Thu Apr  1 09:00:00 2027", "2027-04-01T15:00:00Z"},
        {"Thu Apr 1 17:00:00 2027 +0200", "2027-04-01T15:00:00Z"},
        {"Thu, 01 Apr 2027 17:00:00 GMT+0200", "2027-04-01T15:00:00Z"},
        {"@1806591600", "2027-04-01T15:00:00Z"},
        {"202704010900", "2027-04-01T15:00:00Z"},
        {"202704010900.30", "2027-04-01T15:00:30Z"},
        {"20270401090030", "2027-04-01T15:00:30Z"},
        {"20270401T150000Z", "2027-04-01T15:00:00Z"},
        {"20270401T0900", "2027-04-01T15:00:00Z"},
        {"20270401T09:00", "2027-04-01T15:00:00Z"},
        {"1-Apr-27", "2027-04-01T06:00:00Z"},
        {"01-Apr-27 09:00", "2027-04-01T15:00:00Z"},
        {"Apr 1, 27 9:00 a.m.", "2027-04-01T15:00:00Z"},
        {"4/25/27 9:00", "2027-04-25T15:00:00Z"},
        {"next Monday", "2027-03-08T07:00:00Z"},
        {"this Monday 5pm", "2027-03-02T00:00:00Z"},
        {"Friday 9:00", "2027-03-05T16:00:00Z"},
        {"next fri at noon", "2027-03-05T19:00:00Z"},
        {"9am tomorrow", "2027-03-02T16:00:00Z"},
        {"12 noon on 1 April 2027", "2027-04-01T18:00:00Z"},
        {"noon", "2027-03-01T19:00:00Z"},
        {"midnight", "2027-03-02T07:00:00Z"},
        {"yesterday", "2027-02-28T07:00:00Z"},
        {"in 2 hours", "2027-03-01T21:00:00Z"},
        {"in an hour", "2027-03-01T20:00:00Z"},
        {"a week from now", "2027-03-08T19:00:00Z"},
        {"TZID=Europe/Oslo:20270401T090000", "2027-04-01T07:00:00Z"},
        {"TZID=Europe/Oslo", "!colon"},
        {"2 days ago", "2027-02-27T19:00:00Z"},
        {"Friday midnight", "!ambiguous"},
        {"25/04/27", "!four digits"},
        {"1 Apr 09:00", "!four digits"},
        {"202713010900", "!not a date"},
        {"2027-04-01 09:00 MST", "!zone"},
        {"next week", "!not a time"},
        {"04/05/2027", "!ambiguous"},
        {"2027-02-29", "!not a date"},
        {"Fri 2027-04-01", "!weekday"},
        {"2027-04-01 25:00", "!clock"},
        {"2027-04-01 09:00 CST", "!zone"},
        {"2027-04-01 09:00:99999999999999999999", "!not a time"},
        {"15:00", "!no date"},
        {"46478", "!too small"},
        {"1969-01-01", "!1970"},
        {"99999999999999999999999", "!9999"},
        {"+999999999999999999999d", "!too long"},
        {"", "!not a time"},
    };
    struct failure failure;
    g_autoptr(GTimeZone) zone = zone_load("America/Denver", &failure);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        int64_t time = 0;
        bool ok = when_parse(rows[i][0], MONDAY_NOON_IN_DENVER, zone, &time, &failure);
        expect(rows[i], ok, ok ? instant_utc(time).text : "", &failure);
    }
}

TEST(local_times_read_back_across_clock_changes)
{
    static const char *const zones[] = {"America/Denver", "Europe/Dublin", "Australia/Lord_Howe"};
    struct failure failure;
    for (size_t i = 0; i < G_N_ELEMENTS(zones); i++) {
        g_autoptr(GTimeZone) zone = zone_load(zones[i], &failure);
        for (int64_t ahead = 0; ahead < 366 * DAY; ahead += 29 * MINUTE + 1) {
            int64_t time = MONDAY_NOON_IN_DENVER + ahead;
            int64_t back = 0;
            assert_true(when_parse(instant_local(time, zone).text, 0, zone, &back, &failure));
            assert_int_equal(back, time);
            assert_true(when_parse(instant_spoken(time, zone).text, 0, zone, &back, &failure));
            assert_int_equal(back, time);
        }
    }
    assert_null(zone_load("../../etc/localtime", &failure));
    assert_null(zone_load("UTC+2", &failure));
}

TEST(durations)
{
    static const char *const rows[][2] = {
        {"90m", "1h30m"},
        {"1 day, 2 Hours", "1d2h"},
        {"1.5h", "1h30m"},
        {"2w", "14d"},
        {"P1DT2H", "1d2h"},
        {"02:00:00", "2h"},
        {"1-12", "1d12h"},
        {"1-12:00:30", "1d12h30s"},
        {"60", "!ambiguous"},
        {"10:00", "!ambiguous"},
        {"P1M", "!not a duration"},
        {"-1h", "!not a duration"},
        {"99999999999999999999w", "!too long"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct failure failure;
        int64_t seconds = 0;
        bool ok = duration_parse(rows[i][0], &seconds, &failure);
        expect(rows[i], ok, duration_text(seconds).text, &failure);
    }
}

TEST(sizes)
{
    static const char *const counts[][2] = {
        {"010", "10 nodes"},     {"12.0", "12 nodes"}, {"1 200", "1200 nodes"},
        {"1,200", "!ambiguous"}, {"1.5", "!whole"},    {"0x10", "!whole"},
    };
    static const char *const amounts[][2] = {
        {"64 gb", "64G"}, {"1.5TiB", "1536G"}, {"64", "!unit"}, {"99999999999999999T", "!limit"}};
    struct failure failure;
    int64_t value = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        bool ok = count_parse(counts[i][0], &value, &failure);
        expect(counts[i], ok, counted(value, "node").text, &failure);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(amounts); i++) {
        bool ok = memory_parse(amounts[i][0], &value, &failure);
        expect(amounts[i], ok, memory_text(value).text, &failure);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times),
        cmocka_unit_test(local_times_read_back_across_clock_changes),
        cmocka_unit_test(durations),
        cmocka_unit_test(sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
