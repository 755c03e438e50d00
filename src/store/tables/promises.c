/* The two tables that hold promises: their present state, and the log of every change. */
#include <string.h>

#include "base/instant.h"
#include "store/inspection.h"
#include "store/tables/details.h"

#define PROMISE_COLUMNS                                                                            \
    "serial, pool, project, name, kind, start_at, end_at, nodes, marks, outcome, owner, "          \
    "revision, ended_by"

#define SELECT_PROMISES                                                                            \
    "SELECT " PROMISE_COLUMNS ", " DETAIL_COLUMNS " FROM promise LEFT JOIN detail USING (serial)"

#define PROMISE_VALUES(row)                                                                        \
    SQL_NUMBER((row)->terms.serial), SQL_TEXT((row)->pool), SQL_TEXT((row)->project),              \
        SQL_TEXT((row)->name), SQL_NUMBER(stored_kind(&(row)->terms)),                             \
        SQL_NUMBER((row)->terms.start), SQL_NUMBER((row)->terms.end),                              \
        SQL_NUMBER((row)->terms.count), SQL_NUMBER(marks_of(&(row)->terms)),                       \
        SQL_NUMBER((row)->outcome), SQL_TEXT((row)->terms.user),                                   \
        SQL_NUMBER((row)->terms.revision), SQL_TEXT((row)->ended_by)

#define LOG_COLUMNS                                                                                \
    "seq, at, action, user_name, via, forced, detail, was_start_at, was_end_at, was_nodes, "       \
    "was_each_cores, was_each_mebibytes, was_each_gpus, was_sizing, "                              \
    "each_cores, each_mebibytes, each_gpus, sizing, " PROMISE_COLUMNS

#define SLOT_VALUES(details)                                                                       \
    SQL_NUMBER((details)->slot.cores), SQL_NUMBER((details)->slot.mebibytes),                      \
        SQL_NUMBER((details)->slot.gpus), SQL_NUMBER((details)->sizing)

#define FILTER_VALUES(filter)                                                                      \
    SQL_TEXT((filter)->pool), SQL_TEXT((filter)->project), SQL_TEXT((filter)->name)

#define MATCHES_FILTER                                                                             \
    "(?1 IS NULL OR pool = ?1) AND (?2 IS NULL OR project = ?2) AND (?3 IS NULL OR name = ?3)"

#define SELECT_FINISHED SELECT_PROMISES " WHERE outcome <> 0 AND " MATCHES_FILTER

/* The values are stored. */
enum mark {
    MARK_UNTIL_RELEASED = 1,
    MARK_AHEAD = 2,
    MARK_PRIORITY = 4,
    MARK_WAITING = 64,
    MARK_BORROWED = 128,
    MARK_BY_MEMBER = 8,
};

static int64_t marks_of(const struct terms *terms)
{
    return (terms->until_released ? MARK_UNTIL_RELEASED : 0) |
           (terms->booked_ahead ? MARK_AHEAD : 0) | (terms->priority ? MARK_PRIORITY : 0) |
           (terms->standing == STANDING_WAITING ? MARK_WAITING : 0) |
           (terms->standing == STANDING_BORROWED ? MARK_BORROWED : 0) |
           (terms->by_member ? MARK_BY_MEMBER : 0);
}

static bool is_name(const char *text)
{
    return text && strlen(text) <= MAX_NAME_BYTES && g_utf8_validate(text, -1, NULL);
}

