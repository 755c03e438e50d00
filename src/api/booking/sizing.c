/* How large a promise is, and which nodes it is pinned to. */
#include <inttypes.h>
#include <string.h>

#include "api/booking/proposal.h"
#include "api/operations.h"
#include "api/render/reply.h"
#include "base/hostlist.h"
#include "base/scan.h"
#include "base/size.h"

static struct short_text whereabouts(const struct call *call, const char *node)
{
    g_autoptr(GPtrArray) pools = ledger_pools(call->ledger);
    for (guint i = 0; i < pools->len; i++) {
        const struct pool *pool = pools->pdata[i];
        if (pool_node_names(pool) && node_number(pool_node_names(pool), node) >= 0)
            return short_text_of("; it is in %s", pool->row.name);
    }
    return short_text_of("%s", "");
}

GArray *nodes_named(struct call *call, const struct pool *pool, const char *field,
                    const char *hostlist)
{
    g_autoptr(GPtrArray) names = hostlist_expand(hostlist, call->failure);
    g_autoptr(GArray) nodes = ranges_new();
    bool ok = names && (pool_node_names(pool) ||
                        invalid(call->failure, "the nodes of %s have no names, so none is %s",
                                pool->row.name, quote(names->pdata[0]).text));
    for (guint i = 0; ok && i < names->len; i++) {
        int64_t number = node_number(pool_node_names(pool), names->pdata[i]);
        ranges_append(nodes, number, number + 1, 1);
        ok = number >= 0 ||
             invalid(call->failure, "%s has no node %s%s", pool->row.name,
                     quote(names->pdata[i]).text, whereabouts(call, names->pdata[i]).text);
    }
    if (!ok) {
        failure_locate(call->failure, "%s", field);
        return NULL;
    }
    ranges_tidy(nodes);
    ranges_level(nodes, 1);
    return g_steal_pointer(&nodes);
}

bool leaves_nothing(struct call *call)
{
    return invalid(call->failure, "that would leave it nothing; release it instead");
}

static bool count_is_given(const struct args *args)
{
    return args->nodes.given || args->cores.given || args->slots.given;
}

bool size_is_given(const struct args *args)
{
    return count_is_given(args) || args->slot || args->on || args->per_node || args->add ||
           args->remove;
}

struct number *size_field(struct args *args, const struct terms *terms)
{
    if (args->slots.given || args->slot || g_str_equal(unit_of(terms), "slot"))
        return &args->slots;
    return terms_partial(terms) ? &args->cores : &args->nodes;
}

static int64_t slots_a_node(const struct booking_part *proposal)
{
    const struct calendar *calendar = proposal->draft.calendar;
    return shape_slots(calendar->node, calendar_slot(calendar, &proposal->draft.terms));
}

/* Each copies the ranges, which may be NULL. */
static void set_on(struct call *call, struct booking_part *proposal, GArray *nodes)
{
    details_set_array(&ledger_edit_details(call->ledger, &proposal->draft.terms)->where.on,
                      nodes ? g_array_copy(nodes) : NULL);
}

static void set_per_node(struct call *call, struct booking_part *proposal, GArray *slots)
{
    details_set_array(&ledger_edit_details(call->ledger, &proposal->draft.terms)->where.per_node,
                      slots ? g_array_copy(slots) : NULL);
}

/* Where the pin leaves no choice, the promise has shares. */
static bool derive_shares(struct call *call, struct booking_part *proposal)
{
    const struct terms *terms = &proposal->draft.terms;
    g_autoptr(GArray) shares = g_array_copy(terms_details(terms)->where.on);
    int64_t nodes = ranges_total(shares);
    int64_t most = nodes * slots_a_node(proposal);
    if (!terms_partial(terms) &&
        (terms->count > most || (terms->kind == KIND_OUTAGE && terms->count < most)))
        return invalid(call->failure, "nodes: it is for %s, but on names %" PRId64,
                       counted(terms->count, "node").text, nodes);
    bool exact = (terms->count == most || (nodes == 1 && terms->count < most)) &&
                 !terms_first_available(terms);
    ranges_level(shares, terms->count / nodes);
    set_per_node(call, proposal, exact ? shares : NULL);
    return true;
}

