#include "store/tables/details.h"

#include "store/packing.h"

/* The values are stored. */
enum flag {
    FLAG_PRESENT = 1,
    FLAG_FLEXIBLE = 2,
    FLAG_FIRST_AVAILABLE = 4,
    FLAG_PLACEMENT_BROKEN = 8,
    FLAG_WALL_LENGTH = 16,
    FLAG_CHILD = 32,
    FLAG_FIXED = 64,
    FLAG_EXEMPT = 1 << 20,
    FLAG_RECLAIMED = 1 << 21,
    MODE_UNIT = 256, /* these two take two bits each */
    PREFERENCE_UNIT = 1024,
};

#define DETAIL_VALUES                                                                              \
    "?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19,"            \
    " ?20, ?21, ?22, ?23, ?24, ?25, ?26, ?27, ?28, ?29, ?30, ?31, ?32, ?33"

enum {
    NUMBERS = 10 /* with the serial */
};

static bool is_interval(int64_t start, int64_t end)
{
    return start >= 0 && start <= MAX_TIME && start <= end && (end <= 2 * MAX_TIME || end == NEVER);
}

static bool is_range(const struct range *range, int64_t limit)
{
    return range->first >= 0 && range->first < range->stop && range->stop <= limit &&
           range->each > 0 && range->each <= MAX_PER_NODE;
}

static bool is_sound(const GArray *table, enum detail_table which)
{
    bool sound = true;
    if (which == DETAIL_STAGES) {
        FOR_EACH (const struct stage, stage, table)
            sound &= stage->gang > 0 && stage->gang <= stage->count && stage->count <= MAX_SLOTS &&
                     stage->duration > 0 && stage->duration <= MAX_TIME && stage->slot.cores >= 0 &&
                     stage->slot.cores <= MAX_PER_NODE;
    } else if (which == DETAIL_PLAN) {
        FOR_EACH (const struct wave, wave, table)
            sound &=
                is_interval(wave->start, wave->end) && wave->count > 0 && wave->count <= MAX_SLOTS;
    } else if (which == DETAIL_SPANS || which == DETAIL_WINDOWS) {
        FOR_EACH (const struct span, span, table)
            sound &=
                is_interval(span->start, span->end) && span->count > 0 && span->count <= MAX_SLOTS;
    } else if (which == DETAIL_PLACEMENT) {
        FOR_EACH (const struct piece, piece, table)
            sound &=
                is_interval(piece->start, piece->end) && is_range(&piece->nodes, MAX_NAMED_NODES);
    } else if (which == DETAIL_SKIPPED) {
        FOR_EACH (const int64_t, time, table)
            sound &= is_interval(*time, *time);
    } else {
        int64_t limit = (int64_t)MAX_NAMED_NODES * (which == DETAIL_CORE_IDS ? MAX_PER_NODE : 1);
        FOR_EACH (const struct range, range, table)
            sound &= is_range(range, limit);
    }
    return sound;
}

static bool take_tables(struct sql_row *row, struct details *details)
{
    bool sound = true;
    for (enum detail_table i = 0; i < DETAIL_TABLES; i++) {
        struct sql_value blob = sql_take_blob(row);
        if (!blob.blob)
            continue;
        details->tables[i] = details_new_table(i);
        sound &= table_unpack(details->tables[i], blob.blob, blob.size) &&
                 is_sound(details->tables[i], i);
    }
    return sound;
}

static bool is_whole_contract(const struct details *details)
{
    const GArray *stages = details->tables[DETAIL_STAGES];
    bool whole = !stages || (stages->len > 0 && details->tables[DETAIL_WINDOWS] &&
                             details->tables[DETAIL_PLAN]);
    FOR_EACH (const struct wave, wave, stages ? details->tables[DETAIL_PLAN] : NULL)
        whole &= wave->stage >= 0 && wave->stage < stages->len;
    return whole;
}