/* Takes PROMISE_COLUMNS, and returns whether the kind and outcome are known ones. */
static bool take_columns(struct sql_row *row, struct promise_row *promise)
{
    struct terms *terms = &promise->terms;
    terms->serial = sql_take_number(row);
    promise->pool = sql_take_text(row);
    promise->project = sql_take_text(row);
    promise->name = sql_take_text(row);
    uint64_t kind = (uint64_t)sql_take_number(row);
    terms->start = sql_take_number(row);
    terms->end = sql_take_number(row);
    terms->count = sql_take_number(row);
    int64_t marks = sql_take_number(row);
    terms->until_released = marks & MARK_UNTIL_RELEASED;
    terms->booked_ahead = marks & MARK_AHEAD;
    terms->priority = marks & MARK_PRIORITY;
    terms->standing = marks & MARK_WAITING ? STANDING_WAITING : STANDING_FIRM;
    if (marks & MARK_BORROWED)
        terms->standing = STANDING_BORROWED;
    terms->by_member = marks & MARK_BY_MEMBER;
    uint64_t outcome = (uint64_t)sql_take_number(row);
    terms->user = sql_take_text(row);
    terms->revision = (int32_t)(sql_take_number(row) & INT32_MAX);
    promise->ended_by = sql_take_text(row);
    terms->kind = (enum kind)MIN(kind, KIND_OUTAGE);
    promise->outcome = (enum outcome)MIN(outcome, OUTCOME_APPROVED);
    return kind <= KIND_OUTAGE && outcome <= OUTCOME_APPROVED;
}

static bool has_sound_count(const struct terms *terms)
{
    return terms->count > 0 && terms->count <= (terms_partial(terms) ? MAX_SLOTS : MAX_NODES);
}

/* Returns whether the columns hold a promise that the engine can safely be given, if its count is
 * sound too. Either way the caller unrefs its details. */
static bool take_unchecked_count(struct sql_row *row, struct promise_row *promise)
{
    struct terms *terms = &promise->terms;
    bool known = take_columns(row, promise);
    return take_details(row, terms) && known && is_name(promise->pool) &&
           is_name(promise->project) && is_name(promise->name) && is_instant(terms->start) &&
           is_instant_or_never(terms->end);
}

static bool take_promise(struct sql_row *row, struct promise_row *promise)
{
    return take_unchecked_count(row, promise) && has_sound_count(&promise->terms);
}

struct promise_visit {
    promise_visitor *visit;
    void *context;
};

static bool read_promise(struct sql_row *row, void *context)
{
    const struct promise_visit *visit = context;
    struct promise_row promise;
    bool sound = take_promise(row, &promise);
    if (sound)
        visit->visit(&promise, visit->context);
    details_unref(promise.terms.details);
    return sound;
}

bool store_each_open_promise(struct store *store, const char *pool, promise_visitor *visit,
                             void *context, struct failure *failure)
{
    return sql_run(
        store,
        SQL(SELECT_PROMISES " WHERE pool = ?1 AND outcome = 0 ORDER BY serial", SQL_TEXT(pool)),
        read_promise, &(struct promise_visit){visit, context}, failure);
}

bool store_each_open_namesake(struct store *store, const char *project, const char *name,
                              promise_visitor *visit, void *context, struct failure *failure)
{
    return sql_run(store,
                   SQL(SELECT_PROMISES " WHERE project = ?1 AND name = ?2 AND outcome = 0",
                       SQL_TEXT(project), SQL_TEXT(name)),
                   read_promise, &(struct promise_visit){visit, context}, failure);
}

bool store_each_pending_promise(struct store *store, const struct row_filter *filter,
                                promise_visitor *visit, void *context, struct failure *failure)
{
    return sql_run(
        store, SQL(SELECT_PROMISES " WHERE outcome = 4 AND " MATCHES_FILTER, FILTER_VALUES(filter)),
        read_promise, &(struct promise_visit){visit, context}, failure);
}

bool store_each_finished_promise(struct store *store, const struct row_filter *filter,
                                 promise_visitor *visit, void *context, struct failure *failure)
{
    /* The index serves only a query that is sure to have both parts of the id. */
    const char *by_id = SELECT_FINISHED " AND project = ?2 AND name = ?3";
    const char *query = filter->project && filter->name ? by_id : SELECT_FINISHED;
    return sql_run(store, SQL(query, FILTER_VALUES(filter)), read_promise,
                   &(struct promise_visit){visit, context}, failure);
}

bool store_each_finished_yarn_promise(struct store *store, const struct row_filter *filter,
                                      int64_t deadline_after, promise_visitor *visit, void *context,
                                      struct failure *failure)
{
    return sql_run(store,
                   SQL(SELECT_FINISHED
                       " AND serial IN (SELECT serial FROM detail WHERE yarn_deadline > ?4)"
                       " AND NOT EXISTS (SELECT 1 FROM promise AS later"
                       " WHERE later.project = promise.project AND later.name = promise.name"
                       " AND later.serial > promise.serial)",
                       FILTER_VALUES(filter), SQL_NUMBER(deadline_after)),
                   read_promise, &(struct promise_visit){visit, context}, failure);
}

