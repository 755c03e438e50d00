#include "cli/views/wording.h"

#include <inttypes.h>
#include <string.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/size.h"
#include "model/shape.h"

enum {
    MOST_JOINED = 8
};

bool has_text(const json_t *object, const char *key, const char *text)
{
    return g_strcmp0(text_of(object, key), text) == 0;
}

struct short_text number_cell(const json_t *object, const char *key)
{
    return short_text_of("%" PRId64, number_of(object, key));
}

struct short_text time_cell(const struct view *view, const json_t *object, const char *key)
{
    return instant_local(time_of(object, key), view->zone);
}

const char *unit_word(const json_t *object)
{
    if (has_text(object, "unit", "slots"))
        return "slot";
    if (has_text(object, "unit", "gpus"))
        return "GPU";
    return has_text(object, "unit", "cores") ? "core" : "node";
}

int64_t size_of(const json_t *object)
{
    if (has_text(object, "unit", "gpus"))
        return number_of(object, "gpus");
    return number_of(object, json_object_get(object, "slots") ? "slots" : "nodes");
}

struct short_text amount_of(const json_t *object, const char *key)
{
    if (has_text(object, "unit", "memory"))
        return amount_text(RESOURCE_MEMORY, number_of(object, key));
    return counted(number_of(object, key), unit_word(object));
}

struct short_text shape_text(const json_t *shape)
{
    const char *memory = text_of(shape, "memory");
    int64_t gpus = number_of(shape, "gpus");
    const char *model = text_of(shape, "gpu_model");
    struct short_text gpu = short_text_of("%s%sGPU", model ? model : "", model ? " " : "");
    return short_text_of("%s%s%s%s%s", counted(number_of(shape, "cores"), "core").text,
                         memory ? ", " : "", memory ? memory : "", gpus ? ", " : "",
                         gpus ? counted(gpus, gpu.text).text : "");
}

struct short_text size_text(const json_t *object)
{
    return counted(size_of(object), unit_word(object));
}

/* What comes with so many GPUs, unless that is only the core that each has for form's sake. */
static struct short_text beside_gpus(const json_t *object)
{
    int64_t cores = number_of(object, "cores");
    int64_t mebibytes = 0;
    const char *memory = text_of(json_object_get(object, "slot"), "memory");
    if (memory && memory_parse(memory, &mebibytes, &(struct failure){0}))
        return short_text_of(" (with %s and %s)", counted(cores, "core").text,
                             memory_text(mebibytes * number_of(object, "slots")).text);
    return cores == 0 || cores == number_of(object, "gpus")
               ? (struct short_text){0}
               : short_text_of(" (with %s)", counted(cores, "core").text);
}

struct short_text size_in_full(const json_t *object)
{
    if (has_text(object, "unit", "gpus"))
        return short_text_of("%s%s", size_text(object).text, beside_gpus(object).text);
    if (!g_str_equal(unit_word(object), "slot"))
        return size_text(object);
    return short_text_of("%s (%s%s)", size_text(object).text, size_of(object) == 1 ? "" : "each ",
                         shape_text(json_object_get(object, "slot")).text);
}

bool has_parts(const json_t *object, const char *key)
{
    for (size_t i = 0; i < count_of(object, key); i++)
        if (text_of(item_of(object, key, i), "unit"))
            return true;
    return false;
}

/* It is cut after a comma if it can be, so that no number is shown in part. */
struct short_text hosts_cell(const char *hosts, size_t most)
{
    if (!hosts || strlen(hosts) <= most)
        return short_text_of("%s", hosts ? hosts : "");
    size_t room = most - strlen("...");
    const char *comma = g_strrstr_len(hosts, (gssize)room, ",");
    return short_text_of("%.*s...", (int)(comma ? (size_t)(comma + 1 - hosts) : room), hosts);
}

struct short_text spoken(const struct view *view, const json_t *object, const char *key)
{
    return instant_spoken(time_of(object, key), view->zone);
}

struct short_text span_of(const struct view *view, const json_t *object)
{
    int64_t length = length_between(time_of(object, "start"), time_of(object, "end"));
    if (length == NEVER)
        return short_text_of("from %s, with no end", spoken(view, object, "start").text);
    if (length < 0)
        return short_text_of("due to end on %s", spoken(view, object, "end").text);
    return short_text_of("from %s until %s (%s)", spoken(view, object, "start").text,
                         spoken(view, object, "end").text, duration_text(length).text);
}

char *joined_up_to(const json_t *object, const char *key, size_t most)
{
    GString *text = g_string_new(NULL);
    size_t shown = MIN(count_of(object, key), most);
    for (size_t i = 0; i < shown; i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "",
                               json_string_value(item_of(object, key, i)));
    int64_t more = (int64_t)(count_of(object, key) - shown) + number_of(object, "more");
    if (more > 0)
        g_string_append_printf(text, " and %" PRId64 " more", more);
    return g_string_free(text, FALSE);
}

char *joined(const json_t *object, const char *key)
{
    return joined_up_to(object, key, MOST_JOINED);
}

void append_word(GString *line, const char *typed)
{
    g_autofree char *word = text_without_password(typed);
    const char *plain = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-+=/.,:@%";
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append_printf(line, " %s", *word && !word[strspn(word, plain)] ? word : quoted);
}

char *command_for(const struct view *view, const char *name, const char *argument)
{
    g_autoptr(GString) line = g_string_new(NULL);
    append_word(line, view->invocation->program);
    g_string_append_printf(line, " %s", name);
    const char *place = invocation_value(view->invocation, "server") ? "server" : "db";
    if (invocation_value(view->invocation, place)) {
        append_word(line, short_text_of("--%s", place).text);
        append_word(line, invocation_value(view->invocation, place));
    }
    if (*argument == '-')
        append_word(line, "--");
    append_word(line, argument);
    return g_strdup(line->str + 1);
}

void say_conflict(const struct view *view, enum tone tone, const char *lead, const char *verb,
                  const json_t *reply)
{
    const json_t *conflict = json_object_get(reply, "conflict");
    if (!json_is_object(conflict))
        return;
    const char *pool = text_of(conflict, "pool");
    g_autofree char *with = joined(conflict, "with");
    const char *resource = text_of(conflict, "resource");
    const char *unit = text_of(conflict, "unit");
    bool is_other = resource && g_strcmp0(resource, unit) != 0;
    const char *lacking = g_strcmp0(resource, "gpus") == 0 ? "GPUs" : resource;
    announce(tone, lead, "%s %s %s short%s on %s%s%s.", pool ? pool : text_of(reply, "pool"), verb,
             amount_of(conflict, "short_by").text,
             is_other ? short_text_of(", for want of %s,", lacking).text : "",
             spoken(view, conflict, "at").text, *with ? ", beside " : "", with);
}

void say_zone(const struct view *view)
{
    const char *name = g_time_zone_get_identifier(view->zone);
    say("Times are in %s.", *name == '/' || *name == ':' ? "local time" : name);
}
