#include "base/when.h"

#include <string.h>

#include "base/date_time.h"
#include "base/duration.h"
#include "base/instant.h"
#include "base/scan.h"
#include "base/zone.h"

enum {
    /* Fewer digits are far more likely a year, an hour or a spreadsheet's day number. */
    FEWEST_EPOCH_DIGITS = 9
};

#define NOT_A_TIME                                                                                 \
    "is not a time such as 2027-04-01, '2027-04-01 09:00', 2027-04-01T09:00:00Z, "                 \
    "'tomorrow 15:00' or +2h"

/* As seconds, twelve digits that start with 19 or 20 would be after the year 7900. */
static bool is_packed_date(const char *text, int digits)
{
    return digits == 8 || ((digits == 12 || digits == 14) &&
                           (g_str_has_prefix(text, "19") || g_str_has_prefix(text, "20")));
}

/* Seconds since 1970, or a date. */
static bool read_absolute(const char *text, int64_t now, GTimeZone *zone, struct date_time *time)
{
    const char *rest = text;
    bool marked = scan_one_of(&rest, "@");
    int digits = scan_digits(&rest, &time->instant);
    /* A fraction of a second is dropped. */
    if (digits > 4 && rest[0] == '.' && g_ascii_isdigit(rest[1]))
        rest += 1 + strspn(rest + 1, G_CSET_DIGITS);
    if (digits == 0 || is_packed_date(text, digits) || !scan_end(&rest))
        return date_time_read(text, now, zone, time);
    if (marked || digits >= FEWEST_EPOCH_DIGITS || (time->instant == 0 && digits != 5))
        return true;
    time->problem = digits == 5 ? "looks like a spreadsheet's day number, and is too small to be "
                                  "seconds since 1970; format it as a date"
                                : "is too small to be seconds since 1970; write a date, as in "
                                  "2027-04-01";
    return false;
}

/* "an hour" is "1 hour". The caller frees it. */
static char *spoken_duration(const char *text, size_t length)
{
    g_autofree char *whole = g_strndup(text, length);
    const char *at = whole;
    scan_blanks(&at);
    const char *rest = at;
    return scan_word(&rest, WORDS("a", "an")) >= 0 ? g_strconcat("1", rest, NULL) : g_strdup(at);
}

static bool ends_with(const char *text, const char *ending)
{
    return strlen(text) > strlen(ending) &&
           g_ascii_strcasecmp(text + strlen(text) - strlen(ending), ending) == 0;
}

/* The duration in "+2h", "now-2h", "in 2 hours", "an hour from now" or "2 hours ago", or NULL. The
 * caller frees it. */
static char *distance_from_now(const char *at, bool *ahead)
{
    *ahead = true;
    if (scan_word(&at, WORDS("in")) == 0)
        return spoken_duration(at, strlen(at));
    if (ends_with(at, " from now"))
        return spoken_duration(at, strlen(at) - strlen(" from now"));
    *ahead = false;
    if (ends_with(at, " ago"))
        return spoken_duration(at, strlen(at) - strlen(" ago"));
    scan_word(&at, WORDS("now"));
    scan_blanks(&at);
    char sign = scan_one_of(&at, "+-");
    *ahead = sign == '+';
    return sign ? g_strdup(at) : NULL;
}

static bool parse(const char *text, int64_t now, GTimeZone *zone, struct date_time *time,
                  struct failure *failure)
{
    *time = (struct date_time){.has_clock = true};
    const char *at = text;
    scan_blanks(&at);
    const char *rest = at;
    int word = scan_word(&rest, WORDS("now", "never"));
    if (word >= 0 && scan_end(&rest)) {
        time->instant = word == 0 ? now : NEVER;
        return true;
    }
    bool ahead = false;
    g_autofree char *distance = distance_from_now(at, &ahead);
    if (distance) {
        int64_t seconds = 0;
        if (!duration_parse(distance, &seconds, failure))
            return failed_in(failure, "%s", quote(text).text);
        time->instant = ahead ? now + seconds : now - seconds;
    } else if (!read_absolute(at, now, zone, time)) {
        return invalid(failure, "%s %s", quote(text).text,
                       time->problem ? time->problem : NOT_A_TIME);
    }
    return (time->instant >= 0 && time->instant <= MAX_TIME) ||
           invalid(failure, "%s is outside the years 1970 to 9999", quote(text).text);
}

bool when_parse(const char *text, int64_t now, GTimeZone *zone, int64_t *instant,
                struct failure *failure)
{
    struct date_time time;
    if (!parse(text, now, zone, &time, failure))
        return false;
    *instant = time.instant;
    return true;
}

bool when_parse_stretch(const char *text, int64_t now, GTimeZone *zone, int64_t *start,
                        int64_t *end, struct failure *failure)
{
    struct date_time time;
    if (!parse(text, now, zone, &time, failure))
        return false;
    *start = MIN(time.instant, MAX_TIME);
    int64_t wall = zone_to_wall(zone, *start);
    *end = time.has_clock ? *start + 1 : zone_from_wall(zone, wall - wall % DAY + DAY);
    return true;
}
