/* A refusal, with each offer as the user's own command with one thing changed. */
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/instant.h"
#include "base/json.h"
#include "base/ranges.h"
#include "cli/ask.h"
#include "cli/views/details.h"
#include "cli/views/series.h"
#include "cli/views/view.h"

enum {
    LONGEST_ATOMIC_SHOWN = 2000 /* bytes of JSON */
};

/* What an offer does to the request. Both lists end with NULL. */
struct option_edit {
    const char *const *dropped;
    const char *const *added; /* a field's name and then its value, which for a flag is "" */
    bool of_times;            /* in an atomic, it is for all the requests that the offers cover */
};

struct refusal_view {
    const struct view *view;
    const json_t *reply, *offers, *asked;
    const json_t *request; /* the one that was refused, which may be inside an atomic */
    json_t *present;       /* what it would change, if that is only a size and times; or NULL */
    int printed;
};

static bool is_op(const json_t *request, const char *op)
{
    return has_text(request, "op", op);
}

static bool has_any(const json_t *request, const char *const *names)
{
    while (*names && !json_object_get(request, *names))
        names++;
    return *names != NULL;
}

static void append_option(GString *line, const char *name, const char *value)
{
    g_string_append_printf(line, " --%s", option_name(name).text);
    size_t blank = line->len;
    if (value)
        append_word(line, value);
    if (value && g_str_has_prefix(value, "--"))
        line->str[blank] = '=';
}

/* A key stands for the refused request, so it can't go with another. */
static void append_options(GString *line, const struct invocation *invocation,
                           const char *const *dropped)
{
    FOR_EACH (const struct option_given, option, invocation->options)
        if (!g_str_equal(option->name, "key") && !g_strv_contains(dropped, option->name))
            append_option(line, option->name, option->value);
}

static void print_command(const struct invocation *invocation, struct option_edit edit)
{
    g_autoptr(GString) line = g_string_new(" ");
    g_autoptr(GString) dashed = g_string_new(NULL);
    append_word(line, invocation->program);
    for (char **word = (char **)invocation->words->pdata; *word; word++)
        append_word(**word == '-' || dashed->len ? dashed : line, *word);
    append_options(line, invocation, edit.dropped);
    for (const char *const *added = edit.added; *added; added += 2)
        append_option(line, added[0], *added[1] ? added[1] : NULL);
    say("%s%s%s", line->str, dashed->len ? " --" : "", dashed->str);
}

static void amend(json_t *request, struct option_edit edit)
{
    for (const char *const *name = edit.dropped; *name; name++)
        json_object_del(request, *name);
    for (const char *const *added = edit.added; *added; added += 2)
        put(request, added[0], *added[1] ? json_string(added[1]) : json_true());
}

/* The indexes of the atomic's requests that the edit is for. The caller owns the list. */
static json_t *covered_by(const struct refusal_view *refusal, struct option_edit edit)
{
    json_t *covers = json_object_get(refusal->offers, "covers");
    return covers && edit.of_times ? json_incref(covers)
                                   : json_pack("[O]", json_object_get(refusal->reply, "index"));
}

/* A copy of the whole request, as the offer would have it. */
static json_t *amended(const struct refusal_view *refusal, struct option_edit edit)
{
    json_t *request = json_deep_copy(refusal->view->request);
    json_object_del(request, "key");
    if (!is_op(request, "atomic")) {
        amend(request, edit);
        return request;
    }
    g_autoptr(json_t) covered = covered_by(refusal, edit);
    for (size_t i = 0; i < json_array_size(covered); i++) {
        size_t index = (size_t)json_integer_value(json_array_get(covered, i));
        amend((json_t *)item_of(request, "requests", index), edit);
    }
    return request;
}

/* ", in requests 1, 2", counting from 1 as messages do. */
static char *covered_text(const struct refusal_view *refusal, struct option_edit edit)
{
    g_autoptr(json_t) covered = covered_by(refusal, edit);
    GString *text = g_string_new(json_array_size(covered) > 1 ? ", in requests" : ", in request");
    for (size_t i = 0; i < json_array_size(covered); i++)
        g_string_append_printf(text, "%s %lld", i ? "," : "",
                               json_integer_value(json_array_get(covered, i)) + 1);
    return g_string_free(text, FALSE);
}

