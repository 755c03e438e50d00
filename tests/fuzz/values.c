/* Targets for single values. What is read must be within its bounds, and print as text that reads
 * back the same. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/hostlist.h"
#include "base/instant.h"
#include "base/recurrence.h"
#include "base/size.h"
#include "base/when.h"
#include "base/zone.h"
#include "follow/kubernetes/quantity.h"
#include "fuzz.h"
#include "server/delivery/message.h"
#include "store/packing.h"

static void round_trip(const char *text, bool (*parse)(const char *, int64_t *, struct failure *),
                       struct short_text (*print)(int64_t), int64_t most)
{
    struct failure failure = {0};
    int64_t value = 0;
    int64_t again = 0;
    if (!accepted(parse(text, &value, &failure), &failure))
        return;
    REQUIRE(value >= 0 && value <= most);
    REQUIRE(parse(print(value).text, &again, &failure) && again == value);
}

static void fuzz_duration(const struct input *input)
{
    round_trip(input->text, duration_parse, duration_text, MAX_TIME);
}

static void fuzz_size(const struct input *input)
{
    struct failure failure = {0};
    round_trip(input->text, memory_parse, memory_text, MAX_MEBIBYTES);
    round_trip(input->text, decimal_parse, decimal_text, (MAX_DECIMAL + 1) * MILLION);
    accepted(count_parse(input->text, &(int64_t){0}, &failure), &failure);
}

/* By Kubernetes' own grammar, or -1 if it is not of that. */
static long double quantity_by_definition(const char *text)
{
    static const char prefixes[] = "num kMGTPE";
    g_auto(GStrv) parts = g_regex_split_simple(
        "\\A(\\+?(?:\\d+\\.?\\d*|\\.\\d+))([eE][-+]?\\d{1,3}|[numkMGTPE]|[KMGTPE]i|)\\z", text,
        G_REGEX_RAW, 0);
    if (g_strv_length(parts) < 3)
        return -1;
    const char *suffix = parts[2];
    if (!*suffix || (suffix[1] && suffix[1] != 'i'))
        return strtold(text, NULL);
    long power = strchr(prefixes, *suffix == 'K' ? 'k' : *suffix) - prefixes - 3;
    return strtold(parts[1], NULL) * powl(suffix[1] ? 1024 : 1000, (long double)power);
}

static void check_rounded_up(int64_t read, long double exact)
{
    long double most = 0x1p50L;
    long double capped = MIN(exact, most);
    REQUIRE(read >= 0 && read <= most);
    REQUIRE(exact < 0 || (read >= capped * (1 - 1e-17L) && read - 1 <= capped * (1 + 1e-17L)));
}

static void fuzz_quantity(const struct input *input)
{
    long double exact = quantity_by_definition(input->text);
    check_rounded_up(quantity_in_units(input->text), exact);
    check_rounded_up(quantity_in_thousandths(input->text), 1000 * exact);
}

static void fuzz_time(const struct input *input)
{
    struct failure failure = {0};
    int64_t time = 0;
    int64_t again = 0;
    if (!accepted(when_parse(input->text, NOW, input->zone, &time, &failure), &failure))
        return;
    REQUIRE(time == NEVER || (time >= 0 && time <= MAX_TIME));
    REQUIRE(when_parse(instant_utc(time).text, 0, input->zone, &again, &failure) && again == time);
    REQUIRE(when_parse(instant_local(time, input->zone).text, 0, input->zone, &again, &failure) &&
            again == time);
}

static void fuzz_zone(const struct input *input)
{
    struct failure failure = {0};
    g_autoptr(GTimeZone) zone = zone_load(input->text, &failure);
    int64_t again = 0;
    if (!accepted(zone != NULL, &failure))
        return;
    REQUIRE(ABS(zone_offset(zone, NOW)) <= DAY);
    REQUIRE(when_parse(instant_local(NOW, zone).text, 0, zone, &again, &failure) && again == NOW);
}

static void fuzz_hostlist(const struct input *input)
{
    struct failure failure = {0};
    g_autoptr(GPtrArray) names = hostlist_expand(input->text, &failure);
    if (!accepted(names != NULL, &failure))
        return;
    REQUIRE(names->len > 0 && names->len <= MAX_NAMED_NODES);
    g_ptr_array_set_size(names, (int)MIN(names->len, 200));
    g_autofree char *text = hostlist_compress((const char *const *)names->pdata, names->len);
    g_autoptr(GPtrArray) again = hostlist_expand(text, &failure);
    REQUIRE(again && again->len == names->len);
    for (guint i = 0; i < names->len; i++)
        REQUIRE(g_str_equal(names->pdata[i], again->pdata[i]));
    hostlist_sort(names);
    for (guint i = 1; i < names->len; i++)
        REQUIRE(hostlist_compare(names->pdata[0], names->pdata[i]) <= 0);
}

