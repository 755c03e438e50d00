#include "admit/what_if.h"

#include "admit/admit.h"
#include "admit/decide.h"
#include "admit/replan/contracts.h"
#include "count/check.h"
#include "place/conflicts.h"

struct what_if {
    struct pool *pool;
    GArray *parts;         /* one with a count of 0 removes what it replaces */
    GPtrArray *names;      /* for each part */
    GHashTable *positions; /* for each id that has a part, its index */
    GHashTable *replaced;  /* a set of promises */
    bool in_gpus;          /* a change has its size in them, and so the answer has */
    bool worse;            /* an outage has broken something */
    bool lacks_room;       /* contracts are still to be moved for the count to fit */
};

static bool removes(const struct change_request *change)
{
    return change->size.unit != SIZE_NOT_GIVEN && change->size.count == 0 && !change->size.on;
}

/* One that is free, for a change that gives none. The caller frees it. */
static char *made_up_name(const struct what_if *what_if, const char *project)
{
    for (guint number = what_if->parts->len;; number++) {
        g_autofree char *name = g_strdup_printf("(change %u)", number);
        if (!calendar_find(what_if->pool->calendar, project, name))
            return g_steal_pointer(&name);
    }
}

/* The part that a change goes on from: an earlier one of the same id, or else a fresh one,
 * which starts as the unfinished promise of that id or as nothing. */
static guint part_for(struct what_if *what_if, const char *project, const char *name)
{
    struct pool *pool = what_if->pool;
    guint position = what_if->parts->len;
    const struct promise *old = name ? calendar_find(pool->calendar, project, name) : NULL;
    if (name) {
        g_autofree char *id = g_strconcat(project, "/", name, NULL);
        const guint *earlier = g_hash_table_lookup(what_if->positions, id);
        if (earlier)
            return *earlier;
        g_hash_table_insert(what_if->positions, g_steal_pointer(&id),
                            g_memdup2(&position, sizeof position));
    }
    struct booking_part part = {.pool = pool, .draft = {pool->calendar, project, NULL, {0}}};
    if (old) {
        part = part_for_promise((struct promise_ref){pool, old});
        part.draft.project = project;
        g_hash_table_add(what_if->replaced, (void *)old);
    }
    g_array_append_val(what_if->parts, part);
    g_ptr_array_add(what_if->names, name ? g_strdup(name) : made_up_name(what_if, project));
    return position;
}

static bool apply_change(struct call *call, const struct change_request *change, bool kind_is_given,
                         struct booking_part *part, struct verdict *verdict)
{
    struct terms *terms = &part->draft.terms;
    if (removes(change)) {
        terms->count = 0;
        return true;
    }
    if (terms->count > 0 && kind_is_given &&
        change->kind != (terms_reserve(terms) ? KIND_RESERVATION : terms->kind))
        return invalid(call->failure, "kind: '%s' is a name in use by a promise of kind %s",
                       change->name, kind_name(terms->kind));
    if (terms->count > 0 && part->draft.replaces)
        return draft_change(call, change, part, verdict);
    if (terms->count > 0)
        return (!size_is_given(&change->size) || size_read(call, &change->size, part)) &&
               times_edit(call, &change->times, terms);
    if (!size_is_given(&change->size))
        return invalid(call->failure, "nodes is missing, and this edits no unfinished promise");
    *terms = (struct terms){.kind = change->kind};
    const struct promise *removed = g_steal_pointer(&part->draft.replaces);
    bool ok = draft_new(call, change, false, part, verdict);
    part->draft.replaces = removed;
    return ok && (terms->count > 0 || invalid(call->failure, "a size of 0 can't go with on"));
}

bool what_if_add(struct call *call, struct what_if *what_if, struct change_request change,
                 bool kind_is_given, struct verdict *verdict)
{
    enum kind kind = change.kind;
    if (change.name && !change.project && kind != KIND_OUTAGE)
        return invalid(call->failure, "project is missing, and a name needs one");
    if (change.reservation && (kind != KIND_LEASE || !change.project))
        return invalid(call->failure, "reservation: only a project's lease can be in one");
    if (kind == KIND_OUTAGE &&
        ((change.size.unit != SIZE_NODES && change.size.unit != SIZE_NOT_GIVEN) ||
         change.size.slot.cores > 0 || change.size.per_node))
        return invalid(call->failure, "an outage is of whole nodes");
    const struct promise *old =
        change.name && change.project
            ? calendar_find(what_if->pool->calendar, change.project, change.name)
            : NULL;
    if (old && terms_contract(&old->terms) && removes(&change)) {
        release(call, (struct promise_ref){what_if->pool, old});
        return true;
    }
    const char *nobody = kind == KIND_OUTAGE ? SITE_PROJECT : "";
    guint position = part_for(what_if, change.project ? change.project : nobody, change.name);
    struct booking_part *part = &g_array_index(what_if->parts, struct booking_part, position);
    change.name = what_if->names->pdata[position];
    if (!apply_change(call, &change, kind_is_given, part, verdict))
        return false;
    what_if->in_gpus |= change.size.unit == SIZE_GPUS;
    /* Changes that name no project don't offset each other. */
    if (!change.project && kind == KIND_LEASE)
        details_set_unreserved_holder(ledger_edit_details(call->ledger, &part->draft.terms),
                                      nobody);
    return decide_times(call, part, verdict);
}

