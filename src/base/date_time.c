#include "base/date_time.h"

#include <string.h>
#include <time.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/scan.h"
#include "base/zone.h"

enum {
    WEEKDAY_OF_EPOCH = 3 /* Thursday, counting from Monday */
};

static const char *const weekdays[] = {
    "Mon",     "Tue",       "Wed",      "Thu",    "Fri",      "Sat",    "Sun", "Monday",
    "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday", NULL,
};

static const char *const months[] = {
    "Jan",  "Feb",    "Mar",       "Apr",     "May",      "Jun",      "Jul",   "Aug", "Sep",
    "Oct",  "Nov",    "Dec",       "January", "February", "March",    "April", "May", "June",
    "July", "August", "September", "October", "November", "December", NULL,
};

/* The parts of a time come in many orders, so each is noted as it is met. */
struct reader {
    const char *at;
    const char *problem;
    int64_t now;
    GTimeZone *zone;
    bool has_clock, is_midnight; /* the word, which could be at either end of a day */
    int64_t clock;               /* seconds into the day */
    const char *zone_text;       /* where the zone or offset is, or NULL */
};

struct date {
    int64_t year, month, day;
};

static bool reject(struct reader *reader, const char *problem)
{
    reader->problem = problem;
    return false;
}

static bool scan_month_name(const char **at, int64_t *month)
{
    int index = scan_word(at, WORDS("Sept")) == 0 ? 8 : scan_word(at, months);
    if (index >= 0)
        *month = index % 12 + 1;
    return index >= 0;
}

static void skip_date_punctuation(const char **at)
{
    scan_word(at, WORDS("st", "nd", "rd", "th"));
    scan_one_of(at, "-/.,");
    scan_blanks(at);
}

static bool scan_clock_part(const char **at, int64_t *value)
{
    const char *next = *at;
    int64_t part = 0;
    if (!scan_one_of(&next, ":") || scan_digits(&next, &part) != 2)
        return false;
    *value = part;
    *at = next;
    return true;
}

/* `half` is 0 for am, 1 for pm, and -1 on the clock of 24 hours, where 24:00 is the day's end. */
static bool set_clock(struct reader *reader, int64_t hour, int64_t minute, int64_t second, int half)
{
    reader->has_clock = true;
    reader->clock =
        (half < 0 ? hour : hour % 12 + INT64_C(12) * half) * HOUR + minute * MINUTE + second;
    return ((half < 0 || (hour >= 1 && hour <= 12)) && minute < 60 && second <= 60 &&
            reader->clock <= DAY) ||
           reject(reader, "is not a time on the clock");
}

static int scan_half_of_day(const char **at)
{
    scan_blanks(at);
    if (g_ascii_strncasecmp(*at, "a.m.", 4) != 0 && g_ascii_strncasecmp(*at, "p.m.", 4) != 0)
        return scan_word(at, WORDS("am", "pm"));
    int half = g_ascii_tolower(**at) == 'p';
    *at += 4;
    return half;
}

/* 15:00, 15:00:30.250 (the fraction is dropped), 3pm, 3:00 PM, noon or midnight. If there is none
 * of these, the reader stays where it is, without a clock. */
static bool read_clock(struct reader *reader)
{
    const char *at = reader->at;
    int64_t hour = 0;
    int64_t minute = 0;
    int64_t second = 0;
    int64_t fraction = 0;
    int digits = scan_digits(&at, &hour);
    bool has_minute = digits > 0 && scan_clock_part(&at, &minute);
    if (has_minute && scan_clock_part(&at, &second) && scan_one_of(&at, ".,"))
        scan_digits(&at, &fraction);
    int half = scan_half_of_day(&at);
    int word = half < 0 && (digits == 0 || (hour == 12 && minute == 0 && second == 0))
                   ? scan_word(&at, WORDS("midnight", "noon", "midday"))
                   : -1;
    if (digits > 2 || (word < 0 && (digits == 0 || (half < 0 && !has_minute))))
        return true;
    reader->at = at;
    reader->is_midnight = word == 0;
    return set_clock(reader, reader->is_midnight ? 24 : word > 0 ? 12 : hour, minute, second, half);
}

/* hhmm or hhmmss, as in iCalendar, or PBS's hhmm.ss. */
static bool read_packed_clock(struct reader *reader)
{
    int64_t number = 0;
    int64_t second = 0;
    int digits = scan_digits(&reader->at, &number);
    if (digits == 6) {
        second = number % 100;
        number /= 100;
    } else if (digits != 4 ||
               (scan_one_of(&reader->at, ".") && scan_digits(&reader->at, &second) != 2)) {
        return false;
    }
    return set_clock(reader, number / 100, number % 100, second, -1);
}