static bool pin(struct call *call, const struct args *args, struct booking_part *proposal)
{
    g_autoptr(GArray) on = nodes_named(call, proposal->pool, "on", args->on);
    if (!on)
        return false;
    if (!count_is_given(args))
        proposal->draft.terms.count = MAX(1, ranges_total(on) * slots_a_node(proposal));
    set_on(call, proposal, on);
    return derive_shares(call, proposal);
}

static bool pin_shares(struct call *call, struct booking_part *proposal, GArray *shares)
{
    FOR_EACH (struct range, range, shares)
        if (range->each > slots_a_node(proposal))
            return invalid(call->failure, "%s has room for no more than %s",
                           node_name(pool_node_names(proposal->pool), range->first),
                           counted(slots_a_node(proposal), unit_of(&proposal->draft.terms)).text);
    proposal->draft.terms.count = ranges_total(shares);
    set_per_node(call, proposal, shares);
    ranges_level(shares, 1);
    set_on(call, proposal, shares);
    return shares->len > 0 || leaves_nothing(call);
}

/* Takes ":8", and the comma or blank after it. */
static bool scan_share(const char **at, int64_t *share)
{
    if (!scan_one_of(at, ":"))
        return false;
    scan_blanks(at);
    if (!scan_digits(at, share) || *share >= MAX_SLOTS)
        return false;
    bool parted = scan_blanks(at);
    return scan_one_of(at, ",") || parted || **at == '\0';
}

/* c1-5:8,c1-[6-7]:16 */
static bool read_per_node(struct call *call, const char *text, struct booking_part *proposal)
{
    g_autoptr(GArray) shares = ranges_new();
    const char *at = text;
    int64_t names = 0;
    do {
        g_autofree char *hosts = g_strndup(at, strcspn(at, ":"));
        int64_t share = 0;
        at += strlen(hosts);
        if (!scan_share(&at, &share))
            return invalid(call->failure, "per_node: %s is not of the form n[1-2]:8,n3:4",
                           quote(text).text);
        names += hostlist_count(hosts);
        if (names > MAX_NAMED_NODES)
            return invalid(call->failure, "per_node: it names more than the limit of %d nodes",
                           MAX_NAMED_NODES);
        g_autoptr(GArray) nodes = nodes_named(call, proposal->pool, "per_node", hosts);
        if (!nodes)
            return false;
        ranges_level(nodes, share);
        g_array_append_vals(shares, nodes->data, nodes->len);
    } while (!scan_end(&at));
    ranges_tidy(shares);
    return pin_shares(call, proposal, shares) || failed_in(call->failure, "per_node");
}

static bool read_slot(struct call *call, const struct args *args, struct booking_part *proposal)
{
    struct args slot = {0};
    if (args->slot && (args->nodes.given || args->cores.given))
        return invalid(call->failure, "slot goes with slots, not with nodes or cores");
    if (args->slot &&
        !fields_read_all(slot_fields, args->slot, &call->moment, &slot, call->failure))
        return failed_in(call->failure, "slot");
    if (proposal->pool->row.nodes > MAX_NAMED_NODES)
        return invalid(call->failure, "a pool of more than %d nodes takes only whole nodes",
                       MAX_NAMED_NODES);
    ledger_edit_details(call->ledger, &proposal->draft.terms)->slot =
        (struct shape){MAX(slot.cores.value, 1), slot.memory.value, slot.gpus.value};
    place_all_promises(call->ledger, proposal->pool, &call->cause);
    return true;
}

