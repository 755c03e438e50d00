/* Rules and their occurrences. A bad one has a part of its message. Clocks in Denver go forward on
 * 2027-03-14 and back on 2027-11-07. */
#include <string.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/recurrence.h"
#include "base/when.h"
#include "base/zone.h"
#include "testing.h"

static void expect(const char *rule, const char *result, const char *expected,
                   const struct failure *failure)
{
    if (result ? strcmp(result, expected) != 0
               : expected[0] != '!' || !strstr(failure->message, expected + 1))
        fail_msg("%s gave %s, not %s", rule, result ? result : failure->message, expected);
}

TEST(cleaning)
{
    static const char *const rows[][2] = {
        {" rrule:byday=we, mo,WE;freq=weekly;interval=1;", "FREQ=WEEKLY;BYDAY=MO,WE"},
        {"FREQ=DAILY;BYHOUR=17,09;COUNT=4", "FREQ=DAILY;BYHOUR=9,17;COUNT=4"},
        {"FREQ=MONTHLY;BYDAY=+2TU,-1FR", "FREQ=MONTHLY;BYDAY=-1FR,2TU"},
        {"FREQ=WEEKLY;UNTIL=20270401;WKST=SU", "FREQ=WEEKLY;WKST=SU;UNTIL=20270401"},
        {"FREQ=DAILY;UNTIL=20270401t090000z", "FREQ=DAILY;UNTIL=20270401T090000Z"},
        {"", "!no FREQ"},
        {"weekly", "!not a part"},
        {"FREQ=FORTNIGHTLY", "!FORTNIGHTLY"},
        {"FREQ=SECONDLY", "!hourly"},
        {"FREQ=DAILY;BYMINUTE=0,30", "!hourly"},
        {"FREQ=DAILY;FREQ=DAILY", "!twice"},
        {"FREQ=DAILY;COUNT=2x", "!COUNT=2x"},
        {"FREQ=DAILY;COUNT=0", "!COUNT=0"},
        {"FREQ=DAILY;INTERVAL=99999999999999999999", "!INTERVAL"},
        {"FREQ=DAILY;COUNT=2;UNTIL=20270401", "!not both"},
        {"FREQ=DAILY;UNTIL=20270230", "!UNTIL"},
        {"FREQ=DAILY;BYHOUR=24", "!0 to 23"},
        {"FREQ=MONTHLY;BYMONTHDAY=0", "!not 0"},
        {"FREQ=WEEKLY;BYDAY=MON", "!BYDAY"},
        {"FREQ=WEEKLY;BYDAY=2MO", "!numbered"},
        {"FREQ=MONTHLY;BYDAY=6MO", "!five weeks"},
        {"FREQ=WEEKLY;BYDAY=MO,TU;BYSETPOS=1", "!BYSETPOS"},
        {"FREQ=MONTHLY;BYDAY=MO;BYSETPOS=9", "!counts past"},
        {"FREQ=MONTHLY;BYDAY=2MO;BYMONTHDAY=1", "!numbered"},
        {"FREQ=YEARLY;BYMONTHDAY=1", "FREQ=YEARLY;BYMONTH=1,2,3,4,5,6,7,8,9,10,11,12;BYMONTHDAY=1"},
        {"FREQ=YEARLY;BYWEEKNO=1", "!needs a BYDAY"},
        {"FREQ=MONTHLY;BYWEEKNO=1;BYDAY=MO", "!needs FREQ=YEARLY"},
        {"FREQ=YEARLY;BYWEEKNO=1;BYDAY=MO;INTERVAL=2", "!two years"},
        {"FREQ=YEARLY;BYWEEKNO=2;BYDAY=MO;BYSETPOS=1", "!BYSETPOS"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct failure failure;
        g_autofree char *clean = recurrence_clean(rows[i][0], &failure);
        expect(rows[i][0], clean, rows[i][1], &failure);
    }
}

static int64_t utc(const char *text)
{
    struct failure failure;
    int64_t instant = 0;
    g_autoptr(GTimeZone) zone = g_time_zone_new_utc();
    assert_true(when_parse(text, 0, zone, &instant, &failure));
    return instant;
}

/* Each as "MM-DDTHH:MM/length" in UTC, then "..." if there may be more. */
static char *describe(const GArray *found, bool more)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < found->len; i++) {
        const struct interval *one = &g_array_index(found, struct interval, i);
        g_string_append_printf(text, "%.11s/%s ", instant_utc(one->start).text + 5,
                               duration_text(one->end - one->start).text);
    }
    g_string_append(text, more ? "..." : "");
    return g_strchomp(g_string_free(text, FALSE));
}