/* The requests may have come from a file, so they are written out, unless that is too long. */
static void print_atomic(const struct refusal_view *refusal, const char *meaning,
                         struct option_edit edit)
{
    g_autoptr(json_t) request = amended(refusal, edit);
    g_autofree char *covered = covered_text(refusal, edit);
    char *requests = json_dumps(json_object_get(request, "requests"), JSON_COMPACT);
    bool shown = requests && strlen(requests) <= LONGEST_ATOMIC_SHOWN;
    say("%s%s%s", meaning, covered, shown ? ":" : ".");
    if (shown) {
        g_autoptr(GString) line = g_string_new(" ");
        append_word(line, refusal->view->invocation->program);
        append_word(line, "atomic");
        append_word(line, requests);
        append_options(line, refusal->view->invocation, WORDS("requests", "request"));
        say("%s", line->str);
    }
    free(requests);
}

/* The first field that an offer adds is named as the offer is, unless it is a size. */
static bool needs_approval(const struct refusal_view *refusal, struct option_edit edit)
{
    const char *name = edit.added[0];
    if (!json_object_get(refusal->offers, name))
        name = "size";
    for (size_t i = 0; i < count_of(refusal->offers, "need_approval"); i++)
        if (g_str_equal(json_string_value(item_of(refusal->offers, "need_approval", i)), name))
            return true;
    return false;
}

/* `meaning` starts in lower case. */
static void print_offer(struct refusal_view *refusal, struct short_text meaning,
                        struct option_edit edit)
{
    if (needs_approval(refusal, edit))
        meaning = short_text_of("%s, which would wait for an admin's approval", meaning.text);
    if (refusal->printed++ == 0) {
        blank_line();
        *meaning.text = g_ascii_toupper(*meaning.text);
    } else {
        meaning = short_text_of("Or %s", meaning.text);
    }
    if (is_op(refusal->view->request, "atomic")) {
        print_atomic(refusal, meaning.text, edit);
        return;
    }
    say("%s:", meaning.text);
    print_command(refusal->view->invocation, edit);
}

static json_t *present_pool(const struct view *view)
{
    g_autoptr(json_t) list = ask_aside(view->invocation, json_pack("{ss}", "op", "pool.list"));
    for (size_t i = 0; i < count_of(list, "pools"); i++)
        if (g_str_equal(text_of(item_of(list, "pools", i), "pool"), text_of(view->request, "pool")))
            return json_incref((json_t *)item_of(list, "pools", i));
    return NULL;
}

static json_t *present_state(const struct view *view)
{
    const json_t *request = view->request;
    if (is_op(request, "pool.set") &&
        !has_any(request, WORDS("headroom", "advisory", "until_released")))
        return present_pool(view);
    if (!is_op(request, "update") ||
        has_any(request,
                WORDS("on", "per_node", "add", "remove", "repeat", "users", "groups", "accounts")))
        return NULL;
    g_autoptr(json_t) promise = ask_aside(
        view->invocation, json_pack("{ss ss ss* si}", "op", "show", "id", text_of(request, "id"),
                                    "pool", text_of(request, "pool"), "duration", 1));
    if (!promise || !text_of(promise, "repeat"))
        return g_steal_pointer(&promise);
    if (has_any(request, WORDS("start", "end", "duration")))
        return NULL;
    return occurrence_asked(request) ? ask_occurrence(view, promise, occurrence_asked(request))
                                     : g_steal_pointer(&promise);
}

static bool has_times(const json_t *promise, int64_t start, int64_t end)
{
    for (size_t i = 0; i < count_of(promise, "parts"); i++)
        if (!has_times(item_of(promise, "parts", i), start, end))
            return false;
    return time_of(promise, "start") == start && time_of(promise, "end") == end;
}

