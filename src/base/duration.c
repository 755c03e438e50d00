#include "base/duration.h"

#include <inttypes.h>
#include <string.h>

#include "base/bounds.h"
#include "base/scan.h"

static const struct duration_unit {
    int64_t seconds;
    const char *names[6];
} units[] = {
    {WEEK, {"w", "wk", "wks", "week", "weeks"}},
    {DAY, {"d", "day", "days"}},
    {HOUR, {"h", "hr", "hrs", "hour", "hours"}},
    {MINUTE, {"m", "min", "mins", "minute", "minutes"}},
    {1, {"s", "sec", "secs", "second", "seconds"}},
};

/* Saturates just past MAX_TIME, so that any number of parts can be added. */
static void add_part(int64_t *seconds, struct decimal amount, int64_t unit)
{
    int64_t part = decimal_times(amount, unit);
    *seconds = part > MAX_TIME - *seconds ? MAX_TIME + 1 : *seconds + part;
}

/* 2h30m or "1 day, 2 hours": each unit once, largest first. */
static bool read_units(const char *at, int64_t *seconds)
{
    const struct duration_unit *unit = units;
    do {
        struct decimal amount;
        if (!scan_decimal(&at, &amount))
            return false;
        scan_blanks(&at);
        while (unit < units + G_N_ELEMENTS(units) && scan_word(&at, unit->names) < 0)
            unit++;
        if (unit == units + G_N_ELEMENTS(units))
            return false;
        add_part(seconds, amount, unit->seconds);
        unit++;
        scan_one_of(&at, ",");
    } while (!scan_end(&at));
    return true;
}

static bool scan_iso_part(const char **at, const char *letters, int64_t unit, int64_t *seconds)
{
    const char *next = *at;
    struct decimal amount;
    if (!scan_decimal(&next, &amount) || !scan_one_of(&next, letters))
        return false;
    add_part(seconds, amount, unit);
    *at = next;
    return true;
}

/* P1DT2H. Months and years have no fixed length, so they are left out. */
static bool read_iso(const char *at, int64_t *seconds)
{
    if (!scan_one_of(&at, "Pp"))
        return false;
    bool has_part = scan_iso_part(&at, "Ww", WEEK, seconds);
    has_part |= scan_iso_part(&at, "Dd", DAY, seconds);
    if (scan_one_of(&at, "Tt")) {
        has_part = scan_iso_part(&at, "Hh", HOUR, seconds);
        has_part |= scan_iso_part(&at, "Mm", MINUTE, seconds);
        has_part |= scan_iso_part(&at, "Ss", 1, seconds);
    }
    return has_part && scan_end(&at);
}

static bool scan_sixtieths(const char **at, int64_t unit, int64_t *seconds)
{
    int64_t amount = 0;
    if (!scan_one_of(at, ":") || scan_digits(at, &amount) != 2 || amount >= 60)
        return false;
    add_part(seconds, (struct decimal){amount, 0}, unit);
    return true;
}

/* HH:MM:SS, or Slurm's D-HH[:MM[:SS]], where the dash leaves no doubt about the units. */
static bool read_clock(const char *at, int64_t *seconds)
{
    struct decimal amount = {0};
    if (!scan_digits(&at, &amount.whole))
        return false;
    bool has_days = scan_one_of(&at, "-");
    if (has_days) {
        add_part(seconds, amount, DAY);
        if (!scan_digits(&at, &amount.whole) || amount.whole >= 24)
            return false;
    }
    add_part(seconds, amount, HOUR);
    for (int64_t unit = MINUTE; unit > 0; unit /= 60) {
        if (has_days && *at == '\0')
            return true;
        if (!scan_sixtieths(&at, unit, seconds))
            return false;
    }
    return scan_end(&at);
}

static bool lacks_unit(const char *at)
{
    int64_t ignored = 0;
    return scan_digits(&at, &ignored) && (!scan_one_of(&at, ":") || scan_digits(&at, &ignored)) &&
           scan_end(&at);
}

bool duration_parse(const char *text, int64_t *seconds, struct failure *failure)
{
    static bool (*const readers[])(const char *, int64_t *) = {read_units, read_iso, read_clock};
    const char *at = text;
    scan_blanks(&at);
    for (size_t i = 0; i < G_N_ELEMENTS(readers); i++) {
        *seconds = 0;
        if (readers[i](at, seconds))
            return *seconds <= MAX_TIME || invalid(failure, "%s is too long", quote(text).text);
    }
    if (lacks_unit(at))
        return invalid(failure,
                       "%s is ambiguous, because schedulers disagree on its unit; give one, as in "
                       "90m, 10h or 10:00:00",
                       quote(text).text);
    return invalid(failure, "%s is not a duration such as 90m, 2h30m, 7d, PT2H or 1-12:00:00",
                   quote(text).text);
}

struct short_text duration_text(int64_t seconds)
{
    if (seconds == NEVER)
        return short_text_of("never");
    struct short_text short_text = {""};
    for (const struct duration_unit *unit = units + 1; unit < units + G_N_ELEMENTS(units); unit++) {
        if (seconds >= unit->seconds || (unit->seconds == 1 && !short_text.text[0]))
            short_text = short_text_of("%s%" PRId64 "%s", short_text.text, seconds / unit->seconds,
                                       unit->names[0]);
        seconds %= unit->seconds;
    }
    return short_text;
}