static bool is_named_outage(const struct terms *terms)
{
    return terms->kind == KIND_OUTAGE && terms_details(terms)->where.on;
}

/* Outages that name nodes can't simply be added up, and are left to the trial. */
static struct feasibility count_together(struct call *call, const struct what_if *what_if)
{
    g_autoptr(GArray) drafts = g_array_new(FALSE, FALSE, sizeof(struct draft));
    FOR_EACH (struct booking_part, part, what_if->parts) {
        const struct draft *draft = &part->draft;
        if (!is_named_outage(&draft->terms) || draft->terms.count == 0)
            g_array_append_vals(drafts, draft, 1);
    }
    struct pool *pool = what_if->pool;
    const struct draft *list = (const struct draft *)(void *)drafts->data;
    struct feasibility found = check_drafts(pool->calendar, list, drafts->len);
    if (!found.admissible && calendar_has(pool->calendar, GROUP_CONTRACTS) &&
        replan_make_room(call->ledger, pool, list, drafts->len, 0, &call->cause))
        return check_drafts(pool->calendar, list, drafts->len);
    return found;
}

/* What has not started gives up its place first, so that two can exchange theirs. */
static void clear_the_way(struct call *call, struct what_if *what_if)
{
    FOR_EACH (struct booking_part, part, what_if->parts) {
        struct draft *draft = &part->draft;
        const struct promise *old = draft->replaces;
        if (old && (draft->terms.count == 0 || draft->terms.kind != old->terms.kind ||
                    !g_str_equal(terms_holder(&draft->terms, draft->project), old->holder->name) ||
                    (what_if->parts->len > 1 && old->terms.start > call->moment.now &&
                     !terms_details(&old->terms)->placement_broken)))
            release(call, (struct promise_ref){what_if->pool, g_steal_pointer(&draft->replaces)});
    }
}

/* What only gives something up goes first, and outages, which always go in, last. */
enum change_phase {
    PHASE_SHRINKING,
    PHASE_GROWING,
    PHASE_OUTAGE,
    PHASES,
};

static enum change_phase phase_of(const struct draft *draft)
{
    const struct terms *old = draft->replaces ? &draft->replaces->terms : NULL;
    if (old && draft->terms.count <= old->count &&
        terms_details(&draft->terms)->slot.gpus <= terms_details(old)->slot.gpus &&
        draft->terms.end <= old->end)
        return PHASE_SHRINKING;
    return draft->terms.kind == KIND_OUTAGE ? PHASE_OUTAGE : PHASE_GROWING;
}

static int64_t trouble_in(const struct calendar *calendar)
{
    g_autoptr(GArray) conflicts = conflicts_find(calendar, calendar->now, NEVER);
    int64_t total = 0;
    FOR_EACH (struct conflict, conflict, conflicts)
        total += MIN(conflict->end, MAX_TIME) - conflict->start + conflict->short_by;
    return total;
}

static bool finds_place(const struct call *call, const struct what_if *what_if,
                        struct booking_part *part)
{
    struct call admin = *call;
    admin.role = ROLE_ADMIN;
    return (!what_if->lacks_room && try_place(&admin, part, EFFORT_FULL)) ||
           (calendar_has(what_if->pool->calendar, GROUP_CONTRACTS) &&
            try_fit(&admin, part, EFFORT_FULL));
}

static void explain_place(const struct call *call, const struct what_if *what_if,
                          const struct booking_part *part, struct shortfall *shortfall)
{
    part_explain(call, part, shortfall);
    if (what_if->in_gpus)
        shortfall_count_in_gpus(shortfall, part->draft.calendar, &part->draft.terms);
}