bool store_each_promise_expired_after(struct store *store, int64_t time, promise_visitor *visit,
                                      void *context, struct failure *failure)
{
    return sql_run(store,
                   SQL(SELECT_PROMISES " WHERE outcome = 1 AND end_at > ?1 ORDER BY serial DESC",
                       SQL_NUMBER(time)),
                   read_promise, &(struct promise_visit){visit, context}, failure);
}

bool store_each_loan(struct store *store, int64_t ending_after, promise_visitor *visit,
                     void *context, struct failure *failure)
{
    return sql_run(
        store,
        SQL(SELECT_PROMISES " WHERE (marks & 128) <> 0 AND end_at > ?1", SQL_NUMBER(ending_after)),
        read_promise, &(struct promise_visit){visit, context}, failure);
}

struct stored_visit {
    stored_promise_visitor *visit;
    void *context;
};

static bool read_stored_promise(struct sql_row *row, void *context)
{
    const struct stored_visit *visit = context;
    struct promise_row promise;
    bool sound = take_promise(row, &promise);
    visit->visit(&promise, sound, visit->context);
    details_unref(promise.terms.details);
    return true;
}

bool store_each_stored_promise(struct store *store, const char *pool, stored_promise_visitor *visit,
                               void *context, struct failure *failure)
{
    return sql_stream(
        store,
        SQL(SELECT_PROMISES " WHERE ?1 IS NULL OR pool = ?1 ORDER BY serial", SQL_TEXT(pool)),
        read_stored_promise, &(struct stored_visit){visit, context}, failure);
}

bool store_write_promise(struct store *store, const struct promise_row *promise,
                         struct failure *failure)
{
    return sql_write(store,
                     SQL("INSERT INTO promise (" PROMISE_COLUMNS ")"
                         " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)"
                         " ON CONFLICT (serial) DO UPDATE SET name = ?4, start_at = ?6,"
                         " end_at = ?7, nodes = ?8, marks = ?9, outcome = ?10, revision = ?12,"
                         " ended_by = ?13",
                         PROMISE_VALUES(promise)),
                     failure);
}

struct log_visit {
    log_visitor *visit;
    void *context;
    bool slots_as_logged;
};

/* What an entry's count was of. */
struct logged_slot {
    struct shape shape;
    int64_t sizing;
};

static struct logged_slot take_slot(struct sql_row *row)
{
    struct logged_slot slot;
    slot.shape.cores = sql_take_number(row);
    slot.shape.mebibytes = sql_take_number(row);
    slot.shape.gpus = sql_take_number(row);
    slot.sizing = sql_take_number(row);
    return slot;
}

/* Exchanges the terms' reference to their details for one to details with this slot. Returns
 * whether the slot is sound. */
static bool restore_slot(struct terms *terms, struct logged_slot slot)
{
    const struct details *latest = terms_details(terms);
    if (shape_equal(latest->slot, slot.shape) && latest->sizing == slot.sizing)
        return true;
    if (!slot_is_sound(slot.shape) || slot.sizing < 0 || slot.sizing > SIZING_SPREAD_GPUS)
        return false;
    struct details *details = details_copy(terms->details);
    details->slot = slot.shape;
    details->sizing = (enum sizing)slot.sizing;
    details_unref(terms->details);
    terms->details = details;
    return true;
}

/* Takes the LOG_COLUMNS that come before the promise's. */
static struct log_row take_entry(struct sql_row *row, struct logged_slot *was,
                                 struct logged_slot *is)
{
    struct log_row entry = {0};
    entry.seq = sql_take_number(row);
    entry.time = sql_take_number(row);
    entry.cause.action = sql_take_text(row);
    entry.cause.user = sql_take_text(row);
    entry.cause.via = sql_take_text(row);
    entry.cause.forced = sql_take_number(row);
    entry.detail = sql_take_text(row);
    entry.was.start = sql_take_number(row);
    entry.was.end = sql_take_number(row);
    entry.was.count = sql_take_number(row);
    *was = take_slot(row);
    *is = take_slot(row);
    return entry;
}

