/* The changes: each is made to the cache and entered in the journal. */
#include "ledger/changes.h"

#include "ledger/cache.h"
#include "ledger/journal.h"

struct details *ledger_edit_details(struct ledger *ledger, struct terms *terms)
{
    struct details *details = details_copy(terms->details);
    details->written_at = ledger->now;
    terms->details = details;
    g_ptr_array_add(ledger->edited, details);
    return details;
}

/* The meter has no loans, so each tells for itself what it has had. */
static void note_lent_node(struct ledger *ledger, const struct pool *pool, struct terms *terms)
{
    if (terms->standing != STANDING_BORROWED || terms_partial(terms) ||
        terms_details(terms)->lent_cores > 0)
        return;
    struct details *details = ledger_edit_details(ledger, terms);
    details->lent_cores = pool->row.cores;
    details->lent_gpus = pool->row.gpus;
}

const struct promise *ledger_add_moved_promise(struct ledger *ledger, struct pool *pool,
                                               const char *project, const char *name,
                                               const struct terms *terms, const struct cause *cause)
{
    struct promise_row row = {pool->row.name, project, name, *terms, OUTCOME_OPEN, NULL};
    row.terms.serial = ++ledger->site.last_serial;
    row.terms.user = pool_keep_user(pool, terms->user);
    row.terms.revision = MAX(terms->revision, 1);
    note_lent_node(ledger, pool, &row.terms);
    journal_add_promise(ledger, pool, NULL, &row, cause)->took_serial = true;
    return calendar_add(cache_calendar(pool, terms->standing), project, name, &row.terms);
}

const struct promise *ledger_add_promise(struct ledger *ledger, struct pool *pool,
                                         const char *project, const char *name,
                                         const struct terms *terms, const struct cause *cause)
{
    struct terms made = *terms;
    made.user = cause->user;
    return ledger_add_moved_promise(ledger, pool, project, name, &made, cause);
}

static void change_promise(struct ledger *ledger, struct promise_ref part,
                           const struct terms *terms, bool revises, const struct cause *cause)
{
    struct promise_row row = promise_row_of(part);
    row.terms = *terms;
    row.terms.user = part.promise->terms.user;
    row.terms.revision = part.promise->terms.revision + revises;
    note_lent_node(ledger, part.pool, &row.terms);
    journal_add_promise(ledger, part.pool, part.promise, &row, cause);
    calendar_change(cache_calendar(part.pool, terms->standing), part.promise, &row.terms);
}

/* Time does its work in as many steps as the pool is looked at, so it raises no revision. */
void ledger_change_promise(struct ledger *ledger, struct promise_ref part,
                           const struct terms *terms, const struct cause *cause)
{
    bool revises = !cause_is_time(cause) && !terms_promise_the_same(&part.promise->terms, terms);
    change_promise(ledger, part, terms, revises, cause);
}

void ledger_revise_promise(struct ledger *ledger, struct promise_ref part,
                           const struct cause *cause)
{
    struct cause revising = cause_after(cause, ACTION_REVISE);
    change_promise(ledger, part, &part.promise->terms, true, &revising);
}

struct promise_row ledger_release_promise(struct ledger *ledger, struct promise_ref part,
                                          const struct cause *cause)
{
    struct promise_row row = promise_row_of(part);
    row.outcome = row.terms.start > ledger->now ? OUTCOME_CANCELLED : OUTCOME_RELEASED;
    if (row.outcome == OUTCOME_RELEASED)
        row.terms.end = ledger->now;
    row.terms.revision++;

    struct effect *effect = journal_add_promise(ledger, part.pool, part.promise, &row, cause);
    calendar_remove(cache_calendar(part.pool, row.terms.standing), part.promise);

    return effect->entry.subject;
}

struct promise_row ledger_give_reason(struct ledger *ledger, size_t release, const char *reason)
{
    struct promise_row *row = &((struct effect *)ledger->journal->pdata[release])->entry.subject;
    const struct details *before = row->terms.details;
    details_set_text(&ledger_edit_details(ledger, &row->terms)->reason, reason);
    details_ref(row->terms.details);
    details_unref(before);
    return *row;
}

