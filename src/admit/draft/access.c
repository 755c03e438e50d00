/* Who may lease in a reservation. */
#include "model/access.h"
#include "admit/draft/draft.h"
#include "base/instant.h"
#include "base/text.h"
#include "ledger/policies.h"

static bool has_lists(const struct terms *terms)
{
    return access_lists_any(&terms_details(terms)->access);
}

static char **names_in(const struct terms *terms, enum access_list list)
{
    const struct access_lists *access = &terms_details(terms)->access;
    const char *const texts[ACCESS_LISTS] = {access->users, access->groups, access->accounts};
    return g_strsplit(texts[list] ? texts[list] : "", "\n", 0);
}

static bool is_member(struct call *call, const char *project)
{
    return call->role != ROLE_MEMBER || call_is_member(call, project);
}

/* An admin or a back end vouches for its user, whom earmark doesn't know. Its project is known. */
static bool matches(struct call *call, enum access_list list, const char *name, const char *project,
                    bool denial)
{
    if (list == LIST_ACCOUNTS)
        return call->role == ROLE_MEMBER ? is_member(call, name) : g_str_equal(name, project);
    if (call->role != ROLE_MEMBER)
        return !denial;
    return list == LIST_USERS ? g_str_equal(name, call->cause.user) : call_is_in_group(call, name);
}

/* Any one match lets the caller in, unless a denial matches. With only denials, all others are in.
 */
static bool is_listed(struct call *call, const struct terms *terms, const char *project)
{
    bool named = false;
    bool only_denials = true;
    for (enum access_list i = 0; i < ACCESS_LISTS; i++) {
        g_auto(GStrv) names = names_in(terms, i);
        for (char **name = names; *name; name++) {
            bool denial = **name == '-';
            bool match = matches(call, i, *name + denial, project, denial);
            if (match && denial)
                return false;
            named |= match;
            only_denials &= denial;
        }
    }
    return named || only_denials;
}

bool access_allows(struct call *call, const struct promise *reservation, const char *project)
{
    bool same_project = g_str_equal(project, reservation->project);
    if (!has_lists(&reservation->terms))
        return same_project && is_member(call, project);
    return (same_project || is_member(call, project)) &&
           is_listed(call, &reservation->terms, project);
}

static bool admits_anybody(const struct terms *terms)
{
    bool only_denials = true;
    for (enum access_list i = 0; i < ACCESS_LISTS; i++) {
        g_auto(GStrv) names = names_in(terms, i);
        for (char **name = names; *name; name++) {
            g_autofree char *denial = g_strconcat("-", *name, NULL);
            if (**name != '-' && !g_strv_contains((const char *const *)names, denial))
                return true;
            only_denials &= **name == '-';
        }
    }
    return only_denials && has_lists(terms);
}

bool access_read_lists(struct call *call, const struct change_request *request,
                       struct booking_part *part, struct verdict *verdict)
{
    struct terms *terms = &part->draft.terms;
    if (!access_lists_any(&request->lists))
        return true;
    if (part->draft.replaces && (!terms_reserve(terms) || !terms_by_name(terms)))
        return invalid(call->failure,
                       "'%s' is its whole project's, so it can't be given lists of who "
                       "may use it",
                       part->draft.replaces->id);
    struct access_lists *access = &ledger_edit_details(call->ledger, terms)->access;
    const char *const all_given[ACCESS_LISTS] = {request->lists.users, request->lists.groups,
                                                 request->lists.accounts};
    char **lists[ACCESS_LISTS] = {&access->users, &access->groups, &access->accounts};
    for (enum access_list i = 0; i < ACCESS_LISTS; i++) {
        const char *given = all_given[i];
        if (given && g_regex_match_simple("^-$", given, G_REGEX_MULTILINE, 0))
            return invalid(call->failure,
                           "a '-' in a list of who may use it needs a name after it");
        if (given)
            details_set_text(lists[i], *given ? given : NULL);
    }
    return admits_anybody(terms) || refuse(call, verdict, REFUSAL_OPEN_TO_NOBODY, part->pool);
}