static void fuzz_ranges(const struct input *input)
{
    g_autoptr(GArray) set = ranges_parse(input->text, MAX_PER_NODE);
    if (!set)
        return;
    g_autofree char *text = ranges_text(set);
    g_autoptr(GArray) again = ranges_parse(text, MAX_PER_NODE);
    REQUIRE(again && ranges_equal(set, again) && ranges_total(set) <= MAX_PER_NODE + 1);
}

static void fuzz_rule(const struct input *input)
{
    struct failure failure = {0};
    g_autofree char *rule = recurrence_clean(input->text, &failure);
    if (!accepted(rule != NULL, &failure))
        return;
    g_autofree char *again = recurrence_clean(rule, &failure);
    REQUIRE(g_strcmp0(rule, again) == 0);
    struct recurrence series = {rule, input->zone, NOW + 150 * MINUTE, HOUR, input->size % 2};
    int64_t until = NOW + 40 * DAY;
    g_autoptr(GArray) found = recurrence_expand(&series, NOW, until, &(bool){false}, &failure);
    accepted(found != NULL, &failure);
    int64_t previous_end = NOW;
    FOR_EACH (const struct interval, occurrence, found) {
        REQUIRE(previous_end <= occurrence->start && occurrence->start < occurrence->end &&
                occurrence->start <= until);
        previous_end = occurrence->end;
    }
}

static bool is_safe_to_show(const char *text)
{
    for (const char *at = text; *at; at++)
        if (g_ascii_iscntrl(*at))
            return false;
    return g_utf8_validate(text, -1, NULL);
}

/* No text may add a header to a mail, or a mention or link to a chat. */
static void check_messages(const char *text)
{
    struct failure failure = {0};
    bool is_address = accepted(text_check_mail_address(text, &failure), &failure);
    g_autoptr(json_t) delivery =
        json_pack("{ss ss s[{ss ss ss}]}", "subscription", "1", "email", is_address ? text : "a@b",
                  "notices", "id", text, "event", "ending", "message", text);
    if (!delivery)
        return;
    g_autofree char *mail = message_for_mail(delivery, "c@d", NOW);
    REQUIRE(g_regex_match_simple("\\A([A-Z][-A-Za-z]+:( [ -~]*\r\n)+){9}\r\n", mail, 0, 0));
    g_autofree char *post = message_for_webhook(delivery);
    g_autoptr(json_t) body = json_loads(post, 0, NULL);
    REQUIRE(!g_regex_match_simple("[<>]|@[A-Za-z]|://", text_of(body, "text"), 0, 0));
}

static void fuzz_text(const struct input *input)
{
    struct failure failure = {0};
    g_autofree char *shown = text_printable(input->text);
    REQUIRE(is_safe_to_show(shown) && is_safe_to_show(quote(input->text).text));
    REQUIRE(!accepted(text_check_name(input->text, &failure), &failure) ||
            g_str_equal(shown, input->text));
    accepted(store_check_location(input->text, &failure), &failure);
    check_messages(input->text);
    struct guess guess = {.typed = input->text};
    guess_offer(&guess, "reservation");
}

static void fuzz_blob(const struct input *input)
{
    for (guint columns = 1; columns <= sizeof(struct stage) / sizeof(int64_t); columns++) {
        g_autoptr(GArray) table = g_array_new(FALSE, FALSE, columns * sizeof(int64_t));
        g_autoptr(GArray) again = g_array_new(FALSE, FALSE, columns * sizeof(int64_t));
        g_autofree uint8_t *blob = g_memdup2(input->text, input->size);
        if (!table_unpack(table, blob, input->size))
            continue;
        struct sql_value packed = table_pack(table);
        size_t bytes = (size_t)table->len * g_array_get_element_size(table);
        REQUIRE(packed.size <= input->size && table_unpack(again, packed.blob, packed.size));
        REQUIRE(again->len == table->len &&
                (bytes == 0 || memcmp(table->data, again->data, bytes) == 0));
        g_free((void *)packed.blob);
    }
}

const struct target value_targets[] = {
    {"duration", .run = fuzz_duration},
    {"size", .run = fuzz_size},
    {"time", .run = fuzz_time},
    {"zone", .run = fuzz_zone},
    {"hostlist", .run = fuzz_hostlist},
    {"ranges", .run = fuzz_ranges},
    {"rule", .run = fuzz_rule},
    {"text", .run = fuzz_text},
    {"blob", .run = fuzz_blob},
    {"quantity", .run = fuzz_quantity},
    {0},
};
