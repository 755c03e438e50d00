/* Importing other schedulers' reservations. Each becomes a request in every pool that it touches,
 * and is kept whole or not at all. */
#include "api/import/import.h"
#include "api/import/portions.h"
#include "api/render/reply.h"
#include "formats/maui.h"
#include "formats/scontrol.h"

/* One entry on its way in. */
struct attempt {
    struct import *import;
    const struct entry *entry;
    const char *project;
    json_t *outcome; /* of the last request */
    bool falls_short;
    size_t skipped;
};

static void put_access(json_t *request, const struct entry *entry)
{
    for (int list = 0; list < ACCESS_LISTS; list++) {
        const GPtrArray *names = entry->access[list];
        json_t *items = names->len ? put_list(request, access_keys[list]) : NULL;
        for (guint i = 0; i < names->len; i++)
            append_text(items, names->pdata[i]);
    }
}

static bool ends_too_late(const struct attempt *attempt)
{
    const struct entry *entry = attempt->entry;
    return !entry->rule && import_ends_too_late(attempt->import, entry->start, entry->end);
}

/* All but the pool and the size. */
static json_t *request_for(const struct attempt *attempt)
{
    const struct entry *entry = attempt->entry;
    json_t *request = json_object();
    put_text(request, "name", entry->name);
    put_number(request, "start", entry->start);
    put(request, "end",
        entry->end == NEVER || ends_too_late(attempt) ? json_string("never")
                                                      : json_integer(entry->end));
    put_text(request, "note", entry->note);
    put_text(request, "repeat", entry->rule);
    if (entry->is_outage)
        return request;
    put_text(request, "project", attempt->project);
    if (entry->flexible)
        put_flag(request, "flexible", true);
    if (entry->rule && attempt->import->skip_conflicts)
        put_flag(request, "skip_conflicts", true);
    put_access(request, entry);
    return request;
}

static bool book_portion(struct attempt *attempt, const struct portion *portion, int64_t tasks)
{
    g_autoptr(json_t) request = request_for(attempt);
    portion_put(request, portion, attempt->entry, tasks);
    json_object_clear(attempt->outcome);
    if (!import_request(attempt->import, attempt->entry->is_outage ? "outage" : "reserve", request,
                        attempt->outcome))
        return false;
    for (size_t i = 0; i < count_of(attempt->outcome, "warnings"); i++)
        reading_warn(attempt->import->reading, attempt->entry->origin, "%s",
                     json_string_value(item_of(attempt->outcome, "warnings", i)));
    attempt->falls_short |= json_object_get(attempt->outcome, "conflict") != NULL;
    size_t skipped = json_array_size(json_object_get(attempt->outcome, "skipped"));
    attempt->skipped = MAX(attempt->skipped, skipped);
    return true;
}

/* Fills the portions in order. Without a list of hosts to limit it, the last is asked for all that
 * is left, so that a pool which is too small refuses. */
static bool book_across(struct attempt *attempt, const GArray *portions)
{
    const struct entry *entry = attempt->entry;
    int64_t left = entry->tasks ? entry->tasks : INT64_MAX;
    bool booked = false;
    for (guint i = 0; i < portions->len && left > 0; i++) {
        const struct portion *portion = &g_array_index(portions, struct portion, i);
        int64_t tasks = MIN(left, portion_room(portion, entry));
        if (tasks == 0)
            continue;
        if (entry->tasks && !portion->nodes && i + 1 == portions->len)
            tasks = left;
        if (!book_portion(attempt, portion, tasks))
            return false;
        left -= tasks;
        booked = true;
    }
    return booked || invalid(attempt->import->call->failure,
                             "none of the nodes for %s has the resources of one task",
                             quote(entry->name).text);
}

/* Tasks that could lie in several pools go to the first that has room for them all. */
static bool book_portions(struct attempt *attempt, const GArray *portions)
{
    const struct entry *entry = attempt->entry;
    struct call *call = attempt->import->call;
    size_t mark = ledger_mark(call->ledger);
    FOR_EACH (const struct portion, portion, portions) {
        if (portions->len == 1 || entry->tasks == 0 || portion_room(portion, entry) < entry->tasks)
            continue;
        if (book_portion(attempt, portion, entry->tasks))
            return true;
        if (call->failure->code != FAILURE_REFUSED)
            return false;
        ledger_undo_to(call->ledger, mark);
    }
    if (book_across(attempt, portions))
        return true;
    ledger_undo_to(call->ledger, mark);
    return false;
}