static const struct promise *reservation_named(struct call *call, const struct pool *pool,
                                               const struct id *id)
{
    const struct promise *found = calendar_find(pool->calendar, id->project, id->name);
    const struct promise *waiting =
        pool->waiting ? calendar_find(pool->waiting, id->project, id->name) : NULL;
    if (waiting)
        failure_set(call->failure, FAILURE_INVALID,
                    "reservation: '%s' is on the waiting list, and holds nothing yet", waiting->id);
    else if (!found)
        failure_set(call->failure, FAILURE_NOT_FOUND,
                    "reservation: there is no unfinished '%s/%s' in %s", id->project, id->name,
                    pool->row.name);
    else if (!terms_reserve(&found->terms))
        failure_set(call->failure, FAILURE_INVALID, "reservation: '%s' is a promise of kind %s",
                    found->id, kind_name(found->terms.kind));
    return found && terms_reserve(&found->terms) ? found : NULL;
}

static bool check_allowed(struct call *call, const struct promise *reservation,
                          const struct booking_part *lease, struct verdict *verdict)
{
    if (call->force || access_allows(call, reservation, lease->draft.project))
        return true;
    verdict->reservation = reservation->id;
    verdict->project = lease->draft.project;
    return call->failure->code != FAILURE_UNAVAILABLE &&
           refuse(call, verdict, REFUSAL_NOT_LISTED, lease->pool);
}

static bool enter(struct call *call, const struct promise *reservation, struct booking_part *lease,
                  struct verdict *verdict)
{
    const char *project = lease->draft.project;
    if (!check_allowed(call, reservation, lease, verdict))
        return false;
    struct details *details = ledger_edit_details(call->ledger, &lease->draft.terms);
    details_set_text(&details->reservation, reservation->id);
    if (!g_str_equal(reservation->holder->name, project))
        details_set_holder_of(details, &reservation->terms, reservation->project);
    if (!is_member(call, project))
        details_set_text(&details->guest, call->cause.user);
    return true;
}

/* The reservation's, when the lease starts. The caller unrefs them. */
static GArray *nodes_at_start(const struct promise *reservation, const struct draft *lease)
{
    return terms_nodes_at(&reservation->terms, MAX(lease->terms.start, lease->calendar->now));
}

static bool is_pinned_within(const struct booking_part *lease, const struct promise *reservation)
{
    GArray *on = terms_details(&lease->draft.terms)->where.per_node;
    on = on ? on : terms_details(&lease->draft.terms)->where.on;
    g_autoptr(GArray) outside = on ? g_array_copy(on) : ranges_new();
    g_autoptr(GArray) held = nodes_at_start(reservation, &lease->draft);
    ranges_drop(outside, held);
    return outside->len == 0;
}

/* Whether what the lease gains is within what its holder has reserved. */
static bool gains_only_reserved(const struct call *call, const struct booking_part *lease)
{
    struct booking_part confined = *lease;
    confined.confined = true;
    struct count_query query = part_query(call, &confined);
    return room_admits(&query, NULL);
}

bool access_covers(const struct call *call, const struct booking_part *lease)
{
    struct count_query query = part_query(call, lease);
    return query.holder && query.holder->promises > query.holder->leases &&
           gains_only_reserved(call, lease) &&
           holder_first_uncovered(query.holder, query.start, query.end) == query.end;
}

static bool names_nodes(const struct change_request *request)
{
    return request->size.on || request->size.per_node || request->size.add;
}

/* A lease that is too large is left to admission, which has offers to make. */
static bool confine(struct call *call, const struct change_request *request,
                    const struct promise *reservation, struct booking_part *lease,
                    struct verdict *verdict)
{
    verdict->reservation = terms_details(&lease->draft.terms)->reservation;
    return !names_nodes(request) || (reservation && is_pinned_within(lease, reservation)) ||
           refuse(call, verdict, REFUSAL_GUEST_OFF_NODES, lease->pool);
}

static bool grows(const struct draft *lease)
{
    const struct terms *old = &lease->replaces->terms;
    return terms_details(&lease->terms)->slot.gpus > terms_details(old)->slot.gpus ||
           lease->terms.count > old->count || lease->terms.start < old->start ||
           lease->terms.end > old->end;
}

/* The set of the nodes that other leases of the reservation's holder have for as long as this one
 * is in the reservation. */
