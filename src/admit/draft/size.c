/* How large a promise is, and which nodes it is pinned to. */
#include <inttypes.h>
#include <string.h>

#include "admit/draft/draft.h"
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
    if (!call_spend(call, hostlist_count(hostlist) * 2 * WORK_A_LOOKUP))
        return NULL;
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

enum size_unit size_unit_for(const struct size_request *size, const struct terms *terms)
{
    if (size->unit == SIZE_GPUS || size->unit == SIZE_MEMORY)
        return size->unit;
    if (size->unit == SIZE_NOT_GIVEN && terms_in_gpus(terms))
        return SIZE_GPUS;
    if (size->unit == SIZE_SLOTS || size->slot.cores > 0 || g_str_equal(unit_of(terms), "slot"))
        return SIZE_SLOTS;
    return terms_partial(terms) ? SIZE_CORES : SIZE_NODES;
}

/* The set of the listed nodes, which may be none. The caller unrefs it. */
static GArray *listed_nodes(struct call *call, const struct pool *pool, const char *field,
                            struct node_list *list)
{
    if (!list)
        return ranges_new();
    if (list->pool != pool || !list->nodes)
        details_set_array(&list->nodes, nodes_named(call, pool, field, list->text));
    list->pool = pool;
    return list->nodes ? g_array_copy(list->nodes) : NULL;
}

static int64_t slots_a_node(const struct booking_part *part)
{
    const struct calendar *calendar = part->draft.calendar;
    return shape_slots(calendar->node, calendar_slot(calendar, &part->draft.terms));
}

/* Each copies the ranges, which may be NULL. */
static void set_on(struct call *call, struct booking_part *part, GArray *nodes)
{
    details_set_array(&ledger_edit_details(call->ledger, &part->draft.terms)->where.on,
                      nodes ? g_array_copy(nodes) : NULL);
}

static void set_per_node(struct call *call, struct booking_part *part, GArray *slots)
{
    details_set_array(&ledger_edit_details(call->ledger, &part->draft.terms)->where.per_node,
                      slots ? g_array_copy(slots) : NULL);
}

/* Where the pin leaves no choice, it must have so many on each node. */
static bool derive_per_node(struct call *call, struct booking_part *part)
{
    const struct terms *terms = &part->draft.terms;
    g_autoptr(GArray) per_node = g_array_copy(terms_details(terms)->where.on);
    int64_t nodes = ranges_total(per_node);
    int64_t most = nodes * slots_a_node(part);
    if (!terms_partial(terms) &&
        (terms->count > most || (terms->kind == KIND_OUTAGE && terms->count < most)))
        return invalid(call->failure, "nodes: it is for %s, but on names %" PRId64,
                       counted(terms->count, "node").text, nodes);
    bool exact = (terms->count == most || (nodes == 1 && terms->count < most)) &&
                 !terms_first_available(terms);
    ranges_level(per_node, terms->count / nodes);
    set_per_node(call, part, exact ? per_node : NULL);
    return true;
}

static bool pin(struct call *call, const struct size_request *size, struct booking_part *part)
{
    g_autoptr(GArray) on = listed_nodes(call, part->pool, "on", size->on);
    if (!on)
        return false;
    if (size->unit == SIZE_NOT_GIVEN)
        part->draft.terms.count = MAX(1, ranges_total(on) * slots_a_node(part));
    set_on(call, part, on);
    return derive_per_node(call, part);
}

static bool pin_per_node(struct call *call, struct booking_part *part, GArray *per_node)
{
    FOR_EACH (struct range, range, per_node)
        if (range->each > slots_a_node(part))
            return invalid(call->failure, "%s has room for no more than %s",
                           node_name(pool_node_names(part->pool), range->first),
                           counted(slots_a_node(part), unit_of(&part->draft.terms)).text);
    part->draft.terms.count = ranges_total(per_node);
    set_per_node(call, part, per_node);
    ranges_level(per_node, 1);
    set_on(call, part, per_node);
    return per_node->len > 0 || leaves_nothing(call);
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
static bool parse_per_node(struct call *call, const struct pool *pool, const char *text,
                           GArray *per_node)
{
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
        g_autoptr(GArray) nodes = nodes_named(call, pool, "per_node", hosts);
        if (!nodes)
            return false;
        ranges_level(nodes, share);
        g_array_append_vals(per_node, nodes->data, nodes->len);
    } while (!scan_end(&at));
    ranges_tidy(per_node);
    return true;
}

