#include "base/rrule.h"

#include <inttypes.h>
#include <string.h>

#include "base/bounds.h"
#include "base/scan.h"
#include "base/text.h"

enum {
    MAX_INTERVAL = 100000,
};

enum part {
    PART_FREQ = BY_LISTS,
    PART_INTERVAL,
    PART_COUNT,
    PART_UNTIL,
    PART_WKST,
};

/* In the order of enum rrule_by, then enum part. */
static const char *const parts[] = {
    "BYMONTH",  "BYWEEKNO", "BYYEARDAY", "BYMONTHDAY", "BYDAY", "BYHOUR", "BYMINUTE", "BYSECOND",
    "BYSETPOS", "FREQ",     "INTERVAL",  "COUNT",      "UNTIL", "WKST",   NULL,
};
static const char *const frequencies[] = {"HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY", NULL};
static const char *const weekdays[] = {"MO", "TU", "WE", "TH", "FR", "SA", "SU", NULL};

/* A list that can count from the end has no 0. */
static const struct {
    int least, most;
} limits[BY_LISTS] = {
    [BY_MONTH] = {1, 12},  [BY_YEARDAY] = {-366, 366}, [BY_MONTHDAY] = {-31, 31},
    [BY_DAY] = {-53, 53},  [BY_HOUR] = {0, 23},        [BY_MINUTE] = {0, 59},
    [BY_SECOND] = {0, 59}, [BY_SETPOS] = {-366, 366},  [BY_WEEKNO] = {-53, 53},
};

static int weekday_of(int value)
{
    return (value % 7 + 7) % 7;
}

static int ordinal_of(int value)
{
    return (value - weekday_of(value)) / 7;
}

static bool scan_number(const char **at, enum rrule_by by, int *value)
{
    int64_t number = 0;
    char sign = scan_one_of(at, "+-");
    if (!scan_digits(at, &number))
        return false;
    number = sign == '-' ? -number : number;
    if (number < limits[by].least || number > limits[by].most)
        return false;
    *value = (int)number;
    return number != 0 || limits[by].least == 0;
}

static bool scan_day(const char **at, int *value)
{
    int ordinal = 0;
    if (!g_ascii_isalpha(**at) && !scan_number(at, BY_DAY, &ordinal))
        return false;
    int weekday = scan_word(at, weekdays);
    *value = 7 * ordinal + weekday;
    return weekday >= 0;
}

/* False if the list is full. */
static bool insert(struct rrule_list *list, int value)
{
    int place = 0;
    while (place < list->count && list->values[place] < value)
        place++;
    if (place < list->count && list->values[place] == value)
        return true;
    if (list->count == G_N_ELEMENTS(list->values))
        return false;
    for (int i = list->count++; i > place; i--)
        list->values[i] = list->values[i - 1];
    list->values[place] = value;
    return true;
}

static bool bad_list(enum rrule_by by, struct failure *failure)
{
    if (by == BY_DAY)
        return invalid(failure, "give days such as MO,WE or 2TU or -1FR");
    return invalid(failure, "give numbers from %d to %d%s", limits[by].least, limits[by].most,
                   limits[by].least < 0 ? ", but not 0" : "");
}

static bool read_list(const char *at, enum rrule_by by, struct rrule_list *list,
                      struct failure *failure)
{
    do {
        int value = 0;
        scan_blanks(&at);
        if (!(by == BY_DAY ? scan_day(&at, &value) : scan_number(&at, by, &value)))
            return bad_list(by, failure);
        if (!insert(list, value))
            return invalid(failure, "the limit is %zu values", G_N_ELEMENTS(list->values));
    } while (scan_one_of(&at, ","));
    return scan_end(&at) || bad_list(by, failure);
}

static bool read_positive(const char *at, int most, int64_t *value, struct failure *failure)
{
    return (scan_digits(&at, value) && scan_end(&at) && *value >= 1 && *value <= most) ||
           invalid(failure, "give a whole number from 1 to %d", most);
}

static bool read_frequency(const char *text, struct rrule *rule, struct failure *failure)
{
    static const char *const too_often[] = {"MINUTELY", "SECONDLY", NULL};
    int frequency = text_index(text, frequencies);
    if (text_index(text, too_often) >= 0)
        return invalid(failure, "a rule can't repeat more often than hourly");
    if (frequency < 0)
        return invalid(failure, "give HOURLY, DAILY, WEEKLY, MONTHLY or YEARLY");
    rule->frequency = (enum frequency)frequency;
    return true;
}