/* A pool or an occurrence is known here only when its size is all that is to change. */
static bool changes_nothing(const struct refusal_view *refusal, int64_t size, int64_t start,
                            int64_t end)
{
    const json_t *present = refusal->present;
    bool resizes = count_of(present, "parts") == 0 && size != size_of(present);
    return present && !resizes && (!text_of(present, "id") || has_times(present, start, end));
}

static void offer_size(struct refusal_view *refusal)
{
    const json_t *asked = refusal->asked;
    int64_t size = number_of(refusal->offers, "size");
    if (changes_nothing(refusal, size, time_of(asked, "start"), time_of(asked, "end")))
        return;
    const char *unit = has_any(refusal->request, WORDS("slots")) && has_text(asked, "unit", "gpus")
                           ? "slot"
                           : unit_word(asked);
    struct short_text field = has_any(refusal->request, WORDS("slots", "slot"))
                                  ? short_text_of("slots")
                                  : short_text_of("%ss", unit);
    bool in_gpus =
        has_text(asked, "unit", "gpus") && !has_any(refusal->request, WORDS("slots", "nodes"));
    const char *on = text_of(refusal->request, "on");
    print_offer(refusal,
                short_text_of("make it %s%s%s", counted(size, unit).text, on ? " of " : "",
                              hosts_cell(on, HOSTS_IN_CELL).text),
                (struct option_edit){
                    in_gpus ? WORDS("gpus") : WORDS("nodes", "cores", "slots"),
                    WORDS(in_gpus ? "gpus" : field.text, number_cell(refusal->offers, "size").text),
                    false});
}

/* A request inside an atomic may have a zone of its own. */
static struct short_text offered_time(const struct refusal_view *refusal, const char *key)
{
    if (is_op(refusal->view->request, "atomic"))
        return instant_utc(time_of(refusal->offers, key));
    return time_cell(refusal->view, refusal->offers, key);
}

static void offer_end(struct refusal_view *refusal)
{
    if (!changes_nothing(refusal, size_of(refusal->asked), time_of(refusal->asked, "start"),
                         time_of(refusal->offers, "end")))
        print_offer(refusal,
                    short_text_of("end on %s", spoken(refusal->view, refusal->offers, "end").text),
                    (struct option_edit){is_op(refusal->request, "update")
                                             ? WORDS("end", "duration")
                                             : WORDS("end", "duration", "asap"),
                                         WORDS("end", offered_time(refusal, "end").text), true});
}

static void offer_start(struct refusal_view *refusal)
{
    const json_t *asked = refusal->asked;
    int64_t time = time_of(refusal->offers, "start");
    int64_t length = length_between(time_of(asked, "start"), time_of(asked, "end"));
    if (changes_nothing(refusal, size_of(asked), time, instant_after(time, length)))
        return;
    struct short_text meaning =
        short_text_of("start on %s", spoken(refusal->view, refusal->offers, "start").text);
    struct short_text start = offered_time(refusal, "start");
    if (length == NEVER || invocation_value(refusal->view->invocation, "duration"))
        print_offer(refusal, meaning,
                    (struct option_edit){WORDS("start"), WORDS("start", start.text), true});
    else
        print_offer(refusal, meaning,
                    (struct option_edit){
                        WORDS("start", "end"),
                        WORDS("start", start.text, "duration", duration_text(length).text), true});
}

/* Standard input is used up, so what --stages read from it has to be written out. NULL if it read
 * nothing there. The caller frees it with free(). */
static char *piped_stages(const struct view *view)
{
    if (g_strcmp0(invocation_value(view->invocation, "stages"), "-") != 0)
        return NULL;
    g_autoptr(json_t) whole = json_pack("{sO}", "stages", json_object_get(view->request, "stages"));
    for (const struct field *field = view->invocation->command->fields; field->name; field++)
        if (json_object_get(view->request, field->name) &&
            !invocation_value(view->invocation, field->name))
            json_object_set(whole, field->name, json_object_get(view->request, field->name));
    return json_dumps(whole, JSON_COMPACT);
}

