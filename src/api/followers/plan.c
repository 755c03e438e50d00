/* `follower.claim`, by which one follower at a time acts on a cluster; `follower.plan`: all
 * that a cluster's scheduler is to keep, as pieces of nodes and time; and `follower.move`. */
#include "admit/draft/draft.h"
#include "api/followers/followed.h"
#include "api/render/promise.h"
#include "api/render/reply.h"
#include "base/duration.h"
#include "base/text.h"
#include "ledger/partitions.h"
#include "model/placement.h"
#include "place/repair.h"
#include "store/tables/followers.h"

/* Every occurrence that starts this soon is listed. A later one is listed only if it has a node
 * that the later ones before it lack, for otherwise a job would have to run through those to reach
 * it. So a follower can be away this long. */
#define LISTED_IN_FULL WEEK

/* Slurm takes a job without a limit to last a year. */
#define FARTHEST_REACH (LISTED_IN_FULL + 366 * DAY)

struct plan_listing {
    struct promise_ref part;
    const struct terms *terms; /* of the promise, or of one of its children */
    int64_t now;
    json_t *pieces;
    GArray *shielded; /* the most slots on each node, of the later occurrences that are listed */
};

/* What tells a piece's occurrence or wave from the promise's others, wherever it is moved to. The
 * only run of a promise, and the first of a contract that doesn't recur, needs nothing. */
static int64_t run_of(const struct plan_listing *listing, const struct span *span)
{
    const struct terms *whole = &listing->part.promise->terms;
    if (!terms_intermittent(listing->terms))
        return NEVER;
    if (!terms_contract(whole))
        return span->nominal;
    return span->start == whole->start && !terms_details(whole)->when.rule ? NEVER : span->start;
}

static void list_piece(const struct plan_listing *listing, const struct span *span,
                       struct piece piece)
{
    const struct pool *pool = listing->part.pool;
    json_t *item = append_object(listing->pieces);
    put_time(item, "run", run_of(listing, span));
    put_time(item, "start", MAX(piece.start, listing->now));
    put_time(item, "end", piece.end);
    struct shape slot = calendar_slot(pool->calendar, listing->terms);
    put_number(item, "cores", piece.nodes.each * slot.cores);
    if (slot.gpus)
        put_number(item, "gpus", piece.nodes.each * slot.gpus);
    if (slot.mebibytes)
        put_number(item, "memory_mib", piece.nodes.each * slot.mebibytes);
    if (pool_node_names(pool)) {
        g_autoptr(GArray) nodes = ranges_of(piece.nodes.first, piece.nodes.stop, 1);
        put_hosts(item, "nodes", pool, nodes);
    }
}

static bool is_shielded(const struct plan_listing *listing, const struct span *span)
{
    if (span->start < listing->now + LISTED_IN_FULL)
        return false;
    g_autoptr(GArray) beyond = pool_node_names(listing->part.pool)
                                   ? terms_nodes_at(listing->terms, span->start)
                                   : ranges_of(0, 1, span->count);
    ranges_subtract(beyond, listing->shielded);
    ranges_add(listing->shielded, beyond);
    return beyond->len == 0;
}

static void list_span(const struct plan_listing *listing, const struct span *span)
{
    const GArray *placement = terms_details(listing->terms)->placement;
    if (!pool_node_names(listing->part.pool)) {
        list_piece(listing, span, (struct piece){span->start, span->end, {0, 1, span->count}});
        return;
    }
    /* An outage that names no nodes has none in particular, unless it is of them all. */
    if (listing->terms->kind == KIND_OUTAGE && span->count >= listing->part.pool->row.nodes) {
        FOR_EACH (const struct range, nodes,
                  node_names_present(pool_node_names(listing->part.pool)))
            list_piece(listing, span, (struct piece){span->start, span->end, *nodes});
        return;
    }
    for (guint i = placement ? placement_after(placement, listing->terms, span->start) : 0;
         placement && i < placement->len; i++) {
        const struct piece *piece = &g_array_index(placement, struct piece, i);
        if (piece->start >= span->end)
            break;
        if (piece->end > listing->now && !piece_is_empty(piece))
            list_piece(listing, span, *piece);
    }
}

static void list_pieces(struct plan_listing *listing)
{
    const struct terms *terms = listing->terms;
    const GArray *spans = terms_spans(terms);
    if (!spans || (!terms_intermittent(terms) && pool_node_names(listing->part.pool))) {
        list_span(listing, &(struct span){terms->start, terms->end, terms->count, 0});
        return;
    }
    g_autoptr(GArray) shielded = ranges_new();
    guint first = terms_intermittent(terms) ? spans_after(spans, listing->now) : 0;
    listing->shielded = shielded;
    for (guint i = first; i < spans->len; i++) {
        const struct span *span = &g_array_index(spans, struct span, i);
        if (i > first && span->start > listing->now + FARTHEST_REACH)
            break;
        if (!terms_intermittent(terms) || !is_shielded(listing, span))
            list_span(listing, span);
    }
}

static void put_partition(json_t *item, const struct call *call, struct promise_ref part)
{
    const char *text = part.pool->row.scheduler.partitions;
    if (!text || part.promise->terms.kind == KIND_OUTAGE)
        return;
    struct failure failure;
    g_autoptr(GArray) partitions = partitions_parse(text);
    const struct partition *partition = partition_for(
        call->ledger, partitions, part.promise->project, &part.promise->terms, &failure);
    put_text(item, partition ? "partition" : "unusable",
             partition ? partition->name : failure.message);
}