static void note_imported(const struct attempt *attempt)
{
    const struct entry *entry = attempt->entry;
    struct import *import = attempt->import;
    append_id(json_object_get(import->reply, "imported"), attempt->project, entry->name);
    if (ends_too_late(attempt))
        reading_warn(import->reading, entry->origin, ENDS_TOO_LATE);
    if (!entry->is_outage && (entry->access_differs || !entry_has_access_list(entry))) {
        g_autofree char *who = entry_access_text(entry);
        reading_warn(import->reading, entry->origin,
                     "who may enter %s is not as in the file: here it is open to %s",
                     quote(entry->name).text, who);
    }
    if (attempt->falls_short)
        reading_warn(import->reading, entry->origin,
                     "it is recorded, although it leaves its pool short");
    if (attempt->skipped > 0)
        reading_warn(import->reading, entry->origin, "%s skips %s for lack of room",
                     quote(entry->name).text,
                     counted((int64_t)attempt->skipped, "occurrence").text);
}

static bool admit_entry(struct attempt *attempt, GHashTable *node_pools)
{
    const struct entry *entry = attempt->entry;
    struct import *import = attempt->import;
    struct failure *failure = import->call->failure;
    g_autoptr(GArray) portions = portions_of_entry(import, entry, node_pools);
    if (!portions)
        return failed_at(failure, entry->hosts_origin);
    portions_compare(import, portions, entry);
    if (book_portions(attempt, portions)) {
        FOR_EACH (const struct portion, portion, portions)
            import_keep_movable(import, attempt->outcome, portion->pool->row.name, false);
        note_imported(attempt);
        return true;
    }
    if (failure->code != FAILURE_REFUSED)
        return failed_at(failure, entry->origin);
    import_note_refusal(import, attempt->project, entry->name, entry->origin.line,
                        attempt->outcome);
    return true;
}

static bool check_decoded(const struct entry *entry, struct failure *failure)
{
    bool ok = text_check_decoded(entry->name, failure) &&
              text_check_decoded(entry_project(entry), failure);
    for (int list = 0; list < ACCESS_LISTS; list++)
        for (guint i = 0; ok && i < entry->access[list]->len; i++)
            ok = text_check_decoded(entry->access[list]->pdata[i], failure);
    return ok || failed_at(failure, entry->origin);
}

static bool add_entry(struct import *import, const struct entry *entry, GHashTable *node_pools)
{
    struct call *call = import->call;
    const char *project = entry->is_outage ? SITE_PROJECT : entry_project(entry);
    if (!entry->rule && entry->end <= call->moment.now) {
        reading_warn(import->reading, entry->origin, "it is in the past, and is left out");
        return true;
    }
    if (!check_decoded(entry, call->failure))
        return false;
    g_autoptr(GArray) namesakes = ledger_find(call->ledger, project, entry->name, call->failure);
    if (!namesakes)
        return false;
    if (namesakes->len > 0) {
        reading_warn(import->reading, entry->origin, "'%s/%s' already exists, and stays as it is",
                     project, entry->name);
        return true;
    }
    g_autoptr(json_t) outcome = json_object();
    struct attempt attempt = {
        .import = import, .entry = entry, .project = project, .outcome = outcome};
    return admit_entry(&attempt, node_pools);
}

/* Outages go last: they are never refused, and would shut out the reservations that they overlap.
 */
static bool add_entries(struct import *import, const GPtrArray *entries)
{
    g_autoptr(GHashTable) node_pools = import_node_pools(import);
    for (int outages = 0; outages <= 1; outages++) {
        for (guint i = 0; i < entries->len; i++) {
            const struct entry *entry = entries->pdata[i];
            if (entry->is_outage == outages && !add_entry(import, entry, node_pools))
                return false;
        }
    }
    return true;
}

bool import_scontrol(struct import *import, const char *text)
{
    const struct call *call = import->call;
    g_autoptr(GPtrArray) entries =
        scontrol_read(text, call->moment.zone, import->reading, call->failure);
    return entries && add_entries(import, entries);
}

bool import_maui(struct import *import, const char *text)
{
    const struct call *call = import->call;
    g_autoptr(GPtrArray) entries =
        maui_read(text, call->moment.now, call->moment.zone, import->reading, call->failure);
    return entries && add_entries(import, entries);
}