/* Makes the changes, for the caller to undo. Returns whether each had a place,
 * and otherwise sets the verdict's shortfall, if it has none. */
static bool place_in_turn(struct call *call, struct what_if *what_if, struct verdict *verdict)
{
    const struct calendar *calendar = what_if->pool->calendar;
    clear_the_way(call, what_if);
    for (enum change_phase phase = 0; phase < PHASES; phase++) {
        for (guint i = 0; i < what_if->parts->len; i++) {
            struct booking_part *part = &g_array_index(what_if->parts, struct booking_part, i);
            struct draft *draft = &part->draft;
            if (draft->terms.count == 0 || phase_of(draft) != phase)
                continue;
            bool outage = is_named_outage(&draft->terms);
            if (!outage && !finds_place(call, what_if, part)) {
                if (!verdict->shortfall.with.ids)
                    explain_place(call, what_if, part, &verdict->shortfall);
                return false;
            }
            int64_t before = outage ? trouble_in(calendar) : 0;
            apply_part(call, part, what_if->names->pdata[i]);
            draft->terms.count = 0;
            if (outage && trouble_in(calendar) > before)
                what_if->worse = true;
        }
    }
    return true;
}

static bool needs_trial(const struct what_if *what_if)
{
    FOR_EACH (struct booking_part, part, what_if->parts)
        if (part_needs_trial(part))
            return true;
    const struct calendar *calendar = what_if->pool->calendar;
    return calendar->constrained > 0 || calendar_has(calendar, GROUP_PLACEMENT_BROKEN) ||
           (calendar->placed > 0 && calendar_has(calendar, GROUP_OVERDUE));
}

static void explain_count(struct shortfall *shortfall, const struct what_if *what_if,
                          struct shortage shortage)
{
    const struct calendar *calendar = what_if->pool->calendar;
    const GArray *parts = what_if->parts;
    const struct terms *last =
        parts->len ? &g_array_index(parts, struct booking_part, parts->len - 1).draft.terms : NULL;
    shortfall_set(shortfall, calendar, shortage, NULL, what_if->replaced);
    int64_t unit = last ? shape_amount(calendar_slot(calendar, last), shortage.resource) : 0;
    if (unit == 0) {
        shortfall_set_amount(shortfall, calendar,
                             (struct amount){shortage.resource, shortage.short_by});
        return;
    }
    shortfall->short_by = units_for(shortage.short_by, unit);
    shortfall->unit = unit_of(last);
    if (!what_if->in_gpus)
        return;
    shortfall_count_in_gpus(shortfall, calendar, last);
    /* GPUs that go together are one slot, of which only some may be lacking. */
    int64_t gpus = calendar_slot(calendar, last).gpus;
    if (last->count == 1 && gpus > 0 && shortage.short_by < unit)
        shortfall->short_by = units_for(shortage.short_by * gpus, unit);
}

struct feasibility what_if_judge(struct call *call, struct what_if *what_if,
                                 struct verdict *verdict)
{
    const struct calendar *calendar = what_if->pool->calendar;
    size_t unmoved = ledger_mark(call->ledger);
    struct feasibility found = count_together(call, what_if);
    /* A lone change moves contracts as its request would, from where they are. */
    what_if->lacks_room = what_if->parts->len == 1 && ledger_mark(call->ledger) > unmoved;
    if (!found.feasible)
        explain_count(&verdict->shortfall, what_if, found.shortage);
    if ((found.admissible || found.feasible) && needs_trial(what_if)) {
        if (what_if->lacks_room)
            ledger_undo_to(call->ledger, unmoved);
        size_t mark = ledger_mark(call->ledger);
        bool placed = place_in_turn(call, what_if, verdict);
        found.admissible = found.admissible && placed && !what_if->worse;
        found.feasible = found.feasible && placed &&
                         !shortfall_find(&verdict->shortfall, calendar, calendar->now, NEVER, NULL);
        ledger_undo_to(call->ledger, mark);
    }
    return found;
}

struct what_if *what_if_new(struct pool *pool)
{
    struct what_if what_if = {
        .pool = pool,
        .parts = booking_parts_new(),
        .names = g_ptr_array_new_with_free_func(g_free),
        .positions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .replaced = g_hash_table_new(NULL, NULL),
    };
    return g_memdup2(&what_if, sizeof what_if);
}

void what_if_free(struct what_if *what_if)
{
    g_array_unref(what_if->parts);
    g_ptr_array_unref(what_if->names);
    g_hash_table_unref(what_if->positions);
    g_hash_table_unref(what_if->replaced);
    g_free(what_if);
}