/* Only more than comes with its cores or GPUs can be known to have been asked for by name. */
static bool is_memory_unheld(struct promise_ref part)
{
    const struct pool_row *row = &part.pool->row;
    struct shape slot = terms_details(&part.promise->terms)->slot;
    int64_t share = slot.gpus > 0 ? shape_for_gpus(pool_node(row), slot.gpus).mebibytes : 0;
    int64_t per_core = row->scheduler.max_mebibytes_per_core;
    return slot.mebibytes > MAX(share, slot.cores * MAX(per_core, pool_memory_per_core(row))) &&
           (per_core > 0 || row->scheduler.traits & TRAIT_WHOLE_FOR_MEMORY);
}

static void list_promise(json_t *item, const struct call *call, struct promise_ref part)
{
    put_open_promise(item, call, part);
    json_object_del(item, "plan");
    json_object_del(item, "skipped");
    put_text(item, "version", followed_version(part).text);
    put_text(item, "qos", terms_details(&part.promise->terms)->qos);
    put_partition(item, call, part);
    if (is_memory_unheld(part))
        put_flag(item, "memory_unheld", true);
    json_t *mark = followed_mark(part);
    put(item, "enforcement", mark ? mark : json_null());
    struct plan_listing listing = {
        .part = part, .now = call->moment.now, .pieces = put_list(item, "pieces")};
    g_autoptr(GPtrArray) holders = followed_holders(part);
    for (guint i = 0; i < holders->len; i++) {
        listing.terms = &((const struct promise *)holders->pdata[i])->terms;
        list_pieces(&listing);
    }
}

bool run_follower_plan(struct call *call, const struct args *args, json_t *reply)
{
    put_number(reply, "seq", ledger_site(call->ledger)->last_seq);
    put_time(reply, "now", call->moment.now);
    json_t *list = put_list(reply, "promises");
    g_autoptr(GPtrArray) pools = ledger_pools(call->ledger);
    for (guint i = 0; i < pools->len; i++) {
        struct pool *pool = pools->pdata[i];
        if (!g_str_equal(pool->row.cluster, args->follow.cluster))
            continue;
        if (!call_pool(call, pool->row.name))
            return false;
        g_autoptr(GPtrArray) promises = calendar_all(pool->calendar);
        for (guint j = 0; j < promises->len; j++) {
            struct promise_ref part = {pool, promises->pdata[j]};
            struct promise_row row = promise_row_of(part);
            if (followed_is_enforceable(pool, &row))
                list_promise(append_object(list), call, part);
        }
    }
    return true;
}

bool run_follower_move(struct call *call, const struct args *args, json_t *reply)
{
    g_autoptr(GArray) parts = call_lookup(call, &args->id, args->pool);
    put_text(reply, "on", NULL);
    /* It may have ended since the follower read the plan. */
    if (!parts || parts->len == 0)
        return parts != NULL;
    struct promise_ref part = g_array_index(parts, struct promise_ref, 0);
    struct promise_row row = promise_row_of(part);
    if (!followed_is_enforceable(part.pool, &row) || row.terms.kind == KIND_OUTAGE)
        return invalid(call->failure, "id: it is no reservation or contract in a followed pool");
    g_autoptr(GArray) from = nodes_named(call, part.pool, "remove", args->remove);
    g_autoptr(GArray) to = from ? nodes_named(call, part.pool, "on", args->on) : NULL;
    if (!to)
        return false;
    g_autoptr(GArray) found = ranges_new();
    g_autoptr(GPtrArray) holders = followed_holders(part);
    for (guint i = 0; i < holders->len; i++) {
        struct placement_result result = {0};
        g_autoptr(GArray) nodes =
            place_elsewhere(part.pool->calendar, holders->pdata[i],
                            (struct relocation){args->start.value, from, to}, &result);
        ledger_record_placement(call->ledger, part.pool, &result, NULL, &call->cause);
        placement_result_clear(&result);
        ranges_add(found, nodes);
    }
    if (found->len > 0)
        put_hosts(reply, "on", part.pool, found);
    return true;
}

bool run_follower_claim(struct call *call, const struct args *args, json_t *reply)
{
    const struct follow_args *claim = &args->follow;
    struct store *store = ledger_store(call->ledger);
    struct follower_row row = {.cluster = claim->cluster, .metered_until = call->clock};
    if (!store_read_follower(store, &row, call->failure))
        return false;
    if (row.expires_at > call->clock && !g_str_equal(row.holder, claim->follower) &&
        g_strcmp0(row.holder, claim->replaces) != 0) {
        put_text(reply, "reason", "followed");
        put_text(reply, "follower", row.holder);
        put_text(reply, "tag", row.tag);
        return failed(call->failure, FAILURE_REFUSED,
                      "%s already has a follower, %s; if that has died, its claim lapses on %s",
                      claim->cluster, row.holder, call_when(call, row.expires_at).text);
    }
    if (!*row.tag)
        g_snprintf(row.tag, sizeof row.tag, "em%05x", g_random_int() & 0xfffffU);
    g_strlcpy(row.holder, claim->follower, sizeof row.holder);
    row.expires_at = call->clock + (claim->resign.value ? 0 : CLAIM_SECONDS);
    row.seen_at =
        MAX(row.seen_at, claim->seen.given ? MIN(claim->seen.value, call->clock) : call->clock);
    if (claim->metered.given)
        row.metered_until = claim->metered.value;
    put_text(reply, "cluster", row.cluster);
    put_text(reply, "follower", row.holder);
    put_text(reply, "tag", row.tag);
    put_time(reply, "end", row.expires_at);
    put_time(reply, "metered", row.metered_until);
    return call->dry_run || store_write_follower(store, &row, call->failure);
}
