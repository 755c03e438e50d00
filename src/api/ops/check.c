/* `check`: the caller's changes are counted together, and then tried for a place. */
#include "count/check.h"

#include "admit/replan/contracts.h"
#include "api/booking/admission.h"
#include "api/handlers.h"
#include "api/render/conflict.h"
#include "api/render/reply.h"
#include "place/conflicts.h"

/* A slash keeps these from every real project. With one for each kind, changes that name no
 * project don't offset each other. */
static const char *const nobody[] = {
    [KIND_LEASE] = "/lease", [KIND_RESERVATION] = "/reservation", [KIND_OUTAGE] = SITE_PROJECT};

struct supposition {
    struct pool *pool;
    GArray *proposals;     /* one with a count of 0 removes what it replaces */
    GPtrArray *names;      /* for each proposal */
    GHashTable *positions; /* for each id that has a proposal, its index */
    GHashTable *replaced;  /* a set of promises */
    bool worse;            /* an outage has broken something */
    bool lacks_room;       /* contracts are still to be moved for the count to fit */
};

static enum kind kind_of_new(const struct args *change)
{
    if (change->kind.given)
        return (enum kind)change->kind.value;
    return change->name || change->reservation.name ? KIND_LEASE : KIND_RESERVATION;
}

/* The proposal that a change goes on from: an earlier one of the same id, or else a fresh one,
 * which starts as the unfinished promise of that id or as nothing. */
static guint proposal_for(struct supposition *supposition, const char *project, const char *name)
{
    struct pool *pool = supposition->pool;
    guint position = supposition->proposals->len;
    const struct promise *old = name ? calendar_find(pool->calendar, project, name) : NULL;
    if (name) {
        g_autofree char *id = g_strconcat(project, "/", name, NULL);
        const guint *earlier = g_hash_table_lookup(supposition->positions, id);
        if (earlier)
            return *earlier;
        g_hash_table_insert(supposition->positions, g_steal_pointer(&id),
                            g_memdup2(&position, sizeof position));
    }
    struct proposal proposal = {.pool = pool, .draft = {pool->calendar, project, NULL, {0}}};
    if (old) {
        proposal = proposal_of((struct part){pool, old});
        proposal.draft.project = project;
        g_hash_table_add(supposition->replaced, (void *)old);
    }
    g_array_append_val(supposition->proposals, proposal);
    g_ptr_array_add(supposition->names, name ? g_strdup(name) : g_strdup_printf("/%u", position));
    return position;
}

static bool removes(const struct args *change)
{
    return (change->nodes.given || change->cores.given || change->slots.given) && !change->on &&
           change->nodes.value + change->cores.value + change->slots.value == 0;
}

static bool apply_change(struct call *call, const struct args *change, struct proposal *proposal,
                         json_t *reply)
{
    struct terms *terms = &proposal->draft.terms;
    if (removes(change)) {
        terms->count = 0;
        return true;
    }
    if (terms->count > 0 && change->kind.given && change->kind.value != terms->kind)
        return invalid(call->failure, "kind: '%s' is a name in use by a promise of kind %s",
                       change->name, terms_kind_name(terms));
    if (terms->count > 0 && proposal->draft.replaces)
        return propose_change(call, change, proposal, reply);
    if (terms->count > 0)
        return (!size_is_given(change) || size_read(call, change, proposal)) &&
               call_edit_times(call, change, terms);
    if (!size_is_given(change))
        return invalid(call->failure, "nodes is missing, and this edits no unfinished promise");
    *terms = (struct terms){.kind = kind_of_new(change)};
    const struct promise *removed = g_steal_pointer(&proposal->draft.replaces);
    bool ok = propose_new(call, change, false, proposal, reply);
    proposal->draft.replaces = removed;
    return ok && (terms->count > 0 || invalid(call->failure, "a size of 0 can't go with on"));
}