struct promise_row ledger_record(struct ledger *ledger, struct pool *pool,
                                 const struct promise_row *row, const struct cause *cause)
{
    struct promise_row stored = *row;
    stored.terms.user = row->terms.serial == 0 ? cause->user : row->terms.user;
    stored.terms.revision = MAX(row->terms.revision, 1);
    note_lent_node(ledger, pool, &stored.terms);
    struct effect *effect = journal_add_promise(ledger, pool, NULL, &stored, cause);
    effect->type = EFFECT_RECORD;
    effect->took_serial = row->terms.serial == 0;
    if (effect->took_serial)
        effect->entry.subject.terms.serial = ++ledger->site.last_serial;
    cache_note_pending(ledger, row);
    cache_forget_past(ledger, row);
    return effect->entry.subject;
}

static void change_pool(struct ledger *ledger, struct pool *pool, struct pool_change change,
                        const char *detail, const struct cause *cause)
{
    struct log_row entry = {.cause = *cause, .subject.pool = pool->row.name, .detail = detail};
    struct effect *effect = journal_add(ledger, EFFECT_POOL, &entry);
    change.before = pool->row;
    change.existed = pool->exists;
    pool_row_ref(&change.before);
    pool_row_ref(&change.after);
    effect->pool = pool;
    effect->pool_change = g_memdup2(&change, sizeof change);
    cache_set_pool(pool, &change.after, change.exists);
}

struct pool *ledger_put_pool(struct ledger *ledger, const struct pool_row *row,
                             const struct cause *cause)
{
    struct pool *pool = cache_place_pool(ledger, row->name);
    bool was_placed = pool->calendar != NULL;
    if (!was_placed)
        cache_add_calendar(ledger, pool);
    pool->calendar->budget = &ledger->budget;
    if (!pool->exists)
        calendar_set_now(pool->calendar, ledger->now, NULL, NULL);

    g_autofree char *detail = pool_change_text(pool->exists ? &pool->row : NULL, row);
    if (*detail)
        change_pool(ledger, pool,
                    (struct pool_change){.after = *row, .exists = true, .was_placed = was_placed},
                    detail, cause);
    return pool;
}

void ledger_remove_pool(struct ledger *ledger, struct pool *pool, const struct cause *cause)
{
    change_pool(ledger, pool, (struct pool_change){.after = pool->row, .was_placed = true}, NULL,
                cause);
}

void ledger_put_roster(struct ledger *ledger, const char *project, struct roster *roster,
                       const struct cause *cause)
{
    g_autofree char *detail = roster_text(roster);
    struct log_row entry = {.cause = *cause, .subject.project = project, .detail = detail};
    journal_add(ledger, EFFECT_MEMBERS, &entry)->roster_before =
        roster_copy(g_hash_table_lookup(ledger->members, project));
    g_hash_table_insert(ledger->members, g_strdup(project), roster);
}

void ledger_put_members(struct ledger *ledger, const char *project, char **users,
                        const struct cause *cause)
{
    const struct roster *old = g_hash_table_lookup(ledger->members, project);
    g_autoptr(GStrvBuilder) leads = g_strv_builder_new();
    for (char **lead = old->leads; *lead; lead++)
        if (names_have(users, *lead))
            g_strv_builder_add(leads, *lead);
    struct roster *roster = g_new(struct roster, 1);
    *roster =
        (struct roster){NULL, g_strv_builder_end(leads), g_strdupv(old->groups), old->everyone};
    roster->members = users;
    ledger_put_roster(ledger, project, roster, cause);
}

void ledger_record_placement(struct ledger *ledger, struct pool *pool,
                             const struct placement_result *result, struct terms *terms,
                             const struct cause *cause)
{
    struct cause moving = cause_after(cause, "move");
    FOR_EACH (const struct move, move, result->moves) {
        struct terms moved = move->promise->terms;
        details_set_array(&ledger_edit_details(ledger, &moved)->placement,
                          g_array_ref(move->placement));
        ledger_change_promise(ledger, (struct promise_ref){pool, move->promise}, &moved, &moving);
    }
    if (result->placement) {
        struct details *details = ledger_edit_details(ledger, terms);
        details_set_array(&details->placement, g_array_ref(result->placement));
        details->placement_broken = result->placement_broken;
    }
}

const struct promise *ledger_grant_promise(struct ledger *ledger, struct promise_ref waiting,
                                           const struct terms *terms, const struct cause *cause)
{
    struct promise_row row = promise_row_of(waiting);
    row.terms = *terms;
    row.terms.serial = waiting.promise->terms.serial;
    row.terms.revision++;
    const struct effect *effect =
        journal_add_promise(ledger, waiting.pool, waiting.promise, &row, cause);
    return cache_set_promise(waiting.pool, &effect->entry.subject);
}