TEST(expanding)
{
    static const struct {
        const char *rule, *start;
        int64_t minutes; /* negative for a length on the wall clock */
        const char *after, *until, *expected;
    } rows[] = {
        {"FREQ=WEEKLY;BYDAY=MO,WE;COUNT=3", "2027-03-07 09:00", 120, "2027-01-01", "never",
         "03-08T16:00/2h 03-10T16:00/2h 03-15T15:00/2h"},
        {"FREQ=DAILY;COUNT=3", "2027-03-13 02:30", 10, "2027-01-01", "2028-01-01",
         "03-13T09:30/10m 03-14T09:30/10m 03-15T08:30/10m"},
        {"FREQ=DAILY;COUNT=3", "2027-11-06 01:30", 10, "2027-11-06 07:30", "2027-11-07 07:30",
         "11-07T07:30/10m ..."},
        {"FREQ=DAILY", "2027-03-02 18:00", -840, "2027-03-14", "2027-03-15",
         "03-14T01:00/13h 03-15T00:00/14h ..."},
        {"FREQ=HOURLY;COUNT=4", "2027-03-14 01:00", 60, "2027-01-01", "2028-01-01",
         "03-14T08:00/1h 03-14T09:00/1h 03-14T10:00/1h"},
        {"FREQ=DAILY;COUNT=2", "2027-03-14 02:00", -60, "2027-01-01", "2028-01-01",
         "03-15T08:00/1h"},
        {"FREQ=DAILY;UNTIL=20270302", "2027-03-01 20:00", 60, "2027-01-01", "2028-01-01",
         "03-02T03:00/1h 03-03T03:00/1h"},
        {"FREQ=DAILY;UNTIL=20270302T200000", "2027-03-01 20:00", 60, "2027-01-01", "2027-03-03",
         "03-02T03:00/1h ..."},
        {"FREQ=DAILY;UNTIL=20270302T200000Z", "2027-03-01 20:00", 60, "2027-01-01", "2028-01-01",
         "03-02T03:00/1h"},
        {"FREQ=HOURLY;INTERVAL=5", "1970-01-01 00:00", 60, "9000-01-01", "9000-01-01 09:00",
         "01-01T02:00/1h 01-01T07:00/1h ..."},
        {"FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU;WKST=SU;COUNT=3", "2027-08-03 09:00", 60, "2027-01-01",
         "2028-01-01", "08-03T15:00/1h 08-15T15:00/1h 08-17T15:00/1h"},
        {"FREQ=MONTHLY", "1999-01-31 09:00", 60, "2027-02-01", "2027-06-01",
         "03-31T15:00/1h 05-31T15:00/1h ..."},
        {"FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1", "2027-01-01 09:00", 60, "2027-07-15",
         "2027-09-01", "07-30T15:00/1h 08-31T15:00/1h ..."},
        {"FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "2027-03-01", 60, "2027-01-01", "2037-01-01",
         "..."},
        {"FREQ=HOURLY;BYMONTH=2;BYMONTHDAY=30;COUNT=1", "1970-01-01", 60, "2027-01-01",
         "2037-01-01", "..."},
        {"FREQ=DAILY", "2027-03-01", 1500, "2027-01-01", "2028-01-01", "!overlap"},
        {"FREQ=DAILY", "2027-03-01", 1440, "2027-01-01", "2028-01-01", "!clocks change"},
        {"FREQ=HOURLY", "2027-03-01", 1, "2027-01-01", "2047-01-01", "!120000"},
        {"FREQ=YEARLY", "2027-03-01", 1, "2027-01-01", "never", "!100 years"},
    };
    struct failure failure;
    g_autoptr(GTimeZone) zone = zone_load("America/Denver", &failure);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        struct recurrence recurrence = {rows[i].rule, zone, utc(rows[i].start),
                                        ABS(rows[i].minutes) * MINUTE, rows[i].minutes < 0};
        bool more = false;
        g_autoptr(GArray) found =
            recurrence_expand(&recurrence, utc(rows[i].after), utc(rows[i].until), &more, &failure);
        g_autofree char *result = found ? describe(found, more) : NULL;
        expect(rows[i].rule, result, rows[i].expected, &failure);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(cleaning), cmocka_unit_test(expanding)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