bool take_details(struct sql_row *row, const struct details **taken)
{
    int64_t flags = sql_take_number(row);
    *taken = NULL;
    if (!flags)
        return true;
    struct details *details = details_copy(NULL);
    *taken = details;
    details->flexible = flags & FLAG_FLEXIBLE;
    details->first_available = flags & FLAG_FIRST_AVAILABLE;
    details->placement_broken = flags & FLAG_PLACEMENT_BROKEN;
    details->wall_length = flags & FLAG_WALL_LENGTH;
    details->child = flags & FLAG_CHILD;
    details->fixed = flags & FLAG_FIXED;
    details->exempt = flags & FLAG_EXEMPT;
    details->reclaimed = flags & FLAG_RECLAIMED;
    details->mode = (enum mode)((uint64_t)flags / MODE_UNIT % 4);
    details->preference = (enum preference)((uint64_t)flags / PREFERENCE_UNIT % 4 % 3);
    int64_t *numbers[] = {&details->slot.cores, &details->slot.mebibytes, &details->slot.gpus,
                          &details->wall_start, &details->length,         &details->expanded_until,
                          &details->written_at, &details->idle_since};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        *numbers[i] = sql_take_number(row);
    for (enum detail_text i = 0; i < DETAIL_TEXTS; i++)
        details_set_text(details, i, sql_take_text(row));
    bool needs_spans = details->texts[DETAIL_RULE] || details->first_available;
    return take_tables(row, details) && is_whole_contract(details) &&
           (!needs_spans || details->tables[DETAIL_SPANS]) && details->slot.cores >= 0 &&
           details->slot.cores <= MAX_PER_NODE &&
           !details->texts[DETAIL_RULE] == !details->texts[DETAIL_ZONE];
}

static int64_t flags_of(const struct details *details)
{
    return FLAG_PRESENT | (details->flexible ? FLAG_FLEXIBLE : 0) |
           (details->first_available ? FLAG_FIRST_AVAILABLE : 0) |
           (details->placement_broken ? FLAG_PLACEMENT_BROKEN : 0) |
           (details->wall_length ? FLAG_WALL_LENGTH : 0) | (details->child ? FLAG_CHILD : 0) |
           (details->fixed ? FLAG_FIXED : 0) | (details->exempt ? FLAG_EXEMPT : 0) |
           (details->reclaimed ? FLAG_RECLAIMED : 0) | (int64_t)details->mode * MODE_UNIT |
           (int64_t)details->preference * PREFERENCE_UNIT;
}

bool store_write_details(struct store *store, const struct terms *terms, struct failure *failure)
{
    const struct details *details = terms_details(terms);
    struct sql_value values[NUMBERS + DETAIL_TEXTS + DETAIL_TABLES] = {
        SQL_NUMBER(terms->serial),       SQL_NUMBER(flags_of(details)),
        SQL_NUMBER(details->slot.cores), SQL_NUMBER(details->slot.mebibytes),
        SQL_NUMBER(details->slot.gpus),  SQL_NUMBER(details->wall_start),
        SQL_NUMBER(details->length),     SQL_NUMBER(details->expanded_until),
        SQL_NUMBER(details->written_at), SQL_NUMBER(details->idle_since),
    };
    g_autoptr(GPtrArray) packed = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < DETAIL_TEXTS; i++)
        values[NUMBERS + i] = SQL_TEXT(details->texts[i]);
    for (int i = 0; i < DETAIL_TABLES; i++) {
        values[NUMBERS + DETAIL_TEXTS + i] = table_pack(details->tables[i]);
        g_ptr_array_add(packed, (void *)values[NUMBERS + DETAIL_TEXTS + i].blob);
    }
    struct sql_query query = {
        .text = "INSERT INTO detail (serial, " DETAIL_COLUMNS ") VALUES (?1, " DETAIL_VALUES ")"
                " ON CONFLICT (serial) DO UPDATE SET (" DETAIL_COLUMNS ") = (" DETAIL_VALUES ")",
        .values = values,
        .count = G_N_ELEMENTS(values)};
    return sql_write(store, query, failure);
}