static bool suppose(struct call *call, struct supposition *supposition, struct args change,
                    json_t *reply)
{
    enum kind kind = kind_of_new(&change);
    if (change.name && !change.project && kind != KIND_OUTAGE)
        return invalid(call->failure, "project is missing, and a name needs one");
    if (change.reservation.name && (kind != KIND_LEASE || !change.project))
        return invalid(call->failure, "reservation: only a project's lease can be in one");
    if (kind == KIND_OUTAGE &&
        (change.cores.given || change.slots.given || change.slot || change.per_node))
        return invalid(call->failure, "an outage is of whole nodes");
    const struct promise *old =
        change.name && change.project
            ? calendar_find(supposition->pool->calendar, change.project, change.name)
            : NULL;
    if (old && terms_contract(&old->terms) && removes(&change)) {
        release(call, (struct part){supposition->pool, old});
        return true;
    }
    guint position =
        proposal_for(supposition, change.project ? change.project : nobody[kind], change.name);
    struct proposal *proposal = &g_array_index(supposition->proposals, struct proposal, position);
    /* The name that is made up for it must not make it a lease. */
    if (!change.name)
        change.kind = (struct number){true, kind, NULL};
    change.name = supposition->names->pdata[position];
    return apply_change(call, &change, proposal, reply) && admit_times(call, proposal, reply);
}

static bool has_own_change(const struct args *args)
{
    return args->project || args->name || args->kind.given || size_is_given(args) ||
           args->start.given || args->end.given || args->duration.given;
}

static bool is_named_outage(const struct terms *terms)
{
    return terms->kind == KIND_OUTAGE && terms_table(terms, DETAIL_ON);
}

/* Outages that name nodes can't simply be added up, and are left to the trial. */
static struct verdict count_together(struct call *call, const struct supposition *supposition)
{
    g_autoptr(GArray) edits = g_array_new(FALSE, FALSE, sizeof(struct edit));
    FOR_EACH (struct proposal, proposal, supposition->proposals) {
        const struct draft *draft = &proposal->draft;
        if (!is_named_outage(&draft->terms) || draft->terms.count == 0)
            g_array_append_vals(edits,
                                &(struct edit){draft->project, draft->replaces, draft->terms}, 1);
    }
    struct pool *pool = supposition->pool;
    const struct edit *list = (const struct edit *)(void *)edits->data;
    struct verdict verdict = check_edits(pool->calendar, list, edits->len);
    if (!verdict.admissible && calendar_has(pool->calendar, GROUP_CONTRACTS) &&
        ledger_make_room(call->ledger, pool, list, edits->len, 0, &call->cause))
        return check_edits(pool->calendar, list, edits->len);
    return verdict;
}

/* What has not started gives up its place first, so that two can exchange theirs. */
static void clear_the_way(struct call *call, struct supposition *supposition)
{
    FOR_EACH (struct proposal, proposal, supposition->proposals) {
        struct draft *draft = &proposal->draft;
        const struct promise *old = draft->replaces;
        if (old && (draft->terms.count == 0 || draft->terms.kind != old->terms.kind ||
                    !g_str_equal(terms_holder(&draft->terms, draft->project), old->holder->name) ||
                    (supposition->proposals->len > 1 && old->terms.start > call->moment.now &&
                     !terms_details(&old->terms)->unsettled)))
            release(call, (struct part){supposition->pool, g_steal_pointer(&draft->replaces)});
    }
}

/* What only gives something up goes first, and outages, which always go in, last. */
enum turn {
    TURN_SHRINKING,
    TURN_GROWING,
    TURN_OUTAGE,
    TURNS,
};

static enum turn turn_of(const struct draft *draft)
{
    const struct terms *old = draft->replaces ? &draft->replaces->terms : NULL;
    if (old && draft->terms.count <= old->count && draft->terms.end <= old->end)
        return TURN_SHRINKING;
    return draft->terms.kind == KIND_OUTAGE ? TURN_OUTAGE : TURN_GROWING;
}

static int64_t trouble_in(const struct calendar *calendar)
{
    g_autoptr(GArray) conflicts = conflicts_find(calendar, calendar->now, NEVER);
    int64_t total = 0;
    FOR_EACH (struct conflict, conflict, conflicts)
        total += MIN(conflict->end, MAX_TIME) - conflict->start + conflict->short_by;
    return total;
}

static bool finds_place(const struct call *call, const struct supposition *supposition,
                        struct proposal *proposal)
{
    struct call admin = *call;
    admin.role = ROLE_ADMIN;
    return (!supposition->lacks_room && decide_place(&admin, proposal, EFFORT_FULL)) ||
           (calendar_has(supposition->pool->calendar, GROUP_CONTRACTS) &&
            decide(&admin, proposal, EFFORT_FULL));
}