static bool read_count(struct call *call, const struct args *args, struct terms *terms)
{
    if (args->nodes.given + args->cores.given + args->slots.given > 1)
        return invalid(call->failure, "give only one of nodes, cores and slots");
    if (args->per_node && (count_is_given(args) || args->on))
        return invalid(call->failure, "per_node stands in place of on and a size");
    if (count_is_given(args))
        terms->count = args->nodes.value + args->cores.value + args->slots.value;
    return true;
}

static bool check_total(struct call *call, const struct booking_part *proposal)
{
    const struct terms *terms = &proposal->draft.terms;
    return (terms->count <= MAX_SLOTS &&
            terms->count * calendar_slot(proposal->draft.calendar, terms).cores <= MAX_CORES) ||
           invalid(call->failure, "%s are more than the limit of %d slots and %" PRId64 " cores",
                   counted(terms->count, unit_of(terms)).text, MAX_SLOTS, MAX_CORES);
}

bool size_read(struct call *call, const struct args *args, struct booking_part *proposal)
{
    bool partial = args->cores.given || args->slots.given || args->slot || args->per_node;
    if (!count_is_given(args) && !args->on && !args->per_node)
        return invalid(call->failure, "%s is missing: say how many, or name them with on",
                       args->slot ? "slots" : "nodes");
    return read_count(call, args, &proposal->draft.terms) &&
           (!partial || read_slot(call, args, proposal)) &&
           (!args->on || pin(call, args, proposal)) &&
           (!args->per_node || read_per_node(call, args->per_node, proposal)) &&
           check_total(call, proposal);
}

/* The slots that it has on each node, if that is settled. The caller unrefs them. */
static GArray *settled_slots(const struct call *call, const struct terms *terms)
{
    if (terms_details(terms)->where.per_node)
        return g_array_copy(terms_details(terms)->where.per_node);
    if (terms_intermittent(terms) || terms->kind == KIND_OUTAGE ||
        terms_full_at(terms) > call->moment.now)
        return NULL;
    return terms_nodes_at(terms, call->moment.now);
}

static bool add_and_remove(struct call *call, const struct args *args,
                           const struct booking_part *proposal, GArray *slots)
{
    g_autoptr(GArray) added =
        args->add ? nodes_named(call, proposal->pool, "add", args->add) : ranges_new();
    g_autoptr(GArray) removed = args->remove && added
                                    ? nodes_named(call, proposal->pool, "remove", args->remove)
                                    : ranges_new();
    if (!added || !removed)
        return false;
    g_autoptr(GArray) strangers = g_array_copy(removed);
    ranges_drop(strangers, slots);
    if (strangers->len > 0)
        return invalid(call->failure, "remove: '%s' doesn't have %s", proposal->draft.replaces->id,
                       node_name(pool_node_names(proposal->pool),
                                 g_array_index(strangers, struct range, 0).first));
    ranges_drop(slots, added);
    ranges_level(added, slots_a_node(proposal));
    ranges_add(slots, added);
    ranges_drop(slots, removed);
    return true;
}

/* The promise gets exactly these slots, and is afterwards as free to move as it was. */
static bool reshape(struct call *call, struct booking_part *proposal, GArray *slots)
{
    const struct terms *old = &proposal->draft.replaces->terms;
    if (!pin_shares(call, proposal, slots))
        return false;
    if (terms_details(old)->where.per_node)
        return true;
    proposal->pinning = PINNING_NO_PER_NODE;
    if (terms_details(old)->where.on)
        ranges_add(slots, terms_details(old)->where.on);
    ranges_level(slots, 1);
    set_on(call, proposal, terms_details(old)->where.on ? slots : NULL);
    return true;
}

static bool repin(struct call *call, const struct args *args, struct booking_part *proposal,
                  GArray *slots)
{
    const struct promise *old = proposal->draft.replaces;
    g_autoptr(GArray) on = nodes_named(call, proposal->pool, "on", args->on);
    if (!on)
        return false;
    if (slots && terms_partial(&old->terms) && count_is_given(args) && ranges_total(on) == 1) {
        ranges_drop(slots, on);
        ranges_level(on, proposal->draft.terms.count);
        ranges_add(slots, on);
        return reshape(call, proposal, slots);
    }
    return pin(call, args, proposal);
}

