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

struct what_if {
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
static guint proposal_for(struct what_if *what_if, const char *project, const char *name)
{
    struct pool *pool = what_if->pool;
    guint position = what_if->proposals->len;
    const struct promise *old = name ? calendar_find(pool->calendar, project, name) : NULL;
    if (name) {
        g_autofree char *id = g_strconcat(project, "/", name, NULL);
        const guint *earlier = g_hash_table_lookup(what_if->positions, id);
        if (earlier)
            return *earlier;
        g_hash_table_insert(what_if->positions, g_steal_pointer(&id),
                            g_memdup2(&position, sizeof position));
    }
    struct booking_part proposal = {.pool = pool, .draft = {pool->calendar, project, NULL, {0}}};
    if (old) {
        proposal = part_for_promise((struct promise_ref){pool, old});
        proposal.draft.project = project;
        g_hash_table_add(what_if->replaced, (void *)old);
    }
    g_array_append_val(what_if->proposals, proposal);
    g_ptr_array_add(what_if->names, name ? g_strdup(name) : g_strdup_printf("/%u", position));
    return position;
}

static bool removes(const struct args *change)
{
    return (change->nodes.given || change->cores.given || change->slots.given) && !change->on &&
           change->nodes.value + change->cores.value + change->slots.value == 0;
}

static bool apply_change(struct call *call, const struct args *change,
                         struct booking_part *proposal, json_t *reply)
{
    struct terms *terms = &proposal->draft.terms;
    if (removes(change)) {
        terms->count = 0;
        return true;
    }
    if (terms->count > 0 && change->kind.given &&
        change->kind.value != (terms_reserve(terms) ? KIND_RESERVATION : terms->kind))
        return invalid(call->failure, "kind: '%s' is a name in use by a promise of kind %s",
                       change->name, kind_name(terms->kind));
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

static bool suppose(struct call *call, struct what_if *what_if, struct args change, json_t *reply)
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
            ? calendar_find(what_if->pool->calendar, change.project, change.name)
            : NULL;
    if (old && terms_contract(&old->terms) && removes(&change)) {
        release(call, (struct promise_ref){what_if->pool, old});
        return true;
    }
    guint position =
        proposal_for(what_if, change.project ? change.project : nobody[kind], change.name);
    struct booking_part *proposal =
        &g_array_index(what_if->proposals, struct booking_part, position);
    /* The name that is made up for it must not make it a lease. */
    if (!change.name)
        change.kind = (struct number){true, kind, NULL};
    change.name = what_if->names->pdata[position];
    return apply_change(call, &change, proposal, reply) && admit_times(call, proposal, reply);
}

static bool has_own_change(const struct args *args)
{
    return args->project || args->name || args->kind.given || size_is_given(args) ||
           args->start.given || args->end.given || args->duration.given;
}

static bool is_named_outage(const struct terms *terms)
{
    return terms->kind == KIND_OUTAGE && terms_details(terms)->where.on;
}

/* Outages that name nodes can't simply be added up, and are left to the trial. */
static struct feasibility count_together(struct call *call, const struct what_if *what_if)
{
    g_autoptr(GArray) edits = g_array_new(FALSE, FALSE, sizeof(struct edit));
    FOR_EACH (struct booking_part, proposal, what_if->proposals) {
        const struct draft *draft = &proposal->draft;
        if (!is_named_outage(&draft->terms) || draft->terms.count == 0)
            g_array_append_vals(edits,
                                &(struct edit){draft->project, draft->replaces, draft->terms}, 1);
    }
    struct pool *pool = what_if->pool;
    const struct edit *list = (const struct edit *)(void *)edits->data;
    struct feasibility verdict = check_edits(pool->calendar, list, edits->len);
    if (!verdict.admissible && calendar_has(pool->calendar, GROUP_CONTRACTS) &&
        replan_make_room(call->ledger, pool, list, edits->len, 0, &call->cause))
        return check_edits(pool->calendar, list, edits->len);
    return verdict;
}

/* What has not started gives up its place first, so that two can exchange theirs. */
static void clear_the_way(struct call *call, struct what_if *what_if)
{
    FOR_EACH (struct booking_part, proposal, what_if->proposals) {
        struct draft *draft = &proposal->draft;
        const struct promise *old = draft->replaces;
        if (old && (draft->terms.count == 0 || draft->terms.kind != old->terms.kind ||
                    !g_str_equal(terms_holder(&draft->terms, draft->project), old->holder->name) ||
                    (what_if->proposals->len > 1 && old->terms.start > call->moment.now &&
                     !terms_details(&old->terms)->placement_broken)))
            release(call, (struct promise_ref){what_if->pool, g_steal_pointer(&draft->replaces)});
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

static bool finds_place(const struct call *call, const struct what_if *what_if,
                        struct booking_part *proposal)
{
    struct call admin = *call;
    admin.role = ROLE_ADMIN;
    return (!what_if->lacks_room && try_place(&admin, proposal, EFFORT_FULL)) ||
           (calendar_has(what_if->pool->calendar, GROUP_CONTRACTS) &&
            try_fit(&admin, proposal, EFFORT_FULL));
}

/* Makes the changes, for the caller to undo. Returns whether each had a place,
 * and otherwise sets the reply's conflict, if it has none. */
static bool place_in_turn(struct call *call, struct what_if *what_if, json_t *reply)
{
    const struct calendar *calendar = what_if->pool->calendar;
    clear_the_way(call, what_if);
    for (enum turn turn = 0; turn < TURNS; turn++) {
        for (guint i = 0; i < what_if->proposals->len; i++) {
            struct booking_part *proposal =
                &g_array_index(what_if->proposals, struct booking_part, i);
            struct draft *draft = &proposal->draft;
            if (draft->terms.count == 0 || turn_of(draft) != turn)
                continue;
            bool outage = is_named_outage(&draft->terms);
            if (!outage && !finds_place(call, what_if, proposal)) {
                if (!json_object_get(reply, "conflict"))
                    put_obstacle(reply, proposal);
                return false;
            }
            int64_t before = outage ? trouble_in(calendar) : 0;
            apply_part(call, proposal, what_if->names->pdata[i]);
            draft->terms.count = 0;
            if (outage && trouble_in(calendar) > before)
                what_if->worse = true;
        }
    }
    return true;
}

static bool needs_trial(const struct what_if *what_if)
{
    FOR_EACH (struct booking_part, proposal, what_if->proposals)
        if (part_needs_trial(proposal))
            return true;
    return what_if->pool->calendar->constrained > 0 ||
           calendar_has(what_if->pool->calendar, GROUP_PLACEMENT_BROKEN);
}

static void put_shortage(json_t *reply, const struct what_if *what_if, struct shortage shortage)
{
    const struct calendar *calendar = what_if->pool->calendar;
    const GArray *proposals = what_if->proposals;
    const struct terms *last =
        proposals->len
            ? &g_array_index(proposals, struct booking_part, proposals->len - 1).draft.terms
            : NULL;
    json_t *conflict = put_conflict(reply, calendar, shortage, NULL, what_if->replaced);
    if (!last) {
        put_cores_short(conflict, calendar, shortage.short_by);
        return;
    }
    put_number(conflict, "short_by",
               units_for(shortage.short_by, calendar_slot(calendar, last).cores));
    put_unit(conflict, last);
}

static void judge(struct call *call, struct what_if *what_if, json_t *reply)
{
    const struct calendar *calendar = what_if->pool->calendar;
    size_t unmoved = ledger_mark(call->ledger);
    struct feasibility verdict = count_together(call, what_if);
    /* A lone change moves contracts as its request would, from where they are. */
    what_if->lacks_room = what_if->proposals->len == 1 && ledger_mark(call->ledger) > unmoved;
    if (!verdict.feasible)
        put_shortage(reply, what_if, verdict.shortage);
    if ((verdict.admissible || verdict.feasible) && needs_trial(what_if)) {
        if (what_if->lacks_room)
            ledger_undo_to(call->ledger, unmoved);
        size_t mark = ledger_mark(call->ledger);
        bool placed = place_in_turn(call, what_if, reply);
        verdict.admissible = verdict.admissible && placed && !what_if->worse;
        verdict.feasible = verdict.feasible && placed &&
                           put_first_conflict(reply, calendar, calendar->now, NEVER, NULL) == NEVER;
        ledger_undo_to(call->ledger, mark);
    }
    put_flag(reply, "feasible", verdict.feasible);
    put_flag(reply, "admissible", verdict.admissible);
}

bool run_check(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GArray) proposals = booking_parts_new();
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) positions =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) replaced = g_hash_table_new(NULL, NULL);
    struct what_if what_if = {
        call_pool(call, args->pool), proposals, names, positions, replaced, false, false};
    if (!what_if.pool)
        return false;
    size_t mark = ledger_mark(call->ledger);
    for (size_t i = 0; i < json_array_size(args->changes); i++) {
        struct args change = {0};
        if (!fields_read_all(change_fields, json_array_get(args->changes, i), &call->moment,
                             &change, call->failure) ||
            !suppose(call, &what_if, change, reply))
            return failed_in(call->failure, "changes: item %zu", i + 1);
    }
    if (has_own_change(args) && !suppose(call, &what_if, *args, reply))
        return false;
    put_text(reply, "pool", args->pool);
    judge(call, &what_if, reply);
    ledger_undo_to(call->ledger, mark);
    return true;
}