/* Makes the changes, for the caller to undo. Returns whether each had a place,
 * and otherwise sets the reply's conflict, if it has none. */
static bool place_in_turn(struct call *call, struct supposition *supposition, json_t *reply)
{
    const struct calendar *calendar = supposition->pool->calendar;
    clear_the_way(call, supposition);
    for (enum turn turn = 0; turn < TURNS; turn++) {
        for (guint i = 0; i < supposition->proposals->len; i++) {
            struct proposal *proposal = &g_array_index(supposition->proposals, struct proposal, i);
            struct draft *draft = &proposal->draft;
            if (draft->terms.count == 0 || turn_of(draft) != turn)
                continue;
            bool outage = is_named_outage(&draft->terms);
            if (!outage && !finds_place(call, supposition, proposal)) {
                if (!json_object_get(reply, "conflict"))
                    put_obstacle(reply, proposal);
                return false;
            }
            int64_t before = outage ? trouble_in(calendar) : 0;
            enact(call, proposal, supposition->names->pdata[i]);
            draft->terms.count = 0;
            if (outage && trouble_in(calendar) > before)
                supposition->worse = true;
        }
    }
    return true;
}

static bool needs_trial(const struct supposition *supposition)
{
    FOR_EACH (struct proposal, proposal, supposition->proposals)
        if (proposal_needs_trial(proposal))
            return true;
    return supposition->pool->calendar->constrained > 0 ||
           calendar_has(supposition->pool->calendar, GROUP_UNSETTLED);
}

static void put_shortage(json_t *reply, const struct supposition *supposition,
                         struct shortage shortage)
{
    const struct calendar *calendar = supposition->pool->calendar;
    const GArray *proposals = supposition->proposals;
    const struct terms *last =
        proposals->len ? &g_array_index(proposals, struct proposal, proposals->len - 1).draft.terms
                       : NULL;
    json_t *conflict = put_conflict(reply, calendar, shortage, NULL, supposition->replaced);
    if (!last) {
        put_cores_short(conflict, calendar, shortage.short_by);
        return;
    }
    put_number(conflict, "short_by",
               units_for(shortage.short_by, calendar_slot(calendar, last).cores));
    put_unit(conflict, last);
}

static void judge(struct call *call, struct supposition *supposition, json_t *reply)
{
    const struct calendar *calendar = supposition->pool->calendar;
    size_t unmoved = ledger_mark(call->ledger);
    struct verdict verdict = count_together(call, supposition);
    /* A lone change moves contracts as its request would, from where they are. */
    supposition->lacks_room =
        supposition->proposals->len == 1 && ledger_mark(call->ledger) > unmoved;
    if (!verdict.feasible)
        put_shortage(reply, supposition, verdict.shortage);
    if ((verdict.admissible || verdict.feasible) && needs_trial(supposition)) {
        if (supposition->lacks_room)
            ledger_undo_to(call->ledger, unmoved);
        size_t mark = ledger_mark(call->ledger);
        bool placed = place_in_turn(call, supposition, reply);
        verdict.admissible = verdict.admissible && placed && !supposition->worse;
        verdict.feasible = verdict.feasible && placed &&
                           put_first_conflict(reply, calendar, calendar->now, NEVER, NULL) == NEVER;
        ledger_undo_to(call->ledger, mark);
    }
    put_flag(reply, "feasible", verdict.feasible);
    put_flag(reply, "admissible", verdict.admissible);
}

bool run_check(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GArray) proposals = proposals_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) positions =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) replaced = g_hash_table_new(NULL, NULL);
    struct supposition supposition = {
        call_pool(call, args->pool), proposals, names, positions, replaced, false, false};
    if (!supposition.pool)
        return false;
    size_t mark = ledger_mark(call->ledger);
    for (size_t i = 0; i < json_array_size(args->changes); i++) {
        struct args change = {0};
        if (!fields_read_all(change_fields, json_array_get(args->changes, i), &call->moment,
                             &change, call->failure) ||
            !suppose(call, &supposition, change, reply))
            return failed_in(call->failure, "changes: item %zu", i + 1);
    }
    if (has_own_change(args) && !suppose(call, &supposition, *args, reply))
        return false;
    put_text(reply, "pool", args->pool);
    judge(call, &supposition, reply);
    ledger_undo_to(call->ledger, mark);
    return true;
}