static GArray *nodes_in_use(const struct draft *lease, const struct promise *reservation)
{
    const struct calendar *calendar = lease->calendar;
    int64_t start = MAX(MAX(lease->terms.start, reservation->terms.start), calendar->now);
    int64_t end = MIN(calendar_held_until(calendar, &lease->terms), reservation->terms.end);
    end = MAX(start + 1, MIN(end, instant_horizon(calendar->now)));
    g_autoptr(GPtrArray) during = calendar_during(calendar, start, end);
    g_autoptr(GArray) seconds = ranges_new();
    budget_spend(calendar->budget, during->len);
    for (guint i = 0; i < during->len; i++) {
        const struct promise *other = during->pdata[i];
        int64_t length = MIN(end, other->held_until) - MAX(start, other->terms.start);
        /* Parts of one node may run at once, so their times don't add up. */
        if (other->holder != reservation->holder || other->terms.kind != KIND_LEASE ||
            other == lease->replaces ||
            (terms_partial(&other->terms) &&
             (terms_partial(&lease->terms) || length < end - start)))
            continue;
        FOR_EACH (const struct piece, piece, terms_details(&other->terms)->placement)
            g_array_append_vals(seconds,
                                &(struct range){piece->nodes.first, piece->nodes.stop, length}, 1);
    }
    ranges_tidy(seconds);
    GArray *used = ranges_new();
    FOR_EACH (const struct range, run, seconds)
        if (run->each >= end - start)
            ranges_append(used, run->first, run->stop, 1);
    return used;
}

/* Whether the change neither gives up one of the pin's nodes nor gains any other. */
static bool strays_no_further(const struct draft *lease, const GArray *pin, const GArray *named)
{
    if (!lease->replaces)
        return false;
    g_autoptr(GArray) lost = terms_nodes_at(&lease->replaces->terms, lease->replaces->terms.start);
    g_autoptr(GArray) gained = g_array_copy((GArray *)named);
    ranges_drop(gained, lost);
    ranges_drop(gained, pin);
    ranges_drop(lost, named);
    return gained->len == 0 && !ranges_meet(lost, pin);
}

/* Elsewhere it would count against the reservation, and so keep others from its idle nodes. */
static bool uses_its_nodes(const struct draft *lease, const struct promise *reservation,
                           const GArray *named)
{
    const GArray *pin = terms_details(&reservation->terms)->where.on;
    if (!pin || !named || strays_no_further(lease, pin, named))
        return true;
    g_autoptr(GArray) inside = g_array_copy((GArray *)named);
    ranges_level(inside, 1);
    int64_t all = ranges_total(inside);
    ranges_keep(inside, pin);
    if (ranges_total(inside) == all)
        return true;
    g_autoptr(GArray) busy = nodes_in_use(lease, reservation);
    ranges_add(busy, inside);
    ranges_keep(busy, pin);
    ranges_level(busy, 1);
    if (terms_partial(&reservation->terms))
        return inside->len > 0 || ranges_equal(busy, pin);
    return ranges_total(busy) >= reservation->terms.count;
}

static bool check_uses_its_nodes(struct call *call, const struct size_request *size,
                                 const struct draft *lease, const struct promise *reservation)
{
    const struct where *where = &terms_details(&lease->terms)->where;
    const char *field = size->per_node ? "per_node" : "on";
    if (size->add || size->remove)
        field = size->add ? "add" : "remove";
    return uses_its_nodes(lease, reservation, where->per_node ? where->per_node : where->on) ||
           invalid(call->failure,
                   "%s: a lease in '%s' must use that reservation's nodes before any others", field,
                   reservation->id);
}

/* A guest may name only those that the reservation has. */
static void keep_to_reservation(const struct draft *lease, const struct promise *reservation,
                                GArray *candidates)
{
    g_autoptr(GArray) held = nodes_at_start(reservation, lease);
    ranges_keep(candidates, held);
    if (!terms_partial(&lease->terms) && ranges_total(candidates) < lease->terms.count)
        g_array_set_size(candidates, 0);
}

