/* `check`: from the caller's changes to the engine's edits. */
#include "plan/check.h"

#include "service/admission.h"
#include "service/handlers.h"
#include "service/reply.h"
#include "service/shortage.h"

/* A slash keeps these from every real project. With one for each kind, changes that name no
 * project don't offset each other. */
static const char *const nobody[] = {
    [KIND_LEASE] = "/lease", [KIND_RESERVATION] = "/reservation", [KIND_OUTAGE] = SITE_PROJECT};

struct supposition {
    struct pool *pool;
    GArray *edits;
    GHashTable *positions; /* for each id that has an edit, its index */
    GHashTable *replaced;  /* a set of promises */
};

static enum kind kind_of_new(const struct args *change)
{
    if (change->kind.given)
        return (enum kind)change->kind.value;
    return change->name ? KIND_LEASE : KIND_RESERVATION;
}

/* The edit that a change goes on from: an earlier one of the same id, or else a fresh one, which
 * starts as the unfinished promise of that id or with no nodes. */
static struct edit *edit_for(struct supposition *supposition, const char *project, const char *name)
{
    struct edit edit = {.project = project};
    if (name) {
        char *id = g_strconcat(project, "/", name, NULL);
        guint *position = g_hash_table_lookup(supposition->positions, id);
        if (position) {
            g_free(id);
            return &g_array_index(supposition->edits, struct edit, *position);
        }
        g_hash_table_insert(supposition->positions, id,
                            g_memdup2(&supposition->edits->len, sizeof(guint)));
        edit.replaces = calendar_find(supposition->pool->calendar, project, name);
    }
    if (edit.replaces) {
        edit.terms = edit.replaces->terms;
        g_hash_table_add(supposition->replaced, (void *)edit.replaces);
    }
    g_array_append_val(supposition->edits, edit);
    return &g_array_index(supposition->edits, struct edit, supposition->edits->len - 1);
}

static bool apply_change(struct call *call, const struct args *change, struct terms *terms)
{
    if (change->nodes.given && change->nodes.value == 0) {
        terms->nodes = 0;
        return true;
    }
    if (terms->nodes > 0) {
        if (change->kind.given && change->kind.value != terms->kind)
            return invalid(call->failure, "kind: '%s' is a name in use by a promise of kind %s",
                           change->name, kind_names[terms->kind]);
        return call_edit_terms(call, change, terms);
    }
    if (!change->nodes.given)
        return invalid(call->failure, "nodes is missing, and this edits no unfinished promise");
    *terms = (struct terms){.kind = kind_of_new(change), .nodes = change->nodes.value};
    return call_new_times(call, change, terms->kind == KIND_OUTAGE, terms);
}

static bool suppose(struct call *call, struct supposition *supposition, const struct args *change,
                    json_t *reply)
{
    enum kind kind = kind_of_new(change);
    if (change->name && !change->project && kind != KIND_OUTAGE)
        return invalid(call->failure, "project is missing, and a name needs one");
    const char *project = change->project ? change->project : nobody[kind];
    struct edit *edit = edit_for(supposition, project, change->name);
    return apply_change(call, change, &edit->terms) &&
           admit_times(call,
                       &(struct proposal){supposition->pool, project, edit->replaces, edit->terms},
                       reply);
}

static bool has_own_change(const struct args *args)
{
    return args->project || args->name || args->kind.given || args->nodes.given ||
           args->start.given || args->end.given || args->duration.given;
}

bool run_check(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GArray) edits = g_array_new(FALSE, FALSE, sizeof(struct edit));
    g_autoptr(GHashTable) positions =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) replaced = g_hash_table_new(NULL, NULL);
    struct supposition supposition = {call_pool(call, args->pool), edits, positions, replaced};
    if (!supposition.pool)
        return false;
    for (size_t i = 0; i < json_array_size(args->changes); i++) {
        struct args change = {0};
        if (!fields_read_all(change_fields, json_array_get(args->changes, i), &call->moment,
                             &change, call->failure) ||
            !suppose(call, &supposition, &change, reply))
            return failed_in(call->failure, "changes: item %zu", i + 1);
    }
    if (has_own_change(args) && !suppose(call, &supposition, args, reply))
        return false;

    const struct calendar *calendar = supposition.pool->calendar;
    struct verdict verdict = check_edits(calendar, (struct edit *)(void *)edits->data, edits->len);
    put_text(reply, "pool", args->pool);
    put_flag(reply, "feasible", verdict.feasible);
    put_flag(reply, "admissible", verdict.admissible);
    if (!verdict.feasible)
        put_conflict(reply, calendar, verdict.shortage, replaced);
    return true;
}