static bool read_per_node(struct call *call, struct node_list *list, struct booking_part *part)
{
    if (list->pool != part->pool) {
        details_set_array(&list->nodes, ranges_new());
        list->pool = parse_per_node(call, part->pool, list->text, list->nodes) ? part->pool : NULL;
    }
    if (!list->pool)
        return false;
    g_autoptr(GArray) per_node = g_array_copy(list->nodes);
    return pin_per_node(call, part, per_node) || failed_in(call->failure, "per_node");
}

/* Parts need every promise of the pool to have a place. */
static bool allow_parts(struct call *call, struct booking_part *part)
{
    if (!terms_partial(&part->draft.terms))
        return true;
    if (part->pool->row.nodes > MAX_NAMED_NODES)
        return invalid(call->failure, "a pool of more than %d nodes takes only whole nodes",
                       MAX_NAMED_NODES);
    const struct calendar *calendar = part->pool->calendar;
    int64_t unplaced = (int64_t)(g_hash_table_size(calendar->ids) - calendar->placed);
    if (!call_spend(call, unplaced * WORK_A_ROW))
        return false;
    place_all_promises(call->ledger, part->pool, &call->cause);
    return true;
}

static bool read_count(struct call *call, const struct size_request *size, struct terms *terms)
{

    if (size->per_node && (size->unit != SIZE_NOT_GIVEN || size->on))
        return invalid(call->failure, "per_node stands in place of on and a size");
    if (size->unit != SIZE_NOT_GIVEN)
        terms->count = size->count;
    return true;
}

static bool check_total(struct call *call, const struct booking_part *part)
{
    const struct terms *terms = &part->draft.terms;
    if (terms_partial(terms) && terms->count > 0 &&
        terms->details->slot.mebibytes > MAX_TOTAL_MEBIBYTES / terms->count)
        return invalid(call->failure, "that is more than the limit of %s of memory in a promise",
                       memory_text(MAX_TOTAL_MEBIBYTES).text);
    return (terms->count <= MAX_SLOTS &&
            terms->count * calendar_slot(part->draft.calendar, terms).cores <= MAX_CORES) ||
           invalid(call->failure, "%s are more than the limit of %d slots and %" PRId64 " cores",
                   counted(terms->count, unit_of(terms)).text, MAX_SLOTS, MAX_CORES);
}