void access_narrow(const struct booking_part *part, GArray *candidates)
{
    const struct draft *lease = &part->draft;
    const char *id = terms_details(&lease->terms)->reservation;
    const struct promise *reservation = id ? calendar_find_id(lease->calendar, id) : NULL;
    const GArray *pin = reservation ? terms_details(&reservation->terms)->where.on : NULL;
    if (reservation && part->confined)
        keep_to_reservation(lease, reservation, candidates);
    if (!pin)
        return;
    g_autoptr(GArray) all = g_array_copy(candidates);
    ranges_keep(candidates, pin);
    ranges_fill(candidates, all, lease->terms.count);
    if (!uses_its_nodes(lease, reservation, candidates))
        g_array_set_size(candidates, 0);
}

/* Beyond another project's reservation, a lease would be charged to that project and escape its
 * own project's limits. */
static bool would_evade(const struct call *call, const struct booking_part *lease)
{
    const char *project = lease->draft.project;
    const char *pool = lease->pool->row.name;
    const char *host = terms_account(&lease->draft.terms, project);
    return !call->force && !g_str_equal(host, project) &&
           (ledger_governs(call->ledger, host, pool) ||
            ledger_governs(call->ledger, project, pool));
}

static bool starts_within(const struct terms *lease, const GArray *pin)
{
    g_autoptr(GArray) outside = terms_nodes_at(lease, lease->start);
    ranges_drop(outside, pin);
    return outside->len == 0;
}

/* A lease that the reservation covers belongs on the reservation's nodes, unless it already runs on
 * others, or has been let to name them. */
static GArray *pin_of_lease(const struct call *call, const struct booking_part *lease,
                            const struct promise *reservation)
{
    GArray *pin = reservation ? terms_details(&reservation->terms)->where.on : NULL;
    const struct promise *old = lease->draft.replaces;
    if (!pin || (old && old->terms.start <= call->moment.now && !starts_within(&old->terms, pin)))
        return NULL;
    const GArray *exact = terms_details(&lease->draft.terms)->where.per_node;
    g_autoptr(GArray) outside = exact ? g_array_copy((GArray *)exact) : ranges_new();
    ranges_drop(outside, pin);
    return outside->len == 0 && access_covers(call, lease) ? pin : NULL;
}

bool access_join(struct call *call, const struct change_request *request, struct booking_part *part,
                 struct verdict *verdict)
{
    struct terms *terms = &part->draft.terms;
    const struct promise *reservation = NULL;
    if (part->draft.replaces) {
        reservation = calendar_find_id(part->draft.calendar, terms_details(terms)->reservation);
        if (reservation && grows(&part->draft) && !check_allowed(call, reservation, part, verdict))
            return false;
    } else {
        reservation = reservation_named(call, part->pool, request->reservation);
        if (!reservation || !enter(call, reservation, part, verdict))
            return false;
    }
    GArray *pin = pin_of_lease(call, part, reservation);
    if (!ranges_equal(pin, terms_details(terms)->where.within))
        details_set_array(&ledger_edit_details(call->ledger, terms)->where.within,
                          pin ? g_array_ref(pin) : NULL);
    part->confined = !is_member(call, part->draft.project) || would_evade(call, part);
    if (part->confined)
        return confine(call, request, reservation, part, verdict);
    return !reservation || !(names_nodes(request) || request->size.remove) || call->force ||
           check_uses_its_nodes(call, &request->size, &part->draft, reservation);
}

void access_repin_leases(struct call *call, struct promise_ref reservation, GArray *pin)
{
    const struct promise *old = reservation.promise;
    const GArray *before = terms_details(&old->terms)->where.on;
    if (!terms_reserve(&old->terms) || old->holder->leases == 0 || !before ||
        ranges_equal(before, pin))
        return;
    g_autoptr(GPtrArray) promises = calendar_all(reservation.pool->calendar);
    for (guint i = 0; i < promises->len; i++) {
        struct promise_ref lease = {reservation.pool, promises->pdata[i]};
        struct terms terms = lease.promise->terms;
        if (lease.promise->holder != old->holder || !terms_details(&terms)->where.within)
            continue;
        details_set_array(&ledger_edit_details(call->ledger, &terms)->where.within,
                          pin && starts_within(&lease.promise->terms, pin) ? g_array_ref(pin)
                                                                           : NULL);
        struct cause repinning = cause_after(&call->cause, "repin");
        ledger_change_promise(call->ledger, lease, &terms, &repinning);
    }
}