static bool read_until(const char *at, struct rrule *rule, struct failure *failure)
{
    int64_t date = 0;
    int64_t clock = 235959;
    bool ok = scan_digits(&at, &date) == 8;
    rule->until_form = UNTIL_DATE;
    if (scan_one_of(&at, "Tt")) {
        ok &= scan_digits(&at, &clock) == 6;
        rule->until_form = scan_one_of(&at, "Zz") ? UNTIL_UTC : UNTIL_WALL;
    }
    g_autoptr(GDateTime) time = NULL;
    if (ok && scan_end(&at))
        time = g_date_time_new_utc((int)date / 10000, (int)date / 100 % 100, (int)date % 100,
                                   (int)clock / 10000, (int)clock / 100 % 100, (int)clock % 100);
    if (!time || g_date_time_get_year(time) < 1970)
        return invalid(failure, "give a time such as 20270401, 20270401T090000 or "
                                "20270401T150000Z");
    rule->until = g_date_time_to_unix(time);
    return true;
}

static bool read_value(int part, const char *value, struct rrule *rule, struct failure *failure)
{
    switch (part) {
    case PART_FREQ:
        return read_frequency(value, rule, failure);
    case PART_INTERVAL:
        return read_positive(value, MAX_INTERVAL, &rule->interval, failure);
    case PART_COUNT:
        return read_positive(value, MAX_OCCURRENCES, &rule->count, failure);
    case PART_UNTIL:
        return read_until(value, rule, failure);
    case PART_WKST:
        rule->week_start = text_index(value, weekdays);
        return rule->week_start >= 0 || invalid(failure, "give a day such as MO or SU");
    default:
        return read_list(value, (enum rrule_by)part, &rule->by[part], failure);
    }
}

static bool read_part(const char *text, unsigned *seen, struct rrule *rule, struct failure *failure)
{
    int part = scan_word(&text, parts);
    if (part < 0 || !scan_one_of(&text, "="))
        return invalid(failure, "it is not a part of a rule such as FREQ=WEEKLY;BYDAY=MO,WE");
    if (*seen & 1U << part)
        return invalid(failure, "%s is given twice", parts[part]);
    *seen |= 1U << part;
    return read_value(part, text, rule, failure);
}

static int largest_ordinal(const struct rrule_list *days)
{
    int largest = 0;
    for (int i = 0; i < days->count; i++)
        largest = MAX(largest, ABS(ordinal_of(days->values[i])));
    return largest;
}

/* What RFC 5545 or the hourly limit has against the parts together, or NULL. */
static const char *contradiction(const struct rrule *rule)
{
    const struct rrule_list *by = rule->by;
    int ordinal = largest_ordinal(&by[BY_DAY]);
    if (rule->count && rule->until_form != UNTIL_NONE)
        return "give COUNT or UNTIL, not both";
    if (by[BY_MINUTE].count > 1 || by[BY_SECOND].count > 1)
        return "with several values in BYMINUTE or BYSECOND, it repeats more often than hourly";
    if (ordinal > 0 && rule->frequency < FREQ_MONTHLY)
        return "a numbered BYDAY needs FREQ=MONTHLY or YEARLY";
    if (ordinal > 5 && (rule->frequency == FREQ_MONTHLY || by[BY_MONTH].count))
        return "a BYDAY counts past the five weeks of a month";
    if (by[BY_MONTHDAY].count && rule->frequency == FREQ_WEEKLY)
        return "BYMONTHDAY can't go with FREQ=WEEKLY";
    if (by[BY_WEEKNO].count && (rule->frequency != FREQ_YEARLY || ordinal > 0))
        return "BYWEEKNO needs FREQ=YEARLY, and can't go with a numbered BYDAY";
    return NULL;
}

/* Whether every month or year has the days that BYSETPOS counts to. */
static bool positions_exist(const struct rrule *rule)
{
    const struct rrule_list *positions = &rule->by[BY_SETPOS];
    int months = rule->frequency == FREQ_YEARLY ? rule->by[BY_MONTH].count : 1;
    int days = rule->by[BY_DAY].count * (months ? 4 * months : 52);
    return -positions->values[0] <= days && positions->values[positions->count - 1] <= days;
}

static bool has_week_at_new_year(const struct rrule_list *weeks)
{
    for (int i = 0; i < weeks->count; i++)
        if (ABS(weeks->values[i]) == 1 || ABS(weeks->values[i]) >= 52)
            return true;
    return false;
}

/* What programs read in different ways, or NULL. */
static const char *ambiguity(const struct rrule *rule)
{
    const struct rrule_list *by = rule->by;
    if (by[BY_WEEKNO].count && !by[BY_DAY].count)
        return "BYWEEKNO needs a BYDAY, to say which days of the week";
    if (rule->interval > 1 && has_week_at_new_year(&by[BY_WEEKNO]))
        return "INTERVAL can't go with a BYWEEKNO whose week may be in two years";
    return NULL;
}