static void offer_deadline(struct refusal_view *refusal)
{
    const struct view *view = refusal->view;
    int64_t time = time_of(refusal->offers, "deadline");
    struct short_text meaning =
        short_text_of("make the deadline %s", instant_spoken(time, view->zone).text);
    struct short_text deadline =
        is_op(view->request, "atomic") ? instant_utc(time) : instant_local(time, view->zone);
    char *stages = piped_stages(view);
    print_offer(refusal, meaning,
                (struct option_edit){
                    WORDS("deadline", stages ? "stages" : NULL),
                    WORDS("deadline", deadline.text, stages ? "stages" : NULL, stages), false});
    free(stages);
}

static void offer_reservation(struct refusal_view *refusal)
{
    const char *id = text_of(refusal->offers, "reservation");
    print_offer(refusal, short_text_of("put it in the reservation %s", id),
                (struct option_edit){WORDS("reservation"), WORDS("reservation", id), false});
}

static void offer_qos(struct refusal_view *refusal)
{
    const char *qos = text_of(refusal->offers, "qos");
    print_offer(refusal, short_text_of("give it the QoS %s", qos),
                (struct option_edit){WORDS("qos"), WORDS("qos", qos), false});
}

static void offer_skipping(struct refusal_view *refusal)
{
    print_offer(refusal,
                short_text_of("skip what doesn't fit, leaving out %s",
                              counted(number_of(refusal->offers, "skips"), "occurrence").text),
                (struct option_edit){WORDS("skip_conflicts"), WORDS("skip_conflicts", ""), false});
}

static void offer_first_available(struct refusal_view *refusal)
{
    print_offer(
        refusal,
        short_text_of("take %ss as they free up, and have all by %s", unit_word(refusal->asked),
                      spoken(refusal->view, refusal->offers, "full_at").text),
        (struct option_edit){WORDS("first_available"), WORDS("first_available", ""), false});
}

static void offer_flag(struct refusal_view *refusal, const char *flag, struct short_text meaning)
{
    if (flag_of(refusal->offers, flag))
        print_offer(refusal, meaning, (struct option_edit){WORDS(flag), WORDS(flag, ""), false});
}

static void offer_turns(struct refusal_view *refusal)
{
    offer_flag(refusal, "asap",
               short_text_of("start as soon as possible, which is then at the latest"));
    offer_flag(refusal, "waitlist", short_text_of("wait for room to be freed"));
    offer_flag(refusal, "preemptible", short_text_of("borrow what is idle, until it is needed"));
}

static void say_refusal(const struct view *view, const json_t *reply)
{
    const json_t *offers = json_object_get(reply, "offers");
    const json_t *inner = item_of(view->request, "requests", (size_t)number_of(reply, "index"));
    g_autoptr(json_t) present = present_state(view);
    struct refusal_view refusal = {
        view,    reply, offers, json_object_get(reply, "asked"), inner ? inner : view->request,
        present, 0};
    announce(TONE_BAD, "Refused:", "%s.", text_of(reply, "message"));
    if (!offers)
        return;
    if (has_text(reply, "reason", "headroom"))
        say("An admin could grant it.");
    /* What would be granted in its place is for the project to ask. */
    if (is_op(refusal.request, "approve"))
        return;
    if (text_of(offers, "qos"))
        offer_qos(&refusal);
    if (text_of(offers, "reservation"))
        offer_reservation(&refusal);
    if (json_is_integer(json_object_get(offers, "size")))
        offer_size(&refusal);
    if (text_of(offers, "end"))
        offer_end(&refusal);
    if (text_of(offers, "start"))
        offer_start(&refusal);
    if (text_of(offers, "deadline"))
        offer_deadline(&refusal);
    if (flag_of(offers, "skip_conflicts"))
        offer_skipping(&refusal);
    if (flag_of(offers, "first_available"))
        offer_first_available(&refusal);
    offer_turns(&refusal);
}

void view_refusal(const struct view *view, const json_t *reply)
{
    if (count_of(reply, "alternatives") == 0 || is_op(view->request, "atomic")) {
        say_refusal(view, reply);
        return;
    }
    for (size_t i = 0; i < count_of(reply, "alternatives"); i++) {
        if (i > 0)
            blank_line();
        say_refusal(view, item_of(reply, "alternatives", i));
    }
}