/* A promise with shares keeps them as it grows. Whole nodes are then added from anywhere. */
static bool resize(struct call *call, struct booking_part *proposal)
{
    const struct terms *terms = &proposal->draft.terms;
    const GArray *shares = terms_details(terms)->where.per_node;
    if (!terms_details(terms)->where.on || terms->count == proposal->draft.replaces->terms.count)
        return true;
    if (!shares || terms_intermittent(terms) || terms->kind == KIND_OUTAGE)
        return derive_shares(call, proposal);
    proposal->pinning = PINNING_EXACT;
    if (terms->count < ranges_total(shares))
        set_per_node(call, proposal, NULL);
    else if (!terms_partial(terms))
        set_on(call, proposal, NULL);
    return true;
}

/* A running lease may gain nodes or give some up, but not exchange them. */
static bool check_stays(struct call *call, const struct booking_part *proposal)
{
    const struct promise *old = proposal->draft.replaces;
    const GArray *on = terms_details(&proposal->draft.terms)->where.on;
    if (!on || !terms_running_lease(&old->terms, call->moment.now))
        return true;
    g_autoptr(GArray) kept = terms_nodes_at(&old->terms, call->moment.now);
    int64_t had = ranges_total(kept);
    ranges_keep(kept, on);
    return ranges_total(kept) >= MIN(had, proposal->draft.terms.count) ||
           invalid(call->failure, "on: '%s' is running, so it can't move to other nodes", old->id);
}

static bool check_unit(struct call *call, const struct args *args, const struct promise *old)
{
    const char *unit = unit_of(&old->terms);
    bool wrong = terms_partial(&old->terms)
                     ? args->nodes.given || (args->cores.given && !g_str_equal(unit, "core"))
                     : args->cores.given || args->slots.given || args->per_node;
    if (wrong || args->slot)
        return invalid(call->failure, "'%s' is counted in %ss, so give %ss", old->id, unit, unit);
    if ((args->add || args->remove) && (count_is_given(args) || args->on || args->per_node))
        return invalid(call->failure, "add and remove can't go with a size, on or per_node");
    return !args->occurrence.given || !(args->on || args->per_node || args->add || args->remove) ||
           invalid(call->failure,
                   "an occurrence can have other times or another size, but the nodes "
                   "that are named are the whole series'");
}

static bool edit(struct call *call, const struct args *args, struct booking_part *proposal)
{
    const struct promise *old = proposal->draft.replaces;
    g_autoptr(GArray) slots = settled_slots(call, &old->terms);
    if (args->per_node)
        return read_per_node(call, args->per_node, proposal) && check_stays(call, proposal);
    if (args->on)
        return repin(call, args, proposal, slots) && check_stays(call, proposal);
    if (!args->add && !args->remove)
        return resize(call, proposal);
    if (!slots && pool_node_names(proposal->pool))
        return invalid(call->failure,
                       "'%s' has no settled nodes to add to or remove from; give on, "
                       "or a new size",
                       old->id);
    return add_and_remove(call, args, proposal, slots) && reshape(call, proposal, slots);
}

bool size_edit(struct call *call, const struct args *args, struct booking_part *proposal)
{
    struct terms *terms = &proposal->draft.terms;
    if (!size_is_given(args))
        return true;
    if (!check_unit(call, args, proposal->draft.replaces) || !read_count(call, args, terms))
        return false;
    if (terms->count == 0 && !args->on)
        return leaves_nothing(call);
    return (args->occurrence.given || edit(call, args, proposal)) && check_total(call, proposal) &&
           (terms->count > 0 || leaves_nothing(call));
}