bool size_read(struct call *call, const struct size_request *size, struct booking_part *part)
{
    if (size->unit == SIZE_NOT_GIVEN && !size->on && !size->per_node)
        return invalid(call->failure, "%s is missing: say how many, or name them with on",
                       size->slot.cores > 0 ? "slots" : "nodes");
    return read_count(call, size, &part->draft.terms) && slot_read(call, size, part) &&
           allow_parts(call, part) && (!size->on || pin(call, size, part)) &&
           (!size->per_node || read_per_node(call, size->per_node, part)) &&
           check_total(call, part);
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

static bool add_and_remove(struct call *call, const struct size_request *size,
                           const struct booking_part *part, GArray *slots)
{
    g_autoptr(GArray) added = listed_nodes(call, part->pool, "add", size->add);
    g_autoptr(GArray) removed =
        added ? listed_nodes(call, part->pool, "remove", size->remove) : NULL;
    if (!added || !removed)
        return false;
    g_autoptr(GArray) strangers = g_array_copy(removed);
    ranges_drop(strangers, slots);
    if (strangers->len > 0)
        return invalid(call->failure, "remove: '%s' doesn't have %s", part->draft.replaces->id,
                       node_name(pool_node_names(part->pool),
                                 g_array_index(strangers, struct range, 0).first));
    ranges_drop(slots, added);
    ranges_level(added, slots_a_node(part));
    ranges_add(slots, added);
    ranges_drop(slots, removed);
    return true;
}

/* The promise gets exactly these slots, and is afterwards as free to move as it was. */
static bool reshape(struct call *call, struct booking_part *part, GArray *slots)
{
    const struct terms *old = &part->draft.replaces->terms;
    if (!pin_per_node(call, part, slots))
        return false;
    if (terms_details(old)->where.per_node)
        return true;
    part->pinning = PINNING_NO_PER_NODE;
    if (terms_details(old)->where.on)
        ranges_add(slots, terms_details(old)->where.on);
    ranges_level(slots, 1);
    set_on(call, part, terms_details(old)->where.on ? slots : NULL);
    return true;
}

static bool repin(struct call *call, const struct size_request *size, struct booking_part *part,
                  GArray *slots)
{
    const struct promise *old = part->draft.replaces;
    g_autoptr(GArray) on = listed_nodes(call, part->pool, "on", size->on);
    if (!on)
        return false;
    if (slots && terms_partial(&old->terms) && size->unit != SIZE_NOT_GIVEN &&
        terms_details(&old->terms)->sizing != SIZING_GPUS && ranges_total(on) == 1) {
        ranges_drop(slots, on);
        ranges_level(on, part->draft.terms.count);
        ranges_add(slots, on);
        return reshape(call, part, slots);
    }
    return pin(call, size, part);
}

/* A promise with exact nodes keeps them as it grows. Whole nodes are then added from anywhere. */
static bool resize(struct call *call, struct booking_part *part)
{
    const struct terms *terms = &part->draft.terms;
    const GArray *per_node = terms_details(terms)->where.per_node;
    if (!terms_details(terms)->where.on || terms->count == part->draft.replaces->terms.count)
        return true;
    if (!per_node || terms_intermittent(terms) || terms->kind == KIND_OUTAGE)
        return derive_per_node(call, part);
    part->pinning = PINNING_EXACT;
    if (terms->count < ranges_total(per_node))
        set_per_node(call, part, NULL);
    else if (!terms_partial(terms))
        set_on(call, part, NULL);
    return true;
}

/* A running lease may gain nodes or give some up, but not exchange them. */
static bool check_stays(struct call *call, const struct booking_part *part)
{
    const struct promise *old = part->draft.replaces;
    const GArray *on = terms_details(&part->draft.terms)->where.on;
    if (!on || !terms_running_lease(&old->terms, call->moment.now))
        return true;
    g_autoptr(GArray) kept = terms_nodes_at(&old->terms, call->moment.now);
    int64_t had = ranges_total(kept);
    ranges_keep(kept, on);
    return ranges_total(kept) >= MIN(had, part->draft.terms.count) ||
           invalid(call->failure, "on: '%s' is running, so it can't move to other nodes", old->id);
}

static bool check_unit(struct call *call, const struct change_request *request,
                       const struct promise *old)
{
    const struct size_request *size = &request->size;
    const char *unit = unit_of(&old->terms);
    bool wrong =
        terms_partial(&old->terms)
            ? size->unit == SIZE_NODES || (size->unit == SIZE_CORES && !g_str_equal(unit, "core"))
            : size->unit == SIZE_CORES || size->unit == SIZE_SLOTS || size->per_node;
    if (wrong || size->slot.cores > 0)
        return invalid(call->failure, "'%s' is counted in %ss, so give %ss", old->id,
                       terms_in_gpus(&old->terms) ? "GPU" : unit,
                       terms_in_gpus(&old->terms) ? "gpu" : unit);
    if ((size->add || size->remove) && (size->unit != SIZE_NOT_GIVEN || size->on || size->per_node))
        return invalid(call->failure, "add and remove can't go with a size, on or per_node");
    return !request->occurrence.given ||
           !(size->on || size->per_node || size->add || size->remove) ||
           invalid(call->failure,
                   "an occurrence can have other times or another size, but the nodes "
                   "that are named are the whole series'");
}

static bool edit(struct call *call, const struct size_request *size, struct booking_part *part)
{
    const struct promise *old = part->draft.replaces;
    g_autoptr(GArray) slots = settled_slots(call, &old->terms);
    if (size->per_node)
        return read_per_node(call, size->per_node, part) && check_stays(call, part);
    if (size->on)
        return repin(call, size, part, slots) && check_stays(call, part);
    if (!size->add && !size->remove)
        return resize(call, part);
    if (!slots && pool_node_names(part->pool))
        return invalid(call->failure,
                       "'%s' has no settled nodes to add to or remove from; give on, "
                       "or a new size",
                       old->id);
    return add_and_remove(call, size, part, slots) && reshape(call, part, slots);
}

bool size_edit(struct call *call, const struct change_request *request, struct booking_part *part)
{
    const struct size_request *size = &request->size;
    struct terms *terms = &part->draft.terms;
    if (!size_is_given(size))
        return true;
    if (!check_unit(call, request, part->draft.replaces) || !read_count(call, size, terms))
        return false;
    if (size->unit == SIZE_GPUS &&
        !(slot_edit_gpus(call, request, part) && allow_parts(call, part)))
        return false;
    if (terms->count == 0 && !size->on)
        return leaves_nothing(call);
    return (request->occurrence.given || edit(call, size, part)) && check_total(call, part) &&
           (terms->count > 0 || leaves_nothing(call));
}