static bool read_stored_entry(struct sql_row *row, void *context)
{
    const struct log_visit *visit = context;
    struct logged_slot was, is;
    struct log_row entry = take_entry(row, &was, &is);
    take_columns(row, &entry.subject);
    visit->visit(&entry, visit->context);
    return true;
}

bool store_each_stored_entry(struct store *store, log_visitor *visit, void *context,
                             struct failure *failure)
{
    return sql_stream(store, SQL_PLAIN("SELECT " LOG_COLUMNS " FROM log ORDER BY seq"),
                      read_stored_entry, &(struct log_visit){visit, context, false}, failure);
}

static bool read_log_entry(struct sql_row *row, void *context)
{
    const struct log_visit *visit = context;
    struct logged_slot was, is;
    struct log_row entry = take_entry(row, &was, &is);
    struct terms *terms = &entry.subject.terms;
    bool sound = take_unchecked_count(row, &entry.subject);
    entry.was.details = details_ref(terms->details);
    if (visit->slots_as_logged)
        sound = sound && restore_slot(terms, is) &&
                (entry.was.count == 0 || restore_slot(&entry.was, was));
    else if (is.shape.cores > 0 && !terms_partial(terms))
        terms->count = MIN(terms->count, MAX_NODES); /* a later entry gives its whole nodes */
    sound = (sound && has_sound_count(terms)) || terms->serial == 0;
    if (sound)
        visit->visit(&entry, visit->context);
    details_unref(entry.was.details);
    details_unref(entry.subject.terms.details);
    return sound;
}

#define SELECT_LOG(order)                                                                          \
    "SELECT chosen.*, " DETAIL_COLUMNS " FROM (SELECT " LOG_COLUMNS                                \
    " FROM log WHERE " MATCHES_FILTER                                                              \
    " AND (?4 IS NULL OR user_name = ?4 OR via = ?4) AND seq > ?5 AND seq <= ?9 AND at >= ?6"      \
    " AND (?8 = 0 OR NOT EXISTS (SELECT 1 FROM detail WHERE detail.serial = log.serial "           \
    "AND " DETAIL_HAS_PARENT "))"                                                                  \
    " ORDER BY seq " order " LIMIT ?7) AS chosen LEFT JOIN detail USING (serial) ORDER BY seq"

bool store_each_log_entry(struct store *store, const struct log_filter *filter, log_visitor *visit,
                          void *context, struct failure *failure)
{
    int64_t most = filter->last ? filter->last : filter->first;
    return sql_run(
        store,
        SQL(filter->last ? SELECT_LOG("DESC") : SELECT_LOG("ASC"), FILTER_VALUES(&filter->subject),
            SQL_TEXT(filter->user), SQL_NUMBER(filter->after), SQL_NUMBER(filter->since),
            SQL_NUMBER(most ? most : INT64_MAX), SQL_NUMBER(filter->principals),
            SQL_NUMBER(filter->until ? filter->until : INT64_MAX)),
        read_log_entry, &(struct log_visit){visit, context, filter->slots_as_logged}, failure);
}

bool store_append_log(struct store *store, const struct log_row *entry, struct failure *failure)
{
    const struct cause *cause = &entry->cause;
    return sql_write(
        store,
        SQL("INSERT INTO log (" LOG_COLUMNS ") VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10,"
            " ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21, ?22, ?23, ?24, ?25, ?26,"
            " ?27, ?28, ?29, ?30, ?31)",
            SQL_NUMBER(entry->seq), SQL_NUMBER(entry->time), SQL_TEXT(cause->action),
            SQL_TEXT(cause->user), SQL_TEXT(cause->via), SQL_NUMBER(cause->forced),
            SQL_TEXT(entry->detail), SQL_NUMBER(entry->was.start), SQL_NUMBER(entry->was.end),
            SQL_NUMBER(entry->was.count), SLOT_VALUES(terms_details(&entry->was)),
            SLOT_VALUES(terms_details(&entry->subject.terms)), PROMISE_VALUES(&entry->subject)),
        failure);
}