static size_t zone_word_length(const char *at)
{
    return strspn(at, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/_+-:");
}

/* Notes the zone or offset that may follow a clock. It is read once the day is known. */
static void skip_zone(struct reader *reader)
{
    scan_blanks(&reader->at);
    if (!g_ascii_isalpha(*reader->at) && *reader->at != '+' && *reader->at != '-')
        return;
    reader->zone_text = reader->at;
    reader->at += zone_word_length(reader->at);
    /* As in "UTC +02:00". */
    if (!scan_end(&reader->at) && scan_one_of(&reader->at, "+-"))
        reader->at += zone_word_length(reader->at);
}

/* date(1) puts the clock and the zone before the year. `short_year` lets 27 be 2027. */
static bool read_year(struct reader *reader, bool short_year, struct date *date)
{
    skip_date_punctuation(&reader->at);
    if (!reader->has_clock) {
        if (!read_clock(reader))
            return false;
        if (reader->has_clock)
            skip_zone(reader);
    }
    int digits = scan_digits(&reader->at, &date->year);
    date->year += digits == 2 ? 2000 : 0;
    return digits == 4 || (digits == 2 && short_year) ||
           reject(reader, "needs a year of four digits, as in 2027-04-01");
}

/* 25/04/2027 or 04/25/2027. With points, as in 01.04.2027, the day always comes first. */
static bool settle_day_and_month(struct reader *reader, char separator, struct date *date)
{
    if (separator == '.' || date->day > 12 || date->day == date->month)
        return true;
    if (date->month <= 12)
        return reject(reader, "is ambiguous: either number could be the month, so put the year "
                              "first, as in 2027-04-01");
    *date = (struct date){date->year, date->day, date->month};
    return true;
}

static bool read_calendar_date(struct reader *reader, struct date *date)
{
    const char **at = &reader->at;
    if (scan_month_name(at, &date->month)) {
        skip_date_punctuation(at);
        return scan_digits(at, &date->day) && read_year(reader, true, date);
    }
    const char *start = *at;
    int64_t first = 0;
    int digits = scan_digits(at, &first);
    if (digits == 8 || digits == 12 || digits == 14) {
        first /= digits == 8 ? 1 : digits == 12 ? 10000 : MILLION;
        *date = (struct date){first / 10000, first / 100 % 100, first % 100};
        *at = start + 8;
        if (digits == 8 && !(g_ascii_toupper(**at) == 'T' && strspn(*at + 1, G_CSET_DIGITS) > 2))
            return true;
        scan_one_of(at, "Tt");
        if (!read_packed_clock(reader))
            return false;
        skip_zone(reader);
        return true;
    }
    char separator = **at;
    if (digits == 0)
        return false;
    skip_date_punctuation(at);
    bool named = scan_month_name(at, &date->month);
    if (!named && !scan_digits(at, &date->month))
        return false;
    if (digits == 4) {
        date->year = first;
        skip_date_punctuation(at);
        return scan_digits(at, &date->day);
    }
    date->day = first;
    /* In 15/03/27 the year could be first, but in 3/15/27 it can't. */
    return read_year(reader, named || date->month > 12, date) &&
           (named || settle_day_and_month(reader, separator, date));
}

static bool day_number_of(struct reader *reader, struct date date, int64_t *day)
{
    if (date.month > 12 || date.day > 31 ||
        !g_date_valid_dmy((GDateDay)date.day, (GDateMonth)date.month, (GDateYear)date.year))
        return reject(reader, "is not a date in the calendar");
    struct tm parts = {
        .tm_year = (int)date.year - 1900, .tm_mon = (int)date.month - 1, .tm_mday = (int)date.day};
    *day = timegm(&parts) / DAY;
    return true;
}

static int64_t days_until(int64_t day, int weekday)
{
    return ((weekday - WEEKDAY_OF_EPOCH - day) % 7 + 7) % 7;
}

static bool starts_with_date(const char *at)
{
    struct reader trial = {.at = at};
    int64_t month = 0;
    return scan_month_name(&at, &month) ||
           (g_ascii_isdigit(*at) && read_clock(&trial) && !trial.has_clock);
}

/* Gives the day, counted from 1970. A weekday alone is the first such day after today, and with
 * "this" it may be today. */
static bool read_day(struct reader *reader, int64_t *day)
{
    int64_t today = zone_to_wall(reader->zone, reader->now) / DAY;
    int near = scan_word(&reader->at, WORDS("yesterday", "today", "tomorrow"));
    if (near >= 0) {
        *day = today + near - 1;
        return true;
    }
    int which = scan_word(&reader->at, WORDS("this", "next"));
    scan_blanks(&reader->at);
    int weekday = scan_word(&reader->at, weekdays);
    if (weekday >= 0) {
        const char *rest = reader->at;
        skip_date_punctuation(&rest);
        if (which >= 0 || !starts_with_date(rest)) {
            *day = today + (which != 0);
            *day += days_until(*day, weekday);
            return true;
        }
        reader->at = rest;
    }
    struct date date = {0};
    return which < 0 && read_calendar_date(reader, &date) && day_number_of(reader, date, day) &&
           (weekday < 0 || days_until(*day, weekday) == 0 ||
            reject(reader, "names a weekday that is not that date's"));
}

/* +02, +0200 or +02:00. */
static bool read_offset(const char *at, int64_t *offset)
{
    char sign = scan_one_of(&at, "+-");
    int64_t hours = 0;
    int64_t minutes = 0;
    int digits = scan_digits(&at, &hours);
    if (digits == 4) {
        minutes = hours % 100;
        hours /= 100;
    } else if (digits == 0 || digits > 2 || (*at == ':' && !scan_clock_part(&at, &minutes))) {
        return false;
    }
    *offset = (hours * HOUR + minutes * MINUTE) * (sign == '-' ? -1 : 1);
    return sign && hours < 24 && minutes < 60 && zone_word_length(at) == 0;
}

/* Zones share abbreviations, so only those of the reader's own count. They also tell the two
 * readings of a repeated hour apart. */
static bool apply_zone_word(struct reader *reader, int64_t wall, int64_t *instant)
{
    g_autofree char *word = g_strndup(reader->zone_text, zone_word_length(reader->zone_text));
    struct failure ignored;
    g_autoptr(GTimeZone) named = strchr(word, '/') ? zone_load(word, &ignored) : NULL;
    if (named) {
        *instant = zone_from_wall(named, wall);
        return true;
    }
    for (int64_t near = wall - DAY; near <= wall + DAY; near += 2 * DAY) {
        *instant = wall - zone_offset(reader->zone, near);
        if (zone_to_wall(reader->zone, *instant) == wall &&
            g_ascii_strcasecmp(word, zone_abbreviation(reader->zone, *instant)) == 0)
            return true;
    }
    return reject(reader, "has a word that is not UTC, nor what your zone is called on that date; "
                          "name a zone with tz, or give an offset such as +02:00");
}

static bool apply_zone(struct reader *reader, int64_t wall, int64_t *instant)
{
    const char *at = reader->zone_text;
    if (!at) {
        *instant = zone_from_wall(reader->zone, wall);
        return true;
    }
    bool is_utc = scan_word(&at, WORDS("Z", "UTC", "GMT")) >= 0;
    bool ends = scan_blanks(&at) || *at == '\0';
    int64_t offset = 0;
    if (g_ascii_isalpha(*at) && !is_utc)
        return apply_zone_word(reader, wall, instant);
    if ((*at == '+' || *at == '-') ? !read_offset(at, &offset) : !ends)
        return false;
    *instant = wall - offset;
    return true;
}

static void skip_joint(const char **at)
{
    scan_blanks(at);
    scan_one_of(at, ",");
    scan_blanks(at);
    scan_word(at, WORDS("at", "on"));
    scan_blanks(at);
}

/* Noon and midnight alone are the next ones. */
static bool next_such_time(struct reader *reader, int64_t *instant)
{
    int64_t wall = zone_to_wall(reader->zone, reader->now);
    int64_t today = wall - wall % DAY + reader->clock;
    *instant = zone_from_wall(reader->zone, today >= wall ? today : today + DAY);
    return true;
}

static bool read_date_and_time(struct reader *reader, int64_t *instant)
{
    const char **at = &reader->at;
    bool is_word = g_ascii_isalpha(**at);
    int64_t day = 0;
    if (!read_clock(reader))
        return false;
    if (reader->has_clock && scan_end(at))
        return is_word ? next_such_time(reader, instant)
                       : reject(reader, "has no date; add one, as in 'tomorrow 15:00'");
    skip_joint(at);
    if (!read_day(reader, &day))
        return false;
    if (!reader->has_clock && !scan_end(at)) {
        scan_one_of(at, "Tt");
        skip_joint(at);
        if (!read_clock(reader) || !reader->has_clock)
            return false;
    }
    if (!reader->zone_text && reader->has_clock)
        skip_zone(reader);
    if (reader->is_midnight)
        return reject(reader, "is ambiguous: write 00:00 for the day's start or 24:00 for its end");
    return scan_end(at) && apply_zone(reader, day * DAY + reader->clock, instant);
}

/* iCalendar puts the zone first, as in TZID=Europe/Oslo:20270401T090000. */
static bool read_with_tzid(struct reader *reader, int64_t *instant)
{
    const char *name = reader->at + strlen("TZID=");
    g_autofree char *word = g_strndup(name, strcspn(name, ":"));
    struct failure ignored;
    g_autoptr(GTimeZone) named = zone_load(word, &ignored);
    if (!named || name[strlen(word)] != ':')
        return reject(reader, "needs a known zone and a colon after TZID=");
    reader->zone = named;
    reader->at = name + strlen(word) + 1;
    return read_date_and_time(reader, instant);
}

bool date_time_read(const char *text, int64_t now, GTimeZone *zone, struct date_time *time)
{
    struct reader reader = {.at = text, .now = now, .zone = zone};
    bool ok = g_str_has_prefix(text, "TZID=") ? read_with_tzid(&reader, &time->instant)
                                              : read_date_and_time(&reader, &time->instant);
    time->has_clock = reader.has_clock;
    time->problem = reader.problem;
    return ok;
}

bool is_time_of_day(const char *text)
{
    struct reader reader = {.at = text};
    if (!read_clock(&reader) || !reader.has_clock)
        return false;
    skip_zone(&reader);
    return scan_end(&reader.at);
}
