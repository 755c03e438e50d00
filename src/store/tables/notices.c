#include "store/tables/notices.h"

#include "base/instant.h"
#include "base/text.h"
#include "store/sql.h"

#define NOTICE_COLUMNS                                                                             \
    "at, log_seq, event, serial, aspect, pool, project, name, kind, start_at, end_at, actor, "     \
    "why, user_name"

bool store_write_notice(struct store *store, const struct notice *notice, struct failure *failure)
{
    return sql_write(store,
                     SQL("INSERT INTO notice (" NOTICE_COLUMNS ", edge_at)"
                         " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14,"
                         " ?15)"
                         " ON CONFLICT (at, log_seq, event, serial, edge_at) DO UPDATE"
                         " SET aspect = ?5, start_at = ?10, end_at = ?11, actor = ?12, why = ?13",
                         SQL_NUMBER(notice->time), SQL_NUMBER(notice->log_seq),
                         SQL_TEXT(event_names[notice->event]), SQL_NUMBER(notice->serial),
                         SQL_NUMBER(notice->aspect), SQL_TEXT(notice->pool),
                         SQL_TEXT(notice->project), SQL_TEXT(notice->name),
                         SQL_NUMBER(notice->kind), SQL_NUMBER(notice->start),
                         SQL_NUMBER(notice->end), SQL_TEXT(notice->actor), SQL_TEXT(notice->why),
                         SQL_TEXT(notice->user), SQL_NUMBER(notice_edge(notice))),
                     failure);
}

struct notice_visit {
    notice_visitor *visit;
    void *context;
};

static bool read_notice(struct sql_row *row, void *context)
{
    const struct notice_visit *visit = context;
    struct notice notice;
    notice.time = sql_take_number(row);
    notice.log_seq = sql_take_number(row);
    const char *event_name = sql_take_text(row);
    notice.serial = sql_take_number(row);
    int64_t aspect = sql_take_number(row);
    notice.pool = sql_take_text(row);
    notice.project = sql_take_text(row);
    notice.name = sql_take_text(row);
    int64_t kind = sql_take_number(row);
    notice.start = sql_take_number(row);
    notice.end = sql_take_number(row);
    notice.actor = sql_take_text(row);
    notice.why = sql_take_text(row);
    notice.user = sql_take_text(row);
    int event = event_name ? text_index(event_name, event_names) : -1;
    if (event < 0 || aspect < 0 || aspect > ASPECT_AT_RISK || kind < 0 || kind > KIND_CONTRACT ||
        !notice.pool || !notice.project || !notice.name || !is_instant_or_never(notice.start) ||
        !is_instant_or_never(notice.end))
        return false;
    notice.event = (enum event)event;
    notice.aspect = (enum aspect)aspect;
    notice.kind = (enum kind)kind;
    visit->visit(&notice, visit->context);
    return true;
}

bool store_each_notice(struct store *store, int64_t first, int64_t last, notice_visitor *visit,
                       void *context, struct failure *failure)
{
    return sql_run(store,
                   SQL("SELECT " NOTICE_COLUMNS " FROM notice WHERE at >= ?1 AND at <= ?2",
                       SQL_NUMBER(first), SQL_NUMBER(last)),
                   read_notice, &(struct notice_visit){visit, context}, failure);
}

/* The sum keeps the database from going through all earlier notices by their key. */
bool store_each_reminder(struct store *store, int64_t first, int64_t last, int64_t before,
                         notice_visitor *visit, void *context, struct failure *failure)
{
    return sql_run(store,
                   SQL("SELECT " NOTICE_COLUMNS " FROM notice"
                       " WHERE edge_at > 0 AND edge_at BETWEEN ?1 AND ?2 AND at + 0 < ?3",
                       SQL_NUMBER(first), SQL_NUMBER(last), SQL_NUMBER(before)),
                   read_notice, &(struct notice_visit){visit, context}, failure);
}

bool store_find_later_notice(struct store *store, int64_t count, int64_t *time,
                             struct failure *failure)
{
    return sql_run(store,
                   SQL("SELECT at FROM notice WHERE at > ?1 ORDER BY at LIMIT 1 OFFSET ?2",
                       SQL_NUMBER(*time), SQL_NUMBER(count)),
                   sql_read_number, time, failure);
}

bool store_find_earlier_notice(struct store *store, int64_t count, int64_t *time,
                               struct failure *failure)
{
    return sql_run(store,
                   SQL("SELECT at FROM notice WHERE at < ?1 ORDER BY at DESC LIMIT 1 OFFSET ?2",
                       SQL_NUMBER(*time), SQL_NUMBER(count)),
                   sql_read_number, time, failure);
}

bool store_read_told_until(struct store *store, const char *pool, int64_t *time,
                           struct failure *failure)
{
    return sql_run(store, SQL("SELECT until_at FROM told WHERE pool = ?1", SQL_TEXT(pool)),
                   sql_read_number, time, failure);
}

bool store_write_told_until(struct store *store, const char *pool, int64_t time,
                            struct failure *failure)
{
    return sql_write(store,
                     SQL("INSERT INTO told (pool, until_at) VALUES (?1, ?2) ON CONFLICT (pool)"
                         " DO UPDATE SET until_at = ?2 WHERE told.until_at < ?2",
                         SQL_TEXT(pool), SQL_NUMBER(time)),
                     failure);
}

bool store_rewind_notices(struct store *store, int64_t time, struct failure *failure)
{
    return sql_write(store,
                     SQL("UPDATE subscription SET sent_seq = ?1 WHERE sent_seq > ?1",
                         SQL_NUMBER(time * SEQS_A_SECOND)),
                     failure) &&
           sql_write(store, SQL("DELETE FROM notice WHERE at > ?1", SQL_NUMBER(time)), failure) &&
           sql_write(store,
                     SQL("UPDATE told SET until_at = ?1 WHERE until_at > ?1", SQL_NUMBER(time)),
                     failure) &&
           /* An upgrade leaves its time negated. */
           sql_write(store,
                     SQL("UPDATE told SET until_at = ?1 WHERE until_at < ?1", SQL_NUMBER(-time)),
                     failure);
}