/* What libical would expand wrongly, or search for without end, or NULL. */
static const char *unsupported(const struct rrule *rule)
{
    const struct rrule_list *by = rule->by;
    if (by[BY_SETPOS].count &&
        (rule->frequency < FREQ_MONTHLY || !by[BY_DAY].count || by[BY_MONTHDAY].count ||
         by[BY_YEARDAY].count || by[BY_WEEKNO].count || by[BY_HOUR].count > 1))
        return "BYSETPOS is supported only to choose among a BYDAY's days in a month or year";
    if (by[BY_SETPOS].count && !positions_exist(rule))
        return "BYSETPOS counts past the days that BYDAY is sure to give";
    if ((by[BY_MONTHDAY].count || by[BY_SETPOS].count) && largest_ordinal(&by[BY_DAY]) > 0)
        return "a numbered BYDAY is not supported with BYMONTHDAY or BYSETPOS";
    if (by[BY_YEARDAY].count &&
        (rule->frequency != FREQ_YEARLY || by[BY_MONTH].count || by[BY_MONTHDAY].count))
        return "BYYEARDAY is supported only with FREQ=YEARLY, and without BYMONTH or BYMONTHDAY";
    return NULL;
}

bool rrule_parse(const char *text, struct rrule *rule, struct failure *failure)
{
    *rule = (struct rrule){.interval = 1};
    const char *at = text;
    scan_blanks(&at);
    if (g_ascii_strncasecmp(at, "RRULE:", strlen("RRULE:")) == 0)
        at += strlen("RRULE:");
    unsigned seen = 0;
    while (!scan_end(&at)) {
        size_t length = strcspn(at, ";");
        g_autofree char *part = g_strchomp(g_strndup(at, length));
        if (!read_part(part, &seen, rule, failure))
            return failed_in(failure, "%s", quote(part).text);
        at += length;
        scan_one_of(&at, ";");
    }
    if (!(seen & 1U << PART_FREQ))
        return invalid(failure, "%s has no FREQ, as in FREQ=WEEKLY;BYDAY=MO,WE", quote(text).text);
    const char *fault = contradiction(rule);
    if (!fault)
        fault = ambiguity(rule);
    if (!fault)
        fault = unsupported(rule);
    /* It means every month, but libical, and so many calendar programs, would take only one. */
    if (rule->frequency == FREQ_YEARLY && rule->by[BY_MONTHDAY].count && !rule->by[BY_MONTH].count)
        rule->by[BY_MONTH] = (struct rrule_list){12, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}};
    return !fault || invalid(failure, "%s: %s", quote(text).text, fault);
}

static void append_list(GString *text, enum rrule_by by, const struct rrule_list *list)
{
    for (int i = 0; i < list->count; i++) {
        int value = list->values[i];
        if (i == 0)
            g_string_append_printf(text, ";%s=", parts[by]);
        else
            g_string_append_c(text, ',');
        if (by != BY_DAY)
            g_string_append_printf(text, "%d", value);
        else if (ordinal_of(value) != 0)
            g_string_append_printf(text, "%d%s", ordinal_of(value), weekdays[weekday_of(value)]);
        else
            g_string_append(text, weekdays[value]);
    }
}

static void append_until(GString *text, const struct rrule *rule)
{
    static const char *const forms[] = {
        [UNTIL_DATE] = "%Y%m%d", [UNTIL_WALL] = "%Y%m%dT%H%M%S", [UNTIL_UTC] = "%Y%m%dT%H%M%SZ"};
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(rule->until);
    g_autofree char *until = g_date_time_format(time, forms[rule->until_form]);
    g_string_append_printf(text, ";UNTIL=%s", until);
}

char *rrule_text(const struct rrule *rule)
{
    GString *text = g_string_new("FREQ=");
    g_string_append(text, frequencies[rule->frequency]);
    if (rule->interval > 1)
        g_string_append_printf(text, ";INTERVAL=%" PRId64, rule->interval);
    for (enum rrule_by by = 0; by < BY_LISTS; by++)
        append_list(text, by, &rule->by[by]);
    if (rule->week_start != 0)
        g_string_append_printf(text, ";WKST=%s", weekdays[rule->week_start]);
    if (rule->count)
        g_string_append_printf(text, ";COUNT=%" PRId64, rule->count);
    if (rule->until_form != UNTIL_NONE)
        append_until(text, rule);
    return g_string_free(text, FALSE);
}
